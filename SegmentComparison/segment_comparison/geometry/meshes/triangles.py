"""Geometry of triangles, and of the solids that closed meshes enclose."""

from collections.abc import Callable
from typing import Any

import numpy as np

from segment_comparison.geometry.grid import Bools, Floats, Ints
from segment_comparison.geometry.segmentation import Mesh
from segment_comparison.geometry.voxels.components import connected

ROUNDING_MM = 1e-9
"""A point this near to a surface lies on it."""
TRIANGLES_AT_ONCE = 6000
TURNS = np.array([[0, 1, 2], [1, 2, 0], [2, 0, 1]])
"""Each corner or axis, and then the other two in turn. For the voxel faces across an axis, those are u and v."""


def dot(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.einsum("...i,...i->...", first, second))


def lengths(vectors: Floats) -> Floats:
    return np.asarray(np.sqrt(dot(vectors, vectors)))


def cross(first: Floats, second: Floats) -> Floats:
    """Unlike NumPy's, it keeps the order in memory."""
    product = np.empty_like(first)
    for axis, one, other in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        np.subtract(first[..., one] * second[..., other], first[..., other] * second[..., one], out=product[..., axis])
    return product


def corners_of(mesh: Mesh) -> Floats:
    """(triangles, corners, 3). In memory the triangles are innermost, which makes arithmetic several times faster."""
    corners = np.empty((*mesh.triangles.shape, 3), order="F")
    for start in range(0, len(corners), TRIANGLES_AT_ONCE):
        some = np.s_[start : start + TRIANGLES_AT_ONCE]
        corners[some] = mesh.vertices_mm.take(mesh.triangles[some], axis=0)
    return corners


def per_triangle(mesh: Mesh, measure: Callable[[Floats], Floats]) -> Floats:
    """What `measure` makes of the corners, with the triangles as its last axis. A few at a time fit the cache."""
    starts = range(0, max(len(mesh.triangles), 1), TRIANGLES_AT_ONCE)
    parts = (Mesh(mesh.vertices_mm, mesh.triangles[start : start + TRIANGLES_AT_ONCE]) for start in starts)
    return np.concatenate([measure(corners_of(part)) for part in parts], axis=-1)


def area_vectors(corners: Floats) -> Floats:
    """Normals, each as long as its triangle's area."""
    return cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2


def edges_of(corners: Floats) -> Floats:
    """From each corner to the next."""
    edges = np.empty_like(corners)
    np.subtract(corners[:, 1:], corners[:, :-1], out=edges[:, :-1])
    np.subtract(corners[:, 0], corners[:, -1], out=edges[:, -1])
    return edges


def squared_distances(points: Floats, corners: Floats) -> Floats:
    """From each point to its own polygon, which must be flat and convex."""
    to_edges, to_plane, is_above = _approaches(points, corners)
    return np.where(is_above, dot(to_plane, to_plane), dot(to_edges, to_edges).min(axis=1))


def closest_points(points: Floats, corners: Floats) -> Floats:
    """For each point, the closest point of its own polygon."""
    to_edges, to_plane, is_above = _approaches(points, corners)
    to_nearest_edge = to_edges[np.arange(len(points)), dot(to_edges, to_edges).argmin(axis=1)]
    return np.asarray(points + np.where(is_above[:, None], to_plane, to_nearest_edge))


def _approaches(points: Floats, corners: Floats) -> tuple[Floats, Floats, Bools]:
    """The shortest ways to each edge and to the plane, and whether the latter ends in the polygon."""
    edges, from_corners = edges_of(corners), points[:, None] - corners
    diagonal = corners[:, 2] - corners[:, 0]
    normals = cross(diagonal, corners[:, -1] - corners[:, 1])
    is_above = dot(cross(edges, from_corners), normals[:, None]).min(axis=1) >= 0
    # Cutting contours leaves slivers whose normal is all rounding, and trapezoids with a side of no length.
    sizes = dot(normals, normals)
    is_above &= sizes > 1e-24 * np.square(dot(diagonal, diagonal))
    normals *= -(dot(from_corners[:, 0], normals) / (sizes + 1e-100))[:, None]
    edges *= (dot(from_corners, edges) / (dot(edges, edges) + 1e-100)).clip(0, 1)[..., None]
    edges -= from_corners
    return edges, normals, is_above


def bisected(mesh: Mesh) -> Mesh:
    """Every triangle cut in two across its longest edge. New vertices follow the old ones."""
    middles_mm, halves = _halves(mesh, _edge_lengths_mm(mesh))
    return Mesh(np.concatenate([mesh.vertices_mm, middles_mm]), halves)


def subdivided(mesh: Mesh, longest_edge_mm: float, edges_mm: Floats | None = None) -> Mesh:
    """The same surface with no edge longer than this. `edges_mm` are its edges' lengths, (3, n), if they are known."""
    finished: list[Ints] = []
    vertices_mm = mesh.vertices_mm
    edges_mm = _edge_lengths_mm(mesh) if edges_mm is None else edges_mm
    while True:
        is_long = edges_mm.max(axis=0) > longest_edge_mm
        if not is_long.any():
            return Mesh(mesh.vertices_mm, np.concatenate([*finished, mesh.triangles])) if finished else mesh
        finished.append(mesh.triangles.compress(~is_long, axis=0))
        long = Mesh(mesh.vertices_mm, mesh.triangles.compress(is_long, axis=0))
        middles_mm, halves = _halves(long, edges_mm.compress(is_long, axis=1))
        count, needed = len(mesh.vertices_mm), len(mesh.vertices_mm) + len(middles_mm)
        if needed > len(vertices_mm):  # Room for more spares a large mesh being copied in every round.
            vertices_mm = np.empty((needed + needed // 4, 3))
            vertices_mm[:count] = mesh.vertices_mm
        vertices_mm[count:needed] = middles_mm
        mesh = Mesh(vertices_mm[:needed], halves)
        edges_mm = _edge_lengths_mm(mesh)


def _halves(mesh: Mesh, edges_mm: Floats) -> tuple[Floats, Ints]:
    """The middles of the longest edges, which are numbered after the vertices, and the halves of the triangles."""
    one, two, three = edges_mm
    longest, rows = np.where(three > np.maximum(one, two), 2, two > one), np.arange(0, mesh.triangles.size, 3)
    first, second, apex = (mesh.triangles.take(rows + turn.take(longest)) for turn in TURNS)
    count = len(mesh.vertices_mm)
    cut, middle = np.unique(np.minimum(first, second) * count + np.maximum(first, second), return_inverse=True)
    starts_mm, ends_mm = (mesh.vertices_mm.take(each, axis=0) for each in np.divmod(cut, count))
    halves = np.column_stack([first, middle + count, apex, middle + count, second, apex]).reshape(-1, 3)
    return (starts_mm + ends_mm) / 2, halves


def _edge_lengths_mm(mesh: Mesh) -> Floats:
    return per_triangle(mesh, lambda corners: lengths(edges_of(corners)).T)


def polydata_of(points_mm: Floats, triangles: Ints | None = None) -> Any:
    from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray
    from vtkmodules.vtkCommonCore import vtkPoints
    from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData

    points, polydata = vtkPoints(), vtkPolyData()
    points.SetData(numpy_to_vtk(np.ascontiguousarray(points_mm, float), deep=True))
    polydata.SetPoints(points)
    if triangles is not None:
        cells = vtkCellArray()
        cells.SetData(3, numpy_to_vtkIdTypeArray(np.ascontiguousarray(triangles, np.int64).ravel(), deep=True))
        polydata.SetPolys(cells)
    return polydata


def encloses(mesh: Mesh, points_mm: Floats) -> Bools:
    """Whether rays from each point cross the surface an odd number of times."""
    from vtkmodules.util.numpy_support import vtk_to_numpy
    from vtkmodules.vtkFiltersModeling import vtkSelectEnclosedPoints

    selection = vtkSelectEnclosedPoints()
    selection.SetInputData(polydata_of(points_mm))
    selection.SetSurfaceData(polydata_of(mesh.vertices_mm, mesh.triangles))
    selection.SetTolerance(1e-9)
    selection.Update()
    return np.asarray(vtk_to_numpy(selection.GetOutput().GetPointData().GetArray("SelectedPoints")) > 0)


def volume_and_centroid(mesh: Mesh) -> tuple[float, Floats]:
    """Exact, in mm³ and RAS mm: the sum over the tetrahedra that the triangles form with one point."""
    apex = mesh.vertices_mm[mesh.triangles[0, 0]]

    def tetrahedra(corners: Floats) -> Floats:
        corners -= apex
        return np.vstack([dot(corners[:, 0], area_vectors(corners)) / 3, corners.sum(axis=1).T])

    found = per_triangle(mesh, tetrahedra)
    volumes, corner_sums = found[0] * _outwardness(mesh), found[1:]
    volume = float(volumes.sum())
    return abs(volume), apex + (dot(corner_sums, volumes) / (4 * volume) if volume else corner_sums.mean(axis=1) / 3)


def _outwardness(mesh: Mesh) -> Floats:
    """1 or -1 per triangle, such that all normals point to the same side of the surface."""
    patches, turns = _patches(mesh)
    if not patches.any():
        return turns
    corners = corners_of(mesh)
    normals = area_vectors(corners) * turns[:, None]
    areas = lengths(normals)
    by_size = np.argsort(-areas, kind="stable")
    largest = by_size[np.unique(patches[by_size], return_index=True)[1]]
    just_off = corners[largest].mean(axis=1) + 1e-3 * normals[largest] / np.sqrt(areas[largest, None] + 1e-30)
    return np.asarray(np.where(encloses(mesh, just_off), -1.0, 1.0)[patches] * turns)


def _patches(mesh: Mesh) -> tuple[Ints, Floats]:
    """Numbers the groups of triangles that hang together, and gives each triangle the 1 or -1 that winds them alike.

    Neighbours that are wound alike run along their shared edge in opposite ways.
    """
    edges, first, _ = mesh.edges
    order = edges.argsort()
    is_same = np.concatenate([[False], np.diff(edges.take(order)) == 0, [False]])
    starts = (is_same[1:-1] & ~is_same[:-2] & ~is_same[2:]).nonzero()[0]  # of the edges that exactly two share
    one, other = order.take(starts), order.take(starts + 1)
    agree = first.take(one) != first.take(other)
    alike = connected(len(mesh.triangles), one[agree] // 3, other[agree] // 3)
    # Each such group has two sides, and its front goes on in the back of a neighbour that is wound the other way.
    count, one, other = alike.max() + 1, alike[one[~agree] // 3], alike[other[~agree] // 3]
    front, back = connected(2 * count, np.append(one, one + count), np.append(other + count, other)).reshape(2, -1)
    return np.unique(np.minimum(front, back), return_inverse=True)[1][alike], np.where(front <= back, 1.0, -1.0)[alike]
