"""The search for near points, which are nearly all of them when two segments agree.

After a sweep along the finest axis, each query looks at the lines around its own in rings of growing radius,
and drops out once no farther ring can do better. Small searches lie side by side in one map and share the work.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from segment_comparison.geometry.distances.search import pruned
from segment_comparison.geometry.distances.search.planes import MAX_MAP_VOXELS, squares_mm2, swept
from segment_comparison.geometry.grid import Floats, Ints
from segment_comparison.geometry.voxels.runs import Runs, RunTable, ranges

_NANOSECONDS_PER_MAP_VOXEL = 0.6
_PROBES_AT_ONCE = 6000
_RINGS_ALWAYS_WORTHWHILE = 8
_PROBES_PER_TARGET, _PROBES_PER_SEARCH = 2, 5000
# What NumPy's calls cost for one more map and for each of its planes, in voxels that could be swept meanwhile.
_MAP_COST_VOXELS, _PLANE_COST_VOXELS = 250_000, 4000
_SHARED_MAP_VOXELS = 3_000_000
_SIGNS = np.array([[1, -1, 1, -1], [1, -1, -1, 1]])


@dataclass(frozen=True, eq=False)
class SweptMap:
    """The targets of some searches, side by side."""

    searches: Ints
    steps: NDArray[np.uint8]
    """By address, the voxels to the nearest target along the swept axis."""
    origins: Ints
    """The address of each search's index 0."""
    strides: Ints
    axes: list[int]
    """As `axes_by_role` gives them."""
    room: tuple[int, int]
    """How many lines a probe may go along the second and the third of these."""
    reach_mm: float
    """That room holds every target within this distance."""


def squared_distances_mm2(searches: Sequence[tuple[Runs, Runs]], spacing_mm: Floats) -> list[Floats]:
    """For each (queries, targets), with infinity for the queries that are left to the other searches."""
    queries, targets = RunTable([each[0] for each in searches]), RunTable([each[1] for each in searches])
    found: dict[int, Floats] = {}
    for each in swept_maps(queries.low, queries.high, queries.counts, targets, spacing_mm):
        swept_mm, row_mm, column_mm = spacing_mm[each.axes].tolist()
        addresses = _addresses(queries, each.searches, each.origins, each.strides)
        rings = _rings(row_mm, column_mm, *each.room, each.reach_mm)
        # What the other searches would cost, in probes: the one by the map's size, and the other by its targets.
        sparse = _PROBES_PER_TARGET * targets.counts[each.searches].sum() + _PROBES_PER_SEARCH * len(each.searches)
        budget = min(len(each.steps) * 0.04 + 40_000, sparse)
        squares = _probe(each.steps, addresses, rings, int(each.strides[each.axes[1]]), swept_mm, budget)
        edges = pairwise([0, *queries.counts[each.searches].cumsum().tolist()])
        found |= {number: squares[slice(*own)] for number, own in zip(each.searches.tolist(), edges, strict=True)}
        del each  # or two maps would be held at once
    return [found[number] if number in found else np.full(count, np.inf) for number, count in enumerate(queries.counts)]


def swept_maps(
    low: Ints, high: Ints, query_counts: Ints, targets: RunTable, spacing_mm: Floats, spare_lines: int = 0
) -> Iterator[SweptMap]:
    """For the searches that are worth a map. Their queries lie from `low` to `high`, which are (3, searches)."""
    low = np.minimum(low, targets.low)
    sizes = np.maximum(high, targets.high) - low + 1
    order = axes_by_role(sizes.mean(axis=1), spacing_mm)
    spacing, sizes, low = spacing_mm[order], sizes[order], low[order]

    def sweep(group: Ints) -> SweptMap:
        planes, _, width = size = sizes[:, group].max(axis=1).tolist()
        reach_mm = _reach_mm(size, spacing)
        gap, margin = (min(int(reach_mm / spacing[axis]) + spare_lines, size[axis] - 1) for axis in (1, 2))
        row_length = width + margin  # a probe past a row's end lands in the margin before the next row
        row_ends = (sizes[1, group] + gap).cumsum()
        plane_size = (int(row_ends[-1]) + gap + 1) * row_length
        strides = np.array([plane_size, row_length, 1])
        origins = (row_ends - sizes[1, group]) * row_length + margin - strides @ low[:, group]
        strides = strides[np.argsort(order)]
        steps = swept(_addresses(targets, group, origins, strides), planes, plane_size).ravel()
        return SweptMap(group, steps, origins, strides, order, (gap, margin), reach_mm)

    alternative_ns = query_counts * pruned.NANOSECONDS_PER_QUERY + targets.counts * pruned.NANOSECONDS_PER_TARGET
    return map(sweep, _groups(sizes, alternative_ns))


def axes_by_role(size: Floats | Ints, spacing_mm: Floats) -> list[int]:
    """The axis to sweep, which is fine and best short, then the coarsest, then the third."""
    steps = [np.inf if length == 1 else round(step, 2) for length, step in zip(size, spacing_mm.tolist(), strict=True)]
    # Sweeping the last axis would scatter each run over many planes.
    swept_axis = min(range(3), key=lambda axis: (steps[axis], size[axis] * (1.5 if axis == 2 else 1)))
    return [swept_axis, *sorted((axis for axis in range(3) if axis != swept_axis), key=lambda axis: -steps[axis])]


def _reach_mm(size: list[int], spacing_mm: Floats) -> float:
    """Far enough for the usual errors on a shape of this size. In a plane, rings are only pairs and go further."""
    if size[1] == 1:
        return float(spacing_mm[0] * min(max(size) // 4 + 6, 100))
    typical_voxels = (np.prod(size) * spacing_mm.prod()) ** (1 / 3) / spacing_mm[0]
    return float(spacing_mm[0] * min(max(typical_voxels // 8, 6), 24))


def _groups(sizes: Ints, alternative_ns: Ints) -> Iterator[Ints]:
    """Searches whose boxes are alike enough to share a map. Those too large or too empty for a map are left out."""
    volumes = sizes.prod(axis=0)
    worthwhile = (volumes <= MAX_MAP_VOXELS) & (volumes * _NANOSECONDS_PER_MAP_VOXEL < alternative_ns + 200_000)
    group: list[int] = []
    planes = rows = width = used = 0
    for search in sorted(worthwhile.nonzero()[0].tolist(), key=(sizes[0] * sizes[2]).tolist().__getitem__):
        own_planes, own_rows, own_width = sizes[:, search].tolist()
        own_rows += min(own_rows - 1, 6)  # about the gap that parts it from the next
        own = own_planes * own_rows * own_width
        shared = max(planes, own_planes) * (rows + own_rows) * max(width, own_width)
        saved = _MAP_COST_VOXELS + _PLANE_COST_VOXELS * min(planes, own_planes)
        if group and (shared - used - own > saved or shared > _SHARED_MAP_VOXELS):
            yield np.array(group)
            group, planes, rows, width, used = [], 0, 0, 0, 0
        group.append(search)
        planes, rows, width, used = max(planes, own_planes), rows + own_rows, max(width, own_width), used + own
    if group:
        yield np.array(group)


def _addresses(table: RunTable, searches: Ints, origins: Ints, strides: Ints) -> Ints:
    """Where the voxels of some searches lie in a map, given the address of each search's index 0."""
    run_counts, offsets = table.run_counts[searches], table.offsets[searches]
    if len(searches) == 1:
        own = slice(offsets[0], offsets[0] + run_counts[0])
        first, lengths = table.first[:, own], table.lengths[own]
    else:
        numbers = ranges(offsets, run_counts)
        first, lengths = table.first.take(numbers, axis=1), table.lengths.take(numbers)
    starts = first[0] * strides[0] + first[1] * strides[1] + first[2] * strides[2] + origins.repeat(run_counts)
    return ranges(starts, lengths, int(strides[2]))


@lru_cache(maxsize=64)
def _rings(row_mm: float, column_mm: float, rows: int, columns: int, reach_mm: float) -> tuple[Ints, Floats]:
    """Offsets (2, n) by rising length, and their squared lengths followed by that of the reach."""
    offsets = np.indices((rows + 1, columns + 1)).reshape(2, -1)
    squares = np.square(offsets[0] * row_mm) + np.square(offsets[1] * column_mm)
    order = squares.argsort(kind="stable")
    order = order[squares[order] <= reach_mm**2]
    return offsets[:, order], np.append(squares[order], reach_mm**2)


def _probe(
    steps: NDArray[np.uint8],
    addresses: Ints,
    rings: tuple[Ints, Floats],
    row_length: int,
    swept_mm: float,
    budget: float,
) -> Floats:
    offsets, ring_squares = rings
    jumps = (offsets[0] * row_length * _SIGNS[0, :, None] + offsets[1] * _SIGNS[1, :, None])[:, :, None]
    has_four = (offsets[0] > 0) & (offsets[1] > 0)  # a ring on an axis has two lines only
    squares = squares_mm2(swept_mm)
    found = best = squares.take(steps.take(addresses))
    numbers = np.arange(len(addresses))
    done = 1
    while True:
        goes_on = best > ring_squares[done]
        is_last = done == offsets.shape[1]
        if is_last or np.count_nonzero(goes_on) * (done - _RINGS_ALWAYS_WORTHWHILE) > budget:
            # Past about this many probes the other searches are quicker, except for queries about to settle.
            given_up = goes_on if is_last else best > ring_squares[min(2 * done, offsets.shape[1])]
            found[numbers[given_up]] = np.inf
            goes_on = goes_on & ~given_up
        unsettled = goes_on.nonzero()[0]
        if not len(unsettled):
            return found
        numbers, addresses, best = numbers.take(unsettled), addresses.take(unsettled), best.take(unsettled)
        batch = slice(done, min(done + max(1, _PROBES_AT_ONCE // len(best), done // 4), offsets.shape[1]))
        candidates = squares.take(steps.take(jumps[: 4 if has_four[batch].any() else 2, batch] + addresses).min(axis=0))
        candidates += ring_squares[batch, None]
        np.minimum(best, candidates.min(axis=0), out=best)
        found[numbers] = best
        done = batch.stop
