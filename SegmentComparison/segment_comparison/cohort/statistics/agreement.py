"""Agreement between two series of measurements of the same cases."""

import math

import numpy as np
from scipy.special import fdtri

from segment_comparison.cohort.statistics.describe import mean_and_sd
from segment_comparison.geometry.types import Floats


def bland_altman(reference: Floats, test: Floats) -> tuple[float, float, float]:
    """The mean of test minus reference, and the limits of agreement 1.96 SD below and above it."""
    bias, sd = mean_and_sd(test - reference)
    return bias, bias - 1.96 * sd, bias + 1.96 * sd


def unordered_limits(first: Floats, second: Floats) -> tuple[float, float, float]:
    """As `bland_altman`, if the order within a pair is arbitrary: no bias, and 1.96 root mean square differences."""
    reach = 1.96 * math.sqrt(mean_and_sd(np.square(second - first))[0])
    return 0.0, -reach, reach


def icc_absolute(ratings: Floats) -> tuple[float, float, float]:
    """ICC(A,1) of (cases, raters), with McGraw and Wong's 95 % interval."""
    n, k = ratings.shape
    if n < 2 or np.ptp(ratings, axis=0).max() == 0:
        return math.nan, math.nan, math.nan
    of_case, of_rater = ratings.mean(axis=1, keepdims=True), ratings.mean(axis=0, keepdims=True)
    cases, raters = k * float(of_case.var(ddof=1)), n * float(of_rater.var(ddof=1))
    error = float(np.square(ratings - of_case - of_rater + ratings.mean()).sum()) / ((n - 1) * (k - 1))
    total = cases + (k - 1) * error + k * (raters - error) / n
    icc = (cases - error) / total if total > 0 else math.nan
    if not icc < 1:
        return icc, icc, icc
    from_raters = k * icc / (n * (1 - icc)) * raters
    from_error = (1 + k * icc * (n - 1) / (n * (1 - icc))) * error
    spread = from_raters**2 / (k - 1) + from_error**2 / ((n - 1) * (k - 1))
    freedom = (from_raters + from_error) ** 2 / spread if spread > 0 else math.nan
    lower, upper = float(fdtri(n - 1, freedom, 0.975)), float(fdtri(freedom, n - 1, 0.975))
    rest = k * raters + (k * n - k - n) * error
    if not rest > 0:
        return icc, math.nan, math.nan
    return (
        icc,
        n * (cases - lower * error) / (lower * rest + n * cases),
        n * (upper * cases - error) / (rest + n * upper * cases),
    )
