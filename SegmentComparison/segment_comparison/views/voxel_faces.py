"""The outer faces of a segment's voxels as a mesh, and its smoothing for display."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from segment_comparison.geometry.outline import Outline
from segment_comparison.geometry.runs import STEPS, Runs, ranges, to_indices, union
from segment_comparison.geometry.types import Floats, Ints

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
        coherence = np.minimum(np.einsum("ij,ij->i", normals, normals) / _COHERENT_LENGTH**2, 1)[:, None]
        moves = ((filtered[:, :3] - start[:, :3]) * coherence).clip(-_FURTHEST_MOVE_VOXELS, _FURTHEST_MOVE_VOXELS)
        if flat_axis is not None:
            moves[:, flat_axis] = 0
        return exact - 0.5 + moves, (normals + np.square(1 - coherence) / 2 * start[:, 3:]).astype(float)


def exposed(outline: Outline) -> dict[tuple[int, int], Runs]:
    """By axis and sign, the voxels whose face in that direction is surface. Open cut faces are not."""
    voxels, faces = outline.voxels, {}
    for axis in range(3):
        for sign in (-1, 1) if axis != outline.frame.flat_axis else ():
            beyond = voxels.shifted(sign * STEPS[axis]) - voxels
            if outline.open_border or outline.within is not None:
                beyond -= outline.unseen(beyond, outline.open_border)
            faces[axis, sign] = beyond.shifted(-sign * STEPS[axis])
    return faces


def voxel_faces(faces: dict[tuple[int, int], Runs]) -> VoxelFaces:
    """Join faces, given as by `exposed`, at the corners that they share."""
    corners = union([runs.shifted(offset) for face, runs in faces.items() for offset in _corner_offsets(*face)])
    quads = [
        np.column_stack([positions_in(corners, runs.shifted(offset)) for offset in _corner_offsets(*face)])
        for face, runs in faces.items()
    ]
    outward = np.array([sign * np.eye(3)[axis] for axis, sign in faces]).repeat([len(q) for q in quads], axis=0)
    return VoxelFaces(corners, np.concatenate(quads), np.concatenate([runs.keys() for runs in faces.values()]), outward)


def positions_in(whole: Runs, part: Runs) -> Ints:
    """Where each key of a subset stands among the keys of the whole."""
    run = whole.starts.searchsorted(part.starts, side="right") - 1
    through_run = (whole.ends - whole.starts).cumsum()
    return ranges(through_run[run] - (whole.ends[run] - part.starts), part.ends - part.starts)


def unit_normals(directions: Floats, affine: Floats) -> Floats:
    """Normals in index space as unit normals in RAS. Where faces cancel, as at a pinch, the normal stays zero."""
    normals = directions @ np.linalg.inv(affine[:3, :3])
    return np.asarray(normals / np.maximum(np.sqrt(np.einsum("ij,ij->i", normals, normals)), 1e-30)[:, None])


def _corner_offsets(axis: int, sign: int) -> list[int]:
    first, second = STEPS[(axis + 1) % 3], STEPS[(axis + 2) % 3]
    around = [0, first, first + second, second]
    return [STEPS[axis] + offset for offset in around] if sign > 0 else around[::-1]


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
