"""The summary of each measure, and the worst comparisons, for batches and studies alike."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np

from segment_comparison.cohort.resampling import INTERVAL, Resampling
from segment_comparison.cohort.statistics.bootstrap import percentile_interval, ratio
from segment_comparison.cohort.statistics.describe import mean_and_sd, quartiles
from segment_comparison.cohort.table import BASIS, MEASURE, SEGMENT, UNIT, CohortTable, Group, number, text
from segment_comparison.measures.catalogue import LEADING, Column, Row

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
) -> CohortTable:
    """One row per group and measure. `by` are the columns by which the structures were split into the groups."""
    rows = [row for group in groups for row in _summaries(group, measures, humans)]
    return CohortTable(name, title, [SEGMENT, *by, MEASURE, UNIT, *_COUNTS, *_STATISTICS, INTERVAL, *BASIS], rows)


def counts(group: Group) -> Row:
    status = Counter(row["status"] for row in group.rows)
    return {
        "n": status["ok"] + status["missing"] + status["extra"],
        "missed": status["missing"],
        **{name: status[name] for name in ("extra", "both_empty", "unpaired")},
        "failed": status["error"],
    }


def worst_table(groups: Iterable[Group], identity: Sequence[Column], measures: Sequence[Column]) -> CohortTable:
    """Each group's worst comparisons by each leading measure, lowest Tanimoto first."""
    leading = [column for column in measures if column.name in LEADING]
    rows, shown_columns = [], None
    for group in (group.scored for group in groups):
        shown_columns = shown_columns or [group.shown(column) for column in leading]
        worst_in: dict[int, list[str]] = {}
        for column in leading:
            goodness = group.values(column.name) * (1 if column.better == "higher" else -1)
            for index in np.argsort(goodness, kind="stable")[:WORST_PER_MEASURE].tolist():
                worst_in.setdefault(index, []).append(group.shown(column).name)
        for index, names in worst_in.items():
            row = group.rows[index]
            shown = {group.shown(column).name: row[column.name] for column in leading}
            rows.append(row | shown | {"worst_in": " ".join(names)})
    rows.sort(key=lambda row: float(row["tanimoto"]))
    columns = [
        *identity,
        SEGMENT,
        text("status", "Status", "ok, missing or extra."),
        *(shown_columns or leading),
        text("worst_in", "Worst in", f"The measures in which it is among the {WORST_PER_MEASURE} worst of its group."),
        *BASIS,
    ]
    return CohortTable("worst", "Worst cases", columns, rows)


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
