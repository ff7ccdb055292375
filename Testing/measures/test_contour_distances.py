"""Distances from the surface of contours, against hand calculation and against measuring every triangle."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from segment_comparison import compare
from segment_comparison.geometry.contours.thickness import as_thick_as
from segment_comparison.geometry.meshes.triangles import area_vectors, corners_of, lengths
from segment_comparison.geometry.segmentation import Contours, Mesh, Segment, Segmentation
from segment_comparison.geometry.surfaces.spread import spread_over
from support.contours import circle
from support.meshes import box, model, to_triangles_mm
from support.random_masks import affine, seeds


def drawn(polygons, thickness_mm=2, turn=None):
    shape = as_thick_as(Contours(tuple(polygons)), thickness_mm)
    return Segmentation("contours", (Segment(shape if turn is None else shape.transformed(turn), "organ"),))


def centred_square(side_mm, height_mm, x_mm=0, corners_per_side=1):
    ends = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]) * side_mm / 2
    x, y = np.concatenate([np.linspace(*ends[n : n + 2], corners_per_side, endpoint=False) for n in range(4)]).T
    return np.column_stack([x + x_mm, y, np.full(len(x), height_mm)])


def triangles(surface):
    mesh = surface.polygons.mesh()
    return Mesh(mesh.vertices_mm, mesh.triangles[lengths(area_vectors(corners_of(mesh))) > 1e-10])


def uneven_rings(random, thickness_mm):
    """Rings that wander, some with a hole or an island, and some slices without any."""
    polygons = []
    for number in np.flatnonzero(np.append(True, random.random(7) < 0.8)):
        for radius_mm in random.uniform(2, 15, random.integers(1, 3)):
            ring = circle(radius_mm, number * thickness_mm, random.normal(0, 3, 2), random.integers(3, 30))
            polygons.append(ring + random.normal(0, 0.4, ring.shape) * (1, 1, 0))
    return polygons


@settings(max_examples=8)
@given(seeds, st.sampled_from([1, 2, 2.7]), st.booleans())
def test_distances_between_contours_are_those_to_their_triangles(seed, thickness_mm, are_parallel):
    random = np.random.default_rng(seed)
    turns = affine((1, 1, 1), seed), affine((1, 1, 1), seed + (not are_parallel))
    turns[1][:3, 3] = turns[0][:3, 3]
    inputs = (
        drawn(uneven_rings(random, each), each, turn) for each, turn in zip((2, thickness_mm), turns, strict=True)
    )
    for directed in compare(*inputs, align="physical").comparison().directed.values():
        detailed, target = directed.detailed, triangles(directed.other)
        for each in (directed, detailed):
            chosen = np.append(random.integers(len(each.distances_mm), size=30), -1)
            assert each.distances_mm[chosen] == pytest.approx(to_triangles_mm(each.points_mm[chosen], target), abs=1e-3)
        own = triangles(directed.surfaces[0])
        assert to_triangles_mm(directed.points_mm[::400], own) == pytest.approx(0, abs=1e-6)
        assert directed.weights.sum() == pytest.approx(detailed.weights.sum())
        # The bounds that spare the search have passed over no corner of any triangle.
        assert directed.other.nearest(detailed.samples.vertices_mm).distances_mm.max() <= directed.largest_mm + 1e-3


@pytest.mark.parametrize("corners_per_side", [1, 40])
@pytest.mark.parametrize("border", ["closed", "open"])
def test_the_mean_covers_the_whole_height_of_a_wall(corners_per_side, border):
    """On every second slice the test juts out, so that the column's wall there is from 0 to 1 mm from a step."""
    column = drawn(centred_square(40, 2 * n, 0, corners_per_side) for n in range(41))
    ribbed = drawn(centred_square(60 if n % 2 else 40, 2 * n) for n in range(41))
    found = compare(column, ribbed, border=border).comparison().from_reference
    share = 20 * 320 / (41 * 320 + 2 * 1600)
    assert found.mean_mm == pytest.approx(share / 2, rel=0.005)
    assert found.sum_of_squares_mm2 / found.weight == pytest.approx(share / 3, rel=0.01)
    assert found.percentile_mm(95, "area") == pytest.approx(1 - 0.05 / share, abs=0.005)
    assert found.max_mm == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("x_mm", [400, 417, 433])
@pytest.mark.parametrize("is_mesh", [False, True])
def test_a_distant_speck_counts_with_its_own_area(x_mm, is_mesh):
    body = [centred_square(200, 2 * n) for n in range(100)]
    test = model(box((-100, -100, -1), (100, 100, 199))) if is_mesh else drawn(body)
    row = compare(drawn([*body, centred_square(1, 100, x_mm)]), test).rows()[0]
    assert row["mean_reference_to_test_mm"] == pytest.approx(10 * (x_mm - 100) / (6 * 200**2 + 10), rel=0.005)
    assert row["hausdorff_mm"] == pytest.approx(x_mm - 99.5, abs=1e-3)


@settings(max_examples=8)
@given(seeds)
def test_the_order_in_which_a_file_lists_contours_and_corners_changes_no_number(seed):
    random = np.random.default_rng(seed)
    rings, test = uneven_rings(random, 2), drawn(uneven_rings(random, 2))
    others = [
        np.roll(rings[n], random.integers(30), axis=0)[:: random.choice([-1, 1])]
        for n in random.permutation(len(rings))
    ]
    first, second = (compare(drawn(each), test).rows()[0] for each in (rings, others))
    for column in ("mean_distance_mm", "hausdorff95_mm", "surface_dice", "rms_distance_mm"):
        assert first[column] == pytest.approx(second[column], abs=1e-9)


@pytest.mark.parametrize(("top_mm", "centre_mm"), [(0, 1), (2, 4 / 3), (4, 1.5), (12, 1.75)])
def test_points_fill_a_trapezoid_evenly(top_mm, centre_mm):
    """The centroid lies (a + 2b) / 3(a + b) of the way from the side a to the side b."""
    points_mm, areas_mm2 = spread_over(np.array([[-2, 2, top_mm / 2, -top_mm / 2], [0, 0, 3, 3], [0] * 4])[..., None])
    assert areas_mm2.sum() == pytest.approx(1.5 * (4 + top_mm))
    assert points_mm.mean(axis=0) == pytest.approx([0, centre_mm, 0], abs=0.002)
