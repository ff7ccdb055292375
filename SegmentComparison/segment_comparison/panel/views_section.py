"""The map, the hot spots, and what the views show."""

from functools import partial

import qt
from slicer.i18n import tr as _

from segment_comparison.mrml.session.exports import view_exports
from segment_comparison.mrml.session.viewer import VIEWS
from segment_comparison.panel.section import Host, Section
from segment_comparison.panel.widgets.controls import Chooser
from segment_comparison.panel.widgets.map_view import MapView
from segment_comparison.panel.widgets.status import Status
from segment_comparison.views.colours import SIDE_COLOURS


class ViewsSection(Section):
    def __init__(self, host: Host) -> None:
        super().__init__(host, "Views")
        ui, self.viewer = self.ui, self.session.viewer
        self.status = self.addStatus(Status(host.uiFolder, [self.viewer.worker]))
        ui.outlineKey.text = _outlineKey()
        self.map = MapView(self.viewer.go_to_map)
        ui.mapSlot.layout().addWidget(self.map)
        self.hotSpots = Chooser(ui.hotSpots, self.acting(self._goToHotSpot))
        self.onClick(ui.previousButton, partial(self.viewer.step_hot_spot, -1))
        self.onClick(ui.nextButton, partial(self.viewer.step_hot_spot, 1))
        for view in ("surface", *VIEWS):
            self.bind(getattr(ui, f"show_{view}"), f"show_{view}")
        self.addExportMenu(ui.saveButton, lambda: view_exports(self.session))

    def refresh(self) -> None:
        super().refresh()
        ui, viewer, shown = self.ui, self.viewer, self.viewer.shown
        self.widget.setVisible(viewer.owner == self.session.store.choices.tab)
        hasMap = shown is not None and shown.map is not None
        self.status.show("" if hasMap or shown is None else _("This row has no surface distances to show."))
        ui.section.text = _("Where they differ") + (f": {shown.title[:60].replace('&', '&&')}" if shown else "")
        self.map.display(shown)
        ui.mapSlot.setVisible(hasMap)
        ui.outlineKey.setVisible(self.session.store.choices.show_outlines)
        spots = viewer.hot_spots
        first = _("Hot spots: {count}").format(count=len(spots)) if spots else _("No hot spots beyond the tolerance")
        self.hotSpots.show({-1: first, **dict(enumerate(spots))}, viewer.hot_spot)
        ui.stepper.setVisible(hasMap and self.session.store.choices.show_hot_spots)
        ui.stepper.enabled = bool(spots)
        ui.saveButton.enabled = hasMap

    def _goToHotSpot(self, index: int) -> None:
        if index >= 0:
            self.viewer.go_to_hot_spot(index)


def _outlineKey() -> str:
    swatches = {
        side: f'<span style="color: {qt.QColor.fromRgbF(*colour).name()}">■</span>'
        for side, colour in SIDE_COLOURS.items()
    }
    return str(_("Outlines: {reference} reference, {test} test").format(**swatches))
