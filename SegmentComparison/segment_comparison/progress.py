"""How long work reports its progress."""

from collections.abc import Callable

Progress = Callable[[int, int], None]
"""Called with (steps done, steps in all) on the caller's thread. It cancels the work by raising `Cancelled`."""


def no_progress(done: int, total: int) -> None:
    """The default callback, which ignores the report."""
