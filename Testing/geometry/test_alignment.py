import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from segment_comparison import InputError, compare
from segment_comparison.geometry.segmentation import Mask
from segment_comparison.geometry.voxels.lattice import onto_lattice
from segment_comparison.geometry.voxels.runs import to_indices
from segment_comparison.inputs.sources import from_label_array
from support import random_masks
from support.random_masks import encode_mask, labels, seeds, spacings


def box(name, shape=(20, 20, 20), spacing=(1, 1, 1), origin=(0, 0, 0), part=np.s_[5:15, 5:15, 5:15]):
    array = np.zeros(shape, np.uint8)
    array[part] = 1
    affine = np.diag([*spacing, 1.0])
    affine[:3, 3] = origin
    return from_label_array(array, affine, name)


@given(spacings, seeds, st.booleans())
def test_resampling_takes_the_nearest_voxel(spacing, seed, turned):
    mask = labels((6, 7, 8), seed) > 0
    assume(mask.any())
    source = random_masks.affine(spacing, seed)
    target = random_masks.affine((1, 1, 1), seed + 1) if turned else source[:, [1, 2, 0, 3]].copy()
    target[:3, :3] *= [0.83, -1.21, 0.97] / np.linalg.norm(target[:3, :3], axis=0)
    target[:3, 3] = source[:3, 3] + 0.137
    found = {tuple(index) for index in to_indices(onto_lattice(Mask(encode_mask(mask), source), target)[0].keys()).T}
    to_source = np.linalg.solve(source, target)
    corners = np.linalg.solve(to_source, np.c_[np.indices((2, 2, 2)).reshape(3, -1).T * 9 - 1, np.ones(8)].T)[:3]
    low = np.floor(corners.min(axis=1)).astype(int)
    centres = np.indices(np.ceil(corners.max(axis=1)).astype(int) - low).reshape(3, -1).T + low
    exact = centres @ to_source[:3, :3].T + to_source[:3, 3]
    is_clear = (np.abs(exact % 1 - 0.5) > 0.01).all(axis=1)
    inside = np.pad(mask, 1)[tuple((np.rint(exact).astype(int) + 1).clip(0, np.array(mask.shape) + 1).T)]
    assert {tuple(index) for index in centres[is_clear & inside]} <= found
    assert not found & {tuple(index) for index in centres[is_clear & ~inside]}


def test_a_coarser_copy_of_a_box_is_the_same_box():
    coarse = box("coarse", (10, 10, 10), (2, 2, 2), (0.5, 0.5, 0.5), np.s_[2:7, 2:7, 2:7])
    row = compare(coarse, box("fine", part=np.s_[4:14, 4:14, 4:14])).rows()[0]
    assert (row["dice"], row["hausdorff_mm"], row["grid"]) == (1, 0, "1 × 1 × 1 mm")
    assert "resampled" in row["notes"]


def test_header_rounding_is_not_resampling():
    row = compare(box("a", spacing=(0.7265625,) * 3), box("b", spacing=(0.7266,) * 3, origin=(0.004, 0, 0))).rows()[0]
    assert (row["dice"], row["notes"]) == (1, "")


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ({"origin": (3, 0, 4)}, "same array size.*centres 5 mm apart"),
        ({"spacing": (2, 1, 1)}, "same array size"),
        ({"shape": (20, 20, 22), "origin": (0, 30, 0)}, "do not meet"),
        ({"spacing": (-1, -1, 1)}, "mirrored"),
    ],
)
def test_lost_headers_are_refused_with_both_ways_on(other, words):
    with pytest.raises(InputError, match=f"{words}.*--align physical.*--align voxels"):
        compare(box("a"), box("b", **other))


def test_the_user_settles_a_lost_header():
    inputs = box("a", spacing=(2, 1, 1)), box("b", spacing=(2, 1, 1), origin=(4, 0, 0))
    assert compare(*inputs, align="physical").rows()[0]["dice"] == pytest.approx(0.8)
    by_voxels = compare(inputs[0], box("b", origin=(90, 0, 0)), align="voxels").rows()[0]
    assert (by_voxels["dice"], by_voxels["test_volume_mm3"]) == (1, pytest.approx(2000))


def test_aligning_by_voxels_needs_one_array_size():
    with pytest.raises(InputError, match="a and b are not images of one array size"):
        compare(box("a"), box("b", shape=(20, 20, 21)), align="voxels")


def test_an_aligned_grid_past_the_limit_is_refused():
    with pytest.raises(InputError, match="past the limit"):
        compare(box("a", spacing=(0.001,) * 3), box("b", shape=(21, 21, 21), spacing=(5, 5, 5)))


def test_kappa_counts_in_the_region_that_the_user_chose():
    inputs = box("a"), box("b", part=np.s_[7:17, 5:15, 5:15])
    # 800 shared, 200 on each side alone: kappa = (800 R − 10⁶) / (1000 R − 10⁶).
    assert compare(*inputs, region=0).rows()[0]["kappa"] == pytest.approx(-0.2)
    assert compare(*inputs, region=1).rows()[0]["kappa"] == pytest.approx(612_800 / 1_016_000)
    region = box("roi", part=np.s_[:, 5:15, 5:15])
    assert compare(*inputs, region=region).rows()[0]["kappa"] == pytest.approx(0.6)
    with pytest.raises(InputError, match="roi cuts the segment"):
        compare(*inputs, region=box("roi"))
