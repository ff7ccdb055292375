"""The area of surface in a cell of 2×2×2 voxel centres, for each of the 256 ways to fill it.

Bit `n` of a cell's code says whether the voxel at `CELL[n]` belongs to the segment. The surface is that of marching
cubes: it passes through the middle of each edge that leaves the segment.
"""

import itertools
import math
from collections.abc import Iterator
from functools import cache

import numpy as np

from segment_comparison.geometry.types import Floats

Point = tuple[float, ...]
CELL = list(itertools.product((0, 1), repeat=3))
_MOST_TRIANGLES = 4


def cell_areas_mm2(affine: Floats) -> Floats:
    """By code, on the given lattice."""
    axes = affine[:3, :3].T
    face_vectors = np.cross(axes[[1, 2, 0]], axes[[2, 0, 1]])
    return np.asarray(np.linalg.norm(_area_vectors() @ face_vectors, axis=2).sum(axis=1))


@cache
def _area_vectors() -> Floats:
    """(256, 4, 3): each triangle's normal in a unit cell, as long as its area."""
    table = np.zeros((256, _MOST_TRIANGLES, 3))
    for code in range(1, 255):
        inside = [bit for bit in range(8) if code >> bit & 1]
        if len(inside) > 4:
            continue
        vectors = [vector for group in _groups(inside) for vector in _largest_triangulation(_rim(group))]
        table[code, : len(vectors)] = vectors
        if len(inside) < 4:
            table[255 - code] = table[code]
    return table


def _neighbours(bit: int) -> tuple[int, int, int]:
    return bit ^ 1, bit ^ 2, bit ^ 4


def _groups(inside: list[int]) -> Iterator[list[int]]:
    """The voxels, split into those that the cell's edges connect."""
    remaining = set(inside)
    while remaining:
        group = [remaining.pop()]
        for bit in group:
            reached = remaining.intersection(_neighbours(bit))
            remaining -= reached
            group += reached
        yield group


def _rim(group: list[int]) -> list[Point]:
    """The middles of the edges that leave the group, in order: each shares a face of the cell with the next."""
    leaving = [(bit, other) for bit in group for other in _neighbours(bit) if other not in group]
    middles = [tuple((a + b) / 2 for a, b in zip(CELL[bit], CELL[other], strict=True)) for bit, other in leaving]
    rim = [middles.pop()]
    while middles:
        rim.append(next(point for point in middles if any(a == b != 0.5 for a, b in zip(point, rim[-1], strict=True))))
        middles.remove(rim[-1])
    return rim


def _largest_triangulation(rim: list[Point]) -> list[Point]:
    """A rim that is not flat can be spanned in several ways. The largest gives surface-distance's areas."""
    if len(rim) < 3:
        return []
    ways = (
        [
            _area_vector(rim[0], rim[apex], rim[-1]),
            *_largest_triangulation(rim[: apex + 1]),
            *_largest_triangulation(rim[apex:]),
        ]
        for apex in range(1, len(rim) - 1)
    )
    return max(ways, key=lambda vectors: sum(itertools.starmap(math.hypot, vectors)))


@cache
def _area_vector(first: Point, second: Point, third: Point) -> Point:
    (a, b, c), (d, e, f) = ([to - at for to, at in zip(point, first, strict=True)] for point in (second, third))
    return (b * f - c * e) / 2, (c * d - a * f) / 2, (a * e - b * d) / 2
