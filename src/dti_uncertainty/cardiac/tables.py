"""The heart's tables: segments, ventricle, profile, labels and budget."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..bootstrap.methods import BootstrapSettings
from ..core.blocks import Control, in_threads
from ..core.errors import InputError
from ..core.notices import Notice, Rank, listed
from ..core.result import Result
from ..regions.contour import edge_voxels
from ..regions.estimate import CONTOUR, Allowance
from ..regions.frame_errors import FrameErrors, frame_errors
from ..regions.table import EstimateRows
from ..regions.values import Region, RegionValues, floor_notices, measure_regions
from ..regions.voxels import Voxels
from .cell_values import CellValues
from .cells import Cells, Place, places_in
from .fibre_rows import Row
from .heart_metrics import MODE
from .segments import LAYERS, LEVELS
from .wall import Wall

HOLDS_BLOOD = "holds-blood"
FREE_WATER = 3e-3  # mm²/s, at body temperature


class _Entry(NamedTuple):
    """A place's measures, and its further rows."""

    place: Place
    values: RegionValues
    more: list[Row]


def heart_tables(
    wall: Wall,
    cells: Cells,
    voxels: Voxels,
    maps: Mapping[str, np.ndarray],
    settings: BootstrapSettings,
    control: Control,
) -> Result:
    """A place that was not scanned has no rows. `maps` are those of the angles."""
    is_edge = edge_voxels((wall.segments > 0) & ~wall.left_out)[voxels.index]
    fibres = CellValues(wall, cells, voxels, maps, is_edge, settings)
    places = [place for place in places_in(cells) if fibres.counts(place.cells)["voxels"]]
    if not places:
        raise InputError("No voxel of the wall has a tensor. Check that the mask lies on the heart.")
    # A slice, a level and a label are often the same voxels, and are then measured once.
    distinct = {place.cells.tobytes(): place.cells for place in places}

    def region_of(own: np.ndarray) -> Region:
        members, tally = fibres.members(own), cells.tally(own & ~cells.left_out)
        return Region(members, tally, frame_errors(voxels, members, tally, settings))

    regions = dict(zip(distinct, in_threads(region_of, distinct.values(), control), strict=True))
    measured = measure_regions(voxels, list(regions.values()), is_edge, settings, control)
    found = dict(zip(regions, measured, strict=True))
    profile = EstimateRows(settings.replicates)

    def further_rows(place: Place) -> tuple[_Entry, FrameErrors]:
        region, values = regions[key := place.cells.tobytes()], found[key]
        errors = region.errors or FrameErrors()
        if values.note:  # under the noise floor, angles mean nothing either
            return _Entry(place, values, []), errors
        measures, more = fibres.rows(place, region, values.estimate, errors)
        return _Entry(place, replace(values, estimate=measures), more), errors

    entries, frames_errors = zip(*in_threads(further_rows, places, control), strict=True)
    entries = tuple(_with_typical_contour(entries))
    for entry, errors in zip(entries, frames_errors, strict=True):
        if entry.place.columns.get("place") in ("whole", *LEVELS) and not entry.values.note:
            fibres.profile(entry.place, entry.values, errors, profile)
    rows: dict[str, EstimateRows] = defaultdict(lambda: EstimateRows(settings.replicates))
    for place, values, more in entries:
        counts = fibres.counts(place.cells) | {"voxels": values.voxels}
        values.add_to(rows[place.table], place.columns, voxels.scan.model, **counts)
        for row in more:
            extra = row.columns() | counts | {"volume_ml": values.volume, "note": ""}
            rows[place.table].put(place.columns, row.metric, row.estimate, **extra)
    finished = {name: table.finish() for name, table in (rows | {"profile": profile}).items()}
    by_name = {
        (place.columns["segment"], place.columns["layer"]): values
        for place, values, _ in entries
        if place.table == "segments"
    }
    # A half of the wall is named if it alone has no value, as when it was kept although it is mostly air.
    segments = {
        f"segment {number} {layer}".removesuffix(" wall"): values
        for (number, layer), values in by_name.items()
        if layer == "wall" or (values.note and not by_name[number, "wall"].note)
    }
    return Result(
        tables={name: table for name, (table, _) in finished.items() if len(table)} | _budget(rows),
        replicates={name: replicates for name, (table, replicates) in finished.items() if len(table)},
        notices=(*_blood_notices(by_name), *floor_notices(voxels, segments)),
    )


def _blood_notices(by_name: Mapping[tuple[int, str], RegionValues]) -> Iterator[Notice]:
    bloody = {
        number for (number, _), values in by_name.items() if values.estimate.interval()[0][0] > FREE_WATER
    }
    if bloody:
        text = (
            f"MD is higher than that of free water in {listed(f'segment {number}' for number in sorted(bloody))}. "
            "So the wall's mask holds blood there, or motion has taken the signal. Check the contours and the frames."
        )
        yield Notice(HOLDS_BLOOD, Rank.WARNING, text)


def _budget(rows: dict[str, EstimateRows]) -> dict[str, pd.DataFrame]:
    """That of the segments, and then that of the ventricle's parts."""
    if not (parts := [table for name in ("segments", "ventricle") for table in rows[name].budget().values()]):
        return {}
    table = pd.concat(parts, ignore_index=True).reindex(
        columns=["segment", "layer", "place", "metric", "source", "size"]
    )
    return {"budget": table.fillna({"layer": "", "place": ""})}


def _with_typical_contour(entries: Sequence[_Entry]) -> Iterator[_Entry]:
    """A place's own sensitivity to its contour can be near zero by chance, so that of a typical segment is added.

    They add in squares, and the sign is kept. The angles' is not measured but reckoned, and stays as it is.

    The edge voxels that are left may hold some blood or fat, which no test can show in one voxel. So the interval
    reaches to the value without them, and on by the mean segment's effect, since blur takes some of it further in.
    """
    own = np.array(
        [
            [
                *values.estimate.contour,
                next((row.estimate.contour for row in more if row.metric is MODE), np.nan),
            ]
            for _, values, more in entries
        ]
    )
    layers = [entry.place.columns.get("layer") for entry in entries]
    squares = pd.DataFrame(own**2).groupby(pd.Series(layers)).mean().reindex([*LAYERS, "wall"])
    means = pd.DataFrame(own).groupby(pd.Series(layers)).mean().reindex(squares.index).fillna(0)
    for (place, values, more), layer, contours in zip(entries, layers, own, strict=True):
        name = part if (part := layer or place.columns.get("place")) in LAYERS else "wall"
        typical, known = squares.loc[name].to_numpy(), np.nan_to_num(contours)
        allowances = dict(values.estimate.allowances)
        if CONTOUR in allowances:
            mixed_in = (known + means.loc[name].to_numpy())[:-1]
            allowances[CONTOUR] = Allowance(one_way=allowances[CONTOUR].one_way + mixed_in)
        contours = np.where(np.isnan(typical), contours, np.copysign(np.sqrt(known**2 + typical), known))
        more = [
            row._replace(estimate=replace(row.estimate, contour=contours[-1])) if row.metric is MODE else row
            for row in more
        ]
        yield _Entry(
            place,
            replace(values, estimate=replace(values.estimate, contour=contours[:-1], allowances=allowances)),
            more,
        )
