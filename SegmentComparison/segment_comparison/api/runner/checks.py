"""Mistakes in a run as a whole, as opposed to those that fail one case."""

import difflib
import logging

from segment_comparison.api.runner.case import Recipe
from segment_comparison.cohort.design import Design
from segment_comparison.errors import InputError
from segment_comparison.inputs.pairing import Run
from segment_comparison.names import listed, name_key

_log = logging.getLogger("segment_comparison")


def check_files(design: Design) -> None:
    problems = [item.problem for item in design.items if item.problem]
    if not any(not case.items[a].problem and not case.items[b].problem for case in design.cases for a, b in case.pairs):
        raise InputError(f"No case can be compared. {problems[0]}")
    if problems:
        _log.warning("%d of %d inputs will give error rows. %s", len(problems), len(design.items), problems[0])


def check_not_annotated(design: Design, structures: Run, recipe: Recipe) -> list[str]:
    """A mistyped name would leave the structure scored as a miss."""
    known = {name_key(name): name for name in structures.names}
    unknown = {name: item for item in design.items for name in item.not_annotated if name_key(name) not in known}
    if not unknown:
        return []
    for name, item in unknown.items():
        # With segments=, a similar name such as kidney_left may well be another structure that was not asked for.
        if recipe.segments is None and (near := difflib.get_close_matches(name_key(name), known, 1, 0.8)):
            raise InputError(
                f"The case {item.case} has {name!r} as not annotated, but no input has that structure: "
                f"write {known[near[0]]!r}, or remove it."
            )
    return [f"Marked as not annotated, but not among the structures compared: {listed(unknown)}."]
