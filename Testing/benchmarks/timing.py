"""Time and peak memory of a job, each in a process of its own so that none warms or fills memory for the next."""

import ctypes
import multiprocessing
import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Timing:
    seconds: float
    megabytes: float = float("nan")
    value: object = None
    finished: bool = True

    def __str__(self):
        return f"{self.seconds:.3g}" if self.finished else f">{self.seconds:.3g}"


def timed(job, *, prepare=lambda: (), limit_seconds=600.0, repeat_seconds=2.0):
    """The best of the runs of `job(*prepare())` that start within `repeat_seconds`, or of three short ones."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_run, args=(job, prepare, repeat_seconds, sender))
    child.start()
    sender.close()
    best = Timing(limit_seconds, finished=False)
    try:
        receiver.recv()
        while receiver.poll(limit_seconds):
            best = receiver.recv()
        os.killpg(child.pid, signal.SIGKILL)
    except EOFError:
        pass
    child.join()
    if child.exitcode > 0:
        raise RuntimeError("A benchmark job failed.")
    return best


def _run(job, prepare, repeat_seconds, sender):
    os.setpgrp()
    arguments = prepare()
    ctypes.CDLL(None).malloc_trim(0)  # or memory that the parent has freed would be used unseen
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = _status_megabytes("VmRSS")
    sender.send("ready")
    best, began, runs = None, time.perf_counter(), 0
    while (
        best is None
        or time.perf_counter() - began < repeat_seconds
        or (runs < 3 and best.seconds < 2.5 * repeat_seconds)
    ):
        start = time.perf_counter()
        value = job(*arguments)
        seconds, runs = time.perf_counter() - start, runs + 1
        if best is None or seconds < best.seconds:
            best = Timing(seconds, _status_megabytes("VmHWM") - before, value)
            sender.send(best)


def _status_megabytes(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_head(title, *cells):
    print(f"\n### {title}\n")
    print_row(*cells)
    print("|" + "---|" * len(cells))


def ratio(peer, ours):
    return f"{'' if peer.finished else '>'}{peer.seconds / ours.seconds:.1f}×"
