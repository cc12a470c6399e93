"""The heart's tables: segments, ventricle, profile and labels."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..bootstrap.methods import BootstrapSettings
from ..bootstrap.table import Rows
from ..core.blocks import Control, in_threads
from ..core.errors import InputError
from ..core.result import Result
from ..regions.contour import edge_voxels
from ..regions.values import Region, RegionValues, floor_notices, measure_regions
from ..regions.voxels import Voxels
from . import fibre_rows
from .cells import STEPS, Cells
from .fibre_rows import Patch, Row
from .segments import LEVELS, PARTS, SEGMENTS
from .wall import DEPTHS, Wall


class Place(NamedTuple):
    """Rows of one table. `cells` are the place's own, and `through` those of its wall's whole thickness."""

    table: str
    columns: dict[str, Any]
    cells: np.ndarray
    through: np.ndarray
    depth: float = 0.5


def places_in(cells: Cells) -> Iterator[Place]:
    """Every place, even one that has no cell."""
    halves = {"endo": (cells.step >= 0) & (cells.step < STEPS // 2), "epi": cells.step >= STEPS // 2}
    for number in SEGMENTS:
        own = cells.segment == number
        for layer, half in halves.items():
            yield Place("segments", {"segment": number, "layer": layer}, own & half, own, DEPTHS[layer])
        yield Place("segments", {"segment": number, "layer": "wall"}, own, own)
    parts = {name: np.isin(cells.segment, numbers) for name, numbers in PARTS.items()}
    for name, own in parts.items():
        yield Place("ventricle", {"place": name}, own, own)
    for layer, half in halves.items():
        yield Place("ventricle", {"place": layer}, half, parts["whole"], DEPTHS[layer])
    for k in np.unique(cells.k[cells.k >= 0]):
        yield Place("ventricle", {"place": f"slice {k}"}, cells.k == k, cells.k == k)
    for label in np.unique(cells.label).tolist():
        yield Place("regions", {"region": label}, cells.label == label, cells.label == label)


class _Fibres:
    """The rows that a place has beyond the measures."""

    def __init__(self, wall: Wall, cells: Cells, voxels: Voxels, e2a: np.ndarray) -> None:
        self.cells, self.cell_of = cells, cells.of_voxels(voxels.index)
        self.voxel = float(np.mean(voxels.scan.voxel_size[:2]))
        self.sizes, self.radius = abs(e2a[voxels.index]), wall.radius
        self.s0, self.variance = (self._by_cell(values) for values in (voxels.s0, voxels.noise**2))
        self.thicknesses = self._by_cell(wall.thickness[voxels.index])

    def _by_cell(self, values: np.ndarray) -> np.ndarray:
        """(2, cells): the sum of the values that are known, and their number."""
        known = np.isfinite(values)
        weights = values[known], None
        return np.array([np.bincount(self.cell_of[known], part, len(self.cells.k)) for part in weights])

    @staticmethod
    def _mean(by_cell: np.ndarray, chosen: np.ndarray) -> float:
        total, count = by_cell[:, chosen].sum(axis=1)
        return float(total / count) if count else np.nan

    def counts(self, chosen: np.ndarray) -> dict[str, int]:
        """The columns that say how many voxels were used, and how many were left out."""
        kept, left_out = (
            int(self.cells.voxels[chosen & (self.cells.left_out == side)].sum()) for side in (0, 1)
        )
        return {"voxels": kept, "left_out": left_out}

    def profile(self, level: Place, values: RegionValues) -> Iterator[tuple[dict[str, Any], Row]]:
        """For each step of depth, the columns of its place and its rows."""
        for step in range(STEPS):
            chosen, depth = level.cells & (self.cells.step == step), (step + 0.5) / STEPS
            if (counts := self.counts(chosen))["voxels"]:
                patch = self.patch(chosen)
                helix = fibre_rows.helix_row(patch, self.patch(level.cells), depth)
                for row in (helix, *fibre_rows.profile_rows(patch.tally, values)):
                    yield {**level.columns, "depth": depth}, row._replace(numbers=row.numbers | counts)

    def members(self, chosen: np.ndarray) -> np.ndarray:
        return np.flatnonzero((chosen & ~self.cells.left_out)[self.cell_of])

    def patch(self, chosen: np.ndarray) -> Patch:
        chosen = chosen & (self.cells.step >= 0)
        tally = self.cells.tally(chosen & ~self.cells.left_out)
        return Patch(tally, self._mean(self.thicknesses, chosen), self.radius, self.voxel)

    def sizes_in(self, members: np.ndarray) -> np.ndarray:
        sizes = self.sizes[members]
        return sizes[np.isfinite(sizes)]

    @cached_property
    def spread(self) -> float:
        every = np.ones(len(self.cells.k), bool)
        return fibre_rows.sheetlet_spread(self.patch(every), self.sizes_in(self.members(every)))

    def rows(self, place: Place, region: Region) -> list[Row]:
        patch, kept, rows = self.patch(place.cells), place.cells & ~self.cells.left_out, []
        is_whole_wall = np.array_equal(place.cells, place.through)
        if patch.tally["voxels"]:
            rows.append(fibre_rows.helix_row(patch, self.patch(place.through), place.depth))
            rows += [fibre_rows.slope_row(patch)] if is_whole_wall else []
            rows.append(fibre_rows.e2a_row(patch, self.sizes_in(region.members), self.spread))
            rows.append(fibre_rows.transverse_row(patch))
        rows.append(fibre_rows.mode_row(self.cells.tally(kept)))
        snr = self._mean(self.s0, kept) / (np.sqrt(self._mean(self.variance, kept)) or np.nan)
        return [*rows, *fibre_rows.description_rows(patch.thickness if is_whole_wall else np.nan, snr)]


def heart_tables(
    wall: Wall, cells: Cells, voxels: Voxels, e2a: np.ndarray, settings: BootstrapSettings, control: Control
) -> Result:
    """A place that was not scanned has no rows."""
    fibres = _Fibres(wall, cells, voxels, e2a)
    places = [place for place in places_in(cells) if fibres.counts(place.cells)["voxels"]]
    if not places:
        raise InputError("No voxel of the wall has a tensor. Check that the mask lies on the heart.")
    # A slice, a level and a label are often the same voxels, and are then measured once.
    distinct = {place.cells.tobytes(): place.cells for place in places}
    regions = {
        key: Region(fibres.members(own), cells.tally(own & ~cells.left_out)) for key, own in distinct.items()
    }
    is_edge = edge_voxels((wall.segments > 0) & ~wall.left_out)[voxels.index]
    found = dict(
        zip(
            regions,
            measure_regions(voxels, list(regions.values()), is_edge, settings.seed, control),
            strict=True,
        )
    )
    measured = [found[place.cells.tobytes()] for place in places]
    further = in_threads(lambda place: fibres.rows(place, regions[place.cells.tobytes()]), places, control)
    rows: dict[str, Rows] = defaultdict(lambda: Rows(settings.replicates))
    for place, values, more in zip(places, measured, further, strict=True):
        counts = fibres.counts(place.cells) | {"voxels": values.voxels}
        values.add_to(rows[place.table], place.columns, **counts)
        if values.note:  # under the noise floor, angles mean nothing either
            continue
        for row in more:
            _append(rows[place.table], place.columns, row, **counts, volume_ml=values.volume, note="")
        if place.columns.get("place") in ("whole", *LEVELS):
            for columns, row in fibres.profile(place, values):
                _append(rows["profile"], columns, row)
    finished = {name: table.finish() for name, table in rows.items()}
    segments = {
        f"segment {place.columns['segment']}": values
        for place, values in zip(places, measured, strict=True)
        if place.columns.get("layer") == "wall"
    }
    return Result(
        tables={name: table for name, (table, _) in finished.items()},
        replicates={name: replicates for name, (_, replicates) in finished.items()},
        notices=tuple(floor_notices(voxels, segments)),
    )


def _append(rows: Rows, place: dict[str, Any], row: Row, **more: Any) -> None:
    first = dict.fromkeys(("estimate", "se", "low", "high", "voxels"), np.nan)
    rows.append({**place, "metric": row.metric.name, **first, **row.numbers, **more}, row.replicates)
