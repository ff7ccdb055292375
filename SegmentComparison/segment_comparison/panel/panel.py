"""The whole panel: three tabs, the views and the options, all showing one `Session`."""

from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from segment_comparison.mrml.logic import SegmentCompareLogic
from segment_comparison.mrml.session.choices import TAB
from segment_comparison.mrml.session.session import Session
from segment_comparison.panel.cohort_tab import CohortTab
from segment_comparison.panel.options_section import OptionsSection
from segment_comparison.panel.pair_tab import PairTab
from segment_comparison.panel.section import Host
from segment_comparison.panel.views_section import ViewsSection
from segment_comparison.panel.widgets.controls import Widget
from segment_comparison.panel.widgets.dialogs import offerInstallation

_WATCHING_MS = 50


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
