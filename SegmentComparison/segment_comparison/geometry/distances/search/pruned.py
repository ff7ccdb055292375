"""The search for scattered points, at any distance and on any lattice.

Queries are halved until few remain. At each halving, the targets that cannot be nearest to any point of the
queries' box are dropped. What is left is compared with everything.
"""

import numpy as np

from segment_comparison.geometry.grid import Floats, Ints

NANOSECONDS_PER_QUERY = 1500
NANOSECONDS_PER_TARGET = 60
_PAIRS_AT_ONCE = 65_000  # few enough for the cache, and for BLAS not to start its threads


def squared_distances_mm2(queries: Ints, targets: Ints, axes: Floats) -> Floats:
    """For indices of shape (3, n), on a lattice whose axes are the columns of `axes`."""
    origin = queries[:, :1]
    points = np.ones((4, queries.shape[1]))
    points[:3] = axes @ (queries - origin)
    # With rows −2t, |t|² and the target's number, q·column is |q − t|² less a constant of q.
    candidates = np.empty((5, targets.shape[1]))
    candidates[:3] = axes @ (targets - origin)
    candidates[3] = np.einsum("ij,ij->j", candidates[:3], candidates[:3])
    candidates[:3] *= -2
    candidates[4] = np.arange(targets.shape[1])
    nearest = np.empty(queries.shape[1], np.int64)
    pending = [(np.arange(queries.shape[1]), points, candidates)]
    while pending:
        numbers, points, candidates = pending.pop()
        if len(numbers) * candidates.shape[1] > _PAIRS_AT_ONCE:
            low, high = points.min(axis=1), points.max(axis=1)
            centre, half = (low + high) / 2, (high - low)[:3] / 2
            candidates = _possible(candidates, centre, half)
            if len(numbers) * candidates.shape[1] > _PAIRS_AT_ONCE and len(numbers) > 1:
                axis = half.argmax()
                is_low = points[axis] < centre[axis]
                for part in (is_low.nonzero()[0], (~is_low).nonzero()[0]):
                    pending.append((numbers.take(part), points.take(part, axis=1), candidates))
                continue
        nearest[numbers] = candidates[4].take((points.T @ candidates[:4]).argmin(axis=1))
    offsets_mm = axes @ (queries - targets.take(nearest, axis=1))
    return np.asarray(np.einsum("ij,ij->j", offsets_mm, offsets_mm))


def _possible(candidates: Floats, centre: Floats, half: Floats) -> Floats:
    """Those that somewhere in the box are no farther than the one nearest to its centre."""
    at_centre = centre @ candidates[:4]
    best = at_centre.argmin()
    sideways = candidates[:3] - candidates[:3, best, None]
    at_centre -= at_centre[best]
    return candidates.take((at_centre <= half @ np.abs(sideways, out=sideways)).nonzero()[0], axis=1)
