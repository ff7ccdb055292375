"""What `batch` and `study` return, and the folder that they write."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, TypeVar

from segment_comparison.api.options import INPUT_OPTIONS, Options
from segment_comparison.api.protection import check_output
from segment_comparison.api.result import Result
from segment_comparison.api.runner.cases.loading import LoadedCase, Recipe, load_case, read_item
from segment_comparison.api.runner.resume.fingerprint import file_state
from segment_comparison.api.runner.resume.journal import JOURNAL
from segment_comparison.api.runner.run import Finished, Runner
from segment_comparison.api.runner.workers.executors import showing
from segment_comparison.cohort.checkpoints import Checkpoint, checking, no_checkpoint
from segment_comparison.cohort.design import Design
from segment_comparison.cohort.statistics.bootstrap import RESAMPLES
from segment_comparison.cohort.table import SPACE, CohortTable, Group, structures_of
from segment_comparison.errors import InputError, MissingPackageError
from segment_comparison.inputs.cases import located
from segment_comparison.measures.catalogue import LEADING, Column, Row
from segment_comparison.measures.comparison import Comparison
from segment_comparison.outputs.files import write_text
from segment_comparison.outputs.folder import OutputFolder, output_folder
from segment_comparison.outputs.tables import write_csv
from segment_comparison.outputs.text import readable, text_table
from segment_comparison.progress import Progress

if TYPE_CHECKING:
    from segment_comparison.outputs.report.cohort.content import Content

_VOLUMES = ("reference_volume_mm3", "test_volume_mm3")
_UNREAD = "Some files in the folders were not read as segmentations. The summary that the run printed lists them."
_MOST_PRINTED_ERRORS = 10
_METHODS, _WORKBOOK, _REPORT = "methods.txt", "statistics.xlsx", "report.html"
_NOTHING_LOST = "A new run into the same folder takes up the cases that are finished."

Walk = Callable[[Iterable[Group]], Iterable[Group]]
R = TypeVar("R", bound="CohortResult")


class CohortResult(ABC):
    """The comparisons of a batch or a study, and in `tables` their statistics."""

    TABLES: ClassVar[tuple[str, ...]]
    """The names of the tables, the comparisons first."""

    def __init__(self, finished: Finished, inputs: Sequence[Path]) -> None:
        self._finished, self._inputs = finished, inputs
        self.design, self.settings = finished.design, finished.recipe.settings
        self.resumed_cases = finished.resumed_cases
        self.notes = [*finished.notes, *self.design.unread]
        """What was left out of the run, and which of the user's files were moved out of the way."""
        self.skipped: dict[str, MissingPackageError] = {}
        """By file name, the outputs that need packages which are not installed."""
        self._tables: dict[str, CohortTable] = {}
        self._is_2d = all(row["space"] != "3D" for row in finished.rows)
        self._summarised = [column for column in finished.measures if column.better or column.name in _VOLUMES]
        self._comparisons = self._table_of(self.TABLES[0], "Comparisons", self.design.identity_columns, finished.rows)
        self.columns = self._comparisons.columns

    def rows(self) -> list[Row]:
        """A list of dicts, keyed like the CSV."""
        return self._comparisons.rows()

    @property
    def tables(self) -> dict[str, CohortTable]:
        """By the names of their CSV files."""
        return self.compute_tables()

    def compute_tables(self, checkpoint: Checkpoint = no_checkpoint) -> dict[str, CohortTable]:
        """`tables`, which are computed at first use. `checkpoint` is called on the way, and may cancel by raising."""
        if not self._tables:
            structures = structures_of(checking(self._finished.rows, checkpoint), self._finished.calibrated)
            statistics = self._statistics(structures, partial(checking, checkpoint=checkpoint))
            tables = {table.name: table for table in (self._comparisons, *statistics)}
            self._tables = {name: tables[name] for name in self.TABLES}
        return self._tables

    def errors(self) -> list[Row]:
        """The rows whose status is error. Their notes say why."""
        return self._comparisons.rows(status="error")

    @property
    def has_errors(self) -> bool:
        return any(row["status"] == "error" for row in self._finished.rows)

    def worst_cases(self) -> list[Row]:
        return self.tables["worst"].rows()

    def recompute(self, row: Mapping[str, object]) -> Result:
        """The comparison behind one of `rows()` or `worst_cases()`, read again and on the case's grid, for display."""
        case = self.design.case(row.get("case"))
        pair = next((pair for pair in case.pairs if case.identity(pair).items() <= row.items()), None)
        if pair is None:
            raise InputError(f"The case {case.name} has no such comparison: give one of the result's rows.")
        loaded = self._loaded(case.name)
        reference, test = map(loaded.segmentation, pair)
        pairs = [each for each in loaded.pairs(*pair) if each.name == row.get("segment")]
        if not pairs:
            raise InputError(f"Neither input of {case.name} has {row.get('segment')!r}: choose another row.")
        comparisons = loaded.grid(pair).compare(reference, test, pairs)
        chosen = [each for each in comparisons if each.convention.name == row.get("convention")]
        return Result(reference, test, self.settings, chosen or comparisons, self._inputs)

    def comparison(self, row: Mapping[str, object]) -> Comparison:
        """The surfaces and distances behind a row. A missed structure has no distances."""
        return self.recompute(row).comparisons[0]

    def methods_text(self) -> str:
        """A paragraph for a paper's methods section."""
        return self._methods

    @cached_property
    def _methods(self) -> str:
        from segment_comparison.measures.methods import methods_text

        summaries = (
            "Means and standard deviations used the finite values; medians, quartiles and rank tests counted a missed "
            f"structure as the worst value. Intervals are 95 % percentile bootstrap intervals from {RESAMPLES:,} "
            "seeded resamples of whole cases"
        )
        return (
            f"{methods_text(self.settings, self._comparisons.stored_rows)} {summaries}{self._methods_of_statistics()}"
        )

    def save(
        self,
        folder: str | Path,
        *,
        report: bool = True,
        title: str | None = None,
        checkpoint: Checkpoint = no_checkpoint,
    ) -> None:
        """Every table as CSV and the methods text. With `report`, also a workbook and the report, or see `skipped`."""
        with _run_folder(located(folder), self.TABLES, self._inputs, self.notes.append) as out:
            self._save_in(out, report, title, checkpoint)

    def _save_in(self, out: OutputFolder, report: bool, title: str | None, checkpoint: Checkpoint) -> None:
        files: dict[str, Callable[[Path], None]] = {
            f"{name}.csv": partial(_write_table, table, checkpoint)
            for name, table in self.compute_tables(checkpoint).items()
        }
        files[_METHODS] = partial(write_text, self.methods_text() + "\n")
        further = {
            _WORKBOOK: partial(self.save_xlsx, comparisons=False, checkpoint=checkpoint),
            _REPORT: partial(self.save_report, title=title, checkpoint=checkpoint),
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

    def save_report(self, path: str | Path, title: str | None = None, checkpoint: Checkpoint = no_checkpoint) -> None:
        """One self-contained HTML file. The worst cases are read again, to show where they differ."""
        from segment_comparison.outputs.report.cohort.writing import write_report

        check_output(path, self._inputs)
        write_report(path, self._content(), title, checkpoint)

    def save_figures(self, folder: str | Path, formats: str | Sequence[str] = ("svg", "png")) -> list[Path]:
        """The report's figures as files, with those of the structures that the report has no room for."""
        from segment_comparison.outputs.report.cohort.writing import figure_files

        endings = [formats] if isinstance(formats, str) else formats
        *figures, _captions = self._save_files(folder, figure_files(self._content(), endings))
        return figures

    def save_xlsx(self, path: str | Path, comparisons: bool = True, checkpoint: Checkpoint = no_checkpoint) -> None:
        """One sheet per table. Writing thousands of comparisons to a workbook takes longer than computing them."""
        from segment_comparison.outputs.workbook import write_xlsx

        check_output(path, self._inputs)
        tables = [
            table for name, table in self.tables.items() if comparisons or name not in (self.TABLES[0], "consensus")
        ]
        write_xlsx(path, {table.name: (table.columns, table.rows()) for table in tables}, checkpoint)

    def __repr__(self) -> str:
        summary = self.tables["summary"]
        leading = {self._shown(column).name for column in self._summarised if column.name in LEADING}
        rows = [row for row in summary.rows() if row["measure"] in leading]
        wanted = {"segment", "method", "kind", "measure", "n", "missed", "failed", "mean", "sd", "median", "q1", "q3"}
        wanted |= {
            name for name in ("algorithm", "extra", "both_empty", "unpaired") if any(row.get(name) for row in rows)
        }
        wanted |= {name for name in ("convention", "space") if len({row[name] for row in rows}) > 1}
        lines = [text_table([column for column in summary.columns if column.name in wanted], rows), ""]
        return "\n".join(lines + [readable(line) for line in (*self._remarks(), *self.notes, *self._error_lines())])

    @abstractmethod
    def _statistics(self, structures: Sequence[Group], each: Walk) -> Iterable[CohortTable]:
        """Groups are gone through with `each`, which lets the caller cancel."""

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
        with output_folder(located(folder), [*files, *outdated], self._inputs, self.notes.append) as out:
            out.remove_own(outdated)
            for name, write in files.items():
                out.write(name, write)
        return [located(folder) / name for name in files]

    def _content(self) -> "Content":
        from segment_comparison.outputs.report.cohort.content import Content

        groups = self._groups(structures_of(self._finished.rows, self._finished.calibrated))
        return Content(
            self.design,
            self.tables,
            groups,
            self._summarised,
            self.methods_text(),
            self._finished.notes + [_UNREAD] * bool(self.design.unread),
            self.comparison,
        )

    def _remarks(self) -> list[str]:
        unpaired = {f"{row['segment']}: {row['notes']}": None for row in self._first_unpaired_rows()}
        skipped = [f"{name} was skipped. {error}" for name, error in self.skipped.items()]
        return [*unpaired, *skipped]

    def _first_unpaired_rows(self) -> Iterable[Row]:
        lone = {
            structure.name for structure in self._finished.structures.structures.values() if not structure.is_shared
        }
        return {row["segment"]: row for row in self._finished.rows[::-1] if row["segment"] in lone}.values()

    def _error_lines(self) -> list[str]:
        lines = list(dict.fromkeys(f"Error in {row['case']}: {row['notes']}" for row in self.errors()))
        more = len(lines) - _MOST_PRINTED_ERRORS
        return lines[:_MOST_PRINTED_ERRORS] + [f"{more:,} more errors are in the rows' notes."] * (more > 0)

    def _loaded(self, name: object) -> LoadedCase:
        case, recipe = self.design.case(name), self._finished.recipe
        if file_state(case) != self._finished.file_states[case.name]:
            raise InputError(f"The inputs of {case.name} have changed since they were compared: run it again.")
        inputs = [read_item(item, recipe.reading) for item in case.items]
        return load_case(case, recipe, inputs, self._finished.structures)

    def _shown(self, column: Column) -> Column:
        return column.in_space(self._finished.calibrated, self._is_2d)

    def _table_of(self, name: str, title: str, identity: Sequence[Column], rows: Sequence[Row]) -> CohortTable:
        *measures, notes = self._finished.measures
        columns = [*identity, *map(self._shown, measures), SPACE, notes]
        if not self._finished.calibrated:
            shown = {column.name: self._shown(column).name for column in measures}
            rows = [{shown.get(own, own): value for own, value in row.items()} for row in rows]
        return CohortTable(name, title, columns, rows)


def run_cohort(
    result_type: type[R],
    design: Design,
    recipe: Recipe,
    inputs: Sequence[Path],
    out: str | Path | None,
    executor: AbstractContextManager[tuple[Executor, int]],
    progress: Progress | None,
    report: bool,
    title: str | None,
) -> R:
    folder = None if out is None else located(out)
    last = 0, 0
    moved: list[str] = []
    opening = nullcontext() if folder is None else _run_folder(folder, result_type.TABLES, inputs, moved.append)
    with opening as opened, showing(progress) as show:
        runner = Runner(design, recipe, folder)

        def advance(done: int, total: int) -> None:
            nonlocal last
            last = done, total
            show(*last)

        with executor as (started, workers):
            result = result_type(runner.run(started, workers, advance), inputs)
        if opened is not None:
            try:
                result._save_in(opened, report, title, partial(show, *last))
            except InputError as error:
                raise InputError(" ".join([str(error), *moved, _NOTHING_LOST])) from error
            result.notes += moved
    return result


def input_paths(design: Design, manifest: object, options: Options) -> list[Path]:
    further = (manifest, *(options.get(name) for name in INPUT_OPTIONS))
    return [
        each
        for source in (*further, *(item.path for item in design.items))
        if isinstance(each := located(source), Path)
    ]


def _run_folder(
    folder: Path, tables: Sequence[str], inputs: Sequence[Path], note: Callable[[str], None]
) -> AbstractContextManager[OutputFolder]:
    names = [*(f"{table}.csv" for table in tables), _METHODS, _WORKBOOK, _REPORT, JOURNAL]
    return output_folder(folder, names, inputs, note)


def _write_table(table: CohortTable, checkpoint: Checkpoint, path: Path) -> None:
    write_csv(path, [column.name for column in table.columns], checking(table.stored_rows, checkpoint))
