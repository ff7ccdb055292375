"""What a measure is: a column, a formula, and what stands in for the formula when a segment is empty."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from segment_comparison.measures.comparison import Comparison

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
        name, title, unit = self.name, self.title, self.unit.replace("mm³", "mm²") if is_2d else self.unit
        if not calibrated:
            name = name.replace("_mm3", "_px2").replace("_mm", "_px")
            title, unit = title.replace(" mm", " px"), unit.replace("mm", "px")
        return replace(self, name=name, title=title, unit=unit)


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
        if self.kind != "distance" and not (comparison.has_overlaps or self._needs_only_volumes(comparison)):
            return math.nan
        if status == "ok":
            return math.nan if self.kind == "distance" and not comparison.directed else self.formula(comparison)
        if status in ("missing", "extra"):
            return self.formula(comparison) if self.one_empty is None else self.one_empty
        return math.nan

    def _needs_only_volumes(self, comparison: Comparison) -> bool:
        return self.kind == "volumes" and not comparison.has_open_mesh


Formula = Callable[[Comparison], float]


def overlap_measure(name: str, title: str, definition: str, formula: Formula) -> Measure:
    return Measure(Column(name, title, "", definition, better="higher"), "overlap", formula, 0.0)


def distance_measure(name: str, title: str, definition: str, formula: Formula) -> Measure:
    return Measure(Column(name, title, "mm", definition, better="lower"), "distance", formula, math.inf)


def text_measure(name: str, title: str, definition: str, formula: Callable[[Comparison], str]) -> Measure:
    return Measure(Column(name, title, "", definition, is_text=True), "record", formula)
