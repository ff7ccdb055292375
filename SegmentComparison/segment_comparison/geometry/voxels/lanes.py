"""Many small sets side by side in one, so that a set operation serves them all at the price of one."""

from collections.abc import Sequence

import numpy as np

from segment_comparison.geometry.types import Ints
from segment_comparison.geometry.voxels.runs import STEPS, Runs, extents, to_indices, to_keys

_GAP = 4


class Lanes:
    """Each set gets its own stretch of the first axis, with room to grow by a few voxels. None may be empty."""

    def __init__(self, sets: Sequence[Runs]) -> None:
        lows, highs, _ = (np.array(part) for part in zip(*extents(sets), strict=True))
        self.low: Ints = lows.min(axis=0)
        self.high: Ints = highs.max(axis=0)
        heights = highs[:, 0] - lows[:, 0] + 1 + 2 * _GAP
        tops = heights.cumsum() - heights
        self._shifts = (tops + _GAP - lows[:, 0]) * STEPS[0]
        self._first_keys = to_keys([tops, tops * 0, tops * 0]) - STEPS[0] // 2

    def joined(self, sets: Sequence[Runs]) -> Runs:
        """One set per lane, each within the room of the set that the lane was made for."""
        shifts = self._shifts.repeat([len(runs.starts) for runs in sets])
        starts, ends = np.concatenate([runs.starts for runs in sets]), np.concatenate([runs.ends for runs in sets])
        return Runs(starts + shifts, ends + shifts)

    def indices(self, joined: Runs) -> Ints:
        """The indices at which the runs start, each in its own set."""
        return to_indices(joined.starts - self._shifts.repeat(np.diff(self._edges(joined))))

    def split(self, joined: Runs) -> list[Runs]:
        edges = self._edges(joined)
        shifts = self._shifts.repeat(np.diff(edges))
        starts, ends = joined.starts - shifts, joined.ends - shifts
        counts = np.diff(np.append(0, (ends - starts).cumsum())[edges]).tolist()
        stretches = map(slice, edges[:-1].tolist(), edges[1:].tolist())
        return [Runs(starts[part], ends[part], count) for part, count in zip(stretches, counts, strict=True)]

    def _edges(self, joined: Runs) -> Ints:
        return np.append(joined.starts.searchsorted(self._first_keys), len(joined.starts))
