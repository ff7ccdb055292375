"""A black image behind outlines that have none. Without it, the slice views could not be scrolled."""

import numpy as np

from segment_comparison.geometry.grid import Floats, apply, translated
from segment_comparison.measures.comparison import Comparison
from segment_comparison.mrml.types import Node, Scene
from segment_comparison.mrml.writing.outputs import remove_output
from segment_comparison.mrml.writing.volumes import fill_volume, unsaved_volume
from segment_comparison.views.sides import hull_of

_MARGIN_VOXELS = 3
_MOST_VOXELS_PER_AXIS = 400


class Backdrop:
    """It is neither listed nor saved."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._comparison: Comparison | None = None
        self.volume: Node | None = None

    def around(self, comparison: Comparison) -> Node | None:
        """The volume, which is made or resized to hold both segments. Two empty ones leave it as it is."""
        if comparison is not self._comparison and len(hull_mm := hull_of([comparison.reference, comparison.test])):
            self.volume = self.volume or unsaved_volume(self._scene, "No image")
            _fit(self.volume, comparison.lattice.affine, hull_mm)
        self._comparison = comparison
        return self.volume

    def remove(self) -> None:
        volume, self.volume, self._comparison = self.volume, None, None
        if volume is not None:
            remove_output(volume)


def _fit(volume: Node, affine: Floats, hull_mm: Floats) -> None:
    indices = apply(np.linalg.inv(affine).astype(float), hull_mm)
    low = np.floor(indices.min(axis=0)).astype(np.int64) - _MARGIN_VOXELS
    size = np.ceil(indices.max(axis=0)) + _MARGIN_VOXELS - low + 1
    steps = np.ceil(size / _MOST_VOXELS_PER_AXIS)
    values = np.zeros(np.ceil(size / steps).astype(int), np.uint8)
    fill_volume(volume, values, translated(affine, low) @ np.diag([*steps, 1.0]))
