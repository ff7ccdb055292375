"""A black image behind the outlines. Without any image, Slicer's slice views cannot be scrolled."""

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonDataModel import vtkImageData

from segment_comparison.geometry.grid import apply, translated
from segment_comparison.geometry.types import Floats
from segment_comparison.measures.comparison import Comparison
from segment_comparison.mrml.matrices import ijk_to_ras
from segment_comparison.mrml.session.framing import hull_of
from segment_comparison.mrml.session.translation import _
from segment_comparison.mrml.types import Node, Scene
from segment_comparison.mrml.writing.outputs import keep_out_of_saves, modifying, remove_output

_MARGIN_VOXELS = 3
_MOST_VOXELS_PER_AXIS = 400


class Backdrop:
    """It is neither listed nor saved."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._comparison: Comparison | None = None
        self._volume: Node | None = None

    def around(self, comparison: Comparison) -> Node | None:
        """The volume, which is made or resized to hold both segments. Two empty ones leave it as it is."""
        if comparison is not self._comparison and len(hull_mm := hull_of(comparison)):
            self._volume = self._volume or self._added()
            _fit(self._volume, comparison.frame.affine, hull_mm)
        self._comparison = comparison
        return self._volume

    def remove(self) -> None:
        volume, self._volume, self._comparison = self._volume, None, None
        if volume is not None:
            remove_output(volume)

    def _added(self) -> Node:
        volume, display = slicer.vtkMRMLScalarVolumeNode(), slicer.vtkMRMLScalarVolumeDisplayNode()
        volume.SetName(_("No image"))
        display.SetAutoWindowLevel(False)
        for node in (display, volume):
            keep_out_of_saves(node)
            self._scene.AddNode(node)
        display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeGrey")
        display.SetWindowLevelMinMax(0, 1)
        volume.SetAndObserveDisplayNodeID(display.GetID())
        return volume


def _fit(volume: Node, affine: Floats, hull_mm: Floats) -> None:
    indices = apply(np.linalg.inv(affine).astype(float), hull_mm)
    low = np.floor(indices.min(axis=0)).astype(np.int64) - _MARGIN_VOXELS
    size = np.ceil(indices.max(axis=0)) + _MARGIN_VOXELS - low + 1
    steps = np.ceil(size / _MOST_VOXELS_PER_AXIS)
    shape = np.ceil(size / steps).astype(int)
    image = vtkImageData()
    image.SetDimensions(shape[::-1].tolist())
    image.GetPointData().SetScalars(numpy_to_vtk(np.zeros(shape.prod(), np.uint8)))
    with modifying(volume):
        volume.SetIJKToRASMatrix(ijk_to_ras(translated(affine, low) @ np.diag([*steps, 1.0])))
        volume.SetAndObserveImageData(image)
