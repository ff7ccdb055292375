"""Points that are spread evenly over a surface, each with the area that it stands for.

The centres of a contour's walls would not do: all lie at the same height in their slice, where the steps of the other
surface are farthest away, so their mean distance is too high.
"""

from typing import NamedTuple

import numpy as np

from segment_comparison.geometry.grid import Floats
from segment_comparison.geometry.meshes.triangles import TRIANGLES_AT_ONCE, cross, lengths

POINTS = 8000
_CELLS_ACROSS = 12
"""Each cell that holds any surface gets a point and its true area, so that a speck far away is never passed over."""
_GOLDEN = (5**0.5 - 1) / 2
"""Its multiples fill an interval as evenly as any can. As an offset, it also keeps round numbers off all borders."""


class Spread(NamedTuple):
    points_mm: Floats
    """(n, 3)."""
    areas_mm2: Floats


def spread_over(quads: Floats) -> Spread:
    """`quads` is (3, 4, n), with neighbours in a row. Side 0-1 is parallel to 3-2, and one of them may be a point."""
    starts = range(0, quads.shape[2], TRIANGLES_AT_ONCE)
    sizes = np.hstack([_areas_and_centres(quads[:, :, start : start + TRIANGLES_AT_ONCE]) for start in starts])
    centres = sizes[1:] - sizes[1:].min(axis=1, keepdims=True)
    x, y, z = (centres * ((_CELLS_ACROSS - 1) / (centres.max() or 1)) + _GOLDEN).astype(np.uint16)
    cells = (x * _CELLS_ACROSS + y) * _CELLS_ACROSS + z
    order, cell_areas = cells.argsort(kind="stable"), np.bincount(cells, sizes[0])
    areas = sizes[0].take(order)
    cell_areas = cell_areas[cell_areas > 0]
    counts = (cell_areas * (POINTS / cell_areas.sum()) + _GOLDEN).astype(np.int64).clip(1)
    # The points step through each cell's area at an even pace, and hop from side to side.
    shares = (cell_areas / counts).repeat(counts)
    places, ends = shares.cumsum() - _GOLDEN * shares, areas.cumsum()
    chosen = ends.searchsorted(places).clip(max=len(ends) - 1)
    behind = (1 - (ends.take(chosen) - places) / areas.take(chosen)).clip(1e-9, 1)
    corners = quads.take(order.take(chosen), axis=2).T
    first, second = lengths(corners[:, 1] - corners[:, 0]), lengths(corners[:, 2] - corners[:, 3])
    along = (behind * (first + second) / (first + np.sqrt(first**2 + (second**2 - first**2) * behind)))[:, None]
    across = ((np.arange(len(chosen)) + 0.5) * _GOLDEN % 1)[:, None]
    one, other = (corners[:, a] + along * (corners[:, b] - corners[:, a]) for a, b in ((0, 3), (1, 2)))
    return Spread(one + across * (other - one), shares)


def _areas_and_centres(quads: Floats) -> Floats:
    diagonals = (quads[:, 2] - quads[:, 0]).T, (quads[:, 3] - quads[:, 1]).T
    return np.vstack([lengths(cross(*diagonals)) / 2, quads.mean(axis=1)])
