import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from segment_comparison import compare
from segment_comparison.inputs.sources import from_label_array
from support import oracle, random_masks
from support.random_masks import labels, seeds, shapes, solid_shapes, spacings

SYMMETRIC = ["tanimoto", "dice", "kappa", "mean_distance_mm", "hausdorff_mm", "hausdorff95_mm", "surface_dice"]


def rows_by_label(reference, test, **options):
    # The label table keeps two different single labels from being taken for a mistake.
    names = {label: f"label {label}" for label in range(1, 7)}
    return {int(row["segment"][-1]): row for row in compare(reference, test, labels=names, **options).rows()}


def assert_row(actual, expected):
    assert {name: actual[name] for name in expected} == pytest.approx(expected, rel=1e-9, abs=1e-9, nan_ok=True)


def relaid(array, affine, order, flips):
    """The same image, stored with its axes flipped and permuted."""
    affine = affine.copy()
    for axis in np.flatnonzero(flips):
        affine[:3, 3] += affine[:3, axis] * (array.shape[axis] - 1)
        affine[:3, axis] *= -1
        array = np.flip(array, axis)
    return np.ascontiguousarray(array.transpose(order)), affine[:, [*order, 3]]


@settings(max_examples=120)
@given(shapes, spacings, seeds, st.integers(1, 6), st.booleans(), st.sampled_from([0, 0, 1e-4, 0.4]))
def test_every_label_equals_the_oracle_on_oblique_and_sheared_grids(shape, spacing, seed, count, is_open, shear):
    reference, test = labels(shape, seed, count), labels(shape, seed + 1, count)
    affine = random_masks.affine(spacing, seed, shear)
    inputs = from_label_array(reference, affine, "a"), from_label_array(test, affine, "b")
    rows = rows_by_label(*inputs, border="open" if is_open else "closed")
    expected = {
        label: oracle.row(reference == label, test == label, affine[:3, :3], open_border=is_open)
        for label in range(1, count + 1)
    }
    assume(any(expected.values()))
    for label, row in expected.items():
        if row:
            assert_row(rows[label], row)


@given(
    solid_shapes,
    spacings,
    seeds,
    st.lists(st.sampled_from(["?", "u1", "i1", ">i2", "u2", "i4", "u8", "f2", "f4", ">f8"]), min_size=2, max_size=2),
    st.lists(st.sampled_from(["C", "F", "strided", "reversed"]), min_size=2, max_size=2),
)
def test_dtype_and_memory_order_do_not_matter(shape, spacing, seed, dtypes, layouts):
    masks = labels(shape, seed), labels(shape, seed + 1)
    expected = oracle.row(*(mask > 0 for mask in masks), np.diag(spacing))
    assume(expected)
    lay = {
        "C": np.ascontiguousarray,
        "F": np.asfortranarray,
        "strided": lambda array: array.repeat(2, axis=2)[:, :, ::2],
        "reversed": lambda array: array[::-1, :, ::-1].copy()[::-1, :, ::-1],
    }
    arrays = [lay[layout](mask.astype(dtype)) for mask, dtype, layout in zip(masks, dtypes, layouts, strict=True)]
    assert_row(compare(*arrays, spacing=spacing).rows()[0], expected)


@given(shapes, spacings, seeds, st.permutations([0, 1, 2]), st.tuples(*[st.booleans()] * 3), st.booleans())
def test_flipped_and_permuted_storage_changes_nothing(shape, spacing, seed, order, flips, is_open):
    reference, test = labels(shape, seed), labels(shape, seed + 1)
    affine = random_masks.affine(spacing, seed)
    expected = oracle.row(reference > 0, test > 0, affine[:3, :3], open_border=is_open)
    assume(expected)
    inputs = from_label_array(reference, affine, "a"), from_label_array(*relaid(test, affine, order, flips), "b")
    border = "open" if is_open else "closed"
    assert_row(compare(*inputs, border=border).rows()[0], expected)
    assert_row(compare(*inputs[::-1], border=border).rows()[0], {name: expected[name] for name in SYMMETRIC})


@given(solid_shapes, spacings, seeds, st.booleans())
def test_within_restricts_both_inputs_and_leaves_cut_faces_open(shape, spacing, seed, is_open):
    reference, test, within = (labels(shape, seed + offset) > 0 for offset in range(3))
    within = ~within
    expected = oracle.row(reference, test, np.diag(spacing), open_border=is_open, within=within)
    assume(expected)
    result = compare(reference, test, spacing=spacing, within=within, border="open" if is_open else "closed")
    assert_row(result.rows()[0], expected)


@given(solid_shapes, seeds, st.integers(0, 2))
def test_within_the_reference_slices(shape, seed, axis):
    reference, test = labels(shape, seed) > 0, labels(shape, seed + 1) > 0
    spacing = [1.0, 1.0, 1.0]
    spacing[axis] = 3.0
    drawn = reference.any(axis=tuple({0, 1, 2} - {axis}), keepdims=True)
    expected = oracle.row(reference, test, np.diag(spacing), within=np.broadcast_to(drawn, shape))
    assume(expected)
    assert_row(compare(reference, test, spacing=spacing, within="reference-slices").rows()[0], expected)


@given(
    solid_shapes, spacings, spacings, seeds, st.booleans(), st.permutations([0, 1, 2]), st.tuples(*[st.booleans()] * 3)
)
def test_on_different_grids_neither_order_nor_storage_matters(shape, first, second, seed, turned, order, flips):
    """Both grids are centred on the origin, so many voxel centres fall exactly between two of the other grid."""
    arrays = labels(shape, seed), labels(tuple(length + 1 for length in shape), seed + 1)
    affines = [np.diag([*first, 1]), random_masks.affine(second, seed) if turned else np.diag([*second, 1])]
    for affine, array in zip(affines, arrays, strict=True):
        affine[:3, 3] = -affine[:3, :3] @ (np.array(array.shape) - 1) / 2
    assume(all(array.any() for array in arrays) and max(*first, *second) / min(*first, *second) < 7)
    reference, test = (from_label_array(array, affine, "a") for array, affine in zip(arrays, affines, strict=True))
    row = compare(reference, test, align="physical").rows()[0]
    swapped = compare(from_label_array(*relaid(arrays[1], affines[1], order, flips), "b"), reference, align="physical")
    assert_row(swapped.rows()[0], {name: row[name] for name in SYMMETRIC})
    assert row["test_volume_mm3"] == pytest.approx(arrays[1].sum() * np.prod(second))
