"""Rows as the panel's narrow tables show them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from segment_comparison.panel.state.choices import _
from segment_comparison.panel.state.options import in_panel_words
from segment_comparison.table import MM3_PER_ML, Column, Row, Table, cell_text, readable, segment_title, sorted_places

_WHO = ("case", "method", "rater", "run", "rater_a", "run_a", "rater_b", "run_b", "kind", "algorithm")
_IN_NAMES = {"segment", "status", "verdict", "failed_limits", "notes", "slice", "lesion", *_WHO}
_IN_NAMES |= {"number", "stale", "correction", "measure"}


@dataclass(frozen=True, eq=False)
class Sheet:
    """Who and what a row is about becomes its name, and the leading measures come first. Volumes are shown in mL."""

    table: Table

    @property
    def rows(self) -> Sequence[Row]:
        return self.table.stored_rows

    @cached_property
    def _stored_in_mm3(self) -> set[str]:
        """The columns to convert. The volume of a dose point is in mL already."""
        return {column.name for column in self.table.columns if column.unit == "mm³"}

    @cached_property
    def columns(self) -> list[Column]:
        shown = [replace(each, unit="mL") if each.name in self._stored_in_mm3 else each for each in self.table.columns]
        shown = [column for column in shown if column.name not in _IN_NAMES]
        return sorted(
            shown, key=lambda column: (column.name != "rating", column.prominence not in ("leading", "beside"))
        )

    def cell(self, index: int, column: Column) -> str:
        """Its text, with the quartiles on a second line where the row has them."""
        row = self.rows[index]
        if column.name == "rating" and row["rating"] != row["rating"]:
            return ""
        is_in_mm3 = column.name in self._stored_in_mm3
        value, *spread = (
            cell_text(each / MM3_PER_ML if is_in_mm3 and isinstance(each, float) else each, column.unit)
            for each in (row.get(column.name), *(row[key] for key in quartile_keys(column.name) if key in row))
        )
        return f"{value}\n{'–'.join(spread)}" if spread else value

    @cached_property
    def has_quartiles(self) -> bool:
        return any(quartile_keys(column.name)[0] in row for row in self.rows for column in self.columns[:1])

    def name_lines(self, index: int) -> list[str]:
        """What a row is about. Then who drew it or how it was measured, if the rows differ in that, and its state."""
        row = self.rows[index]
        who = self._who(row)
        return [_subject(row), second] if (second := f"{who} {_state(row)}".strip()) else [_subject(row)]

    def name(self, index: int) -> str:
        row = self.rows[index]
        return f"{_joined([_subject(row), self._who(row)])} {_state(row)}".strip()

    def _who(self, row: Row) -> str:
        """A run's number follows its rater. Two raters' names already say whether they are the same."""
        parts: list[str] = []
        for name in self._varying:
            if name.startswith("run") and name.replace("run", "rater") in self._varying:
                parts[-1] += f"#{row[name]}"
            elif name != "kind" or "rater_a" not in row:
                parts.append(str(row.get(name) or ""))
        return _joined(parts)

    @cached_property
    def _varying(self) -> list[str]:
        always = {"method"} if self.rows and "status" not in self.rows[0] else set()  # in tables of statistics
        names = (*_WHO[1:], "convention")
        return [name for name in names if name in always or len({row.get(name) for row in self.rows}) > 1]

    def order(self, column: int | None, descending: bool = False) -> list[int]:
        """The rows' indices, sorted by a column. Rows without a value come last."""
        if column is None:
            return list(range(len(self.rows)))
        return sorted_places([row.get(self.columns[column].name, math.nan) for row in self.rows], descending)

    def notes(self, index: int) -> str:
        row = self.rows[min(index, len(self.rows) - 1)]
        meaning = {
            "missing": _("The test has no such segment, or it is empty."),
            "extra": _("The reference has no such segment, or it is empty."),
            "both_empty": _("Both segments are empty."),
        }.get(str(row.get("status")), "")
        text = str(row.get("notes") or meaning)
        is_of_pair = row.get("status") == "unpaired" and "case" not in row
        text = in_panel_words(text.replace("with labels=", _("by hand")) if is_of_pair else text)
        failed = _("It fails {limits}.").format(limits=row["failed_limits"]) if row.get("failed_limits") else ""
        return f"{failed} {text}".strip()


def quartile_keys(name: str) -> tuple[str, str]:
    return f"{name} q1", f"{name} q3"


def _state(row: Row) -> str:
    status = {
        "missing": _("missing"),
        "extra": _("extra"),
        "both_empty": _("both empty"),
        "unpaired": _("unpaired"),
        "skipped": _("skipped"),
        "error": _("error"),
    }.get(str(row.get("status")))
    verdict = {"pass": _("pass"), "fail": _("FAIL")}.get(str(row.get("verdict")))
    correction = {"saved": _("corrected"), "unsaved": _("edit not saved")}.get(str(row.get("correction")))
    status = ", ".join(filter(None, (status, verdict, _("stale") if row.get("stale") else "", correction)))
    return f"({status})" if status else ""


def _subject(row: Row) -> str:
    numbered = {"slice": _("slice {number}"), "lesion": _("lesion {number}")}
    part = [words.format(number=row[name]) for name, words in numbered.items() if name in row]
    owner = row.get("case", row.get("number"))  # A blind review's rows have only a number.
    return _joined([owner, segment_title(row.get("segment", "")), *part, row.get("measure")])


def _joined(parts: Iterable[object]) -> str:
    return readable(" · ".join(str(part) for part in parts if part not in (None, "")))
