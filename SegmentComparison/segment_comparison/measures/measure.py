"""What a measure is: a formula, a column, and what stands in for the formula when a segment is empty."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Literal, TypeVar
from weakref import WeakKeyDictionary

from segment_comparison.errors import InputError
from segment_comparison.measures.comparison import Comparison
from segment_comparison.table import Better, Column, Value

Formula = Callable[[Comparison], Value]
_T = TypeVar("_T")


@dataclass(frozen=True)
class Measure:
    """A column of the rows, and the formula that fills it. Give one of your own in `measures=`.

        ratio = Measure("volume_ratio", lambda c: c.test_volume_mm3 / c.reference_volume_mm3)

    Parameters
    ----------
    name
        The column's name: letters, digits and `_`.
    formula
        Takes a `Comparison`, and returns a number.
    title, unit, definition
        For headings, tool tips and the methods text.
    better
        "higher", "lower", or "zero" for a signed measure. Only with it is the measure tested, or can it lead.
    needs
        What the formula uses: "surfaces", "voxels", "volumes" or "nothing". A row that lacks it gets NaN.
    if_missed
        The value if just one segment is empty: a number, "formula", or "worst". That is 0 if higher is better,
        `miss_distance` for a distance in mm, otherwise infinity, and NaN without `better`.
    version
        Any text that you change whenever the formula changes. Without it, a run never resumes finished cases.
    """

    name: str
    formula: Formula
    title: str = ""
    unit: str = ""
    definition: str = ""
    better: Better | None = None
    _: KW_ONLY
    needs: Literal["surfaces", "voxels", "volumes", "nothing"] = "surfaces"
    if_missed: float | Literal["worst", "formula"] = "worst"
    version: str = ""
    is_text: bool = False
    is_detail: bool = False
    """Even if it was requested, it is only in the rows, and not in every summary."""

    @cached_property
    def column(self) -> Column:
        title = self.title or self.name.replace("_", " ").capitalize()
        return Column(self.name, title, self.unit, self.definition, self.is_text, self.better)

    def value(self, comparison: Comparison) -> Value:
        """The cell of this measure in the row of `comparison`."""
        status, needs = comparison.status, self.needs
        if needs == "nothing":
            return self.formula(comparison)
        if needs != "surfaces" and not (
            comparison.has_overlaps or (needs == "volumes" and not comparison.has_open_mesh)
        ):
            return math.nan
        if status == "ok":
            return math.nan if needs == "surfaces" and not comparison.directed else self.formula(comparison)
        if status not in ("missing", "extra"):
            return math.nan
        if self.if_missed == "worst":
            worst = comparison.miss_distance_mm if self.unit == "mm" else math.inf
            return math.nan if self.better is None else 0.0 if self.better == "higher" else worst
        return self.formula(comparison) if self.if_missed == "formula" else self.if_missed


def once_per_comparison(compute: Callable[[Comparison], _T]) -> Callable[[Comparison], _T]:
    """`compute`, with its result kept for as long as the comparison lives, since several formulas need it."""
    known: WeakKeyDictionary[Comparison, _T] = WeakKeyDictionary()

    def remembered(comparison: Comparison) -> _T:
        if comparison not in known:
            known[comparison] = compute(comparison)
        return known[comparison]

    return remembered


def overlap_measure(name: str, title: str, definition: str, formula: Formula) -> Measure:
    return Measure(name, formula, title, "", definition, "higher", needs="voxels")


def distance_measure(name: str, title: str, definition: str, formula: Formula) -> Measure:
    return Measure(name, formula, title, "mm", definition, "lower")


def text_measure(name: str, title: str, definition: str, formula: Formula) -> Measure:
    return Measure(name, formula, title, "", definition, needs="nothing", is_text=True)


def amount_measure(
    name: str, title: str, unit: str, definition: str, formula: Formula, better: Better | None = None
) -> Measure:
    """A count of voxels or the like, whose formula also holds if one segment is empty."""
    return Measure(name, formula, title, unit, definition, better, needs="voxels", if_missed="formula")


def own_value(measure: Measure, comparison: Comparison) -> float:
    """What a user's `measure` gives for `comparison`, or an `InputError` that names it."""
    try:
        return float(measure.formula(comparison))
    except Exception as error:
        raise InputError(
            f"The measure {measure.name} failed on {comparison.name} ({type(error).__name__}: {error}): "
            "correct its formula, which must return a number."
        ) from error
