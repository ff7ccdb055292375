"""Where the work runs, and how its progress is shown."""

import sys
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor
from contextlib import contextmanager
from importlib.util import find_spec

from segment_comparison.api.runner.workers.cluster import Cluster, connected
from segment_comparison.api.runner.workers.pool import Pool
from segment_comparison.cores import core_count
from segment_comparison.errors import InputError
from segment_comparison.progress import Progress, no_progress


@contextmanager
def executing(workers: int | None, executor: Executor | None, scheduler: str | None) -> Iterator[tuple[Executor, int]]:
    """An executor and the number of tasks that it can run at once. The caller's own executor is left open."""
    if executor is not None and (scheduler is not None or not hasattr(executor, "submit")):
        raise InputError(
            "Give either a concurrent.futures executor or a Dask client as executor=, or an address as scheduler=."
        )
    try:
        if scheduler is not None:
            with connected(scheduler) as cluster:
                yield cluster, workers or cluster.thread_count()
        elif executor is None:
            with Pool(workers or core_count()) as pool:
                yield pool, workers or core_count()
        elif given := Cluster.of(executor):
            yield given, workers or given.thread_count()
        else:
            yield executor, workers or getattr(executor, "_max_workers", None) or core_count()
    except BrokenExecutor as error:
        raise InputError(
            f"The workers have stopped ({error}). With out=, running it again goes on from here. "
            "If an input made them crash, leave out executor= and scheduler=, and it costs only its own row."
        ) from error


@contextmanager
def showing(progress: Progress | None) -> Iterator[Progress]:
    """The caller's callback, or else a bar if there is a terminal to draw it on."""
    if progress is not None or not (sys.stderr and sys.stderr.isatty() and find_spec("tqdm")):
        yield progress or no_progress
        return
    from tqdm import tqdm

    layout = "{percentage:3.0f}% |{bar}| {elapsed} so far, {remaining} left"
    with tqdm(total=1, bar_format=layout, leave=False, miniters=0, smoothing=0) as bar:
        is_first = True

        def draw(done: int, total: int) -> None:
            nonlocal is_first
            if is_first:  # resumed work says nothing about the speed
                bar.initial, is_first = done, False
            bar.total = total
            bar.update(done - bar.n)

        yield draw
