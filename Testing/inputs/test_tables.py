import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from segment_comparison.errors import InputError
from segment_comparison.inputs.spreadsheets import read_table

HEADERS = {"case": ("patient id",), "path": ()}
EXPECTED = [{"case": "007", "path": "Müller é.nii"}, {"case": "2", "path": "b"}]


def table_of(tmp_path, content, name="table.csv"):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, HEADERS)


@pytest.mark.parametrize(
    "text",
    [
        "case,path\n007,Müller é.nii\n2,b",
        "Case ; PATH \r\n007 ; Müller é.nii\r\n2;b\r\n;\r\n",
        "sep=|\ncase|path\n007|Müller é.nii\n2|b\n",
        "Our cases, by path\n\nPatient_ID\tpath\n\n007\tMüller é.nii\n# later\n2\tb\n",
        ',"case", "path",\r,"007", "Müller é.nii",\r,"case", "path",\r,2,b\r',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_table_is_the_same_however_it_was_saved(tmp_path, text, encoding):
    assert [row.cells for row in table_of(tmp_path, text.encode(encoding)).rows] == EXPECTED


def test_rows_keep_their_line_numbers_and_further_columns(tmp_path):
    table = table_of(tmp_path, 'Title\ncase,path,My Method\n\n1,"a\nb"\n2,c,d\n')
    assert table.columns == ("case", "path", "My Method")
    assert [(row.line, row.cells["My Method"]) for row in table.rows] == [(4, ""), (6, "d")]


def test_a_workbook_is_read_from_the_sheet_with_the_header(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet()
    for row in (["Title"], [], [None, "Case", "Path"], [None, "007", "Müller é.nii"], [None, 2.0, "b"]):
        sheet.append(row)
    book.save(tmp_path / "table.XLSX")
    rows = read_table(tmp_path / "table.XLSX", HEADERS).rows
    assert [(row.line, row.cells) for row in rows] == list(zip((4, 5), EXPECTED, strict=True))
    with pytest.raises(InputError, match="cannot be read as a workbook"):
        table_of(tmp_path, "case,path\n", "renamed.xlsx")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no header row"),
        ("1,a\n", "no header row: .*case, path"),
        ("case,file\n1,a\n", "no column 'path'"),
        ("case,Patient ID,path\n", "'case' twice"),
        ("case,path\n1,a,b\n", "line 2, has more cells"),
        ('case,path\n1,"a\n2,b\n', "line 2, .* never closed"),
        ('case,path\n"1,a\n2,b', "line 2, .* never closed"),
        (b"\xd0\xcf\x11\xe0\0\0\x81", "not a text file"),
    ],
)
def test_refusals_name_the_file_and_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"table\.csv.*{message}"):
        table_of(tmp_path, content).require("case", "path")


CELLS = st.text('ab é,;|"\t', min_size=1).map(lambda text: f"x{text}x")


@given(st.lists(st.tuples(CELLS, CELLS), max_size=4), st.sampled_from(",;\t"), st.sampled_from(["utf-8", "cp1252"]))
def test_whatever_the_csv_module_writes_is_read_back(tmp_path, rows, separator, encoding):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("case", "path"), *rows])
    assert [tuple(row.cells.values()) for row in table_of(tmp_path, text.getvalue().encode(encoding)).rows] == rows
