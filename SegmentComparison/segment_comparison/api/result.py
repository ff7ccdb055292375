"""What `compare` returns."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self

from segment_comparison.api.protection import check_output
from segment_comparison.errors import InputError
from segment_comparison.geometry.segmentation import Segmentation
from segment_comparison.measures.catalogue import Column, Row, measures_for, row_of
from segment_comparison.measures.comparison import Comparison
from segment_comparison.measures.settings import Settings
from segment_comparison.outputs.notes import grouped_notes
from segment_comparison.outputs.origin import Origin
from segment_comparison.outputs.tables import write_csv, write_json
from segment_comparison.outputs.text import text_table

_PRINTED_COLUMNS = 12
_FURTHER_COLUMNS = 8


class Table:
    """Rows, and their columns' titles, units and definitions."""

    def __init__(
        self,
        columns: Sequence[Column],
        rows: Sequence[Row],
        comparisons: Sequence[Comparison],
        inputs: Sequence[object],
        origin: Callable[[], Origin],
    ) -> None:
        calibrated = all(comparison.frame.calibrated for comparison in comparisons)
        is_2d = any(comparison.frame.flat_axis is not None for comparison in comparisons)
        self.columns = [column.in_space(calibrated, is_2d) for column in columns]
        self.comparisons = comparisons
        self._shown_names = {own.name: shown.name for own, shown in zip(columns, self.columns, strict=True)}
        self._rows, self._inputs, self._origin = rows, inputs, origin

    def rows(self) -> list[Row]:
        """A list of dicts, keyed like the CSV."""
        return [{shown: row[own] for own, shown in self._shown_names.items()} for row in self._rows]

    def save_csv(self, path: str | Path) -> None:
        """The rows at full precision, followed by the names of both inputs in `reference_input` and `test_input`."""
        columns, rows = self._origin().added_to(self.columns, self.rows())
        write_csv(self._checked(path), [column.name for column in columns], rows)

    def save_xlsx(self, path: str | Path) -> None:
        """The same table as `save_csv`, and a sheet that defines its columns."""
        from segment_comparison.outputs.workbook import write_xlsx

        write_xlsx(self._checked(path), {"results": self._origin().added_to(self.columns, self.rows())})

    def __repr__(self) -> str:
        return text_table(self.columns[:_PRINTED_COLUMNS], self.rows())

    def _checked(self, path: str | Path) -> str | Path:
        check_output(path, self._inputs)
        return path


class Result(Table):
    """One row per pair of segments. Views take a segment's name, and default to the first pair with distances."""

    def __init__(
        self,
        reference: Segmentation,
        test: Segmentation,
        settings: Settings,
        comparisons: Sequence[Comparison],
        further_inputs: Sequence[object] = (),
    ) -> None:
        self.reference, self.test, self.settings = reference, test, settings
        titles = [segment.title for each in (reference, test) for segment in each.segments]
        settings.check_structures([*(comparison.name for comparison in comparisons), *titles])
        measures = measures_for(settings)
        rows = [row_of(comparison, measures) for comparison in comparisons]
        inputs = [reference.identity, test.identity, *further_inputs]
        origin = partial(Origin, reference.source, test.source)
        super().__init__([measure.column for measure in measures], rows, comparisons, inputs, origin)

    def with_origin(self, origin: Callable[[], Origin]) -> Self:
        """A copy whose files say what `origin` gives when they are written: the inputs' names, and any staleness."""
        result = copy(self)
        result._origin = origin
        return result

    def comparison(self, segment: str | int | None = None) -> Comparison:
        """The surfaces and distances behind a row."""
        measured = [comparison for comparison in self.comparisons if comparison.directed]
        for comparison in measured:
            if segment is None or comparison.name == str(segment):
                return comparison
        if not measured:
            raise InputError("No pair of segments has surface distances to show: see the rows' status and notes.")
        names = ", ".join(dict.fromkeys(comparison.name for comparison in measured))
        raise InputError(f"{segment!r} has no surface distances: choose from {names}.")

    def methods_text(self) -> str:
        """A paragraph for a paper's methods section."""
        from segment_comparison.measures.methods import methods_text

        return methods_text(self.settings, self.rows())

    def slices(self, axis: str | None = None) -> Table:
        """One row per slice and segment. `axis` is axial, coronal or sagittal; by default, as the image was sliced."""
        from segment_comparison.measures.slices import slice_rows

        return self._details(lambda comparison: slice_rows(comparison, axis))

    def lesions(self) -> Table:
        """One row per connected component, matched one to one."""
        from segment_comparison.measures.lesions import lesion_rows

        return self._details(lesion_rows)

    def save_json(self, path: str | Path) -> None:
        origin = self._origin()
        sources = {"reference": origin.reference, "test": origin.test}
        sources |= {"out_of_date": origin.staleness} if origin.staleness else {}
        write_json(self._checked(path), self.rows(), **sources, methods=self.methods_text())

    def save_surface(self, path: str | Path, segment: str | int | None = None) -> None:
        """The surface coloured by signed distance, as .vtp."""
        from segment_comparison.outputs.surface import write_surface
        from segment_comparison.views.distance_surface import distance_surface

        write_surface(distance_surface(self.comparison(segment)), self._checked(path), self._origin())

    def save_map(self, path: str | Path, segment: str | int | None = None) -> None:
        """The distance map, as .png or .svg."""
        from segment_comparison.outputs.figures.pair import save_distance_map

        save_distance_map(self.comparison(segment), self._checked(path), self._origin())

    def save_histogram(self, path: str | Path, segment: str | int | None = None) -> None:
        """The cumulative histogram, as .png or .svg."""
        from segment_comparison.outputs.figures.pair import save_histogram

        save_histogram(self.comparison(segment), self._checked(path), self._origin())

    def save_report(self, path: str | Path) -> None:
        """One self-contained HTML file."""
        from segment_comparison.outputs.report.pair import write_pair_report

        write_pair_report(
            self._checked(path),
            origin=self._origin(),
            columns=self.columns,
            rows=self.rows(),
            comparisons=self.comparisons,
            methods=self.methods_text(),
        )

    def __repr__(self) -> str:
        rows = self.rows()
        conventions = list(dict.fromkeys(str(row["convention"]) for row in rows))
        settings = replace(self.settings, convention=None) if self.settings.is_all else self.settings
        asked_for = _column_names(settings) - _column_names(Settings())
        by_name = dict(zip(self._shown_names, self.columns, strict=True))
        keys = [by_name["segment"], *([by_name["convention"]] if len(conventions) > 1 else [])]
        further = [column for name, column in by_name.items() if name in asked_for]
        parts = [self.columns[1:_PRINTED_COLUMNS]]
        parts += [further[first : first + _FURTHER_COLUMNS] for first in range(0, len(further), _FURTHER_COLUMNS)]
        tables = "\n\n".join(text_table([*keys, *columns], rows) for columns in parts)
        return "\n".join([tables, "", self._footer(conventions), *grouped_notes(self.comparisons)])

    def _footer(self, conventions: list[str]) -> str:
        tolerances = {f"{row['tolerance_mm']:g}" for row in self._rows}
        tolerance = (
            f"{tolerances.pop()} {'mm' if self.reference.calibrated else 'px'}" if len(tolerances) == 1 else None
        )
        return (
            f"Convention {', '.join(conventions)}; {self.settings.border} border; "
            f"surface Dice tolerance {tolerance or 'per structure'}."
        )

    def _details(self, rows_of: Callable[[Comparison], tuple[list[Column], list[Row]]]) -> Table:
        parts = [rows_of(comparison) for comparison in self.comparisons if comparison.status != "unpaired"]
        if not parts:
            raise InputError("No segments are paired, so there is nothing to break down: see the rows' notes.")
        rows = [row for _, rows in parts for row in rows]
        return Table(parts[0][0], rows, self.comparisons, self._inputs, self._origin)


def _column_names(settings: Settings) -> set[str]:
    return {measure.column.name for measure in measures_for(settings)}
