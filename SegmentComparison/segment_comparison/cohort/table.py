"""Tables of statistics, and the groups of comparisons that their rows describe."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from segment_comparison.geometry.types import Floats, Ints
from segment_comparison.measures.catalogue import Column, Row

SCORED = ("ok", "missing", "extra")


def text(name: str, title: str, definition: str) -> Column:
    return Column(name, title, "", definition, is_text=True)


def number(name: str, title: str, definition: str) -> Column:
    return Column(name, title, "", definition)


SEGMENT = text("segment", "Segment", "The structure.")
CASE = text("case", "Case", "The name of the case.")
SPACE = text("space", "Space", "3D, or 2D, where volumes are areas.")
BASIS = (text("convention", "Convention", "The set of definitions that was used."), SPACE)
"""Comparisons that differ in these are never summarised together."""
MEASURE = text("measure", "Measure", "The column of the comparisons that this row describes.")
UNIT = text("unit", "Unit", "The unit of the measure.")
NOTES = text("notes", "Notes", "What to know before using this row.")


@dataclass(frozen=True, eq=False)
class CohortTable:
    name: str
    """The CSV file's name without its ending."""
    title: str
    columns: Sequence[Column]
    stored_rows: Sequence[Row] = field(repr=False)
    """Not copies, and perhaps with further keys."""

    def rows(self, status: str | None = None) -> list[Row]:
        """A list of dicts, keyed like the CSV: all, or the comparisons of one status."""
        names = [column.name for column in self.columns]
        return [
            {name: row[name] for name in names} for row in self.stored_rows if not status or row["status"] == status
        ]


@dataclass(frozen=True, eq=False)
class Group:
    """Comparisons of one structure that may be summarised together. Rows use the catalogue's own column names."""

    key: Row
    rows: list[Row]
    calibrated: bool

    def values(self, name: str) -> Floats:
        return np.array([row[name] for row in self.rows], float)

    def where(self, name: str, *wanted: str) -> "Group":
        return Group(self.key, [row for row in self.rows if row[name] in wanted], self.calibrated)

    @cached_property
    def scored(self) -> "Group":
        return self.where("status", *SCORED)

    @property
    def cases(self) -> Ints:
        """Each row's case, numbered from 0."""
        return np.unique([str(row["case"]) for row in self.rows], return_inverse=True)[1]

    def shown(self, column: Column) -> Column:
        return column.in_space(self.calibrated, self.key["space"] == "2D")

    def split(self, *names: str, order: Sequence[str] = ()) -> list["Group"]:
        """In the `order` of the first name's values, or else as they first occur."""
        parts = _rows_by(self.rows, names)
        keys = sorted(parts, key=lambda values: order.index(values[0])) if order else parts
        return [Group(self.key | dict(zip(names, key, strict=True)), parts[key], self.calibrated) for key in keys]


def structures_of(rows: Iterable[Row], calibrated: bool) -> list[Group]:
    """One group per structure, convention and space. A case that failed as a whole is in every group."""
    names = [column.name for column in (SEGMENT, *BASIS)]
    by_key = _rows_by(rows, names)
    failed = by_key.pop(("", "", ""), [])
    return [Group(dict(zip(names, key, strict=True)), own + failed, calibrated) for key, own in by_key.items()]


def _rows_by(rows: Iterable[Row], names: Sequence[str]) -> dict[tuple[str, ...], list[Row]]:
    found: dict[tuple[str, ...], list[Row]] = {}
    for row in rows:
        found.setdefault(tuple([str(row[name]) for name in names]), []).append(row)
    return found
