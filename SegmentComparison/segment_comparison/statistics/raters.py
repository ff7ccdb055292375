"""What a study says about its raters: who agrees with whom, and whether an algorithm is like the humans."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np

from segment_comparison.evaluation.case import RATER_A, RATER_B
from segment_comparison.geometry.grid import Floats
from segment_comparison.measures.comparison import SCORED
from segment_comparison.statistics.groups import (
    BASIS,
    INTERVAL,
    MEASURE,
    SEGMENT,
    UNIT,
    Group,
    Resampling,
    mean_and_sd,
    percentile_interval,
    quartiles,
    ratio,
    summed,
)
from segment_comparison.table import Column, Row, Table, number, text

_AGREEMENT_COLUMNS = (
    SEGMENT,
    MEASURE,
    UNIT,
    RATER_A,
    RATER_B,
    number("n", "n", "Comparisons with a finite value. The same rater twice stands for their repeated runs."),
    number("left_out", "Left out", "Comparisons that failed, were not scored or are not finite."),
    number("mean", "Mean", "Of the finite values."),
    number("median", "Median", "A miss counts as the worst value."),
    *BASIS,
)
_WILLIAMS_COLUMNS = (
    SEGMENT,
    text("algorithm", "Algorithm", "The rater whose role is algorithm."),
    MEASURE,
    number(
        "williams_index",
        "Williams' index",
        "The algorithm's mean agreement with each human, over the mean agreement of each pair of humans. Agreement "
        "is the mean overlap, or one over the mean distance, and pairs weigh by their number of comparisons. At 1, it "
        "agrees with the humans as they do with each other.",
    ),
    number("index_low", "Index, 95 % low", "The lower end of the percentile bootstrap interval."),
    number("index_high", "Index, 95 % high", "The upper end of the percentile bootstrap interval."),
    text(
        "verdict",
        "Human variability",
        "within: the interval holds 1. outside: it is below 1. closer: it is above 1. undetermined: there is no "
        "interval, or misses, which have no distance, could overturn the verdict.",
    ),
    number("cases", "Cases", "Cases that the algorithm and at least two humans outlined, and that were scored."),
    number("humans", "Humans", "The humans who outlined those cases."),
    number("n", "n", "Comparisons with a finite value."),
    number("left_out", "Left out", "Comparisons in such cases that failed, were not scored or are not finite."),
    INTERVAL,
    *BASIS,
)


def agreement_table(structures: Iterable[Group], measures: Sequence[Column]) -> Table:
    """The rater-by-rater matrix, one row per cell of its upper triangle."""
    rows: list[Row] = []
    for pair in (pair for structure in structures for pair in structure.split("rater_a", "rater_b")):
        for column in measures:
            values, shown = pair.values(column.name), pair.shown(column)
            n = int(np.isfinite(values).sum())
            figures: Row = {"n": n, "left_out": len(values) - n, "mean": mean_and_sd(values)[0]}
            rows.append(
                pair.key | figures | {"measure": shown.name, "unit": shown.unit, "median": quartiles(values)[1]}
            )
    return Table(_AGREEMENT_COLUMNS, rows, "agreement", "Agreement between raters")


def williams_table(structures: Iterable[Group], measures: Sequence[Column], humans: Collection[str]) -> Table:
    rows = [
        row
        for structure in structures
        for with_humans in structure.where("kind", "algorithm").split("rater_b")
        for row in _williams(structure.where("kind", "between"), with_humans, measures, humans)
    ]
    return Table(_WILLIAMS_COLUMNS, rows, "williams", "Algorithms against human variability")


def _williams(between: Group, with_humans: Group, measures: Sequence[Column], humans: Collection[str]) -> Iterator[Row]:
    cases = {row["case"] for row in between.rows} & {row["case"] for row in with_humans.rows}
    every = [row for row in between.rows + with_humans.rows if row["case"] in cases]
    # Where the humans agree that there is nothing, what the algorithm finds counts against it.
    by_humans = {row["case"] for row in between.where("status", *SCORED, "both_empty").rows}
    cases = by_humans & {row["case"] for row in with_humans.scored.rows}
    group = Group(between.key, [row for row in every if row["case"] in cases]).scored
    if not group.rows:
        return
    resampling = Resampling.of(group, humans)
    names = [(row["rater_a"], row["rater_b"]) for row in group.rows]
    numbers = {pair: index for index, pair in enumerate(dict.fromkeys(names))}
    pair_of_row = np.array([numbers[pair] for pair in names])
    is_algorithm = np.array([second not in humans for _, second in numbers])
    for column in measures:
        values = group.values(column.name)
        finite = np.isfinite(values)
        terms = np.column_stack([np.where(finite, values, 0), finite])
        sums = resampling.draws.sums_by(terms, pair_of_row) if resampling.draws else np.empty((0, len(numbers), 2))
        low, high = percentile_interval(_index(sums, is_algorithm, column))
        miss_is_algorithms = is_algorithm[pair_of_row[np.isinf(values)]]
        yield group.key | {
            "algorithm": with_humans.key["rater_b"],
            "measure": column.name,
            "williams_index": float(_index(summed(terms, pair_of_row)[None], is_algorithm, column)[0]),
            "index_low": low,
            "index_high": high,
            "verdict": _verdict(low, high, bool(miss_is_algorithms.any()), not miss_is_algorithms.all()),
            "cases": len(cases),
            "humans": len({name for pair in numbers for name in pair if name in humans}),
            "n": int(finite.sum()),
            "left_out": len(every) - int(finite.sum()),
            "interval": resampling.words,
        }


def _index(sums: Floats, is_algorithm: np.typing.NDArray[np.bool_], column: Column) -> Floats:
    """From each resample's totals and counts per pair of raters."""
    totals, counts = np.moveaxis(sums, -1, 0)
    agreement = ratio(totals, counts) if column.better == "higher" else ratio(counts, totals)
    # A pair at distance 0 agrees without bound, which leaves the index undefined.
    weighted = np.where(counts > 0, agreement * counts, 0)
    of_algorithm, of_humans = (
        ratio(weighted[:, side].sum(axis=1), counts[:, side].sum(axis=1)) for side in (is_algorithm, ~is_algorithm)
    )
    return ratio(of_algorithm, of_humans)


def _verdict(low: float, high: float, algorithm_misses: bool, humans_miss: bool) -> str:
    """A miss has no distance, and leaving it out flatters the side that it is on."""
    if high < 1:
        return "undetermined" if humans_miss else "outside"
    if math.isnan(low) or algorithm_misses:
        return "undetermined"
    return "closer" if low > 1 else "within"
