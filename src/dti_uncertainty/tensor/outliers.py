"""Finds the samples that lie far from their voxel's fit, for the robust estimator.

The furthest are left out first, and the rest are fitted again, until none is too far. Distances are in signal units,
where noise is nearly normal. A log would make every dark sample an outlier.
"""

from functools import lru_cache

import numpy as np

from ..core.metrics import Metric
from ..core.scheme import UNKNOWNS, Scheme
from ..lanes import (
    Lanes,
    allocate,
    any_lane,
    as_lanes,
    bundle,
    exp,
    inline,
    kernel,
    local,
    maximum,
    minimum,
    sqrt,
    unbundle,
    view,
    where,
)
from .estimators import BY_NOISE
from .regression import PACKED, count, design_table, predict, refit, regress, spare_samples, take_logs

OUTLIERS = Metric(
    "outliers",
    "Outliers",
    "",
    "How many of a voxel's samples the robust fit left out.",
    digits=0,
    colours="error",
)
TOO_FAR = 3.0  # SDs. Noise alone loses one sample in 700, and the fit 2% of its precision
AT_ONCE = (
    0.5  # of the furthest distance; a nearer sample may only seem far because the furthest pulls the fit
)
MOST_SPREAD = (
    2.0  # a voxel's own SD, over the scan's. Parallel imaging and misfit raise it, but so do its outliers
)
LEAST_SLACK = 0.55  # of two images at one b, nothing tells which is wrong
MOST_ROUNDS = 8


@lru_cache(maxsize=256)
def distance_scales(scheme: Scheme) -> np.ndarray:
    """The factors that give every volume's residual the SD σ. 0 for a volume that cannot be judged."""
    slack = 1 - (np.linalg.qr(scheme.typically_weighted(scheme.design))[0] ** 2).sum(axis=1)
    can_tell = (slack > LEAST_SLACK) | (np.bincount(scheme.shells)[scheme.shells] > 2) & (
        slack > 1 - LEAST_SLACK
    )
    return (can_tell / np.sqrt(slack.clip(1e-6)) / scheme.noise_levels).astype(np.float32)


def find_outliers(signals: np.ndarray, scheme: Scheme, sigma: float) -> np.ndarray:
    """Which of some signals (volumes, voxels) are outliers. `sigma` is the scan's noise without them.

    Where most of a shell lies far from the fit, the decay is bent, as perfusion makes it, and the shell stays. A lone
    image is taken so only at the lowest b.
    """
    bundles = bundle(signals, fill=1.0)
    _replace_by_flags(
        design_table(scheme, BY_NOISE),
        distance_scales(scheme),
        np.float32(sigma),
        allocate(4, len(scheme)),
        bundles,
    )
    flags = unbundle(bundles > 0, signals.shape[1])
    if len(sizes := np.bincount(scheme.shells)) > 2:
        for shell in np.flatnonzero((sizes > 1) | (np.arange(len(sizes)) == 0)):
            inside = scheme.shells == shell
            flags[inside] &= flags[inside].sum(axis=0) <= sizes[shell] / 2
    return flags


@kernel
def _replace_by_flags(
    design: np.ndarray, scales: np.ndarray, sigma: np.float32, work: np.ndarray, signals: np.ndarray
) -> None:
    logs, present, weights, distances = view(work)[0], view(work)[1], view(work)[2], view(work)[3]
    fit, normal, judged = local(UNKNOWNS), local(PACKED), np.float32(max(int(np.count_nonzero(scales)), 1))
    for b in range(len(signals)):
        samples = view(signals)[b]
        peak = take_logs(samples, logs, present)
        regress(design, logs, present, weights, distances, fit, normal)
        at_first, allowed = count(present), 0.5 * spare_samples(design, present)
        searching = allowed > 0.0
        for _ in range(MOST_ROUNDS):
            # A step of the fit to the signal itself, which a dropout pulls far less.
            for n in range(len(design)):
                expected = predict(design, n, fit)
                logs[n] = where(
                    present[n] > 0.0, expected + minimum(samples[n] / peak * exp(-expected) - 1.0, 1.0), 0.0
                )
            refit(design, logs, present, True, weights, distances, fit, normal)
            for n in range(len(design)):
                distance = abs(samples[n] - peak * exp(predict(design, n, fit))) * scales[n]
                distances[n] = where(present[n] > 0.0, distance, 0.0)
            limit = _limit(distances, judged, spare_samples(design, present), sigma)
            far = as_lanes(0.0)
            for n in range(len(design)):
                far += where(distances[n] > limit, 1.0, 0.0)
            searching &= (far > 0.0) & ~(at_first - count(present) + far > allowed)
            if not any_lane(searching):
                break
            for n in range(len(design)):
                present[n] = where(searching & (distances[n] > limit), 0.0, present[n])
        for n in range(len(design)):
            samples[n] = where((samples[n] > 0.0) & (samples[n] < np.inf), 1.0 - present[n], 0.0)


@inline
def _limit(distances: Lanes, judged: np.float32, spare: Lanes, sigma: np.float32) -> Lanes:
    """The voxel's own SD is the smaller of two: that without its furthest sample, and that with all far ones held in."""
    held_in, squares, furthest = as_lanes(0.0), as_lanes(0.0), as_lanes(0.0)
    for n in range(len(distances)):
        distance = distances[n] / sigma
        held_in, squares = held_in + minimum(distance, TOO_FAR), squares + distance * distance
        furthest = maximum(distance, furthest)
    without = sqrt(maximum(squares * spare / judged - furthest * furthest, 0.0) / maximum(spare - 1.0, 1.0))
    spread = minimum(maximum(minimum(held_in / (0.8 * judged), without), 1.0), MOST_SPREAD)  # E|z| = 0.8
    return sigma * maximum(TOO_FAR * spread, AT_ONCE * furthest)
