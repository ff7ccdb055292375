"""Slicer's translation function, which only the application has."""

from collections.abc import Callable

import slicer

if hasattr(slicer, "app"):
    from slicer.i18n import tr
else:
    tr = str

_: Callable[[str], str] = tr
