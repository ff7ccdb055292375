"""What a cohort's report is made from, and the sections that sum up its comparisons."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from segment_comparison.evaluation.case import KIND, METHOD, Cohort
from segment_comparison.measures.comparison import SCORED, Comparison
from segment_comparison.outputs.figures.rows import EVERY_POINT_UP_TO, Box, VolumePairs, bland_altman_figure, box_figure
from segment_comparison.outputs.report.page import Picture, Rows, Where, overview, overview_measures
from segment_comparison.protocol.protocol import Protocol
from segment_comparison.statistics.groups import BASIS, FEW_CASES, INTERVAL, SEGMENT, Group, volume_columns
from segment_comparison.statistics.summary import PASS_RATES, counts, found_text
from segment_comparison.statistics.volumes import limits_of_agreement, volumes_of
from segment_comparison.table import Column, Row, Table, cell_text, number, segment_title
from segment_comparison.views.colours import CATEGORIES, Colour, category_colours

MOST_ROWS = 400

_P_VALUES = ("p", "p_holm", "p_descriptive", "pearson_p_descriptive")
_KIND_WORDS = {"between": "between raters", "within": "within a rater"}
_BOXES_PER_FIGURE = 50
_COUNTS = ("missed", "extra", "both_empty", "unpaired", "skipped", "failed", "missed_by")
_PANELS_PER_FIGURE = 12
_CM3_FROM_MM3 = 2000
_LIMITS = "n left_out unit bias lower_limit upper_limit"
_CAPTION = (
    "Bland-Altman plots. The solid line is the mean difference, and the dashed lines are the limits of agreement, "
    "1.96 SD from it. A missed structure has volume 0."
)
_STUDY_CAPTION = (
    " Between humans the order of a pair is arbitrary, so the limits lie 1.96 root mean square differences from 0. An "
    "algorithm is always B. Pairs share raters and cases, so the limits are descriptive."
)


@dataclass(frozen=True)
class ReportTable:
    """A sortable table."""

    title: str
    explanation: str
    columns: Sequence[Column]
    rows: Rows
    file: str
    """The CSV file that has all of it."""
    most_rows: int = MOST_ROWS


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[str | Picture | list[Picture] | ReportTable | Where]
    """A string is a remark, and a list of pictures stands side by side."""


@dataclass(frozen=True, eq=False)
class Content:
    cohort: Cohort
    protocol: Protocol
    tables: Mapping[str, Table]
    groups: Sequence[Group]
    """Those that the summary describes."""
    methods: str
    notes: Sequence[str]
    comparison: Callable[[Row], Comparison]
    """Computes a row again."""
    drawn_convention: str | None
    """With convention="all", the one that the figures show."""

    @cached_property
    def comparisons(self) -> Table:
        return next(iter(self.tables.values()))

    @cached_property
    def every_row(self) -> list[Row]:
        return self.comparisons.rows()

    @cached_property
    def varying(self) -> list[Column]:
        """Which of convention and space differ between groups, and so must be shown."""
        return [column for column in BASIS if len({group.key[column.name] for group in self.groups}) > 1]

    def is_drawn(self, key: Row) -> bool:
        return self.drawn_convention is None or key["convention"] in (self.drawn_convention, "")

    @cached_property
    def rows(self) -> list[Row]:
        """Each comparison once."""
        return [row for row in self.every_row if self.is_drawn(row)]

    @cached_property
    def drawn(self) -> list[Group]:
        """The groups that figures show: those of structures of which anything was scored."""
        scored = {self.structure(group.key) for group in self.groups if group.scored.rows}
        return [group for group in self.groups if self.is_drawn(group.key) and self.structure(group.key) in scored]

    @cached_property
    def colours(self) -> dict[str, Colour]:
        return category_colours(self.label(group.key) for group in self.drawn)

    @property
    def label_column(self) -> Column:
        return KIND if self.cohort.is_study else METHOD

    def label(self, row: Row) -> str:
        """The method or the kind of comparison, of a row or of a group's key."""
        if not self.cohort.is_study:
            return str(row["method"])
        kind = str(row["kind"])
        if kind in _KIND_WORDS:
            return _KIND_WORDS[kind]
        if kind == "algorithm":
            return f"{row.get('algorithm') or row['rater_b']} and humans"
        return str(row.get("algorithm") or f"{row['rater_a']} and {row['rater_b']}")

    def structure(self, row: Row) -> str:
        """With whatever else keeps its comparisons apart."""
        basis = [each.name for each in self.varying if each.name != "convention" or self.drawn_convention is None]
        return ", ".join([segment_title(str(row["segment"])), *(str(row[name]) for name in basis)])

    @cached_property
    def tabulated(self) -> list[Column]:
        """The measures of the report's tables."""
        table = self.comparisons
        return list(dict.fromkeys([*table.headline, table.column("surface_dice"), *table.prominent]))

    def listing(self, name: str, explanation: str, columns: str, only: Sequence[Column] = ()) -> list[ReportTable]:
        """These columns of a table, and the rows about `only` these measures. Nothing if it has no rows."""
        table = self.tables[name]
        by_name = {column.name: column for column in table.columns}
        wanted = {column.name for column in only}
        keys = [key for key in ("measure", "measure_a", "measure_b") if key in by_name]
        titles = {each.name: each.heading if name == "tests" else each.title for each in self.comparisons.columns}
        rows = [
            row
            | {key: titles[str(row[key])] for key in keys}
            | {key: "<1e-300" for key in _P_VALUES if row.get(key) == 0}
            for row in table.rows()
            if not wanted or all(row[key] in wanted for key in keys)
        ]
        chosen = [
            *(by_name[each] for each in columns.split()),
            *(each for each in self.varying if each.name in by_name),
        ]
        if INTERVAL in chosen and len(words := {row[INTERVAL.name] for row in rows}) == 1:
            chosen.remove(INTERVAL)
            explanation += f" What the intervals resample: {words.pop()}."
        return [ReportTable(table.title, explanation, chosen, rows, f"{name}.csv")] if rows else []


def counted(group: Group) -> str:
    """Such as "n = 20 (2 missed), 1 failed": what a figure rests on, and what it lacks."""
    found = counts(group)
    among = ", ".join(f"{found[name]:,} {name}" for name in ("missed", "extra") if found[name])
    not_scored = sum(int(found[name]) for name in ("both_empty", "unpaired", "skipped"))
    besides = [
        f"{count:,} {word}" for word, count in (("failed", found["failed"]), ("not scored", not_scored)) if count
    ]
    return ", ".join([f"n = {found['n']:,}" + (f" ({among})" if among else ""), *besides])


def summary_section(content: Content) -> Section:
    by = content.label_column
    rows = [row | {by.name: content.label(row)} for row in content.tables["summary"].rows()]
    medians = (
        "The median, and below it the first and third quartile. A missed or extra structure counts as in the means."
    )
    means = (
        "The mean, and below it the SD and the mean's 95 % bootstrap interval. A missed or extra structure counts as "
        "overlap 0 and as the miss distance, which by default is ∞. The mean without those says how many it rests on."
    )
    if any("few cases" in str(row["interval"]) for row in rows):
        means += f" Intervals marked * rest on fewer than {FEW_CASES} cases, and are probably too narrow."
    listings = [
        *_pass_rates(content, rows),
        wide_summary(content, "summary", rows, by, "Medians", medians, is_mean=False),
    ]
    if any(int(row["n"]) > 1 for row in rows):
        listings.append(wide_summary(content, "summary", rows, by, "Means", means, is_mean=True))
    return Section("Summary", listings)


def _pass_rates(content: Content, rows: Sequence[Row]) -> list[ReportTable]:
    judged = [row for row in rows if row.get("judged") and row["measure"] == content.comparisons.leading[0].name]
    explanation = "The share of comparisons that met all their limits. A miss, an extra structure and an error fail."
    columns = [SEGMENT, content.label_column, *content.varying, *PASS_RATES]
    return [ReportTable("Pass rates", explanation, columns, judged, "summary.csv")] if judged else []


def wide_summary(
    content: Content, name: str, rows: Sequence[Row], by: Column, title: str, explanation: str, *, is_mean: bool
) -> ReportTable:
    """One row per group and one column per measure, as a paper has it."""
    measures = {column.name: column for column in content.tabulated}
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
    return ReportTable(title, explanation, [*keys, *counts, *measures.values()], list(wide.values()), f"{name}.csv")


def box_section(content: Content, most_figures: int | None) -> Section:
    by_structure: dict[str, list[Box]] = {}
    for group in content.drawn:
        name = content.structure(group.key)
        values = np.column_stack([group.scored.values(column.name) for column in content.comparisons.headline])
        by_structure.setdefault(name, []).append(Box(name, content.label(group.key), values, counted(group)))
    structures = list(by_structure.values())
    figures = math.ceil(len(structures) / max(1, _BOXES_PER_FIGURE // max(1, len(content.colours))))
    caption = (
        "Boxes span the quartiles and mark the median; whiskers reach the last value within 1.5 box lengths. Points "
        f"are all values or, above {EVERY_POINT_UP_TO}, those beyond the whiskers. A missed or extra structure has "
        "overlap 0 and by default an infinite distance, which has no point and can carry its box off the panel; ∞ "
        "marks an infinite median."
    )
    pictures = []
    for part in range(figures)[:most_figures]:
        own = structures[part * len(structures) // figures : (part + 1) * len(structures) // figures]
        draw = partial(
            box_figure, content.comparisons.headline, [box for boxes in own for box in boxes], content.colours
        )
        pictures.append(Picture(draw, f"box plots {part + 1}" if figures > 1 else "box plots", caption))
    return Section("Box plots", [*pictures, *left_out_figures(figures, most_figures, "figures of box plots")])


def overview_section(content: Content) -> Section:
    structures = {content.structure(group.key) for group in content.drawn}
    by_structure = len(content.colours) == 1 and len(structures) <= len(CATEGORIES)
    order = {label: number for number, label in enumerate(content.colours)}
    columns = overview_measures(content.comparisons)
    rows: list[Row] = [
        {column.name: row[column.name] for column in columns}
        | {
            "name": f"{row['case']}, {segment_title(str(row['segment']))}" if len(structures) > 1 else row["case"],
            "group": content.structure(row) if by_structure else content.label(row),
        }
        for row in content.rows
        if row["status"] in SCORED
    ]
    rows.sort(key=lambda row: order.get(str(row["group"]), 0))
    words = counted(Group({}, content.rows))
    pictures = overview(content.comparisons, rows, "name", "group", words)
    return Section("The leading measures", [pictures] if pictures else [])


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
    return [f"These are {most} of {count:,} {what}. save_figures(), or --figures, writes all of them."]


def _spread(row: Row, unit: str, is_mean: bool) -> str:
    def figure(name: str) -> str:
        return cell_text(row[name], unit)

    if not is_mean:
        return f"{figure('q1')} to {figure('q3')}" if int(row["n"]) > 1 and not math.isnan(float(row["q1"])) else ""
    lines = [f"SD {figure('sd')}"] if math.isfinite(float(row["sd"])) else []
    if math.isfinite(float(row["mean_low"])):
        lines.append(f"{figure('mean_low')} to {figure('mean_high')}{'*' * ('few cases' in str(row['interval']))}")
    lines += [f"if found: {found}".replace(" in ", "\nin ")] if (found := found_text(row, unit)) else []
    return "\n".join(lines)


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
    columns, explanation = f"segment method {_LIMITS} icc icc_low icc_high", "Differences are test minus reference."
    if is_study:
        algorithm = "algorithm" if len(content.cohort.humans) < len(content.cohort.sides) else ""
        columns, explanation = f"segment kind {algorithm} {_LIMITS}", "Differences are B minus A."
    if any(row["missed_or_extra"] for row in content.tables["volumes"].rows()):
        columns = columns.replace(" n ", " n missed_or_extra ")
        explanation += " A missed structure has volume 0, which can cancel a bias but widens the limits."
    table = content.listing("volumes", explanation, columns)
    return Section("Volumes", [*pictures, *remarks, *table])


def _pairs(content: Content, group: Group) -> VolumePairs:
    first, second = volumes_of(group, content.comparisons).T
    limits = np.array(limits_of_agreement(group, content.comparisons))
    unit = group.shown(volume_columns(content.comparisons)[0]).unit
    return VolumePairs(
        content.structure(group.key), content.label(group.key), first, second, unit, limits, counted(group)
    )


def _in_a_handy_unit(panels: list[VolumePairs]) -> list[VolumePairs]:
    if panels[0].unit != "mm³" or not any((panel.first > _CM3_FROM_MM3).any() for panel in panels):
        return panels
    return [
        replace(each, first=each.first / 1e3, second=each.second / 1e3, unit="cm³", limits=each.limits / 1e3)
        for each in panels
    ]


def _disagreement(panel: VolumePairs) -> float:
    total = float(np.nansum(panel.first + panel.second))
    return float(np.nansum(np.abs(panel.second - panel.first))) / total if total else 0.0
