"""Sets of voxels, stored as runs along the last array axis.

A voxel is one 64-bit key that holds its three indices, so a neighbour is a constant away and set operations
are sorts. Time and memory follow a shape's surface, not its volume or the size of the image around it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segment_comparison.geometry.types import Bools, Floats, Ints

_BITS = 21
_FIELD = (1 << _BITS) - 1
_BIAS = 1 << (_BITS - 1)
_SHIFTS = np.array([[2 * _BITS], [_BITS], [0]])
STEPS = (1 << 2 * _BITS, 1 << _BITS, 1)
"""What one voxel along each axis adds to a key."""
_ORIGIN_KEY = _BIAS * sum(STEPS)
_BEFORE_ALL, _AFTER_ALL = np.array([0]), np.array([np.iinfo(np.int64).max])


def to_keys(indices: Ints | Sequence[Ints]) -> Ints:
    """Keys of indices given as three rows, one per axis. Indices may be negative."""
    return np.asarray(indices[0] * STEPS[0] + indices[1] * STEPS[1] + (indices[2] + _ORIGIN_KEY))


def to_indices(keys: Ints) -> Ints:
    """Indices of shape (3, n)."""
    indices = keys >> _SHIFTS
    indices &= _FIELD
    indices -= _BIAS
    return indices


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """Concatenated `arange(start, start + length)`."""
    before = lengths.cumsum() - lengths
    values = (starts - before).repeat(lengths)
    values += np.arange(len(values))
    return values


@dataclass(frozen=True, eq=False)
class Runs:
    """The voxels with keys in [starts[i], ends[i]). Runs are sorted, and neither overlap nor touch."""

    starts: Ints
    ends: Ints

    @staticmethod
    def empty() -> "Runs":
        return Runs(np.empty(0, np.int64), np.empty(0, np.int64))

    @staticmethod
    def merged(starts: Ints, ends: Ints) -> "Runs":
        """The union of runs in any order, which may overlap or be empty."""
        filled = ends > starts
        return _joined(np.sort(starts[filled]), np.sort(ends[filled]))

    @staticmethod
    def of_keys(keys: Ints) -> "Runs":
        ordered = np.sort(keys)
        return _joined(ordered, ordered + 1)

    @staticmethod
    def box(low: Ints, high: Ints) -> "Runs":
        """Every voxel from index `low` up to and including `high`."""
        planes, rows = np.arange(low[0], high[0] + 1), np.arange(low[1], high[1] + 1)
        starts = to_keys([planes[:, None], rows, low[2]]).ravel()
        return Runs(starts, starts + (high[2] + 1 - low[2]))

    def __bool__(self) -> bool:
        return len(self.starts) > 0

    @cached_property
    def count(self) -> int:
        return int((self.ends - self.starts).sum())

    @cached_property
    def _extent(self) -> tuple[Ints, Ints, Floats]:
        first, lengths = to_indices(self.starts), self.ends - self.starts
        low, high = first.min(axis=1), first.max(axis=1)
        high[2] = (self.ends & _FIELD).max() - _BIAS - 1
        moments = (first @ lengths).astype(float)
        moments[2] += lengths @ (lengths - 1) / 2
        return low, high, moments / self.count

    @property
    def bounds(self) -> tuple[Ints, Ints]:
        """The lowest and the highest index along each axis, of a set that is not empty."""
        return self._extent[:2]

    @property
    def centroid(self) -> Floats:
        return self._extent[2]

    def keys(self) -> Ints:
        """Every voxel's key, sorted."""
        return ranges(self.starts, self.ends - self.starts)

    def contains(self, keys: Ints) -> Bools:
        if not self:
            return np.zeros(len(keys), bool)
        run = self.starts.searchsorted(keys, side="right") - 1
        return np.asarray((run >= 0) & (keys < self.ends[run]))

    def shifted(self, key_offset: int) -> "Runs":
        """Moved by a sum of multiples of `STEPS`."""
        return Runs(self.starts + key_offset, self.ends + key_offset)

    def to_array(self, low: Ints, high: Ints) -> Bools:
        """The voxels from index `low` up to and including `high`, as a dense array."""
        inside = self & Runs.box(low, high)
        shape = tuple(high - low + 1)
        flat_starts = np.ravel_multi_index(tuple(to_indices(inside.starts) - low[:, None]), shape)
        edges = np.column_stack([flat_starts, flat_starts + (inside.ends - inside.starts)]).ravel()
        lengths = np.diff(edges, prepend=0, append=np.prod(shape))
        return np.asarray((np.arange(len(lengths)) % 2 == 1).repeat(lengths).reshape(shape))

    def __and__(self, other: "Runs") -> "Runs":
        return intersection([self, other])

    def __or__(self, other: "Runs") -> "Runs":
        return union([self, other])

    def __sub__(self, other: "Runs") -> "Runs":
        return Runs(*_covered([self.starts, _BEFORE_ALL, other.ends], [self.ends, other.starts, _AFTER_ALL], 2))


def intersection(sets: Sequence[Runs]) -> Runs:
    return Runs(*_covered([runs.starts for runs in sets], [runs.ends for runs in sets], len(sets)))


def union(sets: Sequence[Runs]) -> Runs:
    return in_at_least(sets, 1) if sets else Runs.empty()


def in_at_least(sets: Sequence[Runs], votes: int) -> Runs:
    """The voxels that at least `votes` of the sets hold."""
    return _joined(*_covered([runs.starts for runs in sets], [runs.ends for runs in sets], votes))


def _covered(starts: list[Ints], ends: list[Ints], depth: int) -> tuple[Ints, Ints]:
    """Stretches under at least `depth` runs: there, `depth` more runs have started than have ended."""
    opened, closed = np.concatenate(starts), np.concatenate(ends)
    opened.sort(kind="stable")  # merges the sorted pieces in linear time
    closed.sort(kind="stable")
    opened = opened[depth - 1 :]
    filled = (opened < closed[: len(opened)]).nonzero()[0]
    return opened.take(filled), closed.take(filled)


def _joined(starts: Ints, ends: Ints) -> Runs:
    """Join runs that overlap or touch, given sorted starts and sorted ends."""
    is_edge = np.ones(len(starts) + 1, bool)
    np.greater(starts[1:], ends[:-1], out=is_edge[1:-1])
    return Runs(starts[is_edge[:-1]], ends[is_edge[1:]])
