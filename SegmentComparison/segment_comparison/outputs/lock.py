"""One run at a time in a folder. The system holds the lock, and so frees it when a run is killed."""

import errno
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from segment_comparison.errors import InputError
from segment_comparison.outputs.files import check_writable_folder, explaining, patiently
from segment_comparison.paths import resolved, unlimited

LOCK = ".segment-comparison.lock"

# A POSIX lock belongs to the process, and would not keep out another thread.
_in_this_process: dict[Path, threading.Lock] = {}


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder, and refuse it if another run is writing there."""
    in_use = InputError(f"Another run is writing to {folder}: wait for it to end, or choose another output folder.")
    check_writable_folder(folder)
    with ExitStack() as held:
        with explaining(folder):
            unlimited(folder).mkdir(parents=True, exist_ok=True)
            path = unlimited(resolved(folder)) / LOCK
            among_threads = _in_this_process.setdefault(path, threading.Lock())
            if not among_threads.acquire(blocking=False):
                raise in_use
            held.callback(among_threads.release)
            # Windows removes the file when the last program closes it.
            flags = os.O_RDWR | os.O_CREAT | getattr(os, "O_TEMPORARY", 0)
            descriptor = patiently(lambda: os.open(path, flags, 0o666))
            held.callback(os.close, descriptor)
            if not _take(descriptor, path):
                raise in_use
        try:
            yield
        finally:
            if sys.platform != "win32":
                with suppress(OSError):
                    path.unlink()


def _take(descriptor: int, path: Path) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
            return True
        import fcntl

        with suppress(OSError):
            os.fchmod(descriptor, 0o666)  # so that a colleague can take up a run that was killed
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return os.path.samestat(os.fstat(descriptor), path.stat())  # unless a run that just ended has removed it
    except OSError as error:
        # Any other error is that of a network drive without locks, which is no reason to refuse the run.
        return error.errno not in (errno.EACCES, errno.EAGAIN, errno.ENOENT)
