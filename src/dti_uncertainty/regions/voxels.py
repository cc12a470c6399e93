"""The fitted voxels of a mask, as flat arrays from which regions pick their members."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core.blocks import Block, Control, in_threads
from ..core.scan import Scan
from ..core.scheme import Scheme
from ..lanes import bundle, unbundle
from ..noise.model import noise_of
from ..noise.nearby import noise_near
from ..tensor.estimators import BY_NOISE, Estimator
from ..tensor.measures import MEASURES
from ..tensor.voxels import BLOCK_SAMPLES, NOISE, S0, SAMPLES, fit_bundles, measure_bundles


class Fits(NamedTuple):
    """In lanes, as `fit_bundles` has them. The noise is σ, from the fit that is weighted by it, without the misfit."""

    tensors: np.ndarray  # (bundles, 6, 16) in 10⁻³ mm²/s
    s0: np.ndarray  # (bundles, 16)
    noise: np.ndarray
    samples: np.ndarray  # how many were not missing


def fit_with_noise(signals: np.ndarray, scheme: Scheme, estimator: Estimator) -> Fits:
    """The one way in which regions fit signals (bundles, volumes, 16), whether real or simulated."""
    fits = fit_bundles(signals, scheme, BY_NOISE, without_misfit=True)
    tensors = fits if estimator.measures_noise(scheme) else fit_bundles(signals, scheme, estimator)
    return Fits(tensors[:, :6], fits[:, S0], fits[:, NOISE], fits[:, SAMPLES])


@dataclass(frozen=True, eq=False)
class Voxels:
    """The voxels of a mask that have a tensor, slice by slice.

    Attributes
    ----------
    index
        i, j and k, to pick the voxels' values from a map.
    tensors, measures
        (voxels, 6) and (voxels, `MEASURES`), with diffusivities in 10⁻³ mm²/s.
    s0, noise
        In signal units. The noise is NaN where no sample is spare.
    incomplete, unfitted
        How many of the mask's voxels lack a sample, and how many are left out for lack of too many.
    """

    scan: Scan
    index: tuple[np.ndarray, np.ndarray, np.ndarray]
    tensors: np.ndarray
    measures: np.ndarray
    s0: np.ndarray
    noise: np.ndarray
    estimator: Estimator
    incomplete: int
    unfitted: int

    def by_label(self, labels: np.ndarray) -> dict[int, np.ndarray]:
        """The members of each label of a map, in order of label. A label with no fitted voxel has none."""
        own, names = labels[self.index], np.unique(labels.T[labels.T > 0])
        order = np.argsort(own, kind="stable")
        starts, ends = (np.searchsorted(own[order], names, side) for side in ("left", "right"))  # type: ignore[call-overload]
        return {name: order[start:end] for name, start, end in zip(names.tolist(), starts, ends, strict=True)}


def _mean_sd(freedom: int) -> float:
    """What an SD with so few degrees of freedom reads on average, in σ, as those of simulated voxels do."""
    return (
        math.gamma((freedom + 1) / 2) / math.gamma(freedom / 2) / math.sqrt(freedom / 2)
        if freedom
        else math.nan
    )


def _noise_in(block: Block, scan: Scan, signals: np.ndarray, fits: Fits) -> np.ndarray:
    """The part of each voxel's scatter that biases its fit."""
    scheme = scan.schemes[block.k]
    if scheme.borrows_noise:  # its own residuals may hold a bend
        return noise_near(scan, block.k, block.i, block.j)[0] * _mean_sd(scheme.spare)
    if (gains := noise_of(scan).gains_in(block.k)) is not None:  # all voxels share them, so they make no bias
        fits = fit_with_noise(bundle(signals / gains, fill=1.0), scheme, BY_NOISE)
    return unbundle(fits.noise, block.size)


def fitted_voxels(scan: Scan, mask: np.ndarray, estimator: Estimator, control: Control) -> Voxels:
    """Fit the voxels of a mask that is not empty."""
    total, size = np.count_nonzero(mask), BLOCK_SAMPLES // scan.data.shape[3]
    index, rows = np.empty((3, total), np.intp), np.empty((8 + len(MEASURES), total), np.float32)

    def fit_part(part: tuple[int, Block]) -> tuple[int, int]:
        (start, block), scheme = part, scan.schemes[part[1].k]
        signals, own = scan.signals(block.k, block.i, block.j), slice(start, start + block.size)
        fits = fit_with_noise(bundle(signals, fill=1.0), scheme, estimator)
        measures = measure_bundles(np.ascontiguousarray(fits.tensors[:, None]))[:, 0]
        index[0, own], index[1, own], index[2, own] = block.index
        rows[0, own], rows[1, own] = unbundle(fits.s0, block.size), _noise_in(block, scan, signals, fits)
        rows[2:8, own], rows[8:, own] = unbundle(fits.tensors, block.size), unbundle(measures, block.size)
        return own.stop, int(np.count_nonzero(fits.samples < len(scheme)))

    def parts() -> Iterator[tuple[int, Block]]:
        start = 0
        for k in np.flatnonzero(mask.any(axis=(0, 1))).tolist():
            j, i = np.nonzero(mask[:, :, k].T)
            for n in range(0, len(i), size):
                yield start + n, Block.of_voxels(i[n : n + size], j[n : n + size], k)
            start += len(i)

    incomplete = 0
    for done, lacking in in_threads(fit_part, parts(), control):
        incomplete += lacking
        control.progress(done, int(total))
    fitted = np.isfinite(rows[0] + rows[2])
    if (count := np.count_nonzero(fitted)) < total:
        for row in (*index, *rows):  # in place, since a whole body's would not fit twice
            row[:count] = row[fitted]
    (i, j, k), (s0, noise, tensors, measures) = index[:, :count], np.split(rows[:, :count], [1, 2, 8])
    return Voxels(
        scan, (i, j, k), tensors.T, measures.T, s0[0], noise[0], estimator, incomplete, int(total - count)
    )
