"""The surface of a set of voxels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segment_comparison.geometry.grid import Floats, Ints
from segment_comparison.geometry.voxels.lattice import GridWindow
from segment_comparison.geometry.voxels.runs import (
    STEPS,
    Runs,
    extents,
    in_groups,
    intersection,
    to_indices,
    to_keys,
    union,
)

_GAP = 4


@dataclass(frozen=True, eq=False)
class LatticeSurface:
    """Surface samples that lie on a lattice. `affine` takes their indices to RAS millimetres."""

    samples: Runs
    affine: Floats
    weights: Floats | None = None
    """Each sample's area in key order, or None if all count alike."""


def boundary(solid: Runs, flat_axis: int | None) -> Runs:
    """The voxels with a face neighbour outside the set. Neighbours along `flat_axis` do not count."""
    return solid - interior(solid, flat_axis)


def boundaries(
    sets: Sequence[Runs], solids: Sequence[Runs], flat_axis: int | None, window: GridWindow | None
) -> list[tuple[Runs, Runs]]:
    """Each set's voxels with a face neighbour outside its solid, and those whose only such lie outside the window."""
    found: list[tuple[Runs, Runs]] = []
    for group in in_groups(sets):
        lanes = Lanes(group)
        group_solids = solids[len(found) : len(found) + len(group)]
        voxels = lanes.joined(group)
        solid = voxels if group_solids == group else lanes.joined(group_solids)
        closed, on_border = voxels - interior(solid, flat_axis), Runs.empty()
        margin = np.arange(3) != flat_axis
        if window and not window.holds(lanes.low - margin, lanes.high + margin):
            outermost = voxels - window.clip(voxels, lanes.indices(voxels), window.margins(flat_axis))
            around = dilated(outermost, flat_axis)
            background = window.clip(around, lanes.indices(around)) - solid
            on_border = (outermost - dilated(background, flat_axis)) & closed
        found += zip(lanes.split(closed), lanes.split(on_border), strict=True)
    return found


def interior(solid: Runs, flat_axis: int | None) -> Runs:
    """The voxels whose face neighbours all belong to the set."""
    if flat_axis == 2:
        shortened = solid
    else:
        long_enough = (solid.ends - solid.starts > 2).nonzero()[0]
        shortened = Runs(solid.starts.take(long_enough) + 1, solid.ends.take(long_enough) - 1)
    steps = [STEPS[axis] for axis in (0, 1) if axis != flat_axis]
    return intersection([shortened, *(solid.shifted(sign * step) for step in steps for sign in (-1, 1))])


def dilated(solid: Runs, flat_axis: int | None) -> Runs:
    """The set with its face neighbours."""
    steps = [STEPS[axis] for axis in range(3) if axis != flat_axis]
    return union([solid, *(solid.shifted(sign * step) for step in steps for sign in (-1, 1))])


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
        if not joined:
            return [joined] * len(self._shifts)
        edges = self._edges(joined)
        shifts = self._shifts.repeat(np.diff(edges))
        starts, ends = joined.starts - shifts, joined.ends - shifts
        counts = np.diff(np.append(0, (ends - starts).cumsum())[edges]).tolist()
        stretches = map(slice, edges[:-1].tolist(), edges[1:].tolist())
        return [Runs(starts[part], ends[part], count) for part, count in zip(stretches, counts, strict=True)]

    def _edges(self, joined: Runs) -> Ints:
        return np.append(joined.starts.searchsorted(self._first_keys), len(joined.starts))
