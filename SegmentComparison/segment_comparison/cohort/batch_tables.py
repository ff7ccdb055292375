"""A batch's further tables: tests between methods, and each method's agreement in volume."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from segment_comparison.cohort.design import METHOD
from segment_comparison.cohort.statistics.agreement import bland_altman, icc_absolute
from segment_comparison.cohort.statistics.describe import quartiles
from segment_comparison.cohort.statistics.significance import EXACT_PAIRS, holm, paired_differences, wilcoxon
from segment_comparison.cohort.table import BASIS, MEASURE, SEGMENT, UNIT, CohortTable, Group, number, text
from segment_comparison.geometry.types import Floats
from segment_comparison.measures.catalogue import Column, Row

_LEFT_OUT = number("left_out", "Left out", "Cases that failed, were not scored, or have no value.")
_VOLUME = Column("volume_mm3", "Volume", "mm³", "")

_TEST_COLUMNS = (
    SEGMENT,
    MEASURE,
    text("method_a", "Method A", "The first method."),
    text("method_b", "Method B", "The second method."),
    number("n", "n", "Cases that have a value for both methods."),
    _LEFT_OUT,
    number("median_a", "Median A", "Over those cases. A signed measure is taken without its sign."),
    number("median_b", "Median B", "Over those cases. A signed measure is taken without its sign."),
    number("a_better", "A better", "Cases in which method A is better."),
    number("b_better", "B better", "Cases in which method B is better."),
    number("statistic", "W", "The smaller of the two rank sums. A miss counts as the worst value."),
    number("p", "p", f"Wilcoxon's two-sided signed-rank test: exact for up to {EXACT_PAIRS} unequal pairs."),
    number("p_holm", "p, Holm", "Corrected over all structures and pairs of methods of this measure."),
    *BASIS,
)
_VOLUME_COLUMNS = (
    SEGMENT,
    METHOD,
    UNIT,
    number("n", "n", "Cases that were scored. A missed structure has volume 0."),
    _LEFT_OUT,
    number("bias", "Bias", "The mean of test minus reference volume."),
    number("lower_limit", "Lower limit", "Bland and Altman's limit of agreement: the bias minus 1.96 SD."),
    number("upper_limit", "Upper limit", "Bland and Altman's limit of agreement: the bias plus 1.96 SD."),
    number("icc", "ICC(A,1)", "The intraclass correlation for absolute agreement of single measurements."),
    number("icc_low", "ICC, 95 % low", "The lower end of its interval, from the F distribution."),
    number("icc_high", "ICC, 95 % high", "The upper end of its interval, from the F distribution."),
    *BASIS,
)


def tests_table(structures: Sequence[Group], measures: Sequence[Column], methods: Sequence[str]) -> CohortTable:
    rows = [
        row
        for structure in structures
        for first, second in itertools.combinations(structure.split("method", order=methods), 2)
        for row in _tests(structure, first, second, [column for column in measures if column.better])
    ]
    families: dict[tuple[object, object], list[Row]] = {}
    for row in rows:
        families.setdefault((row["measure"], row["convention"]), []).append(row)
    for family in families.values():
        for row, adjusted in zip(family, holm(np.array([row["p"] for row in family])).tolist(), strict=True):
            row["p_holm"] = adjusted
    return CohortTable("tests", "Tests between methods", _TEST_COLUMNS, rows)


def volumes_table(groups: Sequence[Group]) -> CohortTable:
    rows = []
    for group in groups:
        scored = group.scored
        reference, test = scored.values("reference_volume_mm3"), scored.values("test_volume_mm3")
        figures = [len(test), len(group.rows) - len(test), *bland_altman(reference, test)]
        figures += icc_absolute(np.column_stack([reference, test]))
        named = {column.name: figure for column, figure in zip(_VOLUME_COLUMNS[3:-2], figures, strict=True)}
        rows.append(group.key | {"unit": group.shown(_VOLUME).unit} | named)
    return CohortTable("volumes", "Agreement in volume", _VOLUME_COLUMNS, rows)


def _tests(structure: Group, first: Group, second: Group, measures: Sequence[Column]) -> Iterator[Row]:
    by_case = [{row["case"]: row for row in group.scored.rows} for group in (first, second)]
    cases = [case for case in by_case[0] if case in by_case[1]]
    sides = [Group(structure.key, [rows[case] for case in cases], structure.calibrated) for rows in by_case]
    all_cases = len({row["case"] for row in first.rows + second.rows})
    for column in measures:
        a, b = (_comparable(side, column) for side in sides)
        usable = ~(np.isnan(a) | np.isnan(b))
        a, b = a[usable], b[usable]
        b_gains = paired_differences(a, b) * (1 if column.better == "higher" else -1)
        statistic, p = wilcoxon(b_gains)
        yield structure.key | {
            "measure": structure.shown(column).name,
            "method_a": first.key["method"],
            "method_b": second.key["method"],
            "n": len(a),
            "left_out": all_cases - len(a),
            "median_a": quartiles(a)[1],
            "median_b": quartiles(b)[1],
            "a_better": int((b_gains < 0).sum()),
            "b_better": int((b_gains > 0).sum()),
            "statistic": statistic,
            "p": p,
        }


def _comparable(side: Group, column: Column) -> Floats:
    values = side.values(column.name)
    return np.abs(values) if column.better == "zero" else values
