"""One file per rater is a study of one case."""

from pathlib import Path

import pytest

from segment_comparison import study
from support.cohorts import boxes, read_rows
from support.commands import run


@pytest.fixture(autouse=True)
def outlines(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for rater, shift in {"a": 0, "b": 1, "c": 3}.items():
        for name in (f"{rater}.nii.gz", f"{rater}/seg.nrrd"):
            boxes(shift).save(name)
    boxes(1).save("a.nrrd")


def pairs(rows):
    return [(row["case"], row["rater_a"], row["rater_b"], float(row["dice"])) for row in rows]


def expected(a, b, c):
    return [("case", a, b, 0.9), ("case", a, c, 0.7), ("case", b, c, 0.8)]


@pytest.mark.parametrize(
    ("words", "raters"),
    [
        ("a.nii.gz b.nii.gz c.nii.gz", "a b c"),
        ("Anna=a.nii.gz b.nii.gz Carla=c/seg.nrrd", "Anna b Carla"),
        ("a/seg.nrrd b/seg.nrrd c/seg.nrrd", "a/seg b/seg c/seg"),
        ("a.nii.gz a.nrrd c.nii.gz", "a.nii.gz a.nrrd c.nii.gz"),
    ],
)
def test_files_are_the_raters_of_one_case(words, raters):
    assert run("study", *words.split(), "--out", "out", "--no-report") == 0
    assert pairs(read_rows(Path("out/comparisons.csv"))) == expected(*raters.split())


def test_python_takes_a_list_or_a_dict():
    assert pairs(study(["a.nii.gz", Path("b.nii.gz"), "c.nii.gz"]).rows()) == expected("a", "b", "c")
    raters = {"Anna": "a.nii.gz", "Ben": "b.nii.gz", "Carla": boxes(3).segmentation("in memory")}
    assert pairs(study(raters).rows()) == expected(*raters)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("a.nii.gz", 2, "needs two"),
        ("a.nii.gz b c", 2, "only files or only folders"),
        ("a.nii.gz a.nii.gz", 2, "each once"),
        ("a.nii.gz b.nii.gz typo.nii.gz", 1, "typo.nii.gz does not exist"),
    ],
)
def test_mistakes_are_named(capsys, words, status, message):
    assert run("study", *words.split(), "--out", "out", "--no-report") == status
    assert message in "".join(capsys.readouterr())
