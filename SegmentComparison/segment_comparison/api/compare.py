"""Comparing two segmentations, and the result."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from segment_comparison.errors import InputError
from segment_comparison.evaluation.case import Case, ScoredRow
from segment_comparison.evaluation.read_case import ReadCase, checked_volume, read_source, with_tables
from segment_comparison.evaluation.rows import results_table, row_of
from segment_comparison.geometry.segmentation import Segmentation
from segment_comparison.inputs.cases import REFERENCE, CaseInput
from segment_comparison.inputs.sources import Source
from segment_comparison.measures.breakdown import lesion_rows, slice_rows
from segment_comparison.measures.catalogue import NOTES, measures_for
from segment_comparison.measures.comparison import Comparison
from segment_comparison.measures.methods import methods_text
from segment_comparison.measures.notes import grouped_notes
from segment_comparison.names import listed, name_key
from segment_comparison.outputs.folder import check_output
from segment_comparison.outputs.tables import Origin, write_csv, write_json, write_xlsx
from segment_comparison.paths import absolute_source
from segment_comparison.progress import Progress, checked_workers, no_progress
from segment_comparison.protocol.protocol import Protocol, documents_options
from segment_comparison.table import Column, Row, Table, readable, table_in_space

_PRINTED_COLUMNS = 12
_FURTHER_COLUMNS = 8
_BYTES_FOR_A_THREAD, _FILE_BYTES_FOR_A_THREAD = 10_000_000, 30_000


class ResultTable(Table):
    """A table about two inputs, which its files name."""

    def __init__(self, table: Table, inputs: Sequence[object], origin: Callable[[], Origin]) -> None:
        super().__init__(table.columns, table.stored_rows)
        self.inputs, self.origin = inputs, origin

    def save_csv(self, path: str | Path) -> None:
        """Write the rows to `path` at full precision, with the inputs' names in the last two columns."""
        write_csv(self._checked(path), self.origin().added_to(self))

    def save_xlsx(self, path: str | Path) -> None:
        """Write the table of `save_csv` to the workbook `path`, with a sheet that defines its columns."""
        write_xlsx(self._checked(path), [self.origin().added_to(self)])

    def __repr__(self) -> str:
        return repr(Table(self.columns[:_PRINTED_COLUMNS], self.stored_rows))

    def _checked(self, path: str | Path) -> str | Path:
        check_output(path, self.inputs)
        return path


class Result(ResultTable):
    """One row per pair of segments. Views take a segment's name, and default to the first pair with distances."""

    def __init__(
        self,
        reference: Segmentation,
        test: Segmentation,
        protocol: Protocol,
        comparisons: Sequence[Comparison],
        further_inputs: Sequence[object] = (),
    ) -> None:
        self.reference, self.test, self.protocol, self.comparisons = reference, test, protocol, comparisons
        measures, lattice = measures_for(protocol), comparisons[0].lattice
        names = [measure.name for measure in measures]
        rows = [row_of(ScoredRow.of(each, measures), names) for each in comparisons]
        rows = [row | {"is_structure_set": 1} for row in rows] if reference.has_contours else rows
        table = results_table(protocol, rows, lattice.calibrated, lattice.flat_axis is not None)
        masks = (mask.identity for mask in (protocol.region_mask, protocol.within_mask) if mask)
        inputs = [reference.identity, test.identity, *masks, *further_inputs]
        super().__init__(table, inputs, partial(Origin, reference.source, test.source))

    def find(self, segment: str | int | Comparison | None = None) -> Comparison:
        """The comparison of the row `segment`, in any spelling. By default, the first with distances."""
        if isinstance(segment, Comparison):
            return segment
        found = sorted(self.comparisons, key=lambda each: not each.directed)
        if segment is not None:
            alike = [each for each in found if name_key(each.name) == name_key(str(segment))]
            found = [each for each in alike if each.name == str(segment)] or alike
        if not found:
            names = listed(each.name for each in self.comparisons)
            raise InputError(f"The result has no row {segment!r}: choose from {names}.")
        return found[0]

    def comparison(self, segment: str | int | None = None) -> Comparison:
        """The surfaces and distances behind the row `segment`, which must have distances."""
        if not (found := self.find(segment)).directed:
            names = listed(each.name for each in self.comparisons if each.directed)
            raise InputError(
                f"{segment!r} has no surface distances: choose from {names}."
                if names
                else "No pair of segments has surface distances to show: see the rows' status and notes."
            )
        return found

    def methods_text(self) -> str:
        """A paragraph for a paper's methods section."""
        return methods_text(self.protocol, self.stored_rows)

    def findings(self) -> list[str]:
        """What the rows show, in a few sentences that can be quoted."""
        from segment_comparison.outputs.findings.pair import findings_of_pair

        return [each.text for each in findings_of_pair(self)]

    def slices(self, axis: str | None = None) -> ResultTable:
        """One row per slice and segment. `axis` is axial, coronal or sagittal; by default, as the image was sliced."""
        return self._details(lambda comparison: slice_rows(comparison, axis))

    def lesions(self) -> ResultTable:
        """One row per connected component, matched one to one."""
        return self._details(lesion_rows)

    def save_json(self, path: str | Path) -> None:
        """Write the rows at full precision, the inputs' names and the methods text to `path`."""
        origin = self.origin()
        sources = {"reference": origin.reference, "test": origin.test}
        sources |= {"out_of_date": origin.staleness} if origin.staleness else {}
        write_json(self._checked(path), self.rows(), **sources, methods=self.methods_text())

    def save_surface(self, path: str | Path, segment: str | int | None = None) -> None:
        """Write the surface of the row `segment`, coloured by signed distance, to the .vtp file `path`."""
        from segment_comparison.outputs.surface import write_surface
        from segment_comparison.views.distance_surface import distance_surface

        write_surface(distance_surface(self.comparison(segment)), self._checked(path), self.origin())

    def save_map(self, path: str | Path, segment: str | int | None = None) -> None:
        """Write the distance map of the row `segment` to `path`, which ends in .png or .svg."""
        from segment_comparison.outputs.figures.pair import save_distance_map

        save_distance_map(self.comparison(segment), self._checked(path), self.origin())

    def save_histogram(self, path: str | Path, segment: str | int | None = None) -> None:
        """Write the cumulative histogram of the row `segment` to `path`, which ends in .png or .svg."""
        from segment_comparison.outputs.figures.pair import save_histogram

        save_histogram(self.comparison(segment), self._checked(path), self.origin())

    def save_dose_histogram(self, path: str | Path, segment: str | int | None = None) -> None:
        """Write both dose-volume histograms of the row `segment` to `path`, which ends in .png or .svg."""
        from segment_comparison.outputs.figures.canvas import save_figure
        from segment_comparison.outputs.figures.pair import dose_figure
        from segment_comparison.views.dose_histogram import dose_histogram

        save_figure(dose_figure(dose_histogram(self.find(segment))), self._checked(path), self.origin())

    def save_report(self, path: str | Path) -> None:
        """Write the tables and the views of the worst structures to `path`, as one HTML file."""
        from segment_comparison.outputs.report.pair import write_pair_report

        write_pair_report(
            self._checked(path), self, self.comparisons, self.origin(), self.methods_text(), self.protocol
        )

    def __repr__(self) -> str:
        conventions = list(dict.fromkeys(each.convention.name for each in self.comparisons))
        keys = [self.column(name) for name in ("segment", "convention")[: 1 + (len(conventions) > 1)]]
        by_default = {measure.column.title for measure in measures_for(Protocol())} | {NOTES.title}
        further = [
            column
            for column in self.columns[_PRINTED_COLUMNS:]
            if column.prominence or not (column.title in by_default or self.protocol.is_all)
        ]
        # The failed limits are long, so they go below the table.
        parts = [[column for column in self.columns[1:_PRINTED_COLUMNS] if column.name != "failed_limits"]]
        parts += [further[first : first + _FURTHER_COLUMNS] for first in range(0, len(further), _FURTHER_COLUMNS)]
        tables = "\n\n".join(repr(Table([*keys, *columns], self.stored_rows)) for columns in parts)
        failed = [
            f"{row['segment']} fails {row['failed_limits']}." for row in self.stored_rows if row.get("failed_limits")
        ]
        tolerances = {f"{each.tolerance_mm:g} {each.lattice.unit}" for each in self.comparisons}
        footer = (
            f"Convention {', '.join(conventions)}; {self.protocol.border} border; "
            f"surface Dice tolerance {tolerances.pop() if len(tolerances) == 1 else 'per structure'}."
        )
        return "\n".join([tables, "", footer, *map(readable, failed), *grouped_notes(self.comparisons)])

    def _details(self, rows_of: Callable[[Comparison], tuple[list[Column], list[Row]]]) -> ResultTable:
        parts = [rows_of(comparison) for comparison in self.comparisons if comparison.status != "unpaired"]
        if not parts:
            raise InputError("No segments are paired, so there are no slices or lesions to list: see the rows' notes.")
        rows = [row for _, rows in parts for row in rows]
        lattice = self.comparisons[0].lattice
        table = table_in_space(parts[0][0], rows, lattice.calibrated, lattice.flat_axis is not None)
        return ResultTable(table, self.inputs, self.origin)


@documents_options
def compare(
    reference: Source,
    test: Source,
    reference_segment: str | int | None = None,
    test_segment: str | int | None = None,
    *,
    protocol: Any = None,
    image: Source = None,
    dose: Source = None,
    workers: int | None = None,
    progress: Progress = no_progress,
    **options: Any,
) -> Result:
    """Compare every paired segment of two inputs, or two chosen segments. Bad input raises `InputError`.

    Parameters
    ----------
    reference, test
        Each a file, a folder with one file per structure, a SimpleITK or nibabel image, or an array with `spacing`.
    reference_segment, test_segment
        One segment of each, by name, ID or label value. If only one is given, its partner is found as usual.
    protocol
        A JSON file, a dict or a `Protocol`. The other parameters below take the place of what it says.
    image
        The path of the image. An input without a grid takes its grid, and `measures="intensity"` reads its values.
    dose
        The path of an RTDOSE file, or of a volume in Gy. It adds the dose measures of both outlines.
    workers
        1 reads the inputs one after the other.
    progress
        Is called with (pairs done, pairs in all), and stops the work by raising `Cancelled`.

    Returns
    -------
    Result
        One row per pair of segments. Lengths are in mm and volumes in mm³.
    """
    further_inputs = [protocol, image, dose, options.get("labels")]
    protocol = Protocol.of(protocol, **options).for_cases(image is not None, dose is not None)
    if protocol.spacing is not None and all(isinstance(each, str | PathLike) for each in (reference, test)):
        raise InputError(
            "spacing= is for arrays, but both inputs are files: leave it out, or give pixel_size= for PNG."
        )
    items = [CaseInput("", side, absolute_source(source)) for side, source in ((REFERENCE, reference), ("test", test))]
    case = Case("", list(with_tables(items, protocol)), image=checked_volume(image), dose=checked_volume(dose))
    first, second = _read_both(reference, test, case, protocol, checked_workers(workers))
    read = ReadCase(case, protocol, [first, second])
    read.aligned_pair(0, 1)  # Inputs that do not fit each other matter more than their names.
    pairs = read.pairs(0, 1, (reference_segment, test_segment))
    protocol.check_names([*(pair.name for pair in pairs), *(each.title for each in first.segments + second.segments)])
    return Result(first, second, protocol, read.compare(0, 1, pairs, progress), further_inputs)


def _read_both(
    reference: Source, test: Source, case: Case, protocol: Protocol, workers: int | None
) -> tuple[Segmentation, Segmentation]:
    """On two threads, since inflating and scanning release the interpreter. The distance search gains nothing so."""
    read_first = partial(read_source, reference, case, protocol, "The reference")
    read_second = partial(read_source, test, case, protocol, "The test")
    if workers == 1 or _is_light(test):
        return read_first(), read_second()
    with ThreadPoolExecutor(1) as pool:
        second = pool.submit(read_second)
        return read_first(), second.result()


def _is_light(source: Source) -> bool:
    """Whether it is read in less time than a thread would cost."""
    if isinstance(source, str | PathLike):
        return os.path.isfile(source) and Path(source).stat().st_size < _FILE_BYTES_FOR_A_THREAD  # noqa: PTH113
    return isinstance(source, Segmentation) or getattr(source, "nbytes", _BYTES_FOR_A_THREAD) < _BYTES_FOR_A_THREAD
