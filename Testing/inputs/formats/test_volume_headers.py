"""Rarer headers, held to SimpleITK and nibabel."""

import numpy as np
import pytest
import SimpleITK as sitk

from segment_comparison import batch, compare
from segment_comparison.inputs.sources import files_of
from support.compare_command import compared, dices, refused
from support.reading import assert_like_itk, itk_image, read, refusal, two_labels, with_caret_names

RAW = two_labels().tobytes()
AFFINE = np.array([[0, -0.8, 0, 10], [0.7, 0, 0, -20], [0, 0, 2.5, 30], [0, 0, 0, 1]])
META = "NDims = 3\nDimSize = 11 9 6\nElementType = MET_UCHAR\n"
SPACED = META + "ElementSpacing = 0.5 0.75 2.5\n"
NRRD = "NRRD0005\ntype: uchar\ndimension: 3\nsizes: 11 9 6\nencoding: raw\n"
SPACINGS = "spacings: 0.5 0.75 2.5\n"
LISTED = "".join(f"s{number:02}.raw\n" for number in range(1, 7))


@pytest.mark.parametrize(
    ("name", "header", "payload"),
    [
        ("a.mha", META + "ElementSize = 0.5 0.75 2.5\nPosition = 1 2 3\nElementDataFile = LOCAL\n", RAW),
        ("a.mha", SPACED + "Orientation = 0 1 0 0 0 1 1 0 0\nOrigin = 1 2 3\nElementDataFile = LOCAL\n", RAW),
        ("a.mha", SPACED + "BinaryData = False\nElementDataFile = LOCAL\n", " ".join([*map(str, RAW), ""]).encode()),
        (
            "a.mha",
            SPACED.replace("UCHAR", "LONG") + "ElementByteOrderMSB = True\nElementDataFile = LOCAL\n",
            two_labels(">i4").tobytes(),
        ),
        ("a.mhd", SPACED + "HeaderSize = 5\nElementDataFile = all.raw\n", b""),
        ("a.mhd", SPACED + "HeaderSize = -1\nElementDataFile = all.raw\n", b""),
        ("a.mhd", SPACED + "ElementDataFile = s%02d.raw 1 6 1\n", b""),
        ("a.mhd", SPACED + "ElementDataFile = LIST 2D\n" + LISTED, b""),
        ("a.nhdr", NRRD + SPACINGS + "line skip: 1\nbyte skip: 2\ndata file: all.raw\n", b""),
        ("a.nhdr", NRRD + SPACINGS + "data file: s%02d.raw 6 1 -1\n", b""),
        ("a.nhdr", NRRD + SPACINGS + "data file: LIST\n" + LISTED, b""),
    ],
    ids=range(11),
)
def test_rare_layouts_agree_with_simpleitk(tmp_path, name, header, payload):
    (tmp_path / "all.raw").write_bytes(b"ab\ncd" + RAW)
    for number, plane in enumerate(two_labels(), 1):
        (tmp_path / f"s{number:02}.raw").write_bytes(plane.tobytes())
    (tmp_path / name).write_bytes(header.encode() + payload)
    assert_like_itk(read(tmp_path / name), sitk.ReadImage(tmp_path / name))


@pytest.mark.parametrize("name", ["a.hdr", "a.img", "a.img.gz"])
def test_a_nifti_pair(tmp_path, name):
    for each in (name, "b.nii"):
        sitk.WriteImage(itk_image(two_labels()), tmp_path / each)
    assert len(files_of(tmp_path / name)) == 2
    assert dices(tmp_path / name, tmp_path / "b.nii") == {"1": 1, "7": 1}
    next(tmp_path.glob("a.img*")).unlink()
    assert "a.img cannot be read" in refusal(next(tmp_path.glob("a.hdr*")))


def test_analyze_lies_where_itk_puts_it(tmp_path):
    nibabel = pytest.importorskip("nibabel")
    nibabel.save(nibabel.AnalyzeImage(two_labels("i2").T, np.diag([0.5, 0.75, 2.5, 1])), tmp_path / "a.hdr")
    for source in (tmp_path / "a.hdr", nibabel.load(tmp_path / "a.hdr")):
        assert_like_itk(read(source), sitk.ReadImage(tmp_path / "a.hdr"))
        assert "no orientation" in read(source).notes[0]


@pytest.mark.parametrize(("qform_code", "sform_code"), [(1, 2), (1, 1), (1, 0), (0, 2), (0, 0)])
@pytest.mark.parametrize("unit", ["mm", "meter", "micron"])
def test_a_nifti_file_equals_its_own_image_in_memory(tmp_path, qform_code, sform_code, unit):
    nibabel = pytest.importorskip("nibabel")
    image = nibabel.Nifti1Image(two_labels(float).T, None, dtype="u1")
    image.set_qform(AFFINE, qform_code)
    image.set_sform(np.diag([-1, 1, 1, 1]) @ AFFINE, sform_code)
    image.header.set_xyzt_units(unit)
    nibabel.save(image, path := tmp_path / "a.nii")
    assert [row["dice"] for row in compare(path, nibabel.load(path)).rows()] == [1, 1]
    nibabel.save(nibabel.Nifti1Image(two_labels().T, None, image.header), path)
    assert [
        row["dice"]
        for row in compare(path, sitk.Cast(sitk.Round(sitk.ReadImage(path, sitk.sitkFloat32)), sitk.sitkUInt8)).rows()
    ] == [1, 1]


def test_an_affine_that_the_caller_set_is_kept():
    nibabel = pytest.importorskip("nibabel")
    for kind in (nibabel.Nifti1Image, nibabel.Nifti2Image, nibabel.AnalyzeImage):
        image = kind(two_labels().T, AFFINE.copy())
        np.testing.assert_array_equal(read(image).grid.affine, AFFINE[:, [2, 1, 0, 3]])
        image.affine[0, 3] = 99
        assert read(image).grid.affine[0, 3] == 99


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("a.nrrd", NRRD + "\n"),
        ("a.nrrd", NRRD + 'spacings: 1 1 1\nunits: "pixel" "pixel" "pixel"\n\n'),
        ("a.mha", META + "ElementDataFile = LOCAL\n"),
    ],
    ids=range(3),
)
def test_without_a_voxel_size_lengths_are_not_called_millimetres(tmp_path, capsys, name, header):
    (path := tmp_path / name).write_bytes(header.encode() + RAW)
    assert "hausdorff_px" in compared(path, path)["1"]
    (sized := tmp_path / "sized.nrrd").write_bytes(f"{NRRD}{SPACINGS}\n".encode() + RAW)
    assert "--pixel-size" in refused(capsys, path, sized)
    row = compared(path, sized, "--pixel-size", "0.5,0.75,2.5")["1"]
    assert (float(row["dice"]), float(row["reference_volume_mm3"])) == (1, 90 * 0.5 * 0.75 * 2.5)


def test_an_unknown_unit_is_refused(tmp_path):
    (tmp_path / "a.nrrd").write_bytes(f'{NRRD}{SPACINGS}units: "inch" "inch" "inch"\n\n'.encode() + RAW)
    assert "unknown unit 'inch'" in refusal(tmp_path / "a.nrrd")


def test_a_link_is_called_by_its_own_name(tmp_path):
    (tmp_path / "Miller.nrrd").write_bytes(f"{NRRD}\n".encode() + RAW)
    try:
        (tmp_path / "p1.nrrd").symlink_to(tmp_path / "Miller.nrrd")
        (tmp_path / "p1.nrrd").read_bytes()
    except OSError:
        pytest.skip("this system has no links")
    segmentation = read(tmp_path / "p1.nrrd")
    (tmp_path / "Miller.nrrd").write_text(NRRD)
    assert "Miller" not in f"{segmentation.source} {segmentation.notes} {refusal(tmp_path / 'p1.nrrd')}"


def test_names_in_a_nifti_extension_choose_segments_and_leave_the_values_usable(tmp_path):
    named, plain = with_caret_names(tmp_path / "named.nii.gz", {1: "spleen", 7: "liver"}), tmp_path / "plain.nii"
    sitk.WriteImage(sitk.ReadImage(named), plain)
    assert list(dices(named, plain).values()) == [1, 1]
    for chosen in ("liver", 7):
        (row,) = compare(named, plain, segments=chosen).rows()
        assert (row["dice"], row["reference_volume_mm3"]) == (1, 8)
    assert [row["segment"] for row in compare(named, plain, labels={"both": [1, 7]}).rows()] == ["both"]


def test_names_in_a_nifti_extension_pair_with_a_folder_of_organs(tmp_path):
    names = {1: "spleen", 2: "brain", 7: "liver", 9: "heart"}
    named = with_caret_names(tmp_path / "named.nii.gz", names)
    (tmp_path / "organs").mkdir()
    for name, value in (("spleen", 1), ("liver", 7), ("brain", 7)):
        with_caret_names(tmp_path / "organs" / f"{name}.nii.gz", {}, (two_labels() == value).astype(np.uint8))
    assert dices(tmp_path / "organs", named) == {"brain": "missing", "liver": 1, "spleen": 1}
    rows = batch({"case": tmp_path / "organs"}, {"A": {"case": named}}).rows()
    assert {row["segment"]: row["dice"] for row in rows} == {"brain": 0, "liver": 1, "spleen": 1}


def test_one_value_that_two_headers_give_to_different_organs_is_no_pair(tmp_path):
    first = with_caret_names(tmp_path / "a.nii", {1: "spleen", 7: "liver"})
    second = with_caret_names(tmp_path / "b.nii", {1: "spleen", 7: "pancreas"})
    found = dices(first, second)
    assert found.pop("spleen") == 1
    assert found.keys() == {"liver", "pancreas"}
    assert 1 not in found.values()


def test_two_headers_that_number_the_organs_differently_pair_by_name(tmp_path):
    first = with_caret_names(tmp_path / "a.nii", {1: "spleen", 7: "liver"})
    second = with_caret_names(tmp_path / "b.nii", {7: "spleen", 49: "liver"}, two_labels() * 7)
    assert (dices(first, first), dices(first, second)) == ({"1": 1, "7": 1}, {"spleen": 1, "liver": 1})
