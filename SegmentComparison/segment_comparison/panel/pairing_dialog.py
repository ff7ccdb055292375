"""Pairing segments by hand."""

from collections.abc import Sequence

import qt
from slicer.i18n import tr as _

from segment_comparison.errors import InputError
from segment_comparison.inputs.structures.label_map import MISSED, HandMadePair
from segment_comparison.mrml.session.exports import mapping_export
from segment_comparison.mrml.session.inputs import completed_pairs, has_extras, segment_title, segments_among
from segment_comparison.panel.section import Section
from segment_comparison.panel.widgets.controls import plainLabel
from segment_comparison.panel.widgets.dialogs import addButtons, newDialog


def pairByHand(section: Section) -> None:
    session = section.session
    try:
        pairs = session.pair.pairs_to_edit()
    except InputError as error:
        session.pair.worker.fail(error)
        return
    dialog = PairingDialog(pairs)

    def use(chosen: list[HandMadePair] | None) -> None:
        dialog.window.close()
        session.choose(pairs=chosen, reference_segment=None, test_segment=None)
        if chosen and not session.pair.why_not():
            session.pair.compare()

    buttons = {
        _("Compare these pairs"): lambda: use(dialog.pairs()),
        _("Save as labels file…"): lambda: section.save(mapping_export(dialog.pairs())),
    }
    if session.store.choices.pairs:
        buttons[_("Pair by name again")] = lambda: use(None)
    addButtons(dialog.window, {title: section.acting(action) for title, action in buttons.items()})
    dialog.window.open()


class PairingDialog:
    def __init__(self, pairs: Sequence[HandMadePair]) -> None:
        self.window = newDialog(_("Pair segments by hand"), "PairingDialog", 480, 420)
        self._tests = segments_among(test for _reference, test in pairs)
        self._partners = [None, MISSED, *self._tests]
        titles = [_("(not compared)"), _("(missed by the test)"), *map(segment_title, self._tests)]
        rows, self._boxes = qt.QWidget(), {}
        form = qt.QFormLayout(rows)
        form.addRow(_("Reference"), plainLabel(_("Test")))
        for reference, test in pairs:
            if reference not in (None, MISSED):
                box = self._boxes[reference] = qt.QComboBox()
                box.addItems(titles)
                box.setCurrentIndex(self._partners.index(test))
                form.addRow(plainLabel(segment_title(reference)), box)
        scroller = qt.QScrollArea()
        scroller.setWidgetResizable(True)
        scroller.setWidget(rows)
        advice = plainLabel(
            _(
                "Check every pair. Where names do not pair the segments, their overlap does. A missed segment is "
                "scored with an overlap of 0, and one that is not compared is left out."
            )
        )
        advice.wordWrap = True
        self._extras = qt.QCheckBox(_("Score test segments without a partner as extra"))
        self._extras.checked = has_extras(pairs)
        for widget in (advice, scroller, self._extras):
            self.window.layout().addWidget(widget)

    def pairs(self) -> list[HandMadePair]:
        chosen = [(reference, self._partners[box.currentIndex]) for reference, box in self._boxes.items()]
        return completed_pairs(chosen, self._tests, self._extras.checked)
