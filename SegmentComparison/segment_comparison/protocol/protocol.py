"""The options. Python, the command line, the panel and the manual's table all come from their declarations here."""

import inspect
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.segmentation import Pair, Segmentation
from segment_comparison.inputs.read_options import ReadOptions
from segment_comparison.inputs.sources import read_segmentation
from segment_comparison.measures.catalogue import LEADING, measures_for
from segment_comparison.measures.comparison import LESIONS
from segment_comparison.measures.conventions import ALL, CONVENTIONS, REFERENCE_SLICES, Convention
from segment_comparison.measures.dose import DOSE, INTENSITY, dose_point
from segment_comparison.measures.measure import Measure
from segment_comparison.measures.on_request import ON_REQUEST
from segment_comparison.names import listed, name_key
from segment_comparison.pairing.labels import Definition, LabelMap, Member, read_label_map
from segment_comparison.paths import expanded, relative_path
from segment_comparison.protocol.files import check_is_protocol, protocol_text, stored_options
from segment_comparison.protocol.measures import with_named_measures
from segment_comparison.protocol.structures import (
    EVERYWHERE,
    REWARD,
    Limit,
    StructureRules,
    limits_document,
    parse_limits,
    parse_structures,
)
from segment_comparison.protocol.values import (
    Tolerance,
    is_unset,
    parse_choice,
    parse_mask,
    parse_number,
    parse_numbers,
    parse_region,
    parse_switch,
    parse_tolerance,
    split_list,
    with_known_keys,
)
from segment_comparison.storage import write_text

DEFAULT_TOLERANCE_MM = 2.0
DIAGONAL = "diagonal"
STUDY_OPTIONS = ("consensus", "williams_margin")
RUN_OPTIONS = (*STUDY_OPTIONS, "acceptable_rating", "by")
"""Those that have no bearing on one comparison."""
_MOST_DILATION_VOXELS = 50
_IN_MEMORY = "(a mask in memory)"
Documented = TypeVar("Documented", bound=Callable[..., Any])
_NO_RULES = StructureRules()
_ACCEPTABLE = {"4": "4: no edits needed", "3": "3: minor edits at most", "5": "5: use as is"}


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
    is_applied_later: bool = False
    """It only shapes how finished rows are shown or judged, so that changing it computes no case again."""


def _option(default: Any, *declaration: Any, **further: Any) -> Any:
    return field(default_factory=lambda: default, metadata={"option": Option(default, *declaration, **further)})


def _choice(default: str | None, title: str, help: str, choices: Mapping[str, str]) -> Any:
    return _option(default, title, help, partial(parse_choice, choices=choices), choices=choices)


def _switch(title: str, help: str, **further: Any) -> Any:
    return _option(False, title, help, parse_switch, choices={"": "No", "yes": "Yes"}, **further)


def _parse_measures(value: Any, key: str) -> tuple[str | Measure, ...]:
    measures = []
    for each in split_list(value, ","):
        if not isinstance(each, Measure):
            try:
                each = parse_choice(each, key, ON_REQUEST)
            except InputError as error:
                raise InputError(
                    f"{error} A measure of your own is given in Python, as a Measure in measures=."
                ) from None
        elif not (re.fullmatch(r"[A-Za-z]\w*", str(each.name)) and callable(each.formula)):
            raise InputError(f"In {key}, {each.name!r} needs a name of letters, digits and _, and then a function.")
        elif each.better is not None:
            better: Any = parse_choice(each.better, f"better of {each.name}", ("higher", "lower", "zero"))
            each = replace(each, better=better)
        measures.append(each)
    return tuple(dict.fromkeys(measures))


def _parse_miss_distance(value: Any, key: str) -> float | str:
    if (word := str(value).strip().lower()) in (DIAGONAL, "inf", "infinity", "∞"):
        return DIAGONAL if word == DIAGONAL else math.inf
    with suppress(InputError):
        if distance := parse_number(value, key):
            return distance
    raise InputError(f"The {key} is {value!r}: give a distance above 0, {DIAGONAL} or inf.")


def _parse_dilation(value: Any, key: str) -> int:
    with suppress(InputError):
        if (steps := parse_number(value, key, _MOST_DILATION_VOXELS)).is_integer():
            return int(steps)
    raise InputError(f"The {key} is {value!r}: give a whole number of voxels from 0 to {_MOST_DILATION_VOXELS}.")


def _parse_within(value: Any, key: str) -> Any:
    if isinstance(value, str) and name_key(value) in (name_key(REFERENCE_SLICES), EVERYWHERE):
        return None if name_key(value) == EVERYWHERE else REFERENCE_SLICES
    return parse_mask(value, key)


def _parse_background(value: Any, key: str) -> int | str:
    label = ReadOptions(background=value).background_label
    return label if label is not None and str(label) == str(value).strip() else str(value).strip()


@dataclass(frozen=True, eq=False, repr=False)
class Protocol:
    """A study's decisions: everything, apart from the inputs, that shapes a number. A mistake raises `InputError`.

    protocol = Protocol(convention="deepmind", structures={"Rectum": {"tolerance": 3, "limits": {"dice": ">= 0.8"}}})
    protocol.save("pelvis.json")
    compare(manual, automatic, protocol="pelvis.json")
    """

    convention: str | None = _choice(
        None,
        "Convention",
        "Which tool's definitions of the surface distances to use. The default is standard, or mesh if both inputs "
        "are contours or meshes.",
        {"": "Default", **{name: name for name in CONVENTIONS}, ALL: "All, side by side"},
    )
    tolerance: Tolerance = _option(
        DEFAULT_TOLERANCE_MM,
        "Tolerance (mm)",
        "The distance in mm up to which two surfaces count as agreeing, in surface Dice and hot spots. Give one, "
        "several, or NAME=MM for each structure. The default is 2.",
        parse_tolerance,
        "MM",
        several="repeated",
    )
    percentiles: tuple[float, ...] = _option(
        (),
        "Percentiles",
        "Percentiles of the Hausdorff distance to compute besides HD95, such as 90 and 99.",
        lambda value, key: tuple(dict.fromkeys(parse_numbers(value, key, 100))),
        "P,...",
        several="commas",
    )
    measures: tuple[str | Measure, ...] = _option(
        (),
        "Also measure",
        f"Measures to compute besides the default ones: {', '.join(ON_REQUEST)}.",
        _parse_measures,
        "NAME,...",
        several="commas",
    )
    leading: tuple[str, ...] = _option(
        LEADING,
        "Leading measures",
        "Your main measures, which come first in tables and figures, are tested, and pick the worst cases. Dice and "
        "HD95 are always shown too. The default is Tanimoto, mean surface distance and Hausdorff distance.",
        lambda value, key: tuple(map(str, split_list(value, "[,;]"))) or LEADING,
        "NAME,...",
        several="commas",
        is_applied_later=True,
    )
    limits: tuple[Limit, ...] = _option(
        (),
        "Limits",
        "What every structure must meet to pass, such as dice >= 0.8. A structure's own limit for the same measure "
        "overrides this.",
        parse_limits,
        "'NAME>=VALUE'",
        several="repeated",
        is_applied_later=True,
    )
    structures: Mapping[str, StructureRules] = _option(
        {},
        "Structures",
        "The structures to compare, each with its synonyms or label values, tolerance, slices and limits.",
        parse_structures,
    )
    if_absent: str | None = _choice(
        None,
        "If the reference lacks it",
        "Whether a structure that the reference has not outlined is skipped, or scored as extra if the test has it. "
        f"By default it is skipped only if the reference is a structure set. With {REWARD}, it is scored, and gets "
        "perfect scores if the test lacks it too, as in challenges. A structure's own rule overrides this.",
        {
            "": "Skip it in a structure set",
            "skip": "Skip it",
            "score": "Score it as extra",
            REWARD: "Score it as extra, or as perfect if the test lacks it too",
        },
    )
    lesion_match: float | None = _option(
        None,
        "Lesion match (Tanimoto)",
        "The lowest Tanimoto coefficient at which two lesions match, such as 0.5 for the usual panoptic quality. By "
        "default one shared voxel is enough.",
        partial(parse_number, highest=1),
        "TANIMOTO",
    )
    lesion_min_volume: float | None = _option(
        None,
        "Smallest lesion (mm³)",
        "The volume in mm³ of the smallest lesion that counts. A smaller one is neither found, missed nor extra. By "
        "default all count.",
        parse_number,
        "MM3",
    )
    lesion_dilation: int | None = _option(
        None,
        "Lesion dilation (voxels)",
        "Matches lesions as BraTS 2023 does. The reference's lesions grow by this many voxels, merge where they meet, "
        "and take all test lesions that they reach. Extra lesions of any size then count.",
        _parse_dilation,
        "VOXELS",
    )
    instances: bool = _switch(
        "Labels are instances",
        "Treats each label or segment as one lesion, and matches the lesions by their overlap instead of their "
        "numbers. Together they are compared as one structure.",
    )
    dose_points: tuple[str, ...] = _option(
        (),
        "Dose points",
        "Points of the dose-volume histogram besides the mean, D2, D95 and D0.03cc, such as D50, D2cc, V40Gy or "
        "V40Gy[cc].",
        lambda value, key: tuple(dict.fromkeys(dose_point(str(each), key).title for each in split_list(value, "[,;]"))),
        "POINT,...",
        several="commas",
    )
    miss_distance: float | str = _option(
        math.inf,
        "Miss distance (mm)",
        "The distance that a missed or extra structure is given: a number in mm, or diagonal for the diagonal of the "
        "reference's image. The default is infinity.",
        _parse_miss_distance,
        "MM|diagonal",
    )
    grid: str | None = _choice(
        None,
        "Grid",
        "The voxel grid on which two inputs with different grids are compared. By default, a single comparison uses "
        "the finer grid, and a batch the reference's. A study uses the finer grid between two humans, and the "
        "human's grid for an algorithm.",
        {"": "Default", "finer": "The finer of the two", "reference": "The reference's"},
    )
    border: str = _choice(
        "closed",
        "Image border",
        "Whether the flat end of a structure that the edge of the image cuts off counts as surface. It does by "
        "default. Choose open if the image covers only a part of the structure.",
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
        f"Compares only what lies inside a mask, or with {REFERENCE_SLICES} only the slices on which the reference "
        "is drawn. The ends that this cuts off do not count as surface.",
        _parse_within,
        "FILE",
    )
    align: str | None = _choice(
        None,
        "Alignment",
        "What to do if the headers put the two inputs in different places: physical trusts the headers, and voxels "
        "compares voxel by voxel. By default such inputs are refused.",
        {"": "Refuse if in doubt", "physical": "Physical: trust the headers", "voxels": "Voxels: ignore the headers"},
    )
    labels: LabelMap | None = _option(
        None,
        "Labels file",
        "A table that names label values, joins several into one structure, or says which reference segment goes "
        "with which test segment.",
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
    by: tuple[str, ...] = _option(
        (),
        "Split by",
        "In a batch or a study, the covariates by which the cases are split into groups, such as scanner. A number "
        "with many values, such as age, is split at its median.",
        lambda value, key: tuple(dict.fromkeys(map(str, split_list(value, "[,;]")))),
        "COLUMN,...",
        several="commas",
        is_applied_later=True,
    )
    consensus: str = _choice(
        "majority",
        "Consensus",
        "In a study, how the other humans' outlines are combined into the consensus against which each rater is "
        "scored. The default is majority.",
        {"majority": "Majority vote", "staple": "STAPLE", "none": "None"},
    )
    williams_margin: float = _option(
        0.9,
        "Williams' margin",
        "In a study, an algorithm is within human variability if the whole interval of its Williams' index lies above "
        "this. The default is 0.9.",
        partial(parse_number, highest=1),
        "INDEX",
        is_applied_later=True,
    )
    acceptable_rating: str = _option(
        "4",
        "Acceptable rating",
        "In a review, the lowest rating of an outline that counts as acceptable. The default is 4.",
        partial(parse_choice, choices=_ACCEPTABLE),
        choices=_ACCEPTABLE,
        is_applied_later=True,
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
        None,
        "Threshold",
        "For probability maps, the lowest value that belongs to the structure, such as 0.5.",
        parse_number,
        "P",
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
        "The coordinate system of mesh files that do not state theirs. The default is LPS.",
        {"": "As the file says, or else LPS", "LPS": "LPS", "RAS": "RAS"},
    )
    title: str = _option(
        "", "Title", "The heading of the report.", lambda value, key: str(value), "TEXT", is_applied_later=True
    )

    report_pictures: tuple[str, ...] = _option(
        (),
        "Pictures in the report",
        "What the report draws besides the worst comparisons: all, or the names of cases, structures, methods or "
        "raters. To draw one structure of one case, join the names with /, as in patient07/Liver.",
        lambda value, key: tuple(dict.fromkeys(map(str, split_list(value)))),
        "all|NAME",
        several="repeated",
        is_applied_later=True,
    )
    report_images: bool = _switch(
        "Images in the report",
        "Draws the image under the outlines in a report. It is off by default, so that a report can be shared.",
        is_applied_later=True,
    )

    def __post_init__(self) -> None:
        for key, option in OPTIONS.items():
            if (value := getattr(self, key)) is not option.default:
                vars(self)[key] = option.default if is_unset(value := _plain(value)) else option.parse(value, key)
        if self.instances or (self.lesion_match, self.lesion_min_volume, self.lesion_dilation) != (None,) * 3:
            self._check_instances()
            vars(self)["measures"] = tuple(dict.fromkeys([*self.measures, LESIONS]))
        if self.leading != LEADING or self.limits or self.structures or self.own_measures or self.dose_points:
            vars(self).update(with_named_measures(self))
        self.reading  # noqa: B018 (it refuses values that no reader can use)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Protocol) and self.document(Path()) == other.document(Path())

    def __repr__(self) -> str:
        return f"Protocol({', '.join(f'{key}={value!r}' for key, value in self.changes().items())})"

    @staticmethod
    def of(protocol: Any = None, **options: Any) -> "Protocol":
        """A protocol with some of its decisions replaced.

        Parameters
        ----------
        protocol
            A JSON file, the name of a built-in protocol such as "brats-2023", a dict, a `Protocol`, or None.
        **options
            Those that are not None take the place of the protocol's. One tolerance, or the slices for `within`, also
            takes the place of the structures' own.
        """
        given = {key: value for key, value in options.items() if not is_unset(value)}
        if not options.keys() <= OPTIONS.keys():
            given = with_known_keys(options, OPTIONS, "this call")
        if protocol is None:
            return Protocol(**given)
        parsed = {key: OPTIONS[key].parse(_plain(value), key) for key, value in given.items() if not is_unset(value)}
        if isinstance(protocol, Protocol):
            return _overridden(replace(protocol, **parsed), parsed) if parsed else protocol
        stored, name = stored_options(protocol, OPTIONS)
        try:
            return _overridden(Protocol(**stored | parsed), parsed)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Protocol":
        """The protocol in the JSON file `path`, or the built-in one of that name. Files in it are relative to it."""
        return Protocol.of(path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it to the JSON file `path`, with its defaults and its label table. Only a protocol is replaced."""
        target = expanded(path)
        check_is_protocol(target, OPTIONS)
        write_text(protocol_text(self.document(target.parent)), target)

    def document(self, folder: Path | None = None) -> dict[str, Any]:
        """All its options as JSON can hold them. Masks are given relative to `folder`, or else by their names."""
        return {key: _as_json(key, value, folder) for key in OPTIONS if (value := getattr(self, key)) is not None}

    def changes(self) -> dict[str, Any]:
        """Those of `document` that are not the default."""
        defaults = Protocol().document()
        return {key: value for key, value in self.document().items() if value != defaults.get(key)}

    @property
    def own_measures(self) -> list[Measure]:
        return [each for each in self.measures if isinstance(each, Measure)]

    def for_cases(self, has_image: bool, has_dose: bool) -> "Protocol":
        """With the dose measures if any case `has_dose`. Measures that no case has the volume for are refused."""
        for name, is_given, option in ((DOSE, has_dose, "dose"), (INTENSITY, has_image, "image")):
            if name in self.measures and not is_given:
                raise InputError(
                    f"The {name} measures need the {option}: give --{option} ({option}=), or leave them out."
                )
        return replace(self, measures=(*self.measures, DOSE)) if has_dose and DOSE not in self.measures else self

    def measure(self, name: str) -> Measure:
        """The one that fills the column `name`."""
        if found := [each for each in measures_for(self) if each.name == name]:
            return found[0]
        raise InputError(f"There is no column {name!r} in these rows.")

    @property
    def has_limits(self) -> bool:
        return bool(self.limits) or any(rules.limits for rules in self.structures.values())

    @cached_property
    def declared(self) -> list[Definition]:
        """The structures, as the pairing takes them."""
        return [Definition(name, rules.values, synonyms=rules.names) for name, rules in self.structures.items()]

    def limits_with(self, rules: StructureRules) -> list[Limit]:
        """Those of a structure with these `rules`. Its own limit of a measure takes the place of the general one."""
        return list({limit.measure: limit for limit in (*self.limits, *rules.limits)}.values())

    def rules_for(self, *names: str) -> StructureRules:
        """Those of the structure that has the first of these `names` as its name or as a synonym."""
        found = (self._rules_by_key.get(name_key(name)) for name in names) if self.structures else ()
        return next(filter(None, found), _NO_RULES)

    @cached_property
    def reading(self) -> ReadOptions:
        """What the readers need to know."""
        named_values = LabelMap(tuple(self.declared)).values | (self.labels.values if self.labels else frozenset())
        return ReadOptions(
            self.spacing,
            self.pixel_size,
            self.threshold,
            None,
            self.background,
            self.mesh_space,
            named_values,
            INTENSITY in self.measures or self.report_images,
            self.instances,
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
        if not (self._tolerance_by_key or self.structures):
            return self.tolerances_mm[0]
        named = (self._tolerance_by_key.get(name_key(name)) for name in pair.names)
        return next(
            each for each in (*named, self.rules_for(*pair.names).tolerance, *self.tolerances_mm) if each is not None
        )

    def rewards(self, *names: str) -> bool:
        """Whether the structure with these `names` has perfect scores where neither input has it."""
        return (self.rules_for(*names).if_absent or self.if_absent) == REWARD

    def on_reference_slices(self, pair: Pair) -> bool:
        """Whether `pair` is compared only on the slices on which the reference is drawn."""
        own = self.rules_for(*pair.names).within if self.structures else None
        return isinstance(self.within, str) if own is None else own == REFERENCE_SLICES

    def within_text(self, pair: Pair) -> str:
        """To what `pair` is restricted, for its row."""
        slices = REFERENCE_SLICES * self.on_reference_slices(pair)
        return f"{self.within_mask.source}{', ' * bool(slices)}{slices}" if self.within_mask else slices

    def check_names(self, names: Iterable[str]) -> None:
        """Refuse a tolerance for a structure that has none of these `names`, which are those of the whole run."""
        if not isinstance(self.tolerance, Mapping):
            return
        known = {name_key(name): name for name in names}
        for name in self.tolerance:
            if name_key(name) not in known:
                raise InputError(
                    f"A tolerance is given for {name!r}, but no segment has that name: use {listed(known.values())}."
                )

    @cached_property
    def _tolerance_by_key(self) -> dict[str, float]:
        named = self.tolerance if isinstance(self.tolerance, Mapping) else {}
        return {name_key(name): tolerance for name, tolerance in named.items()}

    @cached_property
    def _rules_by_key(self) -> dict[str, StructureRules]:
        return {name_key(each): rules for name, rules in self.structures.items() for each in (name, *rules.names)}

    def _check_instances(self) -> None:
        if self.instances and self.lesion_dilation is not None:
            raise InputError(
                "instances= makes each label one lesion, but lesion_dilation= merges lesions: use only one of the two."
            )
        if self.instances and self.labels and self.labels.ignored is None and not self.structures:
            raise InputError(
                "With instances=, label numbers mean nothing, so labels= cannot name or pair them: leave it out, and "
                "give structures if only some of the labels are instances."
            )

    def _mask(self, source: object, role: str) -> Segmentation:
        if isinstance(source, Path) and source.name == _IN_MEMORY:
            raise InputError(
                "The protocol used a mask that was not a file, and so could not be saved with it: give it again as "
                "region= or within=."
            )
        return read_segmentation(source, self.reading.for_region(), role)


OPTIONS: dict[str, Option] = {each.name: each.metadata["option"] for each in fields(Protocol)}


def documents_options(function: Documented) -> Documented:
    """Adds the options to the docstring of `function`, so that `help` lists them."""
    lines = ["Other Parameters", "----------------"]
    for name, option in OPTIONS.items():
        choices = f" One of {', '.join(filter(None, option.choices))}." * (
            bool(option.choices) and option.default is not False
        )
        lines += [name, f"    {option.help}{choices}"]
    function.__doc__ = "\n".join([inspect.cleandoc(function.__doc__ or ""), "", *lines])
    return function


documents_options(Protocol)


def _overridden(protocol: Protocol, given: Mapping[str, Any]) -> Protocol:
    """An option that is given beside a protocol applies to all its structures."""
    general = {
        "tolerance": not isinstance(given.get("tolerance"), Mapping),
        "within": isinstance(given.get("within"), str | None),
    }
    cleared: dict[str, Any] = {key: None for key, applies in general.items() if applies and key in given}
    if not cleared or "structures" in given:
        return protocol
    return replace(
        protocol, structures={name: replace(rules, **cleared) for name, rules in protocol.structures.items()}
    )


def _as_json(key: str, value: Any, folder: Path | None) -> Any:
    if key == "limits":
        return limits_document(value)
    if isinstance(value, LabelMap | StructureRules):
        value = value.document()
    if isinstance(value, Mapping):
        return {name: _as_json("", each, folder) for name, each in value.items()}
    if isinstance(value, tuple | list):
        return [_as_json("", each, folder) for each in value]
    if isinstance(value, Path):
        return (folder and relative_path(value, folder)) or value.name
    if isinstance(value, Measure):
        return value.name
    if isinstance(value, str | int | float | None):
        return "inf" if value == math.inf else value
    return _IN_MEMORY


def _plain(value: Any) -> Any:
    """A NumPy scalar as the Python value that it stands for."""
    return value.item() if isinstance(value, np.generic | np.ndarray) and not value.ndim else value
