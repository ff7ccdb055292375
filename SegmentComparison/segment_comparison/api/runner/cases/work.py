"""The tasks of one case, which end in its record for the journal.

Each file is read once, so a case is paired before the whole run's structures are known. Its record holds a digest
of each pairing, which shows afterwards whether the case has to be computed again.
"""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from segment_comparison.api.runner.cases.loading import Failure, Known, LoadedCase, Recipe, load_case, read_item
from segment_comparison.api.runner.cases.voting import FEWEST_VOTERS, against_consensus, consensus_of, voters_of
from segment_comparison.api.runner.resume.journal import Record
from segment_comparison.api.runner.workers.schedule import Job, Task, run_inline
from segment_comparison.cohort.design import CaseDesign
from segment_comparison.geometry.segmentation import Pair, Segmentation
from segment_comparison.inputs.pairing import Entry, Listing, MappingNeededError, Run
from segment_comparison.measures.catalogue import Measure, Value, measures_for
from segment_comparison.measures.comparison import Comparison
from segment_comparison.measures.conventions import CONVENTIONS
from segment_comparison.measures.settings import REFERENCE_SLICES


def steps_of(design: CaseDesign) -> int:
    return len(design.items) + len(design.pairs)


def case_job(design: CaseDesign, recipe: Recipe, known: Known | Run, parts: int) -> Job[Record]:
    """With several `parts`, the case is spread over the workers. Otherwise it is one task."""
    record: Record
    try:
        if parts > 1:
            record = yield from _stages(design, recipe, known, parts)
        else:
            (record,) = yield [Task(partial(_whole_case, design, recipe, known), steps_of(design))]
    except Exception as error:
        failed = [_failed(Failure.of(error, may_pass=True)) for _ in design.pairs]
        record = {"listings": [None] * len(design.items), "pairs": failed, "consensus": []}
    paths = [path for path in (*(item.path for item in design.items), recipe.reading.image) if path]
    shortened = cache(partial(_without_places, paths=paths))
    for outcome in (*record["pairs"], *record["consensus"]):
        if "error" in outcome:
            outcome["error"] = shortened(outcome["error"])
    return record


def listings_of(design: CaseDesign, record: Record) -> list[Listing | None]:
    """A record holds no path, so the design says where each input lies."""
    return [
        each and Listing(each[0], tuple(Entry(*entry) for entry in each[1]), item.identity)
        for item, each in zip(design.items, record["listings"], strict=True)
    ]


def _without_places(message: str, paths: Sequence[str | Path]) -> str:
    """Of a path, only the file's name is kept, as folders may be named after patients."""
    folders = {Path(each).parent for path in paths for each in (path, os.path.realpath(path))}
    for folder in sorted((each for each in folders if each.name), key=lambda each: (-len(str(each)), each)):
        message = message.replace(f"{folder}{os.sep}", "").replace(str(folder), "its folder")
    return " ".join(message.split()).encode(errors="replace").decode()


def _whole_case(design: CaseDesign, recipe: Recipe, known: Known | Run) -> Record:
    return run_inline(_stages(design, recipe, known, 1))


def _stages(design: CaseDesign, recipe: Recipe, known: Known | Run, parts: int) -> Job[Record]:
    inputs = yield [Task(partial(read_item, item, recipe.reading), 1) for item in design.items]
    # From here on, the inputs stand for the sources, which may be large arrays.
    design = replace(design, items=[replace(item, source=None) for item in design.items])
    (loaded,) = yield [Task(partial(_prepared, design, recipe, inputs, known), 0)]
    listings = map(loaded.listings.get, range(len(inputs)))
    size = -(-len(design.pairs) // parts)
    chunks = [design.pairs[start : start + size] for start in range(0, len(design.pairs), size)]
    raters = list(dict.fromkeys(item.side for item in design.items)) if recipe.consensus else []
    *scored, against_others, grids = yield [
        *(Task(partial(_score_pairs, loaded, chunk), len(chunk)) for chunk in chunks),
        Task(partial(_score_raters, loaded, raters), 0),
        Task(partial(_describe_grids, loaded), 0),
    ]
    return {
        "listings": [each and [each.source, each.entries] for each in listings],
        "grids": grids,
        "pairs": [outcome for chunk in scored for outcome in chunk],
        "consensus": against_others,
    }


def _prepared(
    design: CaseDesign, recipe: Recipe, inputs: Sequence[Segmentation | Failure], known: Known | Run
) -> LoadedCase:
    loaded = load_case(design, recipe, inputs, known)
    uses_centres = any(each.surface == "centres" for each in recipe.settings.conventions or [CONVENTIONS["standard"]])
    if design.is_study and uses_centres and recipe.settings.within != REFERENCE_SLICES:
        loaded.prepare()
    return loaded


def _score_pairs(loaded: LoadedCase, pairs: Sequence[tuple[int, int]]) -> list[Record]:
    measures = measures_for(loaded.recipe.settings)
    outcomes = []
    for first, second in pairs:
        outcome: Record | None = next(
            (_failed(each) for number in (first, second) if isinstance(each := loaded.inputs[number], Failure)), None
        )
        try:
            if outcome is None:
                inputs = loaded.segmentation(first), loaded.segmentation(second)
                comparisons = loaded.grid((first, second)).compare(*inputs, loaded.pairs(first, second))
                outcome = {"grid": loaded.grid_of[first], "rows": _values(comparisons, measures)}
        except Exception as error:
            outcome = _failed(Failure.of(error)) | {"needs_labels": isinstance(error, MappingNeededError)}
        if (a := loaded.listings.get(first)) and (b := loaded.listings.get(second)):
            outcome["matches"] = loaded.matcher(a, b).digest
        outcomes.append(outcome)
    return outcomes


def _score_raters(loaded: LoadedCase, raters: Sequence[str]) -> list[Record]:
    """Every run of each rater against the consensus of the other humans whose input could be read."""
    measures, design = measures_for(loaded.recipe.settings), loaded.design
    outcomes = []
    for rater in raters:
        others: dict[int, Segmentation] = {}
        for number in (number for number, item in enumerate(design.items) if item.side == rater):
            if len(voters_of(design, rater)) < FEWEST_VOTERS:
                continue
            try:
                loaded.segmentation(number)
                grid = loaded.grid_of.get(number, -1)
                voters = [voter for voter in voters_of(design, rater) if loaded.grid_of.get(voter) == grid]
                if grid not in others:
                    others[grid] = consensus_of(loaded, voters, loaded.recipe.consensus or "")
                rows = _values(against_consensus(loaded, others[grid], voters, number), measures)
                outcomes.append({"item": number, "voters": len(voters), "grid": grid, "rows": rows})
            except Exception as error:
                outcomes.append({"item": number, "voters": 0} | _failed(Failure.of(error)))
    return outcomes


def _describe_grids(loaded: LoadedCase) -> list[Record]:
    """With the rows of a structure that neither input has, as a later case may bring a new structure."""
    measures = measures_for(loaded.recipe.settings)
    described = []
    for position, case in enumerate(loaded.grids):
        member = loaded.segmentation(next(number for number, grid in loaded.grid_of.items() if grid == position))
        absent = _values(case.compare(member, member, [Pair("", None, None)]), measures)
        space = "3D" if case.frame.flat_axis is None else "2D"
        described.append({"space": space, "calibrated": case.frame.calibrated, "absent": absent})
    return described


def _values(comparisons: Sequence[Comparison], measures: list[Measure]) -> list[list[Value]]:
    return [[measure.value(comparison) for measure in measures] for comparison in comparisons]


def _failed(failure: Failure) -> Record:
    return {"error": failure.reason, "may_pass": failure.may_pass}
