"""What a measure is: a formula, a column, and what stands in for the formula when a segment is empty."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Literal

from segment_comparison.measures.comparison import Comparison
from segment_comparison.table import Better, Column, Value

Formula = Callable[[Comparison], Value]


@dataclass(frozen=True)
class Measure:
    """A column of the rows, and the formula that fills it."""

    name: str
    formula: Formula
    title: str = ""
    unit: str = ""
    definition: str = ""
    better: Better | None = None
    _: KW_ONLY
    needs: Literal["surfaces", "voxels", "volumes", "nothing"] = "surfaces"
    if_missed: float | Literal["worst", "formula"] = "worst"
    is_text: bool = False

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
            return math.nan if self.better is None else 0.0 if self.better == "higher" else math.inf
        return self.formula(comparison) if self.if_missed == "formula" else self.if_missed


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
