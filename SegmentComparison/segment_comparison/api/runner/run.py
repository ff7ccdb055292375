"""From a design to its rows: resume, compute, settle the structures' names, and compute what that changes."""

import math
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from segment_comparison.api.runner.cases.loading import Known, Recipe
from segment_comparison.api.runner.cases.native import needs_native_code
from segment_comparison.api.runner.cases.work import case_job, listings_of, steps_of, without_fatal_inputs
from segment_comparison.api.runner.names.checks import EarlyCheck, known_from, settled
from segment_comparison.api.runner.names.matching import Matcher
from segment_comparison.api.runner.names.vocabulary import Vocabulary
from segment_comparison.api.runner.resume.fingerprint import file_state, fingerprints
from segment_comparison.api.runner.resume.journal import Journal, Record
from segment_comparison.api.runner.rows import RowMaker
from segment_comparison.api.runner.workers.pool import Pool
from segment_comparison.api.runner.workers.schedule import Job, run_jobs
from segment_comparison.cohort.checkpoints import checking
from segment_comparison.cohort.design import CaseDesign, Design, check_comparisons, check_files
from segment_comparison.errors import InputError
from segment_comparison.geometry.segmentation import Segmentation
from segment_comparison.inputs.pairing import Match, Run
from segment_comparison.measures.catalogue import Column, Row
from segment_comparison.progress import Progress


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
        holds_images = not all(isinstance(item.source, Path | Segmentation | None) for item in self._design.items)

        def advance(steps: int) -> None:
            self._done += steps
            if isinstance(executor, Pool):
                executor.adapt(self._done, self._total, holds_images)
            progress(self._done, self._total)

        advance(0)
        checkpoint = partial(advance, 0)
        early_check = EarlyCheck(self._design, self._recipe, checkpoint)
        cases, structures = self._design.cases, None
        to_do = [case for case in cases if case.name not in self._records]
        while to_do or structures is None:
            plan = zip(to_do, _parts(len(to_do), workers), strict=True)
            jobs = (self._job(case, structures or self._vocabulary.known(), parts, executor) for case, parts in plan)
            for case, record in run_jobs(jobs, executor, 2 * workers, advance):
                self._keep(case, record)
                early_check.see(self._records)
            structures, notes = settled(self._design, self._recipe, known_from(self._design, self._records))
            matcher = Matcher(structures)
            matches = [self._matches(case, matcher) for case in checking(cases, checkpoint)]
            to_do = [case for case, found in zip(cases, matches, strict=True) if found is None]
            self._total += sum(map(steps_of, to_do))
        advance(self._total - self._done)  # a case that failed has skipped steps
        return self._finished(structures, notes, zip(checking(cases, checkpoint), filter(None, matches), strict=True))

    def _finished(
        self, structures: Run, notes: list[str], matches: Iterable[tuple[CaseDesign, list[list[Match]]]]
    ) -> Finished:
        maker = RowMaker(self._recipe, structures, self._records)
        rows: list[Row] = []
        rater_rows: list[Row] = []
        for case, own in matches:
            rows += maker.of_pairs(case, own)
            rater_rows += maker.of_raters(case)
            check_comparisons(len(rows))
        if all(row["status"] == "error" for row in rows):
            raise InputError(f"No case could be compared. In {rows[0]['case']}: {rows[0]['notes']}")
        if self._journal:
            self._journal.keep_only(case.name for case in self._design.cases if _is_final(self._records[case.name]))
        cases = [without_fatal_inputs(case, self._records[case.name]) for case in self._design.cases]
        return Finished(
            replace(self._design, cases=cases),
            self._recipe,
            structures,
            maker.columns,
            maker.calibrated,
            rows,
            rater_rows,
            self._file_states,
            [*self._design.notes, *notes],
            len(self._resumed),
        )

    def _job(
        self, case: CaseDesign, known: Known | Run, parts: int, executor: Executor
    ) -> Job[tuple[CaseDesign, Record]]:
        if isinstance(executor, Pool) and not executor.uses_processes and any(map(needs_native_code, case.items)):
            executor.uses_processes = True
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

    def _matches(self, case: CaseDesign, matcher: Matcher) -> list[list[Match]] | None:
        """Of each pair of inputs, or None if the case was computed with other matches."""
        record = self._records[case.name]
        listings, found = listings_of(case, record), []
        for (first, second), outcome in zip(case.pairs, record["pairs"], strict=True):
            a, b = listings[first], listings[second]
            matches, digest = matcher(a, b)[:2] if a and b else ([], None)
            if digest != outcome.get("matches"):
                return None
            found.append(matches)
        return found


def _parts(cases: int, workers: int) -> list[int]:
    """Into how many tasks each case is split. Whole cases cost least, but the last ones would leave cores idle.

    Split cases start a little before the end: their first stages are serial, and their last then fill the gaps.
    """
    split = cases % workers if cases >= 2 * workers else cases
    after = min(cases - split, 2 * workers)
    return [1] * (cases - split - after) + [math.ceil(2 * workers / split) for _ in range(split)] + [1] * after


def _is_final(record: Record) -> bool:
    outcomes = (*record["pairs"], *record["consensus"])
    return not record.get("fatal") and not any(outcome.get("may_pass") for outcome in outcomes)
