"""The sections that sum up the comparisons, for a batch and a study alike."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from segment_comparison.cohort.statistics.bootstrap import FEW_CASES
from segment_comparison.cohort.table import SCORED, SEGMENT, Group, number
from segment_comparison.geometry.types import Floats
from segment_comparison.measures.catalogue import LEADING, Column, Row
from segment_comparison.outputs.figures.boxes import EVERY_POINT_UP_TO, Box, box_figure
from segment_comparison.outputs.figures.canvas import spoken_name
from segment_comparison.outputs.report.cohort.content import Content, Listing, Section, counted
from segment_comparison.outputs.report.page import Picture, shown
from segment_comparison.outputs.report.sections import overview
from segment_comparison.views.colours import CATEGORIES

TABULATED = (*LEADING, "hausdorff95_mm", "dice", "surface_dice")

_BOXES_PER_FIGURE = 50
_COUNTS = ("missed", "extra", "both_empty", "unpaired", "failed")


def summary_section(content: Content) -> Section:
    by = content.label_column
    rows = [row | {by.name: content.label(row)} for row in content.tables["summary"].rows()]
    medians = (
        "The median, and below it the first and third quartile. A missed or extra structure counts as the worst value, "
        "which for a distance is ∞."
    )
    means = (
        "The mean of the finite values, and below it the SD and the mean's 95 % bootstrap interval. A missed or extra "
        "structure has overlap 0 but no distance, so it makes a mean distance look better than it is."
    )
    if any("few cases" in str(row["interval"]) for row in rows):
        means += f" Intervals marked * rest on fewer than {FEW_CASES} cases, and are probably too narrow."
    listings = [wide_summary(content, "summary", rows, by, "Medians", medians, is_mean=False)]
    if any(int(row["n"]) > 1 for row in rows):
        listings.append(wide_summary(content, "summary", rows, by, "Means", means, is_mean=True))
    return Section("Summary", listings)


def wide_summary(
    content: Content, name: str, rows: Sequence[Row], by: Column, title: str, explanation: str, *, is_mean: bool
) -> Listing:
    """One row per group and one column per measure, as a paper has it."""
    measures = {column.name: column for column in content.shown(TABULATED)}
    keys = [SEGMENT, by, *content.varying]
    wide: dict[tuple[object, ...], Row] = {}
    for row in (row for row in rows if row["measure"] in measures):
        own = wide.setdefault(tuple(row[column.name] for column in keys), dict(row))
        column = measures[str(row["measure"])]
        own[column.name] = row["mean" if is_mean else "median"]
        own[f"{column.name} detail"] = _spread(row, column.unit, is_mean)
        own["is_flagged"] = bool(row["missed"] or row["extra"] or row["failed"])
    always = ("n", "missed", "failed")
    counts = [
        column
        for column in content.tables[name].columns
        if column.name in always or (column.name in _COUNTS and any(row[column.name] for row in rows))
    ]
    return Listing(title, explanation, [*keys, *counts, *measures.values()], list(wide.values()), f"{name}.csv")


def box_section(content: Content, most_figures: int | None) -> Section:
    by_structure: dict[str, list[Box]] = {}
    for group in content.drawn:
        name = content.structure(group.key)
        by_structure.setdefault(name, []).append(Box(name, content.label(group.key), _leading(group), counted(group)))
    structures = list(by_structure.values())
    figures = math.ceil(len(structures) / max(1, _BOXES_PER_FIGURE // max(1, len(content.colours))))
    caption = (
        "Boxes span the quartiles and mark the median; whiskers reach the last value within 1.5 box lengths. Points "
        f"are all values or, above {EVERY_POINT_UP_TO}, those beyond the whiskers. A missed or extra structure has "
        "Tanimoto 0 and an infinite distance, which has no point and can carry its box off the panel; ∞ "
        "marks an infinite median."
    )
    pictures = []
    for part in range(figures)[:most_figures]:
        own = structures[part * len(structures) // figures : (part + 1) * len(structures) // figures]
        draw = partial(box_figure, content.shown(), [box for boxes in own for box in boxes], content.colours)
        pictures.append(Picture(draw, f"box plots {part + 1}" if figures > 1 else "box plots", caption))
    return Section("Box plots", [*pictures, *left_out_figures(figures, most_figures, "figures of box plots")])


def overview_section(content: Content) -> Section:
    structures = {content.structure(group.key) for group in content.drawn}
    by_structure = len(content.colours) == 1 and len(structures) <= len(CATEGORIES)
    order = {label: number for number, label in enumerate(content.colours)}
    columns = content.shown()
    rows: list[Row] = [
        {column.name: row[column.name] for column in columns}
        | {
            "name": f"{row['case']}, {spoken_name(str(row['segment']))}" if len(structures) > 1 else row["case"],
            "group": content.structure(row) if by_structure else content.label(row),
        }
        for row in content.rows
        if row["status"] in SCORED
    ]
    rows.sort(key=lambda row: order.get(str(row["group"]), 0))
    words = counted(Group({}, content.rows, True))
    pictures = overview(columns, rows, "name", "group", words)
    return Section("The three leading measures", [pictures] if pictures else [])


def notes_listing(content: Content) -> list[Listing]:
    """Errors have a table of their own."""
    notes = Counter(row["notes"] for row in content.rows if row["notes"] and row["status"] != "error")
    first = {row["notes"]: row for row in content.rows[::-1] if row["notes"]}
    rows = [first[note] | {"count": count} for note, count in notes.most_common()]
    by_name = {column.name: column for column in content.comparisons.columns}
    columns = [
        by_name["notes"],
        number("count", "Comparisons", "How many have this note."),
        *(replace(by_name[name], title=f"First {name}") for name in ("case", "segment")),
    ]
    explanation = "What to know before using the numbers."
    return [Listing("Notes", explanation, columns, rows, f"{content.comparisons.name}.csv", 20)] if rows else []


def left_out_figures(count: int, most: int | None, what: str) -> list[str]:
    if most is None or count <= most:
        return []
    return [f"These are {most} of {count:,} {what}. save_figures(), or --figures, writes all of them."]


def _leading(group: Group) -> Floats:
    scored = group.scored
    return np.column_stack([scored.values(name) for name in LEADING])


def _spread(row: Row, unit: str, is_mean: bool) -> str:
    def figure(name: str) -> str:
        return shown(row[name], unit)

    if not is_mean:
        return f"{figure('q1')} to {figure('q3')}" if int(row["n"]) > 1 and not math.isnan(float(row["q1"])) else ""
    lines = [f"SD {figure('sd')}"] if math.isfinite(float(row["sd"])) else []
    if math.isfinite(float(row["mean_low"])):
        lines.append(f"{figure('mean_low')} to {figure('mean_high')}{'*' * ('few cases' in str(row['interval']))}")
    lines += [f"{row['n_finite']:,} of {row['n']:,} finite"] if row["n_finite"] != row["n"] else []
    return "\n".join(lines)
