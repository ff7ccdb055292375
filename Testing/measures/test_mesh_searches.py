"""The searches behind the `mesh` convention, against measuring every point to every triangle or face."""

import itertools

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.spatial import ConvexHull

from segment_comparison import compare
from segment_comparison.geometry.distances.faces import FaceDirected
from segment_comparison.geometry.grid import apply
from segment_comparison.geometry.meshes.triangles import closest_points, volume_and_centroid
from segment_comparison.geometry.segmentation import Mesh
from segment_comparison.geometry.surfaces.mesh import MeshSurface
from segment_comparison.inputs.sources import from_label_array
from support.meshes import sphere, to_triangles_mm, together
from support.random_masks import affine, labels, seeds, shapes, spacings


def faces_of(mask, is_open):
    """The lowest and the highest corner of each, in voxels."""
    lows, highs = [], []
    for axis in np.flatnonzero(np.array(mask.shape) > 1):
        padded = np.pad(mask, [(int(each == axis),) * 2 for each in range(3)], "edge" if is_open else "constant")
        lows.append(np.argwhere(np.diff(padded, axis=axis)) - 0.5)
        highs.append(lows[-1] + (np.arange(3) != axis))
    return np.concatenate(lows), np.concatenate(highs)


def to_faces_mm(indices, faces, spacing):
    return np.array([np.linalg.norm((each.clip(*faces) - each) * spacing, axis=1).min() for each in indices])


def check_masks(masks, spacing, seed, border="closed"):
    faces = [faces_of(mask, border == "open") for mask in masks]
    assume(all(len(low) for low, _ in faces))
    matrix, random = affine(spacing, seed), np.random.default_rng(seed)
    inputs = (from_label_array(mask.view(np.uint8), matrix, str(n)) for n, mask in enumerate(masks))
    comparison = compare(*inputs, convention="mesh", border=border).comparison()
    for side, own, other, other_mask in zip(("reference", "test"), faces, faces[::-1], masks[::-1], strict=True):
        directed = comparison.directed[side]
        assert isinstance(directed, FaceDirected)
        chosen = np.append(random.integers(len(directed.distances_mm), size=150), -1)
        indices, distances_mm = apply(np.linalg.inv(matrix), directed.points_mm[chosen]), directed.distances_mm[chosen]
        assert to_faces_mm(indices, own, spacing) == pytest.approx(0, abs=1e-9)
        assert distances_mm == pytest.approx(to_faces_mm(indices, other, spacing), abs=1e-9)
        area_mm2 = np.where(own[1] > own[0], spacing, 1).prod(axis=1).sum()
        distribution = getattr(comparison, f"from_{side}")
        assert (directed.weights.sum(), distribution.weight) == pytest.approx((area_mm2, area_mm2))
        assert distribution.sum_mm == pytest.approx(directed.weights @ directed.distances_mm)
        assert distribution.max_mm == distances_mm[-1] == directed.distances_mm.max()
        # The farthest point is likely to lie near the farthest samples.
        near_peaks = apply(np.linalg.inv(matrix), directed.points_mm[np.argsort(directed.distances_mm)[-40:]])
        moved = near_peaks.repeat(4, axis=0) + random.uniform(-0.6, 0.6, (160, 3))
        on_surface = [(clipped := each.clip(*own))[abs(clipped - each).sum(axis=1).argmin()] for each in moved]
        assert to_faces_mm(on_surface, other, spacing).max() <= distances_mm[-1] + 1e-3
        apart = np.flatnonzero(distances_mm[:-1] > 1e-6)
        voxels = np.rint(indices[apart]).astype(int)
        in_image = ((voxels >= 0) & (voxels < other_mask.shape)).all(axis=1)
        is_inside = directed.is_inside_other[chosen[apart[in_image]]]
        assert (is_inside == other_mask[tuple(voxels[in_image].T)]).all()
    (lows, highs), (other_lows, other_highs) = sorted(faces, key=lambda each: len(each[0]))
    gaps = (np.maximum(low - other_highs, other_lows - high).clip(0) for low, high in zip(lows, highs, strict=True))
    assert directed.smallest_mm == pytest.approx(min(np.linalg.norm(gap * spacing, axis=1).min() for gap in gaps))


@settings(max_examples=25)
@given(shapes, spacings, seeds, st.sampled_from(["closed", "open"]))
def test_distances_between_voxel_faces_are_exact(shape, spacing, seed, border):
    check_masks([labels(shape, seed + side) > 0 for side in (0, 1)], spacing, seed, border)


@settings(max_examples=8)
@given(spacings, seeds)
def test_so_are_those_beyond_the_reach_of_the_rings(spacing, seed):
    random, masks = np.random.default_rng(seed), np.zeros((2, 60, 70, 80), bool)
    masks[0, 2:-2, 30:60, 20:70] = random.random() < 0.5  # so that the far faces lie inside the other mask
    for mask, number in itertools.product(masks, range(3)):
        x, y, z = random.integers(0, 48, 3)
        mask[x : x + 12, y : y + 12, z : z + 12] |= labels((12, 12, 12), random.integers(1000) + number) > 0
    check_masks(masks, spacing, seed)


def test_the_farthest_point_of_a_voxel_face_can_lie_between_its_corners():
    """A bar over a slot, between walls whose tops are 1 and 2 below it: 1 + x² = 4 + (5 - x)² at x = 2.8."""
    walls, bar = np.zeros((2, 9, 3, 8), np.uint8)
    walls[1, 1, 1:4] = walls[7, 1, 1:3] = bar[2:7, 1, 4] = 1
    (row,) = compare(bar, walls, spacing=(1, 1, 1), convention="mesh").rows()
    assert row["hausdorff_reference_to_test_mm"] == pytest.approx(np.hypot(1, 2.8), abs=1e-3)


@settings(max_examples=5)
@given(seeds, spacings)
def test_labels_that_are_searched_together_get_their_own_distances(seed, spacing):
    arrays = [labels((14, 16, 18), seed + side, count=4) for side in (0, 1)]
    for row in compare(*arrays, spacing=spacing, convention="mesh").rows():
        if row["status"] == "ok":
            own, other = (faces_of(each == int(row["segment"]), is_open=False) for each in arrays)
            at_corners_mm = to_faces_mm(np.unique(np.concatenate(own), axis=0), other, spacing).max()
            assert at_corners_mm - 1e-3 <= row["hausdorff_reference_to_test_mm"] <= at_corners_mm + max(spacing) * 1.5
            masks = ((each == int(row["segment"])).view(np.uint8) for each in arrays)
            (alone,) = compare(*masks, spacing=spacing, convention="mesh").rows()
            for column in ("mean_distance_mm", "hausdorff_mm", "hausdorff95_mm", "surface_dice"):
                assert row[column] == pytest.approx(alone[column], abs=1e-3 if column == "hausdorff_mm" else 1e-9)


def test_a_polygon_that_rounding_has_flattened_is_as_far_as_its_edges():
    wall = np.array([[[1, 2, 0], [1, 2, 0], [1, 2, 3], [1, 2, 3]]], float)
    assert closest_points(np.array([[4.0, 6, 1]]), wall) == pytest.approx(np.array([[1, 2, 1]]))


@settings(max_examples=12)
@given(seeds, st.sampled_from([4, 40, 700, 3000]), st.sampled_from([1, 30, 5000]), st.sampled_from([1e-3, 1, 1e3]))
def test_the_tree_finds_the_nearest_triangle_at_any_size(seed, vertices, points, scale):
    random, ball = np.random.default_rng(seed), sphere(1, vertices)
    rough = ball.vertices_mm * random.uniform(1, 1 + random.choice([0, 0.02, 0.5]), (vertices, 1))
    centre = random.normal(size=3) * 300
    mesh = Mesh((rough * random.uniform(1, 30, 3) + centre) * scale, ball.triangles)
    asked = (centre + random.normal(size=(points, 3)) * random.choice([0.01, 15, 3000], (points, 1))) * scale
    asked[1::3] = random.choice(mesh.vertices_mm, len(asked[1::3]))
    found_mm = MeshSurface(mesh, mesh).nearest(asked).distances_mm
    assert found_mm[:40] == pytest.approx(to_triangles_mm(asked[:40], mesh), rel=1e-9, abs=1e-8 * scale)


@settings(max_examples=10)
@given(seeds)
def test_a_hollow_mesh_has_its_volume_however_each_triangle_is_wound(seed):
    outer, inner = sphere(5, 60), sphere(2, 30)
    mesh = together(outer, inner)
    is_flipped = np.random.default_rng(seed).random((len(mesh.triangles), 1)) < 0.5
    wound = Mesh(mesh.vertices_mm, np.where(is_flipped, mesh.triangles[:, ::-1], mesh.triangles))
    expected_mm3 = ConvexHull(outer.vertices_mm).volume - ConvexHull(inner.vertices_mm).volume
    assert volume_and_centroid(wound)[0] == pytest.approx(expected_mm3)
