"""The outer faces of a segment's voxels. Corner `i` of the lattice lies at voxel index `i - 0.5`."""

import numpy as np

from segment_comparison.geometry.grid import Floats, Ints, apply, translated
from segment_comparison.geometry.segmentation import Mesh
from segment_comparison.geometry.solid import Solid
from segment_comparison.geometry.voxels.runs import STEPS, Runs, ranges, to_indices, union

Faces = dict[tuple[int, int], Runs]
"""By axis and sign, the voxels that show a face in that direction."""


def exposed(solid: Solid) -> Faces:
    """The faces that are surface. Open cut faces are not."""
    voxels, faces = solid.voxels, {}
    for axis in range(3):
        for sign in (-1, 1) if axis != solid.lattice.flat_axis else ():
            beyond = voxels.shifted(sign * STEPS[axis]) - voxels
            if solid.open_border or solid.within is not None:
                beyond -= solid.unseen(beyond, solid.open_border)
            faces[axis, sign] = beyond.shifted(-sign * STEPS[axis])
    return faces


def joined(faces: Faces) -> tuple[Runs, Ints]:
    """The faces' corners, and each face as four positions among their keys, anticlockwise from outside."""
    corners = union([runs.shifted(offset) for face, runs in faces.items() for offset in _corner_offsets(*face)])
    quads = [
        np.column_stack([positions_in(corners, runs.shifted(offset)) for offset in _corner_offsets(*face)])
        for face, runs in faces.items()
    ]
    return corners, np.concatenate(quads)


def halved(quads: Ints, affine: Floats) -> Ints:
    """Two triangles per face, anticlockwise from outside in the patient."""
    halves = [0, 1, 2, 0, 2, 3] if np.linalg.det(affine[:3, :3]) > 0 else [0, 2, 1, 0, 3, 2]
    return quads.take(halves, axis=1).reshape(-1, 3)


def face_mesh(solid: Solid) -> Mesh:
    """The staircase around the voxels."""
    corners, quads = joined(exposed(solid))
    affine = solid.lattice.affine
    return Mesh(apply(translated(affine, [-0.5] * 3), to_indices(corners.keys()).T), halved(quads, affine))


def positions_in(whole: Runs, part: Runs) -> Ints:
    """Where each key of a subset stands among the keys of the whole."""
    run = whole.starts.searchsorted(part.starts, side="right") - 1
    through_run = (whole.ends - whole.starts).cumsum()
    return ranges(through_run[run] - (whole.ends[run] - part.starts), part.ends - part.starts)


def _corner_offsets(axis: int, sign: int) -> list[int]:
    first, second = STEPS[(axis + 1) % 3], STEPS[(axis + 2) % 3]
    around = [0, first, first + second, second]
    return [STEPS[axis] + offset for offset in around] if sign > 0 else around[::-1]
