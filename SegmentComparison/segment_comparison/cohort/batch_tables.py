"""A batch's tests between methods."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from segment_comparison.cohort.statistics.describe import quartiles
from segment_comparison.cohort.statistics.significance import EXACT_PAIRS, holm, paired_differences, wilcoxon
from segment_comparison.cohort.table import BASIS, MEASURE, SEGMENT, CohortTable, Group, number, text
from segment_comparison.geometry.types import Floats
from segment_comparison.measures.catalogue import Column, Row

_TEST_COLUMNS = (
    SEGMENT,
    MEASURE,
    text("method_a", "Method A", "The first method."),
    text("method_b", "Method B", "The second method."),
    number("n", "n", "Cases that have a value for both methods."),
    number("left_out", "Left out", "Cases that failed or were not scored for either method, or have no value."),
    number("median_a", "Median A", "Over those cases. A signed measure is taken without its sign."),
    number("median_b", "Median B", "Over those cases. A signed measure is taken without its sign."),
    number("a_better", "A better", "Cases in which method A is better."),
    number("b_better", "B better", "Cases in which method B is better."),
    number("statistic", "W", "The smaller of the two rank sums. A miss counts as the worst value."),
    number("p", "p", f"Wilcoxon's two-sided signed-rank test: exact for up to {EXACT_PAIRS} unequal pairs."),
    number("p_holm", "p, Holm", "Corrected over all structures and pairs of methods of this measure."),
    *BASIS,
)


def tests_table(structures: Iterable[Group], measures: Sequence[Column], methods: Sequence[str]) -> CohortTable:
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
