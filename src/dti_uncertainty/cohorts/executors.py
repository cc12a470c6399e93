"""One executor interface for this machine and for a Dask cluster."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from ..core.errors import InputError

CONNECT_SECONDS = 10
WORKER_CHECK_SECONDS = 3
MAX_WINDOWS_PROCESSES = 61  # Python's pools refuse more there


def most_processes(cores: int) -> int:
    return min(cores, MAX_WINDOWS_PROCESSES) if sys.platform == "win32" else cores


def _follow_parent() -> None:
    """A worker ends with a parent that was killed, so that it cannot write beside a resumed batch."""

    def watch() -> None:
        parent = multiprocessing.parent_process()
        if parent:
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=watch, daemon=True).start()


class _ClusterWatch:
    """Call it while waiting. It refuses once the scheduler is lost, and says when there are no workers."""

    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._checked, self._has_workers = time.monotonic(), True

    def __call__(self) -> None:
        if self._client.status != "running":
            raise self._lost()
        if time.monotonic() - self._checked < WORKER_CHECK_SECONDS:
            return
        try:
            has_workers = bool(self._client.nthreads())
        except (OSError, AttributeError):  # the client drops its scheduler while it tries to reconnect
            raise self._lost() from None
        if self._has_workers and not has_workers:  # they may yet come, as from a cluster's queue
            logging.getLogger(__name__).warning(
                "The Dask cluster at %s has no workers. The batch waits until one starts; Ctrl+C stops it.",
                self._address,
            )
        self._checked, self._has_workers = time.monotonic(), has_workers

    def _lost(self) -> InputError:
        return InputError(
            f"The Dask scheduler at {self._address} was lost. The finished subjects are saved: run the batch "
            "again to go on with the rest."
        )


@contextmanager
def _without_tracebacks() -> Iterator[None]:
    """When a scheduler is lost, Dask logs the traceback of every transfer that broke, and of its attempt to reconnect."""
    logs = {
        log: log.disabled for log in map(logging.getLogger, ("distributed.client", "tornado.application"))
    }
    for log in logs:
        log.disabled = True
    try:
        yield
    finally:
        for log, was_disabled in logs.items():
            log.disabled = was_disabled


@contextmanager
def open_executor(workers: int, scheduler: str | None) -> Iterator[tuple[Executor, Callable[[], None]]]:
    """The executor, and a check to call while waiting. Processes are used, since figures hold the GIL."""
    if scheduler is None:
        spawn = multiprocessing.get_context("spawn")
        pool = ProcessPoolExecutor(workers, spawn, _follow_parent) if workers > 1 else ThreadPoolExecutor(1)
        try:
            yield pool, lambda: None
        finally:
            pool.shutdown(cancel_futures=True)
        return
    try:
        from distributed import Client

        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except ImportError:
        raise InputError("--scheduler needs Dask. Install this package with the extra `cluster`.") from None
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {scheduler}. Check its address, or leave out --scheduler."
        ) from None
    with _without_tracebacks(), client:
        yield client.get_executor(pure=False), _ClusterWatch(client, scheduler)
