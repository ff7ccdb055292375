"""One case of a run: its inputs read, on one grid, and paired by the structures known so far."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from segment_comparison.api.options import Options, read_options, selected_segments, settings_from
from segment_comparison.api.runner.names.matching import Matcher
from segment_comparison.cohort.design import CaseDesign, Design
from segment_comparison.errors import InputError
from segment_comparison.geometry.segmentation import Pair, Segment, Segmentation
from segment_comparison.inputs.cases import REFERENCE, Item, located
from segment_comparison.inputs.colours import label_title
from segment_comparison.inputs.pairing import (
    LabelMap,
    Listing,
    MappingNeededError,
    Run,
    describe,
    ignored_by,
    pair_segments,
    read_label_map,
    refusal_with_guess,
    structures_of,
    survey,
    with_ignored,
)
from segment_comparison.inputs.read_options import ReadOptions
from segment_comparison.inputs.sources import read_segmentation
from segment_comparison.inputs.structures.listing import number_in
from segment_comparison.measures.case import Case
from segment_comparison.measures.settings import Settings
from segment_comparison.names import name_key

NOT_ANNOTATED = "Marked as not annotated, so it is not scored."

Known = Mapping[str, Sequence[Listing]]
"""By side, what is known of the inputs' segments."""


@dataclass(frozen=True)
class Recipe:
    """Everything but a case's own inputs that shapes its numbers."""

    settings: Settings
    reading: ReadOptions
    label_map: LabelMap | None
    segments: Sequence[str | int] | None
    is_study: bool
    consensus: str | None

    @staticmethod
    def of(design: Design, options: Options, consensus: str | None = None) -> "Recipe":
        settings, reading = settings_from(options), read_options(options)
        label_map, segments = read_label_map(options.get("labels")), selected_segments(options)
        reading = replace(reading, image=located(reading.image))
        recipe = Recipe(settings, reading, label_map, segments, design.is_study, consensus)
        recipe.survey({side: [] for side in design.sides}, complete=False)  # refuses labels that cannot apply
        return recipe

    def survey(self, known: Known, complete: bool) -> Run:
        return survey(list(known.values()), self.label_map, self.segments, symmetric=self.is_study, complete=complete)


@dataclass(frozen=True)
class Failure:
    reason: str
    may_pass: bool = False
    """The cause may be gone next time though no input has changed, so a resumed run tries again."""

    @staticmethod
    def of(error: Exception, may_pass: bool = False) -> "Failure":
        if isinstance(error, InputError):
            return Failure(str(error), may_pass)
        return Failure(f"The case could not be computed ({type(error).__name__}: {error}): run it again.", True)


@dataclass(frozen=True, eq=False)
class LoadedCase:
    design: CaseDesign
    recipe: Recipe
    inputs: Sequence[Segmentation | Failure]
    listings: Mapping[int, Listing]
    run: Run
    matcher: Matcher
    grids: list[Case] = field(default_factory=list)
    """One, unless some inputs cannot be aligned with others."""
    grid_of: dict[int, int] = field(default_factory=dict)
    _structures: dict[int, dict[str, Segment]] = field(default_factory=dict)

    def segmentation(self, number: int) -> Segmentation:
        found = self.inputs[number]
        if isinstance(found, Failure):
            raise InputError(found.reason)
        return found

    def grid(self, numbers: Sequence[int]) -> Case:
        """The grid that these inputs share. `InputError` says why, if they share none."""
        inputs = [self.segmentation(number) for number in numbers]
        shared = {self.grid_of.get(number) for number in numbers}
        if len(shared) > 1 or None in shared:
            Case(inputs, self.recipe.settings)
            sources = " and ".join(each.source for each in inputs[:2])
            raise InputError(f"{sources} do not fit on one grid with the case's other inputs: check their geometry.")
        return self.grids[self.grid_of[numbers[0]]]

    def pairs(self, first: int, second: int) -> list[Pair]:
        """Those with a segment, in an order that does not depend on the other cases."""
        matches, _, refusal = self.matcher(self.listings[first], self.listings[second])
        inputs, items = [self.segmentation(first), self.segmentation(second)], self.design.items
        if refusal:
            raise refusal_with_guess(*inputs) if isinstance(refusal, MappingNeededError) else refusal
        if self.design.is_study or not any(each.reference[1:] or each.test[1:] for each in matches):
            plain = (
                Pair(name, self._segment(first, name, a), self._segment(second, name, b), unpaired, notes)
                for name, a, b, unpaired, notes in matches
            )
            pairs = with_ignored(plain, self.ignored(first), self.ignored(second))
        else:
            pairs = pair_segments(inputs[0], inputs[1], run=self.run)
        skipped = not_annotated(self.run, items[first], items[second])
        return [
            replace(pair, unpaired=True, notes=(NOT_ANNOTATED,)) if skipped and name_key(pair.name) in skipped else pair
            for pair in sorted(pairs, key=lambda pair: pair.name)
            if pair.reference or pair.test
        ]

    def ignored(self, number: int) -> Segment | None:
        """What a reference or a human rater marks as not annotated. A method's mark is only background."""
        item = self.design.items[number]
        may_ignore = not item.is_algorithm if self.design.is_study else item.side == REFERENCE
        return ignored_by(self.segmentation(number), self.listings[number], self.run) if may_ignore else None

    def prepare(self) -> None:
        """Do once what all the comparisons between raters share."""
        for position, grid in enumerate(self.grids):
            segments: dict[str, list[tuple[Segment, Segmentation]]] = {}
            for number in (number for number, own in self.grid_of.items() if own == position):
                for name, segment in self.structures(number).items():
                    segments.setdefault(name, []).append((segment, self.segmentation(number)))
            for name in sorted(segments):
                grid.prepare(segments[name])

    def structures(self, number: int) -> dict[str, Segment]:
        """A rater's segments by the run's names. They travel with the case, so that a union is made only once."""
        if number not in self._structures:
            self._structures[number] = structures_of(self.segmentation(number), self.run)
        return self._structures[number]

    def _segment(self, number: int, name: str, members: tuple[int, ...]) -> Segment | None:
        if len(members) > 1:
            return self.structures(number).get(name)
        return self.segmentation(number).segments[members[0]] if members else None


def not_annotated(run: Run, *items: Item) -> set[str]:
    return {key for item in items for name in item.not_annotated for key in meant_names(name, run)}


def meant_names(name: str, run: Run) -> set[str]:
    """As keys: the name itself and, for a label value, what the run's label tables call it."""
    if (value := number_in(name)) is None:
        return {name_key(name)}
    named = [table.by_value[value].name for table in run.tables if value in table.by_value]
    return set(map(name_key, (name, label_title(value), *named)))


def read_item(item: Item, reading: ReadOptions) -> Segmentation | Failure:
    owner = item.side + (f", run {item.run}" if item.run not in ("", "1") else "") or "reference"
    if item.problem:
        return Failure(item.problem if item.source is None else f"{owner}: {item.problem}")
    try:
        segmentation = read_segmentation(item.source, reading, f"The input for {item.case}")
    except Exception as error:
        return Failure(f"{owner}: {Failure.of(error).reason}", may_pass=True)
    # The files of one case often have the same name.
    return replace(segmentation, source=f"{segmentation.source} ({owner})", identity=item.identity)


def load_case(
    design: CaseDesign, recipe: Recipe, inputs: Sequence[Segmentation | Failure], known: Known | Run
) -> LoadedCase:
    readable = {number: each for number, each in enumerate(inputs) if isinstance(each, Segmentation)}
    listings = {number: describe(each) for number, each in readable.items()}
    if not isinstance(known, Run):
        so_far = {side: list(own) for side, own in known.items()}
        for number, listing in listings.items():
            so_far[design.items[number].side].append(listing)
        known = recipe.survey(so_far, complete=False)
    loaded = LoadedCase(design, recipe, inputs, listings, known, Matcher(known))
    for numbers, grid in _aligned_groups(readable, recipe.settings):
        loaded.grid_of.update(dict.fromkeys(numbers, len(loaded.grids)))
        loaded.grids.append(grid)
    return loaded


def _aligned_groups(inputs: Mapping[int, Segmentation], settings: Settings) -> list[tuple[list[int], Case]]:
    """All inputs together or, so that one lost header does not fail the others, those that fit together."""

    def aligned(numbers: list[int]) -> tuple[list[int], Case] | None:
        try:
            return numbers, Case([inputs[number] for number in numbers], settings)
        except InputError:
            return None

    if everything := inputs and aligned(list(inputs)):
        return [everything]
    groups: list[tuple[list[int], Case]] = []
    for number in inputs:
        for position, (members, _) in enumerate(groups):
            if grown := aligned([*members, number]):
                groups[position] = grown
                break
        else:
            groups += filter(None, [aligned([number])])
    return groups
