"""What a batch or a study would compare, before it runs."""

from typing import TYPE_CHECKING

import qt
from slicer.i18n import tr as _

from segment_comparison.panel.state.session import Export
from segment_comparison.panel.widgets.controls import plainLabel
from segment_comparison.panel.widgets.dialogs import addButtons, newDialog
from segment_comparison.panel.widgets.section import Section
from segment_comparison.panel.widgets.structures_dialog import editStructures

if TYPE_CHECKING:
    from segment_comparison.api.preview import Preview


def showPreview(section: Section, preview: "Preview") -> None:
    dialog, pages = newDialog(_("Preview"), "PreviewDialog", 1000, 560), qt.QTabWidget()
    dialog.layout().addWidget(label := plainLabel(preview.summary))
    label.wordWrap = True
    dialog.layout().addWidget(pages)
    for table in (each for each in (preview.cases, preview.passed_over, preview.structures) if each.stored_rows):
        page = qt.QPlainTextEdit()
        page.readOnly, page.lineWrapMode = True, qt.QPlainTextEdit.NoWrap
        page.setFont(qt.QFontDatabase.systemFont(qt.QFontDatabase.FixedFont))
        page.setPlainText(repr(table))
        pages.addTab(page, _(table.title))

    def checkDraft() -> None:
        dialog.close()
        editStructures(section, preview.protocol.document()["structures"])

    actions = {_("Save as manifest…"): lambda: section.save(Export(_("Manifest"), "cases.csv", preview.save_manifest))}
    actions |= {_("Check the drafted structures…"): checkDraft} if preview.protocol.structures else {}
    addButtons(dialog, {title: section.acting(action) for title, action in actions.items()})
    dialog.open()
