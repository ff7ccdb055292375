"""Drives jobs on any executor, a few at a time, while the caller's thread stays responsive."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Generic, NamedTuple, TypeVar

from segment_comparison.api.runner.workers.cluster import Cluster
from segment_comparison.api.runner.workers.pool import stop_if_cancelled

T = TypeVar("T")
POLL_S = 0.05


class Task(NamedTuple):
    call: Callable[[], Any]
    steps: int
    """What it adds to the progress."""


Job = Generator[Sequence[Task], list[Any], T]
"""Yields tasks that may run side by side, and is sent their results, or thrown the first of their errors."""


@dataclass(eq=False)
class _Running(Generic[T]):
    job: Job[T]
    futures: list[Future[Any]] = field(default_factory=list)


def run_inline(job: Job[T]) -> T:
    results: Any = None
    while True:
        try:
            results = [_called(task) for task in job.send(results)]
        except StopIteration as stop:
            finished: T = stop.value
            return finished


def run_jobs(jobs: Iterable[Job[T]], executor: Executor, at_once: int, advance: Callable[[int], None]) -> Iterator[T]:
    """Each job's result as it finishes. `advance` gets the steps done since its last call, at least every 50 ms."""
    waiting = iter(jobs)
    running: list[_Running[T]] = []
    steps: dict[Future[Any], int] = {}
    try:
        while running := running + [_Running(job) for job in islice(waiting, at_once - len(running))]:
            ready = [each for each in running if not any(future in steps for future in each.futures)]
            for each in ready:
                try:
                    tasks = _next_tasks(each)
                except StopIteration as stop:
                    running.remove(each)
                    yield stop.value
                else:
                    each.futures = [_submitted(task, executor) for task in tasks]
                    steps |= {future: task.steps for future, task in zip(each.futures, tasks, strict=True)}
            if not ready:
                if isinstance(executor, Cluster):
                    executor.check_connection()
                advance(sum(steps.pop(future) for future in wait(steps, POLL_S, FIRST_COMPLETED).done))
    finally:
        for future in steps:
            future.cancel()


def _called(task: Task) -> Any:
    stop_if_cancelled()
    return task.call()


def _submitted(task: Task, executor: Executor) -> Future[Any]:
    try:
        return executor.submit(task.call)
    except RuntimeError as error:  # it has been shut down
        raise BrokenExecutor(str(error)) from error


def _next_tasks(running: _Running[T]) -> Sequence[Task]:
    if not running.futures:
        return next(running.job)
    if any(future.cancelled() for future in running.futures):
        raise BrokenExecutor("their tasks were cancelled")
    try:
        results = [future.result() for future in running.futures]
    except BrokenExecutor:
        raise
    except Exception as error:
        return running.job.throw(error)
    return running.job.send(results)
