"""The table that shows a `Sheet`, and the panel's few windows."""

import importlib
import textwrap
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from segment_comparison.errors import MissingPackageError
from segment_comparison.outputs.tables import Origin
from segment_comparison.panel.state.session import Export, clipboard_text
from segment_comparison.panel.state.sheet import Sheet
from segment_comparison.panel.state.worker import Worker
from segment_comparison.panel.widgets.controls import Widget, plainLabel, plainToolTip, quietly
from segment_comparison.table import Table, cell_text

_TITLE_CHARACTERS = 13
_NAME_CHARACTERS = 30
_CELL_CHARACTERS = 40
_MEASURES_IN_SIGHT = 5
_PAGE_ROWS = 150
_PADDING_PIXELS = 6
_ARROW_PIXELS = 20


class SheetView:
    def __init__(self, table: Widget, visibleRows: int | None, selected: Callable[[int], None] | None = None) -> None:
        """Without `visibleRows`, it takes the height that it is given. `selected` gets an index into the sheet."""
        self.table, self._visibleRows, self._selected = table, visibleRows, selected
        self._sheet: Sheet | None = None
        self._order: list[int] = []
        self._filled: set[int] = set()
        self._lines = 1
        self._current: int | None = None
        self._sorting: tuple[int | None, bool] = None, False
        table.verticalHeader().setSectionResizeMode(qt.QHeaderView.Fixed)
        table.verticalHeader().minimumSectionSize = 1
        table.horizontalHeader().highlightSections = False
        table.horizontalHeader().connect("sectionClicked(int)", self._sortBy)
        table.verticalScrollBar().connect("valueChanged(int)", lambda value: self._fillInSight())
        table.connect("itemSelectionChanged()", self._onSelection)

    def show(self, sheet: Sheet | None, current: int | None = None) -> None:
        self._current = current
        if sheet is not self._sheet:
            if not (sheet and self._sheet and sheet.columns == self._sheet.columns):
                self._sorting = None, False
            self._sheet = sheet
            self._fill()
        self._markCurrent()

    def _markCurrent(self) -> None:
        table = self.table
        if self._current in self._order and self._selectedIndex() != self._current:
            row, left = self._order.index(self._current), table.horizontalScrollBar().value
            with quietly(table):
                table.selectRow(row)
            table.horizontalScrollBar().value = left

    def _selectedIndex(self) -> int | None:
        rows = self.table.selectionModel().selectedRows()
        return self._order[rows[0].row()] if rows else None

    def _onSelection(self) -> None:
        index = self._selectedIndex()
        if self._selected and index is not None and index != self._current:
            self._selected(index)

    def _sortBy(self, column: int) -> None:
        """The worst first, and the other way round at the second click."""
        assert self._sheet is not None
        worstFirst = self._sheet.columns[column].better == "lower"
        self._sorting = column, not self._sorting[1] if column == self._sorting[0] else worstFirst
        self._fill()
        self._markCurrent()
        self.table.verticalScrollBar().value = 0

    def _fill(self) -> None:
        table, sheet = self.table, self._sheet or Sheet(Table((), ()))
        self._order = sheet.order(*self._sorting)
        long = [index for index in self._order[:_PAGE_ROWS] if len(sheet.name(index)) > _NAME_CHARACTERS]
        self._lines = max((len(sheet.name_lines(index)) for index in long), default=1)
        table.verticalHeader().defaultSectionSize = self._lines * table.fontMetrics().lineSpacing() + _PADDING_PIXELS
        with quietly(table):
            table.clear()
            table.setRowCount(len(sheet.rows))
            table.setColumnCount(len(sheet.columns))
            for number, column in enumerate(sheet.columns):
                title = textwrap.fill(column.heading, max(_TITLE_CHARACTERS, len(column.heading) // 2 + 4))
                table.setHorizontalHeaderItem(number, _item(title, f"{column.heading}: {column.definition}"))
        self._filled = set()
        self._fillInSight()
        self._sizeColumns()
        if self._visibleRows:
            self._fit(self._visibleRows)

    def _sizeColumns(self) -> None:
        table, header, (column, descending) = self.table, self.table.horizontalHeader(), self._sorting
        header.setSortIndicatorShown(False)
        table.resizeColumnsToContents()
        if column is not None:
            header.setSortIndicatorShown(True)
            header.setSortIndicator(column, qt.Qt.DescendingOrder if descending else qt.Qt.AscendingOrder)
            table.setColumnWidth(column, table.columnWidth(column) + _ARROW_PIXELS)

    def _fit(self, visibleRows: int) -> None:
        table, header = self.table, self.table.horizontalHeader()
        rows = min(table.rowCount, visibleRows) * table.verticalHeader().defaultSectionSize
        frame = header.sizeHint.height() + table.horizontalScrollBar().sizeHint.height() + 2 * table.frameWidth
        table.setFixedHeight(rows + frame)
        # The leading measures are always in sight.
        widths = [table.columnWidth(number) for number in range(min(_MEASURES_IN_SIGHT, table.columnCount))]
        bar = table.verticalScrollBar().sizeHint.width() * (table.rowCount > visibleRows)
        table.minimumWidth = table.verticalHeader().sizeHint.width() + sum(widths) + bar + 2 * table.frameWidth

    def _fillInSight(self) -> None:
        """A table per slice can have more cells than can be made without a pause."""
        top = max(0, self.table.rowAt(0) - _PAGE_ROWS // 10)
        for position in range(top, min(top + _PAGE_ROWS, len(self._order), self.table.rowCount)):
            if self._sheet and position not in self._filled:
                self._filled.add(position)
                self._fillRow(self._sheet, position, self._order[position])

    def _fillRow(self, sheet: Sheet, position: int, index: int) -> None:
        name, notes = sheet.name(index), sheet.notes(index)
        lines = [
            _shortened(line, _NAME_CHARACTERS) for line in (sheet.name_lines(index) if self._lines > 1 else [name])
        ]
        title = _item("\n".join(lines) + " *" * bool(notes), f"{name}: {notes}" if notes else name)
        self.table.setVerticalHeaderItem(position, title)
        for number, column in enumerate(sheet.columns):
            text = cell_text(sheet.rows[index].get(column.name), column.unit)
            cell = _item(_shortened(text, _CELL_CHARACTERS), text if column.is_text else "")
            cell.setTextAlignment(qt.Qt.AlignVCenter | (qt.Qt.AlignLeft if column.is_text else qt.Qt.AlignRight))
            self.table.setItem(position, number, cell)


def _item(text: str, tip: str) -> Widget:
    item = qt.QTableWidgetItem(text)
    if tip:
        item.setToolTip(plainToolTip(tip))
    return item


def _shortened(text: str, most: int) -> str:
    """Names often differ at their ends."""
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-most // 2 :]}"


def newDialog(title: str, name: str, width: int, height: int) -> Widget:
    dialog = qt.QDialog(slicer.util.mainWindow())
    dialog.objectName, dialog.windowTitle = name, title
    dialog.setAttribute(qt.Qt.WA_DeleteOnClose)
    dialog.setLayout(qt.QVBoxLayout())
    dialog.resize(width, height)
    return dialog


def addButtons(dialog: Widget, actions: Mapping[str, Callable[[], object]], closing: str = "") -> None:
    """These, and one that closes the dialog, which is called Close unless `closing` says otherwise."""
    row = qt.QHBoxLayout()
    row.addStretch(1)
    for title, action in {**actions, closing or _("Close"): lambda: dialog.close()}.items():
        button = qt.QPushButton(title)
        button.autoDefault = not closing  # Enter ends a cell of a table, and must not press a button too.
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
