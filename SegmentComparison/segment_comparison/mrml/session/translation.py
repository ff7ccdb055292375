"""Slicer's translation function, which only the application has."""

from collections.abc import Callable

_: Callable[[str], str]
try:
    from slicer.i18n import tr as _
except ImportError:
    _ = str

__all__ = ["_"]
