"""What a case carries besides its outlines, and opening a finished run again."""

import json
import math
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from segment_comparison import InputError, Measure, batch, load, study
from segment_comparison.api.stored_run import RUN
from segment_comparison.samples.phantom import Labelmap
from support.cohorts import boxes, copied, only, read_rows, save_batch, write_rows

DATA = Path(__file__).parent / "data"


@pytest.fixture
def project(tmp_path):
    save_batch(tmp_path / "project", 3)
    return tmp_path / "project"


def ran(project, **options):
    return batch(project / "manual", project / "auto", out=project / "out", report=False, **options)


def unpacked(name, folder):
    with zipfile.ZipFile(DATA / name) as archive:
        archive.extractall(folder)
    return folder


def test_covariates_appear_in_the_rows_and_recompute_nothing(project):
    ran(project)
    (project / "patients.csv").write_text("Patients;;\nCase;Site;age;dice\nP0;Bonn;61;x\np1;Köln;7,5;y\n", "utf-8")
    result = ran(project, covariates=project / "patients.csv", limits="dice >= 0.9", leading="dice", title="Again")
    assert result.resumed_cases == 3
    np.testing.assert_equal(
        [(row["Site"], row["age"], row["case_dice"], row["verdict"]) for row in result.rows()],
        [("Bonn", 61, "x", "pass"), ("Köln", 7.5, "y", "pass"), ("", math.nan, "", "fail")],
    )
    assert result.notes == ["The covariates have no row for p2."]


def test_a_column_stays_numbers_beside_wide_digits_and_a_spreadsheets_error(project):
    ages = {"p0": {"age": "\uff16\uff11"}, "p1": {"age": "#DIV/0!"}, "p2": {"age": "7.5"}}
    np.testing.assert_equal([row["age"] for row in ran(project, covariates=ages).rows()], [61, math.nan, 7.5])


def test_covariates_of_other_cases_are_refused(project):
    with pytest.raises(InputError, match="give each case the same name"):
        ran(project, covariates=[{"case": "q", "site": "Bonn"}])


def test_a_manifests_dose_image_and_site_are_no_methods(project):
    (project / "ct.nii.gz").write_text("never opened")
    Labelmap(np.ones((2, 2, 2), np.float32), (900, 900, 900)).save(project / "dose.nii.gz")
    further = {"dose": "dose.nii.gz", "image": "ct.nii.gz", "site": "St. Mary/North"}
    write_rows(project / "m.csv", [{"case": "p1", "reference": "manual/p1.nii.gz", "net": "auto/p1.nii.gz", **further}])
    result = batch(project / "m.csv")
    assert [(row["method"], row["dice"], row["site"]) for row in result.rows()] == [("net", 0.9, "St. Mary/North")]
    assert (result.cases["p1"].image, result.cases["p1"].dose) == (project / "ct.nii.gz", project / "dose.nii.gz")


def test_each_case_finds_its_dose_in_a_folder_and_a_measure_can_read_it(project):
    for number in range(3):
        (project / "dose").mkdir(exist_ok=True)
        Labelmap(np.full((2, 2, 2), number, np.float32), (900, 900, 900)).save(project / "dose" / f"p{number}.nrrd")
    result = ran(project, dose=project / "dose", measures=[Measure("bytes", lambda c: int(c.dose.stem[1:]))])
    assert [row["bytes"] for row in result.rows()] == [0, 1, 2]


def test_a_moved_run_opens_with_its_tables_protocol_and_cases(project, tmp_path):
    result = ran(project, tolerance=1, covariates=[{"case": "p1", "site": "Bonn"}], image=project / "manual")
    again = load(project.rename(tmp_path / "moved") / "out")
    np.testing.assert_equal(*({name: each.rows() for name, each in own.tables.items()} for own in (again, result)))
    assert (again.protocol, again.methods_text(), again.notes) == (result.protocol, result.methods_text(), result.notes)
    assert again.recompute(again.worst_cases()[0]).rows()[0]["hausdorff_mm"] == 2
    assert again.cases["p1"].image == tmp_path / "moved/manual/p1.nii.gz"
    assert str(tmp_path) not in (tmp_path / "moved/out" / RUN).read_text()


def test_a_study_opens_with_its_consensus(project):
    result = study([project / "manual", project / "auto", copied(project / "auto", project / "third")])
    result.save(project / "out", report=False)
    again = load(project / "out")
    np.testing.assert_equal(*({name: each.rows() for name, each in own.tables.items()} for own in (again, result)))
    assert again.save_consensus(project / "consensus")[0].name == "p0.seg.nrrd"


def test_a_run_without_its_inputs_keeps_its_numbers(project):
    ran(project)
    shutil.rmtree(project / "auto")
    again = load(project / "out")
    assert [row["dice"] for row in again.rows()] == [1, 0.9, 0.8]
    with pytest.raises(InputError, match=r"p1\.nii\.gz"):
        again.recompute(again.rows()[1])


@pytest.mark.parametrize("content", [None, "{", '{"format_version": 1}'])
def test_a_folder_without_a_whole_run_file_opens_from_its_tables(project, content):
    result = ran(project, limits="dice >= 0.9")
    (project / "out" / RUN).unlink() if content is None else (project / "out" / RUN).write_text(content)
    again = load(project / "out")
    np.testing.assert_equal(again.tables["summary"].rows(), result.tables["summary"].rows())
    assert again.protocol == result.protocol and "cannot be opened" in again.notes[0]


def test_other_folders_and_newer_runs_are_refused(project):
    with pytest.raises(InputError, match="holds no finished run"):
        load(project)
    (project / RUN).write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="newer version"):
        load(project)


@pytest.mark.parametrize("writer", ["0.1.0", "format_2"])
def test_a_batch_of_an_earlier_release_opens_whole_and_goes_on(tmp_path, writer):
    """Method A has the shifts 1, 2 and 3. B has 2, a miss and no file."""
    out = unpacked(f"batch_written_by_{writer}.zip", tmp_path / "out")
    result = load(out)
    assert [(row["case"], row["status"]) for row in result.rows() if row["method"] == "B"] == [
        ("01", "ok"),
        ("02", "missing"),
        ("03", "error"),
    ]
    assert only(result.tables["summary"].rows(), method="A", measure="hausdorff90_mm")["n"] == 3
    assert only(result.tables["summary"].rows(), method="A", measure="dice")["mean"] == pytest.approx(0.8)
    result.save(tmp_path / "copy", report=False)
    assert read_rows(tmp_path / "copy/results.csv") == read_rows(out / "results.csv")

    boxes(0).save(tmp_path / "manual/01.nii.gz")
    boxes(1).save(tmp_path / "A/01.nii.gz")
    assert batch(tmp_path / "manual", tmp_path / "A", out=out, report=False).notes == []


def test_contours_compared_by_release_0_2_0_still_open_though_their_mean_was_higher(tmp_path):
    """A column of 41 slices, and one that juts out on every second slice."""
    result = load(unpacked("contours_written_by_0.2.0.zip", tmp_path) / "out")
    (row,) = result.rows()
    true_mm = 20 * 320 / (41 * 320 + 2 * 1600) / 2
    assert row["mean_reference_to_test_mm"] > 1.05 * true_mm
    assert result.comparison(row).from_reference.mean_mm == pytest.approx(true_mm, rel=0.005)
    (tmp_path / "auto/p1.dcm").write_bytes((tmp_path / "manual/p1.dcm").read_bytes())
    with pytest.raises(InputError, match="have changed"):
        load(tmp_path / "out").comparison(row)


def test_a_study_of_release_0_1_0_opens_whole(tmp_path):
    """Its raters have the shifts 0, 1 and 3 in two cases."""
    result = load(unpacked("study_written_by_0.1.0.zip", tmp_path))
    assert only(result.tables["summary"].rows(), measure="hausdorff_mm")["mean"] == 2
    assert "compared with SegmentComparison 0.1.0." in result.methods_text()
    assert len(result.tables["consensus"].rows()) == len(read_rows(tmp_path / "consensus.csv")) == 6
