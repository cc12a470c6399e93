"""Replicates of each measure to first order in the noise, which is what regions add up.

When two volumes of a replicate draw the same residual, they do so in every voxel. The product of their noise then has
the same sign everywhere, and does not average out as real noise would: it made the standard error of FA in 4,000
voxels four times too large. The first-order terms have no such products.
"""

import numpy as np

from ..lanes import allocate, kernel, view
from ..tensor.algebra import load, store, trace
from ..tensor.measures import MEASURES, measure_all
from .scratch import scratch

STEP = 0.01  # of MD, for central differences


def linear_measures(tensors: np.ndarray) -> np.ndarray:
    """From tensors (bundles, 1 + replicates, 6, 16), the fit first, to (bundles, 1 + replicates, measures, 16)."""
    out = allocate(*tensors.shape[:2], len(MEASURES))
    probes, spectra, values = scratch((13, 6), (13, 3), (13, len(MEASURES)))
    _linear_measures(tensors, probes, spectra, values, out)
    return out


@kernel
def _linear_measures(
    tensors: np.ndarray,
    probe_memory: np.ndarray,
    spectra: np.ndarray,
    value_memory: np.ndarray,
    out: np.ndarray,
) -> None:
    """The probes are the fit with each element raised (0–5), with each lowered (6–11), and as it is (12)."""
    probes, values = view(probe_memory), view(value_memory)
    for b in range(len(tensors)):
        draws = view(tensors)[b]
        fit = load(draws[0])
        step = trace(fit) * (STEP / 3) + 1e-6
        for n in range(13):
            store(probes[n], fit)
        for p in range(6):
            probes[p, p] += step
            probes[6 + p, p] -= step
        measure_all(probes, view(spectra), values)
        for m in range(values.shape[1]):
            for p in range(6):
                values[p, m] = (values[p, m] - values[6 + p, m]) / (2.0 * step)
        for r in range(len(draws)):
            for m in range(values.shape[1]):
                value = values[12, m]
                for p in range(6):
                    value += values[p, m] * (draws[r, p] - fit[p])
                view(out)[b, r, m] = value
