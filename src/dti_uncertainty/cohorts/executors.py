"""A sheet's rows, run on this machine's cores or on a Dask cluster."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, ProcessPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

from ..core.blocks import Control, usable_cores
from ..core.errors import CancelledError, InputError
from .sheet import Subject
from .subjects import Outcome, Task, run_subject

CONNECT_SECONDS = 10
WORKER_CHECK_SECONDS = 3
MAX_WINDOWS_PROCESSES = 61  # Python's pools refuse more there


def most_processes(cores: int) -> int:
    return min(cores, MAX_WINDOWS_PROCESSES) if sys.platform == "win32" else cores


def end_if_imported_by_a_worker() -> None:
    """A new worker imports the user's script, under a name of its own. The parent then says what is wrong."""
    script = sys.modules.get("__mp_main__")
    if script and script.__name__ == "__mp_main__" and script is not sys.modules["__main__"]:
        raise SystemExit(1)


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
def _open_executor(workers: int, scheduler: str | None) -> Iterator[tuple[Executor, Callable[[], None]]]:
    """The executor, and a check to call while waiting. Processes are used, since figures hold the GIL."""
    if scheduler is None:
        spawn = multiprocessing.get_context("spawn")
        pool = ProcessPoolExecutor(workers, spawn, _follow_parent)
        try:
            trials = [pool.submit(int) for _ in range(workers)]
            if wait(trials, return_when=FIRST_COMPLETED).done.pop().exception():
                raise InputError(
                    "The batch's processes could not start. In a script, call run_batch under "
                    '`if __name__ == "__main__":`, or give it control=Control(threads=1).'
                )
            yield pool, lambda: None
        except BaseException:
            pool.shutdown(cancel_futures=True)
            raise
        pool.shutdown(wait=False)  # the workers are idle, and can end while the cohort's tables are made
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


def _reason(error: BaseException) -> str:
    return str(error) or type(error).__name__


def run_subjects(
    subjects: Sequence[Subject], task: Task, scheduler: str | None, control: Control, in_processes: bool
) -> Iterator[tuple[Subject, Outcome | str]]:
    """As they finish, each subject's results or the reason for its failure."""
    cores = control.threads or usable_cores()
    workers = min(most_processes(cores), len(subjects)) if in_processes else 1
    if scheduler or workers > 1:
        task = task._replace(threads=control.threads if scheduler else cores // workers)
        yield from _run_in_pool(subjects, task, workers, scheduler, control)
        return
    for done, subject in enumerate(subjects, 1):
        control.check()
        try:
            outcome: Outcome | str = run_subject(subject, task, Control(cores, cancel=control.cancel))
        except CancelledError:
            raise
        except Exception as error:
            outcome = _reason(error)
        yield subject, outcome
        control.progress(done, len(subjects))


def _run_in_pool(
    subjects: Sequence[Subject], task: Task, workers: int, scheduler: str | None, control: Control
) -> Iterator[tuple[Subject, Outcome | str]]:
    interrupted = []
    with _open_executor(workers, scheduler) as (executor, check_executor):
        pending = {executor.submit(run_subject, subject, task): subject for subject in subjects}
        while pending:
            control.check()
            finished = wait(pending, 0.1, FIRST_COMPLETED).done
            check_executor()
            for future in finished:
                subject = pending.pop(future)
                if future.cancelled():
                    yield subject, "The cluster cancelled it. Run the batch again."
                elif isinstance(error := future.exception(), BrokenExecutor) and len(subjects) > 1:
                    interrupted.append(subject)
                else:
                    yield subject, future.result() if error is None else _reason(error)
            control.progress(len(subjects) - len(pending), len(subjects))
    # One process that is killed, as for lack of memory, breaks the pool for all. Alone, it fails alone.
    for subject in interrupted:
        yield from _run_in_pool([subject], task, 1, scheduler, control.quiet())
