"""Where logs are processed, when not in this process."""

import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from multiprocessing import active_children, get_context
from typing import Any, cast

from feeler.errors import SettingError, installing

_CONNECT_SECONDS = 10


class _Processes(ThreadPoolExecutor):
    """Each thread has a process of its own. In a shared pool, one that dies takes all other work along."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self._pools: dict[int, ProcessPoolExecutor] = {}

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        return super().submit(self._call, function, *arguments, **options)

    def _call(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        thread = threading.get_ident()
        if thread not in self._pools:
            # Ctrl-C is for the parent to handle.
            self._pools[thread] = ProcessPoolExecutor(
                1, get_context("spawn"), signal.signal, (signal.SIGINT, signal.SIG_IGN)
            )
        try:
            return self._pools[thread].submit(function, *arguments, **options).result()
        except BrokenProcessPool:
            self._pools.pop(thread).shutdown()
            raise

    def close(self) -> None:
        self.shutdown()
        for pool in self._pools.values():
            pool.shutdown()


@contextmanager
def processes(count: int) -> Iterator[Executor]:
    """Yield an executor on so many processes. They are ended at once if the block is left by an error."""
    if count < 1:
        raise SettingError(f"the number of jobs must be 1 or more, not {count}.")
    others, executor = set(active_children()), _Processes(count)
    try:
        yield executor
    except BaseException:
        executor.shutdown(wait=False, cancel_futures=True)
        for process in set(active_children()) - others:
            process.terminate()
        raise
    finally:
        executor.close()


@contextmanager
def dask_cluster(address: str) -> Iterator[Executor]:
    """Yield an executor on the Dask scheduler at `address`. Its workers must see the same log paths."""
    try:
        from distributed import Client
    except ImportError as cause:
        raise SettingError(f"Dask is not installed. {installing('dask')}") from cause
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as cause:
        raise SettingError(
            f"{address}: no Dask scheduler answers: {cause}. Give its address as tcp://HOST:PORT."
        ) from cause
    with client:
        if not client.nthreads():
            raise SettingError(f"{address}: the Dask cluster has no workers. Start one with `dask worker`.")
        yield cast(Executor, client.get_executor(pure=False))
