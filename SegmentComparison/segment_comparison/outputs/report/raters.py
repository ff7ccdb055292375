"""The sections of a study's report on its raters, and on the measures themselves."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from segment_comparison.geometry.grid import Floats
from segment_comparison.outputs.content import Content, ReportTable, counted
from segment_comparison.outputs.figures.canvas import short_name
from segment_comparison.outputs.figures.rows import HeatMap, heat_map_figure
from segment_comparison.outputs.paper import medians_table
from segment_comparison.outputs.report.page import Picture
from segment_comparison.outputs.report.summaries import Part, Section, left_out_figures
from segment_comparison.statistics.correlations import correlated_measures, grouped_measures
from segment_comparison.statistics.groups import BASIS, Group
from segment_comparison.table import Column, Row
from segment_comparison.views.colours import DIVERGING, SEQUENTIAL

_DESCRIPTIVE = "Comparisons share raters and cases, so p-values are descriptive."
_PAIRS_PER_STRUCTURE = 5
_LEAST_OVERLAP_SPAN, _LEAST_SPAN = 0.1, 2.0


def raters_section(content: Content, most_figures: int | None) -> Section:
    groups: dict[str, list[Row]] = {}
    for group in content.drawn:
        groups.setdefault(content.structure(group.key), []).extend(group.rows)
    cells, raters = _by_structure(content, "agreement"), content.cohort.sides
    pictures = [
        Picture(
            partial(_agreement_figure, name, raters, content.comparisons.leading, cells[name], content.short_names),
            f"{name} rater agreement",
            "The mean of each pair of raters, and of one rater’s repeated runs; darker is worse. Missed and extra "
            f"structures count as in the summary. {counted(Group({}, rows))}.",
        )
        for name, rows in groups.items()
    ]
    williams = content.listing(
        "williams",
        "At 1, the algorithm agrees with the humans as they do with each other. It is within their variability if the "
        "whole interval lies above the margin, outside if it lies below the margin, and closer if it lies above 1.",
        "segment algorithm measure williams_index index_low verdict margin cases n left_out interval",
    )
    remarks = left_out_figures(len(pictures), most_figures, "structures")
    tolerances = content.listing(
        "tolerances",
        "What the raters’ own distances allow an algorithm. Give rater_protocol.json as the protocol of a batch.",
        "segment n cases unit tolerance hd95_limit",
    )
    tables = [*_least_agreement(content), *williams, *tolerances, *_against_consensus(content)]
    return Section("Raters", [*pictures[:most_figures], *remarks, *tables])


def _least_agreement(content: Content) -> list[ReportTable]:
    table = content.tables["rater_pairs"]
    structures = Group({}, content.drawn_rows(table.name)).split("segment", "convention", "space")
    rows = [row for each in structures if each.rows[1:] for row in each.rows[:_PAIRS_PER_STRUCTURE]]
    columns = [each for each in table.columns if each not in BASIS or each in content.varying]
    explanation = f"Means of the up to {_PAIRS_PER_STRUCTURE} pairs that agree least in each structure."
    return [ReportTable(table.title, explanation, columns, rows, f"{table.name}.csv")] * bool(rows)


def measures_section(content: Content, most_figures: int | None) -> Section:
    between = {content.structure(each.key): each for each in content.drawn if each.key["kind"] == "between"}
    pictures = [
        Picture(
            partial(_correlation_figure, name, correlated_measures(content.comparisons), rows),
            f"{name} correlations",
            "Over the finite values of the between-rater comparisons. Blank means that a measure does not vary, or "
            f"has fewer than three values. {counted(between[name])}.",
        )
        for name, rows in _by_structure(content, "correlations").items()
        if any(np.isfinite(float(row["pearson_r"])) for row in rows)
    ]
    correlations = content.listing(
        "correlations",
        _DESCRIPTIVE,
        "segment measure_a measure_b pearson_r pearson_low pearson_p_descriptive spearman_rho "
        "spearman_low n left_out interval",
        grouped_measures(content.comparisons),
    )
    normality = content.listing(
        "normality",
        f"The Kolmogorov-Smirnov test with Lilliefors’ correction. {_DESCRIPTIVE}",
        "segment measure n left_out ks_distance p_descriptive",
        grouped_measures(content.comparisons),
    )
    remarks = left_out_figures(len(pictures), most_figures, "structures")
    parts: list[Part] = [*_measure_sets(content), *pictures[:most_figures], *remarks, *correlations, *normality]
    return Section("How the measures relate", parts if pictures else [], is_folded=True)


def _against_consensus(content: Content) -> list[ReportTable]:
    summary = content.tables["consensus_summary"]
    table = medians_table(
        content, content.drawn_rows(summary.name), summary.column("rater"), content.comparisons.headline
    )
    title, explanation = content.tables["consensus"].title, "The median and, in brackets, the first and third quartile."
    return [ReportTable(title, explanation, table.columns, table.stored_rows, f"{summary.name}.csv")] * bool(
        table.stored_rows
    )


def _measure_sets(content: Content) -> list[ReportTable]:
    titles = {column.name: column.title for column in grouped_measures(content.comparisons)}

    def spoken(names: object) -> str:
        return "; ".join(", ".join(titles[name] for name in group.split()) for group in str(names).split(";"))

    explanation = "The measures of a group are interchangeable in this data (|r| ≥ 0.9), so one of each is enough."
    worded = ("smallest_set", "recommended", "groups")
    has_notes = any(row["notes"] for row in content.tables["measure_sets"].rows())
    return [
        replace(each, rows=[{**row, **{name: spoken(row[name]) for name in worded}} for row in each.rows])
        for each in content.listing("measure_sets", explanation, f"segment {' '.join(worded)} {'notes' * has_notes}")
    ]


def _by_structure(content: Content, table: str) -> dict[str, list[Row]]:
    found: dict[str, list[Row]] = {}
    for row in content.drawn_rows(table):
        found.setdefault(content.structure(row), []).append(row)
    return found


def _agreement_figure(
    name: str, raters: Sequence[str], columns: Sequence[Column], rows: Sequence[Row], short_names: Mapping[str, str]
) -> Figure:
    has_runs = any(row["rater_a"] == row["rater_b"] for row in rows)
    down, across = (slice(None), slice(None)) if has_runs else (slice(1, None), slice(-1))
    maps = []
    for column in columns:
        matrix = _lower_triangle(raters, (row for row in rows if row["measure"] == column.name), "rater", "mean")
        maps.append(HeatMap(column.heading, matrix[down, across], SEQUENTIAL, _best_and_worst(column, matrix)))
    names = [short_names.get(rater, rater) for rater in raters]
    return heat_map_figure(f"{short_name(name)}: agreement between raters", names[down], names[across], maps)


def _best_and_worst(column: Column, values: Floats) -> tuple[float, float]:
    """From perfect agreement, and never so narrow that a trifle gets the darkest colour."""
    finite = values[np.isfinite(values)]
    if column.is_ratio:
        return 1.0, float(finite.min(initial=1 - _LEAST_OVERLAP_SPAN))
    ends = float(finite.min(initial=0)), float(finite.max(initial=_LEAST_SPAN))
    return ends[::-1] if column.better == "higher" else ends


def _correlation_figure(name: str, columns: Sequence[Column], rows: Sequence[Row]) -> Figure:
    names, titles = [column.name for column in columns], [column.title for column in columns]
    maps = [
        HeatMap(title, _lower_triangle(names, rows, "measure", key)[1:, :-1], DIVERGING, (-1, 1))
        for title, key in (("Pearson’s r", "pearson_r"), ("Spearman’s rho", "spearman_rho"))
    ]
    return heat_map_figure(f"{short_name(name)}: correlations between the measures", titles[1:], titles[:-1], maps)


def _lower_triangle(names: Sequence[str], rows: Iterable[Row], key: str, value: str) -> Floats:
    """From rows that name their cell in the columns `key`_a and `key`_b."""
    matrix = np.full((len(names), len(names)), np.nan)
    for row in rows:
        column, line = sorted(names.index(str(row[f"{key}_{side}"])) for side in "ab")
        matrix[line, column] = row[value]
    return matrix
