"""A surface as the voxel corners between a segment and its outside, each with the area around it.

The areas are those of marching cubes in a cell of 2×2×2 voxel centres, whose code has bit `n` set for `CELL[n]`.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from segment_comparison.geometry.grid import Floats, Ints, translated
from segment_comparison.geometry.solid import Solid
from segment_comparison.geometry.surfaces.centres import Lanes, LatticeSurface
from segment_comparison.geometry.voxels.runs import STEPS, Runs, in_groups

Point = tuple[float, ...]
CELL = list(itertools.product((0, 1), repeat=3))
_MOST_TRIANGLES = 4
_GROUP_RUNS = 3000
_FLIPPED_BITS = np.array([[2, 1], [8, 4], [32, 16], [128, 64]], np.uint16)
"""For each of a cell's four rows, the bit of the voxel that a run reaches first, and then that of the other."""
# By axis, the bits of a cell's lower half, and how far above them those of its upper half are.
_HALVES = ((0b00001111, 4), (0b00110011, 2), (0b01010101, 1))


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


def touched_corners(voxels: Runs) -> Runs:
    """Every corner of these voxels."""
    for step in STEPS:
        voxels = voxels | voxels.shifted(step)
    return voxels


class CornerSurfaces:
    """Makes corner surfaces on one lattice. In 2D, areas are contour lengths times the slice's thickness."""

    def __init__(self, affine: Floats, flat_axis: int | None) -> None:
        self._areas_mm2 = cell_areas_mm2(affine)
        self._steps = [0 if axis == flat_axis else STEPS[axis] for axis in range(3)]
        self._affine = translated(affine, [-0.5 if step else 0.0 for step in self._steps])

    def of(self, solids: Sequence[Solid]) -> Iterator[LatticeSurface]:
        """Small solids lie side by side, and share the work. None may be empty."""
        waiting = iter(solids)
        for group in in_groups([solid.voxels for solid in solids], _GROUP_RUNS):
            lanes, own = Lanes(group), list(itertools.islice(waiting, len(group)))
            if any(solid.open_border or solid.within is not None for solid in own):
                unseen = [solid.unseen(self._grown(solid.voxels), solid.open_border) for solid in own]
                keys, codes = self._cells([lanes.joined(group), lanes.joined(unseen)])
                weights = self._cut_areas_mm2(codes & 255, codes >> 8)
            else:
                keys, codes = self._cells([lanes.joined(group)])
                weights = self._areas_mm2.take(codes)
            kept = (weights > 0).nonzero()[0]
            starts, ends = keys.take(kept), keys[1:].take(kept)
            weights, first = weights.take(kept).repeat(ends - starts), 0
            for samples in lanes.split(Runs.of_sorted(starts, ends)):
                yield LatticeSurface(samples, self._affine, weights[first : first + samples.count])
                first += samples.count

    def _cells(self, sets: Sequence[Runs]) -> tuple[Ints, Ints]:
        """The keys at which the cells' code changes, and the code between each key and the next: a byte per set.

        Corner i has the voxels i - 1 and i around it. In 2D, both halves of its cell are the one slice.
        """
        plane, row, column = self._steps
        pieces, flipped_bits = [], []
        for number, runs in enumerate(sets):
            # A run enters and leaves the two halves of a cell in turn, so these are in order already.
            edges = np.column_stack([runs.starts, runs.starts + column, runs.ends, runs.ends + column]).ravel()
            pieces += [edges + offset for offset in (plane + row, plane, row, 0)]
            flipped_bits.append(np.repeat(_FLIPPED_BITS << 8 * number, 2 * len(runs.starts), axis=0).ravel())
        keys = np.concatenate(pieces)
        order = keys.argsort(kind="stable")
        keys, codes = keys.take(order), np.bitwise_xor.accumulate(np.concatenate(flipped_bits).take(order))
        lasts = np.append((keys[1:] > keys[:-1]).nonzero()[0], len(keys) - 1)
        return keys.take(lasts), codes.take(lasts[:-1]).astype(np.int64)

    def _grown(self, voxels: Runs) -> Runs:
        for step in self._steps:
            voxels = voxels | voxels.shifted(step) | voxels.shifted(-step)
        return voxels

    def _cut_areas_mm2(self, inside: Ints, unseen: Ints) -> Floats:
        """Where half a cell is unseen, the surface runs straight on to the cut. Other cut cells hold none."""
        share = np.ones(len(inside))
        for lower, shift in _HALVES:
            for hidden, kept_from in ((lower, shift), (lower << shift, 0)):
                is_cut = unseen & hidden == hidden
                share[is_cut] /= 2
                for codes in (inside, unseen):
                    codes[is_cut] = (codes[is_cut] >> kept_from & lower) * (1 + (1 << shift))
        return np.asarray(self._areas_mm2.take(inside) * share * (unseen == 0))
