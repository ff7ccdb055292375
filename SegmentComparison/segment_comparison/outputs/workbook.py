"""Tables as an Excel workbook."""

import io
import math
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from segment_comparison import optional
from segment_comparison.cohort.checkpoints import Checkpoint, checking, no_checkpoint
from segment_comparison.errors import InputError
from segment_comparison.measures.catalogue import Column
from segment_comparison.outputs.files import replacing

MAX_ROWS = 2**20 - 1
"""Excel's limit, less the header."""

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

Sheet = tuple[Sequence[Column], Sequence[Mapping[str, object]]]


def write_xlsx(path: str | Path, sheets: Mapping[str, Sheet], checkpoint: Checkpoint = no_checkpoint) -> None:
    """One sheet per table, headed like the CSV, and a sheet that defines the columns.

    Text is never a formula. Excel has no infinity or NaN: they become the text "inf" and an empty cell.
    """
    optional.require("Writing .xlsx files", "openpyxl")
    from openpyxl import Workbook

    if any(len(rows) > MAX_ROWS for _, rows in sheets.values()):
        raise InputError(f"{Path(path).name} would have more than Excel's {MAX_ROWS:,} rows: save it as CSV.")
    with replacing(path) as temporary, temporary.open("wb") as file:
        book = Workbook(write_only=True)
        for title, (columns, rows) in sheets.items():
            names = [column.name for column in columns]
            _add_sheet(book, title, names, ([row.get(name) for name in names] for row in checking(rows, checkpoint)))
        defined = dict.fromkeys(
            (each.name, each.title, each.unit, each.definition) for columns, _ in sheets.values() for each in columns
        )
        _add_sheet(book, "definitions", ["column", "title", "unit", "definition"], defined, least_width=36)
        _save_undated(book, file)


def _save_undated(book: Any, file: BinaryIO) -> None:
    """Without the time of writing, so that the same rows give the same bytes."""
    from openpyxl.writer.excel import ExcelWriter

    book.properties.created = book.properties.modified = datetime(*ZipInfo().date_time)
    dated = io.BytesIO()
    ExcelWriter(book, ZipFile(dated, "w", ZIP_DEFLATED, compresslevel=1)).save()
    with ZipFile(dated) as source, ZipFile(file, "w") as target:
        for entry in source.infolist():
            undated = ZipInfo(entry.filename)
            undated.compress_type, undated.file_size = ZIP_DEFLATED, entry.file_size
            with source.open(entry) as read, target.open(undated, "w") as written:
                shutil.copyfileobj(read, written)


def _add_sheet(
    book: Any, title: str, names: list[str], rows: Iterable[Sequence[object]], least_width: int = 12
) -> None:
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Font
    from openpyxl.utils import get_column_letter

    sheet = book.create_sheet(title)
    sheet.freeze_panes = "B2"
    for number, name in enumerate(names, 1):
        sheet.column_dimensions[get_column_letter(number)].width = max(least_width, len(name) + 2)

    def cell(value: object) -> Any:
        if isinstance(value, float) and not math.isfinite(value):
            value = None if math.isnan(value) else str(value)
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, _NOT_IN_XML.sub(" ", value))
        text.data_type = "s"
        return text

    header = [cell(name) for name in names]
    for each in header:
        each.font = Font(bold=True)
    sheet.append(header)
    for row in rows:
        sheet.append([cell(value) for value in row])
