"""Sets of voxels, stored as runs along the last array axis.

A voxel is one 64-bit key that holds its three indices, so a neighbour is a constant away and set operations
are sorts. Time and memory follow a shape's surface, not its volume or the size of the image around it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from segment_comparison.geometry.grid import Bools, Floats, Ints

_BITS = 21
_FIELD = (1 << _BITS) - 1
_BIAS = 1 << (_BITS - 1)
_SHIFTS = np.array([[2 * _BITS], [_BITS], [0]])
STEPS = (1 << 2 * _BITS, 1 << _BITS, 1)
"""What one voxel along each axis adds to a key."""
_GROUP_RUNS = 25_000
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
    return np.asarray(indices)


def ranges(starts: Ints, lengths: Ints, step: int = 1) -> Ints:
    """Concatenated `start + step * arange(length)`."""
    before = lengths.cumsum() - lengths
    values = (starts - before * step).repeat(lengths)
    values += np.arange(0, len(values) * step, step)
    return np.asarray(values)


@dataclass(eq=False, slots=True)
class Runs:
    """The voxels with keys in [starts[i], ends[i]). Runs are sorted, and neither overlap nor touch. Never changed."""

    starts: Ints
    ends: Ints
    _count: int | None = field(default=None, repr=False)
    _extent: tuple[Ints, Ints, Floats] | None = field(default=None, repr=False)

    @staticmethod
    def empty() -> "Runs":
        return Runs(np.empty(0, np.int64), np.empty(0, np.int64))

    @staticmethod
    def merged(starts: Ints, ends: Ints) -> "Runs":
        """The union of runs in any order, which may overlap or be empty."""
        filled = ends > starts
        return Runs.of_sorted(np.sort(starts[filled]), np.sort(ends[filled]))

    @staticmethod
    def of_sorted(starts: Ints, ends: Ints) -> "Runs":
        """Join runs that overlap or touch, given sorted starts and sorted ends."""
        is_edge = np.ones(len(starts) + 1, bool)
        np.greater(starts[1:], ends[:-1], out=is_edge[1:-1])
        return Runs(starts.compress(is_edge[:-1]), ends.compress(is_edge[1:]))

    @staticmethod
    def of_keys(keys: Ints) -> "Runs":
        ordered = np.sort(keys)
        return Runs.of_sorted(ordered, ordered + 1)

    @staticmethod
    def box(low: Ints, high: Ints) -> "Runs":
        """Every voxel from index `low` up to and including `high`."""
        planes, rows = np.arange(low[0], high[0] + 1), np.arange(low[1], high[1] + 1)
        starts = to_keys([planes[:, None], rows, low[2]]).ravel()
        return Runs(starts, starts + (high[2] + 1 - low[2]))

    def __bool__(self) -> bool:
        return len(self.starts) > 0

    @property
    def count(self) -> int:
        if self._count is None:
            self._count = int(np.add.reduce(self.ends - self.starts))
        return self._count

    @property
    def bounds(self) -> tuple[Ints, Ints]:
        """The lowest and the highest index along each axis, of a set that is not empty."""
        return (self._extent or extents([self])[0])[:2]

    @property
    def centroid(self) -> Floats:
        return (self._extent or extents([self])[0])[2]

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

    def shared_count(self, other: "Runs") -> int:
        """The number of voxels in both."""
        opened, closed = _in_order([self.starts, other.starts]), _in_order([self.ends, other.ends])
        return int(np.add.reduce(np.maximum(closed[:-1] - opened[1:], 0)))

    def __and__(self, other: "Runs") -> "Runs":
        return intersection([self, other])

    def __or__(self, other: "Runs") -> "Runs":
        return union([self, other])

    def __sub__(self, other: "Runs") -> "Runs":
        return Runs(*_covered([self.starts, _BEFORE_ALL, other.ends], [self.ends, other.starts, _AFTER_ALL], 2))


class RunTable:
    """The runs of several sets, none empty, end to end. One NumPy call then serves them all."""

    def __init__(self, sets: Sequence[Runs]) -> None:
        self.starts = np.concatenate([runs.starts for runs in sets])
        self.lengths = np.concatenate([runs.ends for runs in sets]) - self.starts
        self.first = to_indices(self.starts)
        self.run_counts = np.array([len(runs.starts) for runs in sets])
        self.offsets = self.run_counts.cumsum() - self.run_counts
        self.counts = np.add.reduceat(self.lengths, self.offsets)
        self.low = np.minimum.reduceat(self.first, self.offsets, axis=1)
        self.high = np.maximum.reduceat(self.first, self.offsets, axis=1)
        self.high[2] = np.maximum.reduceat(self.first[2] + self.lengths, self.offsets) - 1


def extents(sets: Sequence[Runs]) -> list[tuple[Ints, Ints, Floats]]:
    """The lowest index, highest index and centroid of each set. The sets remember them."""
    for group in in_groups([runs for runs in sets if runs._extent is None]):
        table = RunTable(group)
        moments = np.add.reduceat(table.first * table.lengths, table.offsets, axis=1).astype(float)
        moments[2] += np.add.reduceat(table.lengths * (table.lengths - 1), table.offsets) / 2
        found = zip(table.low.T, table.high.T, (moments / table.counts).T, strict=True)
        for runs, count, extent in zip(group, table.counts.tolist(), found, strict=True):
            runs._count, runs._extent = count, extent
    return [runs._extent for runs in sets if runs._extent is not None]


def in_groups(sets: Sequence[Runs], most_runs: int = _GROUP_RUNS) -> Iterator[list[Runs]]:
    """Consecutive sets, none empty, as many at a time as fit the processor's cache and, stacked, the first axis."""
    group: list[Runs] = []
    size = 0
    for runs in sets:
        own_size = len(runs.starts) + (runs.starts.item(-1) - runs.starts.item(0)) // STEPS[0]
        if group and size + own_size > most_runs:
            yield group
            group, size = [], 0
        group.append(runs)
        size += own_size
    if group:
        yield group


def intersection(sets: Sequence[Runs]) -> Runs:
    return Runs(*_covered([runs.starts for runs in sets], [runs.ends for runs in sets], len(sets)))


def union(sets: Sequence[Runs]) -> Runs:
    return in_at_least(sets, 1) if sets else Runs.empty()


def in_at_least(sets: Sequence[Runs], votes: int) -> Runs:
    """The voxels that at least `votes` of the sets hold."""
    return Runs.of_sorted(*_covered([runs.starts for runs in sets], [runs.ends for runs in sets], votes))


def votes_of(sets: Sequence[Runs]) -> tuple[Ints, Ints, Bools]:
    """The starts and ends of the stretches that the same sets hold, and as (stretches, sets) which those are."""
    edges = np.unique(np.concatenate([edge for runs in sets for edge in (runs.starts, runs.ends)]))
    votes = np.column_stack([runs.contains(edges[:-1]) for runs in sets])
    is_held = votes.any(axis=1)
    return edges[:-1][is_held], edges[1:][is_held], votes[is_held]


def voted(sets: Sequence[Runs], rule: Callable[[Bools], Bools]) -> Runs:
    """The voxels for which `rule` accepts the sets that hold them."""
    starts, ends, votes = votes_of(sets)
    chosen = rule(votes)
    return Runs.merged(starts[chosen], ends[chosen])


def _covered(starts: list[Ints], ends: list[Ints], depth: int) -> tuple[Ints, Ints]:
    """Stretches under at least `depth` runs: there, `depth` more runs have started than have ended."""
    opened, closed = _in_order(starts)[depth - 1 :], _in_order(ends)
    filled = (opened < closed[: len(opened)]).nonzero()[0]
    return opened.take(filled), closed.take(filled)


def _in_order(sorted_pieces: list[Ints]) -> Ints:
    keys = np.concatenate(sorted_pieces)
    keys.sort(kind="stable")  # merges them in linear time
    return keys
