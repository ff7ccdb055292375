"""One side's surface as triangles, with the table's distances on its vertices."""

import itertools
from dataclasses import dataclass

import numpy as np

from segment_comparison.geometry.distances.directed import LatticeDirected
from segment_comparison.geometry.distances.mesh import MeshDirected
from segment_comparison.geometry.grid import apply
from segment_comparison.geometry.meshes.triangles import area_vectors, lengths
from segment_comparison.geometry.outline import Outline
from segment_comparison.geometry.shapes import Mesh
from segment_comparison.geometry.surfaces.faces import exposed, halved, positions_in
from segment_comparison.geometry.types import Floats, Ints
from segment_comparison.geometry.voxels.runs import STEPS, Runs, union
from segment_comparison.measures.comparison import Comparison
from segment_comparison.views.sides import (
    SideView,
    chosen_side,
    distances_of,
    farthest_in_groups,
    length_unit,
    outline_of,
)
from segment_comparison.views.voxel_faces import unit_normals, voxel_faces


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
    directed, distances = comparison.directed[side], distances_of(comparison, side, signed)
    if isinstance(directed, LatticeDirected):
        mesh, normals, shown = _from_lattice(directed, outline_of(comparison, side))
    else:
        assert isinstance(directed, MeshDirected)
        mesh, normals, shown = _from_mesh(directed)
    unit = length_unit(comparison)
    return DistanceSurface(
        comparison.name, side, signed, unit, distances[shown], mesh.vertices_mm, mesh.triangles, normals
    )


def _from_lattice(directed: LatticeDirected, outline: Outline) -> tuple[Mesh, Floats, Ints]:
    """The mesh, its normals, and the sample that each vertex shows."""
    affine, flat_axis = outline.frame.affine, outline.frame.flat_axis
    sides = exposed(outline)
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
