"""The summary of each measure, and the worst comparisons, for batches and studies alike."""

import heapq
import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial

import numpy as np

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
    volume_columns,
)
from segment_comparison.table import Column, Row, Table, number, text

WORST_PER_MEASURE = 3

_COUNTS = (
    number("n", "n", "Comparisons that were scored: ok, missed or extra."),
    number("missed", "Missed", "Of those, how many have no test segment."),
    number("extra", "Extra", "Of those, how many have no reference segment."),
    number("both_empty", "Both empty", "Not scored, because neither side has the structure."),
    number("unpaired", "Unpaired", "Not scored, because one side never has the structure or did not annotate it."),
    number("failed", "Failed", "Not scored, because of an error such as an absent or unreadable file."),
)
_STATISTICS = (
    number("n_finite", "Finite values", "How many values the mean, SD and interval rest on."),
    number("mean", "Mean", "Of the finite values. A miss counts as overlap 0, but has no finite distance."),
    number("sd", "SD", "The sample standard deviation of the finite values."),
    number("mean_low", "Mean, 95 % low", "The lower end of the mean's percentile bootstrap interval."),
    number("mean_high", "Mean, 95 % high", "The upper end of the mean's percentile bootstrap interval."),
    number("median", "Median", "A miss counts as the worst value."),
    number("q1", "First quartile", "The lower end of the interquartile range. A miss counts as the worst value."),
    number("q3", "Third quartile", "The upper end of the interquartile range. A miss counts as the worst value."),
)


def summary_table(
    groups: Iterable[Group],
    by: Sequence[Column],
    measures: Sequence[Column],
    humans: Collection[str] = (),
    name: str = "summary",
    title: str = "Summary",
) -> Table:
    """One row per group and measure. `by` are the columns by which the structures were split into the groups."""
    rows = [row for group in groups for row in _summaries(group, measures, humans)]
    return Table([SEGMENT, *by, MEASURE, UNIT, *_COUNTS, *_STATISTICS, INTERVAL, *BASIS], rows, name, title)


def counts(group: Group) -> Row:
    status = Counter(row["status"] for row in group.rows)
    return {
        "n": status["ok"] + status["missing"] + status["extra"],
        "missed": status["missing"],
        **{name: status[name] for name in ("extra", "both_empty", "unpaired")},
        "failed": status["error"],
    }


def summarised(comparisons: Table) -> list[Column]:
    """The measures that can be better or worse, those that were requested, and both volumes."""
    volumes = volume_columns(comparisons)
    return [column for column in comparisons.columns if column.better or column.prominence or column in volumes]


def badness(column: Column, row: Row) -> tuple[bool, float]:
    """Sorts from the best row to the worst by one measure. A miss is worse than any attempt."""
    value = float(row[column.name])
    value = -value if column.better == "higher" else abs(value) if column.better == "zero" else value
    return row["status"] != "ok", -math.inf if math.isnan(value) else value


def worst_table(groups: Iterable[Group], identity: Sequence[Column], comparisons: Table) -> Table:
    """Each group's worst comparisons by each leading measure, the worst by the first measure first."""
    rows: list[Row] = []
    for group in groups:
        worst_in: dict[int, tuple[Row, list[str]]] = {}
        for column in comparisons.leading:
            for row in heapq.nlargest(WORST_PER_MEASURE, group.scored.rows, key=partial(badness, column)):
                worst_in.setdefault(id(row), (row, []))[1].append(column.name)
        rows += [row | {"worst_in": " ".join(names)} for row, names in worst_in.values()]
    rows.sort(key=partial(badness, comparisons.leading[0]), reverse=True)
    columns = [
        *identity,
        SEGMENT,
        text("status", "Status", "ok, missing or extra."),
        *comparisons.headline,
        text("worst_in", "Worst in", f"The measures in which it is among the {WORST_PER_MEASURE} worst of its group."),
        *BASIS,
    ]
    return Table(columns, rows, "worst", "Worst cases")


def _summaries(group: Group, measures: Sequence[Column], humans: Collection[str]) -> Iterator[Row]:
    scored = group.scored
    values = np.column_stack([scored.values(column.name) for column in measures])
    finite = np.isfinite(values)
    resampling = Resampling.of(scored, humans)
    means = ratio(*np.hsplit(resampling.sums(np.hstack([np.where(finite, values, 0), finite])), 2))
    shared = group.key | counts(group) | {"interval": resampling.words}
    for index, column in enumerate(map(group.shown, measures)):
        n_finite = int(finite[:, index].sum())
        mean, sd = mean_and_sd(values[:, index])
        low, high = percentile_interval(means[:, index]) if n_finite > 1 else (np.nan, np.nan)
        q1, median, q3 = quartiles(values[:, index])
        figures = [n_finite, mean, sd, low, high, median, q1, q3]
        statistics = {each.name: figure for each, figure in zip(_STATISTICS, figures, strict=True)}
        yield shared | {"measure": column.name, "unit": column.unit} | statistics
