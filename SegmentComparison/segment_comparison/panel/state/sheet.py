"""Rows as the panel's narrow tables show them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from segment_comparison.panel.state.choices import _
from segment_comparison.panel.state.options import in_panel_words
from segment_comparison.table import Column, Row, Table, readable, segment_title

_WHO = ("case", "method", "rater", "run", "rater_a", "run_a", "rater_b", "run_b", "kind", "algorithm")
_IN_NAMES = {"segment", "status", "verdict", "failed_limits", "notes", "slice", "lesion", *_WHO}


@dataclass(frozen=True, eq=False)
class Sheet:
    """Who and what a row is about becomes its name, and the leading measures come first."""

    table: Table

    @property
    def rows(self) -> Sequence[Row]:
        return self.table.stored_rows

    @cached_property
    def columns(self) -> list[Column]:
        shown = [column for column in self.table.columns if column.name not in _IN_NAMES]
        return sorted(shown, key=lambda column: column.prominence not in ("leading", "beside"))

    def name_lines(self, index: int) -> list[str]:
        """What a row is about and, where the rows differ in it, who drew it or how it was measured."""
        row = self.rows[index]
        who = _joined(row.get(name) for name in self._varying)
        return [_subject(row), who] if who else [_subject(row)]

    def name(self, index: int) -> str:
        return _joined(self.name_lines(index))

    @cached_property
    def _varying(self) -> list[str]:
        return [name for name in (*_WHO[1:], "convention") if len({row.get(name) for row in self.rows}) > 1]

    def order(self, column: int | None, descending: bool = False) -> list[int]:
        """The rows' indices, sorted by a column. Rows without a value come last."""
        if column is None:
            return list(range(len(self.rows)))
        values = [row.get(self.columns[column].name, math.nan) for row in self.rows]
        known = {index: value for index, value in enumerate(values) if value == value and value != ""}
        ranked = sorted(known, key=lambda index: (isinstance(known[index], str), known[index]), reverse=descending)
        return ranked + [index for index in range(len(values)) if index not in known]

    def notes(self, index: int) -> str:
        row = self.rows[min(index, len(self.rows) - 1)]
        meaning = {
            "missing": _("The test has no such segment, or it is empty."),
            "extra": _("The reference has no such segment, or it is empty."),
            "both_empty": _("Both segments are empty."),
        }.get(str(row.get("status")), "")
        text = str(row.get("notes") or meaning)
        text = text.replace("with labels=", _("by hand")) if row.get("status") == "unpaired" else in_panel_words(text)
        failed = _("It fails {limits}.").format(limits=row["failed_limits"]) if row.get("failed_limits") else ""
        return f"{failed} {text}".strip()


def _subject(row: Row) -> str:
    status = {
        "missing": _("missing"),
        "extra": _("extra"),
        "both_empty": _("both empty"),
        "unpaired": _("unpaired"),
        "skipped": _("skipped"),
        "error": _("error"),
    }.get(str(row.get("status")))
    verdict = {"pass": _("pass"), "fail": _("FAIL")}.get(str(row.get("verdict")))
    status = ", ".join(filter(None, (status, verdict)))
    numbered = {"slice": _("slice {number}"), "lesion": _("lesion {number}")}
    part = [words.format(number=row[name]) for name, words in numbered.items() if name in row]
    return _joined([row.get("case"), segment_title(row.get("segment", "")), *part]) + (f" ({status})" if status else "")


def _joined(parts: Iterable[object]) -> str:
    return readable(" · ".join(str(part) for part in parts if part not in (None, "")))
