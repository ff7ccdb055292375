import numpy as np
import pytest
from scipy import ndimage

from segment_comparison.errors import InputError
from segment_comparison.inputs.values import encode_labels
from support.reading import counts, read, refusal, two_labels

MM = {"spacing": (1, 1, 1)}


def noise(shape=(24, 48, 48), smoothing=0.0):
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), smoothing)
    return (field - field.min()) / np.ptp(field)


def parcels(count, shape=(24, 48, 48)):
    seeds = np.zeros(shape, np.int32)
    seeds.flat[np.random.default_rng(0).choice(seeds.size, count, replace=False)] = np.arange(1, count + 1)
    return seeds[tuple(ndimage.distance_transform_edt(seeds == 0, return_indices=True)[1])]


def blurred_ball():
    distance = np.linalg.norm(np.indices((40, 40, 40)) - 19.3, axis=0)
    return ndimage.gaussian_filter((distance < 12).astype(float), 0.7)


def test_near_integers_are_labels():
    array = two_labels(float)
    array += np.random.default_rng(0).uniform(-1e-4, 1e-4, array.shape)
    assert counts(read(array, **MM)) == {1: 90, 7: 8}


@pytest.mark.parametrize(
    "array",
    [
        parcels(120),
        parcels(1500),
        parcels(200) * 300,
        parcels(120) * (np.random.default_rng(1).random((24, 48, 48)) < 0.2),
        np.random.default_rng(1).integers(0, 5, (24, 48, 48)),
        np.random.default_rng(1).integers(0, 2, (24, 48, 48)) * 255,
        np.where(np.indices((8, 40, 300))[2] % 2, 0, np.arange(1, 301)),
        np.arange(4097).reshape(1, 17, 241),
        -two_labels(np.int8),
    ],
    ids=["120", "1500", "16-bit", "sparse", "speckle", "0 and 255", "vessels", "the limit", "negative"],
)
def test_unusual_label_maps_are_not_taken_for_grey(array):
    values, voxels = np.unique(array[array != 0], return_counts=True)
    assert counts(read(array, **MM)) == dict(zip(values.tolist(), voxels.tolist(), strict=True))


@pytest.mark.parametrize(
    "array",
    [
        (noise() * 255).astype(np.uint8),
        (noise(smoothing=3) * 255).astype(np.uint8),
        (noise(smoothing=2) * 2000 - 1000).astype(np.int16).repeat(2, axis=2),
        np.rint(noise(smoothing=1) * 900),
        noise() * 900,
        (blurred_ball() * 255).astype(np.uint8),
        np.full((2, 2, 2), 1e30),
    ],
)
@pytest.mark.parametrize("threshold", [None, 0.5])
def test_grey_images_of_any_type_are_refused(array, threshold):
    assert "grey-value image" in refusal(array, threshold=threshold, **MM)


def test_a_ct_image_is_refused_at_its_first_block():
    def blocks():
        yield (noise() * 2000 - 1000).astype(np.int16).ravel()
        pytest.fail("read on")

    with pytest.raises(InputError, match="grey-value"):
        encode_labels(blocks, (1000, 48, 48), "ct")


def test_one_label_past_the_limit_is_refused():
    assert "4,096" in refusal(np.arange(1, 4098).reshape(1, 17, 241), **MM)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("threshold", [None, 0.5])
def test_nan_is_refused(bad, threshold):
    array = two_labels(float)
    array[5, 8, 10] = bad
    assert "NaN" in refusal(array, threshold=threshold, **MM)


def test_a_probability_map_needs_a_threshold_on_its_scale():
    ball = blurred_ball()
    assert "--threshold" in refusal(ball, **MM)
    assert "from 0 to 1" in refusal(ball, threshold=128, **MM)
    segmentation = read(ball, threshold=0.3, **MM)
    assert counts(segmentation) == {1: (ball >= 0.3).sum()}
    assert "0.3 or more" in segmentation.notes[0]
    as_bytes = (ball * 255).astype(np.uint8)
    assert counts(read(as_bytes, threshold=128, **MM)) == {1: (as_bytes >= 128).sum()}


def test_a_value_at_the_threshold_is_inside():
    assert counts(read(np.array([[[0.69, 0.7, 0.71]]], np.float32), threshold=0.7, **MM)) == {1: 2}


@pytest.mark.parametrize("threshold", [0.5, 128])
def test_a_label_map_keeps_its_labels_beside_a_probability_map(threshold):
    segmentation = read(two_labels(float), threshold=threshold, **MM)
    assert (counts(segmentation), bool(segmentation.notes)) == ({1: 90, 7: 8}, threshold > 1)


def test_grey_images_with_few_levels_are_refused():
    smoothed_edge = np.rint(blurred_ball() * 5).astype(np.uint8) * 51
    assert "--threshold" in refusal(smoothed_edge, **MM)
    assert counts(read(smoothed_edge, threshold=128, **MM)) == {1: (smoothed_edge >= 128).sum()}
    assert "grey-value" in refusal((noise(smoothing=1.5) * 63).astype(np.uint8), **MM)
    assert len(read(np.random.default_rng(1).integers(0, 31, (24, 48, 48)), **MM).segments) == 30
