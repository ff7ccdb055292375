"""From a design to its rows: resume, compute, settle the structures' names, and compute what that changes."""

import itertools
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path

from segment_comparison.api.runner.case import Known, Recipe
from segment_comparison.api.runner.checks import check_files, check_not_annotated
from segment_comparison.api.runner.fingerprint import file_state, fingerprints
from segment_comparison.api.runner.journal import Journal, Record
from segment_comparison.api.runner.matching import Matcher
from segment_comparison.api.runner.pool import Pool
from segment_comparison.api.runner.rows import RowMaker
from segment_comparison.api.runner.schedule import POLL_S, Job, run_jobs
from segment_comparison.api.runner.vocabulary import Vocabulary
from segment_comparison.api.runner.work import case_job, listings_of, steps_of
from segment_comparison.cohort.design import CaseDesign, Design, check_comparisons
from segment_comparison.errors import InputError
from segment_comparison.inputs.pairing import Listing, Match, Run
from segment_comparison.measures.catalogue import Column, Row
from segment_comparison.progress import Progress

_TRIAL_CASES = 5


@dataclass(frozen=True, eq=False)
class Finished:
    design: Design
    recipe: Recipe
    structures: Run
    measures: Sequence[Column]
    calibrated: bool
    rows: list[Row]
    rater_rows: list[Row]
    file_states: dict[str, str]
    notes: list[str]
    resumed_cases: int


class Runner:
    def __init__(self, design: Design, recipe: Recipe, out: Path | None) -> None:
        check_files(design)
        self._design, self._recipe = design, recipe
        self._file_states = {case.name: file_state(case) for case in design.cases}
        self._journal = Journal(out) if out else None
        self._fingerprints = fingerprints(design.cases, recipe, self._file_states) if out else {}
        self._records = self._journal.resume(self._fingerprints) if self._journal else {}
        self._resumed = set(self._records)
        self._vocabulary = Vocabulary(design)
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

        advance(0)
        cases, structures = self._design.cases, None
        to_do = [case for case in cases if case.name not in self._records]
        while to_do or structures is None:
            plan = zip(to_do, _parts(len(to_do), workers), strict=True)
            jobs = (self._job(case, structures or self._vocabulary.known(), parts) for case, parts in plan)
            for case, record in run_jobs(jobs, executor, 2 * workers, advance):
                self._keep(case, record)
            structures = self._settled()
            matcher = Matcher(structures)
            matches = [self._matches(case, matcher) for case in _reporting(cases, advance)]
            to_do = [case for case, found in zip(cases, matches, strict=True) if found is None]
            self._total += sum(map(steps_of, to_do))
        advance(self._total - self._done)  # a case that failed has skipped steps
        return self._finished(structures, zip(_reporting(cases, advance), filter(None, matches), strict=True))

    def _settled(self) -> Run:
        known: dict[str, list[Listing]] = {side: [] for side in self._design.sides}
        for case in self._design.cases:
            for item, listing in zip(case.items, listings_of(self._records[case.name]), strict=True):
                known[item.side] += [listing] if listing else []
        structures = self._recipe.survey(known, complete=True)
        titles = (entry.title for side in known.values() for each in side for entry in each.entries)
        self._recipe.settings.check_structures(itertools.chain(structures.names, titles))
        return structures

    def _finished(self, structures: Run, matches: Iterable[tuple[CaseDesign, list[list[Match]]]]) -> Finished:
        notes = [*self._design.notes, *check_not_annotated(self._design, structures, self._recipe)]
        maker = RowMaker(self._recipe, self._records)
        rows: list[Row] = []
        rater_rows: list[Row] = []
        for case, own in matches:
            rows += maker.of_pairs(case, own)
            rater_rows += maker.of_raters(case)
            check_comparisons(len(rows))
        if all(row["status"] == "error" for row in rows):
            raise InputError(f"No case could be compared. In {rows[0]['case']}: {rows[0]['notes']}")
        if self._journal:
            self._journal.rewrite(filter(_is_final, (self._records[case.name] for case in self._design.cases)))
        return Finished(
            self._design,
            self._recipe,
            structures,
            maker.columns,
            maker.calibrated,
            rows,
            rater_rows,
            self._file_states,
            notes,
            len(self._resumed),
        )

    def _job(self, case: CaseDesign, known: Known | Run, parts: int) -> Job[tuple[CaseDesign, Record]]:
        record = yield from case_job(case, self._recipe, known, parts)
        return case, {"case": case.name, "fingerprint": self._fingerprints.get(case.name), **record}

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

    def _matches(self, case: CaseDesign, matcher: Matcher) -> list[list[Match]] | None:
        """Of each pair of inputs, or None if the case was computed with other matches."""
        record = self._records[case.name]
        listings, found = listings_of(record), []
        for (first, second), outcome in zip(case.pairs, record["pairs"], strict=True):
            a, b = listings[first], listings[second]
            matches, digest = matcher(a, b)[:2] if a and b else ([], None)
            if digest != outcome.get("matches"):
                return None
            found.append(matches)
        return found


def _parts(cases: int, workers: int) -> list[int]:
    """Into how many tasks each case is split. Whole cases cost least, but the last ones would leave cores idle."""
    split = cases % workers if cases >= 2 * workers else cases
    return [1] * (cases - split) + [math.ceil(2 * workers / split) for _ in range(split)]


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
