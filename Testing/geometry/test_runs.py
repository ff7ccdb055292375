import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from segment_comparison.geometry.voxels.encoding import encode_array, encode_blocks
from segment_comparison.geometry.voxels.runs import Runs, in_at_least, to_indices, to_keys
from support.random_masks import encode_mask, labels, seeds, shapes


def assert_holds(runs, mask):
    np.testing.assert_array_equal(to_indices(runs.keys()).T, np.argwhere(mask))
    assert (runs.starts[1:] > runs.ends[:-1]).all(), "runs must neither overlap nor touch"


@given(shapes, seeds)
def test_set_operations_equal_those_on_arrays(shape, seed):
    a, b, c = (labels(shape, seed + offset) > 0 for offset in range(3))
    first, second, third = map(encode_mask, (a, b, c))
    assert_holds(first & second, a & b)
    assert_holds(first | second, a | b)
    assert_holds(first - second, a & ~b)
    assert_holds(in_at_least([first, second, third], 2), a.astype(int) + b + c >= 2)
    assert_holds(Runs.of_keys(first.keys()[::-1]), a)
    np.testing.assert_array_equal(first.contains(to_keys(np.argwhere(b).T)), a[b])
    np.testing.assert_array_equal(first.to_array(np.array([-1, -1, -1]), np.array(shape)), np.pad(a, 1))


@given(shapes, seeds, st.integers(1, 30))
def test_encoding_in_blocks_finds_every_label(shape, seed, rows_per_block):
    array = np.pad(labels(shape, seed, 4), ((0, 0), (70, 200), (0, 0))).astype(np.int32) * 1000
    step = rows_per_block * 10 * shape[2]
    blocks = [array.ravel()[start : start + step] for start in range(0, array.size, step)]
    for found in (encode_array(array), encode_blocks(blocks, array.shape)):
        assert list(found) == sorted(set(array.ravel().tolist()) - {0})
        for label, runs in found.items():
            assert_holds(runs, array == label)
