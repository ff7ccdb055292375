"""Long work on a thread of its own, while the main thread shows its progress and keeps the application alive."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import TypeVar

import slicer

from segment_comparison.errors import Cancelled
from segment_comparison.progress import Progress, no_progress

T = TypeVar("T")

_POLL_S = 0.03
_ESTIMATE_AFTER_S = 1.0
_DIALOG_AFTER_MS = 400
_DIALOG_STEPS = 1000


class TimeLeft:
    """Words for a progress bar. Make one for each run."""

    def __init__(self) -> None:
        self._start: tuple[float, int] | None = None

    def __call__(self, done: int, total: int) -> str:
        if not total:
            return "Checking the inputs"
        if done >= total:
            return "Writing the results"
        # Work that was resumed says nothing about the speed.
        self._start = self._start or (time.monotonic(), done)
        elapsed_s, steps = time.monotonic() - self._start[0], done - self._start[1]
        if elapsed_s < _ESTIMATE_AFTER_S or not steps:
            return "Comparing"
        left_s = elapsed_s * (total - done) / steps
        if left_s < 90:
            return f"About {max(1, round(left_s))} s left"
        return f"About {left_s / 60:.0f} min left" if left_s < 5400 else f"About {left_s / 3600:.1f} h left"


def waited_for(work: Callable[[Progress], T], progress: Progress | None, title: str) -> T:
    """`work` must not touch MRML. `progress` runs on this thread; None is the application's progress dialog."""
    outcome: Future[T] = Future()
    stop, state = threading.Event(), (0, 0)

    def record(done: int, total: int) -> None:
        nonlocal state
        state = done, total
        if stop.is_set():
            raise Cancelled

    def run() -> None:
        try:
            outcome.set_result(work(record))
        except BaseException as error:
            outcome.set_exception(error)

    with _showing(progress, title) as show:
        threading.Thread(target=run, daemon=True).start()
        try:
            _wait(outcome, lambda: show(*state))
        finally:
            # Once the call has ended, nothing may still be writing to the output folder.
            stop.set()
            _wait(outcome, lambda: None)
    return outcome.result()


def _wait(outcome: Future[T], tick: Callable[[], None]) -> None:
    is_done = False
    while not is_done:
        is_done = bool(wait([outcome], _POLL_S).done)
        tick()
        if application := getattr(slicer, "app", None):
            application.processEvents()


@contextmanager
def _showing(progress: Progress | None, title: str) -> Iterator[Progress]:
    if progress is not None or not (hasattr(slicer, "app") and slicer.util.mainWindow()):
        yield progress or no_progress
        return
    dialog = slicer.util.createProgressDialog(
        maximum=_DIALOG_STEPS, windowTitle=title, autoClose=False, autoReset=False, minimumDuration=_DIALOG_AFTER_MS
    )
    dialog.modal = True  # A second run, or quitting, would have to wait inside this one.
    words = TimeLeft()

    def show(done: int, total: int) -> None:
        if dialog.wasCanceled:
            raise Cancelled(f"{title} was cancelled. With out=, running it again goes on from here.")
        dialog.labelText = words(done, total)
        dialog.value = _DIALOG_STEPS * done // max(1, total)

    try:
        yield show
    finally:
        dialog.close()
        dialog.deleteLater()
