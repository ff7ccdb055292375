"""The files of one comparison name both inputs, and never the folders above them."""

import csv

import pytest

from segment_comparison.cli.main import main
from segment_comparison.samples import Labelmap
from support.boxes import CUBE, SHIFTED


@pytest.fixture
def inputs(tmp_path):
    pairs = ((CUBE, "manual.nrrd"), (SHIFTED, "auto.nrrd"))
    return [str(Labelmap(array, (1, 1, 1)).save(tmp_path / "Doe_Jane" / name)) for array, name in pairs]


@pytest.mark.parametrize(("option", "count"), [("--csv", 1), ("--slices", 12), ("--lesions", 1)])
def test_a_table_ends_with_the_names_and_can_be_written_again(inputs, tmp_path, option, count):
    path = tmp_path / "table.csv"
    for _ in range(2):
        assert main(["compare", *inputs, option, str(path)]) == 0
    header, *rows = csv.reader(path.read_text("utf-8").splitlines())
    assert (header[0], header[-2:]) == ("segment", ["reference_input", "test_input"])
    assert [row[-2:] for row in rows] == [["manual.nrrd", "auto.nrrd"]] * count
    assert "Doe_Jane" not in path.read_text("utf-8")


def test_a_workbook_names_and_defines_them(inputs, tmp_path):
    openpyxl = pytest.importorskip("openpyxl")
    assert main(["compare", *inputs, "--xlsx", str(tmp_path / "table.xlsx")]) == 0
    book = openpyxl.load_workbook(tmp_path / "table.xlsx")
    assert list(book["results"].values)[1][-2:] == ("manual.nrrd", "auto.nrrd")
    assert list(book["definitions"].values)[-1][:2] == ("test_input", "Test input")


@pytest.mark.parametrize("option", ["--map", "--histogram"])
def test_a_figure_has_them_as_its_caption(inputs, tmp_path, option):
    pytest.importorskip("matplotlib")
    assert main(["compare", *inputs, option, str(tmp_path / "figure.svg")]) == 0
    text = (tmp_path / "figure.svg").read_text("utf-8")
    assert ["Reference: manual.nrrd" in text, "Test: auto.nrrd" in text, "Doe_Jane" in text] == [True, True, False]
