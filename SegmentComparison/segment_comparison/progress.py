"""Long work: how many cores it may use, how it reports its progress, and how its caller cancels it."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from numbers import Integral
from typing import Any, TypeVar

from segment_comparison.errors import InputError

Progress = Callable[[int, int], None]
"""Called with (steps done, steps in all) on the caller's thread. It cancels the work by raising `Cancelled`."""
T = TypeVar("T")
_EVERY_S = 0.05

Heartbeat = Callable[[], None]
"""Cancels the work by raising."""


def no_progress(done: int, total: int) -> None:
    """The default callback, which ignores the report."""


def no_heartbeat() -> None:
    """The default, which never cancels."""


def with_heartbeat(items: Iterable[T], heartbeat: Heartbeat) -> Iterator[T]:
    """The items, with a call of `heartbeat` before the first and then about every 50 ms."""
    due_s = 0.0
    for item in items:
        if time.perf_counter() >= due_s:
            heartbeat()
            due_s = time.perf_counter() + _EVERY_S
        yield item


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def checked_workers(workers: Any) -> int | None:
    """The option `workers=`, of which None stands for all cores."""
    if workers is not None and (not isinstance(workers, Integral) or workers < 1):
        raise InputError(f"The number of workers is {workers!r}: give a whole number of 1 or more.")
    return None if workers is None else int(workers)
