"""Rows as full-precision CSV and JSON."""

import csv
import io
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TextIO

from segment_comparison.outputs.files import replacing
from segment_comparison.version import __version__

JSON_FORMAT_VERSION = 1

_READ_AS_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def write_csv(path: str | Path, names: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    # No byte order mark: R and csv.reader would take it for part of the first name.
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        _write_delimited(file, names, rows, ",")


def tab_separated(names: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    """For the clipboard."""
    text = io.StringIO()
    _write_delimited(text, names, rows, "\t")
    return text.getvalue()


def write_json(path: str | Path, rows: Iterable[Mapping[str, object]], **further: object) -> None:
    """Strict JSON, which has no infinity or NaN: they are written as "inf" and null."""
    document = {
        "format": "segment-comparison",
        "format_version": JSON_FORMAT_VERSION,
        "version": __version__,
        **further,
        "rows": [{name: _json_value(value) for name, value in row.items()} for row in rows],
    }
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(document, indent=1, ensure_ascii=False, allow_nan=False) + "\n", "utf-8")


def _write_delimited(file: TextIO, names: Sequence[str], rows: Iterable[Mapping[str, object]], delimiter: str) -> None:
    writer = csv.writer(file, delimiter=delimiter)
    writer.writerow(map(_as_text, names))
    blanks = [""] * len(names)
    writer.writerows(
        [_as_text(cell) if isinstance(cell, str) else cell for cell in map(row.get, names, blanks)] for row in rows
    )


@lru_cache(maxsize=4096)
def _as_text(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a name such as =1+1."""
    return f"'{cell}" if _READ_AS_FORMULA.match(cell) and not re.fullmatch(r"-\d+", cell) else cell


def _json_value(value: object) -> object:
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value
