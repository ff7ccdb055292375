"""A seeded bootstrap for statistics that are functions of sums: each resample is one row of weights."""

import numpy as np

from segment_comparison.geometry.types import Floats, Ints

RESAMPLES = 2000
SEED = 0
FEW_CASES = 10
"""With fewer, an interval is flagged: the bootstrap makes it too narrow."""
RATERS_TO_RESAMPLE = 5
_WEIGHTS_AT_ONCE = 1 << 21


def resampled_sums(terms: Floats, cases: Ints, raters: Ints | None = None) -> Floats:
    """(RESAMPLES, k) sums of the (n, k) terms, drawing whole cases with replacement.

    `cases` numbers each row's case from 0. `raters` is (n, 2), numbered from 0, with -1 for a side that is not
    drawn. A row then counts as often as its case, times as often as each of its raters.
    """
    sides = np.full((len(cases), 2), -1) if raters is None else raters
    case_count, rater_count = int(cases.max()) + 1, int(sides.max()) + 1
    keys, first, cell = np.unique(
        np.ravel_multi_index((cases, *(sides.T + 1)), (case_count, rater_count + 1, rater_count + 1)),
        return_index=True,
        return_inverse=True,
    )
    cell_sums = np.zeros((len(keys), terms.shape[1]))
    np.add.at(cell_sums, cell, terms)
    random = np.random.default_rng(SEED)
    step = max(1, _WEIGHTS_AT_ONCE // len(keys))
    sums = []
    for done in range(0, RESAMPLES, step):
        count = min(step, RESAMPLES - done)
        weights = _times_drawn(random, count, case_count)[:, cases[first]]
        if rater_count:
            drawn = np.column_stack([_times_drawn(random, count, rater_count), np.ones(count)])
            weights *= drawn[:, sides[first, 0]] * drawn[:, sides[first, 1]]
        sums.append(weights @ cell_sums)
    return np.concatenate(sums)


def percentile_interval(estimates: Floats) -> tuple[float, float]:
    """The central 95 % of the resamples in which the statistic is defined."""
    defined = estimates[np.isfinite(estimates)]
    low, high = np.quantile(defined, [0.025, 0.975]).tolist() if len(defined) else (np.nan, np.nan)
    return low, high


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """NaN, without a warning, where the denominator is not positive."""
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.nan))


def _times_drawn(random: np.random.Generator, resamples: int, units: int) -> Floats:
    draws = random.integers(units, size=(resamples, units)) + units * np.arange(resamples)[:, None]
    return np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape).astype(float)
