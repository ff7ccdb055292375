import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.spatial import cKDTree

from segment_comparison.geometry.distances.search import nearest_mm, planes, pruned
from segment_comparison.geometry.voxels.runs import STEPS
from support import oracle, random_masks
from support.random_masks import encode_mask, labels, seeds, shapes, spacings


def by_tree(queries, targets, axes):
    return cKDTree(np.argwhere(targets) @ axes.T).query(np.argwhere(queries) @ axes.T)[0]


def shell(shape, centre, radius):
    distance = np.sqrt(
        sum(np.square(axis - middle) for axis, middle in zip(np.ogrid[tuple(map(slice, shape))], centre, strict=True))
    )
    return np.abs(distance - radius) < 0.5


@given(st.lists(st.tuples(shapes, seeds), min_size=1, max_size=8), spacings)
def test_searches_that_share_a_map_do_not_see_each_other(cases, spacing):
    masks = [(labels(shape, seed) > 0, labels(shape, seed + 1) > 0) for shape, seed in cases]
    masks = [pair for pair in masks if pair[1].any()]
    offset = -7 * STEPS[0] + 400 * STEPS[1] - 30
    searches = [tuple(encode_mask(mask).shifted(offset) for mask in pair) for pair in masks]
    for found, (queries, targets) in zip(nearest_mm(searches, np.diag([*spacing, 1])), masks, strict=True):
        assert found == pytest.approx(oracle.nearest_mm(np.argwhere(queries), np.argwhere(targets), np.diag(spacing)))


@given(shapes, spacings, seeds, st.floats(0.1, 30), st.floats(1, 3))
def test_planes_are_exact_up_to_their_limit(shape, spacing, seed, typical_mm, factor):
    queries, targets = np.argwhere(labels(shape, seed)), np.argwhere(labels(shape, seed + 1))
    assume(len(queries) and len(targets))
    limit_mm = typical_mm * factor
    found = np.sqrt(planes.squared_distances_mm2(queries.T, targets.T, np.array(spacing), typical_mm, limit_mm))
    expected = oracle.nearest_mm(queries, targets, np.diag(spacing))
    assert np.isfinite(found[expected < limit_mm * 0.999]).all()
    assert found[np.isfinite(found)] == pytest.approx(expected[np.isfinite(found)])


@given(spacings, seeds, st.sampled_from([0, 0.5]))
def test_pruning_never_drops_the_nearest_target(spacing, seed, shear):
    queries, targets = labels((30, 25, 20), seed) > 0, labels((30, 25, 20), seed + 1) > 0
    axes = random_masks.affine(spacing, seed, shear)[:3, :3]
    found = pruned.squared_distances_mm2(np.argwhere(queries).T, np.argwhere(targets).T, axes)
    np.testing.assert_allclose(np.sqrt(found), by_tree(queries, targets, axes), atol=1e-9)


@pytest.mark.parametrize("spacing", [(1, 1, 1), (2.5, 0.7, 0.7), (0.6, 0.9, 3)])
@pytest.mark.parametrize(
    ("shape", "first", "second"),
    [
        ((90, 90, 90), ((45, 45, 45), 40), ((45, 45, 45), 22)),
        ((70, 110, 90), ((35, 40, 40), 32), ((33, 66, 52), 30)),
        ((24, 24, 700), ((12, 12, 12), 10), ((12, 12, 680), 9)),
        ((1, 900, 900), ((0, 450, 450), 440), ((0, 400, 470), 130)),
    ],
    ids=["concentric", "shifted", "distant", "flat"],
)
def test_far_surfaces(shape, first, second, spacing):
    one, other = shell(shape, *first), shell(shape, *second)
    runs = encode_mask(one), encode_mask(other)
    forward, backward = nearest_mm([runs, runs[::-1]], np.diag([*spacing, 1]))
    np.testing.assert_allclose(forward, by_tree(one, other, np.diag(spacing)), atol=1e-9)
    np.testing.assert_allclose(backward, by_tree(other, one, np.diag(spacing)), atol=1e-9)
