"""The one loop over voxels, which gives every analysis threads, progress and cancel."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from .errors import CancelledError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Control:
    """How work runs. None of it changes a result.

    Attributes
    ----------
    threads
        All usable cores if None.
    progress
        Called with the amount of work done and its total.
    preview
        Called once with the output maps, which then fill in as blocks finish.
    cancel
        Set it from any thread, and the work raises `CancelledError`.
    memory
        Where a run may keep work that the next can reuse, such as posteriors when only the protocol changes.
    announce
        Called with what a user should know before long work starts, such as how long it will take.

    Examples
    --------
    >>> control = dti.Control(threads=2, progress=lambda done, total: print(done, "of", total))
    >>> control.cancel.is_set()
    False
    """

    threads: int | None = None
    progress: Callable[[int, int], None] = lambda done, total: None
    preview: Callable[[dict[str, np.ndarray]], None] = lambda maps: None
    cancel: threading.Event = field(default_factory=threading.Event)
    memory: dict[str, Any] | None = None
    announce: Callable[[str], None] = lambda text: None

    def quiet(self) -> "Control":
        """The same without progress, for a small part of some larger work."""
        return replace(self, progress=Control.progress)

    def check(self) -> None:
        if self.cancel.is_set():
            raise CancelledError


@dataclass(frozen=True, eq=False)
class Block:
    """Some voxels of one slice, in order of label."""

    i: np.ndarray
    j: np.ndarray
    k: int
    labels: np.ndarray

    @property
    def size(self) -> int:
        return len(self.i)

    @property
    def index(self) -> tuple[np.ndarray, np.ndarray, int]:
        return self.i, self.j, self.k

    @classmethod
    def of_voxels(cls, i: Iterable[int], j: Iterable[int], k: int) -> "Block":
        columns = np.array(i)
        return cls(columns, np.array(j), int(k), np.ones(len(columns), np.int32))


def split(labels: np.ndarray, size: int) -> Iterator[Block]:
    """The labelled voxels in blocks of at most `size`, from the middle slice outwards, as users look."""
    slices = np.flatnonzero(labels.any(axis=(0, 1)))
    for k in slices[np.argsort(abs(np.arange(len(slices)) - len(slices) // 2), kind="stable")]:
        j, i = np.nonzero(labels[:, :, k].T)
        order = np.argsort(labels[i, j, k], kind="stable")
        for start in range(0, len(order), size):
            part = order[start : start + size]
            yield Block(i[part], j[part], int(k), labels[i[part], j[part], k])


def in_threads(work: Callable[[Item], Outcome], items: Iterable[Item], control: Control) -> Iterator[Outcome]:
    """Outcomes in the items' order, so that sums do not depend on the threads. Few are held at once."""

    def checked(item: Item) -> Outcome:
        control.check()
        return work(item)

    threads = control.threads or usable_cores()
    if threads == 1:
        yield from map(checked, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Outcome]] = deque()
        for item in items:
            pending.append(pool.submit(checked, item))
            if len(pending) > 4 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def over_blocks(
    work: Callable[[Block], Outcome], labels: np.ndarray, size: int, control: Control
) -> Iterator[Outcome]:
    """Run `work` on every block of the labelled voxels, reporting progress in voxels."""
    done, total = 0, int(np.count_nonzero(labels))
    for voxels, outcome in in_threads(lambda block: (block.size, work(block)), split(labels, size), control):
        done += voxels
        control.progress(done, total)
        yield outcome
