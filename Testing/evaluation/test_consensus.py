import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from segment_comparison.evaluation.consensus import majority, staple
from segment_comparison.geometry.voxels.runs import Runs
from support.random_masks import encode_mask


def dense(runs, shape):
    return runs.to_array(np.zeros(3, int), np.array(shape) - 1)


def simpleitk_staple(masks):
    import SimpleITK as sitk

    return sitk.GetArrayFromImage(sitk.STAPLE([sitk.GetImageFromArray(mask.astype(np.uint8)) for mask in masks])) > 0.5


@given(arrays(bool, st.tuples(st.integers(2, 6), st.just(2), st.just(3), st.just(6))))
def test_majority_takes_more_than_half(masks):
    found = dense(majority([encode_mask(mask) for mask in masks]), masks.shape[1:])
    assert np.array_equal(found, 2 * masks.sum(axis=0) > len(masks))


@pytest.mark.parametrize("raters", [2, 3, 4, 5, 11])
def test_staple_is_simpleitks_on_the_whole_image(raters):
    random = np.random.default_rng(raters)
    radius = np.linalg.norm(np.indices((14, 24, 24)) - np.reshape([7, 12, 12], (3, 1, 1, 1)), axis=0)
    masks = [radius + random.normal(0, 0.3 + n / 2, radius.shape) < random.uniform(4, 6) for n in range(raters)]
    found = staple([encode_mask(mask) for mask in masks], radius.size)
    assert np.array_equal(dense(found, radius.shape), simpleitk_staple(masks))


def test_staple_is_simpleitks_on_real_tumours(data):
    import SimpleITK as sitk

    masks = [sitk.GetArrayFromImage(sitk.ReadImage(path)) == 1 for path in sorted((data / "brain-tumour").glob("*.gz"))]
    masks = [mask[::2, ::2, ::2].copy() for mask in masks]
    found = staple([encode_mask(mask) for mask in masks], masks[0].size)
    assert found.count > 0
    assert np.array_equal(dense(found, masks[0].shape), simpleitk_staple(masks))


def test_staple_of_unanimous_raters_is_their_outline():
    box = Runs.box(np.zeros(3, int), np.full(3, 2))
    assert [staple([each] * 3, size).count for each, size in ((box, 1000), (box, 27), (Runs.empty(), 9))] == [27, 27, 0]


@pytest.mark.parametrize("raters", [3, 4, 5])
@pytest.mark.parametrize("first", ["box", "empty", "full", "twin"])
def test_staple_is_simpleitks_where_raters_hardly_agree(raters, first):
    random = np.random.default_rng(raters)
    masks = np.zeros((raters, 6, 14, 14), bool)
    for mask, low in zip(masks, random.integers(0, [4, 9, 9], (raters, 3)), strict=True):
        mask[tuple(map(slice, low, low + random.integers(2, 7, 3)))] = True
    masks[0] = {"box": masks[0], "empty": False, "full": True, "twin": masks[1]}[first]
    found = staple([encode_mask(mask) for mask in masks], masks[0].size)
    assert np.array_equal(dense(found, masks[0].shape), simpleitk_staple(masks))


@given(st.integers(1, 9), st.integers(1000, 10**8))
def test_one_voter_against_another_is_not_above_one_half(side, image_voxels):
    box = Runs.box(np.zeros(3, int), np.full(3, side - 1))
    assert staple([box, Runs.empty()], image_voxels).count == 0
