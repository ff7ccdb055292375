"""Labels, tool tips and combo boxes in which users' text stays plain text."""

import html
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import qt

Widget = Any
"""A Qt object. PythonQt's classes have no type information."""


def plainToolTip(text: str) -> str:
    """Qt would guess whether a tool tip is HTML, and wraps its lines only if it is."""
    return f"<p>{html.escape(text)}</p>" if text else ""


def plainLabel(text: str) -> Widget:
    label = qt.QLabel()
    label.textFormat = qt.Qt.PlainText
    label.text = text
    return label


def showText(label: Widget, text: str) -> None:
    label.text = text
    label.setVisible(bool(text))


@contextmanager
def quietly(widget: Widget) -> Iterator[None]:
    """Without the widget's signals."""
    before = widget.blockSignals(True)
    try:
        yield
    finally:
        widget.blockSignals(before)


class Chooser:
    """A combo box of Python values. Unlike Slicer's selectors, it never chooses by itself."""

    def __init__(self, box: Widget, chosen: Callable[[Any], None]) -> None:
        self.box = box
        self._items: list[tuple[Any, str]] = []
        box.connect("activated(int)", lambda index: chosen(self._items[index][0]))

    def show(self, titles: Mapping[Any, str], current: object, tips: Sequence[str] = ()) -> None:
        """The box is blank if `current` is not among the titles' keys."""
        if list(titles.items()) != self._items:
            self._items = list(titles.items())
            self.box.clear()
            self.box.addItems(list(titles.values()))
            for index, tip in enumerate([*tips, *list(titles.values())[len(tips) :]]):
                self.box.setItemData(index, plainToolTip(tip), qt.Qt.ToolTipRole)
        self.box.setCurrentIndex(list(titles).index(current) if current in titles else -1)
