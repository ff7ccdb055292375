"""Reads the files behind a review's rows on threads, and ahead of the reviewer."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from segment_comparison.evaluation.case import Case, Failure
from segment_comparison.evaluation.read_case import ReadCase, read_item
from segment_comparison.geometry.volume import Volume
from segment_comparison.inputs.volumes import read_volume_file
from segment_comparison.protocol.protocol import Protocol

Wanted = tuple[Case, Iterable[int]]
"""A case, and the numbers of some of its inputs."""

_THREADS = 3


class Reader:
    """It holds only the cases that were last named to `keep`, so that memory does not grow with the review."""

    def __init__(self, protocol: Protocol) -> None:
        self._protocol, self._lock = protocol, threading.Lock()
        self._pool = ThreadPoolExecutor(_THREADS, "SegmentCompare")
        self._reads: dict[object, Future[Any]] = {}

    @property
    def is_reading(self) -> bool:
        with self._lock:
            return not all(read.done() for read in self._reads.values())

    def keep(self, wanted: Iterable[Wanted]) -> None:
        """Begin to read these inputs and their images, in this order, and forget the other cases."""
        wanted = list(wanted)
        cases = {each for case, _ in wanted for each in (case, self._image_key(case))}
        with self._lock:
            for key in [key for key in self._reads if (key[0] if isinstance(key, tuple) else key) not in cases]:
                self._reads.pop(key).cancel()
        for each in wanted:
            self.begin(*each)

    def begin(self, case: Case, numbers: Iterable[int]) -> None:
        """Begin to read these inputs of `case`, and its image."""
        self._image(case)
        for number in numbers:
            self._input(case, number)

    def read(self, case: Case, numbers: Iterable[int]) -> ReadCase:
        """With these of its inputs."""
        reads = {number: self._input(case, number) for number in numbers}
        inputs = [reads[number].result() if number in reads else Failure("") for number in range(len(case.items))]
        return ReadCase(case, self._protocol, inputs)

    def image(self, case: Case) -> Volume | None:
        """None unless it has a file. `InputError` says why that cannot be read."""
        read = self._image(case)
        return read.result() if read else None

    def close(self) -> None:
        self.keep(())
        self._pool.shutdown(wait=False)

    @staticmethod
    def _image_key(case: Case) -> Path | None:
        return case.image if isinstance(case.image, Path) else None

    def _image(self, case: Case) -> "Future[Volume] | None":
        path = self._image_key(case)
        return self._begun(path, partial(read_volume_file, path)) if path else None

    def _input(self, case: Case, number: int) -> Future[Any]:
        return self._begun((case, number), partial(read_item, case.items[number], case, self._protocol))

    def _begun(self, key: object, read: Callable[[], Any]) -> Future[Any]:
        with self._lock:
            if (known := self._reads.get(key)) is None or _has_failed(known):
                self._reads[key] = self._pool.submit(read)
            return self._reads[key]


def _has_failed(read: Future[Any]) -> bool:
    """Then it is tried again, since the user may have put the file in its place."""
    return read.done() and (read.exception() is not None or isinstance(read.result(), Failure))
