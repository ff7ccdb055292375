import numpy as np
import pytest
from hypothesis import given

from segment_comparison import compare
from segment_comparison.views.colours import OVER, UNDER
from segment_comparison.views.hot_spots import hausdorff_pair, hot_spots
from support.view_cases import ball, box, bump_and_notch, comparison_of, comparisons, octahedron


@pytest.mark.parametrize("convention", ["standard", "deepmind", "mesh"])
def test_a_bump_and_a_notch_are_two_spots_though_each_shows_on_both_surfaces(convention):
    bump, notch = hot_spots(comparison_of(*bump_and_notch(), convention=convention))
    assert (bump.kind, bump.side, notch.kind) == (OVER, "test", UNDER)
    assert (bump.distance_mm, notch.distance_mm) == pytest.approx((6, 4))
    assert bump.position_mm[2] >= 29 and 18 < notch.position_mm[0] < 24
    # The top and the four walls above 2 mm: 16 + 4 * 16. Each convention cuts the edges in its own way.
    assert bump.area_mm2 == pytest.approx(80, rel=0.25)


@pytest.mark.parametrize(("shape", "expected"), [((34, 34, 34), 4 * np.pi * 15**2), ((34, 34, 1), 2 * np.pi * 15)])
def test_the_area_is_the_smooth_surfaces_and_a_length_in_2d(shape, expected):
    (spot,) = hot_spots(comparison_of(ball(shape, 10), ball(shape, 15), np.diag([2.0, 2, 2, 1])))
    assert spot.area_mm2 == pytest.approx(expected * (2 if shape[2] == 1 else 4), rel=0.03)


@pytest.mark.parametrize("convention", ["deepmind", "mesh"])
def test_weighted_contours_have_a_length_too(convention):
    squares = [box((30, 30, 1), *np.s_[low:-low, low:-low]) for low in (10, 5)]
    (spot,) = hot_spots(comparison_of(*squares, np.diag([1.0, 1, 7, 1]), convention=convention))
    assert spot.area_mm2 == pytest.approx(80, rel=0.02)


def test_a_hole_is_found_although_only_the_inner_surface_shows_it():
    solid = box((24, 24, 24), *np.s_[2:22, 2:22, 2:22])
    (spot,) = hot_spots(comparison_of(solid, solid & ~box(solid.shape, 12, 12, 12)))
    assert (spot.kind, spot.side, spot.distance_mm) == (UNDER, "test", 9)


def test_count_and_threshold():
    comparison = comparison_of(*bump_and_notch(), tolerance=6)
    assert hot_spots(comparison) == []
    assert [spot.distance_mm for spot in hot_spots(comparison, threshold_mm=5)] == [6]
    assert [spot.distance_mm for spot in hot_spots(comparison, 1, threshold_mm=1)] == [6]


def test_the_farthest_point_of_a_mesh_is_no_spot_of_its_own():
    spots = hot_spots(compare(octahedron((8, 8, 8)), octahedron((8, 8, 13))).comparison())
    assert [spot.distance_mm for spot in spots] == pytest.approx([5, 5], abs=0.5)
    assert spots[0].area_mm2 == pytest.approx(spots[1].area_mm2) and spots[0].area_mm2 > 0


@given(comparisons())
def test_the_first_spot_and_the_pair_have_the_hausdorff_distance(comparison):
    hausdorff_mm = max(comparison.from_reference.max_mm, comparison.from_test.max_mm)
    pair, spots = hausdorff_pair(comparison), hot_spots(comparison, threshold_mm=0.01)
    assert np.linalg.norm(pair.from_mm - pair.to_mm) == pytest.approx(hausdorff_mm, abs=1e-9)
    distances = [spot.distance_mm for spot in spots]
    assert distances == sorted(distances, reverse=True)
    assert distances[:1] == ([hausdorff_mm] if hausdorff_mm > 0.01 else [])
