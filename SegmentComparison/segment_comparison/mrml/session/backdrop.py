"""A black image behind the outlines. Without any image, Slicer's slice views cannot be scrolled."""

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonDataModel import vtkImageData

from segment_comparison.geometry.grid import apply, translated
from segment_comparison.measures.comparison import Comparison
from segment_comparison.mrml.matrices import ijk_to_ras
from segment_comparison.mrml.session.framing import hull_of
from segment_comparison.mrml.session.translation import _
from segment_comparison.mrml.types import Node, Scene
from segment_comparison.mrml.writing.layout import nodes_of

_MARGIN_VOXELS = 3
_MOST_VOXELS_PER_AXIS = 400


class Backdrop:
    """It is neither listed nor saved."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._comparison: Comparison | None = None
        self._volume: Node | None = None
        self._replaced: dict[Node, str | None] = {}

    def show(self, comparison: Comparison | None, *, covers_images: bool = False) -> None:
        """None takes it away. It covers images for a case from a file, which must not be drawn on another patient."""
        if comparison is self._comparison:
            return
        self._remove()
        self._comparison = comparison
        views = nodes_of(self._scene, "vtkMRMLSliceCompositeNode")
        self._replaced = {
            view: view.GetBackgroundVolumeID() for view in views if covers_images or not view.GetBackgroundVolumeID()
        }
        if comparison is not None and self._replaced and len(hull_of(comparison)):
            self._volume = self._added(comparison)
            for view in self._replaced:
                view.SetBackgroundVolumeID(self._volume.GetID())

    def _remove(self) -> None:
        volume, self._volume = self._volume, None
        if volume is None:
            return
        for view, image_id in self._replaced.items():
            if view.GetBackgroundVolumeID() == volume.GetID():
                view.SetBackgroundVolumeID(image_id if self._scene.GetNodeByID(image_id or "") else None)
        for node in (volume.GetDisplayNode(), volume):
            if node is not None and node.GetScene() is not None:
                self._scene.RemoveNode(node)

    def _added(self, comparison: Comparison) -> Node:
        affine = comparison.frame.affine
        indices = apply(np.linalg.inv(affine).astype(float), hull_of(comparison))
        low = np.floor(indices.min(axis=0)).astype(np.int64) - _MARGIN_VOXELS
        size = np.ceil(indices.max(axis=0)) + _MARGIN_VOXELS - low + 1
        steps = np.ceil(size / _MOST_VOXELS_PER_AXIS)
        shape = np.ceil(size / steps).astype(int)
        image = vtkImageData()
        image.SetDimensions(shape[::-1].tolist())
        image.GetPointData().SetScalars(numpy_to_vtk(np.zeros(shape.prod(), np.uint8)))

        volume, display = slicer.vtkMRMLScalarVolumeNode(), slicer.vtkMRMLScalarVolumeDisplayNode()
        volume.SetName(_("No image"))
        volume.SetIJKToRASMatrix(ijk_to_ras(translated(affine, low) @ np.diag([*steps, 1.0])))
        display.SetAutoWindowLevel(False)
        for node in (display, volume):
            node.SetHideFromEditors(True)
            node.SetSaveWithScene(False)
            self._scene.AddNode(node)
        display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeGrey")
        display.SetWindowLevelMinMax(0, 1)
        volume.SetAndObserveImageData(image)
        volume.SetAndObserveDisplayNodeID(display.GetID())
        return volume
