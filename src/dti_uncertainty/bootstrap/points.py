"""Error bars at single points."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ..core.blocks import Block, Control, in_threads
from ..core.errors import InputError
from ..core.points import Point
from ..core.result import Result
from ..core.scan import Scan
from ..core.scheme import UNIT
from ..core.settings import BootstrapSettings
from ..lanes import unbundle
from ..tensor.foreground import foreground_of_slice
from ..tensor.voxels import measure_bundles
from .resampler import Resampler
from .support import obstacle
from .table import Rows

MAX_POINTS = 2000


def point_problems(scan: Scan, points: Sequence[Point], labels: np.ndarray | None) -> list[str | None]:
    """For each point, why it cannot be analysed, if it cannot."""
    tissue = {k: foreground_of_slice(scan, k) for k in {p.voxel[2] for p in points if p.lies_in(scan.shape)}}

    def problem(point: Point) -> str | None:
        i, j, k = point.voxel
        if not point.lies_in(scan.shape):
            grid = "×".join(map(str, scan.shape))
            return f"Point '{point.name}' at {point.voxel} is outside the {grid} image. Move it inside; indices start at 0."
        if not tissue[k][i, j] and not (labels is not None and labels[i, j, k]):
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
    """MD and FA at each point by the chosen method, with `residual` beside `roi`.

    A point in the mask draws on its neighbours in the mask; any other on those in the foreground.
    """
    from statsmodels.stats.diagnostic import lilliefors

    if not 0 < len(points) <= MAX_POINTS:
        raise InputError(f"There are {len(points):,} points. Give from 1 to {MAX_POINTS:,}, or use a mask.")
    if problems := [problem for problem in point_problems(scan, points, labels) if problem]:
        raise InputError(" ".join(problems[:5]))
    methods = [settings.method, *["residual"] * (settings.method == "roi" and not obstacle(scan, "residual"))]
    resamplers = [
        Resampler(scan, name, settings.replicates, settings.seed, settings.estimator) for name in methods
    ]
    places = defaultdict(list)
    for number, point in enumerate(points):
        places[point.voxel[2], labels is not None and bool(labels[point.voxel])].append(number)

    def resample_place(place: tuple[int, bool]) -> dict[int, list]:
        (k, in_mask), numbers = place, places[place]
        allowed = labels[:, :, k] > 0 if in_mask and labels is not None else foreground_of_slice(scan, k)
        block = Block.of_voxels(
            [points[n].voxel[0] for n in numbers], [points[n].voxel[1] for n in numbers], k
        )
        found = defaultdict(list)
        for resampler in resamplers:
            tensors, pool, freedom, _ = resampler(block, allowed)
            draws = unbundle(measure_bundles(tensors), block.size)
            for v, number in enumerate(numbers):
                found[number].append((resampler.method, draws[:, :, v] * [UNIT, 1], freedom[:, v], pool[v]))
        return found

    found = {
        number: part
        for place in in_threads(resample_place, places, control)
        for number, part in place.items()
    }
    rows, notices = Rows(settings.replicates), []
    for number, point in enumerate(points):
        for method, draws, freedom, pool in found[number]:
            if not np.isfinite(freedom[0] + draws[:, 0].sum()):
                notices.append(
                    f"Point '{point.name}' has too few {'neighbours or ' * (method == 'roi')}samples for the {method} bootstrap."
                )
            for m, metric in enumerate(("md", "fa")):
                varies = np.isfinite(freedom[m]) and np.ptp(draws[1:, m]) > 0
                normality = lilliefors(draws[1:, m])[1] if varies else np.nan
                place = {**point._asdict(), "method": method}
                rows.add(
                    place,
                    metric,
                    draws[:, m],
                    freedom[m],
                    lilliefors_p=normality,
                    pool=pool if method == "roi" else np.nan,
                )
    table, replicates = rows.finish()
    return Result(tables={"points": table}, replicates={"points": replicates}, notices=tuple(notices))
