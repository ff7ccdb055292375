"""The options. Python, the command line, the panel and the manual's table all come from their declarations here."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.segmentation import Pair, Segmentation
from segment_comparison.inputs.read_options import ReadOptions
from segment_comparison.inputs.sources import read_segmentation
from segment_comparison.measures.conventions import ALL, CONVENTIONS, REFERENCE_SLICES, Convention
from segment_comparison.measures.on_request import ON_REQUEST
from segment_comparison.names import listed, name_key
from segment_comparison.pairing.labels import LabelMap, Member, read_label_map
from segment_comparison.protocol.values import (
    Tolerance,
    parse_choice,
    parse_mask,
    parse_number,
    parse_numbers,
    parse_region,
    parse_tolerance,
    split_list,
)

DEFAULT_TOLERANCE_MM = 2.0
FILE_OPTIONS = ("labels", "region", "within")
"""The options that can name a file, which no output may replace."""


@dataclass(frozen=True)
class Option:
    """One key of a protocol."""

    default: Any
    title: str
    help: str
    parse: Callable[[Any, str], Any]
    """Takes the value and the key. It also takes what it has returned."""
    example: str = ""
    """What the command line's help shows as its value. Without one, and without `choices`, it has no flag."""
    choices: Mapping[str, str] = field(default_factory=dict)
    """Their titles. The empty choice stands for a default that depends on the inputs."""
    several: Literal["", "commas", "repeated"] = ""
    """How the command line takes several values."""


def _option(default: Any, *declaration: Any, **further: Any) -> Any:
    return field(default=default, metadata={"option": Option(default, *declaration, **further)})


def _choice(default: str | None, title: str, help: str, choices: Mapping[str, str]) -> Any:
    return _option(default, title, help, partial(parse_choice, choices=choices), choices=choices)


def _parse_measures(value: Any, key: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(parse_choice(each, key, ON_REQUEST) for each in split_list(value, ",")))


def _parse_within(value: Any, key: str) -> Any:
    return value if isinstance(value, str) and value == REFERENCE_SLICES else parse_mask(value, key)


def _parse_background(value: Any, key: str) -> int | str:
    label = ReadOptions(background=value).background_label
    return label if label is not None and str(label) == str(value).strip() else str(value).strip()


@dataclass(frozen=True, eq=False)
class Protocol:
    """A study's decisions: everything, apart from the inputs, that shapes a number."""

    convention: str | None = _choice(
        None,
        "Convention",
        "Whose definitions of surface, mean and percentile to use. The default is standard, or mesh for two inputs "
        "that are contours or meshes.",
        {"": "Default", **{name: name for name in CONVENTIONS}, ALL: "All, side by side"},
    )
    tolerance: Tolerance = _option(
        DEFAULT_TOLERANCE_MM,
        "Tolerance (mm)",
        "The tolerance of surface Dice and hot spots in mm: one, several, or NAME=MM for each structure.",
        parse_tolerance,
        "MM",
        several="repeated",
    )
    percentiles: tuple[float, ...] = _option(
        (),
        "Percentiles",
        "Hausdorff percentiles besides HD95, such as 90 and 99.",
        lambda value, key: tuple(dict.fromkeys(parse_numbers(value, key, 100))),
        "P,...",
        several="commas",
    )
    measures: tuple[str, ...] = _option(
        (), "Also measure", f"Further measures: {', '.join(ON_REQUEST)}.", _parse_measures, "NAME,...", several="commas"
    )
    border: str = _choice(
        "closed",
        "Image border",
        "Whether a face that the edge of the image cuts counts as surface. An open border suits slabs.",
        {"closed": "Closed: cut faces count", "open": "Open: they do not"},
    )
    region: Any = _option(
        None,
        "Kappa's region",
        "The region in which kappa is counted: a mask that encloses both segments, or a margin in mm around their "
        "box. The default is the whole image.",
        parse_region,
        "FILE|MM",
    )
    within: Any = _option(
        None,
        "Only within",
        f"Restricts both inputs to a mask, or with {REFERENCE_SLICES} to the slices on which the reference is drawn. "
        "Cut faces are open.",
        _parse_within,
        "FILE",
    )
    align: str | None = _choice(
        None,
        "Alignment",
        "For headers that disagree: physical trusts them, and voxels ignores them. By default such inputs are refused.",
        {"": "Refuse if in doubt", "physical": "Physical: trust the headers", "voxels": "Voxels: ignore the headers"},
    )
    labels: LabelMap | None = _option(
        None,
        "Labels file",
        "Names for label values, a mapping between the sides, or unions.",
        lambda value, key: read_label_map(value),
        "FILE",
    )
    segments: tuple[Member, ...] = _option(
        (),
        "Only these segments",
        "The structures to compare, by name, ID or label value. By default all are compared.",
        lambda value, key: tuple([value] if isinstance(value, str) else map(_plain, split_list(value))),
        "NAME",
        several="repeated",
    )
    consensus: str = _choice(
        "majority",
        "Consensus",
        "In a study, each rater is scored against this consensus of the other humans.",
        {"majority": "Majority vote", "staple": "STAPLE", "none": "None"},
    )
    spacing: tuple[float, ...] | None = _option(
        None, "Spacing (mm)", "The voxel size of arrays in mm, in their axis order.", parse_numbers
    )
    pixel_size: tuple[float, ...] | None = _option(
        None,
        "Pixel size (mm)",
        "For pictures, and volume files without a voxel size: one size in mm, or the width, the height and the depth. "
        "Without it, lengths are in pixels.",
        parse_numbers,
        "MM[,MM]",
        several="commas",
    )
    threshold: float | None = _option(
        None, "Threshold", "For probability maps: the lowest value that is inside, such as 0.5.", parse_number, "P"
    )
    background: int | str | None = _option(
        None,
        "Background",
        "The voxel value or the colour that is background, such as 255 or white. The default is 0, or black.",
        _parse_background,
        "VALUE|COLOUR",
    )
    mesh_space: str | None = _choice(
        None,
        "Mesh space",
        "The coordinates of mesh files that do not say which they use. The default is LPS.",
        {"": "As the file says, or else LPS", "LPS": "LPS", "RAS": "RAS"},
    )

    def __post_init__(self) -> None:
        for key, option in OPTIONS.items():
            value = _plain(getattr(self, key))
            is_unset = value is None or (isinstance(value, str) and not value.strip())
            object.__setattr__(
                self, key, option.default if is_unset or value is option.default else option.parse(value, key)
            )
        self.reading  # noqa: B018 (it refuses values that no reader can use)

    @staticmethod
    def of(**options: Any) -> "Protocol":
        """The protocol of these `options`, among which None stands for the default."""
        if unknown := options.keys() - OPTIONS.keys():
            raise InputError(f"There is no option {min(unknown)!r}: use {', '.join(OPTIONS)}.")
        return Protocol(**options)

    @cached_property
    def reading(self) -> ReadOptions:
        """What the readers need to know."""
        named_values = self.labels.values if self.labels else frozenset()
        return ReadOptions(
            self.spacing, self.pixel_size, self.threshold, None, self.background, self.mesh_space, named_values
        )

    @cached_property
    def region_mask(self) -> Segmentation | None:
        return None if isinstance(self.region, float | None) else self._mask(self.region, "The region array")

    @cached_property
    def within_mask(self) -> Segmentation | None:
        return None if isinstance(self.within, str | None) else self._mask(self.within, "The within array")

    @property
    def is_all(self) -> bool:
        """Whether there is one row for each convention."""
        return self.convention == ALL

    @property
    def conventions(self) -> list[Convention]:
        """Those asked for. Empty if the inputs decide."""
        return [each for each in CONVENTIONS.values() if self.convention in (each.name, ALL)]

    @property
    def tolerances_mm(self) -> tuple[float, ...]:
        """Those that hold for every structure without one of its own. The first is that of `surface_dice`."""
        if isinstance(self.tolerance, Mapping):
            return (DEFAULT_TOLERANCE_MM,)
        return self.tolerance if isinstance(self.tolerance, tuple) else (self.tolerance,)

    def tolerance_mm(self, pair: Pair) -> float:
        """That of `pair`. A tolerance per structure may name the pair, or either of its segments."""
        if self._tolerance_by_key:
            for name in (pair.name, *(segment.title for segment in (pair.reference, pair.test) if segment)):
                if name_key(name) in self._tolerance_by_key:
                    return self._tolerance_by_key[name_key(name)]
        return self.tolerances_mm[0]

    def on_reference_slices(self, pair: Pair) -> bool:
        """Whether `pair` is compared only on the slices on which the reference is drawn."""
        return isinstance(self.within, str)

    def within_text(self, pair: Pair) -> str:
        """To what `pair` is restricted, for its row."""
        return self.within_mask.source if self.within_mask else REFERENCE_SLICES * self.on_reference_slices(pair)

    def check_names(self, names: Iterable[str]) -> None:
        """Refuse a tolerance for a structure that has none of these `names`, which are those of the whole run."""
        known = {name_key(name): name for name in names}
        for name in self.tolerance if isinstance(self.tolerance, Mapping) else ():
            if name_key(name) not in known:
                raise InputError(
                    f"A tolerance is given for {name!r}, but no segment has that name: use {listed(known.values())}."
                )

    @cached_property
    def _tolerance_by_key(self) -> dict[str, float]:
        named = self.tolerance if isinstance(self.tolerance, Mapping) else {}
        return {name_key(name): tolerance for name, tolerance in named.items()}

    def _mask(self, source: object, role: str) -> Segmentation:
        return read_segmentation(source, self.reading.for_region(), role)


OPTIONS: dict[str, Option] = {each.name: each.metadata["option"] for each in fields(Protocol)}


def _plain(value: Any) -> Any:
    """A NumPy scalar as the Python value that it stands for."""
    return value.item() if isinstance(value, np.generic | np.ndarray) and not value.ndim else value
