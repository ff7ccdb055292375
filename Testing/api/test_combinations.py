"""Inputs of different kinds and extents against each other."""

import json

import numpy as np
import PIL.Image
import pytest
import SimpleITK as sitk

from segment_comparison import compare
from segment_comparison.cli.main import main
from segment_comparison.errors import InputError
from segment_comparison.geometry.segmentation import Segmentation
from segment_comparison.inputs.sources import from_label_array
from segment_comparison.views.distance_map import distance_map
from support import oracle
from support.meshes import box, model

MM = {"spacing": (1, 1, 1)}
CUBE = np.pad(np.ones((10, 10, 10), np.uint8), 5)
MOVED = np.roll(CUBE, 2, axis=1)


def image(array, spacing=(1, 1, 1), origin=(0, 0, 0)):
    made = sitk.GetImageFromArray(array)
    made.SetSpacing(spacing)
    made.SetOrigin(origin)
    return made


def row_of(*inputs, **options):
    (row,) = compare(*inputs, **options).rows()
    return row


@pytest.mark.parametrize("rows", [20, 18])
@pytest.mark.parametrize("order", [1, -1])
def test_the_thickness_of_a_single_slice_does_not_matter(rows, order):
    row = row_of(*[image(CUBE[7:8], (1, 1, 2.5)), image(MOVED[7:8, :rows], (1, 1, 0.5), (0, 0, 0.4))][::order])
    assert (row["dice"], row["hausdorff_mm"], row["reference_volume_mm3"]) == pytest.approx((0.8, 2, 100))


@pytest.mark.parametrize("convention", ["standard", "slicerrt", "deepmind", "mesh"])
@pytest.mark.parametrize("slices", [np.s_[7:8], np.s_[7:10]])
def test_a_slab_equals_its_whole_image_on_its_own_slices(convention, slices):
    whole = image(CUBE, (1, 1, 2))
    row = row_of(whole[:, :, slices], whole, within="reference-slices", convention=convention)
    assert (row["dice"], row["hausdorff_mm"]) == (1, 0)


@pytest.mark.parametrize("border", ["closed", "open"])
def test_an_input_without_a_grid_shares_the_others_border(border):
    reference, test = (from_label_array(each[7:12], np.eye(4), "slab") for each in (CUBE, MOVED))
    row = row_of(reference, Segmentation("cropped", test.segments), border=border)
    expected = oracle.row(CUBE[7:12] > 0, MOVED[7:12] > 0, np.eye(3), open_border=border == "open")
    assert {column: row[column] for column in expected} == pytest.approx(expected)


def test_arrays_and_pictures_of_different_sizes_are_refused(tmp_path):
    for name, size in (("small", 20), ("large", 40)):
        PIL.Image.fromarray(CUBE[7]).resize((size, size), 0).save(tmp_path / f"{name}.png")
    with pytest.raises(InputError, match="different array sizes"):
        compare(tmp_path / "small.png", tmp_path / "large.png")
    with pytest.raises(InputError, match="different array sizes"):
        compare(CUBE[:18], CUBE[:18].T, **MM)
    assert row_of(CUBE[:18], MOVED, align="physical", **MM)["dice"] == 0.8
    assert row_of(tmp_path / "small.png", MOVED[7], pixel_size=1, spacing=1)["dice"] == 0.8


@pytest.mark.parametrize("option", ["within", "region"])
def test_a_region_that_lost_its_header_is_refused(option):
    inputs = image(CUBE, origin=(9, 0, 0)), image(MOVED, origin=(9, 0, 0))
    region = {option: image(np.ones_like(CUBE))}
    with pytest.raises(InputError, match="cover different space"):
        compare(*inputs, **region)
    assert row_of(*inputs, align="voxels", **region)["dice"] == 0.8


@pytest.mark.parametrize("value", [2, 2.0, "2"])
def test_nnunets_ignore_label_counts_on_neither_side(tmp_path, value):
    table = tmp_path / "dataset.json"
    table.write_text(json.dumps({"labels": {"background": 0, "liver": 1, "ignore": value}}))
    reference = CUBE.copy()
    reference[10:] = 2
    expected = oracle.row(CUBE > 0, MOVED > 0, np.eye(3), within=reference != 2)
    for chosen in ((), (1, 1)):
        row = row_of(reference, MOVED, *chosen, labels=table, **MM)
        assert {column: row[column] for column in expected} == pytest.approx(expected)


def test_a_mesh_file_is_not_label_1():
    spleen = model(box(4.5, 14.5), "spleen.stl")
    assert row_of(spleen, from_label_array(MOVED * 2, np.eye(4), "mask"))["dice"] == 0.8
    organs = MOVED * 2
    organs[0, 0, 0] = 1
    with pytest.raises(InputError, match="labels"):
        compare(spleen, from_label_array(organs, np.eye(4), "organs"))
    rows = compare(spleen, from_label_array(organs, np.eye(4), "organs"), labels={1: "liver", 2: "spleen"}).rows()
    assert {row["status"] for row in rows} == {"unpaired"}


def test_numpy_scalars_serve_as_options():
    scalars = {"region": np.float32(2), "tolerance": np.array(1.0), "percentiles": np.array(50), "workers": np.int64(1)}
    plain = {name: value.item() for name, value in scalars.items()}
    assert row_of(CUBE[..., None], MOVED, convention="MedPy", **scalars, **MM) == row_of(
        CUBE, MOVED, convention="medpy", **plain, **MM
    )


def test_spacing_is_not_silently_dropped_for_files(tmp_path):
    sitk.WriteImage(image(CUBE), tmp_path / "a.nrrd")
    with pytest.raises(InputError, match="spacing= is for arrays"):
        compare(tmp_path / "a.nrrd", tmp_path / "a.nrrd", spacing=(3, 1, 1))


def test_arrays_get_no_anatomical_marks():
    marks = distance_map(compare(CUBE, MOVED, **MM).comparison()).marks
    assert {mark.label for mark in marks} == {"+x", "-x", "+y", "-y", "+z", "-z"}


def test_no_output_replaces_a_part_of_an_input(tmp_path):
    organs = tmp_path / "organs"
    organs.mkdir()
    sitk.WriteImage(image(CUBE), organs / "liver.nii.gz")
    sitk.WriteImage(image(MOVED), tmp_path / "auto.mhd")
    (tmp_path / "dataset.json").write_text('{"labels": {"liver": 1}}')
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    command, result = ["compare", str(organs), str(tmp_path / "auto.mhd")], compare(organs, tmp_path / "auto.mhd")
    for path in before:
        assert main([*command, "--csv", str(path)]) == 2
        with pytest.raises(InputError):
            result.save_json(path)
    assert main([*command, "--surface", str(organs / "distance.vtp")]) == 2
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before
    assert [main([*command, "--csv", str(organs / "results.csv")]) for _ in range(2)] == [0, 0]


def test_further_columns_are_printed_below_the_first_table():
    printed = repr(compare(CUBE, MOVED, convention="all", measures=["lesions", "over_under"], **MM))
    assert max(map(len, printed.splitlines())) < 150
    assert printed.count("\nSegment ") == 2
