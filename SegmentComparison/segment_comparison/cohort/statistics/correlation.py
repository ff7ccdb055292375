"""Correlations between measures, and groups of measures that say the same."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
from scipy.special import betainc

from segment_comparison.cohort.statistics.bootstrap import RESAMPLES, Draws, ratio
from segment_comparison.cohort.statistics.describe import ranks
from segment_comparison.geometry.types import Floats, Ints

INTERCHANGEABLE_R = 0.9
MANY_ROWS, RESAMPLES_OF_MANY_ROWS = 2000, 500
"""Ranking more rows anew in every resample would take as long as comparing the outlines."""
_RANKS_AT_ONCE = 1 << 16


def moment_terms(first: Floats, second: Floats) -> Floats:
    """(n, 6) terms whose sums give Pearson's r. They are zero in rows where a value is not finite."""
    usable = np.isfinite(first) & np.isfinite(second)
    terms = np.zeros((len(first), 6))
    if usable.any():
        # Measured from one of the values, a constant is exactly zero and large values lose no digits.
        x, y = first[usable] - first[usable][0], second[usable] - second[usable][0]
        terms[usable] = np.column_stack([np.ones(len(x)), x, y, x * x, y * y, x * y])
    return terms


def pearson_from_sums(sums: Floats) -> Floats:
    """NaN where either measure does not vary. The last axis holds the six sums."""
    n, x, y, xx, yy, xy = np.moveaxis(sums, -1, 0)
    spread_x, spread_y = n * xx - x * x, n * yy - y * y
    varies = (spread_x > 1e-12 * n * xx) & (spread_y > 1e-12 * n * yy)
    return np.asarray(ratio(n * xy - x * y, np.sqrt(np.where(varies, spread_x * spread_y, 0))).clip(-1, 1))


def pearson(first: Floats, second: Floats) -> float:
    """Over the rows where both are finite, if there are three."""
    sums = moment_terms(first, second).sum(axis=0)
    return float(pearson_from_sums(sums)) if sums[0] > 2 else math.nan


def spearman(first: Floats, second: Floats) -> float:
    usable = np.isfinite(first) & np.isfinite(second)
    return pearson(ranks(first[usable]), ranks(second[usable]))


def resampled_spearman(values: Floats, draws: Draws) -> Floats:
    """(resamples, k, k) correlations between the columns of (n, k) values, ranked anew in each resample."""
    finite = np.isfinite(values)
    count = RESAMPLES if len(values) <= MANY_ROWS else RESAMPLES_OF_MANY_ROWS
    found = np.full((count, values.shape[1], values.shape[1]), np.nan)
    # A pair of measures uses the rows where both are finite, and most pairs use the same ones.
    pairs_by_rows: dict[bytes, list[tuple[int, int]]] = {}
    for a, b in itertools.combinations(range(values.shape[1]), 2):
        pairs_by_rows.setdefault((finite[:, a] & finite[:, b]).tobytes(), []).append((a, b))
    for rows, pairs in pairs_by_rows.items():
        usable, (columns, positions) = np.frombuffer(rows, bool), np.unique(pairs, return_inverse=True)
        if usable.sum() > 2:
            matrices = _rank_correlations(values[usable][:, columns], draws.cell_of_row[usable], draws)
            own = np.array(list(itertools.islice(matrices, count)))
            found[:, *np.transpose(pairs)] = own[:, *positions.reshape(-1, 2).T]
    return np.asarray(np.fmax(found, found.transpose(0, 2, 1)))


def _rank_correlations(values: Floats, cells: Ints, draws: Draws) -> Iterator[Floats]:
    """A row that is drawn w times is w tied values, so a value's rank follows from the weight of those below it."""
    order = np.argsort(values, axis=0).T
    ordered = np.take_along_axis(values.T, order, axis=1)
    below, up_to = (
        [np.searchsorted(row, column, side) for row, column in zip(ordered, values.T, strict=True)]
        for side in ("left", "right")
    )
    step = max(1, _RANKS_AT_ONCE // len(values))
    for block in draws.weights():
        for start in range(0, len(block), step):
            weights = np.ascontiguousarray(block[start : start + step].T, np.float32)
            running = np.zeros((len(values) + 1, weights.shape[1]), np.float32)
            centred = np.empty((len(order), *running[1:].shape), np.float32)
            for number, own in enumerate(order):
                np.cumsum(weights.take(cells[own], 0), axis=0, out=running[1:])
                np.add(running.take(below[number], 0), running.take(up_to[number], 0), out=centred[number])
            centred -= running[-1]
            centred *= np.sqrt(weights).take(cells, 0)
            by_resample = np.ascontiguousarray(centred.transpose(2, 0, 1))
            products = (by_resample @ by_resample.transpose(0, 2, 1)).astype(float)
            spread = np.sqrt(np.diagonal(products, axis1=1, axis2=2))
            yield from ratio(products, spread[:, :, None] * spread[:, None, :]).clip(-1, 1)


def correlation_p(r: float, n: int) -> float:
    """Two-sided, from the t distribution, as if the rows were independent."""
    return float(betainc(n / 2 - 1, 0.5, 1 - r * r)) if n > 2 else math.nan


def interchangeable_groups(correlations: Floats) -> list[list[int]]:
    """Complete linkage: every two members of a group have |r| ≥ 0.9. An undefined r joins nothing."""
    strength = np.nan_to_num(np.abs(correlations))
    groups = [[number] for number in range(len(strength))]

    def weakest_link(pair: tuple[list[int], list[int]]) -> float:
        return float(strength[np.ix_(*pair)].min())

    while len(groups) > 1:
        first, second = closest = max(itertools.combinations(groups, 2), key=weakest_link)
        if weakest_link(closest) < INTERCHANGEABLE_R:
            break
        groups.remove(second)
        first[:] = sorted(first + second)
    return groups
