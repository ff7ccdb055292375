"""Correlations between measures, and groups of measures that say the same."""

import itertools
import math

import numpy as np
from scipy.special import betainc

from segment_comparison.cohort.statistics.bootstrap import ratio
from segment_comparison.cohort.statistics.describe import ranks
from segment_comparison.geometry.types import Floats

INTERCHANGEABLE_R = 0.9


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
