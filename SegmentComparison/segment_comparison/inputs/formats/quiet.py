"""Keeping a library's warnings about a file off the console: a fault that matters becomes an `InputError`."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

# The filters are global, so two threads that saved and restored them out of turn would leave them changed.
_FILTERS_LOCK = threading.RLock()


@contextmanager
def without_warnings() -> Iterator[None]:
    with _FILTERS_LOCK, warnings.catch_warnings(action="ignore"):
        yield
