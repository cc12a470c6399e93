"""One executor interface for this machine and for a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager

from ..core.errors import InputError

CONNECT_SECONDS = 10


def _follow_parent() -> None:
    """A worker ends with a parent that was killed, so that it cannot write beside a resumed batch."""

    def watch() -> None:
        parent = multiprocessing.parent_process()
        if parent:
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def open_executor(workers: int, scheduler: str | None) -> Iterator[Executor]:
    """Processes rather than threads, since figures and reports hold the GIL."""
    if scheduler is None:
        spawn = multiprocessing.get_context("spawn")
        pool = ProcessPoolExecutor(workers, spawn, _follow_parent) if workers > 1 else ThreadPoolExecutor(1)
        try:
            yield pool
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
    with client:
        yield client.get_executor(pure=False)
