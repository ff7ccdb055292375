"""What the ratings say, against hand calculation, brute force and other libraries."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

from segment_comparison import Protocol
from segment_comparison.evaluation.rows import results_table
from segment_comparison.statistics.ratings import Ratings, best_bound, cross_validated_failures, weighted_kappa
from segment_comparison.table import Table
from support.cohorts import only

COLUMNS = results_table(Protocol(), [], True, False).columns


def tables(dice, *reviewers):
    """One case for each value of `dice`, which each of the `reviewers` rates."""
    blank = dict.fromkeys((column.name for column in COLUMNS), np.nan)
    shared = {"method": "A", "segment": "Liver", "status": "ok", "convention": "standard", "space": "3D"}
    rows = [blank | shared | {"case": f"p{n}", "dice": each, "outlines": "r t"} for n, each in enumerate(dice)]
    ratings = [
        {**row, "reviewer": f"R{number}", "rating": int(rating), "outline": "t", "blind": "yes"}
        for number, own in enumerate(reviewers)
        for row, rating in zip(rows, own, strict=True)
    ]
    return {each.name: each.rows() for each in Ratings(Table(COLUMNS, rows), ["", "A"], ratings, [], 4).tables()}


def test_kappa_by_hand():
    # The squared differences are 0, 1, 0 and 1. Over all 16 pairings they add up to 64.
    row = only(tables([1] * 4, [1, 2, 4, 5], [1, 3, 4, 4])["reviewers"])
    assert (row["kappa"], row["same_rating"], row["same_verdict"]) == pytest.approx((1 - 2 / (64 / 4), 0.5, 1))


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=2, max_size=30))
def test_kappa_agrees_with_statsmodels(pairs):
    inter_rater = pytest.importorskip("statsmodels.stats.inter_rater")
    assume(len({rating for pair in pairs for rating in pair}) > 1)
    counts = np.zeros((5, 5))
    np.add.at(counts, tuple(np.array(pairs).T), 1)
    expected = inter_rater.cohens_kappa(counts, wt="quadratic", return_results=False)
    assert weighted_kappa(counts.reshape(1, 25))[0] == pytest.approx(expected, abs=1e-12)


def test_the_share_has_wilsons_interval():
    row = only(tables([1] * 10, [5] * 6 + [4] + [3] * 3)["acceptance"])
    expected = stats.binomtest(7, 10).proportion_ci(method="wilson")
    assert (row["acceptable"], row["acceptable_low"], row["acceptable_high"]) == pytest.approx(
        (0.7, *expected), abs=1e-6
    )


def test_the_predictors_agree_with_scipy_and_find_a_planted_limit():
    random = np.random.default_rng(1)
    dice = random.uniform(0.6, 1, 400)
    ratings = np.clip(np.floor((dice + random.normal(0, 0.02, 400) - 0.8) * 15) + 4, 1, 5)
    row = only(tables(dice, ratings)["predictors"])
    good, bad = dice[ratings >= 4], dice[ratings < 4]
    assert row["auc"] == pytest.approx(stats.mannwhitneyu(good, bad).statistic / len(good) / len(bad))
    assert row["spearman"] == pytest.approx(stats.spearmanr(dice, ratings).statistic)
    assert float(row["limit"].removeprefix("dice >= ")) == pytest.approx(0.8, abs=0.015)
    assert 0.9 < min(row["sensitivity"], row["specificity"]) < 1


def test_too_few_ratings_give_no_limit():
    assert only(tables(np.linspace(0.5, 1, 30), [2] * 9 + [5] * 21)["predictors"])["limit"] == ""
    assert only(tables(np.linspace(0.5, 1, 30), [2] * 10 + [5] * 20)["predictors"])["limit"] == "dice >= 0.66"


@given(st.lists(st.tuples(st.integers(-50, 50), st.booleans()), min_size=2, max_size=25))
def test_no_bound_separates_better(outlines):
    badness, is_bad = np.array([each[0] / 7 for each in outlines]), np.array([each[1] for each in outlines])
    assume(0 < is_bad.sum() < len(is_bad) and np.ptp(badness))

    def youden(bound):
        return (badness[is_bad] > bound).mean() + (badness[~is_bad] <= bound).mean()

    assert youden(best_bound(badness, is_bad)) == pytest.approx(max(map(youden, np.unique(badness)[:-1])))


def test_cross_validation_finds_nothing_in_noise():
    """On the outlines from which it was chosen, the same bound has an index of about 0.2."""
    random, indices = np.random.default_rng(0), []
    for _ in range(200):
        badness, is_bad = random.random(40), random.permutation(40) < 20
        fails = cross_validated_failures(badness, is_bad, np.arange(40) // 2)
        indices.append(fails[is_bad].mean() - fails[~is_bad].mean())
    assert np.mean(indices) == pytest.approx(0, abs=0.05)
