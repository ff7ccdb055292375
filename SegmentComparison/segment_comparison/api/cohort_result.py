"""What `batch` and `study` return, and the folder that they write."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from segment_comparison.api.compare import Result
from segment_comparison.errors import InputError, MissingPackageError
from segment_comparison.evaluation.case import Case, Cohort, Failure
from segment_comparison.evaluation.evaluate import steps_of
from segment_comparison.evaluation.journal import JOURNAL
from segment_comparison.evaluation.read_case import ReadCase, checked_image, read_item
from segment_comparison.evaluation.runner import Finished, checked_for_run, run_cases
from segment_comparison.evaluation.workers import executing, showing
from segment_comparison.inputs.sources import Source
from segment_comparison.measures.comparison import Comparison
from segment_comparison.measures.methods import methods_text
from segment_comparison.outputs.folder import OutputFolder, check_output, output_folder
from segment_comparison.outputs.tables import write_csv, write_xlsx
from segment_comparison.pairing.pairs import Match
from segment_comparison.paths import absolute_source
from segment_comparison.progress import Heartbeat, Progress, no_heartbeat, with_heartbeat
from segment_comparison.protocol.protocol import FILE_OPTIONS, Protocol
from segment_comparison.statistics.groups import RESAMPLES, Group, structures_of
from segment_comparison.storage import write_text
from segment_comparison.table import Row, Table, cell_text, readable, same_numbers

if TYPE_CHECKING:
    from segment_comparison.outputs.report.summaries import Content

_UNREAD = "Some files in the folders were not read as segmentations. The summary that the run printed lists them."
_MOST_PRINTED_ERRORS = 10
_METHODS, _WORKBOOK, _REPORT = "methods.txt", "statistics.xlsx", "report.html"
_NOTHING_LOST = "A new run into the same folder takes up the cases that are finished."

R = TypeVar("R", bound="CohortResult")


class CohortResult(Table, ABC):
    """The comparisons of a batch or a study, and in `tables` their statistics."""

    TABLES: ClassVar[tuple[str, ...]]
    """The names of the tables, the comparisons first."""
    tableNode: Any = None
    summaryNode: Any = None
    chartNode: Any = None
    """Where the logic class has shown the comparisons, the summary and a scatter plot."""

    def __init__(self, cohort: Cohort, protocol: Protocol, finished: Finished, inputs: Sequence[Path]) -> None:
        self.cohort, self.protocol, self._finished, self._inputs = cohort, protocol, finished, inputs
        self.resumed_cases = finished.resumed_cases
        self.notes = [*finished.notes, *cohort.unread]
        """What was left out of the run, and which of the user's files were moved out of the way."""
        self.skipped: dict[str, MissingPackageError] = {}
        """By file name, the outputs that need packages which are not installed."""
        self._tables: dict[str, Table] = {}
        super().__init__(finished.comparisons.columns, finished.comparisons.stored_rows, self.TABLES[0], "Comparisons")

    @property
    def tables(self) -> dict[str, Table]:
        """By the names of their CSV files."""
        return self.compute_tables()

    def compute_tables(self, heartbeat: Heartbeat = no_heartbeat) -> dict[str, Table]:
        """`tables`, which are computed at first use. `checkpoint` is called on the way, and may cancel by raising."""
        if not self._tables:
            statistics = self._statistics(structures_of(with_heartbeat(self.stored_rows, heartbeat)), heartbeat)
            comparisons = Table(self.columns, self.stored_rows, self.name, self.title)
            tables = {each.name: each for each in (comparisons, *statistics)}
            self._tables = {name: tables[name] for name in self.TABLES}
        return self._tables

    def errors(self) -> list[Row]:
        """The rows whose status is error. Their notes say why."""
        return Table(self.columns, [row for row in self.stored_rows if row["status"] == "error"]).rows()

    @property
    def has_errors(self) -> bool:
        return any(row["status"] == "error" for row in self.stored_rows)

    def worst_cases(self) -> list[Row]:
        return self.tables["worst"].rows()

    def recompute(self, row: Mapping[str, object]) -> Result:
        """The comparison behind `row`, one of `rows()` or `worst_cases()`, read again for display."""
        case = self.cohort.case(row.get("case"))
        pair = next((pair for pair in case.pairs if case.identity(pair).items() <= row.items()), None)
        if pair is None:
            raise InputError(f"The case {case.name} has no such comparison: give one of the result's rows.")
        wanted = case.identity(pair).items()
        rows = [each for each in self.stored_rows if wanted <= each.items()]
        if rows[0]["status"] == "error":  # Reading it again could crash the caller.
            raise InputError(str(rows[0]["notes"]))
        rows = [each for each in rows if each["segment"] == row.get("segment")]
        if not rows or rows[0]["members"] == "[[], []]":
            raise InputError(f"Neither input of {case.name} has {row.get('segment')!r}: choose another row.")
        stored = next((each for each in rows if each["convention"] == row.get("convention")), rows[0])
        read = self._read(case, pair)
        (reference, first), (test, second) = map(read.input, pair)
        one, other = map(tuple, json.loads(str(stored["members"])))
        if max(one, default=-1) < len(first.entries) and max(other, default=-1) < len(second.entries):
            chosen = Match(str(stored["segment"]), one, other, stored["status"] == "unpaired")
            comparisons = read.compare(*pair, read.pairs_of(*pair, [chosen], read.matcher.matches(first, second)[1]))
            shown = [each for each in comparisons if each.convention.name == stored["convention"]] or comparisons
            result = Result(reference, test, self.protocol, shown, self._inputs)
            if same_numbers(result.rows()[0], stored):
                return result
        raise InputError(f"The inputs of {case.name} have changed since they were compared: run it again.")

    def comparison(self, row: Mapping[str, object]) -> Comparison:
        """The surfaces and distances behind a row. A missed structure has no distances."""
        return self.recompute(row).comparisons[0]

    def methods_text(self) -> str:
        """A paragraph for a paper's methods section."""
        return self._methods

    @cached_property
    def _methods(self) -> str:
        summaries = (
            "Means and standard deviations used the finite values; medians, quartiles and rank tests counted a missed "
            f"structure as the worst value. Intervals are 95 % percentile bootstrap intervals from {RESAMPLES:,} "
            "seeded resamples of whole cases"
        )
        return f"{methods_text(self.protocol, self.stored_rows)} {summaries}{self._methods_of_statistics()}"

    def save(
        self,
        folder: str | Path,
        *,
        report: bool = True,
        title: str | None = None,
        heartbeat: Heartbeat = no_heartbeat,
    ) -> None:
        """Every table as CSV and the methods text. With `report`, also a workbook and the report, or see `skipped`."""
        with _run_folder(absolute_source(folder), self.TABLES, self._inputs, self.notes.append) as out:
            self._save_in(out, report, title, heartbeat)

    def _save_in(self, out: OutputFolder, report: bool, title: str | None, heartbeat: Heartbeat) -> None:
        files: dict[str, Callable[[Path], None]] = {
            f"{name}.csv": partial(write_csv, table=table, heartbeat=heartbeat)
            for name, table in self.compute_tables(heartbeat).items()
        }
        files[_METHODS] = partial(write_text, self.methods_text() + "\n")
        further = {
            _WORKBOOK: partial(self.save_xlsx, comparisons=False, heartbeat=heartbeat),
            _REPORT: partial(self.save_report, title=title, heartbeat=heartbeat),
        }
        self.skipped.clear()
        for count, (name, write) in enumerate(files.items(), 1):
            # Those of an earlier run would show other numbers, also if this one is stopped.
            out.write(name, write, outdates=[*files, *further][count:])
        for name, write in further.items() if report else ():
            try:
                out.write(name, write)
            except MissingPackageError as error:
                self.skipped[name] = error

    def save_report(self, path: str | Path, title: str | None = None, heartbeat: Heartbeat = no_heartbeat) -> None:
        """One self-contained HTML file. The worst cases are read again, to show where they differ."""
        from segment_comparison.outputs.report.cohort import write_report

        check_output(path, self._inputs)
        write_report(path, self._content(), title, heartbeat)

    def save_figures(self, folder: str | Path, formats: str | Sequence[str] = ("svg", "png")) -> list[Path]:
        """The report's figures as files, with those of the structures that the report has no room for."""
        from segment_comparison.outputs.report.cohort import figure_files

        endings = [formats] if isinstance(formats, str) else formats
        *figures, _captions = self._save_files(folder, figure_files(self._content(), endings))
        return figures

    def save_xlsx(self, path: str | Path, comparisons: bool = True, heartbeat: Heartbeat = no_heartbeat) -> None:
        """One sheet per table. Writing thousands of comparisons to a workbook takes longer than computing them."""
        check_output(path, self._inputs)
        long = () if comparisons else (self.name, "consensus")
        write_xlsx(path, [table for name, table in self.tables.items() if name not in long], heartbeat)

    def __repr__(self) -> str:
        summary, measures = self.tables["summary"], {column.name: column for column in self.prominent}
        rows = [row for row in summary.rows() if row["measure"] in measures]
        wanted = {"segment", "method", "kind", "measure", "n", "missed", "failed", "mean", "sd", "median", "q1", "q3"}
        rare = ("algorithm", "extra", "both_empty", "unpaired")
        wanted |= {name for name in rare if any(row.get(name) for row in rows)}
        wanted |= {name for name in ("convention", "space") if len({row[name] for row in rows}) > 1}
        rows = [{name: cell_text(value, str(row["unit"])) for name, value in row.items()} for row in rows]
        lines = [repr(Table([column for column in summary.columns if column.name in wanted], rows)), ""]
        return "\n".join(lines + [readable(line) for line in (*self._remarks(), *self.notes, *self._error_lines())])

    @abstractmethod
    def _statistics(self, structures: Sequence[Group], heartbeat: Heartbeat) -> Iterable[Table]:
        """All tables but the comparisons."""

    @abstractmethod
    def _methods_of_statistics(self) -> str:
        """Goes on from the words "resamples of whole cases"."""

    @abstractmethod
    def _groups(self, structures: Iterable[Group]) -> list[Group]:
        """The comparisons that are summarised together."""

    def _save_files(
        self, folder: str | Path, files: Mapping[str, Callable[[Path], None]], outdated: Sequence[str] = ()
    ) -> list[Path]:
        """Into a folder of their own, where a file that the user wrote or edited is kept under another name."""
        with output_folder(absolute_source(folder), [*files, *outdated], self._inputs, self.notes.append) as out:
            out.remove_own(outdated)
            for name, write in files.items():
                out.write(name, write)
        return [absolute_source(folder) / name for name in files]

    def _content(self) -> "Content":
        from segment_comparison.outputs.report.summaries import Content

        groups = self._groups(structures_of(self.stored_rows))
        return Content(
            self.cohort,
            self.tables,
            groups,
            self.methods_text(),
            self._finished.notes + [_UNREAD] * bool(self.cohort.unread),
            self.comparison,
            next(str(row["convention"]) for row in self.stored_rows if row["convention"])
            if self.protocol.is_all
            else None,
        )

    def _remarks(self) -> list[str]:
        lone = {row["segment"]: row for row in self.stored_rows[::-1] if row["status"] == "unpaired"}
        unpaired = [f"{name}: {row['notes']}" for name, row in lone.items() if row["note_codes"] != "not_annotated"]
        skipped = [f"{name} was skipped. {error}" for name, error in self.skipped.items()]
        return [*unpaired, *skipped]

    def _error_lines(self) -> list[str]:
        lines = list(dict.fromkeys(f"Error in {row['case']}: {row['notes']}" for row in self.errors()))
        more = len(lines) - _MOST_PRINTED_ERRORS
        return lines[:_MOST_PRINTED_ERRORS] + [f"{more:,} more errors are in the rows' notes."] * (more > 0)

    def _read(self, case: Case, numbers: Collection[int]) -> ReadCase:
        """Only these of its inputs."""
        inputs = [
            read_item(item, case, self.protocol) if number in numbers else Failure("")
            for number, item in enumerate(case.items)
        ]
        return ReadCase(case, self.protocol, inputs)


def run_cohort(
    result_type: type[R],
    cohort: Cohort,
    manifest: object,
    *,
    out: str | Path | None = None,
    report: bool = True,
    title: str | None = None,
    image: Source = None,
    workers: int | None = None,
    progress: Progress | None = None,
    executor: Executor | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> R:
    """Evaluate the cases of `cohort`, which `manifest` may have listed. `batch` explains the other parameters."""
    protocol, image = Protocol.of(**options), checked_image(image)
    folder = None if out is None else absolute_source(out)
    cohort = checked_for_run(replace(cohort, cases=[replace(case, image=image) for case in cohort.cases]), protocol)
    sources = (manifest, image, *map(options.get, FILE_OPTIONS), *(item.path for item in cohort.items))
    inputs = [each for source in sources if isinstance(each := absolute_source(source), Path)]
    moved: list[str] = []
    opening = nullcontext() if folder is None else _run_folder(folder, result_type.TABLES, inputs, moved.append)
    with opening as opened, showing(progress) as show:
        with executing(workers, executor, scheduler) as (started, count):
            result = result_type(cohort, protocol, run_cases(cohort, protocol, folder, started, count, show), inputs)
        if opened is not None:
            try:
                steps = sum(map(steps_of, cohort.cases))
                result._save_in(opened, report, title, partial(show, steps, steps))
            except InputError as error:
                raise InputError(" ".join([str(error), *moved, _NOTHING_LOST])) from error
            result.notes += moved
    return result


def _run_folder(
    folder: Path, tables: Sequence[str], inputs: Sequence[Path], note: Callable[[str], None]
) -> AbstractContextManager[OutputFolder]:
    names = [*(f"{table}.csv" for table in tables), _METHODS, _WORKBOOK, _REPORT, JOURNAL]
    return output_folder(folder, names, inputs, note)
