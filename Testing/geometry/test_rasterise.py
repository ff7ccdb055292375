import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from segment_comparison.errors import InputError
from segment_comparison.geometry.contours.thickness import as_thick_as
from segment_comparison.geometry.grid import apply, spacing_mm, voxel_volume_mm3
from segment_comparison.geometry.meshes.rasterise import lattice_for, rasterise
from segment_comparison.geometry.segmentation import Contours, Mesh
from segment_comparison.geometry.voxels.runs import to_indices
from support.contours import in_polygon, square, stack
from support.generated import box_mesh, hull_mesh

SEEDS = st.integers(0, 10**6)
LOW, HIGH = np.full(3, -16), np.full(3, 16)
INDICES = np.argwhere(np.ones(HIGH - LOW + 1)) + LOW
AXIAL = np.eye(4)[:, [2, 1, 0, 3]]


def together(first, second):
    triangles = np.concatenate([first.triangles, second.triangles + len(first.vertices_mm)])
    return Mesh(np.concatenate([first.vertices_mm, second.vertices_mm]), triangles)


def random_lattice(random, is_oblique):
    affine = np.eye(4)
    turn = Rotation.random(random_state=random.integers(1000)).as_matrix() if is_oblique else np.eye(3)
    affine[:3, :3] = turn[:, random.permutation(3)] * random.uniform(0.8, 2.5, 3) * random.choice([-1, 1], 3)
    affine[:3, 3] = random.uniform(-1, 1, 3)
    return affine


def assert_voxels_are(runs, affine, is_inside):
    """Against a test of every centre, apart from those within a ten-thousandth of a millimetre of the surface."""
    centres = apply(affine, INDICES)
    verdicts = np.array([is_inside(centres + shift * np.array([0.61, 0.79, 1])) for shift in (0, 1e-4)])
    found = runs.to_array(LOW, HIGH).ravel()
    assert found.sum() == runs.count
    assert (found == verdicts).any(axis=0).all()


@pytest.mark.parametrize("low", [0.0, 0.5, -5.0, 100.3])
@pytest.mark.parametrize("affine", [np.eye(4), AXIAL, np.diag([-1.0, -1.0, 1.0, 1.0])])
def test_a_cube_keeps_its_volume_when_rows_run_along_its_faces_and_edges(low, affine):
    rounded = box_mesh(low, low + 10)
    assert (
        rasterise(Mesh(rounded.vertices_mm.astype(np.float32).astype(float), rounded.triangles), affine).count == 1000
    )


def test_a_tie_falls_on_the_same_side_however_the_lattice_is_stored():
    flipped = np.diag([-1.0, 1.0, -1.0, 1.0])[:, [1, 2, 0, 3]]
    centres = [apply(each, to_indices(rasterise(box_mesh(0, 3), each).keys()).T) for each in (np.eye(4), flipped)]
    assert sorted(centres[0].tolist()) == sorted(centres[1].tolist())


def test_a_cavity_is_outside_and_touching_parts_are_both_inside():
    assert rasterise(together(box_mesh(0, 10), box_mesh(2, 6)), np.eye(4)).count == 1000 - 64
    beside = Mesh(box_mesh(0, 4).vertices_mm + np.array([4, 0, 0]), box_mesh(0, 4).triangles)
    assert rasterise(together(box_mesh(0, 4), beside), np.eye(4)).count == 128


def test_an_open_mesh_is_refused():
    with pytest.raises(InputError, match="open mesh has no inside"):
        rasterise(Mesh(box_mesh(0, 4).vertices_mm, box_mesh(0, 4).triangles[1:]), np.eye(4))


@given(SEEDS, st.booleans(), st.booleans())
def test_meshes_agree_with_a_test_of_every_centre(seed, is_oblique, is_on_the_lattice):
    random = np.random.default_rng(seed)
    affine, points = random_lattice(random, is_oblique), random.uniform(-6, 6, (12, 3))
    if is_on_the_lattice:
        points = apply(affine, np.rint(points))
    mesh, faces = hull_mesh(points), ConvexHull(points).equations
    unwelded = Mesh(mesh.vertices_mm[mesh.triangles.ravel()], np.arange(mesh.triangles.size).reshape(-1, 3))
    runs = rasterise(unwelded, affine)
    assert_voxels_are(runs, affine, lambda centres: (centres @ faces[:, :3].T + faces[:, 3] < 0).all(axis=1))


@given(SEEDS, st.booleans())
def test_contours_agree_with_a_test_of_every_centre(seed, is_oblique):
    random = np.random.default_rng(seed)
    affine, step = random_lattice(random, is_oblique), random.uniform(0.4, 3)
    slices = [(random.integers(-2, 3) * step, random.uniform(-6, 6, (random.integers(3, 20), 2))) for _ in range(5)]

    def is_inside(centres):
        inside = np.zeros(len(centres), bool)
        for z, corners in slices:
            near = np.flatnonzero(np.abs(centres[:, 2] - z) < step / 2)
            inside[near] ^= in_polygon(centres[near], corners)
        return inside

    polygons = tuple(np.column_stack([corners, np.full(len(corners), z)]) for z, corners in slices)
    assert_voxels_are(rasterise(as_thick_as(Contours(polygons, is_xor=True), step), affine), affine, is_inside)


def test_a_hole_is_the_same_as_an_inner_contour_or_through_a_keyhole():
    outer, inner = square(0, 10, 0), square(3, 7, 0)
    keyhole = np.concatenate([outer, outer[:1], inner[:1], inner[::-1]])
    for polygons in ((outer, inner), (inner[::-1] + np.array([0, 0, 0.001]), outer, outer), (keyhole,)):
        assert rasterise(Contours(polygons), AXIAL).count == 100 - 16


def test_contours_in_crossing_planes_are_refused():
    with pytest.raises(InputError, match="parallel planes"):
        rasterise(Contours((square(0, 9, 0), square(0, 9, 0)[:, ::-1])), AXIAL)


def test_a_lattice_for_meshes_resolves_the_smallest_and_ignores_their_order():
    shapes = [box_mesh(0, 10), box_mesh(3, 40)]
    affine = lattice_for(shapes)
    assert np.array_equal(affine, lattice_for(shapes[::-1]))
    assert rasterise(shapes[0], affine).count * voxel_volume_mm3(affine) == 1000
    assert spacing_mm(affine).tolist() == [0.125] * 3


def test_a_lattice_for_contours_has_their_planes():
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler("xy", [20, 70], degrees=True).as_matrix()
    shapes = [stack(*(square(0, 40, 0.7 + step * n) for n in range(4))).transformed(turn) for step in (2.5, 5)]
    affine = lattice_for(shapes)
    assert np.array_equal(affine, lattice_for(shapes[::-1]))
    planes = apply(np.linalg.inv(affine), shapes[0].hull_mm)[:, 0]
    assert planes == pytest.approx(np.rint(planes), abs=1e-5)
    assert rasterise(shapes[0], affine).count * voxel_volume_mm3(affine) == pytest.approx(40 * 40 * 10, rel=0.01)
