"""The scores in which every lesion weighs the same, and what a cohort keeps of each lesion."""

import json
import math
from collections.abc import Callable
from functools import partial

from segment_comparison.geometry.voxels.runs import extents
from segment_comparison.measures import reductions
from segment_comparison.measures.comparison import Comparison
from segment_comparison.measures.measure import Measure, amount_measure, once_per_comparison
from segment_comparison.measures.parts import centre_mm, compare_parts
from segment_comparison.table import Better, Column, Row, number

LESION = number(
    "lesion",
    "Lesion",
    "The lesion's number. The reference's lesions come first, from the largest, and then the extra ones.",
)
CENTRE = [
    Column(f"center_{axis.lower()}_mm", f"Centre, {axis}", "mm", f"The {axis} coordinate of the lesion's centre.")
    for axis in "RAS"
]
KEPT = ("status", "reference_volume_mm3", "test_volume_mm3", "tanimoto", "dice", "hausdorff95_mm")
"""The measures that a cohort keeps of each lesion."""


def lesion_comparisons(c: Comparison) -> list[Comparison]:
    """One for each of the lesions of `c`, in their order."""
    lone = [(each.reference, each.test) for each in c.lesions if not each.is_matched]
    extents([reference or test for reference, test in lone])
    matched, others = iter(_compared_matches(c)), iter(compare_parts(c, lone, c.lattice.flat_axis))
    return [next(matched if each.is_matched else others) for each in c.lesions]


def lesions_text(c: Comparison) -> str:
    """For each lesion of `c`, the `KEPT` measures and the centre, as JSON."""
    measures = [c.protocol.measure(name) for name in KEPT]
    parts = lesion_comparisons(c) if c.has_overlaps else []
    return json.dumps([[*(each.value(part) for each in measures), *centre_mm(part)] for part in parts])


def lesions_in(text: str) -> list[Row]:
    """The rows that `lesions_text` has kept in `text`."""
    names = [LESION.name, *KEPT, *(column.name for column in CENTRE)]
    return [dict(zip(names, [place, *cells], strict=True)) for place, cells in enumerate(json.loads(text), 1)]


@once_per_comparison
def _compared_matches(c: Comparison) -> list[Comparison]:
    parts = [(each.reference, each.test) for each in c.lesions if each.is_matched]
    return compare_parts(c, parts, c.lattice.flat_axis)


@once_per_comparison
def _matched(c: Comparison) -> int:
    return sum(each.is_matched for each in c.lesions)


def _over(total: float, lesions: float) -> float:
    return total / lesions if lesions else math.nan


def _f1(c: Comparison) -> float:
    return _over(2 * _matched(c), len(c.lesions) + _matched(c))


def _dice(c: Comparison) -> float:
    return _over(math.fsum(each.dice for each in c.lesions), len(c.lesions))


def _panoptic_quality(c: Comparison) -> float:
    return _over(2 * math.fsum(each.tanimoto for each in c.lesions), len(c.lesions) + _matched(c))


def _hausdorff95_mm(c: Comparison) -> float:
    worst_mm, unmatched = c.miss_distance_mm, len(c.lesions) - _matched(c)
    if unmatched and worst_mm == math.inf:
        return math.inf
    found_mm = [reductions.percentile_mm(each, 95) if each.directed else math.nan for each in _compared_matches(c)]
    # Without the cap, missing a poorly outlined lesion would lower the mean.
    return _over(math.fsum([*(min(each, worst_mm) for each in found_mm), *[worst_mm] * unmatched]), len(c.lesions))


def _count(
    name: str, title: str, definition: str, formula: Callable[[Comparison], int], better: Better | None = None
) -> Measure:
    return Measure(name, formula, title, "", definition, better, needs="voxels", if_missed="formula", is_detail=True)


_score = partial(amount_measure, better="higher")
LESION_COUNTS = (
    _count("lesions_matched", "Matched lesions", "Lesions of the reference that have a match.", _matched),
    _count(
        "lesions_missed",
        "Missed lesions",
        "Lesions of the reference without a match.",
        lambda c: sum(not each.test for each in c.lesions),
        "lower",
    ),
    _count(
        "lesions_extra",
        "Extra lesions",
        "Lesions of the test segment without a match.",
        lambda c: sum(not each.reference for each in c.lesions),
        "lower",
    ),
)
LESION_SCORES = (
    _score(
        "lesion_f1",
        "Lesion F1",
        "",
        "How well lesions are detected: 2 × matched / (2 × matched + missed + extra).",
        _f1,
    ),
    _score(
        "lesion_dice", "Lesion-wise Dice", "", "The mean Dice of the lesions. A missed or extra one counts as 0.", _dice
    ),
    amount_measure(
        "lesion_hausdorff95_mm",
        "Lesion-wise HD95",
        "mm",
        "The mean HD95 of the lesions. A missed or extra one counts as the miss distance, and none counts as more.",
        _hausdorff95_mm,
        "lower",
    ),
    _score(
        "panoptic_quality",
        "Panoptic quality",
        "",
        "The mean Tanimoto coefficient of the matches, times the lesion F1.",
        _panoptic_quality,
    ),
)
