"""Arithmetic on triangles. `corners` is always (n, 3 corners, 3 coordinates)."""

import numpy as np

from segment_comparison.geometry.shapes import Mesh
from segment_comparison.geometry.types import Floats


def dot(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.einsum("...i,...i->...", first, second))


def lengths(vectors: Floats) -> Floats:
    return np.asarray(np.sqrt(dot(vectors, vectors)))


def corners_of(mesh: Mesh) -> Floats:
    return mesh.vertices_mm[mesh.triangles]


def area_vectors(corners: Floats) -> Floats:
    """Normals, each as long as its triangle's area."""
    return np.asarray(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2, float)


def edges_of(corners: Floats) -> Floats:
    """From each corner to the next."""
    return corners[:, [1, 2, 0]] - corners


def closest_points(points: Floats, corners: Floats) -> Floats:
    """For each point, the closest point of its own triangle, which must have an area."""
    edges, normals = edges_of(corners), area_vectors(corners)
    from_corners = points[:, None] - corners
    along = (dot(from_corners, edges) / dot(edges, edges)).clip(0, 1)
    to_edges = along[..., None] * edges - from_corners
    to_nearest_edge = to_edges[np.arange(len(points)), dot(to_edges, to_edges).argmin(axis=1)]
    to_plane = -normals * (dot(from_corners[:, 0], normals) / dot(normals, normals))[:, None]
    is_above = dot(np.cross(edges, from_corners), normals[:, None]).min(axis=1, keepdims=True) >= 0
    return np.asarray(points + np.where(is_above, to_plane, to_nearest_edge))


def bisected(mesh: Mesh) -> Mesh:
    """Every triangle cut in two across its longest edge. New vertices follow the old ones."""
    longest = lengths(edges_of(corners_of(mesh))).argmax(axis=1)
    first, second, apex = np.take_along_axis(mesh.triangles, (longest[:, None] + np.arange(3)) % 3, axis=1).T
    count = len(mesh.vertices_mm)
    cut, middle = np.unique(np.minimum(first, second) * count + np.maximum(first, second), return_inverse=True)
    middles_mm = (mesh.vertices_mm[cut // count] + mesh.vertices_mm[cut % count]) / 2
    halves = np.column_stack([first, middle + count, apex, middle + count, second, apex]).reshape(-1, 3)
    return Mesh(np.concatenate([mesh.vertices_mm, middles_mm]), halves)


def subdivided(mesh: Mesh, longest_edge_mm: float) -> Mesh:
    """The same surface with no edge longer than this."""
    finished = []
    while True:
        is_long = lengths(edges_of(corners_of(mesh))).max(axis=1) > longest_edge_mm
        finished.append(mesh.triangles[~is_long])
        if not is_long.any():
            return Mesh(mesh.vertices_mm, np.concatenate(finished))
        mesh = bisected(Mesh(mesh.vertices_mm, mesh.triangles[is_long]))
