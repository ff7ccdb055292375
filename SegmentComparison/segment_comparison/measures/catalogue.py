"""Every column of a result, declared once. Tables, tool tips, help, reports and the docs come from here."""

import math
from functools import lru_cache

import numpy as np

from segment_comparison.geometry.alignment import spacing_text
from segment_comparison.measures import reductions
from segment_comparison.measures.clinical import CLINICAL, surface_dice_at
from segment_comparison.measures.comparison import Comparison
from segment_comparison.measures.measure import (
    Column,
    Measure,
    Row,
    Value,
    distance_measure,
    overlap_measure,
    text_measure,
)
from segment_comparison.measures.settings import ON_REQUEST, Settings
from segment_comparison.measures.slicerrt import SLICERRT
from segment_comparison.version import __version__

__all__ = ["LEADING", "ON_REQUEST", "Column", "Measure", "Row", "Value", "measures_for", "row_of"]


def _percentile(percent: float) -> Measure:
    return distance_measure(
        f"hausdorff{percent:g}_mm",
        f"HD{percent:g}",
        f"Percentile {percent:g} of the surface distances. In the standard convention, the larger of the two "
        "directed percentiles, linearly interpolated.",
        lambda c: reductions.percentile_mm(c, percent),
    )


@lru_cache(maxsize=16)
def _grid_text(affine_bytes: bytes, calibrated: bool) -> str:
    return f"{spacing_text(np.frombuffer(affine_bytes).reshape(4, 4))} {'mm' if calibrated else 'px'}"


LEADING = ("tanimoto", "mean_distance_mm", "hausdorff_mm")
"""The three complementary measures that lead every display."""

_MEASURES = (
    text_measure("segment", "Segment", "The reference's name for the segment, or its label value.", lambda c: c.name),
    text_measure(
        "status",
        "Status",
        "ok, missing (no test segment), extra (no reference segment), both_empty, unpaired or error.",
        lambda c: c.status,
    ),
    overlap_measure(
        "tanimoto", "Tanimoto", "Intersection over union, also called the Jaccard index.", reductions.tanimoto
    ),
    distance_measure(
        "mean_distance_mm",
        "Mean surface distance",
        "The mean distance from a surface point to the other surface. In the standard convention, over the points "
        "of both surfaces together.",
        reductions.mean_distance_mm,
    ),
    distance_measure(
        "hausdorff_mm",
        "Hausdorff distance",
        "The largest distance from a point of either surface to the other surface.",
        reductions.hausdorff_mm,
    ),
    _percentile(95),
    overlap_measure("dice", "Dice", "Twice the intersection over the sum of the two volumes.", reductions.dice),
    Measure(
        Column("kappa", "Kappa", "", "Cohen's kappa over the voxels of a region that encloses both.", better="higher"),
        "overlap",
        reductions.kappa,
    ),
    Measure(
        Column(
            "surface_dice",
            "Surface Dice",
            "",
            "The share of both surfaces that lies within the tolerance of the other surface.",
            better="higher",
        ),
        "distance",
        lambda c: reductions.surface_dice(c, c.tolerance_mm),
        0.0,
    ),
    Measure(
        Column("intersection_mm3", "Intersection", "mm³", "The volume that both segments hold.", better="higher"),
        "overlap",
        lambda c: c.voxel_counts.shared * c.frame.voxel_mm3,
    ),
    Measure(
        Column("reference_volume_mm3", "Reference volume", "mm³", "The reference's volume, from its own grid."),
        "record",
        lambda c: c.reference_volume_mm3,
    ),
    Measure(
        Column("test_volume_mm3", "Test volume", "mm³", "The test segment's volume, from its own grid."),
        "record",
        lambda c: c.test_volume_mm3,
    ),
    Measure(
        Column("volume_difference_mm3", "Volume difference", "mm³", "Test minus reference volume.", better="zero"),
        "volumes",
        lambda c: c.test_volume_mm3 - c.reference_volume_mm3,
    ),
    Measure(
        Column(
            "volume_difference_percent",
            "Relative volume difference",
            "%",
            "Test minus reference volume, over the reference volume.",
            better="zero",
        ),
        "volumes",
        reductions.volume_difference_percent,
    ),
    overlap_measure(
        "precision",
        "Precision",
        "The share of the test segment that lies in the reference.",
        lambda c: c.voxel_counts.shared / c.voxel_counts.test,
    ),
    overlap_measure(
        "recall",
        "Recall",
        "The share of the reference that lies in the test segment.",
        lambda c: c.voxel_counts.shared / c.voxel_counts.reference,
    ),
    distance_measure(
        "hausdorff_reference_to_test_mm",
        "Hausdorff, reference to test",
        "The largest distance from a point of the reference surface to the test surface.",
        lambda c: c.from_reference.max_mm,
    ),
    distance_measure(
        "hausdorff_test_to_reference_mm",
        "Hausdorff, test to reference",
        "The largest distance from a point of the test surface to the reference surface.",
        lambda c: c.from_test.max_mm,
    ),
    distance_measure(
        "mean_reference_to_test_mm",
        "Mean distance, reference to test",
        "The mean distance from the points of the reference surface to the test surface.",
        lambda c: c.from_reference.mean_mm,
    ),
    distance_measure(
        "mean_test_to_reference_mm",
        "Mean distance, test to reference",
        "The mean distance from the points of the test surface to the reference surface.",
        lambda c: c.from_test.mean_mm,
    ),
    distance_measure(
        "mean_of_means_mm",
        "Mean of the directed means",
        "The average of the two directed mean distances.",
        reductions.mean_of_means_mm,
    ),
    distance_measure(
        "rms_distance_mm",
        "RMS distance",
        "The root mean square distance, over the points of both surfaces together.",
        reductions.rms_distance_mm,
    ),
    Measure(
        Column(
            "centroid_distance_mm",
            "Centroid distance",
            "mm",
            "The distance between the centres of mass.",
            better="lower",
        ),
        "volumes",
        lambda c: math.dist(*c.centroids_mm),
        math.inf,
    ),
    Measure(
        Column(
            "border_share",
            "Share on the image border",
            "",
            "The share of surface points that exist only because the image border cuts a segment. "
            "The open border leaves them out of the distances.",
        ),
        "overlap",
        reductions.border_share,
    ),
)

_RECORD = (
    text_measure(
        "test_segment",
        "Test segment",
        "The test input's name for the segment.",
        lambda c: c.pair.test.title if c.pair.test else "",
    ),
    text_measure("convention", "Convention", "The set of definitions that was used.", lambda c: c.convention.name),
    Measure(
        Column("tolerance_mm", "Tolerance", "mm", "The tolerance of surface Dice."), "record", lambda c: c.tolerance_mm
    ),
    text_measure(
        "border", "Border", "Whether faces cut by the image border count as surface.", lambda c: c.settings.border
    ),
    text_measure(
        "within",
        "Within",
        "The region to which both inputs were restricted.",
        lambda c: str(getattr(c.settings.within, "source", c.settings.within or "")),
    ),
    text_measure(
        "kappa_region", "Kappa's region", "The region in which kappa was counted.", lambda c: c.kappa_region[1]
    ),
    text_measure(
        "grid",
        "Grid",
        "The voxel size of the grid on which the segments were compared.",
        lambda c: _grid_text(c.frame.affine.astype(float).tobytes(), c.frame.calibrated),
    ),
    text_measure("version", "Version", "The version of SegmentComparison.", lambda c: __version__),
    text_measure("notes", "Notes", "What to know before using this row.", lambda c: " ".join(dict.fromkeys(c.notes))),
)


def measures_for(settings: Settings) -> list[Measure]:
    """The columns of a result, in order."""
    further = [_percentile(percent) for percent in dict.fromkeys(settings.percentiles) if percent != 95]
    if len(settings.tolerances_mm) > 1:
        further += map(surface_dice_at, settings.tolerances_mm)
    further += [measure for name in settings.measures for measure in CLINICAL[name]]
    if any(convention.name == "slicerrt" for convention in settings.conventions):
        further += SLICERRT
    return [*_MEASURES, *further, *_RECORD]


def row_of(comparison: Comparison, measures: list[Measure]) -> Row:
    """Keyed by the columns' own names, which assume millimetres: see `Column.in_space`."""
    return {measure.column.name: measure.value(comparison) for measure in measures}
