"""What an interval resamples: cases, and in a study with enough raters also those, but never rows."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segment_comparison.cohort.statistics import bootstrap
from segment_comparison.cohort.table import Group, text
from segment_comparison.geometry.types import Floats, Ints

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
        if len(present) < bootstrap.RATERS_TO_RESAMPLE:
            return Resampling(group.cases, None)
        numbers = {name: number for number, name in enumerate(present)}
        raters = [(numbers.get(a, -1), -1 if a == b else numbers.get(b, -1)) for a, b in pairs]
        return Resampling(group.cases, np.array(raters))

    @property
    def case_count(self) -> int:
        return int(self.cases.max(initial=-1)) + 1

    @cached_property
    def draws(self) -> bootstrap.Draws | None:
        """None if there is nothing to resample."""
        return bootstrap.Draws(self.cases, self.raters) if self.case_count > 1 or self.raters is not None else None

    def sums(self, terms: Floats) -> Floats:
        return self.draws.sums(terms) if self.draws else np.full((1, terms.shape[1]), math.nan)

    @property
    def words(self) -> str:
        if not self.draws:
            return "none: needs two cases"
        drawn = "cases" if self.raters is None else "cases and raters"
        if self.case_count < bootstrap.FEW_CASES:
            return f"{drawn}; few cases ({self.case_count}), so probably too narrow"
        return drawn
