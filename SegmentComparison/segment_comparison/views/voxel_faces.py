"""Smoothing the staircase of voxel faces, for display and for areas."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from segment_comparison.geometry.meshes.triangles import dot, lengths
from segment_comparison.geometry.surfaces.faces import Faces, joined
from segment_comparison.geometry.types import Floats, Ints
from segment_comparison.geometry.voxels.runs import Runs, to_indices

_FILTER_DEGREE = 7
_FURTHEST_MOVE_VOXELS = 0.49
# Averaged unit normals are at least 0.58 long on a staircase, and cancel only around small or thin parts.
_COHERENT_LENGTH = 0.5


@dataclass(frozen=True, eq=False)
class VoxelFaces:
    """Quadrilaterals in index space, anticlockwise from outside. Corner `i` lies at voxel index `i - 0.5`."""

    corners: Runs
    quads: Ints
    """(m, 4) positions among the corners' keys."""
    voxel_keys: Ints
    """The voxel behind each face."""
    outward: Floats
    """(m, 3): the step from that voxel through the face."""

    @cached_property
    def _incidence(self) -> Any:
        from scipy.sparse import csr_array

        entries = self.quads.size
        layout = self.quads.ravel().astype(np.int32), np.arange(0, entries + 1, 4, dtype=np.int32)
        return csr_array((np.ones(entries, np.float32), *layout), shape=(len(self.quads), self.corners.count))

    def smoothed(self, flat_axis: int | None) -> tuple[Floats, Floats]:
        """The corners' positions and outward directions, in index space, with the staircase filtered out.

        No corner moves by half a voxel. Stray voxels and thin parts, which filtering would shrink, keep their shape.
        """
        incidence = self._incidence
        per_face = 1 / np.bincount(self.quads.ravel()).astype(np.float32)[:, None]
        exact = to_indices(self.corners.keys()).T
        start = np.empty((len(exact), 6), np.float32)
        start[:, :3] = exact - exact[0]
        start[:, 3:] = incidence.T @ self.outward.astype(np.float32) * per_face
        filtered = _low_pass(start, incidence, per_face)
        normals = filtered[:, 3:]
        coherence = np.minimum(dot(normals, normals) / _COHERENT_LENGTH**2, 1)[:, None]
        moves = ((filtered[:, :3] - start[:, :3]) * coherence).clip(-_FURTHEST_MOVE_VOXELS, _FURTHEST_MOVE_VOXELS)
        if flat_axis is not None:
            moves[:, flat_axis] = 0
        return exact - 0.5 + moves, (normals + np.square(1 - coherence) / 2 * start[:, 3:]).astype(float)


def voxel_faces(faces: Faces) -> VoxelFaces:
    voxel_keys = [runs.keys() for runs in faces.values()]
    outward = np.array([sign * np.eye(3)[axis] for axis, sign in faces]).repeat(list(map(len, voxel_keys)), axis=0)
    return VoxelFaces(*joined(faces), np.concatenate(voxel_keys), outward)


def unit_normals(directions: Floats, affine: Floats) -> Floats:
    """Normals in index space as unit normals in RAS. Where faces cancel, as at a pinch, the normal stays zero."""
    normals = directions @ np.linalg.inv(affine[:3, :3])
    return np.asarray(normals / np.maximum(lengths(normals), 1e-30)[:, None])


def _low_pass(values: Any, incidence: Any, per_face: Any) -> Any:
    """A Chebyshev polynomial of the average over neighbouring faces, flat at frequency 0 so that it keeps volume."""
    orders = np.arange(_FILTER_DEGREE + 1)
    window = np.where(orders, 2, 1) * np.cos(np.pi / 2 * orders / (_FILTER_DEGREE + 1))
    # Zero second moment: a sphere is not shrunk, as it would be by plain averaging.
    weights = window * (1 - orders**2 * (window @ orders**2) / (window @ orders**4))
    weights = (weights / weights.sum()).astype(np.float32)
    spread = incidence.T
    spread.data = per_face[spread.indices, 0]
    previous, current = values, spread @ (incidence @ values) / 2 - values
    total = weights[0] * previous + weights[1] * current
    for weight in weights[2:]:
        following = spread @ (incidence @ current)
        following -= current
        following -= current
        following -= previous
        previous, current = current, following
        total += weight * current
    return total
