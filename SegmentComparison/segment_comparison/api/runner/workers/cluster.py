"""A Dask cluster as an executor that notices when its scheduler is gone."""

from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from typing import Any

from segment_comparison import optional
from segment_comparison.cores import core_count
from segment_comparison.errors import InputError

_CONNECT_S = 15


class Cluster(Executor):
    def __init__(self, client: Any, executor: Executor | None = None) -> None:
        self._client = client
        # Not pure: the same path may hold another file than it did in an earlier run.
        self._executor: Executor = executor or client.get_executor(pure=False)

    @staticmethod
    def of(given: Any) -> "Cluster | None":
        """If `given` is a Dask client, or what its `get_executor` returns."""
        if hasattr(given, "get_executor"):
            return Cluster(given)
        return Cluster(given._client, given) if hasattr(getattr(given, "_client", None), "get_executor") else None

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        self.check_connection()
        return self._executor.submit(function, *args, **kwargs)

    def thread_count(self) -> int:
        """At least this computer's, as workers may still be starting."""
        self.check_connection()
        return max(core_count(), sum(self._client.nthreads().values()))

    def check_connection(self) -> None:
        """A client that has lost its scheduler still takes tasks, whose futures then never finish."""
        connection = self._client.scheduler_comm
        if self._client.status != "running" or connection is None or connection.closed():
            raise BrokenExecutor("the connection to the Dask scheduler has ended")


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
    optional.require("Running on a Dask scheduler", "distributed")
    from distributed import Client

    try:
        client = Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"The Dask scheduler at {address} cannot be reached ({error}): check the address.") from None
    with client:
        yield Cluster(client)
