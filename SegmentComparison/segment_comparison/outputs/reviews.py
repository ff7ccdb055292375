"""The ratings and the records of corrections that reviewers leave in a results folder. No run replaces them."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from segment_comparison.errors import InputError
from segment_comparison.evaluation.outlines import Outline
from segment_comparison.inputs.spreadsheets import read_table
from segment_comparison.outputs.tables import write_csv
from segment_comparison.paths import unlimited
from segment_comparison.statistics.ratings import RATINGS
from segment_comparison.storage import check_format
from segment_comparison.table import Row, Table, Value, text

REVIEWS, CORRECTIONS = "reviews", "corrections"
FORMAT_VERSION = 1
_LAST_COLUMNS = ("outline", "saved_at", "format_version")


@dataclass(frozen=True)
class Records:
    """One reviewer's table, with a row per outline. Rows of an outline that has changed since stay in it."""

    path: Path
    columns: Sequence[str]
    """Those between the outline's name and its digest."""
    numbers: Sequence[str]

    def read(self) -> list[Row]:
        """Its rows, the latest last. `InputError` names a line that cannot be read."""
        if not unlimited(self.path).is_file():
            return []
        sheet = read_table(unlimited(self.path), [*Outline._fields, *self.columns, *_LAST_COLUMNS])
        sheet.require(*Outline._fields, self.numbers[0])
        rows: list[Row] = []
        for each in sheet.rows:
            place = f"{self.path.parent.name}/{self.path.name}, line {each.line},"
            numbers = {
                name: _number(each.cells.get(name, ""), name, place) for name in (*self.numbers, "format_version")
            }
            if (version := numbers.pop("format_version")) > FORMAT_VERSION:
                check_format(int(version), FORMAT_VERSION, self.path.name, "review under another name")
            rows.append({**dict.fromkeys((*self.columns, *_LAST_COLUMNS), ""), **each.cells})
            rows[-1].update(numbers)
        return rows

    def put(self, outline: Outline, digest: str, cells: Mapping[str, Value]) -> list[Row]:
        """Write this row in place of an earlier one, and return all. They are on the disk when it returns."""
        # It is read again, as its reviewer may have it open in a second Slicer, or have added columns.
        rows = [row for row in self.read() if (Outline.of(row), row["outline"] or digest) != (outline, digest)]
        saved_at = datetime.now(UTC).isoformat(timespec="seconds")
        rows.append({**outline._asdict(), **cells, "outline": digest, "saved_at": saved_at})
        names = dict.fromkeys([*Outline._fields, *self.columns, *_LAST_COLUMNS, *rows[0]])
        written = [
            {name: "" if value != value else value for name, value in row.items()} | {"format_version": FORMAT_VERSION}
            for row in rows
        ]
        write_csv(self.path, Table([text(name, name, "") for name in names], written), is_durable=True)
        return rows


def ratings_of(folder: Path, reviewer: str) -> Records:
    return Records(
        folder / REVIEWS / f"{reviewer}.csv", ("rating", "comment", "seconds", "blind"), ("rating", "seconds")
    )


def corrections_of(folder: Path, reviewer: str) -> Records:
    numbers = ("editing_seconds", "added_path_length_mm")
    return Records(folder / CORRECTIONS / reviewer / "corrections.csv", (*numbers, "edited_segments"), numbers)


def reviewers_in(folder: Path) -> list[str]:
    """All who have rated or corrected in the results `folder`."""
    rating = [path.stem for path in (folder / REVIEWS).glob("[!.~]*.csv")]
    correcting = [path.name for path in (folder / CORRECTIONS).glob("[!.]*") if os.path.isdir(path)]  # noqa: PTH112
    return sorted({*rating, *correcting})


class Reviews(NamedTuple):
    """The rows of all reviewers, each with the key `reviewer`."""

    ratings: list[Row]
    corrections: list[Row]
    problems: list[str]


def read_reviews(folder: Path) -> Reviews:
    """One reviewer's damaged file keeps neither a run nor the others from going on."""
    found = Reviews([], [], [])
    for reviewer in reviewers_in(folder):
        for rows, records in ((found.ratings, ratings_of), (found.corrections, corrections_of)):
            try:
                rows += [row | {"reviewer": reviewer} for row in records(folder, reviewer).read()]
            except InputError as error:
                cause = str(error).replace(f"{folder}{os.sep}", "")
                found.problems.append(f"The review by {reviewer} is left out of the tables. {cause}")
    return found


def _number(cell: str, name: str, place: str) -> float:
    try:
        value = float(cell.replace(",", ".") or "nan")
    except ValueError:
        value = math.inf
    if math.isinf(value) or (name == "rating" and value == value and value not in RATINGS):
        wanted = "a whole number from 1 to 5" if name == "rating" else "a number"
        raise InputError(f"{place} has the {name} {cell!r}: write {wanted}, or leave it empty.")
    return int(value) if value.is_integer() else value
