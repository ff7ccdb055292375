"""What a study's between-rater comparisons say about the measures themselves."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np

from segment_comparison.cohort.resampling import INTERVAL, Resampling
from segment_comparison.cohort.statistics import correlation
from segment_comparison.cohort.statistics.bootstrap import percentile_interval
from segment_comparison.cohort.statistics.significance import lilliefors
from segment_comparison.cohort.table import BASIS, MEASURE, NOTES, SEGMENT, CohortTable, Group, number, text
from segment_comparison.measures.catalogue import LEADING, Column, Row

GROUPED = (*LEADING, "dice", "kappa")
"""The measures that are grouped. The first of a group stands for it, so the recommended three come first."""
STUDIED = (*GROUPED, "hausdorff95_mm", "surface_dice", "intersection_mm3")

_DESCRIPTIVE = "Descriptive only, because comparisons share raters and cases."
_N = number("n", "n", "Between-rater comparisons with finite values.")
_LEFT_OUT = number("left_out", "Left out", "Between-rater comparisons that failed, were not scored or are not finite.")
_NORMALITY_COLUMNS = (
    SEGMENT,
    MEASURE,
    _N,
    _LEFT_OUT,
    number("ks_distance", "KS distance", "The Kolmogorov-Smirnov distance to the fitted normal distribution."),
    number("p_descriptive", "p (descriptive)", f"Lilliefors' test, from five values up. {_DESCRIPTIVE}"),
    *BASIS,
)
_CORRELATION_COLUMNS = (
    SEGMENT,
    text("measure_a", "Measure A", "The first measure."),
    text("measure_b", "Measure B", "The second measure."),
    number("pearson_r", "Pearson r", "Undefined if a measure does not vary, or with fewer than three values."),
    _N,
    number("pearson_low", "r, 95 % low", "The lower end of the percentile bootstrap interval."),
    number("pearson_high", "r, 95 % high", "The upper end of the percentile bootstrap interval."),
    number("pearson_p_descriptive", "Pearson p (descriptive)", _DESCRIPTIVE),
    number("spearman_rho", "Spearman rho", "The correlation of the ranks of the same values."),
    number("spearman_low", "rho, 95 % low", "The lower end of the percentile bootstrap interval."),
    number("spearman_high", "rho, 95 % high", "The upper end of the percentile bootstrap interval."),
    number("spearman_p_descriptive", "Spearman p (descriptive)", _DESCRIPTIVE),
    _LEFT_OUT,
    INTERVAL,
    *BASIS,
)
_SET_COLUMNS = (
    SEGMENT,
    text("smallest_set", "Smallest set", "One measure from each group."),
    text("recommended", "Recommended", "The three measures that are recommended in general."),
    text("groups", "Groups", f"Measures joined by complete linkage at |r| ≥ {correlation.INTERCHANGEABLE_R}."),
    NOTES,
    *BASIS,
)


def normality_table(groups: Iterable[Group], measures: Sequence[Column]) -> CohortTable:
    rows: list[Row] = []
    for group, column in ((group, column) for group in groups for column in _chosen(measures, STUDIED)):
        values = group.values(column.name)
        finite = values[np.isfinite(values)]
        distance, p = lilliefors(finite)
        figures: Row = {"n": len(finite), "left_out": len(values) - len(finite), "ks_distance": distance}
        figures |= {"measure": group.shown(column).name, "p_descriptive": p}
        rows.append(group.key | figures)
    return CohortTable("normality", "Normality of the measures", _NORMALITY_COLUMNS, rows)


def correlations_table(groups: Iterable[Group], measures: Sequence[Column], humans: Collection[str]) -> CohortTable:
    rows = [row for group in groups for row in _correlations(group, _chosen(measures, STUDIED), humans)]
    return CohortTable("correlations", "Correlations between the measures", _CORRELATION_COLUMNS, rows)


def measure_sets_table(groups: Iterable[Group], measures: Sequence[Column]) -> CohortTable:
    rows = []
    for group in groups:
        names = [group.shown(column).name for column in _chosen(measures, GROUPED)]
        values = [group.values(name) for name in GROUPED]
        matrix = np.array([[correlation.pearson(a, b) for b in values] for a in values])
        defined = np.isfinite(np.diag(matrix))
        found = [[names[i] for i in each] for each in correlation.interchangeable_groups(matrix) if defined[each[0]]]
        undefined = ", ".join(name for name, known in zip(names, defined, strict=True) if not known)
        words: Row = {
            "smallest_set": " ".join(each[0] for each in found),
            "recommended": " ".join(names[: len(LEADING)]),
            "groups": "; ".join(" ".join(each) for each in found),
            "notes": undefined and f"Left out, because too few values are finite or they do not vary: {undefined}.",
        }
        rows.append(group.key | words)
    return CohortTable("measure_sets", "Complementary measures", _SET_COLUMNS, rows)


def _chosen(measures: Sequence[Column], names: Sequence[str]) -> list[Column]:
    by_name = {column.name: column for column in measures}
    return [by_name[name] for name in names]


def _correlations(group: Group, measures: Sequence[Column], humans: Collection[str]) -> Iterator[Row]:
    scored = group.scored
    resampling = Resampling.of(scored, humans)
    values = {group.shown(column).name: scored.values(column.name) for column in measures}
    pairs = list(itertools.combinations(values, 2))
    all_terms = [correlation.moment_terms(values[name_a], values[name_b]) for name_a, name_b in pairs]
    all_sums = np.hsplit(resampling.sums(np.hstack(all_terms)), len(pairs))
    all_rhos = np.full((len(pairs), 1), np.nan)
    if resampling.draws:
        matrices = correlation.resampled_spearman(np.column_stack(list(values.values())), resampling.draws)
        all_rhos = matrices[:, *np.triu_indices(len(values), 1)].T
    for (name_a, name_b), terms, sums, rhos in zip(pairs, all_terms, all_sums, all_rhos, strict=True):
        rho_low, rho_high = percentile_interval(rhos)
        a, b = values[name_a], values[name_b]
        n, r, rho = int(terms[:, 0].sum()), correlation.pearson(a, b), correlation.spearman(a, b)
        low, high = percentile_interval(correlation.pearson_from_sums(sums)) if n > 2 else (np.nan, np.nan)
        yield group.key | {
            "measure_a": name_a,
            "measure_b": name_b,
            "pearson_r": r,
            "n": n,
            "pearson_low": low,
            "pearson_high": high,
            "pearson_p_descriptive": correlation.correlation_p(r, n),
            "spearman_rho": rho,
            "spearman_low": rho_low,
            "spearman_high": rho_high,
            "spearman_p_descriptive": correlation.correlation_p(rho, n),
            "left_out": len(group.rows) - n,
            "interval": resampling.words,
        }
