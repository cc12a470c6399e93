"""The heart's tables: segments, ventricle, profile and labels."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from ..bootstrap.methods import BootstrapSettings
from ..bootstrap.table import Rows
from ..core.blocks import Control, in_threads
from ..core.errors import InputError
from ..core.result import Result
from ..regions.contour import edge_voxels
from ..regions.flicker import with_gain_errors
from ..regions.values import Region, floor_notices, measure_regions
from ..regions.voxels import Voxels
from ..tensor.measures import MEASURES
from .cell_values import CellValues
from .cells import Cells, places_in
from .fibre_rows import Row
from .heart_metrics import MODE
from .segments import LAYERS, LEVELS
from .wall import Wall


def heart_tables(
    wall: Wall, cells: Cells, voxels: Voxels, e2a: np.ndarray, settings: BootstrapSettings, control: Control
) -> Result:
    """A place that was not scanned has no rows."""
    is_edge = edge_voxels((wall.segments > 0) & ~wall.left_out)[voxels.index]
    fibres = CellValues(wall, cells, voxels, e2a, is_edge)
    places = [place for place in places_in(cells) if fibres.counts(place.cells)["voxels"]]
    if not places:
        raise InputError("No voxel of the wall has a tensor. Check that the mask lies on the heart.")
    # A slice, a level and a label are often the same voxels, and are then measured once.
    distinct = {place.cells.tobytes(): place.cells for place in places}
    regions = {
        key: Region(fibres.members(own), cells.tally(own & ~cells.left_out)) for key, own in distinct.items()
    }
    regions = {key: with_gain_errors(voxels, region, settings) for key, region in regions.items()}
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
    _add_typical_contour({name: table for name, (table, _) in finished.items() if name != "profile"})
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


def _add_typical_contour(tables: dict[str, pd.DataFrame]) -> None:
    """A place's own sensitivity to its contour can be near zero by chance, so that of a typical segment is added.

    They add in squares, and the sign is kept. The angles' is not measured but reckoned, and stays as it is.
    """
    segments = tables["segments"]
    measured = segments[segments.metric.isin([metric.name for metric in (*MEASURES, MODE)])]
    squares = (measured.contour**2).groupby([measured.metric, measured.layer]).mean().dropna()
    for table in tables.values():
        places = table.get("layer", table.get("place", [""] * len(table)))
        keys = zip(table.metric, [place if place in LAYERS else "wall" for place in places], strict=True)
        typical, own = squares.reindex(list(keys)).to_numpy(), table.contour.fillna(0)
        table["contour"] = table.contour.where(np.isnan(typical), np.copysign(np.sqrt(own**2 + typical), own))
