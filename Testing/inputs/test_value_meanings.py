"""Backgrounds, thresholds and grey values in volumes and arrays."""

import itertools

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage

from segment_comparison import InputError, compare
from support.compare_command import dices, refused
from support.reading import counts, read, refusal

MM = {"spacing": (1, 1, 1)}
A = np.zeros((40, 40, 40), np.uint8)
A[5:15, 5:15, 5:15] = 1
S = np.roll(A, 2, axis=0)
RADIUS = np.linalg.norm(np.indices(A.shape) - 19.5, axis=0)
ORDERS = list(itertools.permutations(range(3)))


def saved(path, array):
    sitk.WriteImage(sitk.GetImageFromArray(array), path)
    return path


def voxels_by_value(array, background=0):
    values, voxels = np.unique(array[array != background], return_counts=True)
    return dict(zip(values.tolist(), voxels.tolist(), strict=True))


@pytest.mark.parametrize("background", [1, 255, -1])
def test_an_inverted_volume_needs_its_background(tmp_path, capsys, background):
    inverted = [((1 - each) * np.int16(background)) for each in (A, S)]
    paths = saved(tmp_path / "a.nii.gz", inverted[0]), saved(tmp_path / "b.nrrd", inverted[1])
    assert f"--background {background}" in refused(capsys, *paths)
    assert dices(*paths, f"--background={background}") == {"0": 0.8}
    assert dices(*paths, "--background", 0) == {str(background): pytest.approx(62800 / 63000)}
    assert compare(*inverted, background=np.int16(background), **MM).rows()[0]["hausdorff_mm"] == 2


@pytest.mark.parametrize(
    "mask",
    [
        RADIUS < 20,
        RADIUS < 26,
        np.broadcast_to(RADIUS[20] < 23, A.shape),
        np.ones((10, 10, 10)),
        np.pad(np.ones((10, 10, 10)), ((1, 0), (0, 0), (0, 0))),
        np.indices(A.shape)[0] // 10 + 1,
    ],
    ids=["tight crop", "cut by every side", "body", "full", "nearly full", "no background"],
)
def test_a_large_segment_is_not_taken_for_background(mask):
    assert counts(read(mask, **MM)) == voxels_by_value(mask)


@given(arrays(np.int16, (3, 4, 5), elements=st.sampled_from([0, 1, 2, 9])), st.permutations(range(3)))
def test_any_value_can_be_the_background(array, order):
    array[0, 0, 0] = 9
    assert counts(read(array.transpose(order), background=9, **MM)) == voxels_by_value(array, 9)
    named = {value: count for value, count in voxels_by_value(array, 9).items() if value != 1}
    assert counts(read(array.transpose(order), named_values=frozenset({0, 2}), **MM)) == named


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("step", [1, 10])
def test_twenty_layers_are_labels_in_any_axis_order(tmp_path, order, step):
    array = np.zeros_like(A)
    array[5:35, 5:35, 10:30] = np.arange(1, 21) * step
    path = saved(tmp_path / "a.nrrd", array.transpose(order))
    assert dices(path, path) == {str(value * step): 1 for value in range(1, 21)}


def test_curved_layers_are_labels():
    shells = np.where(RADIUS < 20, np.ceil(RADIUS), 0)
    assert counts(read(shells, **MM)) == voxels_by_value(shells)


@pytest.mark.parametrize("order", ORDERS[::2])
@pytest.mark.parametrize(
    "grey",
    [
        np.broadcast_to(np.arange(400) // 4, (6, 30, 400)),
        np.rint(
            200
            * np.exp(
                -((np.linalg.norm(np.indices((1, 900, 800)) - [[[[0]]], [[[450]]], [[[400]]]], axis=0) / 300) ** 2)
            )
        ),
        np.rint(ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(20, 20, 20)), 2) * 300 + 100)
        .repeat(3, 0)
        .repeat(3, 1)
        .repeat(3, 2),
    ],
    ids=["gradient", "blob", "enlarged"],
)
def test_a_very_smooth_grey_image_is_refused_unless_its_values_are_named(grey, order):
    grey = np.ascontiguousarray(grey.transpose(order))
    assert "grey-value" in refusal(grey, background=0, **MM)
    assert counts(read(grey, named_values=frozenset(range(1, 300)), **MM)) == voxels_by_value(grey)


def test_many_tiny_lesions_are_labels():
    lesions, count = ndimage.label(np.random.default_rng(0).random(A.shape) < 0.003, np.ones((3, 3, 3)))
    assert len(read(lesions * 3, **MM).segments) == count > 100


@pytest.mark.parametrize("peak", [60, 127, 200, 255])
def test_a_map_from_0_to_255_is_cut_however_faint(peak):
    probability = np.rint(peak * np.exp(-((RADIUS / 6) ** 2))).astype(np.uint8)
    assert counts(read(probability, threshold=128, **MM)) == voxels_by_value(probability >= 128)


def test_a_threshold_applies_to_values_that_are_nearly_whole():
    assert counts(read(A * 0.0015, threshold=0.001, **MM)) == {1: 1000}
    assert counts(read(A * 0.999, threshold=0.9995, **MM)) == {}
    assert counts(read(A * 200, threshold=128, **MM)) == {1: 1000}


@pytest.mark.parametrize("threshold", [0.5, 128])
def test_a_mask_stays_a_mask_beside_a_probability_map(threshold):
    probability = np.where(S, 0.9, 0.1) * (1 if threshold < 1 else 255)
    assert [row["dice"] for row in compare(A, probability, threshold=threshold, **MM).rows()] == [0.8]


def test_solid_values_on_both_sides_of_the_threshold_need_names():
    labels = A * 100 + np.roll(A, 15, axis=1) * 200
    with pytest.raises(InputError, match="labels or a map"):
        compare(labels, labels, threshold=128, **MM)
    rows = compare(labels, labels, threshold=128, labels={"a": 100, "b": 200}, **MM).rows()
    assert [(row["segment"], row["reference_volume_mm3"]) for row in rows] == [("a", 1000), ("b", 1000)]
