"""The measures that are computed only on request, and those that the convention slicerrt adds."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from segment_comparison.geometry.alignment import Box, box_around
from segment_comparison.geometry.distances.mesh import ExactDirected
from segment_comparison.geometry.distances.search import nearest_mm
from segment_comparison.geometry.grid import apply, box_corners, spacing_mm, translated
from segment_comparison.geometry.segmentation import Mask, Segment
from segment_comparison.geometry.solid import Solid
from segment_comparison.geometry.surfaces.centres import dilated, interior
from segment_comparison.geometry.voxels.components import by_slice
from segment_comparison.geometry.voxels.lattice import centres_within, reindexed
from segment_comparison.geometry.voxels.runs import Runs
from segment_comparison.geometry.voxels.skeleton import own_frames, skeleton
from segment_comparison.measures import reductions
from segment_comparison.measures.comparison import LESIONS, SCORED, SIDES, Comparison, slice_axis
from segment_comparison.measures.directions import BIASES, DIRECTIONS, cells_text
from segment_comparison.measures.distribution import TIE_FACTOR
from segment_comparison.measures.dose import DOSE, DOSE_MEASURES, INTENSITY, INTENSITY_MEASURES
from segment_comparison.measures.lesions import LESION_COUNTS, LESION_SCORES, lesions_text
from segment_comparison.measures.measure import Measure, amount_measure, once_per_comparison, overlap_measure
from segment_comparison.table import MM3_PER_ML


class Request(NamedTuple):
    """What one name in `measures=` adds."""

    title: str
    methods: str
    """Its sentence in the methods text."""
    measures: tuple[Measure, ...]
    kept: Callable[[Comparison], str] | None = None
    """What a batch or a study keeps of a scored comparison besides its numbers, in the row's `kept_key`."""


def kept_key(request: str) -> str:
    return f"kept {request}"


def surface_dice_at(tolerance_mm: float) -> Measure:
    name, title = f"surface_dice_{tolerance_mm:g}_mm", f"Surface Dice at {tolerance_mm:g} mm"
    definition = "The share of both surfaces that lies within this distance of the other surface."
    return Measure(name, lambda c: reductions.surface_dice(c, tolerance_mm), title, "", definition, "higher")


def _added_path_length_mm(c: Comparison) -> float:
    axis = slice_axis(c.reference)
    reference, test = _contours(c.reference, axis), _contours(c.test, axis)
    apart = reference - test
    targets = by_slice(test, axis)
    searches = [(pixels, targets[index]) for index, pixels in by_slice(apart, axis).items() if index in targets]
    found = nearest_mm(searches, c.lattice.affine) if searches else []
    covered = sum(int((distances <= c.tolerance_mm * TIE_FACTOR).sum()) for distances in found)
    spacing = spacing_mm(c.lattice.affine)
    return (apart.count - covered) * float(spacing[axis - 1] + spacing[axis - 2]) / 2


def _contours(solid: Solid, axis: int) -> Runs:
    """The pixels with an edge neighbour outside the segment, in every slice."""
    voxels = solid.voxels
    return voxels - interior(voxels | solid.unseen(dilated(voxels, axis), solid.open_border), axis)


def _smallest_distance_mm(c: Comparison) -> float:
    directions = [directed for directed in c.directed.values() if isinstance(directed, ExactDirected)]
    return min(directed.smallest_mm for directed in directions) if directions else c.from_reference.min_mm


def _cldice(c: Comparison) -> float:
    """Thinning depends on the order of the axes, so the reference's shape sets that order, and not its storage."""
    flat_axis = c.lattice.flat_axis
    known: dict[bytes, Runs] = {}

    def share_inside(voxels: Runs, other: Runs) -> float:
        if (key := voxels.starts.tobytes() + voxels.ends.tobytes()) not in known:
            known[key] = skeleton(voxels, None if flat_axis is None else 0)
        return known[key].shared_count(other) / known[key].count

    scores = []
    for frame in own_frames(c.reference.voxels, flat_axis):
        reference, test = reindexed(c.reference.voxels, frame), reindexed(c.test.voxels, frame)
        precision, recall = share_inside(test, reference), share_inside(reference, test)
        scores.append(2 * precision * recall / (precision + recall) if precision else 0.0)
    return math.fsum(scores) / len(scores)


def _bias(face: str) -> Measure:
    return Measure(
        BIASES[face],
        lambda c: c.directions.faces_mm[face],
        f"Bias, {face}",
        "mm",
        f"The mean signed distance of the reference's surface on its {face} side. It is positive if the test is too "
        "large there. It is blank for a missed structure.",
        "zero",
        if_missed=math.nan,
        is_detail=True,
    )


_error_amount = partial(amount_measure, better="lower")
ON_REQUEST = {
    "added_path_length": Request(
        "Added path length",
        "Added path length was the number of the reference's contour pixels farther than the tolerance from the test "
        "contour in the same slice, times the mean in-plane spacing.",
        (
            _error_amount(
                "added_path_length_mm",
                "Added path length",
                "mm",
                "The length of the reference's contours that lies beyond the tolerance from the test contour in the "
                "same slice: what would have to be drawn anew.",
                _added_path_length_mm,
            ),
        ),
    ),
    LESIONS: Request(
        "Lesion-wise scores",
        "Lesion-wise Dice and HD95 were means over the matched, missed and extra lesions. The detection F1 was twice "
        "the matches over that plus the missed and extra lesions, and panoptic quality the F1 times the mean Tanimoto "
        "coefficient of the matches.",
        (*LESION_COUNTS, *LESION_SCORES),
        lesions_text,
    ),
    "cldice": Request(
        "Centreline Dice (vessels)",
        "Centreline Dice (clDice) was the harmonic mean of the shares of each segment's centreline that lay in the "
        "other segment. Centrelines came from thinning the voxels from each side in turn, which kept their topology.",
        (
            overlap_measure(
                "cldice",
                "Centreline Dice",
                "The harmonic mean of the shares of each segment's centreline that lie in the other segment.",
                _cldice,
            ),
        ),
    ),
    "smallest_distance": Request(
        "Smallest distance",
        "The smallest distance was that between the closest points of the two surfaces.",
        (
            Measure(
                "smallest_distance_mm",
                _smallest_distance_mm,
                "Smallest distance",
                "mm",
                "The gap between the two surfaces.",
                if_missed=math.inf,
            ),
        ),
    ),
    "over_under": Request(
        "Over- and under-segmentation",
        "The over-segmented volume was the part of the test segment outside the reference, and the under-segmented "
        "volume the part of the reference outside the test segment.",
        (
            _error_amount(
                "over_segmented_mm3",
                "Over-segmented volume",
                "mm³",
                "The volume of the test segment outside the reference.",
                lambda c: (c.voxel_counts.test - c.voxel_counts.shared) * c.lattice.voxel_mm3,
            ),
            _error_amount(
                "under_segmented_mm3",
                "Under-segmented volume",
                "mm³",
                "The volume of the reference outside the test segment.",
                lambda c: (c.voxel_counts.reference - c.voxel_counts.shared) * c.lattice.voxel_mm3,
            ),
        ),
    ),
    DIRECTIONS: Request(
        "Bias by direction",
        "The reference's surface was divided into six sides by the direction from its centre, after stretching it to "
        "fill a cube. The bias of a side was its mean signed distance to the test surface, positive where the test "
        "was too large.",
        tuple(map(_bias, BIASES)),
        lambda c: cells_text(c.directions.cells_mm) if c.directed else "",
    ),
    DOSE: Request(
        "Dose (needs a dose)",
        "The dose was interpolated linearly at points throughout each outline, at most 2 mm apart, and taken as 0 Gy "
        "outside its grid. Dx was the lowest dose in the hottest x % or x mL, and Vx the part that received x Gy or "
        "more. Differences are test minus reference.",
        DOSE_MEASURES,
    ),
    INTENSITY: Request(
        "Image values (needs an image)",
        "The image's mean and highest value were those of the voxels whose centres lay in each outline. Differences "
        "are test minus reference.",
        INTENSITY_MEASURES,
    ),
}
"""By the names that `measures=` takes."""


def kept_of(c: Comparison) -> list[tuple[str, str]]:
    """The hidden keys of its row in a batch or a study, each with its text."""
    names = [each for each in c.protocol.measures if isinstance(each, str) and c.status in SCORED]
    return [(kept_key(name), kept(c)) for name in names if (kept := ON_REQUEST[name].kept)]


@once_per_comparison
def _working_voxels(c: Comparison) -> int:
    """SlicerRT's working grid is the box around both labelmaps as they are stored."""
    low, high = box_around([*_extents(c.reference, c.pair.reference), *_extents(c.test, c.pair.test)])
    return math.prod((high - low + 1).tolist())


def _extents(solid: Solid, segment: Segment | None) -> list[Box]:
    """A label file fills its image. Slicer gives the labelmap of contours or a mesh one voxel of margin."""
    is_drawn = segment is not None and not isinstance(segment.shape, Mask)
    boxes = []
    if solid.voxels:
        low, high = solid.voxels.bounds
        boxes.append((low - int(is_drawn), high + int(is_drawn)))
    if isinstance(shape := solid.shape, Mask) and shape.stored is not None:
        corners_mm = apply(translated(shape.affine, [-0.5] * 3), box_corners(shape.stored[0], shape.stored[1] + 1))
        boxes.append(centres_within(corners_mm, solid.lattice.affine))
    elif solid.owner.grid and solid.full_grid and not is_drawn:
        boxes.append(centres_within(solid.full_grid.corners_mm, solid.lattice.affine))
    return boxes


def _share(name: str, holder: str, voxels: Callable[[Comparison], float]) -> Measure:
    definition = f"The voxels in {holder}, as a share of the box around both labelmaps."
    title = name.replace("_", " ").capitalize()
    return amount_measure(f"{name}_percent", title, "%", definition, lambda c: 100 * voxels(c) / _working_voxels(c))


def _centre(side: str, axis: int) -> Measure:
    def coordinate_mm(c: Comparison) -> float:
        solid: Solid = getattr(c, side)
        return float(solid.centroid_mm[axis]) if solid.voxels else math.nan

    letter = "RAS"[axis]
    definition = f"The {letter} coordinate of the centre of the {side} segment's voxels."
    name, title = f"{side}_center_{letter.lower()}_mm", f"{side.capitalize()} centre, {letter}"
    return amount_measure(name, title, "mm", definition, coordinate_mm)


def _volume(side: str) -> Measure:
    def volume_cc(c: Comparison) -> float:
        solid: Solid = getattr(c, side)
        has_volume = c.lattice.calibrated and c.lattice.flat_axis is None
        return solid.voxels.count * c.lattice.voxel_mm3 / MM3_PER_ML if has_volume else math.nan

    definition = f"The {side} segment's volume on the grid of the comparison, after any resampling."
    return amount_measure(f"{side}_volume_cc", f"{side.capitalize()} labelmap volume", "cc", definition, volume_cc)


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
