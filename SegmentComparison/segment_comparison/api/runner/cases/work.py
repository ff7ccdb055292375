"""The tasks of one case, which end in its record for the journal.

Each file is read once, so a case is paired before the whole run's structures are known. Its record holds a digest
of each pairing, which shows afterwards whether the case has to be computed again.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

from segment_comparison.api.runner.cases.loading import Failure, Known, LoadedCase, Recipe, load_case, read_item
from segment_comparison.api.runner.cases.voting import FEWEST_VOTERS, against_consensus, consensus_of, voters_of
from segment_comparison.api.runner.resume.journal import Record
from segment_comparison.api.runner.workers.pool import stop_if_cancelled
from segment_comparison.api.runner.workers.schedule import Job, Task, run_inline
from segment_comparison.cohort.design import CaseDesign
from segment_comparison.errors import InputError
from segment_comparison.geometry.segmentation import Pair, Segmentation
from segment_comparison.inputs.cases import Item
from segment_comparison.inputs.pairing import Entry, Listing, MappingNeededError, Run
from segment_comparison.measures.catalogue import Measure, Value, measures_for
from segment_comparison.measures.comparison import Comparison
from segment_comparison.measures.conventions import CONVENTIONS
from segment_comparison.measures.settings import REFERENCE_SLICES
from segment_comparison.paths import resolved

T = TypeVar("T")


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
    except Exception:
        record = yield from _piece_by_piece(design, recipe, known)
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


def without_fatal_inputs(design: CaseDesign, record: Record) -> CaseDesign:
    """Reports and viewers read a case again, in the caller's process, which these inputs would end."""
    if not (fatal := record.get("fatal")):
        return design
    items = [replace(item, problem=fatal.get(number, item.problem)) for number, item in enumerate(design.items)]
    return replace(design, items=items)


def _without_places(message: str, paths: Sequence[str | Path]) -> str:
    """Of a path, only the file's name is kept, as folders may be named after patients."""
    folders = {Path(each).parent for path in paths for each in (path, resolved(Path(path)))}
    for folder in sorted((each for each in folders if each.name), key=lambda each: (-len(str(each)), each)):
        message = message.replace(f"{folder}{os.sep}", "").replace(str(folder), "its folder")
    return " ".join(message.split()).encode(errors="replace").decode()


def _whole_case(design: CaseDesign, recipe: Recipe, known: Known | Run) -> Record:
    return run_inline(_stages(design, recipe, known, 1))


def _stages(design: CaseDesign, recipe: Recipe, known: Known | Run, parts: int) -> Job[Record]:
    inputs = yield [Task(partial(read_item, item, recipe.reading), 1) for item in design.items]
    (loaded,) = yield [Task(partial(_prepared, _without_sources(design), recipe, inputs, known), 0)]
    size = -(-len(design.pairs) // parts)
    chunks = [design.pairs[start : start + size] for start in range(0, len(design.pairs), size)]
    *scored, against_others, grids = yield [
        *(Task(partial(_score_pairs, loaded, chunk), len(chunk)) for chunk in chunks),
        Task(partial(_score_raters, loaded, _raters(loaded)), 0),
        Task(partial(_describe_grids, loaded), 0),
    ]
    return _record(loaded, grids, [outcome for chunk in scored for outcome in chunk], against_others)


def _piece_by_piece(design: CaseDesign, recipe: Recipe, known: Known | Run) -> Job[Record]:
    """After a task has failed as a whole, as in a crash: only the input or the pair that is to blame fails again."""
    inputs, fatal, bare = [], {}, _without_sources(design)
    for number, item in enumerate(design.items):
        try:
            inputs.append((yield from _alone(_read_and_load, bare, recipe, known, number, item)))
        except Exception as error:
            name = item.path.name if item.path else "The input"
            fatal[number] = f"{name} could not be read ({_cause(error)}): check it, or export it again."
            inputs.append(read_item(replace(item, problem=fatal[number]), recipe.reading))
    try:
        loaded = yield from _alone(_prepared, bare, recipe, inputs, known)
        grids = yield from _alone(_describe_grids, loaded)
    except Exception as error:
        failure = Failure.of(error, may_pass=True)
        fatal = dict.fromkeys(range(len(inputs)), failure.reason)
        failed = [_failed(failure) for _ in design.pairs]
        return {"listings": [None] * len(inputs), "pairs": failed, "consensus": [], "fatal": fatal}
    pairs = yield from _in_halves(_score_pairs, loaded, design.pairs)
    against_others = yield from _in_halves(_score_raters, loaded, _raters(loaded))
    return _record(loaded, grids, pairs, against_others) | ({"fatal": fatal} if fatal else {})


def _alone(function: Callable[..., T], *arguments: Any) -> Job[T]:
    """Its steps were counted at the first attempt."""
    results: list[T] = yield [Task(partial(function, *arguments), 0)]
    return results[0]


def _in_halves(score: Callable[..., list[Record]], loaded: LoadedCase, parts: Sequence[Any]) -> Job[list[Record]]:
    try:
        return (yield from _alone(score, loaded, parts))
    except Exception as error:
        if len(parts) < 2:
            reason = f"The comparison could not be computed ({_cause(error)}): check its inputs, or use fewer workers."
            return score(loaded, parts, Failure(reason, may_pass=True))
    first = yield from _in_halves(score, loaded, parts[: len(parts) // 2])
    return first + (yield from _in_halves(score, loaded, parts[len(parts) // 2 :]))


def _cause(error: Exception) -> str:
    # Dask's own words for a crash name the worker's address.
    if type(error).__name__ in ("ChildProcessError", "KilledWorker", "MemoryError"):
        return "a library crashed on it, or memory ran out"
    return type(error).__name__


def _read_and_load(
    design: CaseDesign, recipe: Recipe, known: Known | Run, number: int, item: Item
) -> Segmentation | Failure:
    """Loading it without the other inputs shows whether it is this one that cannot be put on a grid."""
    inputs: list[Segmentation | Failure] = [Failure("")] * len(design.items)
    inputs[number] = read_item(item, recipe.reading)
    with suppress(InputError):
        _prepared(design, recipe, inputs, known)
    return inputs[number]


def _without_sources(design: CaseDesign) -> CaseDesign:
    """Once they are read, the inputs stand for the sources, which may be large arrays."""
    return replace(design, items=[replace(item, source=None) for item in design.items])


def _raters(loaded: LoadedCase) -> list[str]:
    return list(dict.fromkeys(item.side for item in loaded.design.items)) if loaded.recipe.consensus else []


def _record(loaded: LoadedCase, grids: list[Record], pairs: list[Record], against_others: list[Record]) -> Record:
    listings = map(loaded.listings.get, range(len(loaded.inputs)))
    return {
        "listings": [each and [each.source, each.entries] for each in listings],
        "grids": grids,
        "pairs": pairs,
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


def _score_pairs(loaded: LoadedCase, pairs: Sequence[tuple[int, int]], failure: Failure | None = None) -> list[Record]:
    """With a `failure`, nothing is computed, and it is the outcome."""
    measures = measures_for(loaded.recipe.settings)
    outcomes = []
    for first, second in pairs:
        stop_if_cancelled()
        causes = (loaded.inputs[first], loaded.inputs[second], failure)
        outcome: Record | None = next((_failed(each) for each in causes if isinstance(each, Failure)), None)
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


def _score_raters(loaded: LoadedCase, raters: Sequence[str], failure: Failure | None = None) -> list[Record]:
    """Every run of each rater against the consensus of the other humans whose input could be read."""
    measures, design = measures_for(loaded.recipe.settings), loaded.design
    outcomes = []
    for rater in raters:
        others: dict[int, Segmentation] = {}
        for number in (number for number, item in enumerate(design.items) if item.side == rater):
            if len(voters_of(design, rater)) < FEWEST_VOTERS:
                continue
            stop_if_cancelled()
            if failure:
                outcomes.append({"item": number, "voters": 0} | _failed(failure))
                continue
            try:
                loaded.segmentation(number)
                grid = loaded.grid_of.get(number, -1)
                voters = [voter for voter in voters_of(design, rater) if loaded.grid_of.get(voter) == grid]
                if grid not in others:
                    others[grid] = consensus_of(loaded, voters, loaded.recipe.consensus or "", keeps_contours=True)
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
