import math
from zipfile import ZipFile

import pytest

from segment_comparison.errors import InputError
from segment_comparison.outputs.tables import MAX_ROWS, write_xlsx
from segment_comparison.table import Column, Table

openpyxl = pytest.importorskip("openpyxl")

COLUMNS = [Column("segment", "Segment", "", "The name.", is_text=True), Column("hausdorff_mm", "HD", "mm", "Largest.")]


def test_names_stay_text_and_numbers_stay_numbers(tmp_path):
    cells = [("=1+1", 1 / 3), ("#N/A", math.inf), ("007", math.nan), ("肝\x01臓", 5)]
    write_xlsx(tmp_path / "a.xlsx", [Table(COLUMNS, [{"segment": n, "hausdorff_mm": v} for n, v in cells])])
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    header, *rows = book["results"].values
    assert header == ("segment", "hausdorff_mm")
    assert rows == [("=1+1", pytest.approx(1 / 3, rel=1e-15)), ("#N/A", "inf"), ("007", None), ("肝 臓", 5)]
    assert {cell.data_type for cell in book["results"]["A"]} == {"s"}
    assert list(book["definitions"].values)[2] == ("hausdorff_mm", "HD", "mm", "Largest.")


def test_the_file_holds_no_time_of_writing(tmp_path):
    write_xlsx(tmp_path / "a.xlsx", [Table(COLUMNS, [])])
    with ZipFile(tmp_path / "a.xlsx") as archive:
        assert {entry.date_time[0] for entry in archive.infolist()} == {1980}
    properties = openpyxl.load_workbook(tmp_path / "a.xlsx").properties
    assert properties.created.year == properties.modified.year == 1980


def test_more_rows_than_excel_holds_are_refused(tmp_path):
    with pytest.raises(InputError, match="save it as CSV"):
        write_xlsx(tmp_path / "a.xlsx", [Table(COLUMNS, [{}] * (MAX_ROWS + 1))])
    assert not list(tmp_path.iterdir())
