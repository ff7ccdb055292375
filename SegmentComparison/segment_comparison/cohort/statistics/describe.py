"""Location and spread of values among which a miss is infinite and an undefined value is NaN."""

import math

import numpy as np

from segment_comparison.geometry.types import Floats


def mean_and_sd(values: Floats) -> tuple[float, float]:
    """Of the finite values."""
    finite = values[np.isfinite(values)]
    return float(finite.mean()) if len(finite) else math.nan, float(finite.std(ddof=1)) if len(finite) > 1 else math.nan


def quartiles(values: Floats) -> list[float]:
    """Linearly interpolated, with infinite values at their rank."""
    ordered = np.sort(values[~np.isnan(values)])
    if not len(ordered):
        return [math.nan] * 3
    found = []
    for share in (0.25, 0.5, 0.75):
        position = share * (len(ordered) - 1)
        below, above = float(ordered[math.floor(position)]), float(ordered[math.ceil(position)])
        found.append(below if below == above else below + (above - below) * (position % 1))
    return found


def ranks(values: Floats) -> Floats:
    """From 1; ties share their mean rank."""
    _, tie, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - (counts - 1) / 2)[tie])
