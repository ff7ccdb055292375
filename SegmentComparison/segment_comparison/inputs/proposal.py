"""A first guess at a mapping, from where the segments lie. The user checks it: it never pairs anything by itself."""

import numpy as np

from segment_comparison.geometry.grid import apply
from segment_comparison.geometry.segmentation import Segmentation
from segment_comparison.geometry.shapes import Mask, Shape
from segment_comparison.geometry.types import Floats


def nearest_segments(first: Segmentation, second: Segmentation) -> dict[int, int]:
    """By position, the segments whose centres and extents are each other's nearest."""
    from scipy.spatial import KDTree

    filled = [[number for number, each in enumerate(side.segments) if each.shape] for side in (first, second)]
    if not all(filled):
        return {}
    one, other = (
        np.array([_place_mm(side.segments[number].shape) for number in numbers])
        for side, numbers in zip((first, second), filled, strict=True)
    )
    forward, backward = KDTree(other).query(one)[1], KDTree(one).query(other)[1]
    return {filled[0][own]: filled[1][nearest] for own, nearest in enumerate(forward) if backward[nearest] == own}


def _place_mm(shape: Shape) -> Floats:
    hull = shape.hull_mm
    centre = apply(shape.affine, shape.runs.centroid) if isinstance(shape, Mask) else hull.mean(axis=0)
    # The extent tells a body from the organ at its centre, but stray voxels change it, so it counts for less.
    return np.concatenate([centre, np.ptp(hull, axis=0) / 4])
