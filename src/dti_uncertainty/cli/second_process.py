"""A second process for one command. Importing and drawing hold the GIL, so a second thread cannot share them."""

import multiprocessing
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any

from ..core.garbage import collect_seldom


@contextmanager
def second_process(modules: Sequence[str]) -> Iterator[Callable[[Callable[[], Any]], Any]]:
    """Start a process that imports `modules` at once, and yield a function for `Control.offload`."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=_serve, args=(theirs, modules))
    process.start()
    theirs.close()
    busy = threading.Lock()

    def offload(work: Callable[[], Any]) -> Any:
        """The caller does the work itself if the process is busy or has ended."""
        if busy.acquire(blocking=False):
            try:
                with suppress(EOFError, OSError):
                    ours.send(work)
                    return ours.recv()
            finally:
                busy.release()
        return work()

    try:
        import_module("matplotlib.figure")  # both will draw, and later the other process would wait for this
        yield offload
    finally:
        process.kill()
        process.join()
        ours.close()


def _serve(connection: Connection, modules: Sequence[str]) -> None:
    """Any error ends the process in silence. The command then does that work itself, and reports the error."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the command handles Ctrl+C
    collect_seldom()
    with suppress(Exception):
        for module in modules:
            import_module(module)
        while True:
            connection.send(connection.recv()())
