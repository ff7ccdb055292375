"""The default executor: threads, which hand their tasks to helper processes if the run is long or may crash.

Threads start at once, but lose a quarter of their time or more to Python's lock.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from queue import LifoQueue, SimpleQueue
from typing import Any

from segment_comparison.api.runner.workers.helper import Helper
from segment_comparison.errors import Cancelled

_TRIAL_S = 0.3
_WORTH_STARTING_S = 1.5
_STEPS_FOR_NO_TRIAL = 3000

_this_thread = threading.local()


def stop_if_cancelled() -> None:
    """For a long task to call between its steps, since a thread cannot be killed."""
    if (stopped := getattr(_this_thread, "stopped", None)) and stopped.is_set():
        raise Cancelled


class Pool(Executor):
    def __init__(self, workers: int) -> None:
        self.uses_processes = False
        self._queue: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        self._stopped = threading.Event()
        self._first_progress: tuple[float, int] | None = None
        self._helpers = [Helper() for _ in range(workers)]
        # Last in, first out, so that no process starts while another is idle.
        self._idle: LifoQueue[Helper] = LifoQueue()
        for helper in self._helpers:
            self._idle.put(helper)
        # Daemons, so that a second Ctrl-C need not wait for the step in hand.
        self._threads = [threading.Thread(target=self._work, daemon=True) for _ in range(workers)]
        for thread in self._threads:
            thread.start()

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        self._queue.put((future, partial(function, *args, **kwargs)))
        return future

    def adapt(self, done: int, total: int, holds_images: bool) -> None:
        """Change to processes if enough work is left to repay starting them, and sending them images in memory."""
        self._first_progress = began_s, done_then = self._first_progress or (time.perf_counter(), done)
        elapsed_s = time.perf_counter() - began_s
        is_long = elapsed_s > _TRIAL_S and elapsed_s * (total - done) / max(1, done - done_then) > _WORTH_STARTING_S
        if len(self._threads) > 1 and (total - done > _STEPS_FOR_NO_TRIAL or (is_long and not holds_images)):
            self.uses_processes = True

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Nothing runs on: helpers are killed, and threads are waited for until their next `stop_if_cancelled`."""
        self._stopped.set()
        for helper in self._helpers:
            helper.kill()
            self._queue.put(None)
        for thread in self._threads:
            thread.join()
        for helper in self._helpers:
            helper.close()

    def _work(self) -> None:
        _this_thread.stopped = self._stopped
        while (job := self._queue.get()) is not None:
            future, task = job
            if self._stopped.is_set():
                future.cancel()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(self._in_helper(task) if self.uses_processes else task())
                except BaseException as error:  # otherwise the caller would wait for ever
                    future.set_exception(error)

    def _in_helper(self, task: Callable[[], Any]) -> Any:
        helper = self._idle.get()
        try:
            return helper.run(task)
        finally:
            self._idle.put(helper)
