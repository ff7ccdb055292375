"""The whole panel, and its tabs for one pair, for a batch and for an observer study."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from segment_comparison.api.compare import Result
from segment_comparison.measures.comparison import SIDES
from segment_comparison.mrml.logic import SegmentCompareLogic
from segment_comparison.panel.state.choices import TAB
from segment_comparison.panel.state.cohort import CohortState
from segment_comparison.panel.state.inputs import node_titles, offered_nodes
from segment_comparison.panel.state.samples import add_phantom
from segment_comparison.panel.state.session import Session, clipboard_text, pair_exports, table_exports
from segment_comparison.panel.state.sheet import Sheet
from segment_comparison.panel.widgets.controls import Chooser, Status, Widget, plainToolTip, showText
from segment_comparison.panel.widgets.dialogs import SheetView, offerInstallation, showMethods, showSheet
from segment_comparison.panel.widgets.options_section import OptionsSection, pairByHand
from segment_comparison.panel.widgets.section import Host, Section
from segment_comparison.panel.widgets.views_section import ViewsSection
from segment_comparison.protocol.protocol import OPTIONS
from segment_comparison.table import Table

_WATCHING_MS = 50
_VISIBLE_ROWS = 7
_VISIBLE_COHORT_ROWS = 4


class _PlacesInSettings:
    """The paths that scenes refer to by key stay on this computer, in Slicer's settings."""

    def get(self, key: str, /) -> str | None:
        return str(slicer.app.userSettings().value(f"SegmentCompare/Places/{key}", ""))

    def __setitem__(self, key: str, text: str, /) -> None:
        slicer.app.userSettings().setValue(f"SegmentCompare/Places/{key}", text)


class Panel:
    def __init__(self, logic: SegmentCompareLogic, layout: Widget, uiFolder: Path) -> None:
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", self._poll)
        self.session = Session(logic, self._wake, _PlacesInSettings())
        host = Host(self.session, uiFolder, self.refresh)
        self.pairTab = PairTab(host)
        self.cohortTabs = {kind: CohortTab(host, cohort) for kind, cohort in self.session.cohorts.items()}
        self.views, self.options = ViewsSection(host), OptionsSection(host)
        self._tabs = {TAB: self.pairTab, **self.cohortTabs}
        self._sections = [*self._tabs.values(), self.views, self.options]

        # A QTabWidget would be as tall as its tallest page.
        self.tabBar = qt.QTabBar()
        for title in (_("Pair"), _("Batch"), _("Study")):
            self.tabBar.addTab(title)
        self.tabBar.connect("currentChanged(int)", self._onTabChanged)
        layout.addWidget(self.tabBar)
        for section in (*self._tabs.values(), self.views):
            layout.addWidget(section.widget)
        layout.addStretch(1)
        self.refresh()

    def refresh(self) -> None:
        current = self.session.store.choices.tab
        self.tabBar.setCurrentIndex(list(self._tabs).index(current))
        for name, tab in self._tabs.items():
            tab.widget.setVisible(name == current)
        if (slot := self._tabs[current].ui.optionsSlot.layout()).count() == 0:
            slot.addWidget(self.options.widget)
        for section in self._sections:
            section.refresh()
        self._wake()

    def close(self) -> None:
        self._timer.disconnect("timeout()", self._poll)
        self.session.close()

    def _onTabChanged(self, index: int) -> None:
        self.session.choose(tab=list(self._tabs)[index])
        self.refresh()

    def _wake(self) -> None:
        if not self._timer.active:
            self._timer.start(0 if self.session.is_working else _WATCHING_MS)

    def _poll(self) -> None:
        with slicer.util.RenderBlocker():
            hasChanged = self.session.poll()
        if hasChanged:
            self.refresh()
            offerInstallation(self.session.workers, self.refresh)
        for section in self._sections:
            section.showProgress()
        self._timer.stop()
        if self.session.needs_polling:
            self._wake()


class PairTab(Section):
    def __init__(self, host: Host) -> None:
        super().__init__(host, "SegmentCompare")
        ui, session = self.ui, self.session
        self.pair = session.pair
        self.nodes, self.segments = {}, {}
        for side in SIDES:
            self.nodes[side] = Chooser(getattr(ui, f"{side}Node"), self.acting(partial(session.choose_input, side)))
            self.segments[side] = Chooser(
                getattr(ui, f"{side}Segment"), self.acting(partial(self._chooseSegment, side))
            )
        self.status = self.addStatus(Status(host.uiFolder, [self.pair.worker, session.exporter]))
        self.table = SheetView(ui.table, _VISIBLE_ROWS, self.acting(self.pair.select))
        self.bind(ui.autoUpdate, "auto_update")
        self.onClick(ui.sampleButton, self._loadSample)
        self.onClick(ui.compareButton, self.pair.compare)
        self.onClick(ui.pairingButton, lambda: pairByHand(self))
        self.onClick(ui.copyButton, self._copy)
        self.onClick(ui.methodsButton, self._showMethods)
        self.addExportMenu(ui.saveButton, lambda: pair_exports(session))
        self._addDetailsMenu()

    def refresh(self) -> None:
        super().refresh()
        ui, pair, store = self.ui, self.pair, self.session.store
        self._showInputs()
        reason = pair.why_not()
        ui.compareButton.enabled = not reason and pair.worker.job is None
        ui.compareButton.toolTip = plainToolTip(reason or _("Measure how much and where the two differ."))
        if pair.staleness or store.problem:
            self.status.show(f"{store.problem or pair.staleness} {reason}", isWarning=True)
        else:
            self.status.show(reason)
        ui.pairingButton.setVisible(pair.needs_pairing)
        ui.results.setVisible(pair.sheet is not None)
        ui.detailsButton.enabled = pair.result is not None
        self.table.show(pair.sheet, store.choices.row)
        showText(ui.notes, pair.sheet.notes(store.choices.row) if pair.sheet else "")

    def _showInputs(self) -> None:
        store, nodes = self.session.store, offered_nodes(self.session.scene)
        titles = {None: _("Choose…"), **dict(zip(nodes, node_titles(nodes), strict=True))}
        self.ui.sampleButton.setVisible(not nodes)
        for side, other in (SIDES, SIDES[::-1]):
            self.nodes[side].show(titles, store.node(side))
            segments = self.pair.segments(side)
            is_paired = getattr(store.choices, f"{other}_segment") is not None
            whole = _("Matching segment") if is_paired else _("All segments")
            self.segments[side].show({None: whole, **segments}, getattr(store.choices, f"{side}_segment"))
            self.segments[side].box.enabled = self.segments[side].box.currentIndex != 0 or bool(segments)

    def _chooseSegment(self, side: str, segment: str | int | None) -> None:
        self.session.choose_input(side, self.session.store.node(side), segment)

    def _loadSample(self) -> None:
        with slicer.util.WaitCursor():
            add_phantom(self.session.scene)
            slicer.util.resetSliceViews()

    def _copy(self) -> None:
        self.pair.check_for_edits()
        if self.pair.sheet and self.pair.origin:
            slicer.app.clipboard().setText(clipboard_text(self.pair.sheet, self.pair.origin))

    def _showMethods(self) -> None:
        self.pair.check_for_edits()
        if self.pair.record:
            showMethods(self.pair.record.methods, self.pair.staleness)

    def _addDetailsMenu(self) -> None:
        menu = qt.QMenu(self.ui.detailsButton)
        details: dict[str, tuple[str, Callable[..., Table]]] = {
            _("Per slice, as the image was sliced"): ("slices", Result.slices),
            _("Per axial slice"): ("slices", partial(Result.slices, axis="axial")),
            _("Per coronal slice"): ("slices", partial(Result.slices, axis="coronal")),
            _("Per sagittal slice"): ("slices", partial(Result.slices, axis="sagittal")),
            _("Per lesion"): ("lesions", Result.lesions),
        }
        for title, (stem, tableOf) in details.items():
            menu.addAction(title).connect("triggered()", self.acting(partial(self._breakDown, title, stem, tableOf)))
        self.ui.detailsButton.setMenu(menu)

    def _breakDown(self, title: str, stem: str, tableOf: Callable[..., Table]) -> None:
        if (result := self.pair.result) is None:
            return

        def show(table: Table) -> None:
            self.pair.check_for_edits()
            sheet, origin = Sheet(table), self.pair.origin_of(result)
            exports = table_exports(sheet, origin, stem)
            showSheet(
                title, sheet, origin, {each.title + "…": self.acting(partial(self.save, each)) for each in exports}
            )

        self.session.exporter.start(title, lambda progress: tableOf(result), show)


class CohortTab(Section):
    def __init__(self, host: Host, cohort: CohortState) -> None:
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
            self.bindChooser(ui.consensus, "consensus", OPTIONS["consensus"].choices)
            self.bind(ui.saveConsensus, "save_consensus")
        else:
            self.bind(ui.reference, "batch_reference")
        self.status = self.addStatus(Status(host.uiFolder, [cohort.worker, self.session.exporter], tellsTimeLeft=True))
        self.summary = SheetView(ui.summary, _VISIBLE_COHORT_ROWS)
        self.worst = SheetView(ui.worst, _VISIBLE_COHORT_ROWS, self.acting(cohort.open_case))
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
