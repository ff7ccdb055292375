"""Every column of a result, declared once. Tables, tool tips, help, reports and the docs come from here."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from segment_comparison.geometry.alignment import spacing_text
from segment_comparison.measures import reductions
from segment_comparison.measures.comparison import Comparison
from segment_comparison.measures.settings import Settings
from segment_comparison.version import __version__

Value = float | int | str
Row = dict[str, Value]


@dataclass(frozen=True)
class Column:
    name: str
    title: str
    unit: str
    definition: str
    is_text: bool = False
    better: Literal["higher", "lower", "zero"] | None = None

    def in_space(self, calibrated: bool, is_2d: bool) -> "Column":
        """As users see it: volumes are areas in 2D, and without a pixel size nothing is labelled as mm."""
        name, unit = self.name, self.unit.replace("mm³", "mm²") if is_2d else self.unit
        if not calibrated:
            name = name.replace("_mm3", "_px2").replace("_mm", "_px")
            unit = unit.replace("mm", "px")
        return replace(self, name=name, unit=unit)


Kind = Literal["overlap", "distance", "volumes", "record"]


@dataclass(frozen=True)
class Measure:
    """A column and its formula. `kind` says what the formula needs, and so what stands in for it otherwise."""

    column: Column
    kind: Kind
    formula: Callable[[Comparison], Value]
    one_empty: float | None = None
    """The value when exactly one segment is empty, or None if the formula holds then too."""

    def value(self, comparison: Comparison) -> Value:
        status = comparison.status
        if self.kind == "record":
            return self.formula(comparison)
        if status == "ok":
            return math.nan if self.kind == "distance" and not comparison.directed else self.formula(comparison)
        if status in ("missing", "extra"):
            return self.formula(comparison) if self.one_empty is None else self.one_empty
        return math.nan


Formula = Callable[[Comparison], float]


def _overlap(name: str, title: str, definition: str, formula: Formula) -> Measure:
    return Measure(Column(name, title, "", definition, better="higher"), "overlap", formula, 0.0)


def _distance(name: str, title: str, definition: str, formula: Formula) -> Measure:
    return Measure(Column(name, title, "mm", definition, better="lower"), "distance", formula, math.inf)


def _text(name: str, title: str, definition: str, formula: Callable[[Comparison], str]) -> Measure:
    return Measure(Column(name, title, "", definition, is_text=True), "record", formula)


def _percentile(percent: float) -> Measure:
    return _distance(
        f"hausdorff{percent:g}_mm",
        f"HD{percent:g}",
        f"Percentile {percent:g} of the surface distances. In the standard convention, the larger of the two "
        "directed percentiles, linearly interpolated.",
        lambda c: reductions.percentile_mm(c, percent),
    )


def _grid_text(c: Comparison) -> str:
    return f"{spacing_text(c.frame.affine)} {'mm' if c.frame.calibrated else 'px'}"


LEADING = ("tanimoto", "mean_distance_mm", "hausdorff_mm")
"""The three complementary measures that lead every display."""

_MEASURES = (
    _text("segment", "Segment", "The reference's name for the segment, or its label value.", lambda c: c.name),
    _text(
        "status",
        "Status",
        "ok, missing (no test segment), extra (no reference segment), both_empty, unpaired or error.",
        lambda c: c.status,
    ),
    _overlap("tanimoto", "Tanimoto", "Intersection over union, also called the Jaccard index.", reductions.tanimoto),
    _distance(
        "mean_distance_mm",
        "Mean surface distance",
        "The mean distance from a surface point to the other surface. In the standard convention, over the points "
        "of both surfaces together.",
        reductions.mean_distance_mm,
    ),
    _distance(
        "hausdorff_mm",
        "Hausdorff distance",
        "The largest distance from a point of either surface to the other surface.",
        reductions.hausdorff_mm,
    ),
    _percentile(95),
    _overlap("dice", "Dice", "Twice the intersection over the sum of the two volumes.", reductions.dice),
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
        lambda c: c.shared_voxels * c.frame.voxel_mm3,
    ),
    Measure(
        Column("reference_volume_mm3", "Reference volume", "mm³", "The reference's volume, from its own grid."),
        "record",
        lambda c: c.reference.volume_mm3,
    ),
    Measure(
        Column("test_volume_mm3", "Test volume", "mm³", "The test segment's volume, from its own grid."),
        "record",
        lambda c: c.test.volume_mm3,
    ),
    Measure(
        Column("volume_difference_mm3", "Volume difference", "mm³", "Test minus reference volume.", better="zero"),
        "volumes",
        lambda c: c.test.volume_mm3 - c.reference.volume_mm3,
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
    _overlap(
        "precision",
        "Precision",
        "The share of the test segment that lies in the reference.",
        lambda c: c.shared_voxels / c.test.voxels.count,
    ),
    _overlap(
        "recall",
        "Recall",
        "The share of the reference that lies in the test segment.",
        lambda c: c.shared_voxels / c.reference.voxels.count,
    ),
    _distance(
        "hausdorff_reference_to_test_mm",
        "Hausdorff, reference to test",
        "The largest distance from a point of the reference surface to the test surface.",
        lambda c: c.from_reference.max_mm,
    ),
    _distance(
        "hausdorff_test_to_reference_mm",
        "Hausdorff, test to reference",
        "The largest distance from a point of the test surface to the reference surface.",
        lambda c: c.from_test.max_mm,
    ),
    _distance(
        "mean_reference_to_test_mm",
        "Mean distance, reference to test",
        "The mean distance from the points of the reference surface to the test surface.",
        lambda c: c.from_reference.mean_mm,
    ),
    _distance(
        "mean_test_to_reference_mm",
        "Mean distance, test to reference",
        "The mean distance from the points of the test surface to the reference surface.",
        lambda c: c.from_test.mean_mm,
    ),
    _distance(
        "mean_of_means_mm",
        "Mean of the directed means",
        "The average of the two directed mean distances.",
        reductions.mean_of_means_mm,
    ),
    _distance(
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
        lambda c: float(np.linalg.norm(c.reference.centroid_mm - c.test.centroid_mm)),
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
    _text(
        "test_segment",
        "Test segment",
        "The test input's name for the segment.",
        lambda c: c.pair.test.title if c.pair.test else "",
    ),
    _text("convention", "Convention", "The set of definitions that was used.", lambda c: c.convention.name),
    Measure(
        Column("tolerance_mm", "Tolerance", "mm", "The tolerance of surface Dice."), "record", lambda c: c.tolerance_mm
    ),
    _text("border", "Border", "Whether faces cut by the image border count as surface.", lambda c: c.settings.border),
    _text(
        "within",
        "Within",
        "The region to which both inputs were restricted.",
        lambda c: str(getattr(c.settings.within, "source", c.settings.within or "")),
    ),
    _text("kappa_region", "Kappa's region", "The region in which kappa was counted.", lambda c: c.kappa_region[1]),
    _text("grid", "Grid", "The voxel size of the grid on which the segments were compared.", _grid_text),
    _text("version", "Version", "The version of SegmentComparison.", lambda c: __version__),
    _text("notes", "Notes", "What to know before using this row.", lambda c: " ".join(dict.fromkeys(c.notes))),
)


def measures_for(settings: Settings) -> list[Measure]:
    """The columns of a result, in order."""
    further = [_percentile(percent) for percent in dict.fromkeys(settings.percentiles) if percent != 95]
    return [*_MEASURES, *further, *_RECORD]


def row_of(comparison: Comparison, measures: list[Measure]) -> Row:
    """Keyed by the columns' own names, which assume millimetres: see `Column.in_space`."""
    return {measure.column.name: measure.value(comparison) for measure in measures}
