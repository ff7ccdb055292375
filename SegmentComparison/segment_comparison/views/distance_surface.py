"""One side's surface as triangles, with the table's distances on its vertices."""

import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from segment_comparison.geometry.distances.directed import LatticeDirected
from segment_comparison.geometry.distances.mesh import MeshDirected
from segment_comparison.geometry.grid import Floats, Ints, apply
from segment_comparison.geometry.meshes.triangles import area_vectors, dot, lengths
from segment_comparison.geometry.segmentation import Mesh
from segment_comparison.geometry.solid import Solid
from segment_comparison.geometry.surfaces.faces import Faces, exposed, halved, joined, positions_in
from segment_comparison.geometry.voxels.runs import STEPS, Runs, to_indices, union
from segment_comparison.measures.comparison import Comparison
from segment_comparison.views.sides import SideView, chosen_side, distances_of, farthest_in_groups, solid_of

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


@dataclass(frozen=True, eq=False)
class DistanceSurface(SideView):
    """`distances_mm` holds, for each vertex, the largest in size among the surface samples that touch it."""

    vertices_mm: Floats
    """(n, 3) in RAS."""
    faces: Ints
    """(m, 3) vertex numbers, anticlockwise from outside."""
    normals: Floats


def distance_surface(comparison: Comparison, side: str | None = None, signed: bool = True) -> DistanceSurface:
    """The surface of "reference" or "test"; by default the one with the larger directed Hausdorff distance.

    Only positions are smoothed, so the extreme value is the directed Hausdorff distance. In 2D it is the band of
    contour pixels.
    """
    side = chosen_side(comparison, side)
    directed, distances = comparison.directed[side].detailed, distances_of(comparison, side, signed)
    if isinstance(directed, LatticeDirected):
        mesh, normals, shown = _from_lattice(directed, solid_of(comparison, side))
    else:
        assert isinstance(directed, MeshDirected)
        mesh, normals, shown = _from_mesh(directed)
    unit = comparison.lattice.unit
    return DistanceSurface(
        comparison.name, side, signed, unit, distances[shown], mesh.vertices_mm, mesh.triangles, normals
    )


def _from_lattice(directed: LatticeDirected, solid: Solid) -> tuple[Mesh, Floats, Ints]:
    """The mesh, its normals, and the sample that each vertex shows."""
    affine, flat_axis = solid.lattice.affine, solid.lattice.flat_axis
    sides = exposed(solid)
    if flat_axis is not None:
        # A bare contour would be invisible when the image is seen face on.
        sides[flat_axis, -1] = sides[flat_axis, 1] = union(list(sides.values()))
    faces = voxel_faces(sides)
    positions, directions = faces.smoothed(flat_axis)
    if flat_axis is not None:
        # Lit as a flat band, or it would be black from the front.
        directions = np.outer(np.sign(positions[:, flat_axis] - positions[:, flat_axis].mean()), np.eye(3)[flat_axis])
    vertices_mm = apply(affine, positions)
    shown = _farthest_touching(directed, faces.corners, affine)
    if (shown < 0).any():
        from scipy.spatial import cKDTree

        shown[shown < 0] = cKDTree(directed.points_mm).query(vertices_mm[shown < 0])[1]
    mesh = Mesh(vertices_mm, halved(faces.quads, affine))
    return mesh, unit_normals(directions, affine), shown


def _farthest_touching(directed: LatticeDirected, corners: Runs, affine: Floats) -> Ints:
    """For each corner, the farthest of the samples that lie on it or at the centre of one of its voxels, or -1."""
    samples = directed.surface.samples
    first_sample = np.round(np.linalg.solve(affine, directed.surface.affine[:, 3])[:3] + 0.5, 3)
    nearest = [{int(np.floor(at)), int(np.ceil(at))} for at in first_sample]
    touched, touching = [], []
    for index in itertools.product(*nearest):
        offset = int(np.dot(index, STEPS))
        common = samples.shifted(offset) & corners
        touched.append(positions_in(corners, common))
        touching.append(positions_in(samples, common.shifted(-offset)))
    return farthest_in_groups(np.concatenate(touched), np.concatenate(touching), directed.distances_mm, corners.count)


def _from_mesh(directed: MeshDirected) -> tuple[Mesh, Floats, Ints]:
    """The farthest point, which is the last sample and has no area, shows on the vertex nearest to it."""
    used, numbers = np.unique(directed.mesh.triangles[:-1].ravel(), return_inverse=True)
    vertices_mm, triangles = directed.mesh.vertices_mm[used], numbers.reshape(-1, 3)
    corners = (vertices_mm - vertices_mm.mean(axis=0))[triangles]
    areas = area_vectors(corners)
    if np.vdot(corners[:, 0], areas) < 0:
        triangles, areas = triangles[:, ::-1], -areas
    sums = np.column_stack([np.bincount(triangles.ravel(), component.repeat(3)) for component in areas.T])
    touched = np.append(triangles, lengths(vertices_mm - directed.points_mm[-1]).argmin())
    shown = farthest_in_groups(touched, np.arange(len(touched)) // 3, directed.distances_mm, len(used))
    return Mesh(vertices_mm, triangles), unit_normals(np.asarray(sums, float), np.eye(4)), shown
