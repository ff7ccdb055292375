"""Parallel DICOM planes, evenly spaced or not, as one regular grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.contours.slices import Planes, numbered_planes, usual_length_mm
from segment_comparison.geometry.grid import LPS_TO_RAS, Grid, apply
from segment_comparison.geometry.types import Floats, Ints
from segment_comparison.inputs.image import grid_from_header

OFF_GRID_VOXELS = 0.1
"""Scanners round positions to a few decimals."""

_MOST_SUBDIVISIONS = 20
_OFF_SUBDIVISION = 0.03


@dataclass(frozen=True, eq=False)
class Stack:
    """The slices of an image or the frames of a segmentation. Planes may be left out or repeated."""

    positions: Floats
    """(n, 3): each one's first pixel, in LPS."""
    orientation: Sequence[float]
    pixel_spacing: Sequence[float]
    size: tuple[int, int]
    origin: Path | str

    @cached_property
    def planes(self) -> Planes:
        normal = np.cross(*np.reshape(self.orientation, (2, 3)))
        if not (np.isfinite(self.positions).all() and abs(np.linalg.norm(normal) - 1) < 0.01):
            raise InputError(
                f"{self.origin} has a singular geometry (its planes have no orientation): export it again."
            )
        return Planes(apply(LPS_TO_RAS, normal / np.linalg.norm(normal)) + 0.0, apply(LPS_TO_RAS, self.positions))

    @cached_property
    def numbered(self) -> tuple[Floats, Ints]:
        """The heights of the distinct planes, rising, and the number of each slice's plane."""
        return numbered_planes(self.planes.points_mm @ self.planes.normal, 1e-3)

    def grid(self, first_mm: float, step_mm: float, count: int) -> Grid:
        """With `count` slices from the height `first_mm` on. A tilted gantry gives a sheared grid."""
        points, heights = self.planes.points_mm, self.planes.points_mm @ self.planes.normal
        lowest, highest = heights.argmin(), heights.argmax()
        is_single = len(self.numbered[0]) == 1
        rise = self.planes.normal if is_single else (points[highest] - points[lowest]) / np.ptp(heights)
        axes = apply(LPS_TO_RAS, np.reshape(self.orientation, (2, 3))).T * self.pixel_spacing[::-1]
        ijk_to_ras = np.eye(4)
        ijk_to_ras[:3] = np.column_stack([axes, rise * step_mm, points[lowest] + rise * (first_mm - heights[lowest])])
        grid = grid_from_header([self.size[1], self.size[0], count], ijk_to_ras, self.origin)
        if np.abs(apply(np.linalg.inv(ijk_to_ras), points)[:, :2]).max() >= OFF_GRID_VOXELS:
            raise InputError(
                f"{self.origin} has slices that are shifted against each other, so they fit no grid: resample it, "
                "for example by loading it in Slicer, and save it as NRRD."
            )
        return grid

    def image_grid(self, thickness_mm: float) -> Grid:
        """From the first slice to the last, at their usual spacing. `thickness_mm` serves a single slice."""
        heights_mm = self.numbered[0]
        gaps_mm = np.diff(heights_mm)
        if not len(gaps_mm):
            return self.grid(heights_mm[0], abs(thickness_mm) or 1.0, 1)
        usual_mm = usual_length_mm(gaps_mm)
        count = int(np.rint(gaps_mm.sum() / gaps_mm[np.abs(gaps_mm / usual_mm - 1) < OFF_GRID_VOXELS].mean()))
        return self.grid(heights_mm[0], gaps_mm.sum() / count, count + 1)

    def fitted_grid(self, faces_mm: Floats) -> tuple[Grid, Ints]:
        """A grid that fits slices with these faces, and for each the range of the grid's slices that it fills.

        Slices of different thickness are divided into thinner ones.
        """
        thicknesses_mm, bottom_mm = np.diff(faces_mm), faces_mm.min()
        thinnest_mm = thicknesses_mm[thicknesses_mm < (1 + OFF_GRID_VOXELS) * thicknesses_mm.min()].mean()
        for parts in range(1, _MOST_SUBDIVISIONS + 1):
            bounds = np.rint((faces_mm - bottom_mm) * parts / thinnest_mm)
            step_mm = np.ptp(faces_mm) / bounds.max()
            allowed = OFF_GRID_VOXELS if parts == 1 else _OFF_SUBDIVISION
            if np.abs(bottom_mm + bounds * step_mm - faces_mm).max() < allowed * thinnest_mm:
                break
        return self.grid(bottom_mm + step_mm / 2, step_mm, int(bounds.max())), bounds.astype(np.int64)


def whole_steps(gaps_mm: Floats, step_mm: float) -> Ints:
    """How many steps each gap is, or 0 if it is no whole number of them."""
    steps = gaps_mm / step_mm
    return np.where(np.abs(steps - np.rint(steps)) < OFF_GRID_VOXELS, np.rint(steps).clip(max=2**40), 0).astype(
        np.int64
    )
