"""The tab for a batch, and the tab for an observer study."""

from pathlib import Path

import qt
from slicer.i18n import tr as _

from segment_comparison.mrml.session.cohort import Cohort
from segment_comparison.panel.section import Host, Section
from segment_comparison.panel.widgets.controls import plainToolTip
from segment_comparison.panel.widgets.dialogs import showMethods
from segment_comparison.panel.widgets.sheet_view import SheetView
from segment_comparison.panel.widgets.status import Status

_VISIBLE_ROWS = 4


class CohortTab(Section):
    def __init__(self, host: Host, cohort: Cohort) -> None:
        super().__init__(host, "Cohort")
        ui, self.cohort, kind = self.ui, cohort, cohort.kind
        self._isStudy = kind == "study"
        self.bindChooser(
            ui.source, f"{kind}_source", {"folders": _("In folders"), "manifest": _("Listed in a manifest")}
        )
        self.bind(ui.manifest, f"{kind}_manifest")
        self.bind(ui.out, f"{kind}_out")
        if self._isStudy:
            ui.foldersLabel.text = _("Raters:")
            methods = {"majority": _("Majority vote"), "staple": "STAPLE", "none": _("None")}
            self.bindChooser(ui.consensus, "consensus", methods)
            self.bind(ui.saveConsensus, "save_consensus")
        else:
            self.bind(ui.reference, "batch_reference")
        self.status = self.addStatus(Status(host.uiFolder, [cohort.worker, self.session.exporter], tellsTimeLeft=True))
        self.summary = SheetView(ui.summary, _VISIBLE_ROWS)
        self.worst = SheetView(ui.worst, _VISIBLE_ROWS, self.acting(cohort.open_case))
        self.onClick(ui.addButton, self._addFolder)
        self.onClick(ui.removeButton, self._removeFolder)
        self.onClick(ui.runButton, cohort.run)
        self.onClick(ui.reportButton, lambda: cohort.report(self.session.exporter, _open))
        self.onClick(ui.folderButton, lambda: _open(cohort.report_path.parent))
        self.onClick(ui.methodsButton, lambda: showMethods(cohort.methods, cohort.staleness))

    def refresh(self) -> None:
        super().refresh()
        ui, cohort = self.ui, self.cohort
        self._showInputs()
        reason = cohort.why_not()
        ui.runButton.enabled = not reason and not cohort.worker.is_busy
        ui.runButton.toolTip = plainToolTip(reason or _("Compare all cases. A run that was stopped goes on."))
        self.status.show(reason or cohort.message, isWarning=cohort.needs_attention)
        ui.results.setVisible(cohort.summary is not None)
        self.summary.show(cohort.summary)
        self.worst.show(cohort.worst, cohort.row)
        ui.reportButton.enabled = cohort.result is not None or cohort.report_path.is_file()

    @property
    def _folders(self) -> list[str]:
        return list(getattr(self.session.store.choices, f"{self.cohort.kind}_folders") or ())

    def _showInputs(self) -> None:
        ui = self.ui
        inFolders = getattr(self.session.store.choices, f"{self.cohort.kind}_source") == "folders"
        rows = (
            (ui.manifestLabel, ui.manifest, not inFolders),
            (ui.referenceLabel, ui.reference, inFolders and not self._isStudy),
            (ui.foldersLabel, ui.folderBox, inFolders),
            (ui.consensusLabel, ui.consensusBox, self._isStudy),
        )
        for label, editor, isShown in rows:
            label.setVisible(isShown)
            editor.setVisible(isShown)
        if [ui.folders.item(row).text() for row in range(ui.folders.count)] != self._folders:
            ui.folders.clear()
            ui.folders.addItems(self._folders)
        ui.removeButton.enabled = bool(self._folders)

    def _addFolder(self) -> None:
        start = str(Path(self._folders[-1]).parent) if self._folders else self.ui.reference.currentPath
        folder = qt.QFileDialog.getExistingDirectory(self.widget, _("Add a folder of cases"), start)
        if folder and folder not in self._folders:
            self._setFolders([*self._folders, folder])

    def _removeFolder(self) -> None:
        folders = self._folders
        del folders[self.ui.folders.currentRow]
        self._setFolders(folders)

    def _setFolders(self, folders: list[str]) -> None:
        self.session.choose(**{f"{self.cohort.kind}_folders": folders})


def _open(path: Path) -> None:
    qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path)))
