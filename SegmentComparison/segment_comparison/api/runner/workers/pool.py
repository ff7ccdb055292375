"""The default executor: threads, which hand their tasks to helper processes once the run proves long.

Threads start at once, but lose a quarter of their time or more to Python's lock.
`multiprocessing` is no way out: it would run an unguarded script again, or fork a Qt application.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any

_TRIAL_S = 0.3
_WORTH_STARTING_S = 1.5
_STEPS_FOR_NO_TRIAL = 3000
_HELPER_ENVIRONMENT = {
    "PYTHONSAFEPATH": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Otherwise glibc hands each freed array back to the system, and faults its pages in again for the next.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
}
_HELPER_MAIN = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
    "from segment_comparison.api.runner.workers.pool import serve; serve()"
)


class Pool(Executor):
    def __init__(self, workers: int) -> None:
        self.uses_processes = False
        self._workers = workers
        self._queue: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        self._helpers: list[_Helper] = []
        self._is_open = True
        self._first_progress: tuple[float, int] | None = None
        for _ in range(workers):
            # Daemons, so that Ctrl-C need not wait for the case in hand.
            threading.Thread(target=self._work, daemon=True).start()

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        self._queue.put((future, partial(function, *args, **kwargs)))
        return future

    def adapt(self, done: int, total: int, holds_images: bool) -> None:
        """Change to processes if enough work is left to repay starting them, and sending them images in memory."""
        self._first_progress = began_s, done_then = self._first_progress or (time.perf_counter(), done)
        elapsed_s = time.perf_counter() - began_s
        is_long = elapsed_s > _TRIAL_S and elapsed_s * (total - done) / max(1, done - done_then) > _WORTH_STARTING_S
        if self._workers > 1 and (total - done > _STEPS_FOR_NO_TRIAL or (is_long and not holds_images)):
            self.uses_processes = True

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Never waits: helpers are stopped, and a thread ends after the task that it is on."""
        self._is_open = False
        for _ in range(self._workers):
            self._queue.put(None)
        for helper in self._helpers:
            helper.kill()

    def _work(self) -> None:
        helper = _Helper()
        self._helpers.append(helper)
        while (job := self._queue.get()) is not None:
            future, task = job
            if self._is_open and future.set_running_or_notify_cancel():
                try:
                    future.set_result(helper.run(task) if self.uses_processes else task())
                except Exception as error:
                    future.set_exception(error)
        helper.close()


class _Helper:
    """One process, started at first use. Where none can be started, tasks run on the calling thread."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        # In some applications, the executable is the application itself.
        self._can_start = "python" in Path(sys.executable or "").name.lower()

    def run(self, task: Callable[[], Any]) -> Any:
        if self._process is None and self._can_start:
            self._start()
        if self._process is None:
            return task()
        request = pickle.dumps(task, pickle.HIGHEST_PROTOCOL)
        try:
            has_failed, answer = self._exchange(request)
        except (OSError, EOFError, pickle.UnpicklingError):
            self.close()
            raise ChildProcessError("its worker process ended, perhaps for lack of memory") from None
        if has_failed:
            raise answer
        return answer

    def kill(self) -> None:
        self._can_start = False
        if process := self._process:
            process.kill()

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()

    def _start(self) -> None:
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _HELPER_MAIN],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={**os.environ, **_HELPER_ENVIRONMENT},
                # Ctrl-C is for the caller, which stops its helpers.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
            self._exchange(pickle.dumps(sys.path))
        except (OSError, EOFError, pickle.UnpicklingError):
            self._can_start = False
            self.close()

    def _exchange(self, request: bytes) -> Any:
        assert self._process and self._process.stdin and self._process.stdout
        self._process.stdin.write(request)
        self._process.stdin.flush()
        return pickle.load(self._process.stdout)


def serve() -> None:
    """A helper's life, which ends with an error when its caller is gone."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not end up among the answers
    answer = pickle.dumps("ready")
    while True:
        answers.write(answer)
        answers.flush()
        task = pickle.load(sys.stdin.buffer)
        try:
            answer = pickle.dumps((False, task()), pickle.HIGHEST_PROTOCOL)
        except Exception as error:
            answer = pickle.dumps((True, error))
