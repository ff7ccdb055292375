"""The panel's few windows."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from segment_comparison.errors import MissingPackageError
from segment_comparison.mrml.session.exports import Export, clipboard_text
from segment_comparison.mrml.session.sheet import Sheet
from segment_comparison.mrml.session.worker import Worker
from segment_comparison.outputs.origin import Origin
from segment_comparison.panel.widgets.controls import Widget, plainLabel
from segment_comparison.panel.widgets.sheet_view import SheetView


def newDialog(title: str, name: str, width: int, height: int) -> Widget:
    dialog = qt.QDialog(slicer.util.mainWindow())
    dialog.objectName, dialog.windowTitle = name, title
    dialog.setAttribute(qt.Qt.WA_DeleteOnClose)
    dialog.setLayout(qt.QVBoxLayout())
    dialog.resize(width, height)
    return dialog


def addButtons(dialog: Widget, actions: Mapping[str, Callable[[], object]]) -> None:
    """These, and Close."""
    row = qt.QHBoxLayout()
    row.addStretch(1)
    for title, action in {**actions, _("Close"): lambda: dialog.close()}.items():
        button = qt.QPushButton(title)
        button.connect("clicked()", action)
        row.addWidget(button)
    dialog.layout().addLayout(row)


def showMethods(methods: str, staleness: str) -> None:
    text = f"{staleness}\n\n{methods}" if staleness else methods
    dialog, page = newDialog(_("Methods text"), "MethodsDialog", 620, 320), qt.QPlainTextEdit()
    page.setPlainText(text)
    page.readOnly = True
    dialog.layout().addWidget(page)
    addButtons(dialog, {_("Copy"): lambda: slicer.app.clipboard().setText(text)})
    dialog.open()


def showSheet(title: str, sheet: Sheet, origin: Origin, actions: Mapping[str, Callable[[], object]]) -> None:
    dialog, table = newDialog(title, "SheetDialog", 900, 560), qt.QTableWidget()
    table.setEditTriggers(qt.QAbstractItemView.NoEditTriggers)
    table.setSelectionBehavior(qt.QAbstractItemView.SelectRows)
    if origin.staleness:
        dialog.layout().addWidget(plainLabel(origin.staleness))
    dialog.layout().addWidget(table)
    SheetView(table, None).show(sheet)
    addButtons(dialog, {_("Copy"): lambda: slicer.app.clipboard().setText(clipboard_text(sheet, origin)), **actions})
    dialog.open()


def askWhereToSave(export: Export) -> str:
    """Empty if the user cancels. The dialog adds the ending before it asks about overwriting."""
    ending = Path(export.file_name).suffix
    dialog = qt.QFileDialog(slicer.app.activeModalWidget() or slicer.util.mainWindow(), export.title)
    dialog.acceptMode, dialog.defaultSuffix = qt.QFileDialog.AcceptSave, ending[1:]
    dialog.setNameFilter(f"{export.title} (*{ending})")
    dialog.selectFile(export.file_name)
    dialog.deleteLater()
    return str(dialog.selectedFiles()[0]) if dialog.exec() else ""


def offerInstallation(workers: Sequence[Worker], refresh: Callable[[], None]) -> None:
    """For work that failed for lack of packages: ask once, install them, and start it again."""
    for worker in workers:
        failure = worker.failure
        if failure is None or failure.retry is None or not isinstance(failure.error, MissingPackageError):
            continue
        worker.fail(failure.error)
        if slicer.util.confirmOkCancelDisplay(f"{failure.message} {_('Download and install them into Slicer now?')}"):
            with slicer.util.tryWithErrorDisplay(_("The packages could not be installed."), waitCursor=True):
                slicer.util.pip_install(list(failure.error.packages))
            importlib.invalidate_caches()
            failure.retry()
            refresh()
