"""From a design to its rows: resume, compute, settle the structures' names, and compute what that changes."""

import difflib
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path

from segment_comparison.api.runner.case import Known, Recipe
from segment_comparison.api.runner.fingerprint import fingerprint
from segment_comparison.api.runner.journal import Journal, Record
from segment_comparison.api.runner.pool import Pool
from segment_comparison.api.runner.rows import RowMaker
from segment_comparison.api.runner.schedule import POLL_S, Job, run_jobs
from segment_comparison.api.runner.work import case_job, listings_of, matches_of, steps_of
from segment_comparison.cohort.design import CaseDesign, Design, check_comparisons
from segment_comparison.errors import InputError
from segment_comparison.inputs.pairing import Listing, Match, Run
from segment_comparison.measures.catalogue import Column, Row, measures_for
from segment_comparison.names import listed, name_key
from segment_comparison.progress import Progress
from segment_comparison.version import __version__

_TASKS_PER_WORKER = 4
_TRIAL_CASES = 5
_log = logging.getLogger("segment_comparison")


@dataclass(frozen=True, eq=False)
class Finished:
    design: Design
    recipe: Recipe
    structures: Run
    measures: Sequence[Column]
    calibrated: bool
    rows: list[Row]
    rater_rows: list[Row]
    fingerprints: dict[str, str]
    notes: list[str]
    resumed_cases: int


class Runner:
    def __init__(self, design: Design, recipe: Recipe, out: Path | None) -> None:
        _check_files(design)
        self._design, self._recipe = design, recipe
        self._fingerprints = dict(
            zip((case.name for case in design.cases), fingerprints(design.cases, recipe), strict=True)
        )
        self._journal = Journal(out) if out else None
        self._records = self._journal.resume(self._fingerprints) if self._journal else {}
        self._resumed = set(self._records)
        self._vocabulary = _Vocabulary(design)
        self._done = self._total = self._row_count = 0
        for case in design.cases:
            self._total += steps_of(case)
            if case.name in self._records:
                self._done += steps_of(case)
                self._vocabulary.learn(case, self._records[case.name])

    def run(self, executor: Executor, workers: int, progress: Progress) -> Finished:
        def advance(steps: int) -> None:
            self._done += steps
            if isinstance(executor, Pool):
                executor.adapt(self._done, self._total)
            progress(self._done, self._total)

        def compute(cases: Sequence[CaseDesign], structures: Run | None) -> None:
            # Whole cases are the cheapest to hand out, but a few would leave cores idle.
            parts = _TASKS_PER_WORKER * workers if len(cases) < _TASKS_PER_WORKER * workers else 1
            jobs = (self._job(case, structures or self._vocabulary.known(), parts) for case in cases)
            for case, record in run_jobs(jobs, executor, 2 * workers, advance):
                self._keep(case, record)

        advance(0)
        compute([case for case in self._design.cases if case.name not in self._records], None)
        while True:
            structures = self._recipe.survey(self._all_listings(), complete=True)
            self._recipe.settings.check_structures(structures.names)
            notes = _check_not_annotated(self._design, structures, self._recipe)
            matches = {case.name: self._matches(case, structures) for case in _reporting(self._design.cases, advance)}
            outdated = [case for case in self._design.cases if matches[case.name] is None]
            if not outdated:
                break
            self._total += sum(map(steps_of, outdated))
            compute(outdated, structures)
        maker, rows, rater_rows = RowMaker(self._recipe, self._records), [], []
        for case in _reporting(self._design.cases, advance):
            rows += maker.of_pairs(case, matches[case.name] or [])
            rater_rows += maker.of_raters(case)
            check_comparisons(len(rows))
        if all(row["status"] == "error" for row in rows):
            raise InputError(f"No case could be compared. In {rows[0]['case']}: {rows[0]['notes']}")
        if self._journal:
            records = (self._records[case.name] for case in self._design.cases)
            self._journal.rewrite(filter(_is_final, records))
        progress(self._total, self._total)
        return Finished(
            self._design,
            self._recipe,
            structures,
            maker.columns,
            maker.calibrated,
            rows,
            rater_rows,
            self._fingerprints,
            [*self._design.notes, *notes],
            len(self._resumed),
        )

    def _job(self, case: CaseDesign, known: Known | Run, parts: int) -> Job[tuple[CaseDesign, Record]]:
        record = yield from case_job(case, self._recipe, known, parts)
        return case, {"case": case.name, "fingerprint": self._fingerprints[case.name], **record}

    def _keep(self, case: CaseDesign, record: Record) -> None:
        if case.name not in self._records:
            self._row_count += sum(len(outcome.get("rows", ())) for outcome in record["pairs"])
            check_comparisons(self._row_count)
        self._records[case.name] = record
        self._resumed.discard(case.name)
        self._vocabulary.learn(case, record)
        if self._journal and _is_final(record):
            self._journal.append(record)
        first = [self._records.get(each.name) for each in self._design.cases[:_TRIAL_CASES]]
        if all(each and all(outcome.get("needs_labels") for outcome in each["pairs"]) for each in first):
            raise InputError(self._records[self._design.cases[0].name]["pairs"][0]["error"])

    def _all_listings(self) -> Known:
        known: dict[str, list[Listing]] = {side: [] for side in self._design.sides}
        for case in self._design.cases:
            for item, listing in zip(case.items, listings_of(self._records[case.name]), strict=True):
                known[item.side] += [listing] if listing else []
        return known

    def _matches(self, case: CaseDesign, structures: Run) -> list[list[Match]] | None:
        """Of each pair of inputs, or None if the case was computed with other matches."""
        record = self._records[case.name]
        listings, found = listings_of(record), []
        for (first, second), outcome in zip(case.pairs, record["pairs"], strict=True):
            a, b = listings[first], listings[second]
            matches, digest = matches_of(a, b, structures) if a and b else ([], None)
            if digest != outcome.get("matches"):
                return None
            found.append(matches)
        return found


class _Vocabulary:
    """Of the inputs so far, the few that brought something new. They nearly always settle names as all would."""

    def __init__(self, design: Design) -> None:
        self._order = {case.name: number for number, case in enumerate(design.cases)}
        self._seen: set[tuple[object, ...]] = set()
        self._kept: dict[str, dict[tuple[int, int], Listing]] = {side: {} for side in design.sides}

    def learn(self, case: CaseDesign, record: Record) -> None:
        for number, (item, listing) in enumerate(zip(case.items, listings_of(record), strict=True)):
            if listing:
                traits: set[tuple[object, ...]] = {(item.side, len(listing.entries) > 1)}
                traits |= {(item.side, entry.title, entry.code, entry.is_empty) for entry in listing.entries}
                if not traits <= self._seen:
                    self._seen |= traits
                    self._kept[item.side][self._order[case.name], number] = listing

    def known(self) -> Known:
        return {side: [kept[position] for position in sorted(kept)] for side, kept in self._kept.items()}


def fingerprints(cases: Iterable[CaseDesign], recipe: Recipe) -> Iterator[str]:
    """A label table beside the inputs need not count: it acts through the matches, which are checked anyway."""
    shared = fingerprint(__version__, [measure.column.name for measure in measures_for(recipe.settings)], recipe)
    return (fingerprint(shared, case.items) for case in cases)


def _is_final(record: Record) -> bool:
    return not any(outcome.get("may_pass") for outcome in (*record["pairs"], *record["consensus"]))


def _reporting(cases: Iterable[CaseDesign], advance: Callable[[int], None]) -> Iterator[CaseDesign]:
    """Keeps the caller responsive through a long pass over the records."""
    last_s = time.perf_counter()
    for case in cases:
        if time.perf_counter() - last_s > POLL_S:
            advance(0)
            last_s = time.perf_counter()
        yield case


def _check_files(design: Design) -> None:
    problems = [item.problem for item in design.items if item.problem]
    if not any(not case.items[a].problem and not case.items[b].problem for case in design.cases for a, b in case.pairs):
        raise InputError(f"No case can be compared. {problems[0]}")
    if problems:
        _log.warning("%d of %d inputs will give error rows. %s", len(problems), len(design.items), problems[0])


def _check_not_annotated(design: Design, structures: Run, recipe: Recipe) -> list[str]:
    """A mistyped name would leave the structure scored as a miss."""
    known = {name_key(name): name for name in structures.names}
    unknown = {name: item for item in design.items for name in item.not_annotated if name_key(name) not in known}
    if not unknown or recipe.segments is not None:
        return []
    for name, item in unknown.items():
        if near := difflib.get_close_matches(name_key(name), known, 1, 0.8):
            raise InputError(
                f"The case {item.case} has {name!r} as not annotated, but no input has that structure: "
                f"write {known[near[0]]!r}, or remove it."
            )
    return [f"Marked as not annotated, but in no input: {listed(unknown)}."]
