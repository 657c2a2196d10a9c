"""Where notebooks are assessed: on this machine, or on a Dask cluster."""

import os
from collections.abc import Callable, Collection, Iterator
from concurrent import futures
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from kernellab.core.errors import UsageError
from kernellab.core.process import CANCELLED

CONNECT_SECONDS = 15
WORKER_SECONDS = 120


@dataclass(frozen=True)
class Pool:
    submit: Callable[[Callable[[], Any]], Any]  # gives a future
    first_done: Callable[[Collection[Any]], Collection[Any]]
    slots: Callable[[], int]


def default_jobs() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def local_pool(jobs: int) -> Iterator[Pool]:
    """The threads only supervise: every notebook and every judge is a process of its own."""
    CANCELLED.clear()
    executor = futures.ThreadPoolExecutor(jobs)
    try:
        yield Pool(
            executor.submit,
            lambda pending: futures.wait(pending, return_when=futures.FIRST_COMPLETED).done,
            lambda: jobs,
        )
    finally:
        CANCELLED.set()
        executor.shutdown(cancel_futures=True)
        CANCELLED.clear()


@contextmanager
def dask_pool(address: str) -> Iterator[Pool]:
    """The scheduler gives a lost worker's notebooks to another."""
    try:
        import distributed
    except ImportError:
        raise UsageError('--scheduler needs Dask. In kernellab\'s folder: pip install ".[dask]"') from None
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise UsageError(f"No Dask scheduler answers at {address}: {error}") from None

    def require_workers() -> None:
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except (OSError, RuntimeError):
            raise UsageError(
                f"The Dask scheduler at {address} is gone, or has had no worker for {WORKER_SECONDS} s. "
                "Mend that, and the same command will go on from here."
            ) from None

    def first_done(pending: Collection[Any]) -> Collection[Any]:
        while True:
            require_workers()
            with suppress(TimeoutError, futures.CancelledError):
                distributed.wait(list(pending), timeout=5, return_when="FIRST_COMPLETED")
            if done := [future for future in pending if future.done()]:
                return done

    def slots() -> int:
        require_workers()
        return max(1, sum(client.nthreads().values()))

    with client:
        yield Pool(lambda work: client.submit(work, pure=False), first_done, slots)
