"""Reductions of a list of surface distances."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segment_comparison.geometry.directed import Directed, LatticeDirected
from segment_comparison.geometry.types import Floats

# Headers store spacing in single precision, so three voxels of 0.6666667 mm must still be within 2 mm.
_TIE_FACTOR = 1 + 1e-6


@dataclass(frozen=True, eq=False)
class Distribution:
    """Sorted distances, and how many further samples are at distance 0."""

    sorted_mm: Floats
    zeros: int

    @staticmethod
    def of(directed: Directed) -> "Distribution":
        assert isinstance(directed, LatticeDirected)
        return Distribution(np.sort(directed.apart_mm), directed.surface.samples.count - len(directed.apart_mm))

    def pooled_with(self, other: "Distribution") -> "Distribution":
        return Distribution(np.sort(np.concatenate([self.sorted_mm, other.sorted_mm])), self.zeros + other.zeros)

    @property
    def weight(self) -> int:
        return self.zeros + len(self.sorted_mm)

    @property
    def max_mm(self) -> float:
        return self._ranked(self.weight - 1)

    @cached_property
    def sum_mm(self) -> float:
        return float(self.sorted_mm.sum())

    @property
    def mean_mm(self) -> float:
        return self.sum_mm / self.weight

    @property
    def sum_of_squares_mm2(self) -> float:
        return float(np.square(self.sorted_mm).sum())

    def weight_within(self, tolerance_mm: float) -> float:
        return self.zeros + int(self.sorted_mm.searchsorted(tolerance_mm * _TIE_FACTOR, side="right"))

    def percentile_mm(self, percent: float) -> float:
        position = percent / 100 * (self.weight - 1)
        below, above = self._ranked(math.floor(position)), self._ranked(math.ceil(position))
        return below + (above - below) * (position % 1)

    def _ranked(self, rank: int) -> float:
        return float(self.sorted_mm[rank - self.zeros]) if rank >= self.zeros else 0.0
