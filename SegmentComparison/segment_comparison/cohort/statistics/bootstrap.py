"""A seeded bootstrap for statistics that are functions of sums: each resample is one row of weights."""

from collections.abc import Iterator

import numpy as np

from segment_comparison.geometry.types import Floats, Ints

RESAMPLES = 2000
SEED = 0
FEW_CASES = 10
"""With fewer, an interval is flagged: the bootstrap makes it too narrow."""
RATERS_TO_RESAMPLE = 5
_WEIGHTS_AT_ONCE = 1 << 21


class Draws:
    """The resamples of n rows, drawing whole cases with replacement.

    `cases` numbers each row's case from 0. `raters` is (n, 2), numbered from 0, with -1 for a side that is not
    drawn. A row then counts as often as its case, times as often as each of its raters.
    """

    def __init__(self, cases: Ints, raters: Ints | None = None) -> None:
        sides = np.full((len(cases), 2), -1) if raters is None else raters
        self._counts = case_count, rater_count = int(cases.max()) + 1, int(sides.max()) + 1
        keys = np.ravel_multi_index((cases, *(sides.T + 1)), (case_count, rater_count + 1, rater_count + 1))
        _, first, self.cell_of_row = np.unique(keys, return_index=True, return_inverse=True)
        """Rows of one case and one pair of raters always weigh the same, and so form a cell."""
        self._cases, self._sides = cases[first], sides[first]

    def weights(self) -> Iterator[Floats]:
        """How often each cell counts, as (some of the resamples, cells). Every call gives the same."""
        random, (case_count, rater_count) = np.random.default_rng(SEED), self._counts
        step = max(1, _WEIGHTS_AT_ONCE // len(self._cases))
        for done in range(0, RESAMPLES, step):
            count = min(step, RESAMPLES - done)
            weights = _times_drawn(random, count, case_count)[:, self._cases]
            if rater_count:
                drawn = np.column_stack([_times_drawn(random, count, rater_count), np.ones(count)])
                weights *= drawn[:, self._sides[:, 0]] * drawn[:, self._sides[:, 1]]
            yield weights

    def sums(self, terms: Floats) -> Floats:
        """(RESAMPLES, k) sums of the (n, k) terms."""
        cell_sums = summed(terms, self.cell_of_row)
        return np.concatenate([weights @ cell_sums for weights in self.weights()])

    def sums_by(self, terms: Floats, parts: Ints) -> Floats:
        """(RESAMPLES, parts, k): `sums` of each part of the rows, numbered from 0."""
        keys, entry = np.unique(parts * len(self._cases) + self.cell_of_row, return_inverse=True)
        entry_sums = summed(terms, entry)
        part, cell = np.divmod(keys, len(self._cases))
        members = np.split(np.arange(len(keys)), np.flatnonzero(np.diff(part)) + 1)
        return np.concatenate(
            [np.stack([weights[:, cell[own]] @ entry_sums[own] for own in members], 1) for weights in self.weights()]
        )


def percentile_interval(estimates: Floats) -> tuple[float, float]:
    """The central 95 % of the resamples in which the statistic is defined."""
    defined = estimates[np.isfinite(estimates)]
    low, high = np.quantile(defined, [0.025, 0.975]).tolist() if len(defined) else (np.nan, np.nan)
    return low, high


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """NaN, without a warning, where the denominator is not positive."""
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.nan))


def summed(terms: Floats, parts: Ints) -> Floats:
    """(parts, k) sums of the (n, k) terms."""
    return np.column_stack([np.bincount(parts, column) for column in terms.T])


def _times_drawn(random: np.random.Generator, resamples: int, units: int) -> Floats:
    draws = random.integers(units, size=(resamples, units)) + units * np.arange(resamples)[:, None]
    return np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape).astype(float)
