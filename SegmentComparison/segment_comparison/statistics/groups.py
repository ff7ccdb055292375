"""The groups of comparisons that are summarised together, and their location, spread and seeded bootstrap."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from segment_comparison.evaluation.case import SPACE
from segment_comparison.evaluation.verdicts import is_rewarded
from segment_comparison.geometry.grid import Bools, Floats, Ints
from segment_comparison.measures.comparison import SCORED, SIDES
from segment_comparison.table import Column, Row, Table, Value, number, text

RESAMPLES = 2000
SEED = 0
FEW_CASES = 10
"""With fewer, an interval is flagged: the bootstrap makes it too narrow."""
RATERS_TO_RESAMPLE = 5
_WEIGHTS_AT_ONCE = 1 << 21
ALL_STRUCTURES = "All structures"
"""The segment of the rows that hold a mean over the structures."""
SEGMENT = text("segment", "Segment", "The structure.")
BASIS = (text("convention", "Convention", "The set of definitions that was used."), SPACE)
"""Comparisons that differ in these are never summarised together."""
MEASURE = text("measure", "Measure", "The column of the comparisons that this row describes.")
N_FOUND = number("n_found", "Found", "How many values are of a structure that both sides have.")
MEAN_FOUND = number(
    "mean_found", "Mean if found", "The mean without missed and extra structures. Report it with their number."
)
UNIT = text("unit", "Unit", "The unit of the measure.")


def mean_and_sd(values: Floats) -> tuple[float, float]:
    """Of the values that are not NaN. An infinite one, as a miss is, makes the mean infinite and leaves no SD."""
    known = values[~np.isnan(values)]
    with np.errstate(invalid="ignore"):
        return float(known.mean()) if len(known) else math.nan, float(known.std(ddof=1)) if len(known) > 1 else math.nan


def quartiles(values: Floats, shares: Sequence[float] = (0.25, 0.5, 0.75)) -> list[float]:
    """The quantiles at `shares`, linearly interpolated, with infinite values at their rank."""
    ordered = np.sort(values[~np.isnan(values)])
    if not len(ordered):
        return [math.nan] * len(shares)
    found = []
    for share in shares:
        position = share * (len(ordered) - 1)
        below, above = float(ordered[math.floor(position)]), float(ordered[math.ceil(position)])
        found.append(below if below in (above, -math.inf) else below + (above - below) * (position % 1))
    return found


def share_interval(count: float, total: int, independent: int) -> tuple[float, float]:
    """Wilson's 95 % interval of `count` in `total`, as wide as for so many `independent` cases."""
    share, spread = count / total, 1.959964**2 / independent
    half_width = math.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    centre = (share + spread / 2) / (1 + spread)
    return centre - half_width if count else 0.0, centre + half_width if count < total else 1.0


def interval_columns(name: str, title: str, interval: str = "the percentile bootstrap interval") -> tuple[Column, ...]:
    """The two ends of the `interval` of a figure with this `name` and `title`."""
    return (
        number(f"{name}_low", f"{title}, 95 % low", f"The lower end of {interval}."),
        number(f"{name}_high", f"{title}, 95 % high", f"The upper end of {interval}."),
    )


def rate_columns(name: str, title: str, definition: str, width: str = "for the number of cases") -> tuple[Column, ...]:
    """A share, and the ends of its `share_interval`."""
    return number(name, title, definition), *interval_columns(name, title, f"Wilson's interval, {width}")


def cells(columns: Sequence[Column], figures: Iterable[Value]) -> Row:
    """The `figures` under the names of their `columns`."""
    return {column.name: figure for column, figure in zip(columns, figures, strict=True)}


def ranks(values: Floats) -> Floats:
    """From 1; ties share their mean rank."""
    _, tie, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - (counts - 1) / 2)[tie])


class Draws:
    """The resamples of n rows, drawing whole cases with replacement.

    `cases` numbers each row's case from 0. `raters` is (n, 2), numbered from 0, with -1 for a side that is not
    drawn. A row then counts as often as its case, times as often as each of its raters.
    """

    def __init__(self, cases: Ints, raters: Ints | None = None) -> None:
        sides = np.full((len(cases), 2), -1) if raters is None else raters
        self._counts = case_count, rater_count = int(cases.max()) + 1, int(sides.max()) + 1
        keys = np.ravel_multi_index((cases, *(sides.T + 1)), (case_count, rater_count + 1, rater_count + 1))
        _, first, self.cell_of_row = np.unique(keys, return_index=True, return_inverse=True)
        """Rows of one case and one pair of raters always weigh the same, and so form a cell."""
        self._cases, self._sides = cases[first], sides[first]

    def weights(self) -> Iterator[Floats]:
        """How often each cell counts, as (some of the resamples, cells). Every call gives the same."""
        random, (case_count, rater_count) = np.random.default_rng(SEED), self._counts
        step = max(1, _WEIGHTS_AT_ONCE // len(self._cases))
        if step >= RESAMPLES and not rater_count:
            yield _all_draws(case_count)[:, self._cases]
            return
        for done in range(0, RESAMPLES, step):
            count = min(step, RESAMPLES - done)
            weights = _times_drawn(random, count, case_count)[:, self._cases]
            if rater_count:
                drawn = np.column_stack([_times_drawn(random, count, rater_count), np.ones(count)])
                weights *= drawn[:, self._sides[:, 0]] * drawn[:, self._sides[:, 1]]
            yield weights

    def sums(self, terms: Floats) -> Floats:
        """(RESAMPLES, k) sums of the (n, k) terms."""
        cell_sums = summed(terms, self.cell_of_row)
        return np.concatenate([weights @ cell_sums for weights in self.weights()])

    def sums_by(self, terms: Floats, parts: Ints) -> Floats:
        """(RESAMPLES, parts, k): `sums` of each part of the rows, numbered from 0."""
        keys, entry = np.unique(parts * len(self._cases) + self.cell_of_row, return_inverse=True)
        entry_sums = summed(terms, entry)
        part, cell = np.divmod(keys, len(self._cases))
        members = np.split(np.arange(len(keys)), np.flatnonzero(np.diff(part)) + 1)
        return np.concatenate(
            [np.stack([weights[:, cell[own]] @ entry_sums[own] for own in members], 1) for weights in self.weights()]
        )


def percentile_interval(estimates: Floats) -> tuple[float, float]:
    """The central 95 % of the resamples in which the statistic is defined."""
    low, high = quartiles(estimates, (0.025, 0.975))
    return low, high


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """NaN, without a warning, where the denominator is not positive."""
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.nan))


def summed(terms: Floats, parts: Ints) -> Floats:
    """(parts, k) sums of the (n, k) terms."""
    return np.column_stack([np.bincount(parts, column) for column in terms.T])


@lru_cache(maxsize=4)
def _all_draws(cases: int) -> Floats:
    """Most groups of a run have the same number of cases, and so the same draws."""
    return _times_drawn(np.random.default_rng(SEED), RESAMPLES, cases)


def _times_drawn(random: np.random.Generator, resamples: int, units: int) -> Floats:
    draws = random.integers(units, size=(resamples, units)) + units * np.arange(resamples)[:, None]
    return np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape).astype(float)


@dataclass(frozen=True, eq=False)
class Group:
    """Comparisons of one structure that may be summarised together."""

    key: Row
    rows: list[Row]

    def values(self, name: str) -> Floats:
        return np.array([row[name] for row in self.rows], float)

    def found(self, column: Column) -> Floats:
        """The values without those that only stand in for a miss. An overlap of 0 is a real value."""
        values = self.values(column.name)
        return np.where(self.are_found, values, np.nan) if column.unit in ("mm", "px") else values

    def sizes(self, column: Column) -> Floats:
        """The values without a sign, and the best there is for a structure that is rightly absent."""
        values = np.abs(self.values(column.name)) if column.better == "zero" else self.values(column.name)
        return np.where(self.have_status("both_empty"), float(column.is_ratio), values)

    def badness(self, column: Column) -> Floats:
        """Lower is better. Nothing is worse than a miss or an error, whatever the miss distance."""
        return np.where(self.have_status("missing", "extra", "error"), np.inf, column.badness(self.sizes(column)))

    def have_status(self, *wanted: str) -> Bools:
        return np.array([row["status"] in wanted for row in self.rows], bool)

    def by_case(self, values: Floats) -> Floats:
        """Each case's mean of the rows' `values` that are not NaN, in the order of `cases`."""
        known = ~np.isnan(values)
        return ratio(*summed(np.column_stack([np.where(known, values, 0), known]), self.cases).T)

    @property
    def is_unordered(self) -> bool:
        """Whether it is arbitrary which of two outlines is the reference, so that a sign means nothing."""
        return self.key.get("kind", "algorithm") != "algorithm"

    @cached_property
    def are_found(self) -> Bools:
        """For each row, whether both sides have the structure."""
        return self.have_status("ok")

    def where(self, name: str, *wanted: str) -> "Group":
        return Group(self.key, [row for row in self.rows if row[name] in wanted])

    @cached_property
    def outlined(self) -> "Group":
        """The rows in which both sides have an outline. One that is rewarded for having none is `ok` too."""
        return Group(self.key, [row for row in self.where("status", "ok").rows if not is_rewarded(row)])

    @cached_property
    def scored(self) -> "Group":
        return self.where("status", *SCORED)

    @cached_property
    def cases(self) -> Ints:
        """Each row's case, numbered from 0."""
        return np.unique([str(row["case"]) for row in self.rows], return_inverse=True)[1]

    def shown(self, column: Column) -> Column:
        """With areas in place of volumes, in a 2D group among 3D ones."""
        return column.in_space(True, self.key["space"] == "2D")

    def split(self, *names: str, order: Sequence[str] = ()) -> list["Group"]:
        """In the `order` of the first name's values, or else as they first occur."""
        parts = _rows_by(self.rows, names)
        keys = sorted(parts, key=lambda values: order.index(values[0])) if order else parts
        return [Group(self.key | dict(zip(names, key, strict=True)), parts[key]) for key in keys]


def structures_of(rows: Iterable[Row]) -> list[Group]:
    """One group per structure, convention and space. A case that failed as a whole is in every group."""
    names = [column.name for column in (SEGMENT, *BASIS)]
    by_key = _rows_by(rows, names)
    failed = by_key.pop(("", "", ""), [])
    return [Group(dict(zip(names, key, strict=True)), own + failed) for key, own in by_key.items()]


def by_basis(structures: Iterable[Group]) -> dict[tuple[object, ...], list[Group]]:
    """The `structures` of which anything was scored, by their convention and space."""
    found: dict[tuple[object, ...], list[Group]] = {}
    for structure in (each for each in structures if each.scored.rows):
        found.setdefault(tuple(structure.key[column.name] for column in BASIS), []).append(structure)
    return found


def _rows_by(rows: Iterable[Row], names: Sequence[str]) -> dict[tuple[str, ...], list[Row]]:
    found: dict[tuple[str, ...], list[Row]] = {}
    for row in rows:
        found.setdefault(tuple([str(row[name]) for name in names]), []).append(row)
    return found


INTERVAL = text("interval", "Interval", "What the bootstrap resampled, and whether that was too little to trust.")


@dataclass(frozen=True, eq=False)
class Resampling:
    cases: Ints
    raters: Ints | None

    @staticmethod
    def of(group: Group, humans: Collection[str] = ()) -> "Resampling":
        """`humans` are the raters that may be drawn. A rater compared with themselves is drawn once."""
        pairs = [(str(row["rater_a"]), str(row["rater_b"])) for row in group.rows] if humans else []
        present = sorted({name for pair in pairs for name in pair if name in humans})
        if len(present) < RATERS_TO_RESAMPLE:
            return Resampling(group.cases, None)
        numbers = {name: number for number, name in enumerate(present)}
        raters = [(numbers.get(a, -1), -1 if a == b else numbers.get(b, -1)) for a, b in pairs]
        return Resampling(group.cases, np.array(raters))

    @property
    def case_count(self) -> int:
        return int(self.cases.max(initial=-1)) + 1

    @cached_property
    def draws(self) -> Draws | None:
        """None if there is nothing to resample."""
        return Draws(self.cases, self.raters) if self.case_count > 1 or self.raters is not None else None

    def sums(self, terms: Floats) -> Floats:
        return self.draws.sums(terms) if self.draws else np.full((1, terms.shape[1]), math.nan)

    def means(self, values: Floats) -> Floats:
        """(resamples, k) means of the (n, k) `values`. A resample that draws an infinite value has that as its mean."""
        parts = [np.where(np.isfinite(values), values, 0), ~np.isnan(values)]
        ends = [end for end in (-np.inf, np.inf) if (values == end).any()]
        totals, counts, *drawn = np.hsplit(
            self.sums(np.hstack([*parts, *(values == end for end in ends)])), 2 + len(ends)
        )
        means = ratio(totals, counts)
        for end, times in zip(ends, drawn, strict=True):
            means[times > 0] = end
        return means

    @property
    def words(self) -> str:
        if not self.draws:
            return "none: needs two cases"
        drawn = "cases" if self.raters is None else "cases and raters"
        if self.case_count < FEW_CASES:
            return f"{drawn}; few cases ({self.case_count}), so probably too narrow"
        return drawn


def volume_columns(comparisons: Table) -> list[Column]:
    """The reference's and the test's."""
    return [comparisons.column(f"{side}_volume_mm3") for side in SIDES]
