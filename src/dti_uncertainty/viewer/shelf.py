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


class Kept(NamedTuple):
    analysis: Analysis
    marks: Marks  # the viewer's at the time, of which the analysis may have used only some
    settings: Settings  # as they were typed, with the whole path of a protocol's file

    def with_scan(self, scan: Scan | None) -> "Kept":
        return self._replace(analysis=replace(self.analysis, loaded_scan=scan))


class Shelved(NamedTuple):
    kept: dict[str, Kept]  # without their scan, which is the larger part
    marks: Marks
    saved: datetime

    @property
    def size(self) -> int:
        return sum(values.nbytes for kept in self.kept.values() for values in kept.analysis.maps.values())


def oldest_first(draft: Draft | None, shelved: Shelved | None) -> list[Marks]:
    """The draft's marks, each result's, and those on show at the close. No result needs older points."""
    dated = [(draft.saved, draft.marks)] if draft else []
    if shelved:
        dated += [(shelved.saved, kept.marks) for kept in shelved.kept.values()]
        dated.append((shelved.saved, shelved.marks))
    ordered = [marks for _, marks in sorted(dated, key=lambda pair: pair[0])]
    points = next((marks.points for marks in reversed(ordered) if marks.points), ())
    return [replace(marks, points=points) for marks in ordered]


class Shelf:
    def __init__(self) -> None:
        self._by_scan: dict[str, Shelved] = {}

    def put(self, scan: Scan, kept: dict[str, Kept], marks: Marks) -> None:
        """Earlier results of other kinds stay."""
        if results := {
            kind: one.with_scan(None) for kind, one in kept.items() if not one.analysis.definition.is_quick
        }:
            earlier = self.take(scan)
            shelved = Shelved((earlier.kept if earlier else {}) | results, marks, datetime.now())
            self._by_scan[scan.digest] = shelved
        while len(self._by_scan) > 2 and sum(shelved.size for shelved in self._by_scan.values()) > MAX_BYTES:
            del self._by_scan[next(iter(self._by_scan))]

    def find(self, scan: Scan) -> Shelved | None:
        return self._by_scan.get(scan.digest)

    def take(self, scan: Scan) -> Shelved | None:
        return self._by_scan.pop(scan.digest, None)
