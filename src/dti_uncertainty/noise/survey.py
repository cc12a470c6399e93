"""A sample of the scan's tissue in small squares, fitted once. All that residuals can tell is read from it."""

from typing import NamedTuple

import numpy as np

from ..core.scan import Scan
from ..core.scheme import Scheme
from ..tensor.estimators import BY_NOISE
from ..tensor.foreground import foreground_of_slice, sampled_slices
from ..tensor.voxels import fit_voxels

SAMPLES = 2**20  # the most in all, which take about 50 ms
SLICES = 16  # or more, if they are too small to hold those samples
SIDE = 8  # voxels; errors in different tiles count as independent
LEAST_PRESENT = 0.75  # of a voxel's samples. Those that it lacks count as lying on its fit


class Tiles(NamedTuple):
    """Those of one slice, in order of position. Arrays end in (tiles, `SIDE`, `SIDE`), and are 0 outside the tissue.

    Attributes
    ----------
    volumes
        Which of the scan's volumes the slice uses.
    signals, fitted
        Each begins with an axis of those volumes.
    """

    k: int
    scheme: Scheme
    volumes: np.ndarray
    signals: np.ndarray
    fitted: np.ndarray
    s0: np.ndarray

    @property
    def is_tissue(self) -> np.ndarray:
        return self.s0 > 0


def survey_of(scan: Scan) -> list[Tiles]:
    """Of some slices. One that has no tissue or no spare volume is left out."""
    count = max(SLICES, SAMPLES // scan.data[:, :, 0].size)
    slices = [k for k in sampled_slices(scan, count).tolist() if scan.schemes[k].spare > 0]
    most = max(SAMPLES // (max(len(slices), 1) * scan.data.shape[3] * SIDE**2), 8)
    return [tiles for k in slices if (tiles := tiles_in(scan, k, most)).s0.any()]


def tiles_in(scan: Scan, k: int, most: int) -> Tiles:
    """At most so many of a slice, evenly spread."""
    scheme, tissue = scan.schemes[k], foreground_of_slice(scan, k)
    tissue = np.pad(tissue, [(0, -size % SIDE) for size in tissue.shape])
    squares = tissue.reshape(-1, SIDE, tissue.shape[1] // SIDE, SIDE).swapaxes(1, 2)
    counts = squares.sum(axis=(2, 3))
    rows, columns = np.nonzero(counts >= max(counts.max() // 4, 1))
    chosen = np.unique(np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int))
    rows, columns = rows[chosen], columns[chosen]
    tile, i, j = np.nonzero(squares[rows, columns])
    samples = scan.signals(k, SIDE * rows[tile] + i, SIDE * columns[tile] + j)
    fit = fit_voxels(samples, scheme, BY_NOISE, constrained=False)
    with np.errstate(over="ignore"):
        expected = fit.signals(scheme).astype(np.float32)
    whole = (fit.samples >= LEAST_PRESENT * len(scheme)) & ((expected > 0) & (expected < np.inf)).all(axis=0)
    samples = np.where((samples > 0) & (samples < np.inf), samples, expected)
    stack = np.zeros((2 * len(scheme) + 1, len(rows), SIDE, SIDE), np.float32)
    stack[:, tile[whole], i[whole], j[whole]] = np.vstack([samples, expected, fit.s0])[:, whole]
    return Tiles(
        k, scheme, np.flatnonzero(scan.usable[k]), stack[: len(scheme)], stack[len(scheme) : -1], stack[-1]
    )
