import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import Grid, apply
from segment_comparison.geometry.segmentation import Contours, Mask, Mesh, Segment, Segmentation
from segment_comparison.geometry.voxels.runs import Runs
from segment_comparison.geometry.warp import warped, warped_segmentation
from support.random_masks import encode_mask

CUBE = Mask(Runs.box(np.zeros(3, int), np.full(3, 3)), np.eye(4))


def bend(sign, shift=0.0):
    """A shear along a sine, which keeps volumes and has an exact inverse."""
    return lambda points: points + sign * np.outer(shift + 4 * np.sin(points[:, 1] / 3), [1, 0, 0])


@given(st.integers(0, 10**6))
def test_masks_on_oblique_lattices_agree_with_a_look_up_of_every_centre(seed):
    random = np.random.default_rng(seed)
    array, affine = random.random((5, 6, 4)) < random.choice([0.5, 0.95]), np.eye(4)
    affine[:3, :3] = Rotation.random(random_state=seed).as_matrix() * random.uniform(1, 2, 3)
    result = warped(Mask(encode_mask(array), affine), bend(1, 3), bend(-1, 3))
    indices = np.argwhere(np.ones((25, 25, 25))) - 10
    source = apply(np.linalg.inv(affine), bend(-1, 3)(apply(affine, indices)))
    expected = np.pad(array, 30)[tuple(np.rint(source).astype(int).T + 30)]
    is_clear = (np.abs(source % 1 - 0.5) > 0.01).all(axis=1)
    found = result.runs.to_array(np.full(3, -10), np.full(3, 14)).ravel()
    assert found.sum() == result.runs.count
    assert np.array_equal(found[is_clear], expected[is_clear])


def test_a_magnified_mask_is_not_clipped():
    assert warped(CUBE, lambda points: points * 11, lambda points: points / 11).runs.count == 44**3


def test_a_large_hollow_mask_keeps_its_inside_and_its_cavity():
    hollow = Runs.box(np.zeros(3, int), np.full(3, 39)) - Runs.box(np.full(3, 10), np.full(3, 29))
    assert warped(Mask(hollow, np.eye(4)[[2, 1, 0, 3]]), bend(1), bend(-1)).runs.count == 40**3 - 20**3
    assert warped(Mask(hollow, np.eye(4)), bend(1), bend(-1)).runs.count == 40**3 - 20**3


def test_a_shift_by_half_a_voxel_keeps_every_voxel():
    assert warped(CUBE, lambda points: points + 0.5, lambda points: points - 0.5).runs.count == 64


def test_meshes_move_and_contours_keep_their_volume():
    mesh = Mesh(np.eye(3), np.array([[0, 1, 2]]))
    assert np.array_equal(warped(mesh, bend(1), bend(-1)).vertices_mm, bend(1)(np.eye(3)))
    contours = Contours(tuple(np.array([(0, 0, z), (8, 0, z), (8, 8, z), (0, 8, z)], float) for z in range(3)))
    assert warped(contours, bend(1), bend(-1), np.eye(4)).runs.count == 8 * 8 * 3


def test_the_full_grid_follows_a_large_shift():
    segmentation = Segmentation("node", (Segment(CUBE),), Grid((5, 6, 7), np.eye(4)))
    moved = warped_segmentation(segmentation, lambda points: points + 300, lambda points: points - 300)
    assert "resampled" in moved.notes[0]
    assert moved.grid.shape == (5, 6, 7)
    assert moved.grid.affine[:3, 3].tolist() == [300] * 3
    assert moved.segments[0].shape.runs.bounds[0].tolist() == [300] * 3


@pytest.mark.parametrize(("factor", "message"), [(np.nan, "node: .* not defined"), (1e5, "node: .* past the limit")])
def test_a_broken_transform_is_refused(factor, message):
    with pytest.raises(InputError, match=message):
        warped_segmentation(Segmentation("node", (Segment(CUBE),)), lambda p: p * factor, lambda p: p / factor)
