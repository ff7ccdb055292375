"""Files that are asked for by name: what they may replace, and where they may go."""

import csv
import io
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from segment_comparison import InputError, batch, compare
from segment_comparison import storage as files
from segment_comparison.paths import file_name, unlimited
from support.cohorts import boxes, read_rows, save_batch
from support.commands import COMMAND, ENVIRONMENT, every_file, run

PAIR = ["compare", "a.nii.gz", "b.nii.gz"]
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs links, pipes or modes")


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, shift in {"a": 0, "b": 1, "other": 2}.items():
        boxes(shift).save(f"{name}.nii.gz")


def dice(text):
    return [row["dice"] for row in csv.DictReader(io.StringIO(text))]


@pytest.mark.parametrize("name", ["other.nii.gz", "absent.seg.nrrd", "patients.csv", "labels.json", "data.raw"])
@pytest.mark.parametrize("option", ["--csv", "--json", "--slices", "--lesions"])
def test_the_users_data_is_refused_before_comparing(tmp_path, capsys, option, name):
    Path("patients.csv").write_text("case,status,age\r\np1,alive,63\r\n")
    Path("labels.json").write_text('{"labels": {"Liver": 1}}')
    Path("data.raw").write_bytes(bytes(64))
    before = every_file(tmp_path)
    assert run(*PAIR, option, name) == 2
    printed = capsys.readouterr()
    assert (printed.out, name in printed.err, every_file(tmp_path)) == ("", True, before)


@pytest.mark.parametrize(
    ("method", "name"),
    [
        ("csv", "other.nii.gz"),
        ("json", "other.nii.gz"),
        ("xlsx", "other.nii.gz"),
        ("report", "notes.html"),
        ("surface", "liver.vtp"),
        ("map", "mask.png"),
        ("histogram", "drawing.svg"),
    ],
)
def test_every_save_method_refuses_the_users_data(tmp_path, method, name):
    if method in ("report", "map", "histogram"):
        pytest.importorskip("matplotlib")
    Path("notes.html").write_text("<!DOCTYPE html><title>SegmentComparison</title>")
    Path("liver.vtp").write_text('<?xml version="1.0"?>\n<VTKFile type="PolyData"/>')
    Path("drawing.svg").write_text('<?xml version="1.0"?>\n<svg/>')
    Image.new("L", (4, 4)).save("mask.png")
    before = every_file(tmp_path)
    for result in (compare(*PAIR[1:]), batch({"p": "a.nii.gz"}, {"p": "b.nii.gz"})):
        if save := getattr(result, f"save_{method}", None):
            with pytest.raises(InputError, match=name):
                save(name)
    assert every_file(tmp_path) == before


@pytest.mark.parametrize(
    ("option", "name", "package"),
    [
        *((option, "r.csv", "csv") for option in ("--csv", "--slices", "--lesions")),
        ("--json", "r.json", "json"),
        ("--surface", "r.vtp", "vtkmodules"),
        ("--xlsx", "r.xlsx", "openpyxl"),
        ("--report", "r.html", "matplotlib"),
        ("--map", "r.png", "matplotlib"),
        ("--histogram", "r.svg", "matplotlib"),
        ("--scene", "r.mrb", "slicer"),
    ],
)
def test_an_empty_file_and_an_earlier_result_are_replaced(option, name, package):
    pytest.importorskip(package)
    Path(name).touch(0o600)
    mode = Path(name).stat().st_mode
    assert run(*PAIR, option, name) == 0
    first = Path(name).read_bytes()
    assert run("compare", "a.nii.gz", "other.nii.gz", option, name) == 0
    assert Path(name).read_bytes() not in (b"", first)
    assert Path(name).stat().st_mode == mode


def test_a_result_with_a_column_of_remarks_is_the_users():
    run(*PAIR, "--csv", "r.csv")
    Path("r.csv").write_bytes(edited := Path("r.csv").read_bytes().replace(b"\r\n", b",checked\r\n"))
    assert (run(*PAIR, "--csv", "r.csv"), Path("r.csv").read_bytes()) == (2, edited)


def test_an_edited_workbook_of_a_batch_is_refused_before_the_run(tmp_path):
    openpyxl = pytest.importorskip("openpyxl")
    words = ["batch", *save_batch(tmp_path, 1), "--no-report", "--xlsx", "all.xlsx", "--out"]
    assert [run(*words, "first"), run(*words, "first")] == [0, 0]
    book = openpyxl.load_workbook("all.xlsx")
    book.active["A2"] = "checked"
    book.save("all.xlsx")
    assert (run(*words, "second"), Path("second").exists()) == (2, False)
    assert openpyxl.load_workbook("all.xlsx").active["A2"].value == "checked"


@pytest.mark.parametrize("name", [".", "", "..", "new/", "a.nii.gz/r.csv", "r" * 300, "locked.csv"])
def test_what_cannot_be_written_is_refused_before_comparing(tmp_path, capsys, name):
    Path("locked.csv").touch(0o444)
    before = every_file(tmp_path)
    assert run(*PAIR, "--csv", name) == 2
    printed = capsys.readouterr()
    assert (printed.out, len(printed.err.splitlines()), every_file(tmp_path)) == ("", 1, before)


@pytest.mark.parametrize("option", ["--out", "--figures", "--xlsx"])
def test_a_batch_refuses_what_it_could_not_write_before_it_starts(tmp_path, option):
    assert run("batch", *save_batch(tmp_path, 1), "--out", "out", option, "a.nii.gz/x.xlsx") == 2
    assert not Path("out").exists()


@posix
def test_a_link_stays_and_its_file_keeps_its_mode():
    Path("private").mkdir()
    (real := Path("private/r.csv")).touch(0o600)
    Path("link.csv").symlink_to(real)
    assert run(*PAIR, "--csv", "link.csv") == 0
    assert Path("link.csv").is_symlink()
    assert (stat.S_IMODE(real.stat().st_mode), dice(real.read_text())) == (0o600, ["0.9"])


@posix
def test_a_link_to_the_users_data_is_refused_without_naming_its_target(capsys):
    Path("link.csv").symlink_to("other.nii.gz")
    assert run(*PAIR, "--csv", "link.csv") == 2
    assert "other.nii" not in capsys.readouterr().err


@posix
def test_a_pipe_is_written_into():
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        assert run(*PAIR, "--csv", "pipe") == 0
        assert (dice(reader.read()), Path("pipe").is_fifo()) == (["0.9"], True)


@posix
def test_the_standard_output_gets_nothing_but_the_file():
    command = [*COMMAND, *PAIR, "--csv", "/dev/stdout"]
    piped = subprocess.run(command, env=ENVIRONMENT, capture_output=True, check=True)
    assert (dice(piped.stdout.decode()), b"Dice" in piped.stderr) == (["0.9"], True)
    Path("log").write_bytes(b"earlier\n")
    with Path("log").open("ab") as log:
        subprocess.run(command, env=ENVIRONMENT, stdout=log, check=True)
    assert Path("log").read_bytes() == b"earlier\n" + piped.stdout


@pytest.mark.parametrize(
    ("words", "written"),
    [
        ([*PAIR, "--csv", "r.csv"], "r.csv"),
        (["study", *PAIR[1:], "--out", ".", "--no-report"], "comparisons.csv"),
        (["compare", "--help"], None),
    ],
)
def test_files_are_written_though_nobody_reads_the_standard_output(words, written):
    reader, writer = os.pipe()
    os.close(reader)
    ended = subprocess.run([*COMMAND, *words], env=ENVIRONMENT, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (0, b"")
    assert not written or read_rows(Path(written))[0]["dice"] == "0.9"


def test_a_file_that_is_held_for_a_moment_is_written(monkeypatch):
    refusals, replace = [PermissionError(13, "Access is denied")] * 2, Path.replace

    def held(*paths):
        if refusals:
            raise refusals.pop()
        return replace(*paths)

    monkeypatch.setattr(Path, "replace", held)
    assert (run(*PAIR, "--csv", "r.csv"), dice(Path("r.csv").read_text())) == (0, ["0.9"])


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows keeps an open file from being replaced")
def test_an_open_file_is_waited_for_and_then_named(monkeypatch, capsys):
    with Path("r.csv").open("w") as held:
        monkeypatch.setattr(files.time, "sleep", lambda seconds: None)
        assert (run(*PAIR, "--csv", "r.csv"), "close the program" in capsys.readouterr().err) == (2, True)
        monkeypatch.setattr(files.time, "sleep", lambda seconds: held.close())
        assert (run(*PAIR, "--csv", "r.csv"), dice(Path("r.csv").read_text())) == (0, ["0.9"])


def test_the_longest_name_and_a_long_path_can_be_written(tmp_path):
    for path in (tmp_path / f"{'r' * 251}.csv", tmp_path.joinpath(*["Müller" * 10] * 5, "r.csv")):
        assert [run(*PAIR, "--csv", path), run(*PAIR, "--csv", path)] == [0, 0]
        assert dice(unlimited(path).read_text("utf-8")) == ["0.9"]


@given(stem=st.text(min_size=1) | st.text("肝😀a.", min_size=60, max_size=300) | st.sampled_from(["nul", "COM1 .x"]))
def test_any_text_becomes_a_legal_file_name(stem):
    name = file_name(stem, ".png")
    assert len(name.encode()) <= 255
    assert not set(name) & set('<>:"/\\|?*\0\n')
    assert name.split(".")[0].strip().upper() not in ("NUL", "COM1")
    assert name.endswith(".png")
