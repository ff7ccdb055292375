"""The generated samples as nodes."""

import numpy as np
from numpy.typing import NDArray
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonDataModel import vtkImageData

from segment_comparison.mrml.types import Node, Scene, ijk_to_ras
from segment_comparison.mrml.writing.outputs import nodes_of
from segment_comparison.mrml.writing.segmentations import SEGMENTATION, fill_segmentation
from segment_comparison.samples import Labelmap, cube_and_sphere, phantom

_PHANTOM_SHAPE = (120, 256, 256)
_AIR_HU, _FAT_HU, _NOISE_HU = -1000, -70, 9
_ORGAN_HU = (0, 95, 110, 150, 150, 190, 10)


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
    image = vtkImageData()
    image.SetDimensions(labelmap.array.shape[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(_grey_values(labelmap.array).ravel(), deep=True))
    node = scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", scene.GenerateUniqueName("Phantom image"))
    node.SetIJKToRASMatrix(ijk_to_ras(labelmap.affine))
    node.SetAndObserveImageData(image)
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetAutoWindowLevel(False)
    node.GetDisplayNode().SetWindowLevel(500, 70)
    for layers in nodes_of(scene, "vtkMRMLSliceCompositeNode"):
        layers.SetBackgroundVolumeID(node.GetID())


def _grey_values(labels: NDArray[np.uint8]) -> NDArray[np.int16]:
    rows, columns = np.ix_(*(np.linspace(-1, 1, count) for count in labels.shape[1:]))
    body = np.where((rows / 0.62) ** 2 + (columns / 0.88) ** 2 < 1, _FAT_HU, _AIR_HU).astype(np.int16)
    noise = np.random.default_rng(0).integers(-_NOISE_HU, _NOISE_HU + 1, labels.shape, np.int16)
    return np.asarray(np.where(labels > 0, np.array(_ORGAN_HU, np.int16)[labels], body) + noise)
