import numpy as np
import pytest
from hypothesis import given

from segment_comparison import compare
from segment_comparison.views.histogram import MAX_STEPS, histogram
from support.view_cases import SHEARED, ball, box, bump_and_notch, comparison_of, comparisons, segmentation


def assert_exact(view, comparison):
    directed = comparison.directed
    for curve, sides in (("reference", ["reference"]), ("test", ["test"]), ("pooled", ["reference", "test"])):
        distances = np.concatenate([directed[side].distances_mm for side in sides])
        weights = np.concatenate([directed[side].weights for side in sides]) if view.by_area else None
        for first, is_beyond in enumerate((np.greater_equal, np.greater)):
            beyond = is_beyond(distances, view.distances_mm[first::2, None])
            assert view.shares[curve][first::2] == pytest.approx(np.average(beyond, axis=1, weights=weights))


@given(comparisons())
def test_shares_equal_a_plain_count(comparison):
    view = histogram(comparison)
    assert_exact(view, comparison)
    assert view.by_area == (comparison.convention.name in ("deepmind", "mesh"))
    assert (view.distances_mm[0], view.distances_mm[-1]) == (0, view.hausdorff_mm)


def test_many_distances_give_a_bounded_curve_that_an_outlier_does_not_coarsen():
    shape = (60, 60, 400)
    test = ball(shape, 26, (30, 31, 33)) | box(shape, 30, 30, 398)
    comparison = comparison_of(ball(shape, 16, (27, 25, 30)), test, SHEARED)
    view = histogram(comparison)
    assert len(np.unique(comparison.directed["test"].distances_mm)) > 2 * MAX_STEPS >= len(view.distances_mm)
    assert_exact(view, comparison)
    shares = view.shares["pooled"]
    assert (shares[1:-1:2] - shares[2::2]).max() < 0.01


@pytest.mark.parametrize("convention", ["standard", "slicerrt", "medpy", "deepmind"])
def test_the_markers_are_the_rows_values(convention):
    result = compare(*map(segmentation, bump_and_notch()), convention=convention)
    expected = [result.rows()[0][name] for name in ("mean_distance_mm", "hausdorff95_mm", "hausdorff_mm")]
    assert list(histogram(result.comparison()).markers.values()) == expected
