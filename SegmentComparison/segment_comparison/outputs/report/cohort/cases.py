"""The sections on single comparisons: those that failed, the worst, and in a small run all of them."""

import heapq
import itertools
import math
from collections.abc import Sequence
from functools import partial

from segment_comparison.errors import InputError
from segment_comparison.measures.catalogue import Column, Row
from segment_comparison.outputs.figures.canvas import spoken_name
from segment_comparison.outputs.report.cohort.content import Content, Listing, Section
from segment_comparison.outputs.report.cohort.summaries import TABULATED, notes_listing
from segment_comparison.outputs.report.sections import Where, where
from segment_comparison.views.pair_views import pair_views

_MOST_LISTED, _MOST_WORST, _MOST_DRAWN = 30, 12, 3
_EVERY_COMPARISON_UP_TO = 200


def problems_section(content: Content) -> Section:
    errors = [row for row in content.rows if row["status"] == "error"]
    lacking = [row for row in content.rows if row["status"] in ("missing", "extra")]
    file = f"{content.comparisons.name}.csv"
    listings = [
        Listing(
            "Failed comparisons",
            "Nothing of these was scored. Each counts as failed for every structure.",
            _columns(content, "notes"),
            errors,
            file,
            _MOST_LISTED,
        ),
        Listing(
            "Missed and extra structures",
            "Missing: the test lacks the structure. Extra: the reference lacks it. These are scored as the worst.",
            [*_columns(content, "segment", "status"), *content.shown(["reference_volume_mm3", "test_volume_mm3"])],
            lacking,
            file,
            _MOST_LISTED,
        ),
    ]
    return Section("Misses, failures and notes", [*(each for each in listings if each.rows), *notes_listing(content)])


def worst_section(content: Content) -> Section:
    """Among the comparisons that have distances. The others are listed as misses."""
    leading = content.shown()
    measured = [row for row in content.rows if row["status"] == "ok" and math.isfinite(float(row[leading[-1].name]))]
    rankings = [heapq.nlargest(_MOST_WORST, measured, key=partial(_badness, column)) for column in leading]
    in_turn = {id(row): row for rows in zip(*rankings, strict=True) for row in rows}
    worst = list(itertools.islice(in_turn.values(), _MOST_WORST))
    if not worst:
        return Section("Worst cases", [])
    explanation = (
        "The worst by each leading measure in turn. The first three of different cases or structures are drawn."
    )
    if others := len(content.rows) - len(measured):
        explanation += f" Comparisons without surface distances ({others:,}), such as misses, are not among them."
    columns = [*_columns(content, "segment"), *content.shown(TABULATED)]
    listing = Listing("", explanation, columns, worst, f"{content.comparisons.name}.csv")
    different: dict[tuple[object, object], Row] = {}
    for row in worst:
        different.setdefault((row["case"], row["segment"]), row)
    return Section("Worst cases", [listing, *(_where(content, row) for row in list(different.values())[:_MOST_DRAWN])])


def comparisons_section(content: Content) -> Section:
    rows, file = content.every_row, f"{content.comparisons.name}.csv"
    if len(rows) > _EVERY_COMPARISON_UP_TO:
        return Section("All comparisons", [f"All {len(rows):,} rows are in {file}."])
    columns = [*_columns(content, "segment", "status"), *content.varying, *content.shown(TABULATED)]
    return Section("All comparisons", [Listing("", "", columns, rows, file)])


def _badness(column: Column, row: Row) -> float:
    value = float(row[column.name])
    return -math.inf if math.isnan(value) else -value if column.better == "higher" else value


def _has_runs(content: Content) -> bool:
    return len({item.run for item in content.design.items}) > 1


def _columns(content: Content, *further: str) -> Sequence[Column]:
    """Those that name a comparison, and these."""
    by_name = {column.name: column for column in content.comparisons.columns}
    skipped = ("kind",) if _has_runs(content) else ("kind", "run_a", "run_b")
    return [
        *(each for each in content.design.identity_columns if each.name not in skipped),
        *map(by_name.__getitem__, further),
    ]


def _where(content: Content, row: Row) -> Where | str:
    sides = str(row.get("method"))
    if content.design.is_study:
        runs = {side: f" run {row[f'run_{side}']}" if _has_runs(content) else "" for side in "ab"}
        sides = f"{row['rater_a']}{runs['a']} (reference) against {row['rater_b']}{runs['b']} (test)"
    title = f"{row['case']}, {spoken_name(str(row['segment']))}, {sides}"
    try:
        return where(title, pair_views(content.comparison(row)))
    except InputError:  # Its message may hold a path.
        return f"{title} is not drawn, because its inputs have changed or gone since they were compared."
