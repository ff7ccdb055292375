"""Images as volume nodes."""

from typing import Any

import slicer
from numpy.typing import NDArray
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonDataModel import vtkImageData

from segment_comparison.geometry.grid import Floats
from segment_comparison.mrml.types import Node, Scene, ijk_to_ras
from segment_comparison.mrml.writing.outputs import keep_out_of_saves, modifying


def unsaved_volume(scene: Scene, name: str, *, is_offered: bool = False) -> Node:
    """A grey volume without voxels that no saved scene holds. Other modules list it only if it `is_offered`."""
    volume, display = slicer.vtkMRMLScalarVolumeNode(), slicer.vtkMRMLScalarVolumeDisplayNode()
    volume.SetName(name)
    display.SetAutoWindowLevel(False)
    for node in (display, volume):
        keep_out_of_saves(node, is_offered=is_offered)
        scene.AddNode(node)
    display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeGrey")
    display.SetWindowLevelMinMax(0, 1)
    volume.SetAndObserveDisplayNodeID(display.GetID())
    return volume


def fill_volume(volume: Node, values: NDArray[Any], affine: Floats) -> None:
    """The node shares the memory of `values`, which are indexed [k, j, i]."""
    image = vtkImageData()
    image.SetDimensions(values.shape[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(values.reshape(-1)))
    with modifying(volume):
        volume.SetIJKToRASMatrix(ijk_to_ras(affine))
        volume.SetAndObserveImageData(image)
