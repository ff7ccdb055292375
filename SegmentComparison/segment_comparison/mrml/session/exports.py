"""The files that the panel writes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from segment_comparison.api.protection import check_output
from segment_comparison.api.result import Result
from segment_comparison.inputs.pairing import mapping_csv
from segment_comparison.inputs.structures.label_map import HandMadePair
from segment_comparison.measures.catalogue import Row
from segment_comparison.mrml.session.pair import ROLES
from segment_comparison.mrml.session.session import Session
from segment_comparison.mrml.session.sheet import Sheet
from segment_comparison.mrml.session.translation import _
from segment_comparison.mrml.session.viewer import Shown
from segment_comparison.mrml.steps import input_ids_of
from segment_comparison.outputs.files import check_not_an_input, write_text
from segment_comparison.outputs.origin import Origin
from segment_comparison.outputs.surface import write_surface
from segment_comparison.outputs.tables import tab_separated, write_csv
from segment_comparison.progress import Progress

Content = TypeVar("Content")


@dataclass(frozen=True)
class Export:
    title: str
    file_name: str
    write: Callable[[Path], None] | None
    """None while there is nothing to write. It runs on a worker's thread."""
    is_result: bool = True
    """A labels file is not, and so replaces any other that the user picks in the dialog."""


def table_exports(sheet: Sheet | None, origin: Origin | None, stem: str) -> list[Export]:
    return [
        _export(_("Table as CSV"), f"{stem}.csv", _write_csv, sheet, origin),
        _export(_("Table as Excel workbook"), f"{stem}.xlsx", _write_workbook, sheet, origin),
    ]


def pair_exports(session: Session) -> list[Export]:
    pair = session.pair
    report = _export(_("Report with figures"), "report.html", _write_report, pair.result, pair.origin)
    return [*table_exports(pair.sheet, pair.origin, "comparison"), report]


def view_exports(session: Session) -> list[Export]:
    shown = session.viewer.shown if session.viewer.shown and session.viewer.shown.surface else None
    origin = None if shown is None else _origin_of(shown, session)
    return [
        _export(_("Map as PNG"), "map.png", _write_map, shown, origin),
        _export(_("Histogram as PNG"), "histogram.png", _write_histogram, shown, origin),
        _export(_("Coloured surface as VTP"), "surface.vtp", _write_surface, shown, origin),
    ]


def mapping_export(pairs: Sequence[HandMadePair]) -> Export:
    def write(path: Path) -> None:
        write_text(mapping_csv(pairs), path)

    return Export(_("Pairs as a labels file"), "pairs.csv", write, is_result=False)


def clipboard_text(sheet: Sheet, origin: Origin) -> str:
    """At full precision, for a spreadsheet."""
    return tab_separated(*_named_rows(sheet, origin))


def start_export(session: Session, export: Export, path: str) -> None:
    write, choices = export.write, session.store.choices
    assert write is not None
    nodes = [*map(session.store.node, ROLES), *session.pair.compared_nodes().values()]
    files = [node.GetStorageNode().GetFileName() for node in nodes if node and node.GetStorageNode()]
    inputs = [*files, choices.labels_path, choices.batch_manifest, choices.study_manifest]
    inputs += [choices.batch_reference, *(choices.batch_folders or ()), *(choices.study_folders or ())]
    if (shown := session.viewer.shown) is not None and shown.is_from_files:
        inputs += input_ids_of(shown.result)

    def work(_progress: Progress) -> None:
        replaces_table = not export.is_result and Path(path).suffix.lower() == ".csv"
        (check_not_an_input if replaces_table else check_output)(path, filter(None, inputs))
        write(Path(path))

    session.exporter.start(_("Writing {name}").format(name=Path(path).name), work)


def _origin_of(shown: Shown, session: Session) -> Origin:
    if shown.is_from_files:
        # The files of all methods and raters often have one name. The row's title tells them apart.
        test = f"{shown.result.test.source} ({shown.title})"
        return Origin(shown.result.reference.source, test, session.cohorts[shown.owner].staleness)
    return session.pair.origin_of(shown.result)


def _export(
    title: str,
    file_name: str,
    write: Callable[[Content, Origin, Path], None],
    content: Content | None,
    origin: Origin | None,
) -> Export:
    return Export(title, file_name, None if content is None or origin is None else partial(write, content, origin))


def _named_rows(sheet: Sheet, origin: Origin) -> tuple[list[str], list[Row]]:
    columns, rows = origin.added_to(sheet.all_columns, sheet.rows)
    return [column.name for column in columns], rows


def _write_csv(sheet: Sheet, origin: Origin, path: Path) -> None:
    write_csv(path, *_named_rows(sheet, origin))


def _write_workbook(sheet: Sheet, origin: Origin, path: Path) -> None:
    from segment_comparison.outputs.workbook import write_xlsx

    write_xlsx(path, {"results": origin.added_to(sheet.all_columns, sheet.rows)})


def _write_report(result: Result, origin: Origin, path: Path) -> None:
    result.with_origin(lambda: origin).save_report(path)


def _write_map(shown: Shown, origin: Origin, path: Path) -> None:
    from segment_comparison.outputs.figures.canvas import save_figure
    from segment_comparison.outputs.figures.pair import map_figure

    assert shown.map is not None
    assert shown.surface is not None
    save_figure(map_figure(shown.map, shown.surface.range_mm), path, origin)


def _write_histogram(shown: Shown, origin: Origin, path: Path) -> None:
    from segment_comparison.outputs.figures.pair import save_histogram

    save_histogram(shown.comparison, path, origin)


def _write_surface(shown: Shown, origin: Origin, path: Path) -> None:
    assert shown.surface is not None
    write_surface(shown.surface.surface, path, origin, shown.surface.range_mm)
