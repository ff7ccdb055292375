"""The measures that are computed only on request."""

import math

from segment_comparison.geometry.distances.mesh import MeshDirected
from segment_comparison.geometry.distances.search import nearest_mm
from segment_comparison.geometry.grid import spacing_mm
from segment_comparison.geometry.outline import Outline
from segment_comparison.geometry.surfaces.centres import dilated, interior
from segment_comparison.geometry.voxels.runs import Runs
from segment_comparison.geometry.voxels.slicing import by_slice
from segment_comparison.measures import reductions
from segment_comparison.measures.comparison import Comparison
from segment_comparison.measures.distribution import TIE_FACTOR
from segment_comparison.measures.measure import Column, Formula, Measure, overlap_measure
from segment_comparison.measures.region import slice_axis


def surface_dice_at(tolerance_mm: float) -> Measure:
    column = Column(
        f"surface_dice_{tolerance_mm:g}_mm",
        f"Surface Dice at {tolerance_mm:g} mm",
        "",
        "The share of both surfaces that lies within this distance of the other surface.",
        better="higher",
    )
    return Measure(column, "distance", lambda c: reductions.surface_dice(c, tolerance_mm), 0.0)


def _added_path_length_mm(c: Comparison) -> float:
    axis = slice_axis(c.reference)
    reference, test = _contours(c.reference, axis), _contours(c.test, axis)
    apart = reference - test
    targets = by_slice(test, axis)
    searches = [(pixels, targets[index]) for index, pixels in by_slice(apart, axis).items() if index in targets]
    found = nearest_mm(searches, c.frame.affine) if searches else []
    covered = sum(int((distances <= c.tolerance_mm * TIE_FACTOR).sum()) for distances in found)
    spacing = spacing_mm(c.frame.affine)
    return (apart.count - covered) * float(spacing[axis - 1] + spacing[axis - 2]) / 2


def _contours(outline: Outline, axis: int) -> Runs:
    """The pixels with an edge neighbour outside the segment, in every slice."""
    voxels = outline.voxels
    return voxels - interior(voxels | outline.unseen(dilated(voxels, axis), outline.open_border), axis)


def _smallest_distance_mm(c: Comparison) -> float:
    directions = [directed for directed in c.directed.values() if isinstance(directed, MeshDirected)]
    return min(directed.smallest_mm for directed in directions) if directions else c.from_reference.min_mm


def _lesion_f1(c: Comparison) -> float:
    return 2 * len(c.lesions.matches) / (len(c.lesions.reference) + len(c.lesions.test))


def _amount(name: str, title: str, unit: str, definition: str, formula: Formula, is_error: bool = True) -> Measure:
    return Measure(Column(name, title, unit, definition, better="lower" if is_error else None), "overlap", formula)


CLINICAL = {
    "added_path_length": (
        _amount(
            "added_path_length_mm",
            "Added path length",
            "mm",
            "The length of the reference's contours that lies beyond the tolerance from the test contour in the "
            "same slice: what would have to be drawn anew.",
            _added_path_length_mm,
        ),
    ),
    "lesions": (
        _amount(
            "lesions_matched",
            "Matched lesions",
            "",
            "Connected components of the reference that are matched, one to one, with an overlapping test component.",
            lambda c: len(c.lesions.matches),
            is_error=False,
        ),
        _amount(
            "lesions_missed",
            "Missed lesions",
            "",
            "Connected components of the reference without a match.",
            lambda c: len(c.lesions.reference) - len(c.lesions.matches),
        ),
        _amount(
            "lesions_extra",
            "Extra lesions",
            "",
            "Connected components of the test segment without a match.",
            lambda c: len(c.lesions.test) - len(c.lesions.matches),
        ),
        overlap_measure("lesion_f1", "Lesion F1", "Twice the matches over the lesions of both inputs.", _lesion_f1),
    ),
    "smallest_distance": (
        Measure(
            Column("smallest_distance_mm", "Smallest distance", "mm", "The gap between the two surfaces."),
            "distance",
            _smallest_distance_mm,
            math.inf,
        ),
    ),
    "over_under": (
        _amount(
            "over_segmented_mm3",
            "Over-segmented volume",
            "mm³",
            "The volume of the test segment outside the reference.",
            lambda c: (c.voxel_counts.test - c.voxel_counts.shared) * c.frame.voxel_mm3,
        ),
        _amount(
            "under_segmented_mm3",
            "Under-segmented volume",
            "mm³",
            "The volume of the reference outside the test segment.",
            lambda c: (c.voxel_counts.reference - c.voxel_counts.shared) * c.frame.voxel_mm3,
        ),
    ),
}
"""The columns that each name in `ON_REQUEST` adds."""
