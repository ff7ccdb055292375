"""Manifests: tables that list the segmentations of a batch or a study."""

import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from segment_comparison.errors import InputError
from segment_comparison.inputs.cases import REFERENCE, CaseInput
from segment_comparison.inputs.colours import number_in
from segment_comparison.inputs.formats.folder import format_of, is_dicom_file
from segment_comparison.inputs.sources import Source
from segment_comparison.inputs.spreadsheets import Spreadsheet, SpreadsheetRow, read_table
from segment_comparison.names import listed, name_key
from segment_comparison.paths import absolute_source

Manifest = str | os.PathLike[str] | Sequence[Mapping[str, Any]]
"""A CSV or xlsx file, or its rows as dicts or a pandas DataFrame, in which a source may stand for a path."""

_SHARED = {"case": ("case id", "case name"), "not_annotated": ("unannotated", "not labelled", "not labeled")}
_BATCH_HEADERS = {
    **_SHARED,
    "reference": ("ref", "gt", "ground truth", "reference path", "reference file"),
    "test": ("prediction", "pred", "test path", "test file", "prediction path"),
    "method": (),
}
_STUDY_HEADERS = {
    **_SHARED,
    "rater": ("observer", "reader", "annotator"),
    "path": ("file", "file name", "file path", "segmentation"),
    "run": ("repeat", "repetition"),
    "role": (),
}
_NAMES_AN_IMAGE = re.compile(r"(image|img|volume|scan|ct|mri?|pet|t1c?e?|t2|flair)s?(path|file|filename)?")
_ROLES = ("human", "algorithm")


@dataclass(frozen=True)
class _ManifestReader:
    table: Spreadsheet
    folder: Path
    line_word: str
    spellings: dict[tuple[str, str], str]

    def place(self, row: SpreadsheetRow) -> str:
        return f"{self.table.source}, {self.line_word} {row.line},"

    def name(self, row: SpreadsheetRow, column: str, default: str = "") -> str:
        """In its first spelling, where the table writes it in several letter cases."""
        value = row.cells.get(column)
        text = default if _is_blank(value) else " ".join(unicodedata.normalize("NFC", str(value)).split())
        if not text:
            raise InputError(f"{self.place(row)} has no {column}: fill it in, or remove the row.")
        if column == "run" or isinstance(value, float):
            text = _whole_number(text)
        return self.spellings.setdefault((column, text.casefold()), text)

    def source(self, row: SpreadsheetRow, column: str) -> Source:
        value: Any = row.cells.get(column)
        if _is_blank(value):
            return None
        if isinstance(value, str) and not os.path.lexists(absolute_source(value, self.folder)):
            value = value.strip('"').replace("\\", "/")  # as Windows copies a path
        return absolute_source(value, self.folder)

    def not_annotated(self, row: SpreadsheetRow) -> tuple[str, ...]:
        value: Any = row.cells.get("not_annotated")
        if _is_blank(value):
            return ()
        names = value if isinstance(value, list | tuple) else re.split(r"[,;|\n]", str(value))
        return tuple(_whole_number(name) for each in names if (name := str(each).strip()))


def batch_items(manifest: Manifest) -> tuple[list[CaseInput], list[str]]:
    """From the columns case, reference and test, with a row or a column per method; and notes on what is not read."""
    sheet = _read(manifest, _BATCH_HEADERS)
    sheet.table.require("case", "reference")
    further = [
        column
        for column in sheet.table.columns
        if column not in _BATCH_HEADERS and any(_is_segmentation(sheet.source(row, column)) for row in sheet.table.rows)
    ]
    test_columns = _test_columns(sheet.table, further)
    items: dict[tuple[str, str], CaseInput] = {}
    for row in sheet.table.rows:
        case, reference = sheet.name(row, "case"), sheet.source(row, "reference")
        known = items.setdefault((case, REFERENCE), CaseInput(case, REFERENCE, reference))
        if not (reference is None or known.source is None or _is_same_source(known.source, reference)):
            raise InputError(f"{sheet.place(row)} gives the case {case} a second reference: name each case once.")
        items[case, REFERENCE] = replace(
            known,
            source=known.source if reference is None else reference,
            not_annotated=tuple(dict.fromkeys(known.not_annotated + sheet.not_annotated(row))),
        )
        for column in test_columns:
            method = sheet.name(row, "method") if "method" in sheet.table.columns else column
            if (case, method) in items:
                raise InputError(
                    f"{sheet.place(row)} repeats the case {case} for {method}: remove one row, or tell them apart "
                    "in a column named method."
                )
            items[case, method] = CaseInput(case, method, sheet.source(row, column))
    unread = listed(column for column in further if column not in test_columns)
    return list(items.values()), [f"Not read in the manifest: the columns {unread}."] if unread else []


def study_items(manifest: Manifest) -> list[CaseInput]:
    """From the columns case, rater and path, and optionally run, role and not_annotated."""
    sheet = _read(manifest, _STUDY_HEADERS)
    sheet.table.require("case", "rater", "path")
    items: dict[tuple[str, str, str], CaseInput] = {}
    roles: dict[str, str] = {}
    for row in sheet.table.rows:
        key = case, rater, run = sheet.name(row, "case"), sheet.name(row, "rater"), sheet.name(row, "run", "1")
        if key in items:
            raise InputError(
                f"{sheet.place(row)} repeats the case {case} for {rater} in run {run}: remove one row, or number "
                "the repeats in a column named run."
            )
        if not _is_blank(row.cells.get("role")):
            role = sheet.name(row, "role").casefold()
            if role not in _ROLES:
                raise InputError(f"{sheet.place(row)} has the role {role!r}: write human or algorithm.")
            if roles.setdefault(rater, role) != role:
                raise InputError(f"{sheet.place(row)} gives {rater} a second role: write one role for each rater.")
        items[key] = CaseInput(case, rater, sheet.source(row, "path"), run, not_annotated=sheet.not_annotated(row))
    return [replace(item, is_algorithm=roles.get(item.side) == "algorithm") for item in items.values()]


def _is_same_source(first: Source, second: Source) -> bool:
    return first is second or (isinstance(first, Path) and isinstance(second, Path) and first == second)


def _read(manifest: Manifest, headers: Mapping[str, Sequence[str]]) -> _ManifestReader:
    if isinstance(manifest, str | os.PathLike):
        path = absolute_source(manifest)
        if path.is_dir():
            raise InputError(f"{manifest} is a folder, and nothing to compare it with was given: add another folder.")
        sheet = _ManifestReader(read_table(path, headers), path.parent, "line", {})
    else:
        rows = manifest.to_dict("records") if hasattr(manifest, "iterrows") else manifest  # type: ignore[attr-defined]
        sheet = _ManifestReader(_table_of(rows, headers), Path(), "row", {})
    if not sheet.table.rows:
        raise InputError(f"{sheet.table.source} lists no cases: add a row for each below the header.")
    return sheet


def _table_of(rows: Sequence[Mapping[str, Any]], headers: Mapping[str, Sequence[str]]) -> Spreadsheet:
    if not isinstance(rows, Sequence) or not all(isinstance(row, Mapping) for row in rows):
        raise InputError(f"A manifest is a file or a list of dicts with the keys {', '.join(headers)}: give one.")
    known = {name_key(each): column for column, others in headers.items() for each in (*others, column)}
    cells = [{known.get(name_key(str(key)), str(key)): value for key, value in row.items()} for row in rows]
    if twice := next((row for row, own in zip(rows, cells, strict=True) if len(own) < len(row)), None):
        raise InputError(f"Two of the manifest's keys ({listed(map(str, twice))}) mean one column: keep one.")
    columns = tuple(dict.fromkeys(column for row in cells for column in row))
    return Spreadsheet(
        "The manifest", columns, tuple(SpreadsheetRow(number, row) for number, row in enumerate(cells, 1))
    )


def _test_columns(table: Spreadsheet, further: Sequence[str]) -> list[str]:
    """Without a column named test, every further column of paths is a method, unless it names the image."""
    methods = [column for column in further if not _NAMES_AN_IMAGE.fullmatch(name_key(column))]
    if "test" in table.columns or "method" in table.columns or not methods:
        table.require("case", "reference", "test")
        return ["test"]
    return methods


def _is_segmentation(source: Source) -> bool:
    if isinstance(source, Path):
        return bool(format_of(source)) or os.path.isdir(source) or is_dicom_file(source)  # noqa: PTH112 (any text is tried)
    return source is not None and not isinstance(source, int | float)


def _whole_number(text: str) -> str:
    """2.0, as spreadsheets and pandas write a number, and Segment_2 both mean 2."""
    try:
        number = float(text if (value := number_in(text)) is None else value)
    except ValueError:
        return text
    return str(int(number)) if number.is_integer() else text


def _is_blank(value: object) -> bool:
    """NaN is how pandas gives an empty cell."""
    return (
        value is None or (isinstance(value, str) and not value.strip()) or (isinstance(value, float) and value != value)
    )
