"""Spreading one comparison over the cores. NumPy and zlib release the interpreter while they work."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# More threads than this only queue for the interpreter, and each holds a map in memory.
_MOST_THREADS = 4
_allowed = ContextVar("allowed_threads", default=1)


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def using_cores(workers: int | None) -> Iterator[None]:
    """Let `mapped` use this many cores, or all. A batch does not: it spreads whole cases instead."""
    token = _allowed.set(min(workers or core_count(), _MOST_THREADS))
    try:
        yield
    finally:
        _allowed.reset(token)


def mapped(function: Callable[[Item], Outcome], items: Sequence[Item], *, is_heavy: bool = True) -> list[Outcome]:
    """`function` of each item, on threads if they are allowed and the work is heavy enough to repay them."""
    count = min(_allowed.get(), len(items)) if is_heavy else 1
    if count < 2:
        return [function(item) for item in items]
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(function, items))
