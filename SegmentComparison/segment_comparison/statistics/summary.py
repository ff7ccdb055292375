"""The summary of each measure, and the worst comparisons, for batches and studies alike."""

import heapq
import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from segment_comparison.evaluation.case import missed_by
from segment_comparison.evaluation.verdicts import VERDICT_COLUMNS
from segment_comparison.statistics.groups import (
    BASIS,
    INTERVAL,
    MEAN_FOUND,
    MEASURE,
    N_FOUND,
    SEGMENT,
    UNIT,
    Group,
    Resampling,
    cells,
    interval_columns,
    mean_and_sd,
    percentile_interval,
    quartiles,
    rate_columns,
    share_interval,
    volume_columns,
)
from segment_comparison.table import Column, Row, Table, cell_text, number, text

WORST_PER_MEASURE = 3

_COUNTS = (
    number("n", "n", "Comparisons that were scored: ok, missed or extra."),
    number("missed", "Missed", "Of those, how many have no test segment. Between humans, how many lack either."),
    number("extra", "Extra", "Of those, how many have no reference segment."),
    number("both_empty", "Both empty", "Not scored, because neither side has the structure."),
    number("unpaired", "Unpaired", "Not scored, because one side never has the structure or did not annotate it."),
    number("skipped", "Skipped", "Not scored, because the reference did not outline it, and the protocol skips it."),
    number("failed", "Failed", "Not scored, because of an error such as an absent or unreadable file."),
)
_STATISTICS = (
    number("n_finite", "Finite values", "How many of the values are finite."),
    number("mean", "Mean", "A miss counts as overlap 0, and as the miss distance, which by default is infinite."),
    number("sd", "SD", "The sample standard deviation of the same values."),
    *interval_columns("mean", "Mean", "the mean's percentile bootstrap interval"),
    number("median", "Median", "A miss counts as in the mean."),
    number("q1", "First quartile", "The lower end of the interquartile range. A miss counts as in the mean."),
    number("q3", "Third quartile", "The upper end of the interquartile range. A miss counts as in the mean."),
    N_FOUND,
    MEAN_FOUND,
    number("sd_found", "SD if found", "The sample standard deviation of those values."),
)
PASS_RATES = (
    number("judged", "Judged", "Comparisons with a verdict. Misses, extra structures and errors are among them."),
    number("passed", "Passed", "Those that met all their limits."),
    *rate_columns("pass_rate", "Pass rate", "Passed over judged."),
)
_MISSED_BY = text("missed_by", "Missed by", "The raters who lack the structure, each with the number of cases.")


def summary_table(
    groups: Iterable[Group],
    by: Sequence[Column],
    comparisons: Table,
    humans: Collection[str] = (),
    name: str = "summary",
    title: str = "Summary",
    measures: Sequence[Column] = (),
) -> Table:
    """One row per group and measure. `by` are the columns by which the structures were split into the `groups`."""
    rows = [row for group in groups for row in _summaries(group, measures or summarised(comparisons), humans)]
    verdicts = PASS_RATES * any(column.name == "verdict" for column in comparisons.columns)
    counted = [*_COUNTS, *[_MISSED_BY] * bool(humans), *verdicts]
    return Table([SEGMENT, *by, MEASURE, UNIT, *counted, *_STATISTICS, INTERVAL, *BASIS], rows, name, title)


def counts(group: Group) -> Row:
    """Between humans the order of a pair is arbitrary, so a structure that either lacks is missed."""
    status = Counter(row["status"] for row in group.rows)
    unordered = sum(row["status"] == "extra" and row.get("kind", "algorithm") != "algorithm" for row in group.rows)
    return {
        "n": status["ok"] + status["missing"] + status["extra"],
        "missed": status["missing"] + unordered,
        "extra": status["extra"] - unordered,
        **{name: status[name] for name in ("both_empty", "unpaired", "skipped")},
        "failed": status["error"],
    }


def found_text(row: Row, unit: str) -> str:
    """The mean without the misses, with how few it rests on, for a `row` of the summary. Empty if none is missed."""
    if not (row["missed"] or row["extra"]) or not row["n_found"]:
        return ""
    return f"{cell_text(row['mean_found'], unit)} in {row['n_found']:,} of {row['n']:,}"


def summarised(comparisons: Table) -> list[Column]:
    """The measures that can be better or worse, those that were requested, and both volumes."""
    volumes = volume_columns(comparisons)
    return [column for column in comparisons.columns if column.better or column.prominence or column in volumes]


def badness(column: Column, row: Row) -> tuple[bool, float]:
    """Sorts from the best row to the worst by one measure. A miss is worse than any attempt."""
    value = column.badness(float(row[column.name]))
    return row["status"] != "ok", -math.inf if math.isnan(value) else value


def from_worst(rows: Sequence[Row], measure: Column, figure: str) -> list[Row]:
    """The `rows`, sorted by their `figure` of that `measure`."""
    return sorted(rows, key=lambda row: badness(measure, {"status": "ok", measure.name: row[figure]}), reverse=True)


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
        *comparisons.prominent,
        *(column for column in comparisons.columns if column in VERDICT_COLUMNS),
        text("worst_in", "Worst in", f"The measures in which it is among the {WORST_PER_MEASURE} worst of its group."),
        *BASIS,
    ]
    return Table(columns, rows, "worst", "Worst cases")


def worst_in_turn(rows: Sequence[Row], leading: Sequence[Column], count: int) -> list[Row]:
    """Up to `count` of the `rows`: the worst by each `leading` measure, then the second worst by each, and so on."""
    rankings = [heapq.nlargest(count, rows, key=partial(badness, column)) for column in leading]
    return list({id(row): row for ranked in zip(*rankings, strict=True) for row in ranked}.values())[:count]


def _summaries(group: Group, measures: Sequence[Column], humans: Collection[str]) -> Iterator[Row]:
    scored = group.scored
    values = np.column_stack([scored.values(column.name) for column in measures])
    resampling = Resampling.of(scored, humans)
    means = resampling.means(values)
    shared = group.key | counts(group) | _pass_rate(group) | {"interval": resampling.words}
    if humans:
        misses = {(missed_by(row), row["case"]): None for row in scored.rows if row["status"] != "ok"}
        shared["missed_by"] = ", ".join(
            f"{rater} ({count})" for rater, count in Counter(each for each, _ in misses).items()
        )
    for column, own, resampled in zip(map(group.shown, measures), values.T, means.T, strict=True):
        found, is_known = own[scored.are_found], ~np.isnan(own)
        low, high = percentile_interval(resampled) if is_known.sum() > 1 else (np.nan, np.nan)
        q1, median, q3 = quartiles(own)
        figures = [int(np.isfinite(own).sum()), *mean_and_sd(own), low, high, median, q1, q3]
        figures += [int(is_known[scored.are_found].sum()), *mean_and_sd(found)]
        yield shared | {"measure": column.name, "unit": column.unit} | cells(_STATISTICS, figures)


def _pass_rate(group: Group) -> Row:
    """A case that failed as a whole counts only for the structures that have limits."""
    judged = [row for row in group.rows if row.get("verdict")]
    figures: list[float] = [0, 0, math.nan, math.nan, math.nan]
    if any(row["status"] != "error" for row in judged):
        passed, cases = sum(row["verdict"] == "pass" for row in judged), len({row["case"] for row in judged})
        figures = [len(judged), passed, passed / len(judged), *share_interval(passed, len(judged), cases)]
    return cells(PASS_RATES, figures)
