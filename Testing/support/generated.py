"""Small inputs whose measures can be worked out by hand."""

import itertools

import numpy as np
from scipy.spatial import ConvexHull

from segment_comparison.geometry.grid import Grid
from segment_comparison.geometry.segmentation import Mask, Mesh, Segment, Segmentation
from segment_comparison.inputs.sources import from_label_array
from support.random_masks import encode_mask

IDENTITY = np.eye(4)


def box(where, shape=(40, 40, 40)):
    array = np.zeros(shape, np.uint8)
    array[where] = 1
    return array


def labelmap(array, affine=IDENTITY, source="labelmap"):
    return from_label_array(array, affine, source)


def named(**arrays):
    segments = tuple(Segment(Mask(encode_mask(array > 0), IDENTITY), name) for name, array in arrays.items())
    return Segmentation("named", segments, Grid(next(iter(arrays.values())).shape, IDENTITY))


def hull_mesh(points):
    points = np.array(points, float)
    return Mesh(points, ConvexHull(points).simplices.astype(np.int64))


def box_mesh(low, high):
    return hull_mesh(list(itertools.product((low, high), repeat=3)))
