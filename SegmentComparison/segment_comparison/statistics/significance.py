"""Wilcoxon's signed ranks with their estimate, the correction for many tests, and Lilliefors' test of normality."""

import math
from collections.abc import Iterable
from functools import cache
from statistics import NormalDist

import numpy as np

from segment_comparison.geometry.grid import Floats, Ints
from segment_comparison.statistics.groups import ALL_STRUCTURES, SEED, ranks
from segment_comparison.table import Row, Table, number

ALPHA = 0.05
EXACT_PAIRS = 50
P_CORRECTED = number(
    "p_corrected",
    "p, corrected",
    f"Corrected for all tests of the run. Only a value below {ALPHA} is called significant.",
)
_HALVINGS = 45


def wilcoxon(differences: Floats) -> tuple[float, float]:
    """The smaller rank sum and the two-sided p-value. Zero differences are left out, as Wilcoxon did."""
    if not len(ranked := signed_ranks(differences)):
        return 0.0, 1.0 if len(differences) else math.nan
    total = np.abs(ranked).sum()
    smaller = float(total - abs(ranked.sum())) / 2
    if len(ranked) > EXACT_PAIRS:
        return smaller, math.erfc((total / 2 - smaller) / math.sqrt(ranked @ ranked / 2))
    return smaller, min(1.0, 2 * float(_chances(np.abs(ranked))[: round(2 * smaller) + 1].sum()))


def signed_ranks(differences: Floats) -> Floats:
    """Of those that are not zero."""
    unequal = differences[differences != 0]
    return np.asarray(ranks(np.abs(unequal)) * np.sign(unequal))


def _chances(ranked: Floats) -> Floats:
    """The chance of each doubled rank sum over all signs. Doubled, even tied ranks are whole numbers."""
    chances = np.zeros(round(2 * ranked.sum()) + 1)
    chances[0] = 1
    for doubled in np.rint(2 * ranked).astype(int):
        chances = (chances + np.roll(chances, doubled)) / 2
    return chances


def hodges_lehmann(differences: Floats) -> list[float]:
    """The median of the averages of every two `differences`, and the 95 % interval that Wilcoxon's test gives it.

    Fewer than six have no interval. Opposite infinite differences average to 0.
    """
    if not (n := len(differences)):
        return [math.nan] * 3
    count, outer = n * (n + 1) // 2, _beyond_each_end(n)
    largest = np.abs(differences[np.isfinite(differences)]).max(initial=0) or 1.0
    places = np.array([(count - 1) // 2, count // 2, outer, count - 1 - outer]).clip(0, count - 1)
    averages = _sums_at(np.sort(differences).clip(-8 * largest, 8 * largest), places) / 2
    averages = np.where(np.abs(averages) > 2 * largest, np.copysign(np.inf, averages), averages).tolist()
    middle = 0.0 if averages[0] == -averages[1] else (averages[0] + averages[1]) / 2
    return [middle, *(averages[2:] if outer >= 0 else [math.nan] * 2)]


@cache
def _beyond_each_end(n: int) -> int:
    """The largest rank sum that is significant for n pairs, or -1."""
    if n > EXACT_PAIRS:
        return math.floor(
            n * (n + 1) / 4 + NormalDist().inv_cdf(ALPHA / 2) * math.sqrt(n * (n + 1) * (2 * n + 1) / 24) - 0.5
        )
    return int((_chances(np.arange(1.0, n + 1))[::2].cumsum() <= ALPHA / 2).sum()) - 1


def _sums_at(ordered: Floats, places: Ints) -> Floats:
    """Those `places` among the sorted sums of every two values. Listing all sums would take n² of memory."""
    firsts = np.arange(len(ordered))
    margin = 1e-9 * np.abs(ordered).max()
    low, high = np.full(len(places), 2 * ordered[0] - margin), np.full(len(places), 2 * ordered[-1] + margin)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        up_to = np.maximum(ordered.searchsorted(middle[:, None] - ordered, "right"), firsts).sum(axis=1) - firsts.sum()
        low, high = np.where(up_to > places, (low, middle), (middle, high))
    ends = ordered.searchsorted(high[:, None] - ordered, "right")
    return np.asarray(np.where(ends > firsts, ordered + ordered[ends - 1], -np.inf).max(axis=1))


def correct_together(tables: Iterable[Table], by_convention: bool) -> None:
    """Fill in `P_CORRECTED`: by Holm within each family of tests, and by Bonferroni between the families.

    Each table is a family, and its rows about all structures at once are another, so that a hundred structures do not
    drown the main answer. Rows of one test share a hidden `test_number`. With `by_convention`, each stands alone.
    """
    families: dict[object, dict[object, dict[object, list[Row]]]] = {}
    for table in (table for table in tables if P_CORRECTED in table.columns):
        for row in table.stored_rows:
            row[P_CORRECTED.name] = math.nan
            if was_tested(row):
                asked = families.setdefault(by_convention and row["convention"], {})
                tests = asked.setdefault((table.name, row["segment"] == ALL_STRUCTURES), {})
                tests.setdefault(row.get("test_number", id(row)), []).append(row)
    for asked in families.values():
        for tests in asked.values():
            adjusted = holm(np.array([rows[0]["p"] for rows in tests.values()])).tolist()
            for rows, p in zip(tests.values(), adjusted, strict=True):
                for row in rows:
                    row.update({P_CORRECTED.name: min(1.0, p * len(asked)), "tests": len(tests) * len(asked)})


def was_tested(row: Row) -> bool:
    return not math.isnan(float(row["p"]))


def is_significant(row: Row) -> bool:
    return float(row[P_CORRECTED.name]) < ALPHA


def fewest_cases(row: Row) -> int:
    """With fewer, the signed-rank test of this corrected `row` is not significant even if all cases agree."""
    return math.floor(math.log2(int(row["tests"]) / ALPHA)) + 2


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
    from scipy.special import ndtr

    standard = (samples - samples.mean(axis=1, keepdims=True)) / samples.std(axis=1, ddof=1, keepdims=True)
    n = samples.shape[1]
    from_midstep = ndtr(np.sort(standard, axis=1)) - (np.arange(n) + 0.5) / n
    return np.asarray(np.abs(from_midstep).max(axis=1) + 0.5 / n)


@cache
def _null_distances(n: int) -> Floats:
    return _distances_to_normal(np.random.default_rng(SEED).standard_normal((5000, n)))
