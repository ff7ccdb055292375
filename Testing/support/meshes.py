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
