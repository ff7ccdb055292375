"""Letting the caller show progress, or cancel, during long passes over rows and groups."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")
_EVERY_S = 0.05

Checkpoint = Callable[[], None]
"""Cancels the work by raising."""


def no_checkpoint() -> None:
    """The default, which never cancels."""


def checking(items: Iterable[T], checkpoint: Checkpoint) -> Iterator[T]:
    """The items, with a call of `checkpoint` before the first and then about every 50 ms."""
    due_s = 0.0
    for item in items:
        if time.perf_counter() >= due_s:
            checkpoint()
            due_s = time.perf_counter() + _EVERY_S
        yield item
