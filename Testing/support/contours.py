"""Generated contours, and the plain rule for what a polygon encloses."""

import numpy as np

from segment_comparison.geometry.contours.thickness import with_thickness
from segment_comparison.geometry.segmentation import Contours, Segment

UNEVEN = (0, 3, 6, 9, 12, 18, 21, 24, 27, 33, 36, 39, 45, 48, 51, 54)
"""The heights of a CT from which three slices are missing."""


def square(low, high, z):
    return np.array([(low, low, z), (high, low, z), (high, high, z), (low, high, z)], float)


def circle(radius, z, centre=(0, 0), corners=180):
    angles = np.arange(corners) * 2 * np.pi / corners
    return np.column_stack(
        [radius * np.cos(angles) + centre[0], radius * np.sin(angles) + centre[1], np.full(corners, z)]
    )


def stack(*polygons, **options):
    """As thick as they show by themselves."""
    return with_thickness([Segment(Contours(polygons, **options))])[0].shape


def in_polygon(points, corners):
    """Whether a ray from each point crosses an odd number of edges."""
    x, y = points[:, :2].T
    inside = np.zeros(len(points), bool)
    for (x0, y0), (x1, y1) in zip(corners[:, :2], np.roll(corners[:, :2], 1, axis=0), strict=True):
        if y0 != y1:
            inside ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0))
    return inside
