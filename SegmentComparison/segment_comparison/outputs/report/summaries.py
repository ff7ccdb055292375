"""The sections of a cohort's report that sum up its comparisons."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from segment_comparison.measures.comparison import SCORED
from segment_comparison.names import in_words, shortened
from segment_comparison.outputs.content import Content, ReportTable, counted
from segment_comparison.outputs.figures.rows import EVERY_POINT_UP_TO, Box, VolumePairs, bland_altman_figure, box_figure
from segment_comparison.outputs.report.page import Picture, overview, overview_measures
from segment_comparison.outputs.report.places import Where
from segment_comparison.statistics.groups import Group, volume_columns
from segment_comparison.statistics.volumes import limits_of_agreement, volumes_of
from segment_comparison.table import MM3_PER_ML, Row, Table, number, segment_title
from segment_comparison.views.colours import CATEGORIES

BOXES = (
    "Boxes span the quartiles and mark the median; whiskers reach the last value within 1.5 box lengths. Points "
    f"are all values or, above {EVERY_POINT_UP_TO}, those beyond the whiskers. A missed or extra structure has "
    "overlap 0 and by default an infinite distance, which has no point and can carry its box off the panel; ∞ "
    "marks an infinite median."
)

_BOXES_PER_FIGURE = 50
_COUNTS = ("missed", "extra", "both_empty", "unpaired", "skipped", "failed", "missed_by")
_PANELS_PER_FIGURE = 12
_ML_FROM_MM3 = 2000
_LIMITS = "n left_out unit bias lower_limit upper_limit icc icc_low"
_CAPTION = (
    "Bland-Altman plots. The solid line is the mean difference, and the dashed lines are the limits of agreement, "
    "1.96 SD from it. A missed structure has volume 0."
)
_STUDY_CAPTION = (
    " Between humans the order of a pair is arbitrary, so the limits lie 1.96 root mean square differences from 0. An "
    "algorithm is always B. Pairs share raters and cases, so the limits are descriptive."
)


Part = str | Picture | list[Picture] | ReportTable | Where
"""A string is a remark, and a list of pictures stands side by side."""


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Part]
    is_folded: bool = False


def means_section(content: Content) -> Section:
    explanation = (
        "A missed or extra structure counts as overlap 0 and as the miss distance, which by default is ∞. The mean "
        "if found leaves those out."
    )
    rows = content.tables["summary"].stored_rows
    counts = " ".join(name for name in _COUNTS if any(row.get(name) for row in rows))
    found = "mean_found n_found" * any(row["missed"] or row["extra"] for row in rows)
    columns = f"segment {content.label_column.name} measure n {counts} mean sd mean_low {found} interval"
    means = [
        each
        for name in ("overall", "summary")
        for each in content.listing(name, explanation, columns, content.comparisons.tabulated)
    ]
    return Section("Means", means * any(int(row["n"]) > 1 for row in rows), is_folded=True)


def pass_rates_section(content: Content) -> Section:
    explanation = "The share of comparisons that met all their limits. A miss, an extra structure and an error fail."
    columns = f"segment {content.label_column.name} judged passed pass_rate pass_rate_low"
    listings = content.listing("summary", explanation, columns, content.comparisons.leading[:1])
    judged = [replace(each, title="", rows=[row for row in each.rows if row.get("judged")]) for each in listings]
    return Section("Pass rates", [each for each in judged if each.rows])


def box_of(content: Content, name: str, group: Group) -> Box:
    values = np.column_stack([group.scored.values(column.name) for column in content.comparisons.headline])
    return Box(name, content.label(group.key), values, counted(group))


def box_section(content: Content, most_figures: int | None) -> Section:
    by_structure: dict[str, list[Box]] = {}
    for group in content.drawn:
        name = content.structure(group.key)
        by_structure.setdefault(name, []).append(box_of(content, name, group))
    structures = list(by_structure.values())
    figures = math.ceil(len(structures) / max(1, _BOXES_PER_FIGURE // max(1, len(content.colours))))
    reference = content.cohort.reference_name or "the reference"
    title = "All comparisons" if content.cohort.is_study else f"{in_words(content.colours)} against {reference}"
    pictures = []
    for part in range(figures)[:most_figures]:
        own = structures[part * len(structures) // figures : (part + 1) * len(structures) // figures]
        draw = partial(
            box_figure,
            content.comparisons.headline,
            [box for boxes in own for box in boxes],
            content.colours,
            shortened(title, 100),
        )
        pictures.append(Picture(draw, f"box plots {part + 1}" if figures > 1 else "box plots", BOXES))
    return Section("Box plots", [*pictures, *left_out_figures(figures, most_figures, "figures of box plots")])


def overview_section(content: Content) -> Section:
    structures = {content.structure(group.key) for group in content.drawn}
    by_structure = len(content.colours) == 1 and len(structures) <= len(CATEGORIES)
    order = {label: number for number, label in enumerate(content.colours)}
    columns = overview_measures(content.comparisons)
    rows: list[Row] = [
        {column.name: row[column.name] for column in columns}
        | {
            "name": f"case {row['case']}" + f", {segment_title(row['segment'])}" * (len(structures) > 1),
            "group": content.structure(row) if by_structure else content.label(row),
        }
        for row in content.rows
        if row["status"] in SCORED
    ]
    rows.sort(key=lambda row: order.get(str(row["group"]), 0))
    words = counted(Group({}, content.rows))
    pictures = overview(content.comparisons, rows, "name", "group", words)
    return Section("The measures against each other", [pictures] if pictures else [], is_folded=True)


def notes_listing(content: Content) -> list[ReportTable]:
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
    return [ReportTable("Notes", explanation, columns, rows, f"{content.comparisons.name}.csv", 20)] if rows else []


def left_out_figures(count: int, most: int | None, what: str) -> list[str]:
    if most is None or count <= most:
        return []
    return [f"The report shows {most} of {count:,} {what}. save_figures(), or --figures, writes all of them."]


def volume_section(content: Content, most_figures: int | None) -> Section:
    is_study = content.cohort.is_study
    by_structure: dict[str, list[VolumePairs]] = {}
    for group in (group for group in content.drawn if len(group.scored.rows) > 1):
        by_structure.setdefault(content.structure(group.key), []).append(_pairs(content, group))
    structures = [_in_a_handy_unit(own) for own in by_structure.values()]
    is_cut = most_figures is not None and sum(map(len, structures)) > most_figures * _PANELS_PER_FIGURE
    if is_cut:
        structures.sort(key=lambda own: -max(map(_disagreement, own)))
    panels = [panel for own in structures for panel in own]
    parts = [panels[start : start + _PANELS_PER_FIGURE] for start in range(0, len(panels), _PANELS_PER_FIGURE)]
    pictures = [
        Picture(
            partial(bland_altman_figure, part, content.colours, "B − A" if is_study else "Test − reference"),
            f"Bland-Altman {number}" if len(parts) > 1 else "Bland-Altman",
            _CAPTION + _STUDY_CAPTION * is_study + " Structures whose volumes differ most come first." * is_cut,
        )
        for number, part in enumerate(parts[:most_figures], 1)
    ]
    remarks = left_out_figures(len(parts), most_figures, "figures of Bland-Altman plots")
    columns, explanation = f"segment {content.label_column.name} {_LIMITS} icc_cases", "Differences are "
    explanation += "B minus A." if is_study else "test minus reference."
    volumes = content.tables["volumes"]
    if any(row["missed_or_extra"] for row in volumes.stored_rows):
        columns = columns.replace(" n ", " n missed_or_extra ")
        explanation += " A missed structure has volume 0, which can cancel a bias but widens the limits."
    in_ml = {panel.structure for panel in panels if panel.unit == "mL"}
    rows = [_in_ml(row) if content.structure(row) in in_ml else row for row in volumes.stored_rows]
    as_drawn = replace(content, tables={**content.tables, "volumes": Table(volumes.columns, rows, title=volumes.title)})
    return Section("Volumes", [*pictures, *remarks, *as_drawn.listing("volumes", explanation, columns)], is_folded=True)


def _in_ml(row: Row) -> Row:
    return (
        row | {name: float(row[name]) / MM3_PER_ML for name in ("bias", "lower_limit", "upper_limit")} | {"unit": "mL"}
    )


def _pairs(content: Content, group: Group) -> VolumePairs:
    first, second = volumes_of(group, content.comparisons).T
    limits = np.array(limits_of_agreement(group, content.comparisons))
    unit = group.shown(volume_columns(content.comparisons)[0]).unit
    return VolumePairs(
        content.structure(group.key), content.label(group.key), first, second, unit, limits, counted(group)
    )


def _in_a_handy_unit(panels: list[VolumePairs]) -> list[VolumePairs]:
    if panels[0].unit != "mm³" or not any((panel.first > _ML_FROM_MM3).any() for panel in panels):
        return panels
    return [
        replace(
            each,
            first=each.first / MM3_PER_ML,
            second=each.second / MM3_PER_ML,
            unit="mL",
            limits=each.limits / MM3_PER_ML,
        )
        for each in panels
    ]


def _disagreement(panel: VolumePairs) -> float:
    total = float(np.nansum(panel.first + panel.second))
    return float(np.nansum(np.abs(panel.second - panel.first))) / total if total else 0.0
