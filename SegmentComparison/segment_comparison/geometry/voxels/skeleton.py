"""The centreline of a set of voxels, by thinning that keeps its parts, loops and cavities."""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from segment_comparison.geometry.grid import Bools, Ints
from segment_comparison.geometry.voxels.runs import Runs, ranges, to_indices, to_keys

# A voxel's neighbourhood is a number, whose bit n stands for the neighbour at _AROUND[n].
_AROUND = np.array(list(itertools.product((-1, 0, 1), repeat=3)))
_STEPS_AWAY = np.abs(_AROUND).sum(axis=1)


def _bits(chosen: Bools) -> int:
    return sum(1 << int(bit) for bit in np.flatnonzero(chosen))


_FACES, _FACES_AND_EDGES = _bits(_STEPS_AWAY == 1), _bits((_STEPS_AWAY == 1) | (_STEPS_AWAY == 2))
_MOVES = [(3 ** (2 - axis), _bits(_AROUND[:, axis] < 1), _bits(_AROUND[:, axis] > -1)) for axis in range(3)]
_CENTRE, _ROW_SHIFTS = _bits(_STEPS_AWAY == 0), np.arange(0, 27, 3, dtype=np.int32)[:, None]
_SLOT_BITS, _SCATTER = 20, np.uint32(2654435761)
_answers = np.zeros(1 << _SLOT_BITS, np.int32)
"""A hash table of the neighbourhoods that were met last: twice the code, plus 1 if it is simple."""


def skeleton(voxels: Runs, flat_axis: int | None) -> Runs:
    """Peels the `voxels` from each side in turn until lines are left. With a `flat_axis`, they are a 2D shape.

    The result depends on the order of the axes and on the parity of the indices, which `own_frames` settles.
    """
    box = _Box(voxels)
    sides = [(axis, sign * int(box.strides[axis])) for axis in range(3) if axis != flat_axis for sign in (-1, 1)]
    exposed = {step: [box.addresses.compress(~box.holds(box.addresses + step))] for _, step in sides}
    is_thinner = True
    while is_thinner:
        is_thinner = False
        for axis, step in sides:
            outer = np.concatenate(exposed[step])
            exposed[step] = [outer := outer.compress(box.holds(outer))]
            around = box.codes(outer)
            is_line_end = around & (around - 1) == 0
            if not len(outer := outer.compress(~is_line_end & _are_simple(around))):
                continue
            # Those of one parity never touch, so they go at once. Row by row, a ribbon would unravel altogether.
            first, second = (outer // box.strides[each] & 1 for each in range(3) if each != axis)
            subfields = (outer.compress(2 * first + second == number) for number in range(4))
            peeled = np.concatenate([box.peel(some) for some in subfields])
            is_thinner = True
            for other_step, found in exposed.items():
                found.append((behind := peeled - other_step).compress(box.holds(behind)))
    left = box.addresses.compress(box.holds(box.addresses))
    return Runs.of_keys(to_keys(np.array(np.unravel_index(left, box.shape)) + box.low[:, None]))


class _Box:
    """A dense array around some voxels. Each place has three bits: for the voxel before it, its own and the next."""

    def __init__(self, voxels: Runs) -> None:
        # With an even corner and even sides, an address shows the parity of its indices.
        self.low = (voxels.bounds[0] - 1) & ~1
        self.shape = tuple(((voxels.bounds[1] + 3 - self.low) & ~1).tolist())
        self.strides = np.array([self.shape[1] * self.shape[2], self.shape[2], 1])
        firsts = self.strides @ (to_indices(voxels.starts) - self.low[:, None])
        self.addresses = ranges(firsts, voxels.ends - voxels.starts)
        self._rows = (_AROUND[1::3] @ self.strides)[:, None]
        self._bits = np.zeros(math.prod(self.shape), np.uint8)
        self._flip(self.addresses)

    def holds(self, addresses: Ints) -> Bools:
        return np.asarray(self._bits.take(addresses) & 2 > 0)

    def codes(self, addresses: Ints) -> NDArray[np.int32]:
        """The neighbourhoods of voxels that it holds."""
        rows = self._bits.take(addresses + self._rows).astype(np.int32)
        rows <<= _ROW_SHIFTS
        return np.asarray(np.bitwise_or.reduce(rows) ^ _CENTRE)

    def peel(self, addresses: Ints) -> Ints:
        """Removes the simple ones, and returns them."""
        self._flip(simple := addresses.compress(_are_simple(self.codes(addresses))))
        return simple

    def _flip(self, addresses: Ints) -> None:
        for bit in range(3):
            places = addresses + (1 - bit)
            self._bits[places] = self._bits.take(places) ^ 1 << bit


def own_frames(voxels: Runs, flat_axis: int | None) -> Iterator[Ints]:
    """The 3×4 integer matrices that turn the `voxels` the same way, however they were stored.

    The axes are ordered by the shape's spread, and point the way that it is skewed. The `flat_axis` comes first.
    A symmetric shape leaves a choice, and has several.
    """
    low, high = voxels.bounds
    moments = [_moments(along) for along in to_indices(voxels.keys()) - low[:, None]]
    ranks = [(axis != flat_axis, spread, abs(skew)) for axis, (spread, skew) in enumerate(moments)]
    signs = [
        (1,) if skew > 0 or axis == flat_axis else (-1,) if skew else (1, -1) for axis, (_, skew) in enumerate(moments)
    ]
    for order in itertools.permutations(range(3)):
        if [ranks[axis] for axis in order] == sorted(ranks):
            for chosen in itertools.product(*signs):
                yield np.column_stack([np.diag(chosen), np.where(np.array(chosen) > 0, -low, high)])[list(order)]


def _moments(indices: Ints) -> tuple[int, int]:
    """Multiples of the second and third central moment, in exact integers so that ties stay ties."""
    counts = np.bincount(indices).tolist()
    n, first, second, third = (sum(count * at**power for at, count in enumerate(counts)) for power in range(4))
    return n * second - first**2, n**2 * third - 3 * n * first * second + 2 * first**3


def _are_simple(codes: NDArray[np.int32]) -> Bools:
    slots = (codes.view(np.uint32) * _SCATTER >> 32 - _SLOT_BITS).astype(np.intp)
    answers = _answers.take(slots)
    if len(unknown := (answers >> 1 != codes).nonzero()[0]):
        distinct, which = np.unique(codes.take(unknown), return_inverse=True)
        answers[unknown] = np.array([2 * code + _is_simple(code) for code in distinct.tolist()]).take(which)
        _answers[slots.take(unknown)] = answers.take(unknown)
    return np.asarray(answers & 1 > 0)


def _is_simple(code: int) -> bool:
    """Whether removing the voxel changes no connection: it touches one piece of the set, and one of the outside."""
    outside = ~code & _FACES_AND_EDGES
    if not code or not (open_faces := outside & _FACES):
        return False
    return _flooded(code, code, _with_all) == code and not open_faces & ~_flooded(open_faces, outside, _with_faces)


def _flooded(seeds: int, within: int, grown: Callable[[int], int]) -> int:
    """What can be reached from the first of the `seeds`."""
    reached = seeds & -seeds
    while reached != (further := grown(reached) & within):
        reached = further
    return reached


def _with_all(bits: int) -> int:
    for shift, may_rise, may_fall in _MOVES:
        bits |= (bits & may_rise) << shift | (bits & may_fall) >> shift
    return bits


def _with_faces(bits: int) -> int:
    grown = bits
    for shift, may_rise, may_fall in _MOVES:
        grown |= (bits & may_rise) << shift | (bits & may_fall) >> shift
    return grown
