"""The report of a batch or a study as one page, its sections on comparisons and raters, and its figures as files."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import Floats
from segment_comparison.names import listed
from segment_comparison.outputs.figures.canvas import save_figure, short_name
from segment_comparison.outputs.figures.rows import HeatMap, heat_map_figure
from segment_comparison.outputs.report import summaries
from segment_comparison.outputs.report.commissioning import dose_section, record_section
from segment_comparison.outputs.report.page import Picture, Where, where, write_page
from segment_comparison.outputs.report.ratings import ratings_section
from segment_comparison.paths import file_name
from segment_comparison.progress import Heartbeat
from segment_comparison.statistics.correlations import correlated_measures, grouped_measures
from segment_comparison.statistics.groups import Group, volume_columns
from segment_comparison.statistics.summary import worst_in_turn
from segment_comparison.storage import write_text
from segment_comparison.table import Column, Row, segment_title
from segment_comparison.views.colours import DIVERGING, SEQUENTIAL

_CAPTIONS = "captions.txt"
_MOST_BOX_FIGURES, _MOST_VOLUME_FIGURES, _MOST_HEAT_MAPS = 6, 1, 4
_MOST_LISTED, _MOST_WORST, _MOST_DRAWN = 30, 12, 3
_EVERY_COMPARISON_UP_TO = 200
_DESCRIPTIVE = "Comparisons share raters and cases, so p-values are descriptive."


def write_report(path: str | Path, content: summaries.Content, title: str | None, heartbeat: Heartbeat) -> None:
    """However large the run, the page has a bounded number of figures and rows, and says what it leaves out."""
    cohort = content.cohort
    facts = {
        "Cases": f"{len(cohort.cases):,}",
        "Structures": f"{len({group.key['segment'] for group in content.groups}):,}",
        "Comparisons": summaries.counted(Group({}, content.rows)),
    }
    if cohort.is_study:
        facts |= {"Raters": listed(cohort.humans), "Algorithms": listed(cohort.sides[len(cohort.humans) :])}
    else:
        facts["Methods"] = listed(cohort.sides[1:])
    notes = list(content.notes)
    if content.drawn_convention:
        notes.append(f"Figures and counts are in the convention {content.drawn_convention}. The statistics have all.")
    write_page(
        path,
        "cohort.html",
        heartbeat,
        heading=title or ("Observer study" if cohort.is_study else "Batch evaluation"),
        facts={name: value for name, value in facts.items() if value},
        notes=notes,
        sections=[section for section in _sections(content, is_bounded=True) if section.parts],
        leading=content.comparisons.leading,
        measures=list(dict.fromkeys([*content.tabulated, *[content.comparisons.column("kappa")] * cohort.is_study])),
        methods=content.methods,
    )


def figure_files(content: summaries.Content, formats: Sequence[str]) -> dict[str, Callable[[Path], None]]:
    """By file name, what writes each figure, even if the report has no room for it, and last their captions."""
    seen: Counter[str] = Counter()
    pictures: dict[str, Picture] = {}
    for picture in _pictures(_sections(content, is_bounded=False)):
        seen[picture.file_stem.casefold()] += 1
        repeat = seen[picture.file_stem.casefold()]
        pictures[f"{picture.file_stem} ({repeat})" if repeat > 1 else picture.file_stem] = picture
    files: dict[str, Callable[[Path], None]] = {
        file_name(stem, f".{ending}"): partial(_write_figure, picture)
        for stem, picture in pictures.items()
        for ending in formats
    }
    captions = "".join(f"{stem}: {picture.caption}\n" for stem, picture in pictures.items())
    return files | {_CAPTIONS: partial(write_text, captions)}


def _write_figure(picture: Picture, path: Path) -> None:
    save_figure(picture.draw(), path)


def _sections(content: summaries.Content, is_bounded: bool) -> list[summaries.Section]:
    boxes, volumes, maps = (_MOST_BOX_FIGURES, _MOST_VOLUME_FIGURES, _MOST_HEAT_MAPS) if is_bounded else (None,) * 3
    is_study = content.cohort.is_study
    return [
        record_section(content),
        summaries.summary_section(content),
        dose_section(content),
        ratings_section(content),
        problems_section(content),
        summaries.box_section(content, boxes),
        summaries.overview_section(content),
        *([raters_section(content, maps), measures_section(content, maps)] if is_study else [_tests_section(content)]),
        summaries.volume_section(content, volumes),
        worst_section(content),
        comparisons_section(content),
    ]


def _tests_section(content: summaries.Content) -> summaries.Section:
    explanation = (
        "Two-sided Wilcoxon signed-rank tests on the cases scored for both methods, with a missed or extra structure "
        "as the worst value, and one that is rightly absent as the best. "
        "Holm’s correction is over all structures and pairs of methods of one measure."
    )
    columns = "segment measure method_a method_b n left_out median_a median_b a_better b_better p p_holm"
    listings = content.listing("tests", explanation, columns, content.comparisons.prominent)
    return summaries.Section("Tests between methods", listings if len(content.cohort.cases) > 1 else [])


def _pictures(sections: Sequence[summaries.Section]) -> Iterator[Picture]:
    for part in (part for section in sections for part in section.parts):
        if isinstance(part, Where):
            yield from (part.map, part.curve, part.slice)
        elif isinstance(part, Picture | list):
            yield from part if isinstance(part, list) else [part]


def problems_section(content: summaries.Content) -> summaries.Section:
    errors = [row for row in content.rows if row["status"] == "error"]
    lacking = [row for row in content.rows if row["status"] in ("missing", "extra")]
    file = f"{content.comparisons.name}.csv"
    listings = [
        summaries.ReportTable(
            "Failed comparisons",
            "Nothing of these was scored. Each counts as failed for every structure.",
            _columns(content, "notes"),
            errors,
            file,
            _MOST_LISTED,
        ),
        summaries.ReportTable(
            "Missed and extra structures",
            "Missing: the test lacks the structure. Extra: the reference lacks it. These are scored as the worst.",
            [*_columns(content, "segment", "status", "missed_by"), *volume_columns(content.comparisons)],
            lacking,
            file,
            _MOST_LISTED,
        ),
        summaries.ReportTable(
            "Failed limits",
            "These comparisons do not meet all the limits of the protocol.",
            [*_columns(content, "segment", "status", "failed_limits"), *content.comparisons.headline],
            [row for row in content.rows if row.get("verdict") == "fail" and row["status"] != "error"],
            file,
            _MOST_LISTED,
        ),
    ]
    return summaries.Section(
        "Misses, failures and notes", [*(each for each in listings if each.rows), *summaries.notes_listing(content)]
    )


def worst_section(content: summaries.Content) -> summaries.Section:
    """Among the comparisons that have distances. The others are listed as misses."""
    hausdorff = content.comparisons.column("hausdorff_mm").name
    measured = [row for row in content.rows if row["status"] == "ok" and math.isfinite(float(row[hausdorff]))]
    worst = worst_in_turn(measured, content.comparisons.leading, _MOST_WORST)
    if not worst:
        return summaries.Section("Worst cases", [])
    explanation = (
        "The worst by each leading measure in turn. The first three of different cases or structures are drawn."
    )
    if others := len(content.rows) - len(measured):
        explanation += f" Comparisons without surface distances ({others:,}), such as misses, are not among them."
    columns = [*_columns(content, "segment"), *content.tabulated]
    listing = summaries.ReportTable("", explanation, columns, worst, f"{content.comparisons.name}.csv")
    different: dict[tuple[object, object], Row] = {}
    for row in worst:
        different.setdefault((row["case"], row["segment"]), row)
    return summaries.Section(
        "Worst cases", [listing, *(_where(content, row) for row in list(different.values())[:_MOST_DRAWN])]
    )


def comparisons_section(content: summaries.Content) -> summaries.Section:
    rows, file = content.every_row, f"{content.comparisons.name}.csv"
    if len(rows) > _EVERY_COMPARISON_UP_TO:
        return summaries.Section("All comparisons", [f"All {len(rows):,} rows are in {file}."])
    columns = [*_columns(content, "segment", "status", "verdict"), *content.varying, *content.tabulated]
    return summaries.Section("All comparisons", [summaries.ReportTable("", "", columns, rows, file)])


def _has_runs(content: summaries.Content) -> bool:
    return len({item.run for item in content.cohort.items}) > 1


def _columns(content: summaries.Content, *further: str) -> Sequence[Column]:
    """Those that name a comparison, and those of the `further` ones that the run has."""
    by_name = {column.name: column for column in content.comparisons.columns}
    skipped = ("kind",) if _has_runs(content) else ("kind", "run_a", "run_b")
    return [
        *(each for each in content.cohort.identity_columns if each.name not in skipped),
        *(by_name[name] for name in further if name in by_name),
    ]


def _where(content: summaries.Content, row: Row) -> Where | str:
    sides = str(row.get("method"))
    if content.cohort.is_study:
        runs = {side: f" run {row[f'run_{side}']}" if _has_runs(content) else "" for side in "ab"}
        sides = f"{row['rater_a']}{runs['a']} (reference) against {row['rater_b']}{runs['b']} (test)"
    title = f"{row['case']}, {segment_title(str(row['segment']))}, {sides}"
    try:
        return where(title, content.comparison(row))
    except InputError:  # Its message may hold a path.
        return f"{title} is not drawn, because its inputs have changed or gone since they were compared."


def raters_section(content: summaries.Content, most_figures: int | None) -> summaries.Section:
    groups: dict[str, list[Row]] = {}
    for group in content.drawn:
        groups.setdefault(content.structure(group.key), []).extend(group.rows)
    cells, raters = _by_structure(content, "agreement"), content.cohort.sides
    pictures = [
        Picture(
            partial(_agreement_figure, name, raters, content.comparisons.headline, cells[name]),
            f"{name} rater agreement",
            "The mean of each pair of raters, and of one rater’s repeated runs; darker is worse. Missed and extra "
            f"structures count as in the summary. {summaries.counted(Group({}, rows))}.",
        )
        for name, rows in groups.items()
    ]
    williams = content.listing(
        "williams",
        "At 1, the algorithm agrees with the humans as they do with each other. It is within their variability if the "
        "whole interval lies above the margin, outside if it lies below the margin, and closer if it lies above 1.",
        "segment algorithm measure williams_index index_low index_high verdict margin cases n left_out interval",
    )
    remarks = summaries.left_out_figures(len(pictures), most_figures, "structures")
    return summaries.Section("Raters", [*pictures[:most_figures], *remarks, *williams, *_against_consensus(content)])


def measures_section(content: summaries.Content, most_figures: int | None) -> summaries.Section:
    between = {content.structure(each.key): each for each in content.drawn if each.key["kind"] == "between"}
    pictures = [
        Picture(
            partial(_correlation_figure, name, correlated_measures(content.comparisons), rows),
            f"{name} correlations",
            "Over the finite values of the between-rater comparisons. Blank means that a measure does not vary, or "
            f"has fewer than three values. {summaries.counted(between[name])}.",
        )
        for name, rows in _by_structure(content, "correlations").items()
        if any(np.isfinite(float(row["pearson_r"])) for row in rows)
    ]
    correlations = content.listing(
        "correlations",
        _DESCRIPTIVE,
        "segment measure_a measure_b pearson_r pearson_low pearson_high pearson_p_descriptive spearman_rho "
        "spearman_low spearman_high n left_out interval",
        grouped_measures(content.comparisons),
    )
    normality = content.listing(
        "normality",
        f"The Kolmogorov-Smirnov test with Lilliefors’ correction. {_DESCRIPTIVE}",
        "segment measure n left_out ks_distance p_descriptive",
        grouped_measures(content.comparisons),
    )
    remarks = summaries.left_out_figures(len(pictures), most_figures, "structures")
    return summaries.Section(
        "Measures", [*_measure_sets(content), *pictures[:most_figures], *remarks, *correlations, *normality]
    )


def _against_consensus(content: summaries.Content) -> list[summaries.ReportTable]:
    table = content.tables["consensus_summary"]
    rows, (rater,) = table.rows(), [column for column in table.columns if column.name == "rater"]
    title = content.tables["consensus"].title
    explanation = "The median, and below it the first and third quartile."
    return [summaries.wide_summary(content, table.name, rows, rater, title, explanation, is_mean=False)] if rows else []


def _measure_sets(content: summaries.Content) -> list[summaries.ReportTable]:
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


def _by_structure(content: summaries.Content, table: str) -> dict[str, list[Row]]:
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
        maps.append(HeatMap(column.heading, matrix[down, across], SEQUENTIAL, _best_and_worst(column, matrix)))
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
