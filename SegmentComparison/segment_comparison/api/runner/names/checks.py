"""Names in the options or the manifest that no input has, and inputs that share no names."""

import difflib
import logging
from collections.abc import Mapping

from segment_comparison.api.runner.cases.loading import Known, Recipe, meant_names
from segment_comparison.api.runner.cases.work import listings_of
from segment_comparison.api.runner.resume.journal import Record
from segment_comparison.cohort.checkpoints import Checkpoint, checking
from segment_comparison.cohort.design import Design
from segment_comparison.errors import InputError
from segment_comparison.inputs.pairing import Listing, Run
from segment_comparison.inputs.structures.listing import number_in
from segment_comparison.names import listed, name_key

TRIAL_CASES = 5
_MOST_NAMES = 8

_log = logging.getLogger("segment_comparison")


def known_from(design: Design, records: Mapping[str, Record]) -> dict[str, list[Listing]]:
    known: dict[str, list[Listing]] = {side: [] for side in design.sides}
    for case in (case for case in design.cases if case.name in records):
        for item, listing in zip(case.items, listings_of(case, records[case.name]), strict=True):
            known[item.side] += [listing] if listing else []
    return known


def settled(design: Design, recipe: Recipe, known: Known) -> tuple[Run, list[str]]:
    """The structures, if these are all the inputs, and notes on the run. `InputError` names a mistake."""
    run = recipe.survey(known, complete=True)
    sides = [(each, not number) for number, side in enumerate(known.values()) for each in side]
    # A label table's name is no mistake, even if no case has that label.
    names = dict.fromkeys([*run.names, *(part.title for each in sides for part in run.parts(*each))])
    recipe.settings.check_structures([*names, *(entry.title for each, _ in sides for entry in each.entries)])
    return run, _check_not_annotated(design, run, {name_key(name): name for name in names})


class EarlyCheck:
    """Stops a long run at its first case for a mistake that would otherwise show at its end.

    A name that the first cases lack may come later, so the headers of the other inputs decide. Where only their
    voxels would tell, the run goes on, with a warning.
    """

    def __init__(self, design: Design, recipe: Recipe, checkpoint: Checkpoint) -> None:
        self._design, self._recipe, self._checkpoint = design, recipe, checkpoint
        self._due_at = [1, TRIAL_CASES] if len(design.cases) > TRIAL_CASES else []

    def see(self, records: Mapping[str, Record]) -> None:
        first = [records.get(case.name) for case in self._design.cases[:TRIAL_CASES]]
        if all(each and all(outcome.get("needs_labels") for outcome in each["pairs"]) for each in first):
            raise InputError(records[self._design.cases[0].name]["pairs"][0]["error"])
        if self._due_at and len(records) >= self._due_at[0]:
            self._due_at = [count for count in self._due_at if count > len(records)]
            known = known_from(self._design, records)
            if any(known.values()) and self._doubt(known, may_be_more_names=True, may_be_more_values=True):
                self._look_ahead(known, records)

    def _look_ahead(self, known: dict[str, list[Listing]], records: Mapping[str, Record]) -> None:
        from segment_comparison.inputs.preview import preview

        waiting = [item for item in self._design.items if item.case not in records and not item.problem]
        listings = [preview(item) for item in checking(waiting, self._checkpoint)]
        for item, listing in zip(waiting, listings, strict=True):
            known[item.side] += [listing] if listing else []
        doubt = self._doubt(known, None in listings, any(each and not each.entries for each in listings))
        if not doubt:
            self._due_at = []
        elif not self._due_at:
            _log.warning("After %d of %d cases: %s", len(records), len(self._design.cases), doubt)

    def _doubt(self, known: Known, may_be_more_names: bool, may_be_more_values: bool) -> str:
        """What looks wrong, if the inputs to come could still make it right. Otherwise it is raised."""
        try:
            structures = settled(self._design, self._recipe, known)[0].structures.values()
        except InputError as error:
            if may_be_more_names or (may_be_more_values and self._asks_for_a_value()):
                return str(error)
            raise
        lone = [each for each in structures if not each.is_shared]
        if lone and len(lone) == len(structures):
            names = listed((each.name for each in lone), 2 * _MOST_NAMES)
            message = f"No structure has the same name on two sides ({names}): pair them with --labels, or rename them."
            if may_be_more_names or may_be_more_values:
                return message
            raise InputError(message)
        alike = listed(
            (f"{each.name} (near {each.near_matches[0]})" for each in lone if each.near_matches), _MOST_NAMES
        )
        return alike and f"Not scored, as only one side has the name: {alike}. Pair them with --labels."

    def _asks_for_a_value(self) -> bool:
        tolerance = self._recipe.settings.tolerance
        asked = [*(self._recipe.segments or ()), *(tolerance if isinstance(tolerance, Mapping) else ())]
        return any(number_in(str(each)) is not None for each in asked)


def _check_not_annotated(design: Design, run: Run, known: Mapping[str, str]) -> list[str]:
    """A mistyped name would leave the structure scored as a miss."""
    cases = {name: item.case for item in design.items for name in item.not_annotated}
    unknown = {name: case for name, case in cases.items() if not meant_names(name, run) & known.keys()}
    for name, case in unknown.items():
        if number_in(name) is None and (near := difflib.get_close_matches(name_key(name), known, 1, 0.8)):
            raise InputError(
                f"The case {case} has {name!r} as not annotated, but no input has that structure: "
                f"write {known[near[0]]!r}, or remove it."
            )
    return [f"Marked as not annotated, but no input has such a structure: {listed(unknown)}."] if unknown else []
