"""Public data sets' layouts, on small generated files. Case n is moved by n slices, so its distance tells the pair."""

import numpy as np
import pytest
from PIL import Image

from segment_comparison import InputError, batch, preview_batch, study
from segment_comparison.samples.phantom import Labelmap


def mask(shift=0):
    array = np.zeros((12, 6, 6), np.uint8)
    array[1 + shift : 5 + shift, 1:5, 1:5] = 1
    return Labelmap(array, (1, 1, 1))


def laid_out(reference, image, test):
    for n in (1, 2, 3):
        for path, shift in ((reference, 0), (image, 0), (test, n)):
            mask(shift).save(path.format(n=n, patient=(n + 1) // 2))


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


LAYOUTS = {
    "ACDC": (
        (
            "d/patient00{patient}/patient00{patient}_frame0{n}_gt.nii.gz",
            "d/patient00{patient}/patient00{patient}_frame0{n}.nii.gz",
            "t/patient00{patient}_frame0{n}.nii.gz",
        ),
        ("d/*/{case}_gt.nii.gz", "d/*/{case}.nii.gz", "t"),
    ),
    "BIDS": (
        (
            "d/sub-0{n}/anat/sub-0{n}_T2w_lesion-manual.nii.gz",
            "d/sub-0{n}/anat/sub-0{n}_T2w.nii.gz",
            "t/sub-0{n}.nii.gz",
        ),
        ("d/{case}/anat/{case}_T2w_lesion-manual.nii.gz", "d/{case}/anat/{case}_T2w.nii.gz", "t"),
    ),
    "KiTS": (
        ("d/case_0000{n}/segmentation.nii.gz", "d/case_0000{n}/imaging.nii.gz", "t/prediction_0000{n}.nii.gz"),
        ("d/case_{case}/segmentation.nii.gz", "d/case_{case}/imaging.nii.gz", "t/prediction_{case}.nii.gz"),
    ),
    "LiTS": (
        ("d/segmentation-{n}.nii", "d/volume-{n}.nii", "d/test-segmentation-{n}.nii"),
        ("d/segmentation-{case}.nii", "d/volume-{case}.nii", "d/test-segmentation-{case}.nii"),
    ),
    "nested": (
        ("d/site{n}/p.nii", "i/site{n}/p.nii", "t/site{n}/p.nii"),
        ("d/{case}.nii", "i/{case}.nii", "t/{case}.nii"),
    ),
    "nested folders": (("d/site{n}/p/seg.nii", "i/site{n}/p.nii", "t/site{n}/p/seg.nii"), ("d", "i/{case}.nii", "t")),
}


@pytest.mark.parametrize(("files", "patterns"), LAYOUTS.values(), ids=LAYOUTS)
def test_a_layout_is_paired_and_its_manifest_repeats_that(files, patterns, tmp_path):
    laid_out(*files)
    result = batch(patterns[0], patterns[2], image=patterns[1], workers=1)
    assert [row["hausdorff_mm"] for row in result.rows()] == [1, 2, 3]
    images = [tmp_path / files[1].format(n=n, patient=(n + 1) // 2) for n in (1, 2, 3)]
    assert [case.image for case in result.cases.values()] == images
    preview_batch(patterns[0], patterns[2], image=patterns[1]).save_manifest("cases.csv")
    assert batch("cases.csv", workers=1).rows() == result.rows()


def test_two_raters_are_named_by_the_pattern():
    for case in (1, 2):
        for rater in (1, 2):
            Image.fromarray(np.roll(mask().array[:, 2] * 255, case * rater, 0)).save(f"0{case}_manual{rater}.gif")
    rows = study("{case}_{rater}.gif", workers=1).rows()
    assert [(row["case"], row["rater_b"], row["hausdorff_px"]) for row in rows] == [
        ("01", "manual2", 1),
        ("02", "manual2", 2),
    ]


def test_methods_are_named_by_the_pattern_and_the_reference_is_none():
    laid_out("d/p_{n}_manual.nii", "d/p_{n}_net_a.nii", "d/p_{n}_net_b.nii")
    rows = batch("d/{case}_manual.nii", "d/{case}_{method}.nii", workers=1).rows()
    assert [(row["case"], row["method"], row["hausdorff_mm"]) for row in rows[2:4]] == [
        ("p_2", "net_a", 0),
        ("p_2", "net_b", 2),
    ]
    with pytest.raises(InputError, match="in more than one way"):
        study("d/{case}_{rater}.nii")


def test_a_refusal_shows_the_files_and_patterns_that_work():
    laid_out(*LAYOUTS["KiTS"][0])
    with pytest.raises(
        InputError, match=r"holds case_00001/imaging.*d/case_{case}/segmentation.nii.gz.*t/prediction_{case}.nii.gz"
    ):
        batch("d", "t")


def test_a_preview_lists_what_is_passed_over_and_replaces_no_manifest(tmp_path):
    laid_out(*LAYOUTS["LiTS"][0])
    preview = preview_batch("d/segmentation-{case}.nii", "d/test-segmentation-{case}.nii")
    assert [row["file"] for row in preview.passed_over.rows()] == ["volume-1.nii", "volume-2.nii", "volume-3.nii"]
    (tmp_path / "own.csv").write_text("mine")
    with pytest.raises(InputError, match="exists"):
        preview.save_manifest("own.csv")
