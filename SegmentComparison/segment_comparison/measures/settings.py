"""The options that shape the numbers, checked once."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real

from segment_comparison.errors import InputError
from segment_comparison.geometry.segmentation import Segmentation
from segment_comparison.measures.conventions import CONVENTIONS

REFERENCE_SLICES = "reference-slices"
BORDERS = ("closed", "open")
ALIGNMENTS = ("physical", "voxels")
DEFAULT_TOLERANCE_MM = 2.0


@dataclass(frozen=True)
class Settings:
    convention: str | None = None
    """A name in `CONVENTIONS`, "all", or None for the default that suits the inputs."""
    tolerance: float | Sequence[float] | Mapping[str, float] = DEFAULT_TOLERANCE_MM
    """For surface Dice, in mm: one, several, or one per structure."""
    percentiles: Sequence[float] = ()
    """Percentile Hausdorff distances besides HD95."""
    measures: Sequence[str] = ()
    """Measures that are computed only on request."""
    border: str = "closed"
    align: str | None = None
    region: Segmentation | float | None = None
    """Kappa's region: a mask, or the joint box plus this margin in mm."""
    within: Segmentation | str | None = None
    """Restricts both inputs to a mask or to `REFERENCE_SLICES`."""

    def __post_init__(self) -> None:
        _check_choice("convention", self.convention, (None, *CONVENTIONS, "all"))
        _check_choice("border", self.border, BORDERS)
        _check_choice("align", self.align, (None, *ALIGNMENTS))
        _check_number("tolerance", self.tolerance, math.inf)
        for percentile in self.percentiles:
            _check_number("percentile", percentile, 100)
        if self.region is not None and not isinstance(self.region, Segmentation):
            _check_number("margin of kappa's region", self.region, math.inf)
        if not isinstance(self.within, Segmentation):
            _check_choice("within", self.within, (None, REFERENCE_SLICES))

    def tolerance_mm(self, structure: str) -> float:
        assert isinstance(self.tolerance, Real)
        return float(self.tolerance)


def _check_choice(option: str, value: object, choices: tuple[str | None, ...]) -> None:
    if value not in choices:
        raise InputError(f"{value!r} is not a choice for {option}: use {', '.join(filter(None, choices))}.")


def _check_number(option: str, value: object, highest: float) -> None:
    if not isinstance(value, Real) or not math.isfinite(value) or not 0 <= float(value) <= highest:
        expected = "of 0 or more" if highest == math.inf else f"from 0 to {highest:g}"
        raise InputError(f"The {option} is {value!r}: give a number {expected}.")
