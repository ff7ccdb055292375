"""The protocol's structures, edited as a table."""

from collections.abc import Sequence

import qt
from slicer.i18n import tr as _

from segment_comparison.errors import InputError
from segment_comparison.measures.conventions import REFERENCE_SLICES
from segment_comparison.names import name_key
from segment_comparison.panel.state.options import STRUCTURE_COLUMNS, structure_rows, structures_from
from segment_comparison.panel.widgets.controls import plainLabel, plainToolTip, showText
from segment_comparison.panel.widgets.dialogs import addButtons, newDialog
from segment_comparison.panel.widgets.section import Section
from segment_comparison.protocol.structures import EVERYWHERE
from segment_comparison.table import segment_title

_COLUMN_PIXELS = (140, 160, 100, 115, 150, 110)


def editStructures(section: Section, draft: object = None) -> None:
    """Those in the options, or a `draft` that only counts once the user has accepted it."""
    session, choices = section.session, section.session.store.choices
    dialog = StructuresDialog(structure_rows(choices.changed(structures=draft) if draft else choices))

    def addSegments() -> None:
        known = {name_key(row[0]) for row in dialog.rows()}
        dialog.removeEmptyRows()
        for key, title in session.pair.segments("reference").items():
            name = str(key) if isinstance(key, int) and title == segment_title(key) else title
            if name_key(name) not in known:
                dialog.addRow([name])

    def use() -> None:
        try:
            structures = structures_from(dialog.rows(), session.store.choices)
        except InputError as error:
            showText(dialog.problem, str(error))
            return
        dialog.window.close()
        session.choose(structures=structures)

    buttons = {_("Add a row"): lambda: dialog.addRow([]), _("Remove the row"): dialog.removeRow}
    if session.pair.segments("reference"):
        buttons[_("Add the reference's segments")] = addSegments
    addButtons(
        dialog.window,
        {title: section.acting(action) for title, action in (buttons | {_("Use these"): use}).items()},
        _("Cancel"),
    )
    dialog.window.open()


class StructuresDialog:
    def __init__(self, rows: Sequence[Sequence[str]]) -> None:
        self.window = newDialog(_("Structures of the protocol"), "StructuresDialog", 1060, 440)
        headings = {
            _("Structure"): _("Its name in the results."),
            _("Synonyms"): _("Other names for it, with ; between them. The first that an input has is used."),
            _("Union of"): _("Label values or names of segments, with ; between them."),
            _("Tolerance (mm)"): _("Of surface Dice. Empty takes the one in Options."),
            _("Slices"): _("Which slices are compared."),
            _("If absent"): _(
                "What happens if the reference has not outlined it. By default a structure set skips it."
            ),
            _("Limits"): _("What it must meet to pass, such as dice >= 0.8; hausdorff95_mm <= 5."),
        }
        self._choices = {
            1 + STRUCTURE_COLUMNS.index("within"): {
                "": _("As in Options"),
                REFERENCE_SLICES: _("The reference's"),
                EVERYWHERE: _("All"),
            },
            1 + STRUCTURE_COLUMNS.index("if_absent"): {"": _("Default"), "score": _("Score"), "skip": _("Skip")},
        }
        self.table = qt.QTableWidget(0, len(headings))
        self.table.setHorizontalHeaderLabels(list(headings))
        for column, tip in enumerate(headings.values()):
            self.table.horizontalHeaderItem(column).setToolTip(plainToolTip(tip))
        for column, pixels in enumerate(_COLUMN_PIXELS):
            self.table.setColumnWidth(column, pixels)
        self.table.horizontalHeader().stretchLastSection = True
        self.table.setEditTriggers(qt.QAbstractItemView.AllEditTriggers)
        advice = plainLabel(
            _(
                "Only the structures in this table are compared, or all if it is empty. Write several synonyms, label "
                "values or limits with ; between them, as in: dice >= 0.8; hausdorff95_mm <= 5"
            )
        )
        self.problem = plainLabel("")
        self.problem.objectName, self.problem.styleSheet = "problem", "color: #d92d20"
        advice.wordWrap = self.problem.wordWrap = True
        for widget in (advice, self.table, self.problem):
            self.window.layout().addWidget(widget)
        for row in rows or [[]]:
            self.addRow(row)

    def addRow(self, cells: Sequence[str]) -> None:
        row = self.table.rowCount
        self.table.insertRow(row)
        for column in range(self.table.columnCount):
            cell = cells[column] if column < len(cells) else ""
            if titles := self._choices.get(column):
                box = qt.QComboBox()
                box.addItems(list(titles.values()))
                box.setCurrentIndex(list(titles).index(cell))
                self.table.setCellWidget(row, column, box)
            else:
                self.table.setItem(row, column, qt.QTableWidgetItem(cell))

    def removeRow(self) -> None:
        self.table.removeRow(self.table.currentRow())

    def removeEmptyRows(self) -> None:
        for number, row in reversed(list(enumerate(self.rows()))):
            if not any(row):
                self.table.removeRow(number)

    def rows(self) -> list[list[str]]:
        self.table.setCurrentCell(-1, -1)  # which takes over what is still being typed
        return [
            [
                list(self._choices[column])[self.table.cellWidget(row, column).currentIndex]
                if column in self._choices
                else self.table.item(row, column).text()
                for column in range(self.table.columnCount)
            ]
            for row in range(self.table.rowCount)
        ]
