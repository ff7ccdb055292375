"""Wilcoxon's signed-rank test, Holm's correction and Lilliefors' test of normality."""

import math
from functools import cache

import numpy as np
from scipy.special import ndtr

from segment_comparison.cohort.statistics.bootstrap import SEED
from segment_comparison.cohort.statistics.describe import ranks
from segment_comparison.geometry.types import Floats

EXACT_PAIRS = 50


def paired_differences(first: Floats, second: Floats) -> Floats:
    """Second minus first. Two misses are a tie, and one miss is the largest difference there can be."""
    return np.subtract(second, first, out=np.zeros(len(first)), where=first != second)


def wilcoxon(differences: Floats) -> tuple[float, float]:
    """The smaller rank sum and the two-sided p-value. Zero differences are left out, as Wilcoxon did."""
    unequal = differences[differences != 0]
    if not len(unequal):
        return 0.0, 1.0 if len(differences) else math.nan
    ranked = ranks(np.abs(unequal))
    smaller = float(min(ranked[unequal > 0].sum(), ranked[unequal < 0].sum()))
    if len(ranked) > EXACT_PAIRS:
        return smaller, float(2 * ndtr((smaller - ranked.sum() / 2) / math.sqrt(ranked @ ranked / 4)))
    # The chance of each rank sum over all signs. Doubled, even tied ranks are whole numbers.
    chances = np.zeros(round(2 * ranked.sum()) + 1)
    chances[0] = 1
    for doubled in np.rint(2 * ranked).astype(int):
        chances = (chances + np.roll(chances, doubled)) / 2
    return smaller, min(1.0, 2 * float(chances[: round(2 * smaller) + 1].sum()))


def holm(p_values: Floats) -> Floats:
    """Adjusted p-values. A NaN is no test, and stays NaN."""
    tests = np.count_nonzero(~np.isnan(p_values))
    order = np.argsort(p_values)[:tests]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum(1, np.maximum.accumulate(p_values[order] * np.arange(tests, 0, -1)))
    return adjusted


def lilliefors(values: Floats) -> tuple[float, float]:
    """The Kolmogorov-Smirnov distance to the fitted normal distribution, and a p-value that allows for the fit.

    The p-value is Dallal and Wilkinson's approximation up to 0.1, where that holds, and simulated above.
    """
    if len(values) < 5 or values.min() == values.max():
        return math.nan, math.nan
    distance = float(_distances_to_normal(values[None])[0])
    n = min(len(values), 100)
    scaled = distance * (len(values) / n) ** 0.49
    p_value = math.exp(
        -7.01256 * scaled**2 * (n + 2.78019)
        + 2.99587 * scaled * math.sqrt(n + 2.78019)
        - 0.122119
        + 0.974598 / math.sqrt(n)
        + 1.67997 / n
    )
    return distance, p_value if p_value <= 0.1 else max(0.1, float(np.mean(_null_distances(n) >= scaled)))


def _distances_to_normal(samples: Floats) -> Floats:
    standard = (samples - samples.mean(axis=1, keepdims=True)) / samples.std(axis=1, ddof=1, keepdims=True)
    n = samples.shape[1]
    from_midstep = ndtr(np.sort(standard, axis=1)) - (np.arange(n) + 0.5) / n
    return np.asarray(np.abs(from_midstep).max(axis=1) + 0.5 / n)


@cache
def _null_distances(n: int) -> Floats:
    return _distances_to_normal(np.random.default_rng(SEED).standard_normal((5000, n)))
