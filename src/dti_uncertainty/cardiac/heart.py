"""The whole cardiac study: maps, and every segment's values with intervals."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..bootstrap.mask import resample_mask
from ..bootstrap.methods import RESIDUAL, ROI, BootstrapSettings
from ..bootstrap.points import bootstrap_at_points
from ..bootstrap.regions import Tally, add_measures, add_tallies, mean_of
from ..bootstrap.support import SHAPE
from ..bootstrap.table import Rows
from ..core.blocks import Control
from ..core.notices import ranked
from ..core.points import Point
from ..core.result import Result
from ..core.scan import Scan
from ..tensor.maps import fit_maps
from .angles import FibreAngles, helix_slope, mean_helix_angle, median_abs_e2a
from .metrics import ABS_E2A, HELIX_ANGLE, HELIX_SLOPE
from .segments import SEGMENTS, astray
from .wall import Wall, place_points

_CODES = 2 * (len(SEGMENTS) + 1)
_LAYERS = {"endo": (0,), "epi": (1,), "wall": (0, 1)}


def study_heart(
    scan: Scan,
    labels: np.ndarray,
    wall: Wall,
    points: Sequence[Point],
    settings: BootstrapSettings,
    control: Control,
) -> Result:
    """With no points given, Pieciak's 33 are placed."""
    inside = wall.segments > 0
    names, index = np.unique(labels[inside], return_inverse=True)
    # One pass serves labels, segments and layers: each combination is tallied, and then they are added.
    codes = np.zeros_like(wall.segments)
    codes[inside] = _CODES * index + 2 * wall.segments[inside] + (wall.depth[inside] >= 0.5)
    angles = FibreAngles(scan, wall)
    voxels, tallies = resample_mask(scan, codes, settings, control, angles)
    sizes, parts = abs(angles.maps["e2a"][inside]), codes[inside] % _CODES
    nothing = {name: np.zeros_like(part) for name, part in next(iter(tallies.values())).items()}
    segments, regions = Rows(settings.replicates), Rows(settings.replicates)
    for number in SEGMENTS:
        for layer, halves in _LAYERS.items():
            wanted = [2 * number + half for half in halves if number < len(SEGMENTS) or layer == "wall"]
            tally = add_tallies(
                [nothing, *(tally for code, tally in tallies.items() if code % _CODES in wanted)]
            )
            _add_segment(segments, number, layer, tally, sizes[np.isin(parts, wanted)])
    for n, label in enumerate(names):
        tally = add_tallies(tally for code, tally in tallies.items() if code // _CODES == n)
        add_measures(regions, {"region": int(label)}, tally)
    for_points = replace(settings, method=ROI.name) if settings.bootstrap is RESIDUAL else settings
    clicked = bootstrap_at_points(scan, points or place_points(wall), wall.segments, for_points, control)
    tables, replicates = dict(clicked.tables), dict(clicked.replicates)
    for name, rows in (("segments", segments), ("regions", regions)):
        tables[name], replicates[name] = rows.finish()
    maps = (
        voxels.maps
        | angles.maps
        | {"segments": np.where(inside, wall.segments, np.float32(np.nan)), "depth": wall.depth}
    )
    fitted = fit_maps(scan, wall.segments, settings, control).maps
    maps |= {name: values for name, values in fitted.items() if name not in maps}
    notices = wall.notices + voxels.notices + clicked.notices
    if names_astray := ", ".join(f"'{point.name}'" for point in astray(points, wall.segments)):
        notices += (f"These points lie in another segment than the one they are named for: {names_astray}.",)
    return Result(maps=maps, tables=tables, replicates=replicates, notices=ranked(notices))


def _add_segment(rows: Rows, number: int, layer: str, tally: Tally, sizes: np.ndarray) -> None:
    place = {"segment": number, "layer": layer}
    add_measures(rows, place, tally)
    voxels, freedom = int(tally["voxels"]), mean_of(tally, "freedom")[SHAPE]
    medians, sizes = median_abs_e2a(tally), sizes[np.isfinite(sizes)]
    exact = np.median(sizes) if len(sizes) else np.nan
    rows.add(place, HELIX_ANGLE, mean_helix_angle(tally), freedom, voxels=voxels)
    rows.add(place, ABS_E2A, medians - medians[0] + exact, freedom, voxels=voxels)
    if layer == "wall":
        rows.add(place, HELIX_SLOPE, helix_slope(tally), freedom, voxels=voxels)
