"""Compare medical segmentations: one pair, a batch or an observer study."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from segment_comparison.errors import Cancelled, InputError
from segment_comparison.version import __version__

if TYPE_CHECKING:
    from segment_comparison.api.batch import batch, preview_batch
    from segment_comparison.api.compare import compare
    from segment_comparison.api.load import load
    from segment_comparison.api.study import preview_study, study
    from segment_comparison.measures.measure import Measure
    from segment_comparison.protocol.protocol import Protocol

__all__ = [
    "Cancelled",
    "InputError",
    "Measure",
    "Protocol",
    "__version__",
    "batch",
    "compare",
    "load",
    "preview_batch",
    "preview_study",
    "study",
]
_MODULES = {name: f"api.{name}" for name in ("batch", "compare", "load", "study")}
_MODULES |= {"Measure": "measures.measure", "Protocol": "protocol.protocol"}
_MODULES |= {"preview_batch": "api.batch", "preview_study": "api.study"}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that one comparison does not pay for importing the statistics.
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
