"""A dense map of the distance to the nearest target along one axis, which two of the searches start from."""

import numpy as np
from numpy.typing import NDArray

from segment_comparison.geometry.types import Floats, Ints

BEYOND = 254
"""Stands for this many voxels or more."""
MAX_MAP_VOXELS = 48_000_000


def swept(target_addresses: Ints, planes: int, plane_size: int) -> NDArray[np.uint8]:
    """Voxels from each place to the nearest target in the same place of another plane, as (planes, plane_size)."""
    steps = np.full((planes, plane_size), BEYOND, np.uint8)
    steps.ravel()[target_addresses] = 0
    one, farther = np.ones(plane_size, np.uint8), np.empty(plane_size, np.uint8)
    rows = list(steps)
    for order in (rows, rows[::-1]):
        for previous, current in zip(order, order[1:], strict=False):  # noqa: RUF007
            np.add(previous, one, farther)
            np.minimum(current, farther, out=current)
    return steps


def squares_mm2(spacing_mm: float) -> Floats:
    """The squared length of each value in a swept map."""
    squares: Floats = np.square(np.arange(256) * spacing_mm)
    squares[BEYOND:] = np.inf
    return squares
