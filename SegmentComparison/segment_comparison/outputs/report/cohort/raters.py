"""The sections that only a study has: its raters, and what it says about the measures."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from segment_comparison.cohort.measure_tables import GROUPED, STUDIED
from segment_comparison.cohort.table import Group
from segment_comparison.geometry.types import Floats
from segment_comparison.measures.catalogue import Column, Row
from segment_comparison.outputs.figures.canvas import short_name
from segment_comparison.outputs.figures.heat_maps import HeatMap, heat_map_figure
from segment_comparison.outputs.headings import heading
from segment_comparison.outputs.report.cohort.content import Content, Listing, Section, counted
from segment_comparison.outputs.report.cohort.summaries import left_out_figures, wide_summary
from segment_comparison.outputs.report.page import Picture
from segment_comparison.views.colours import DIVERGING, SEQUENTIAL

_DESCRIPTIVE = "Comparisons share raters and cases, so p-values are descriptive."


def raters_section(content: Content, most_figures: int | None) -> Section:
    groups: dict[str, list[Row]] = {}
    for group in content.drawn:
        groups.setdefault(content.structure(group.key), []).extend(group.rows)
    cells, raters = _by_structure(content, "agreement"), content.design.sides
    pictures = [
        Picture(
            partial(_agreement_figure, name, raters, content.shown(), cells[name]),
            f"{name} rater agreement",
            "The mean of each pair of raters, and of one rater’s repeated runs; darker is worse. Missed and extra "
            f"structures count as Tanimoto 0, and have no distance. {counted(Group({}, rows, True))}.",
        )
        for name, rows in groups.items()
    ]
    williams = content.listing(
        "williams",
        "At 1, the algorithm agrees with the humans as they do with each other. It is within their variability if the "
        "interval holds 1, outside if it lies below, and closer if it lies above.",
        "segment algorithm measure williams_index index_low index_high verdict cases n left_out interval",
    )
    remarks = left_out_figures(len(pictures), most_figures, "structures")
    return Section("Raters", [*pictures[:most_figures], *remarks, *williams, *_against_consensus(content)])


def measures_section(content: Content, most_figures: int | None) -> Section:
    between = {content.structure(each.key): each for each in content.drawn if each.key["kind"] == "between"}
    pictures = [
        Picture(
            partial(_correlation_figure, name, content.shown(STUDIED), rows),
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
        "segment measure_a measure_b pearson_r pearson_low pearson_high pearson_p_descriptive spearman_rho "
        "spearman_low spearman_high n left_out interval",
        content.shown(GROUPED),
    )
    normality = content.listing(
        "normality",
        f"The Kolmogorov-Smirnov test with Lilliefors’ correction. {_DESCRIPTIVE}",
        "segment measure n left_out ks_distance p_descriptive",
        content.shown(GROUPED),
    )
    remarks = left_out_figures(len(pictures), most_figures, "structures")
    return Section("Measures", [*_measure_sets(content), *pictures[:most_figures], *remarks, *correlations, *normality])


def _against_consensus(content: Content) -> list[Listing]:
    table = content.tables["consensus_summary"]
    rows, (rater,) = table.rows(), [column for column in table.columns if column.name == "rater"]
    title = content.tables["consensus"].title
    explanation = "The median, and below it the first and third quartile."
    return [wide_summary(content, table.name, rows, rater, title, explanation, is_mean=False)] if rows else []


def _measure_sets(content: Content) -> list[Listing]:
    titles = {column.name: column.title for column in content.shown(GROUPED)}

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
    for row in filter(content.is_drawn, content.tables[table].rows()):
        found.setdefault(content.structure(row), []).append(row)
    return found


def _agreement_figure(name: str, raters: Sequence[str], columns: Sequence[Column], rows: Sequence[Row]) -> Figure:
    has_runs = any(row["rater_a"] == row["rater_b"] for row in rows)
    down, across = (slice(None), slice(None)) if has_runs else (slice(1, None), slice(-1))
    maps = []
    for column in columns:
        matrix = _lower_triangle(raters, (row for row in rows if row["measure"] == column.name), "rater", "mean")
        maps.append(HeatMap(heading(column), matrix[down, across], SEQUENTIAL, _best_and_worst(column, matrix)))
    return heat_map_figure(f"{short_name(name)}: agreement between raters", raters[down], raters[across], maps)


def _best_and_worst(column: Column, values: Floats) -> tuple[float, float]:
    """If all values are the same, the scale starts at perfect agreement."""
    finite = values[np.isfinite(values)]
    is_overlap = column.better == "higher"
    if not len(finite) or np.ptp(finite) == 0:
        return (1.0, 0.0) if is_overlap else (0.0, 2 * float(finite.max(initial=0)) or 1.0)
    low, high = float(finite.min()), float(finite.max())
    return (high, low) if is_overlap else (low, high)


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
