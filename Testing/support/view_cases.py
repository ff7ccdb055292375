"""Small pairs for the tests of views, figures and reports."""

import numpy as np
from hypothesis import strategies as st

from segment_comparison import compare
from segment_comparison.geometry.grid import Grid
from segment_comparison.geometry.segmentation import Mask, Mesh, Segment, Segmentation
from support.random_masks import encode_mask

TURNED = np.array([[0.8, -1.2, 0, 5], [0.6, 1.6, 0, -70], [0, 0, -3, 900], [0, 0, 0, 1]])
SHEARED = np.array([[1, 0.4, 0, 0], [0, 1, 0.3, 2], [0, 0, 1.5, 0], [0, 0, 0, 1]])


def segmentation(masks, affine=None, source="labels", calibrated=True):
    """Of one mask or of named masks. Without an affine, an index is an RAS position."""
    affine = np.eye(4) if affine is None else affine
    named = masks if isinstance(masks, dict) else {"organ": masks}
    segments = tuple(Segment(Mask(encode_mask(mask), affine), name) for name, mask in named.items())
    return Segmentation(source, segments, Grid(next(iter(named.values())).shape, affine), calibrated)


def comparison_of(reference, test, affine=None, calibrated=True, **options):
    sides = (segmentation(masks, affine, calibrated=calibrated) for masks in (reference, test))
    return compare(*sides, **options).comparisons[0]


def box(shape, *slices):
    mask = np.zeros(shape, bool)
    mask[slices] = True
    return mask


def ball(shape, radius, centre=None):
    centre = (np.array(shape) - 1) / 2 if centre is None else centre
    return np.square(np.moveaxis(np.indices(shape), 0, -1) - centre).sum(axis=-1) <= radius**2


def bump_and_notch():
    """A 20 mm cube. The test has a 4 × 4 bump, 6 high, towards S, and a 10 × 10 notch, 4 deep, from the right."""
    shape = (30, 30, 34)
    reference = box(shape, *np.s_[4:24, 4:24, 4:24])
    return reference, (reference | box(shape, *np.s_[8:12, 12:16, 24:30])) & ~box(shape, *np.s_[20:24, 9:19, 9:19])


def octahedron(radii, faces=slice(None)):
    """A mesh input; open if only some of its eight faces are taken."""
    vertices = np.concatenate([np.diag(radii), -np.diag(radii)]).astype(float)
    triangles = np.array([[0, 1, 2], [1, 3, 2], [3, 4, 2], [4, 0, 2], [1, 0, 5], [3, 1, 5], [4, 3, 5], [0, 4, 5]])
    return Segmentation("mesh", (Segment(Mesh(vertices, triangles[faces]), "organ"),))


@st.composite
def comparisons(draw, conventions=("standard", "slicerrt", "deepmind", "mesh")):
    """Noisy blobs that may touch the border, in 2D or 3D, on straight, left-handed oblique or sheared grids."""
    shape = draw(st.sampled_from([(4, 5, 4), (3, 4, 6), (1, 7, 6), (6, 1, 6), (6, 5, 1)]))
    convention = draw(st.sampled_from(conventions))
    affine = draw(st.sampled_from([np.eye(4), TURNED, SHEARED]))
    random = np.random.default_rng(draw(st.integers(0, 10**6)))
    masks = random.random((2, *shape)) < draw(st.sampled_from([0.05, 0.4, 0.8]))
    for mask in masks:
        mask.flat[random.choice(mask.size, 2, replace=False)] = True, False
    return comparison_of(*masks, affine, convention=convention, border=draw(st.sampled_from(["closed", "open"])))
