"""The results of closed scans, so that opening another or deleting the layers loses no run."""

from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from ..core.scan import Scan
from ..core.settings import Settings
from ..study.analysis import Analysis
from ..study.marks import Marks
from .drafts import Draft

MAX_BYTES = 2**30  # of maps; the last two scans' stay whatever their size


class FinishedRun(NamedTuple):
    """An analysis, with what the viewer held when it was asked for."""

    analysis: Analysis
    marks: Marks  # the viewer's at the time, of which the analysis may have used only some
    settings: Settings  # as they were typed, with the whole path of a protocol's file
    is_saved: bool = False

    def with_scan(self, scan: Scan | None) -> "FinishedRun":
        return self._replace(analysis=replace(self.analysis, loaded_scan=scan))


class ClosedScan(NamedTuple):
    runs: dict[str, FinishedRun]  # without their scan, which is the larger part
    marks: Marks
    saved: datetime

    @property
    def size(self) -> int:
        return sum(values.nbytes for run in self.runs.values() for values in run.analysis.maps.values())


def oldest_first(draft: Draft | None, closed: ClosedScan | None) -> list[Marks]:
    """What the draft set aside, its marks, each result's, and those on show at the close. No result needs older points."""
    dated = [(draft.saved, draft.marks)] if draft else []
    if closed:
        dated += [(closed.saved, run.marks) for run in closed.runs.values()]
        dated.append((closed.saved, closed.marks))
    ordered = [marks for _, marks in sorted(dated, key=lambda pair: pair[0])]
    points = next((marks.points for marks in reversed(ordered) if marks.points), ())
    return [*(draft.set_aside if draft else ()), *(replace(marks, points=points) for marks in ordered)]


class ClosedScans:
    def __init__(self) -> None:
        self._by_scan: dict[str, ClosedScan] = {}

    def put(self, scan: Scan, runs: dict[str, FinishedRun], marks: Marks) -> None:
        """Earlier results of other kinds stay."""
        if results := {
            kind: one.with_scan(None) for kind, one in runs.items() if not one.analysis.definition.is_quick
        }:
            earlier = self.take(scan)
            closed = ClosedScan((earlier.runs if earlier else {}) | results, marks, datetime.now())
            self._by_scan[scan.digest] = closed
        while len(self._by_scan) > 2 and sum(closed.size for closed in self._by_scan.values()) > MAX_BYTES:
            del self._by_scan[next(iter(self._by_scan))]

    def runs(self) -> list[FinishedRun]:
        return [run for closed in self._by_scan.values() for run in closed.runs.values()]

    def find(self, scan: Scan) -> ClosedScan | None:
        return self._by_scan.get(scan.digest)

    def take(self, scan: Scan) -> ClosedScan | None:
        return self._by_scan.pop(scan.digest, None)
