"""Tests between methods by Wilcoxon's signed ranks with Holm's correction, and Lilliefors' test of normality."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

import numpy as np
from scipy.special import ndtr

from segment_comparison.geometry.grid import Floats
from segment_comparison.measures.comparison import SCORED
from segment_comparison.statistics.groups import BASIS, MEASURE, SEED, SEGMENT, Group, quartiles, ranks
from segment_comparison.table import Column, Row, Table, number, text

EXACT_PAIRS = 50
_TEST_COLUMNS = (
    SEGMENT,
    MEASURE,
    text("method_a", "Method A", "The first method."),
    text("method_b", "Method B", "The second method."),
    number("n", "n", "Cases that have a value for both methods."),
    number("left_out", "Left out", "Cases without a value for one method, or empty for both."),
    number("median_a", "Median A", "Over those cases. A signed measure is taken without its sign."),
    number("median_b", "Median B", "Over those cases. A signed measure is taken without its sign."),
    number("a_better", "A better", "Cases in which method A is better."),
    number("b_better", "B better", "Cases in which method B is better."),
    number(
        "statistic",
        "W",
        "The smaller rank sum. A missed or extra structure is the worst value, and both_empty the best.",
    ),
    number("p", "p", f"Wilcoxon's two-sided signed-rank test: exact for up to {EXACT_PAIRS} unequal pairs."),
    number("p_holm", "p, Holm", "Corrected over all structures and pairs of methods of this measure."),
    *BASIS,
)


def tests_table(structures: Iterable[Group], measures: Sequence[Column], methods: Sequence[str]) -> Table:
    rows = [
        row
        for structure in structures
        for first, second in itertools.combinations(structure.split("method", order=methods), 2)
        for row in _tests(structure, first, second, [column for column in measures if column.better])
    ]
    families: dict[tuple[object, object], list[Row]] = {}
    for row in rows:
        families.setdefault((row["measure"], row["convention"]), []).append(row)
    for family in families.values():
        for row, adjusted in zip(family, holm(np.array([row["p"] for row in family])).tolist(), strict=True):
            row["p_holm"] = adjusted
    return Table(_TEST_COLUMNS, rows, "tests", "Tests between methods")


def _tests(structure: Group, first: Group, second: Group, measures: Sequence[Column]) -> Iterator[Row]:
    by_case = [
        {row["case"]: row for row in group.where("status", *SCORED, "both_empty").rows} for group in (first, second)
    ]
    cases = [
        case for case in by_case[0] if case in by_case[1] and any(own[case]["status"] in SCORED for own in by_case)
    ]
    sides = [Group(structure.key, [rows[case] for case in cases]) for rows in by_case]
    all_cases = len({row["case"] for row in first.rows + second.rows})
    for column in measures:
        values = np.array([_without_sign(side, column) for side in sides])
        ranked = _with_misses_as_worst(values, sides, column)
        usable = ~np.isnan(ranked).any(axis=0)
        a, b = ranked[:, usable]
        medians = [quartiles(own)[1] for own in values[:, usable]]
        b_gains = paired_differences(a, b) * (1 if column.better == "higher" else -1)
        statistic, p = wilcoxon(b_gains)
        yield structure.key | {
            "measure": column.name,
            "method_a": first.key["method"],
            "method_b": second.key["method"],
            "n": len(a),
            "left_out": all_cases - len(a),
            "median_a": medians[0],
            "median_b": medians[1],
            "a_better": int((b_gains < 0).sum()),
            "b_better": int((b_gains > 0).sum()),
            "statistic": statistic,
            "p": p,
        }


def _without_sign(side: Group, column: Column) -> Floats:
    """One method's values, with the best there is for a structure that is rightly absent."""
    values = np.abs(side.values(column.name)) if column.better == "zero" else side.values(column.name)
    is_empty = np.array([row["status"] == "both_empty" for row in side.rows], bool)
    return np.where(is_empty, float(_is_ratio(column)), values)


def _with_misses_as_worst(values: Floats, sides: Sequence[Group], column: Column) -> Floats:
    """Both methods' `values`, in which a miss never beats an attempt, whatever its formula or miss distance gives."""
    worst = np.fmin(np.fmin(*values), 0) if _is_ratio(column) else -np.inf if column.better == "higher" else np.inf
    is_miss = np.array([[row["status"] in ("missing", "extra") for row in side.rows] for side in sides], bool)
    return np.where(is_miss, worst, values)


def _is_ratio(column: Column) -> bool:
    return column.better == "higher" and not column.unit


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
