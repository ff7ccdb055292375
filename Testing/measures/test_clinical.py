import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from segment_comparison import compare
from segment_comparison.errors import InputError
from segment_comparison.geometry.voxels.components import Components
from segment_comparison.inputs.sources import from_label_array
from support import oracle
from support.boxes import CUBE, EMPTY, GROWN, SHIFTED, compared, filled, only_row
from support.random_masks import encode_mask, labels, seeds, shapes, solid_shapes, spacings


def test_several_tolerances():
    row = only_row(CUBE, GROWN, tolerance=[2, 1.5, 3.5])
    within_2_mm = (488 + 600) / (488 + 1016)
    assert row["surface_dice"] == row["surface_dice_2_mm"] == pytest.approx(within_2_mm)
    assert (row["surface_dice_1.5_mm"], row["surface_dice_3.5_mm"], row["tolerance_mm"]) == (0, 1, 2)


def test_one_tolerance_per_structure():
    reference, test = (np.concatenate([each, 2 * each]) for each in (CUBE, GROWN))
    names = {1: "Left kidney", 2: "Liver"}
    rows = compared(reference, test, labels=names, tolerance={"left_KIDNEY": 4}).rows()
    assert [(row["tolerance_mm"], row["surface_dice"] == 1) for row in rows] == [(4, True), (2, False)]
    assert only_row(CUBE, GROWN, tolerance={1: 0.5})["tolerance_mm"] == 0.5
    with pytest.raises(InputError, match=r"'Livr'.*Liver"):
        compared(reference, test, labels=names, tolerance={"Livr": 4})


@pytest.mark.parametrize("tolerance", [[], [1, -1], {"a": math.nan}, "2 mm", {"a b": 1, "A_B": 2}, [[1]]])
def test_bad_tolerances_are_refused(tolerance):
    with pytest.raises(InputError, match="tolerance"):
        compared(CUBE, GROWN, tolerance=tolerance)


def test_names_of_measures_are_checked():
    assert "added_path_length_mm" in only_row(CUBE, CUBE, measures="Added path-length")
    with pytest.raises(InputError, match=r"'apl'.*added_path_length, lesions"):
        compared(CUBE, CUBE, measures="apl")


def test_over_and_under_segmentation_and_the_gap():
    row = only_row(CUBE, GROWN, spacing=(3, 1, 1), measures=["over_under", "smallest_distance"])
    assert (row["over_segmented_mm3"], row["under_segmented_mm3"], row["smallest_distance_mm"]) == (3 * 1744, 0, 2)
    assert only_row(CUBE, SHIFTED, measures="smallest_distance")["smallest_distance_mm"] == 0


def test_a_missed_segment_has_to_be_drawn_whole():
    row = only_row(CUBE, EMPTY, measures=["added_path_length", "over_under", "lesions", "smallest_distance"])
    assert (row["added_path_length_mm"], row["under_segmented_mm3"], row["smallest_distance_mm"]) == (
        360,
        1000,
        math.inf,
    )
    assert (row["lesions_missed"], row["lesion_f1"]) == (1, 0)


@given(solid_shapes, seeds, st.integers(0, 2), st.sampled_from([0, 0.8, 2]), st.booleans())
def test_added_path_length_slice_by_slice(shape, seed, axis, tolerance_mm, open_border):
    reference, test = (labels(shape, seed + side) > 0 for side in range(2))
    if not reference.any():
        return
    spacing, pixels = np.insert([0.8, 0.6], axis, 1.1), 0
    for slices in zip(*(np.split(mask, shape[axis], axis) for mask in (reference, test)), strict=True):
        drawn, given_contour = (oracle.surface_indices(each, open_border=open_border) for each in slices)
        if len(given_contour):
            pixels += (oracle.nearest_mm(drawn, given_contour, np.diag(spacing)) > tolerance_mm + 1e-9).sum()
        else:
            pixels += len(drawn)
    options = {"spacing": spacing, "tolerance": tolerance_mm, "border": "open" if open_border else "closed"}
    row = only_row(reference, test, measures="added_path_length", **options)
    assert row["added_path_length_mm"] == pytest.approx(0.7 * pixels)


@given(solid_shapes, spacings, seeds, st.integers(0, 2))
def test_each_slice_is_measured_as_a_2d_image(shape, spacing, seed, axis):
    masks = [labels(shape, seed + side) for side in range(2)]
    if not all(mask.any() for mask in masks):
        return
    inputs = [from_label_array(mask, np.diag([*spacing, 1]), "mask") for mask in masks]
    rows = compare(*inputs).slices(("sagittal", "coronal", "axial")[axis]).rows()
    assert [row["slice"] for row in rows] == np.unique((masks[0] | masks[1]).nonzero()[axis]).tolist()
    for row in rows:
        assert row["position_mm"] == pytest.approx(row["slice"] * spacing[axis], abs=1e-6)
        expected = oracle.row(*(mask.take([row["slice"]], axis) > 0 for mask in masks), np.diag(spacing))
        if expected is None:
            assert row["status"] in ("missing", "extra") and row["dice"] == 0
        else:
            assert row["reference_area_mm2"] == pytest.approx(expected["reference_volume_mm3"])
            for column in ("dice", "hausdorff_mm", "hausdorff95_mm", "mean_distance_mm", "surface_dice"):
                assert row[column] == pytest.approx(expected[column])


def test_slices_default_to_the_coarsest_axis_and_count_in_the_references_image():
    flipped = np.diag([-3.0, 1, 1, 1])
    flipped[0, 3] = 117
    result = compare(
        from_label_array(CUBE[::-1], flipped, "a"), from_label_array(SHIFTED, np.diag([3.0, 1, 1, 1]), "b")
    )
    rows = result.slices().rows()
    assert [row["status"] for row in rows] == ["missing"] * 2 + ["ok"] * 8 + ["extra"] * 2
    assert (rows[0]["slice"], rows[0]["position_mm"]) == (34, 15)
    with pytest.raises(InputError, match="axial, coronal, sagittal"):
        result.slices("oblique")


@given(shapes, seeds)
def test_components_are_those_of_scipy(shape, seed):
    mask = np.random.default_rng(seed).random(shape) < 0.12
    expected, count = ndimage.label(mask, np.ones((3, 3, 3)))
    components = Components.of(encode_mask(mask), np.eye(4))
    found = {part.keys().tobytes() for part in components.parts.values()}
    assert found == {encode_mask(expected == label).keys().tobytes() for label in range(1, count + 1)}
    assert components.sizes.tolist() == sorted(np.bincount(expected.ravel())[1:], reverse=True)


def test_lesions_are_matched_one_to_one():
    reference = filled(np.s_[0:4, 0:4, 0:4], np.s_[0:4, 0:4, 5:7], np.s_[20:22, 20:22, 20:22])
    test = filled(np.s_[0:4, 0:4, 0:7], np.s_[30, 30, 30], np.s_[31, 31, 31])
    result = compared(reference, test, measures="lesions")
    (row,) = result.rows()
    assert [row[name] for name in ("lesions_matched", "lesions_missed", "lesions_extra", "lesion_f1")] == [1, 2, 1, 0.4]
    lesions = result.lesions().rows()
    found = [
        (each["lesion"], each["status"], each["reference_volume_mm3"], each["test_volume_mm3"]) for each in lesions
    ]
    assert found == [(1, "ok", 64, 112), (2, "missing", 32, 0), (3, "missing", 8, 0), (4, "extra", 0, 2)]
    assert (lesions[0]["dice"], lesions[0]["hausdorff_mm"]) == (pytest.approx(128 / 176), 3)
    assert abs(lesions[3]["center_s_mm"]) == 30.5
