"""Parallel DICOM planes as one grid."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import LPS_TO_RAS, Grid
from segment_comparison.geometry.types import Floats, Ints
from segment_comparison.inputs.image import grid_from_header

_SAME_PLANE_MM = 1e-3
_OFF_GRID_VOXELS = 0.1
"""Scanners round positions to a few decimals."""


def stack(
    positions: Floats,
    orientation: Sequence[float],
    pixel_spacing: Sequence[float],
    size: tuple[int, int],
    origin: Path | str,
    step_mm: float = 0,
    thickness_mm: float = 0,
) -> tuple[Grid, Ints]:
    """The grid from the first to the last plane, and each plane's slice number. Slices may be left out or repeated.

    `step_mm` is the distance between slices, if it is stated. A tilted gantry gives a sheared grid.
    """
    axes = np.reshape(orientation, (2, 3)).T * pixel_spacing[::-1]
    normal = np.cross(*np.reshape(orientation, (2, 3)))
    if not (np.isfinite(positions).all() and abs(np.linalg.norm(normal) - 1) < 0.01):
        raise InputError(f"{origin} has a singular geometry (its planes have no orientation): export it again.")
    heights = positions @ normal
    first, last = positions[heights.argmin()], positions[heights.argmax()]
    gaps = np.diff(np.sort(heights))
    gaps = gaps[gaps > _SAME_PLANE_MM]
    for step in _likely_steps(gaps, abs(step_mm), abs(thickness_mm)):
        count = int(np.rint(gaps / step).sum())
        ijk_to_lps = np.eye(4)
        ijk_to_lps[:3] = np.column_stack([axes, (last - first) / count if count else normal * step, first])
        grid = grid_from_header([size[1], size[0], count + 1], LPS_TO_RAS @ ijk_to_lps, origin)
        indices = np.linalg.solve(ijk_to_lps[:3, :3], (positions - first).T)
        slices = np.rint(indices[2])
        errors = [*np.abs(indices[:2]).max(axis=1), np.abs(indices[2] - slices).max()]
        if max(errors) < _OFF_GRID_VOXELS and (np.abs(gaps / step - np.rint(gaps / step)) < _OFF_GRID_VOXELS).all():
            return grid, slices.astype(np.int64)
    raise InputError(
        f"{origin} has unevenly spaced or shifted slices, which fit no regular grid: resample it, for example by "
        "loading it in Slicer, and save it as NRRD."
    )


def slice_step_mm(grid: Grid, normal: Floats) -> float | None:
    """The distance between the grid's slices across `normal` (a unit vector in RAS), if it has such slices."""
    steps = np.sort(np.abs(normal @ grid.affine[:3, :3]))
    return float(steps[2]) if steps[1] < 0.01 * steps[2] else None


def _likely_steps(gaps: Floats, stated: float, thickness: float) -> list[float]:
    if not len(gaps):
        return [stated or thickness or 1.0]
    # The smallest gap is the step, unless it is so much wider than a slice that slices were left out of it.
    steps = [stated, thickness if gaps.min() > 1.9 * thickness else 0, float(gaps.min())]
    return [step for step in steps if _SAME_PLANE_MM < step < 1.1 * gaps.min()]
