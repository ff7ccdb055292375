import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from segment_comparison.errors import InputError
from segment_comparison.geometry.contours.prisms import (
    combined,
    encloses,
    shared_volume_mm3,
    surface_quads,
    volume_and_centroid,
)
from segment_comparison.geometry.contours.search import PrismSearch
from segment_comparison.geometry.contours.slices import Planes
from segment_comparison.geometry.contours.thickness import as_thick_as, with_thickness
from segment_comparison.geometry.grid import apply
from segment_comparison.geometry.meshes.rasterise import rasterise
from segment_comparison.geometry.meshes.triangles import area_vectors, corners_of, lengths
from segment_comparison.geometry.segmentation import Contours, Segment
from support.contours import UNEVEN, circle, in_polygon, square, stack

SEEDS = st.integers(0, 10**6)
SIZE = 12
AXIAL = np.eye(4)[:, [2, 1, 0, 3]]


def drawn(heights, low=0, high=4):
    return Segment(Contours(tuple(square(low, high, z) for z in heights)))


def thicknesses(heights, *others, image=None):
    planes = image and Planes(np.array([0.0, 0, 1]), np.outer(image, [0.0, 0, 1]))
    slices = with_thickness([drawn(heights), *map(drawn, others)], planes)[0].shape.slices
    return slices and np.diff(slices.faces_mm).ravel().round(6).tolist()


@pytest.mark.parametrize(
    ("heights", "expected"),
    [
        ([0, 2, 4], [2, 2, 2]),
        ([0, 2], [2, 2]),
        ([0, 2, 4, 10, 12], [2] * 5),
        ([0, 2, 20], [2, 2, 2]),
        ([0, 3, 12, 21], [3] * 4),
        ([0, 3, 6, 12, 15], [3, 3, 4.5, 4.5, 3]),
        ([0, 1, 2, 3, 6, 11, 16, 21], [1, 1, 1, 2, 4, 5, 5, 5]),
        ([0, 15, 30, 45], [15] * 4),
        ([0], None),
        ([0, 9], None),
        ([0, 0.05, 0.1, 0.15], [0.05] * 4),
        ([0, 45], None),
        ([0, 45, 90, 135], None),
    ],
)
def test_a_structure_shows_its_own_slices(heights, expected):
    assert thicknesses(heights) == expected


def test_other_structures_show_the_slices_in_a_gap_and_around_a_lone_contour():
    body = range(-6, 60, 3)
    assert thicknesses([0, 3, 6, 12, 15], body) == [3] * 5
    assert thicknesses([0, 6], body) == thicknesses([0, 45], body) == [3, 3]
    assert thicknesses([12], UNEVEN) == thicknesses([12], image=UNEVEN) == [4.5]
    assert thicknesses([100], body) == [3]
    assert thicknesses([0, 9, 18], body) == [3] * 3
    assert thicknesses([0, 6, 12, 18], body) == [3] * 4


def test_structures_on_other_planes_change_nothing():
    assert thicknesses([0, 3, 6, 9], range(2, 8), np.arange(1, 30, 3)) == [3] * 4


def test_the_image_decides_where_the_contours_lie_on_it():
    assert thicknesses([0, 3, 6, 12, 15], image=range(-6, 60, 3)) == [3] * 5
    assert thicknesses([0, 3, 6], image=[0, 3, 6, 100, 103]) == [3] * 3
    assert thicknesses([0.5, 2.5, 4.5], image=range(-6, 60, 3)) == [2] * 3


@pytest.mark.parametrize("off_mm", [0.03, 0.15])
def test_a_hole_slightly_off_its_plane_is_still_a_hole(off_mm):
    rings = [each for z in range(0, 15, 3) for each in (square(0, 10, z), square(3, 7, z + off_mm))]
    assert volume_and_centroid(stack(*rings))[0] == pytest.approx(15 * 84)


def test_lesions_that_lie_apart_are_not_neighbours():
    assert stack(square(0, 4, 0), square(10, 14, 6)).slices is None
    assert volume_and_centroid(stack(square(0, 4, 0), square(0, 4, 3), square(10, 14, 9)))[0] == pytest.approx(3 * 48)


def area(*polygons, **options):
    contours = as_thick_as(Contours(polygons, **options), 1)
    exact = volume_and_centroid(contours)[0]
    assert rasterise(contours, AXIAL).count == pytest.approx(exact)
    return round(exact, 6)


def test_crossing_contours_are_joined_unless_they_are_xor():
    assert area(square(0, 10, 0), square(5, 15, 0)) == 175
    assert area(square(0, 10, 0), square(5, 15, 0), is_xor=True) == 150


@pytest.mark.parametrize("is_xor", [False, True])
def test_a_repeated_contour_counts_once_however_it_is_stored(is_xor):
    outer, hole = square(0, 10, 0), square(2, 8, 0)
    for again in (outer, np.roll(outer, 1, axis=0), outer[::-1], np.insert(outer, 1, (5, 0, 0), axis=0)):
        assert area(outer, again, is_xor=is_xor) == 100
        assert area(hole, outer, again, hole[::-1], square(4, 6, 0), is_xor=is_xor) == 100 - 36 + 4


def test_holes_that_cross_or_touch_the_outside_are_holes():
    assert area(square(0, 20, 0), square(2, 8, 0), square(6, 12, 0)) == 400 - 68
    assert area(square(0, 20, 0), square(0, 5, 0)) == 400 - 25


def test_a_union_fills_a_hole_of_one_member_with_another():
    ring = as_thick_as(Contours((square(0, 10, 0), square(2, 8, 0))), 2)
    core = as_thick_as(Contours((square(4, 9, 1),)), 2)
    both = combined([ring, core])
    assert volume_and_centroid(both)[0] == pytest.approx(128 + 50 - 9)
    assert rasterise(both, AXIAL).count == 128 + 50 - 9


def random_boxes(random):
    """Rectangles that often share edges and corners, and the voxels that they stand for."""
    polygons, voxels = [], np.zeros((4, SIZE, SIZE), bool)
    for z in range(4):
        boxes = {tuple(np.sort(random.choice(SIZE + 1, (2, 2)), axis=1).ravel()) for _ in range(random.integers(5))}
        boxes = [(a, b, c, d) for a, b, c, d in sorted(boxes) if a < b and c < d] or [(1, 3, 1, 3)] * (z == 0)
        depths = {}
        for own in sorted(boxes, key=lambda box: (box[0] - box[1]) * (box[3] - box[2])):
            holders = [
                n for (a, b, c, d), n in depths.items() if a <= own[0] and own[1] <= b and c <= own[2] and own[3] <= d
            ]
            depths[own] = max(holders, default=-1) + 1
        for (a, b, c, d), depth in sorted(depths.items(), key=lambda each: each[1]):
            voxels[z, c:d, a:b] = depth % 2 == 0
            corners = np.array([(a, c, z), (b, c, z), (b, d, z), (a, d, z)]) - (0.5, 0.5, 0)
            polygons.append(corners[:: random.choice([-1, 1])])
    return as_thick_as(Contours(tuple(polygons)), 1), voxels


@given(SEEDS)
def test_the_solid_of_rectangles_is_that_of_their_voxels(seed):
    random = np.random.default_rng(seed)
    (first, voxels), (second, other_voxels) = random_boxes(random), random_boxes(random)
    assert (rasterise(first, AXIAL).to_array(np.zeros(3, int), np.array(voxels.shape) - 1) == voxels).all()
    turn = np.eye(4)
    turn[:3] = np.column_stack([Rotation.random(random_state=seed).as_matrix(), random.uniform(-99, 99, 3)])
    first, second = first.transformed(turn), second.transformed(turn)
    volume, centroid = volume_and_centroid(first)
    assert volume == pytest.approx(voxels.sum())
    centres = np.argwhere(np.ones((6, SIZE, SIZE)))[:, ::-1] - (0, 0, 1)
    assert (encloses(first, apply(turn, centres)) == np.pad(voxels, ((1, 1), (0, 0), (0, 0))).ravel()).all()
    assert shared_volume_mm3(first, second) == pytest.approx((voxels & other_voxels).sum(), abs=1e-6)
    if voxels.any():
        assert centroid == pytest.approx((turn @ [*np.argwhere(voxels).mean(axis=0)[::-1], 1])[:3])
        corners = corners_of(PrismSearch(surface_quads(first)).mesh())
        faces = sum(np.count_nonzero(np.diff(np.pad(voxels, 1), axis=axis)) for axis in range(3))
        assert lengths(area_vectors(corners)).sum() == pytest.approx(faces)
        # Only a closed surface that faces outwards gives the volume from any point.
        assert np.vdot(corners[:, 0], area_vectors(corners)) / 3 == pytest.approx(volume, abs=1e-3)


@given(SEEDS)
def test_the_overlap_of_tangled_polygons_is_that_of_many_points(seed):
    random = np.random.default_rng(seed)
    polygons = [
        np.column_stack([random.uniform(0, 1, (count, 2)), np.zeros(count)]) for count in random.integers(3, 15, 2)
    ]
    points = (np.indices((300, 300)).reshape(2, -1).T + 0.5) / 300
    first, second = (as_thick_as(Contours((each,)), 1) for each in polygons)
    inside = [in_polygon(points, each) for each in polygons]
    assert volume_and_centroid(first)[0] == pytest.approx(inside[0].mean(), abs=2e-3)
    assert shared_volume_mm3(first, second) == pytest.approx((inside[0] & inside[1]).mean(), abs=2e-3)


@given(SEEDS)
def test_a_majority_of_contours_is_that_of_their_voxels(seed):
    random = np.random.default_rng(seed)
    shapes, voxels = zip(*(random_boxes(random) for _ in range(3)), strict=True)
    agreed, expected = combined(shapes, lambda votes: votes.sum(axis=1) > 1), np.sum(voxels, axis=0) > 1
    assert volume_and_centroid(agreed)[0] == pytest.approx(expected.sum(), abs=1e-6)
    assert (rasterise(agreed, AXIAL).to_array(np.zeros(3, int), np.array(expected.shape) - 1) == expected).all()


def test_slices_that_are_offset_overlap_in_part():
    first, second = (stack(*(circle(10, z + offset) for z in (0, 3, 6))) for offset in (0, 1))
    assert shared_volume_mm3(first, second) == pytest.approx(8 * np.pi * 100, rel=1e-3)


def test_a_hopeless_tangle_is_refused():
    corners = np.column_stack([np.random.default_rng(0).uniform(0, 100, (20_000, 2)), np.zeros(20_000)])
    with pytest.raises(InputError, match="too often"):
        volume_and_centroid(as_thick_as(Contours((corners,)), 1))
