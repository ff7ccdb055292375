"""Meshes whose measures can be worked out by hand."""

import itertools

import numpy as np
from scipy.spatial import ConvexHull

from segment_comparison.geometry.segmentation import Mesh, Segment, Segmentation


def hull(points):
    """The convex hull, with its triangles wound either way."""
    points = np.asarray(points, float)
    return Mesh(points, ConvexHull(points).simplices.astype(np.int64))


def box(low, high):
    """Twelve triangles."""
    return hull(list(itertools.product(*zip(np.broadcast_to(low, 3), np.broadcast_to(high, 3), strict=True))))


def sphere(radius_mm, points=3000):
    heights = (np.arange(points) + 0.5) / points * 2 - 1
    turns, rings = np.arange(points) * np.pi * (3 - 5**0.5), np.sqrt(1 - heights**2)
    return hull(radius_mm * np.column_stack([rings * np.cos(turns), rings * np.sin(turns), heights]))


def together(first, second):
    triangles = np.concatenate([first.triangles, second.triangles + len(first.vertices_mm)])
    return Mesh(np.concatenate([first.vertices_mm, second.vertices_mm]), triangles)


def model(mesh, source="model"):
    return Segmentation(source, (Segment(mesh, "mesh"),))


def to_triangles_mm(points, mesh):
    """The least over the three edges and, where the foot of the perpendicular lies within them, the plane."""
    a, b, c = mesh.vertices_mm[mesh.triangles].swapaxes(0, 1)
    inverses = np.linalg.inv(np.stack([b - a, c - a, normals := np.cross(b - a, c - a)], axis=2))
    found = []
    for point in points:
        u, v, height = np.einsum("nij,nj->in", inverses, point - a)
        options = [np.where((u >= 0) & (v >= 0) & (u + v <= 1), abs(height) * np.linalg.norm(normals, axis=1), np.inf)]
        for start, edge in ((a, b - a), (b, c - b), (c, a - c)):
            along = (((point - start) * edge).sum(axis=1) / (edge**2).sum(axis=1)).clip(0, 1)
            options.append(np.linalg.norm(start + along[:, None] * edge - point, axis=1))
        found.append(np.min(options))
    return np.array(found)
