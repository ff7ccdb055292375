"""A Python process that runs one task at a time, so that a crash in a library costs only that task.

`multiprocessing` would not do: it would run an unguarded script again, or fork a Qt application.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from segment_comparison.api.runner.workers.process_group import ProcessGroup
from segment_comparison.errors import Cancelled

_ENVIRONMENT = {
    "PYTHONSAFEPATH": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Otherwise glibc hands each freed array back to the system, and faults its pages in again for the next.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
}
_MAIN = f"import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); from {__name__} import serve; serve()"
_READY = b"segment-comparison helper "


class Helper:
    """The process starts at first use, and again after a crash. Where none can start, tasks run on the caller's thread.

    `kill` may be called from any thread.
    """

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._group: ProcessGroup | None = None
        self._lock = threading.Lock()
        self._is_killed = self._has_run = False
        # In some applications, the executable is the application itself.
        self._can_start = "python" in Path(sys.executable or "").name.lower()

    def run(self, task: Callable[[], Any]) -> Any:
        if self._process is None and self._can_start:
            try:
                self._start()
                self._has_run = True
            except (OSError, EOFError):
                self.close()
                if self._has_run:  # this may be the task that crashed it, which the caller would not survive
                    raise ChildProcessError("no helper process could be started") from None
                self._can_start = False
        if self._is_killed:
            raise Cancelled
        if self._process is None:
            return task()
        request = pickle.dumps(task, pickle.HIGHEST_PROTOCOL)
        assert self._process.stdout
        try:
            self._send(request)
            has_failed, answer = pickle.load(self._process.stdout)
        except Exception as error:
            self.close()
            if isinstance(error, OSError | EOFError | pickle.UnpicklingError):
                raise ChildProcessError("a library crashed, or memory ran out") from None
            raise
        if has_failed:
            raise answer
        return answer

    def kill(self) -> None:
        self._is_killed = True
        self._kill_group()

    def close(self) -> None:
        self._kill_group()
        process, self._process = self._process, None
        if process:
            assert process.stdin and process.stdout
            with suppress(OSError):
                process.stdin.close()
            with process:
                process.stdout.read()  # ends once the interpreter has, which may not be `process` itself

    def _kill_group(self) -> None:
        with self._lock:
            group, self._group = self._group, None
            if group:
                group.kill()

    def _start(self) -> None:
        with self._lock:
            if self._is_killed:
                return
            self._group = ProcessGroup()
            self._process = subprocess.Popen(
                [sys.executable, "-c", _MAIN],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={**os.environ, **_ENVIRONMENT},
                **self._group.popen_options,
            )
            self._group.add(self._process.pid)
        self._send(pickle.dumps(sys.path))
        # A launcher or a start-up script may print something first.
        greeting = next((line for line in self._process.stdout or () if line.startswith(_READY)), None)
        if greeting is None:
            raise EOFError
        with self._lock:
            if self._group:  # a launcher may have started the interpreter before it was added itself
                self._group.add(int(greeting.removeprefix(_READY)))

    def _send(self, request: bytes) -> None:
        assert self._process and self._process.stdin
        self._process.stdin.write(request)
        self._process.stdin.flush()


def serve() -> None:
    """The helper's side, which ends with an error when its caller is gone."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not end up among the answers
    answer = b"\n%s%d\n" % (_READY, os.getpid())
    while True:
        answers.write(answer)
        answers.flush()
        task = pickle.load(sys.stdin.buffer)
        try:
            answer = pickle.dumps((False, task()), pickle.HIGHEST_PROTOCOL)
        except Exception as error:
            answer = pickle.dumps((True, error))
