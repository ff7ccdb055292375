"""The files that the panel writes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from segment_comparison.api.result import Result
from segment_comparison.errors import InputError
from segment_comparison.inputs.pairing import mapping_csv
from segment_comparison.inputs.structures.label_map import HandMadePair
from segment_comparison.mrml.session.pair import ROLES
from segment_comparison.mrml.session.session import Session
from segment_comparison.mrml.session.sheet import Sheet
from segment_comparison.mrml.session.translation import _
from segment_comparison.mrml.session.viewer import Shown
from segment_comparison.outputs.files import check_not_an_input, replacing
from segment_comparison.outputs.surface import write_surface
from segment_comparison.outputs.tables import tab_separated, write_csv

Content = TypeVar("Content")


@dataclass(frozen=True)
class Export:
    title: str
    file_name: str
    write: Callable[[Path], None] | None
    """None while there is nothing to write. It runs on a worker's thread."""


def table_exports(sheet: Sheet | None, stem: str) -> list[Export]:
    return [
        _export(_("Table as CSV"), f"{stem}.csv", _write_csv, sheet),
        _export(_("Table as Excel workbook"), f"{stem}.xlsx", _write_workbook, sheet),
    ]


def pair_exports(session: Session) -> list[Export]:
    report = _export(_("Report with figures"), "report.html", Result.save_report, session.pair.result)
    return [*table_exports(session.pair.sheet, "comparison"), report]


def view_exports(session: Session) -> list[Export]:
    shown = session.viewer.shown if session.viewer.shown and session.viewer.shown.surface else None
    return [
        _export(_("Map as PNG"), "map.png", _write_map, shown),
        _export(_("Histogram as PNG"), "histogram.png", _write_histogram, shown),
        _export(_("Coloured surface as VTP"), "surface.vtp", _write_surface, shown),
    ]


def mapping_export(pairs: Sequence[HandMadePair]) -> Export:
    def write(path: Path) -> None:
        with replacing(path) as temporary:
            temporary.write_text(mapping_csv(pairs), "utf-8")

    return Export(_("Pairs as a labels file"), "pairs.csv", write)


def clipboard_text(sheet: Sheet) -> str:
    """At full precision, for a spreadsheet."""
    return tab_separated(_names(sheet), sheet.rows)


def start_export(session: Session, export: Export, path: str) -> None:
    write, choices = export.write, session.store.choices
    assert write is not None
    nodes = [*map(session.store.node, ROLES), *session.pair.compared_nodes().values()]
    files = [node.GetStorageNode().GetFileName() for node in nodes if node and node.GetStorageNode()]
    try:
        check_not_an_input(path, [*files, choices.labels_path, choices.batch_manifest, choices.study_manifest])
    except InputError as error:
        session.exporter.fail(error)
        return
    session.exporter.start(_("Writing {name}").format(name=Path(path).name), lambda progress: write(Path(path)))


def _export(title: str, file_name: str, write: Callable[[Content, Path], None], content: Content | None) -> Export:
    return Export(title, file_name, None if content is None else partial(write, content))


def _write_csv(sheet: Sheet, path: Path) -> None:
    write_csv(path, _names(sheet), sheet.rows)


def _names(sheet: Sheet) -> list[str]:
    return [column.name for column in sheet.all_columns]


def _write_workbook(sheet: Sheet, path: Path) -> None:
    from segment_comparison.outputs.workbook import write_xlsx

    write_xlsx(path, {"results": (sheet.all_columns, sheet.rows)})


def _write_map(shown: Shown, path: Path) -> None:
    from segment_comparison.outputs.figures.canvas import save_figure
    from segment_comparison.outputs.figures.pair import map_figure

    assert shown.map is not None
    save_figure(map_figure(shown.map), path)


def _write_histogram(shown: Shown, path: Path) -> None:
    from segment_comparison.outputs.figures.pair import save_histogram

    save_histogram(shown.comparison, path)


def _write_surface(shown: Shown, path: Path) -> None:
    assert shown.surface is not None
    write_surface(shown.surface.surface, path)
