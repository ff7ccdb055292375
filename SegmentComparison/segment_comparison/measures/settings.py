"""The options that shape the numbers, checked once."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real

from segment_comparison.errors import InputError
from segment_comparison.geometry.segmentation import Pair, Segmentation
from segment_comparison.measures.conventions import ALL, CONVENTIONS, Convention
from segment_comparison.names import listed, name_key

REFERENCE_SLICES = "reference-slices"
BORDERS = ("closed", "open")
ALIGNMENTS = ("physical", "voxels")
DEFAULT_TOLERANCE_MM = 2.0
ON_REQUEST = {
    "added_path_length": "the length of the reference's contours that the test contours miss, slice by slice",
    "lesions": "connected components matched one to one: counts and detection F1",
    "smallest_distance": "the smallest distance between the two surfaces",
    "over_under": "the over-segmented and the under-segmented volume",
}
"""The names that `measures` takes."""


@dataclass(frozen=True)
class Settings:
    convention: str | None = None
    """A name in `CONVENTIONS`, "all", or None for the default that suits the inputs."""
    tolerance: float | Sequence[float] | Mapping[str, float] = DEFAULT_TOLERANCE_MM
    """For surface Dice, in mm: one, several, or one per structure, where the others keep the default."""
    percentiles: Sequence[float] = ()
    """Percentile Hausdorff distances besides HD95."""
    measures: Sequence[str] = ()
    """Names in `ON_REQUEST`."""
    border: str = "closed"
    align: str | None = None
    region: Segmentation | float | None = None
    """Kappa's region: a mask, or the joint box plus this margin in mm."""
    within: Segmentation | str | None = None
    """Restricts both inputs to a mask or to `REFERENCE_SLICES`."""

    def __post_init__(self) -> None:
        for option in ("convention", "border", "align"):
            if isinstance(choice := getattr(self, option), str):
                object.__setattr__(self, option, choice.lower())
        _check_choice("convention", self.convention, (None, *CONVENTIONS, ALL))
        _check_choice("border", self.border, BORDERS)
        _check_choice("align", self.align, (None, *ALIGNMENTS))
        self._check_tolerance()
        object.__setattr__(self, "measures", tuple(dict.fromkeys(map(_measure_named, self.measures))))
        for percentile in self.percentiles:
            _check_number("percentile", percentile, 100)
        if self.region is not None and not isinstance(self.region, Segmentation):
            _check_number("margin of kappa's region", self.region, math.inf)
        if not isinstance(self.within, Segmentation):
            _check_choice("within", self.within, (None, REFERENCE_SLICES))

    @property
    def is_all(self) -> bool:
        return self.convention == ALL

    @property
    def conventions(self) -> list[Convention]:
        """Those asked for. Empty if the inputs decide."""
        return [each for each in CONVENTIONS.values() if self.convention in (each.name, ALL)]

    @cached_property
    def tolerances_mm(self) -> tuple[float, ...]:
        """Those that hold for every structure without one of its own. The first is that of `surface_dice`."""
        if isinstance(self.tolerance, Mapping):
            return (DEFAULT_TOLERANCE_MM,)
        return tuple(dict.fromkeys(map(float, self._given_tolerances)))

    def tolerance_mm(self, pair: Pair) -> float:
        """A tolerance per structure may name the pair, or either of its segments."""
        if self._tolerance_by_key:
            for name in (pair.name, *(segment.title for segment in (pair.reference, pair.test) if segment)):
                if name_key(name) in self._tolerance_by_key:
                    return self._tolerance_by_key[name_key(name)]
        return self.tolerances_mm[0]

    def check_structures(self, names: Iterable[str]) -> None:
        """Refuse a tolerance for a structure that has none of these names. Give the names of the whole run."""
        if not isinstance(self.tolerance, Mapping):
            return
        known = {name_key(name): name for name in names}
        for name in map(str, self.tolerance):
            if name_key(name) not in known:
                raise InputError(
                    f"A tolerance is given for {name!r}, but no segment has that name: use {listed(known.values())}."
                )

    @cached_property
    def _tolerance_by_key(self) -> dict[str, float]:
        if not isinstance(self.tolerance, Mapping):
            return {}
        return {name_key(str(name)): float(tolerance) for name, tolerance in self.tolerance.items()}

    @property
    def _given_tolerances(self) -> list[float]:
        if isinstance(self.tolerance, Mapping):
            return list(self.tolerance.values())
        is_several = isinstance(self.tolerance, Iterable) and not isinstance(self.tolerance, str)
        return list(self.tolerance) if is_several else [self.tolerance]  # type: ignore[arg-type, list-item]

    def _check_tolerance(self) -> None:
        for tolerance in self._given_tolerances:
            _check_number("tolerance", tolerance, math.inf)
        if not self.tolerances_mm:
            raise InputError("The list of tolerances is empty: give at least one, or leave the option out.")
        if isinstance(self.tolerance, Mapping):
            for name, tolerance in self.tolerance.items():
                if self._tolerance_by_key[name_key(str(name))] != tolerance:
                    raise InputError(f"{name!r} is given two tolerances, under two spellings: keep one.")


def _measure_named(name: object) -> str:
    for known in ON_REQUEST:
        if name_key(known) == name_key(str(name)):
            return known
    raise InputError(f"{name!r} is not a measure on request: use {', '.join(ON_REQUEST)}.")


def _check_choice(option: str, value: object, choices: tuple[str | None, ...]) -> None:
    if value not in choices:
        raise InputError(f"{value!r} is not a choice for {option}: use {', '.join(filter(None, choices))}.")


def _check_number(option: str, value: object, highest: float) -> None:
    if (
        isinstance(value, bool)
        or not isinstance(value, Real)
        or not math.isfinite(value)
        or not 0 <= float(value) <= highest
    ):
        expected = "of 0 or more" if highest == math.inf else f"from 0 to {highest:g}"
        raise InputError(f"The {option} is {value!r}: give a number {expected}.")
