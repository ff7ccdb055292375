"""The search for many far points.

After a sweep along the finest axis, each plane across it gets a dense pass along the coarsest axis, which takes
the fewest steps. The third axis is searched at the queries only.
"""

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from segment_comparison.geometry.grid import Floats, Ints

_BLOCK_VOXELS = 24_000
BEYOND = 254
"""Stands for this many voxels or more."""
MAX_MAP_VOXELS = 48_000_000


def nanoseconds(query_count: int, size: Ints, spacing_mm: Floats, typical_mm: float) -> float:
    """About how long the search takes. Sizes and spacings are in the order of `axes_by_role`."""
    dense = 3 + 0.6 * min(typical_mm / spacing_mm[1], size[1])
    return float(size.prod() * dense + query_count * (150 + 3 * typical_mm / spacing_mm[2]))


def squared_distances_mm2(
    queries: Ints, targets: Ints, spacing_mm: Floats, typical_mm: float, limit_mm: float
) -> Floats:
    """For indices of shape (3, n) in the order of `axes_by_role`, with infinity for queries beyond `limit_mm`."""
    limit_mm = min(limit_mm, (BEYOND - 1) * spacing_mm[0])
    low = np.minimum(queries.min(axis=1), targets.min(axis=1))[:, None]
    queries, targets = queries - low, targets - low
    planes, rows, columns = (np.maximum(queries.max(axis=1), targets.max(axis=1)) + 1).tolist()
    steps = swept((targets[0] * rows + targets[1]) * columns + targets[2], planes, rows * columns)
    steps = steps.reshape(planes, rows, columns)
    thickness = max(1, _BLOCK_VOXELS // (rows * columns))
    order = queries[0].astype(np.min_scalar_type(planes)).argsort(kind="stable")
    queries = queries.take(order, axis=1)
    edges = queries[0].searchsorted(np.arange(0, planes + thickness, thickness)).tolist()
    found = np.empty(len(order))
    reach_mm, squares = typical_mm, squares_mm2(spacing_mm[0])
    for start, end in zip(edges, edges[1:], strict=False):  # noqa: RUF007
        if start == end:
            continue
        block = queries[:, start:end]
        best = _within_reach(steps, block, squares, spacing_mm, reach_mm)
        unsure = (best > reach_mm**2).nonzero()[0]
        if len(unsure) and reach_mm < limit_mm:
            # What was found beyond the reach is an upper bound, and so is reach enough.
            reach_mm = min(float(best.max()) ** 0.5 * (1 + 1e-9), limit_mm)
            best[unsure] = _within_reach(steps, block[:, unsure], squares, spacing_mm, reach_mm)
        settled = best <= reach_mm**2
        found[order[start:end]] = np.where(settled, best, np.inf)
        reach_mm = min(float(best.max(where=settled, initial=0)) ** 0.5 + (thickness + 1) * spacing_mm[0], limit_mm)
    return found


def _within_reach(
    steps: NDArray[np.uint8], queries: Ints, squares: Floats, spacing_mm: Floats, reach_mm: float
) -> Floats:
    """Squared distances that are exact up to the reach, and upper bounds beyond it."""
    low, high = queries.min(axis=1).tolist(), (queries.max(axis=1) + 1).tolist()
    row_reach, column_reach = (min(int(reach_mm / spacing_mm[axis]), steps.shape[axis] - 1) for axis in (1, 2))
    top, left = low[1] - row_reach, low[2] - column_reach
    # Rows outermost, so that shifting by a row is a contiguous slice.
    padded = np.full((high[1] + row_reach - top, high[0] - low[0], high[2] + column_reach - left), BEYOND, np.uint8)
    known = steps[low[0] : high[0], max(top, 0) : high[1] + row_reach, max(left, 0) : high[2] + column_reach]
    padded[max(-top, 0) :, :, max(-left, 0) :][: known.shape[1], :, : known.shape[2]] = known.transpose(1, 0, 2)
    along_one, height = squares.take(padded), high[1] - low[1]
    along_two = along_one[row_reach : row_reach + height].copy()
    scratch = np.empty_like(along_two)
    for shift in range(1, row_reach + 1):
        np.minimum(along_one[row_reach - shift :][:height], along_one[row_reach + shift :][:height], out=scratch)
        scratch += (shift * spacing_mm[1]) ** 2
        np.minimum(along_two, scratch, out=along_two)
    width = 2 * column_reach + 1
    windows = as_strided(along_two, (along_two.size - width + 1, width), (8, 8))
    candidates = windows[
        ((queries[1] - low[1]) * padded.shape[1] + queries[0] - low[0]) * padded.shape[2] + queries[2] - low[2]
    ]
    candidates += np.square(np.arange(-column_reach, column_reach + 1) * spacing_mm[2])
    return np.asarray(candidates.ravel().take(candidates.argmin(axis=1) + np.arange(0, candidates.size, width)))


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
