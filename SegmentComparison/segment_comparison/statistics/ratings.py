"""What reviewers' ratings say: which outlines are acceptable, how the reviewers agree, and which measure can tell."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from segment_comparison.evaluation.outlines import Outline, is_current, outlines_of
from segment_comparison.geometry.grid import Bools, Floats, Ints
from segment_comparison.geometry.segmentation import EMPTY_DIGEST
from segment_comparison.protocol.values import number_text
from segment_comparison.statistics.groups import (
    BASIS,
    INTERVAL,
    MEASURE,
    SEED,
    SEGMENT,
    Group,
    Resampling,
    cells,
    interval_columns,
    percentile_interval,
    quartiles,
    ranks,
    rate_columns,
    ratio,
    share_interval,
    structures_of,
)
from segment_comparison.statistics.summary import summarised
from segment_comparison.table import Column, Row, Table, Value, number, text

RATINGS = {
    5: "use as is",
    4: "edits that are not needed",
    3: "minor edits needed",
    2: "major edits needed",
    1: "unusable",
}
TABLES = ("acceptance", "reviewers", "predictors")
FEWEST_OF_EACH = 10
"""A limit is offered from so many acceptable outlines, and as many that are not."""
_FEWEST_CASES_OF_EACH = 5
_FOLDS = 10

_ACCEPTANCE = (
    SEGMENT,
    text("method", "Method", "The method or the rater that drew the outlines, or the reference."),
    number(
        "outlines", "Outlines", "How many the run has. If the rated ones are not a random part, the share is biased."
    ),
    number("rated", "Rated", "Outlines with a rating that still holds."),
    *rate_columns(
        "acceptable", "Acceptable", "The share of those that are acceptable. Each weighs alike, however often rated."
    ),
    number("mean_rating", "Mean rating", "Over the rated outlines, each with the mean of its ratings."),
    *(number(f"rated_{each}", f"Rated {each}", f"How many ratings say: {words}.") for each, words in RATINGS.items()),
    number(
        "misses_unrated", "Misses not rated", "Missed or extra structures without a rating. They would lower the share."
    ),
    number("stale", "Stale", "Ratings that are left out, because their outline has changed since."),
    number("corrected", "Corrected", "How many corrections were saved."),
    Column("editing_seconds", "Editing time", "s", "The median over those corrections."),
    Column("added_path_length_mm", "Added path length", "mm", "The median length of contour that they drew anew."),
)
_REVIEWERS = (
    text("reviewer_a", "Reviewer A", "The first reviewer."),
    text("reviewer_b", "Reviewer B", "The second reviewer."),
    number("n", "n", "Outlines that both have rated."),
    number(
        "kappa", "Weighted kappa", "Cohen's kappa with quadratic weights. Undefined if both always give one rating."
    ),
    *interval_columns("kappa", "Kappa"),
    number("same_rating", "Same rating", "The share of outlines to which both gave the same rating."),
    number("same_verdict", "Same verdict", "The share that both found acceptable, or both did not."),
    INTERVAL,
)
_PREDICTORS = (
    SEGMENT,
    MEASURE,
    number("n", "n", "Comparisons with a rated test outline. Misses are left out, as they fail any limit."),
    number("not_acceptable", "Not acceptable", "Those that no more than half of their reviewers found acceptable."),
    number("spearman", "Spearman's r", "With the mean rating. Positive if a better value goes with a better rating."),
    number("auc", "AUC", "The chance that an acceptable outline has a better value than one that is not."),
    text(
        "limit",
        "Limit",
        f"With the highest sum of sensitivity and specificity. It takes {FEWEST_OF_EACH} of each kind.",
    ),
    number("sensitivity", "Sensitivity", "Outlines that are not acceptable and fail, cross-validated by case."),
    number("specificity", "Specificity", "Outlines that are acceptable and pass, cross-validated by case."),
    *BASIS,
)
_SQUARED_STEPS = np.square(np.subtract.outer(range(5), range(5))).astype(float)


class Ratings:
    """The reviewers' records, held against the outlines that the run has now."""

    def __init__(
        self,
        comparisons: Table,
        sides: Sequence[str],
        ratings: Sequence[Row],
        corrections: Sequence[Row],
        lowest_acceptable: int,
    ) -> None:
        self._comparisons, self._sides, self._lowest = comparisons, sides, lowest_acceptable
        self._digests: dict[Outline, str] = {}
        self._misses: set[Outline] = set()
        for row in comparisons.stored_rows:
            reference, test = outlines_of(row, sides)
            if {reference[1], test[1]} - {"", EMPTY_DIGEST}:
                self._digests.update((reference, test))
                self._misses.update([test[0]] * (row["status"] in ("missing", "extra")))
        given = [row for row in ratings if row["rating"] in RATINGS]
        self.by_outline: dict[Outline, dict[str, int]] = {}
        """Each reviewer's rating, if it still holds."""
        self._unblinded = 0
        for row in filter(self._holds, given):
            self.by_outline.setdefault(Outline.of(row), {})[str(row["reviewer"])] = int(row["rating"])
            self._unblinded += row["blind"] != "yes"
        pairs = {(Outline.of(row), str(row["reviewer"])) for row in given}
        self._stale = Counter(outline for outline, who in pairs if who not in self.by_outline.get(outline, ()))
        self._corrections = list(filter(self._holds, corrections))

    def tables(self) -> list[Table]:
        """Those of the `TABLES` that have rows."""
        tables = [
            Table(_ACCEPTANCE, list(self._acceptance()), "acceptance", "Acceptable outlines"),
            Table(_REVIEWERS, list(self._agreement()), "reviewers", "Agreement between reviewers"),
            Table(_PREDICTORS, list(self._predictors()), "predictors", "How well the measures predict the rating"),
        ]
        return [table for table in tables if table.stored_rows]

    def notes(self) -> list[str]:
        """For the top of the report."""
        stale = sum(self._stale.values())
        return [f"Ratings that are left out, as their outlines have changed or gone: {stale:,}."] * bool(stale)

    def methods_text(self) -> str:
        reviewers = {name for own in self.by_outline.values() for name in own}
        if not reviewers:
            return ""
        scale = "; ".join(f"{rating}, {words}" for rating, words in RATINGS.items())
        who = f"{len(reviewers)} reviewers" if len(reviewers) > 1 else "One reviewer"
        how = "not all blind" if self._unblinded else "blind to the method and the measures"
        kappa = " Their agreement was Cohen's kappa with quadratic weights." * (len(reviewers) > 1)
        return (
            f"{who} rated {len(self.by_outline):,} outlines ({scale}), {how}. A rating of {self._lowest} or more was "
            f"acceptable.{kappa} Where a limit was derived from the ratings, it had the highest Youden index, and its "
            f"sensitivity and specificity were cross-validated in up to {_FOLDS} folds of whole cases."
        )

    def _holds(self, record: Row) -> bool:
        return is_current(record, self._digests.get(Outline.of(record), ""))

    def _acceptance(self) -> Iterator[Row]:
        groups: dict[tuple[str, str], list[Outline]] = {}
        for outline in self._digests:
            groups.setdefault((outline.segment, outline.method), []).append(outline)
        corrections: dict[tuple[object, object], list[Row]] = {}
        for row in self._corrections:
            corrections.setdefault((row["segment"], row["method"]), []).append(row)
        for key, outlines in groups.items():
            rated = [list(self.by_outline[each].values()) for each in outlines if each in self.by_outline]
            stale, edits = sum(self._stale[each] for each in outlines), corrections.get(key, [])
            if not (rated or stale or edits):
                continue
            accepted = sum(sum(each >= self._lowest for each in own) / len(own) for own in rated)
            shares = [math.nan] * 4
            if rated:
                mean = sum(sum(own) / len(own) for own in rated) / len(rated)
                shares = [accepted / len(rated), *share_interval(accepted, len(rated), len(rated)), mean]
            counts = Counter(itertools.chain.from_iterable(rated))
            unrated = sum(each in self._misses and each not in self.by_outline for each in outlines)
            efforts = (quartiles(Group({}, edits).values(each.name))[1] for each in _ACCEPTANCE[-2:])
            figures: list[Value] = [*key, len(outlines), len(rated), *shares, *(counts[each] for each in RATINGS)]
            yield cells(_ACCEPTANCE, [*figures, unrated, stale, len(edits), *efforts])

    def _agreement(self) -> Iterator[Row]:
        reviewers = sorted({name for own in self.by_outline.values() for name in own})
        for first, second in itertools.combinations(reviewers, 2):
            shared = {outline: own for outline, own in self.by_outline.items() if first in own and second in own}
            if not shared:
                continue
            a, b = np.array([(own[first], own[second]) for own in shared.values()]).T
            pairs = np.eye(25)[(a - 1) * 5 + b - 1]
            resampling = Resampling(np.unique([each.case for each in shared], return_inverse=True)[1], None)
            kappa = float(weighted_kappa(pairs.sum(axis=0)[None])[0])
            same = float(np.mean(a == b)), float(np.mean((a >= self._lowest) == (b >= self._lowest)))
            figures = len(a), kappa, *percentile_interval(weighted_kappa(resampling.sums(pairs))), *same
            yield cells(_REVIEWERS, (first, second, *figures, resampling.words))

    def _predictors(self) -> Iterator[Row]:
        rated: list[Row] = []
        for row in (row for row in self._comparisons.stored_rows if row["status"] == "ok"):
            if own := self.by_outline.get([*outlines_of(row, self._sides)][1][0]):
                accepting = sum(each >= self._lowest for each in own.values())
                rated.append(row | {"rating": sum(own.values()) / len(own), "is_bad": 2 * accepting <= len(own)})
        for group in structures_of(rated):
            measures = [column for column in summarised(self._comparisons) if column.better]
            rows = filter(None, (_predictor(group, column) for column in measures))
            yield from sorted(rows, key=lambda row: -np.nan_to_num(row["auc"]))


def weighted_kappa(counts: Floats) -> Floats:
    """With quadratic weights, for each row of `counts`: how often each of the 25 pairs of ratings was given."""
    tables = counts.reshape(-1, 5, 5)
    by_chance = np.einsum("ni,nj,ij->n", tables.sum(axis=2), tables.sum(axis=1), _SQUARED_STEPS)
    return 1 - ratio((tables * _SQUARED_STEPS).sum(axis=(1, 2)) * counts.sum(axis=1), by_chance)


def _predictor(group: Group, column: Column) -> Row | None:
    values = group.values(column.name)
    known = np.isfinite(values)
    sign = -1 if column.better == "higher" else 1
    badness = column.badness(values)[known]
    rating, is_bad, cases = group.values("rating")[known], group.values("is_bad")[known] > 0, group.cases[known]
    if len(badness) < 3 or np.ptp(rating) == 0 or np.ptp(badness) == 0:
        return None
    order, bad, good = ranks(badness), int(is_bad.sum()), int((~is_bad).sum())
    auc = float(order[is_bad].sum() - bad * (bad + 1) / 2) / (bad * good) if bad and good else math.nan
    limit: Mapping[str, float | str] = {"limit": "", "sensitivity": math.nan, "specificity": math.nan}
    has_cases = min(len(set(cases[is_bad])), len(set(cases[~is_bad]))) >= _FEWEST_CASES_OF_EACH
    # A protocol takes no limit in pixels.
    if min(bad, good) >= FEWEST_OF_EACH and has_cases and auc > 0.5 and "px" not in column.unit:
        fails = cross_validated_failures(badness, is_bad, cases)
        bound = number_text(sign * best_bound(badness, is_bad) + 0.0)
        limit = {
            "limit": f"{column.name} {'<=' if sign > 0 else '>='} {bound}",
            "sensitivity": float(fails[is_bad].mean()),
            "specificity": float(1 - fails[~is_bad].mean()),
        }
    spearman = float(np.corrcoef(-order, ranks(rating))[0, 1])
    figures = {"n": len(badness), "not_acceptable": bad, "spearman": spearman, "auc": auc}
    return {**group.key, "measure": column.name, **figures, **limit}


def best_bound(badness: Floats, is_bad: Bools) -> float:
    """A round number above which `badness` best tells the bad outlines, by Youden's index. Of equals, the lowest."""
    values, place = np.unique(badness, return_inverse=True)
    if len(values) < 2:
        return float(values[0])
    good, bad = (np.bincount(place[kind], minlength=len(values)).cumsum() for kind in (~is_bad, is_bad))
    best = int((good * bad[-1] - bad * good[-1])[:-1].argmax())
    middle, gap = float(values[best : best + 2].mean()), float(values[best + 1] - values[best])
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
    return next(each for each in rounded if abs(each - middle) <= gap / 4)


def cross_validated_failures(badness: Floats, is_bad: Bools, cases: Ints) -> Bools:
    """Whether each outline fails the bound that the cases of the other folds give."""
    cases = np.unique(cases, return_inverse=True)[1]
    folds = np.random.default_rng(SEED).permutation(cases.max() + 1)[cases] % _FOLDS
    fails = np.zeros(len(badness), bool)
    for held_out in (folds == fold for fold in np.unique(folds)):
        fails[held_out] = badness[held_out] > best_bound(badness[~held_out], is_bad[~held_out])
    return fails
