import pytest

from segment_comparison.cli.main import main
from support.cohorts import only, read_rows, save_batch


def run(*words, report=False):
    return main([*map(str, words), *["--no-report"] * (not report)])


def test_exit_status_tells_success_from_failed_cases_and_bad_input(tmp_path, capsys):
    manual, auto = save_batch(tmp_path, 2)
    assert run("batch", manual, f"net={auto}", "--out", tmp_path / "out") == 0
    assert only(read_rows(tmp_path / "out" / "results.csv"), case="p1", method="net")["dice"] == "0.9"
    (auto / "p1.nii.gz").unlink()
    assert run("batch", manual, auto, "--out", tmp_path / "out") == 1
    assert "Error in p1" in capsys.readouterr().out
    assert run("batch", manual, tmp_path / "nowhere", "--out", tmp_path / "out") == 2
    assert run("study", manual, "--out", tmp_path / "out") == 2


def test_the_workbook_holds_every_table(tmp_path):
    openpyxl = pytest.importorskip("openpyxl")
    folders = save_batch(tmp_path, 1)
    assert run("batch", *folders, "--out", tmp_path / "out", "--xlsx", tmp_path / "all.xlsx", report=True) == 0
    assert openpyxl.load_workbook(tmp_path / "all.xlsx").sheetnames[:2] == ["results", "summary"]
    assert openpyxl.load_workbook(tmp_path / "out" / "statistics.xlsx").sheetnames[0] == "summary"
    assert run("batch", *folders, "--out", tmp_path / "out", "--tolerance", "1") == 0
    assert not {"report.html", "statistics.xlsx"} & {path.name for path in (tmp_path / "out").iterdir()}


def test_kidneys_give_the_same_numbers_as_a_study_and_as_a_batch(data, tmp_path):
    folders = sorted((data / "kidney-raters").iterdir())
    assert run("study", *folders, "--out", tmp_path / "study") == 0
    assert run("batch", *folders, "--out", tmp_path / "batch") == 0
    pairs, rows = read_rows(tmp_path / "study" / "comparisons.csv"), read_rows(tmp_path / "batch" / "results.csv")
    assert (len(pairs), len(rows)) == (24, 16)
    for row in rows:
        pair = only(pairs, case=row["case"], segment=row["segment"], rater_a="annotation1", rater_b=row["method"])
        assert (pair["dice"], pair["hausdorff95_mm"]) == (row["dice"], row["hausdorff95_mm"])


def test_five_tumour_outlines_are_a_study_and_a_batch_against_their_staple_consensus(data, tmp_path):
    files = sorted((data / "brain-tumour").glob("*.nii.gz"))
    (tmp_path / "raters.csv").write_text("case,rater,path\n" + "".join(f"scan,{f.name},{f}\n" for f in files))
    assert run("study", tmp_path / "raters.csv", "--out", tmp_path, "--consensus", "staple", "--save-consensus") == 0
    lines = "".join(f"scan,consensus/scan.seg.nrrd,{f.name},{f}\n" for f in files)
    (tmp_path / "methods.csv").write_text("case,reference,method,test\n" + lines)
    assert run("batch", tmp_path / "methods.csv", "--out", tmp_path / "batch") == 0
    pairs, rows = read_rows(tmp_path / "comparisons.csv"), read_rows(tmp_path / "batch" / "results.csv")
    assert (len(pairs), len(rows), {row["status"] for row in rows}) == (30, 15, {"ok", "missing"})
    with_consensus, with_each_other = (
        [float(r["dice"]) for r in each if r["segment"] == "1"] for each in (rows, pairs)
    )
    assert min(with_consensus) > min(with_each_other)
