"""The generated samples as nodes."""

import numpy as np

from segment_comparison.mrml.types import Node, Scene
from segment_comparison.mrml.writing.outputs import nodes_of
from segment_comparison.mrml.writing.segmentations import SEGMENTATION, fill_segmentation
from segment_comparison.mrml.writing.volumes import fill_volume
from segment_comparison.samples import Labelmap, cube_and_sphere, phantom
from segment_comparison.samples.phantom import image_of

_PHANTOM_SHAPE = (120, 256, 256)


def add_phantom(scene: Scene) -> tuple[Node, Node]:
    """Six organs outlined twice, over an image that looks like a CT."""
    reference, test = phantom(_PHANTOM_SHAPE)
    _add_image(scene, reference)
    nodes = _added(scene, reference, "Phantom reference"), _added(scene, test, "Phantom test")
    for label in sorted(test.names.keys() - set(np.unique(test.array).tolist())):
        nodes[1].GetSegmentation().AddEmptySegment(f"Segment_{label}", test.names[label], test.colours[label])
    return nodes


def add_cube_and_sphere(scene: Scene) -> tuple[Node, Node]:
    cube, sphere = cube_and_sphere()
    return _added(scene, cube, "Cube reference"), _added(scene, sphere, "Sphere test")


def _added(scene: Scene, labelmap: Labelmap, name: str) -> Node:
    node = scene.AddNewNodeByClass(SEGMENTATION, scene.GenerateUniqueName(name))
    fill_segmentation(node, labelmap.segmentation(name))
    return node


def _add_image(scene: Scene, labelmap: Labelmap) -> None:
    node = scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", scene.GenerateUniqueName("Phantom image"))
    fill_volume(node, image_of(labelmap).array, labelmap.affine)
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetAutoWindowLevel(False)
    node.GetDisplayNode().SetWindowLevel(500, 70)
    for layers in nodes_of(scene, "vtkMRMLSliceCompositeNode"):
        layers.SetBackgroundVolumeID(node.GetID())
