"""Hypothesis strategies for label arrays and lattices."""

import numpy as np
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from segment_comparison.geometry.voxels.encoding import encode_array
from segment_comparison.geometry.voxels.runs import Runs

seeds = st.integers(0, 2**32 - 1)
spacings = st.tuples(*[st.sampled_from([0.3, 0.5, 0.7265625, 1.0, 1.0, 1.3, 3.0, 5.0])] * 3)
solid_shapes = st.tuples(*[st.integers(2, 18)] * 3)
shapes = solid_shapes | st.tuples(st.just(1), st.integers(2, 40), st.integers(2, 40)).flatmap(st.permutations).map(
    tuple
)


def labels(shape, seed, count=1):
    """Boxes, balls and speckle, with labels from 1 to `count`."""
    random = np.random.default_rng(seed)
    array = np.zeros(shape, np.uint8)
    indices = np.moveaxis(np.indices(shape), 0, -1)
    for _ in range(random.integers(1, 4) * count):
        offsets = np.abs(indices - random.uniform(0, shape) + 0.5) / (random.uniform(0.1, 0.6, 3) * shape + 0.5)
        kind = random.integers(5)
        inside = offsets.max(axis=-1) <= 1 if kind % 2 else np.square(offsets).sum(axis=-1) <= 1
        array[inside & (random.random(shape) < (0.3 if kind == 4 else 1))] = random.integers(1, count + 1)
    return array


def affine(spacing, seed, shear=0.0):
    """Turned, mirrored and moved at random."""
    random = np.random.default_rng(seed)
    sheared = np.eye(3) + shear * np.triu(random.uniform(-1, 1, (3, 3)), 1)
    matrix = np.eye(4)
    matrix[:3, :3] = (
        Rotation.from_rotvec(random.normal(size=3)).as_matrix() @ sheared * spacing * random.choice([-1, 1], 3)
    )
    matrix[:3, 3] = random.uniform(-300, 300, 3)
    return matrix


def encode_mask(mask):
    return encode_array(mask).get(1, Runs.empty())
