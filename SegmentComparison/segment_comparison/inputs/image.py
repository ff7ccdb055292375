"""An image whose header is known and whose voxels are yet to be read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import Grid, checked_grid
from segment_comparison.geometry.segmentation import Segment, Segmentation
from segment_comparison.geometry.shapes import Mask
from segment_comparison.geometry.types import Floats
from segment_comparison.inputs.read_options import ReadOptions
from segment_comparison.inputs.values import UNSCALED, Blocks, Scale, encode_labels, threshold_note


@dataclass(frozen=True, eq=False)
class Image:
    origin: Path | str
    """A file's path, or what to call an image in memory."""
    grid: Grid
    blocks: Blocks
    scale: Scale = UNSCALED
    notes: tuple[str, ...] = ()
    calibrated: bool = True

    def segmentation(self, options: ReadOptions) -> Segmentation:
        """One unnamed segment per label."""
        name = self.origin.name if isinstance(self.origin, Path) else self.origin
        labels, thresholded = encode_labels(
            self.blocks, self.grid.shape, str(self.origin), options.threshold, self.scale
        )
        segments = tuple(Segment(Mask(runs, self.grid.affine), label=label) for label, runs in labels.items())
        notes = (*self.notes, threshold_note(name, options.threshold)) if thresholded else self.notes
        return Segmentation(name, segments, self.grid, self.calibrated, notes=notes)


def grid_from_header(sizes: Sequence[int], ijk_to_ras: Floats, origin: Path | str) -> Grid:
    """The [k, j, i] grid of a header that lists its axes as i, j, k and any further ones."""
    if not sizes or min(sizes) < 1:
        raise InputError(f"{origin} has no voxels (its size is {' × '.join(map(str, sizes))}): export it again.")
    if (volumes := math.prod(sizes[3:])) > 1:
        raise several_volumes(origin, volumes)
    shape = [*sizes, 1, 1][:3]
    affine = np.array(ijk_to_ras, float)
    with np.errstate(all="ignore"):  # what overflows is refused as singular
        if shape[2] == 1 and not affine[:3, 2].any():  # a 2D header need not say how thick the slice is
            normal = np.cross(affine[:3, 0], affine[:3, 1])
            affine[:3, 2] = normal / np.linalg.norm(normal)
        return checked_grid(shape[::-1], affine[:, [2, 1, 0, 3]], str(origin))


def several_volumes(origin: Path | str, count: int) -> InputError:
    return InputError(
        f"{origin} is a time series or has several channels ({count} values per voxel): "
        "save the one to compare as a 3D label map."
    )
