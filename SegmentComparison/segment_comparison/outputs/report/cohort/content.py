"""What a report is made from, and the parts that its sections are made of."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from segment_comparison.cohort.design import KIND, METHOD, Design
from segment_comparison.cohort.resampling import INTERVAL
from segment_comparison.cohort.summary import counts
from segment_comparison.cohort.table import BASIS, CohortTable, Group
from segment_comparison.measures.catalogue import LEADING, Column, Row
from segment_comparison.measures.comparison import Comparison
from segment_comparison.outputs.figures.canvas import spoken_name
from segment_comparison.outputs.headings import heading
from segment_comparison.outputs.report.page import Picture
from segment_comparison.outputs.report.sections import Rows, Where
from segment_comparison.views.colours import Colour, category_colours

MOST_ROWS = 400

_P_VALUES = ("p", "p_holm", "p_descriptive", "pearson_p_descriptive")
_KIND_WORDS = {"between": "between raters", "within": "within a rater"}


@dataclass(frozen=True)
class Listing:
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
    parts: Sequence[str | Picture | list[Picture] | Listing | Where]
    """A string is a remark, and a list of pictures stands side by side."""


@dataclass(frozen=True, eq=False)
class Content:
    design: Design
    tables: Mapping[str, CohortTable]
    groups: Sequence[Group]
    """Those that the summary describes."""
    measures: Sequence[Column]
    """Those that the summary describes, under the catalogue's own names."""
    methods: str
    notes: Sequence[str]
    comparison: Callable[[Row], Comparison]
    """Computes a row again."""

    @cached_property
    def comparisons(self) -> CohortTable:
        return next(iter(self.tables.values()))

    @cached_property
    def every_row(self) -> list[Row]:
        return self.comparisons.rows()

    @cached_property
    def varying(self) -> list[Column]:
        """Which of convention and space differ between groups, and so must be shown."""
        return [column for column in BASIS if len({group.key[column.name] for group in self.groups}) > 1]

    @cached_property
    def drawn_convention(self) -> str | None:
        """With convention="all", the one that the figures show."""
        conventions = {(row["segment"], row["convention"]): None for row in self._first_comparison()}
        is_all = len(conventions) > len({segment for segment, _ in conventions})
        return str(next(iter(conventions))[1]) if is_all else None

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
        return KIND if self.design.is_study else METHOD

    def label(self, row: Row) -> str:
        """The method or the kind of comparison, of a row or of a group's key."""
        if not self.design.is_study:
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
        return ", ".join([spoken_name(str(row["segment"])), *(str(row[name]) for name in basis)])

    def shown(self, names: Iterable[str] = LEADING) -> list[Column]:
        """Measures by their own names, as the tables have them: in pixels if there is no pixel size."""
        by_name = {column.name: column for column in self.measures}
        calibrated, is_2d = all(group.calibrated for group in self.groups), self._is_2d
        return [by_name[name].in_space(calibrated, is_2d) for name in names]

    def listing(self, name: str, explanation: str, columns: str, only: Sequence[Column] = ()) -> list[Listing]:
        """These columns of a table, and the rows about `only` these measures. Nothing if it has no rows."""
        table = self.tables[name]
        by_name = {column.name: column for column in table.columns}
        wanted = {column.name for column in only}
        keys = [key for key in ("measure", "measure_a", "measure_b") if key in by_name]
        titles = {each.name: heading(each) if name == "tests" else each.title for each in self.comparisons.columns}
        rows = [
            row
            | {key: titles[str(row[key])] for key in keys}
            | {key: "<1e-300" for key in _P_VALUES if row.get(key) == 0}
            for row in table.rows()
            if not wanted or all(row[key] in wanted for key in keys)
        ]
        chosen = [*(by_name[each] for each in columns.split()), *self.varying]
        if INTERVAL in chosen and len(words := {row[INTERVAL.name] for row in rows}) == 1:
            chosen.remove(INTERVAL)
            explanation += f" What the intervals resample: {words.pop()}."
        return [Listing(table.title, explanation, chosen, rows, f"{name}.csv")] if rows else []

    @cached_property
    def _is_2d(self) -> bool:
        return all(group.key["space"] == "2D" for group in self.groups)

    def _first_comparison(self) -> list[Row]:
        first = next(row for row in self.every_row if row["status"] != "error")
        identity = [(column.name, first[column.name]) for column in self.design.identity_columns]
        return [row for row in self.every_row if all(row[name] == value for name, value in identity)]


def counted(group: Group) -> str:
    """Such as "n = 20 (2 missed), 1 failed": what a figure rests on, and what it lacks."""
    found = counts(group)
    among = ", ".join(f"{found[name]:,} {name}" for name in ("missed", "extra") if found[name])
    not_scored = int(found["both_empty"]) + int(found["unpaired"])
    besides = [
        f"{count:,} {word}" for word, count in (("failed", found["failed"]), ("not scored", not_scored)) if count
    ]
    return ", ".join([f"n = {found['n']:,}" + (f" ({among})" if among else ""), *besides])
