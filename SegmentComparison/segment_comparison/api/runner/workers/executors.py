"""Where the work runs, and how its progress is shown."""

import sys
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from importlib.util import find_spec

from segment_comparison import optional
from segment_comparison.api.runner.workers.pool import Pool
from segment_comparison.cores import core_count
from segment_comparison.errors import InputError
from segment_comparison.progress import Progress, no_progress

_CONNECT_S = 15


@contextmanager
def executing(workers: int | None, executor: Executor | None, scheduler: str | None) -> Iterator[tuple[Executor, int]]:
    """An executor and the number of tasks that it can run at once. The caller's own executor is left open."""
    if executor is not None:
        if scheduler is not None or not hasattr(executor, "submit"):
            raise InputError("Give either a concurrent.futures executor as executor=, or an address as scheduler=.")
        yield executor, workers or getattr(executor, "_max_workers", None) or core_count()
    elif scheduler is not None:
        with _dask(scheduler) as (cluster, threads):
            yield cluster, workers or threads
    else:
        with Pool(workers or core_count()) as pool:
            yield pool, workers or core_count()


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


@contextmanager
def _dask(address: str) -> Iterator[tuple[Executor, int]]:
    optional.require("Running on a Dask scheduler", "distributed")
    from distributed import Client

    try:
        client = Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"The Dask scheduler at {address} cannot be reached ({error}): check the address.") from None
    with client:
        # Not pure: the same path may hold another file than it did in an earlier run.
        yield client.get_executor(pure=False), max(core_count(), sum(client.nthreads().values()))
