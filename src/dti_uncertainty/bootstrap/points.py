"""Error bars at single points."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..core.blocks import Block, Control, in_threads
from ..core.errors import InputError
from ..core.notices import Notice, Rank
from ..core.points import Point
from ..core.result import Result
from ..core.scan import Scan, describe_shape
from ..lanes import unbundle
from ..tensor.foreground import foreground_of_slice
from ..tensor.measures import MEASURES, Measure, reported
from ..tensor.voxels import measure_bundles
from .methods import BootstrapSettings, Method
from .normality import lilliefors_p
from .resampler import Resampler
from .support import SHAPE, SIZE
from .table import Rows, check_table_size

MAX_POINTS = 2000
Voxel = tuple[int, int, int]


class _Draws(NamedTuple):
    """One method's result at one point."""

    method: Method
    values: np.ndarray  # (measures, 1 + replicates), the fit first
    freedom: np.ndarray
    pool: int
    is_under_floor: bool
    floor_biases: np.ndarray  # in the kernels' unit


def point_problems(scan: Scan, points: Sequence[Point], labels: np.ndarray | None) -> list[str | None]:
    """For each point, why it cannot be analysed, if it cannot."""

    def problem(point: Point) -> str | None:
        if not all(map(math.isfinite, point[1:])):
            return f"Point '{point.name}' has an index that is not a number. Give its i, j and k."
        if not point.lies_in(scan.shape):
            grid = describe_shape(scan.shape)
            return f"Point '{point.name}' at {point.voxel} is outside the {grid} image. Move it inside; indices start at 0."
        i, j, k = point.voxel
        if not (labels is not None and labels[i, j, k]) and not foreground_of_slice(scan, k)[i, j]:
            return f"Point '{point.name}' at {point.voxel} is on background. Move it onto tissue, or include it in a mask."
        return None

    return [problem(point) for point in points]


def bootstrap_at_points(
    scan: Scan,
    points: Sequence[Point],
    labels: np.ndarray | None,
    settings: BootstrapSettings,
    control: Control,
) -> Result:
    """Each measure at each point by the chosen method and, beside one that uses neighbours, by one for noise.

    A point in the mask draws on its neighbours in the mask; any other on those in the foreground.
    """
    if not 0 < len(points) <= MAX_POINTS:
        raise InputError(f"There are {len(points):,} points. Give from 1 to {MAX_POINTS:,}, or use a mask.")
    check_table_size(len(points), "point", settings.replicates)
    if problems := [problem for problem in point_problems(scan, points, labels) if problem]:
        raise InputError(" ".join(problems[:5]))
    methods = dict.fromkeys([settings.bootstrap, settings.bootstrap.for_noise(scan)])
    resamplers = [Resampler.of(scan, method, settings) for method in methods if method]

    def resample(voxels: list[Voxel]) -> dict[Voxel, list[_Draws]]:
        i, j, (k, *_) = zip(*voxels, strict=True)
        block = Block.of_voxels(i, j, k)
        allowed = (
            labels[:, :, k] > 0 if labels is not None and labels[voxels[0]] else foreground_of_slice(scan, k)
        )
        found = defaultdict(list)
        for resampler in resamplers:
            tensors, pool, freedom, t, of_floor, *_ = resampler(block, allowed)
            hidden = np.isnan(t[SIZE]) & np.isfinite(freedom[SIZE])
            freedom = np.where(hidden, np.nan, freedom)
            values = unbundle(measure_bundles(tensors), block.size).T * [
                [measure.to_file_unit] for measure in MEASURES
            ]
            for v, voxel in enumerate(voxels):
                found[voxel].append(
                    _Draws(resampler.method, values[v], freedom[:, v], pool[v], hidden[v], of_floor[:, v])
                )
        return found

    found: dict[Voxel, list[_Draws]] = {}
    for part in in_threads(resample, _in_blocks(points, labels, resamplers[0].block_size), control):
        found |= part
    rows, notices = Rows(settings.replicates), []
    for done, point in enumerate(points, 1):
        control.check()
        for draws in found[point.voxel]:
            has_error_bars = _add_rows(rows, point, draws, reported(scan.model))
            if draws.is_under_floor:
                text = f"At point '{point.name}' the weighted signal is under the noise floor, so it has no error bars."
                notices.append(Notice("voxels-under-floor", Rank.WARNING, text))
            elif not has_error_bars:
                lacking = "neighbours or samples" if draws.method.uses_neighbours else "samples"
                text = f"Point '{point.name}' has too few {lacking} for the {draws.method.name} bootstrap."
                notices.append(Notice("no-error-bar", Rank.NOTE, text))
        control.progress(done, len(points))
    table, replicates = rows.finish()
    return Result(tables={"points": table}, replicates={"points": replicates}, notices=tuple(notices))


def _in_blocks(points: Sequence[Point], labels: np.ndarray | None, size: int) -> Iterator[list[Voxel]]:
    """The points' voxels, grouped by slice and by whether they lie in the mask."""
    places = defaultdict(list)
    for voxel in dict.fromkeys(point.voxel for point in points):
        places[voxel[2], labels is not None and bool(labels[voxel])].append(voxel)
    for voxels in places.values():
        yield from (voxels[start : start + size] for start in range(0, len(voxels), size))


def _add_rows(rows: Rows, point: Point, draws: _Draws, measures: dict[int, Measure]) -> bool:
    """Return whether the point has error bars."""
    known, method = bool(np.isfinite(draws.freedom[SIZE] + draws.values.sum())), draws.method
    for m, measure in measures.items():
        values, of_floor = draws.values[m], draws.floor_biases[m]
        rows.add(
            {**point._asdict(), "method": method.name},
            measure,
            values,
            draws.freedom[SHAPE if measure.of_shape else SIZE],
            widen=measure.biased_by_noise and not method.uses_neighbours,
            floor_bias=of_floor * measure.to_file_unit,
            lilliefors_p=lilliefors_p(values[1:]) if known else np.nan,
            pool=draws.pool if method.uses_neighbours else np.nan,
        )
    return known
