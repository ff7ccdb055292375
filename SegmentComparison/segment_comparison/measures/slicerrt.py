"""The quantities in SlicerRT's tables that no other column holds."""

import math
from collections.abc import Callable

from segment_comparison.geometry.alignment import Box, box_around
from segment_comparison.geometry.grid import apply, box_corners, translated
from segment_comparison.geometry.outline import Outline
from segment_comparison.geometry.segmentation import Segment
from segment_comparison.geometry.shapes import Mask
from segment_comparison.geometry.voxels.lattice import centres_within
from segment_comparison.measures.comparison import SIDES, Comparison
from segment_comparison.measures.measure import Column, Measure


def _working_voxels(c: Comparison) -> int:
    """SlicerRT's working grid is the box around both labelmaps as they are stored."""
    low, high = box_around([*_extents(c.reference, c.pair.reference), *_extents(c.test, c.pair.test)])
    return math.prod((high - low + 1).tolist())


def _extents(outline: Outline, segment: Segment | None) -> list[Box]:
    """A label file fills its image. Slicer gives the labelmap of contours or a mesh one voxel of margin."""
    is_drawn = segment is not None and not isinstance(segment.shape, Mask)
    boxes = []
    if outline.voxels:
        low, high = outline.voxels.bounds
        boxes.append((low - int(is_drawn), high + int(is_drawn)))
    if isinstance(shape := outline.shape, Mask) and shape.stored is not None:
        corners_mm = apply(translated(shape.affine, [-0.5] * 3), box_corners(shape.stored[0], shape.stored[1] + 1))
        boxes.append(centres_within(corners_mm, outline.frame.affine))
    elif outline.owner.grid and outline.full_grid and not is_drawn:
        boxes.append(centres_within(outline.full_grid.corners_mm, outline.frame.affine))
    return boxes


def _share(name: str, holder: str, voxels: Callable[[Comparison], float]) -> Measure:
    definition = f"The voxels in {holder}, as a share of the box around both labelmaps."
    column = Column(f"{name}_percent", name.replace("_", " ").capitalize(), "%", definition)
    return Measure(column, "overlap", lambda c: 100 * voxels(c) / _working_voxels(c))


def _centre(side: str, axis: int) -> Measure:
    def coordinate_mm(c: Comparison) -> float:
        outline: Outline = getattr(c, side)
        return float(outline.centroid_mm[axis]) if outline.voxels else math.nan

    letter = "RAS"[axis]
    definition = f"The {letter} coordinate of the centre of the {side} segment's voxels."
    column = Column(f"{side}_center_{letter.lower()}_mm", f"{side.capitalize()} centre, {letter}", "mm", definition)
    return Measure(column, "overlap", coordinate_mm)


def _volume(side: str) -> Measure:
    def volume_cc(c: Comparison) -> float:
        outline: Outline = getattr(c, side)
        has_volume = c.frame.calibrated and c.frame.flat_axis is None
        return outline.voxels.count * c.frame.voxel_mm3 / 1000 if has_volume else math.nan

    definition = f"The {side} segment's volume on the grid of the comparison, after any resampling."
    return Measure(
        Column(f"{side}_volume_cc", f"{side.capitalize()} labelmap volume", "cc", definition), "overlap", volume_cc
    )


SLICERRT = (
    _share("true_positives", "both segments", lambda c: c.voxel_counts.shared),
    _share(
        "true_negatives",
        "neither segment",
        lambda c: _working_voxels(c) - c.reference.voxels.count - c.test.voxels.count + c.voxel_counts.shared,
    ),
    _share("false_positives", "the test segment only", lambda c: c.test.voxels.count - c.voxel_counts.shared),
    _share("false_negatives", "the reference only", lambda c: c.reference.voxels.count - c.voxel_counts.shared),
    *(_centre(side, axis) for side in SIDES for axis in range(3)),
    *map(_volume, SIDES),
)
