"""Agreement in volume: of each method with the reference, and between raters."""

from collections.abc import Iterable

import numpy as np

from segment_comparison.cohort.design import ALGORITHM, KIND, METHOD
from segment_comparison.cohort.statistics.agreement import bland_altman, icc_absolute, unordered_limits
from segment_comparison.cohort.table import BASIS, SEGMENT, UNIT, CohortTable, Group, number
from segment_comparison.geometry.types import Floats
from segment_comparison.measures.catalogue import Column, Row

_TITLE = "Agreement in volume"
_VOLUME = Column("volume_mm3", "Volume", "mm³", "")
_BETWEEN_HUMANS = "Between humans, whose order is arbitrary, it is 1.96 root mean square differences from 0."
_LIMITS = (
    number("n", "n", "Comparisons that were scored. A missed structure has volume 0."),
    number("left_out", "Left out", "Comparisons that failed, were not scored, or have no volume."),
    number("bias", "Bias", "The mean of test minus reference volume. Between humans it is taken to be 0."),
    number("lower_limit", "Lower limit", f"Bland and Altman's limit: the bias minus 1.96 SD. {_BETWEEN_HUMANS}"),
    number("upper_limit", "Upper limit", f"Bland and Altman's limit: the bias plus 1.96 SD. {_BETWEEN_HUMANS}"),
)
_ICC = (
    number("icc", "ICC(A,1)", "The intraclass correlation for absolute agreement of single measurements."),
    number("icc_low", "ICC, 95 % low", "The lower end of its interval, from the F distribution."),
    number("icc_high", "ICC, 95 % high", "The upper end of its interval, from the F distribution."),
)


def volumes_table(groups: Iterable[Group]) -> CohortTable:
    names = [column.name for column in _ICC]
    rows = [_limits(group) | dict(zip(names, icc_absolute(_volumes(group)), strict=True)) for group in groups]
    return CohortTable("volumes", _TITLE, (SEGMENT, METHOD, UNIT, *_LIMITS, *_ICC, *BASIS), rows)


def rater_volumes_table(groups: Iterable[Group]) -> CohortTable:
    """Without an ICC, whose interval needs independent rows."""
    rows = [_limits(group) for group in groups]
    return CohortTable("volumes", _TITLE, (SEGMENT, KIND, ALGORITHM, UNIT, *_LIMITS, *BASIS), rows)


def limits_of_agreement(group: Group) -> tuple[float, float, float]:
    """The bias, and the lower and the upper limit."""
    limits = unordered_limits if group.key.get("kind") in ("between", "within") else bland_altman
    return limits(*_volumes(group).T)


def _limits(group: Group) -> Row:
    n = len(_volumes(group))
    figures = n, len(group.rows) - n, *limits_of_agreement(group)
    named = {column.name: figure for column, figure in zip(_LIMITS, figures, strict=True)}
    return group.key | {"unit": group.shown(_VOLUME).unit} | named


def _volumes(group: Group) -> Floats:
    """(n, 2) of reference and test. An open mesh has no volume."""
    both = np.column_stack([group.scored.values(f"{side}_volume_mm3") for side in ("reference", "test")])
    return both[np.isfinite(both).all(axis=1)]
