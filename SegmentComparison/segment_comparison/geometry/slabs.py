"""One-slice images in one plane. How thick their headers say that they are does not matter."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segment_comparison.geometry.grid import Grid, spacing_mm
from segment_comparison.geometry.types import Floats

_ROUNDING = 1e-3


@dataclass(frozen=True, eq=False)
class Slab:
    """A slice whose middle lies in every one of the images, and whose neighbours lie in none."""

    normal: Floats
    position_mm: float
    thickness_mm: float

    def lattice(self, affine: Floats) -> Floats:
        """The lattice's pixels, in this slice."""
        along_normal = self.normal @ affine[:3]
        across = int((np.abs(along_normal[:3]) / spacing_mm(affine)).argmax())
        moved = affine.copy()
        moved[:3, across] = self.normal * np.copysign(self.thickness_mm, along_normal[across])
        moved[:3, 3] += self.normal * (self.position_mm - along_normal[3])
        return moved


def common_slab(grids: Sequence[Grid]) -> Slab | None:
    """None unless the grids are parallel slices that overlap and differ in thickness."""
    steps = [grid.affine[:3, grid.flat_axis] for grid in grids if grid.flat_axis is not None]
    if len(steps) < max(2, len(grids)):
        return None
    normal = np.linalg.inv(grids[0].affine)[grids[0].flat_axis, :3]
    normal /= np.linalg.norm(normal)
    heights = np.array([grid.corners_mm @ normal for grid in grids])
    thicknesses = np.ptp(heights, axis=1)
    are_parallel = np.allclose(thicknesses, np.abs(np.array(steps) @ normal), rtol=0.05)
    low, high = heights.min(axis=1).max(), heights.max(axis=1).min()
    if not are_parallel or min(high - low, np.ptp(thicknesses)) <= _ROUNDING * thicknesses.max():
        return None
    return Slab(np.asarray(normal, float), float(low + high) / 2, float(thicknesses.max()))
