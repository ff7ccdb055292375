"""Columns and rows, and the one way in which the terminal, the panel and the report round and name them."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from segment_comparison.errors import InputError

Value = float | int | str
Row = dict[str, Value]
MM3_PER_ML = 1000
_Numbers = TypeVar("_Numbers", float, NDArray[np.float64])
Better = Literal["higher", "lower", "zero"]
_OF_THE_SOLIDS = ("tanimoto", "volume", "centroid", "dose_", "intensity_")
# A file or a pipe may be in an encoding that lacks these.
_IN_ASCII = str.maketrans({"–": "-", "∞": "inf", "−": "-", "’": "'", "“": '"', "”": '"'})


@dataclass(frozen=True)
class Column:
    """What the cells under one name hold."""

    name: str
    title: str
    unit: str
    definition: str
    is_text: bool = False
    better: Better | None = None
    prominence: Literal["leading", "beside", "requested", ""] = ""
    """Leading measures come first everywhere. Dice and HD95 stand beside them, and then those that were requested."""

    @property
    def heading(self) -> str:
        return f"{self.title} ({self.unit})" if self.unit else self.title

    @property
    def is_ratio(self) -> bool:
        """Whether it is best at 1, as an overlap is."""
        return self.better == "higher" and not self.unit

    def badness(self, values: _Numbers) -> _Numbers:
        """One value or an array of them, turned so that lower is better."""
        return -values if self.better == "higher" else abs(values) if self.better == "zero" else values

    def in_space(self, calibrated: bool, is_2d: bool) -> "Column":
        """As users see it: volumes are areas in 2D, and without a pixel size nothing is labelled as mm."""
        column = replace(self, unit=self.unit.replace("³", "²")) if is_2d else self
        if calibrated:
            return column
        title, unit = self.title.replace(" mm", " px"), column.unit.replace("mm", "px")
        return replace(column, name=name_in_pixels(self.name), title=title, unit=unit)


class Table:
    """Rows under `columns`. `name` is that of its CSV file, and `stored_rows` may have further keys."""

    def __init__(self, columns: Sequence[Column], rows: Sequence[Row], name: str = "", title: str = "") -> None:
        self.columns, self.stored_rows, self.name, self.title = list(columns), rows, name, title

    def rows(self) -> list[Row]:
        """A list of dicts, keyed like the CSV file."""
        names = [column.name for column in self.columns]
        return [{name: row[name] for name in names} for row in self.stored_rows]

    def column(self, name: str) -> Column:
        """The column of that `name`. Without a pixel size, a name in millimetres stands for the one in pixels."""
        by_name = {column.name: column for column in self.columns}
        if found := by_name.get(name) or by_name.get(name_in_pixels(name)):
            return found
        raise InputError(f"There is no measure or column {name!r}: choose from {', '.join(by_name)}.")

    @property
    def leading(self) -> list[Column]:
        return [column for column in self.columns if column.prominence == "leading"]

    @property
    def headline(self) -> list[Column]:
        """The leading measures, with Dice and HD95 beside them."""
        return [column for column in self.columns if column.prominence in ("leading", "beside")]

    @property
    def prominent(self) -> list[Column]:
        """The measures that every summary shows."""
        return [column for column in self.columns if column.prominence]

    @property
    def tabulated(self) -> list[Column]:
        """The measures of a report's tables."""
        return list(dict.fromkeys([*self.headline, self.column("surface_dice"), *self.prominent]))

    @property
    def tested(self) -> list[Column]:
        """The leading measures, and those that were requested. Each further test would weaken the others."""
        return [each for each in self.columns if each.better and each.prominence in ("leading", "requested")]

    def __repr__(self) -> str:
        printed = []
        for column in self.columns:
            cells = (cell_text(row[column.name], column.unit) for row in self.stored_rows)
            body = [cell if column.is_text else in_ascii(cell) for cell in cells]
            head = textwrap.wrap(column.heading, max(12, *map(len, [*body, *column.title.split()])))
            printed.append((column, head, body, max(map(len, [*head, *body]))))
        height = max(len(head) for _, head, _, _ in printed)
        padded = [
            [
                cell.ljust(width) if column.is_text else cell.rjust(width)
                for cell in (*[""] * (height - len(head)), *head, "-" * width, *body)
            ]
            for column, head, body, width in printed
        ]
        return "\n".join("  ".join(line).rstrip() for line in zip(*padded, strict=True))


def text(name: str, title: str, definition: str) -> Column:
    """A column of text."""
    return Column(name, title, "", definition, is_text=True)


def number(name: str, title: str, definition: str) -> Column:
    """A column of numbers without a unit of their own."""
    return Column(name, title, "", definition)


def table_in_space(columns: Sequence[Column], rows: Sequence[Row], calibrated: bool, is_2d: bool) -> Table:
    """With each column as `Column.in_space` gives it, and the rows under those names."""
    shown = [column.in_space(calibrated, is_2d) for column in columns]
    if not calibrated:
        names = {before.name: after.name for before, after in zip(columns, shown, strict=True)}
        rows = [{names.get(name, name): value for name, value in row.items()} for row in rows]
    return Table(shown, rows)


def name_in_pixels(name: str) -> str:
    return name.replace("_mm3", "_px2").replace("_mm", "_px")


def cell_text(value: object, unit: str = "") -> str:
    """`value` for people to read: ratios get three decimals, lengths two and volumes none, as `unit` tells."""
    if not isinstance(value, float):
        return readable("" if value is None else value)
    if not math.isfinite(value):
        return "–" if math.isnan(value) else "∞" if value > 0 else "−∞"
    decimals = 0 if abs(value) >= (10 if unit.endswith(("²", "³")) else 1000) else 2 if unit else 3
    # A tiny length or volume can be real, as in microscopy. A tiny dose is none.
    if 0 < abs(value) < 0.5 * 10**-decimals and (not unit or (abs(value) > 1e-9 and unit != "Gy")):
        return f"{value:.1e}"
    # An imperfect overlap must not read as a perfect one.
    return f"{min(value, 0.999) if value < 1 and not unit else value:z.{decimals}f}"


def in_ascii(text: str) -> str:
    """With plain signs in place of those that numbers and sentences are written with."""
    return text.translate(_IN_ASCII)


def readable(value: object) -> str:
    """`value` as one line of text, without control characters."""
    return "".join(character if character.isprintable() else " " for character in str(value))


def segment_title(name: object) -> str:
    """What displays call the structure `name`. A bare number would not be read as a name."""
    return f"Label {name}" if str(name).isdecimal() else str(name)


def same_numbers(row: Row, stored: Row) -> bool:
    """Whether `row`, computed again, agrees with `stored`. Saving a scene rounds its matrices.

    Another version may have sampled triangles at other points, so there only the numbers of the solids must agree.
    """
    may_differ = stored.get("convention") == "mesh" and stored.get("version") != row.get("version")
    names = [name for name in row if not may_differ or any(word in name for word in _OF_THE_SOLIDS)]
    numbers = [(value, float(stored.get(name, math.nan))) for name in names if isinstance(value := row[name], float)]
    agree = (math.isclose(a, b, rel_tol=1e-4, abs_tol=1e-3) or math.isnan(a + b) for a, b in numbers)
    return row["status"] == stored["status"] and all(agree)


def sorted_places(values: Sequence[object], descending: bool = False) -> list[int]:
    """The indices of a column's `values`, sorted by them. Empty cells come last."""
    known: dict[int, Any] = {place: value for place, value in enumerate(values) if value == value and value != ""}
    ranked = sorted(known, key=lambda place: (isinstance(known[place], str), known[place]), reverse=descending)
    return ranked + [place for place in range(len(values)) if place not in known]
