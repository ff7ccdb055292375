"""The options, which all three tabs share."""

from functools import partial

import qt
from slicer.i18n import tr as _

from segment_comparison.measures.catalogue import ON_REQUEST
from segment_comparison.measures.conventions import ALL, CONVENTIONS
from segment_comparison.measures.settings import REFERENCE_SLICES
from segment_comparison.mrml.reading.nodes import REGION_NODE_TYPES, REGION_ROLES
from segment_comparison.mrml.session.choices import MARGIN, NODE, TAB
from segment_comparison.mrml.session.inputs import node_titles, offered_nodes
from segment_comparison.mrml.types import Node
from segment_comparison.panel.pairing_dialog import pairByHand
from segment_comparison.panel.section import Host, Section
from segment_comparison.panel.widgets.controls import Chooser, plainToolTip

_EDITED_CHOICES = (
    "tolerance",
    "percentiles",
    "labels_path",
    "threshold",
    "background",
    "pixel_size",
    "signed",
    "hide_inputs",
)


class OptionsSection(Section):
    def __init__(self, host: Host) -> None:
        super().__init__(host, "Options")
        ui = self.ui
        for choice in _EDITED_CHOICES:
            self.bind(getattr(ui, choice), choice)
        self.bind(ui.regionMargin, "region_margin_mm")
        self.bind(ui.colourLimit, "colour_limit_mm")
        self._bindChoosers()
        self.nodes, self.segments = {}, {}
        for role in REGION_ROLES:
            self.nodes[role] = Chooser(getattr(ui, f"{role}Node"), self.acting(partial(self._chooseRegion, role)))
            self.segments[role] = Chooser(
                getattr(ui, f"{role}Segment"), self.acting(partial(self._chooseSegment, role))
            )
        self.measures = {name: self._measureBox(name) for name in ON_REQUEST}
        self.onClick(ui.pairingButton, lambda: pairByHand(self))

    def refresh(self) -> None:
        super().refresh()
        ui, choices = self.ui, self.session.store.choices
        for name, box in self.measures.items():
            box.checked = name in (choices.measures or ())
        self._showRegion("region", {"": _("The whole image"), MARGIN: _("Box around both, plus")})
        self._showRegion("within", {"": _("Everywhere"), REFERENCE_SLICES: _("Slices on which the reference is drawn")})
        ui.regionMargin.setVisible(choices.region == MARGIN)
        ui.pairingButton.text = _("Change the pairs made by hand…") if choices.pairs else _("Pair segments by hand…")
        ui.pairingButton.enabled = choices.tab == TAB and self.session.pair.has_inputs
        ui.pixel_size.enabled = choices.tab != TAB

    def _bindChoosers(self) -> None:
        ui = self.ui
        conventions = {"": _("Default"), **{name: name for name in CONVENTIONS}, ALL: _("All, side by side")}
        tips = [
            _("standard, or mesh for two inputs without voxels: contours or meshes."),
            *(each.summary for each in CONVENTIONS.values()),
        ]
        self.bindChooser(ui.convention, "convention", conventions, tips)
        self.bindChooser(ui.border, "border", {"closed": _("Closed: cut faces count"), "open": _("Open: they do not")})
        alignments = {
            "": _("Refuse if in doubt"),
            "physical": _("Physical: trust the headers"),
            "voxels": _("Voxels: ignore the headers"),
        }
        self.bindChooser(ui.align, "align", alignments)
        spaces = {"": _("As the file says, or else LPS"), "LPS": "LPS", "RAS": "RAS"}
        self.bindChooser(ui.mesh_space, "mesh_space", spaces)
        self.bindChooser(ui.side, "side", {"": _("The farther one"), "reference": _("Reference"), "test": _("Test")})

    def _measureBox(self, name: str) -> qt.QCheckBox:
        titles = {
            "added_path_length": _("Added path length"),
            "lesions": _("Lesion counts and F1"),
            "smallest_distance": _("Smallest distance"),
            "over_under": _("Over- and under-segmentation"),
        }
        box = qt.QCheckBox(titles[name])
        box.toolTip = plainToolTip(ON_REQUEST[name][0].upper() + ON_REQUEST[name][1:] + ".")
        self.ui.measuresSlot.layout().addWidget(box)
        self.onClick(
            box, lambda: self.session.choose(measures=[n for n, b in self.measures.items() if b.checked] or None)
        )
        return box

    def _showRegion(self, role: str, plainTitles: dict[str, str]) -> None:
        store, nodes = self.session.store, offered_nodes(self.session.scene, REGION_NODE_TYPES)
        kind = getattr(store.choices, role)
        titles = {**plainTitles, **dict(zip(nodes, node_titles(nodes), strict=True))}
        self.nodes[role].show(titles, store.node(role) if kind == NODE else kind)
        segments = self.session.pair.segments(role)
        self.segments[role].show({None: _("All segments"), **segments}, getattr(store.choices, f"{role}_segment"))
        self.segments[role].box.setVisible(bool(segments))

    def _chooseRegion(self, role: str, chosen: Node | str) -> None:
        self.session.choose_input(role, None if isinstance(chosen, str) else chosen)
        if isinstance(chosen, str):
            self.session.choose(**{role: chosen})

    def _chooseSegment(self, role: str, segment: str | int | None) -> None:
        self.session.choose_input(role, self.session.store.node(role), segment)
