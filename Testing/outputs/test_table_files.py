import csv
import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from segment_comparison import InputError
from segment_comparison.outputs.tables import write_json
from segment_comparison.storage import replacing
from support.cohorts import write_rows


def through_csv(folder, value):
    write_rows(folder / "rows.csv", [{"value": value, "last": "end"}])
    with (folder / "rows.csv").open(encoding="utf-8", newline="") as file:
        (row,) = csv.DictReader(file)
    assert row["last"] == "end"
    return row["value"]


@given(number=st.floats(allow_nan=False))
def test_numbers_keep_every_digit(tmp_path, number):
    assert float(through_csv(tmp_path, number)) == number


@given(text=st.text('é,;"\n\r x1'))
def test_names_come_back_whole(tmp_path, text):
    assert through_csv(tmp_path, f"a{text}") == f"a{text}"


@pytest.mark.parametrize("name", ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1"])
def test_a_spreadsheet_does_not_run_names(tmp_path, name):
    assert through_csv(tmp_path, name) == f"'{name}"


def test_json_is_strict(tmp_path):
    write_json(tmp_path / "rows.json", [{"far": math.inf, "none": math.nan}])
    assert json.loads((tmp_path / "rows.json").read_text())["rows"] == [{"far": "inf", "none": None}]


def test_a_failed_write_keeps_the_earlier_file(tmp_path):
    (tmp_path / "rows.csv").write_text("earlier")
    with pytest.raises(InputError, match="No space left"), replacing(tmp_path / "rows.csv") as temporary:
        temporary.write_text("half")
        raise OSError(28, "No space left on device")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"rows.csv": "earlier"}


def test_a_name_that_begins_with_a_tilde_is_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_rows("~no such user.csv", [{"a": 1}])
    assert (tmp_path / "~no such user.csv").read_text() == "a\n1\n"
