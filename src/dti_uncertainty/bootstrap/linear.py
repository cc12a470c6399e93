"""Replicates of each measure to first order in the noise, which is what regions add up.

When two volumes of a replicate draw the same residual, they do so in every voxel. The product of their noise then has
the same sign everywhere, and does not average out as real noise would: it made the standard error of FA in 4,000
voxels four times too large. The first-order terms have no such products.
"""

import numpy as np

from ..lanes import Lanes, allocate, any_lane, bundle, inline, kernel, lane_sum, prefetch, view, where
from ..tensor.algebra import load, store, trace
from ..tensor.measures import MEASURES, measure_all
from .scratch import scratch

STEP = 0.01  # of MD, for central differences
VALUE = 6  # a metric's place after its slopes along the tensor's six elements


def slopes_of_measures(tensors: np.ndarray) -> np.ndarray:
    """(bundles, measures, 7, 16) at the fits among tensors (bundles, 1 + replicates, 6, 16)."""
    slopes = allocate(len(tensors), len(MEASURES), 7)
    probes, spectra, values = scratch((13, 6), (13, 3), (13, len(MEASURES)))
    _slopes_of_measures(tensors, probes, spectra, values, slopes)
    return slopes


@kernel
def _slopes_of_measures(
    tensors: np.ndarray,
    probe_memory: np.ndarray,
    spectra: np.ndarray,
    value_memory: np.ndarray,
    out: np.ndarray,
) -> None:
    """The probes are the fit with each element raised (0–5), with each lowered (6–11), and as it is (12)."""
    probes, values = view(probe_memory), view(value_memory)
    for b in range(len(tensors)):
        fit, slopes = load(view(tensors)[b, 0]), view(out)[b]
        step = trace(fit) * (STEP / 3) + 1e-6
        for n in range(13):
            store(probes[n], fit)
        for p in range(6):
            probes[p, p] += step
            probes[6 + p, p] -= step
        measure_all(probes, view(spectra), values)
        for m in range(len(slopes)):
            slopes[m, VALUE] = values[12, m]
            for p in range(6):
                slopes[m, p] = (values[p, m] - values[6 + p, m]) / (2.0 * step)


def first_order_sums(
    tensors: np.ndarray, slopes: dict[str, np.ndarray], groups: np.ndarray, count: int
) -> dict[str, np.ndarray]:
    """Sums (count, draws, metrics) over each group of voxels: the fit's values, then each replicate's change from them.

    Each of `slopes` is (bundles, metrics, 7, 16), and group −1 is left out. One pass over the tensors serves them all.
    """
    ends = np.cumsum([part.shape[1] for part in slopes.values()]).tolist()
    together = np.concatenate(list(slopes.values()), axis=1, out=allocate(len(tensors), ends[-1], 7))
    sums = np.zeros((count, tensors.shape[1], ends[-1]))
    (running,) = scratch(sums.shape[1:])
    _first_order_sums(tensors, together, bundle(groups[None], fill=-1.0), running, sums)
    return dict(zip(slopes, np.split(sums, ends[:-1], axis=2), strict=True))


@inline
def response(slope: Lanes, change: Lanes) -> Lanes:
    total = slope[0] * change[0]
    for p in range(1, 6):
        total += slope[p] * change[p]
    return total


@kernel
def _first_order_sums(
    tensors: np.ndarray, slopes: np.ndarray, groups: np.ndarray, memory: np.ndarray, sums: np.ndarray
) -> None:
    """Each lane keeps a sum of its own until the group ends, as adding across lanes is slow."""
    running = view(memory)
    for group in range(len(sums)):
        memory.fill(0.0)
        for b in range(len(tensors)):
            member, draws, slope = view(groups)[b, 0] == group, view(tensors)[b], view(slopes)[b]
            if not any_lane(member):
                continue
            xx, yy, zz, xy, xz, yz = load(draws[0])
            for m in range(len(slope)):
                running[0, m] += where(member, slope[m, VALUE], 0.0)
            for r in range(1, len(draws)):
                draw = draws[r]
                prefetch(draw, 16)
                change = draw[0] - xx, draw[1] - yy, draw[2] - zz, draw[3] - xy, draw[4] - xz, draw[5] - yz
                for m in range(len(slope)):
                    running[r, m] += where(member, response(slope[m], change), 0.0)
        for r in range(sums.shape[1]):
            for m in range(sums.shape[2]):
                sums[group, r, m] = lane_sum(running[r, m])
