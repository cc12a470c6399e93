"""The fitted voxels of a mask, as flat arrays from which regions pick their members."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core.blocks import Control, in_threads
from ..core.scan import Scan
from ..core.scheme import Scheme
from ..lanes import bundle, unbundle
from ..noise.model import noise_of
from ..noise.nearby import noise_near
from ..tensor.estimators import BY_NOISE, Estimator
from ..tensor.maps import BLOCK_SAMPLES
from ..tensor.measures import MEASURES
from ..tensor.voxels import NOISE, S0, fit_bundles, measure_bundles


class Fits(NamedTuple):
    """In lanes, as `fit_bundles` has them. The noise is σ, from the fit that is weighted by it, without the misfit."""

    tensors: np.ndarray  # (bundles, 6, 16) in 10⁻³ mm²/s
    s0: np.ndarray  # (bundles, 16)
    noise: np.ndarray


def fit_with_noise(signals: np.ndarray, scheme: Scheme, estimator: Estimator) -> Fits:
    """The one way in which regions fit signals (bundles, volumes, 16), whether real or simulated."""
    fits = fit_bundles(signals, scheme, BY_NOISE, without_misfit=True)
    tensors = fits if estimator.measures_noise(scheme) else fit_bundles(signals, scheme, estimator)
    return Fits(tensors[:, :6], fits[:, S0], fits[:, NOISE])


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
    """

    scan: Scan
    index: tuple[np.ndarray, np.ndarray, np.ndarray]
    tensors: np.ndarray
    measures: np.ndarray
    s0: np.ndarray
    noise: np.ndarray
    estimator: Estimator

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


def fitted_voxels(scan: Scan, mask: np.ndarray, estimator: Estimator, control: Control) -> Voxels:
    """Fit the voxels of a mask that is not empty."""
    slices, size = np.flatnonzero(mask.any(axis=(0, 1))), BLOCK_SAMPLES // scan.data.shape[3]
    ends = np.cumsum([np.count_nonzero(mask[:, :, k]) for k in slices])
    index, rows = np.empty((3, ends[-1]), np.intp), np.empty((8 + len(MEASURES), ends[-1]), np.float32)

    def fit_part(part: tuple[int, int, np.ndarray, np.ndarray]) -> None:
        (start, k, i, j), scheme = part, scan.schemes[part[1]]
        signals = scan.signals(k, i, j)
        fits = fit_with_noise(bundle(signals, fill=1.0), scheme, estimator)
        measures = measure_bundles(np.ascontiguousarray(fits.tensors[:, None]))[:, 0]
        own = slice(start, start + len(i))
        index[0, own], index[1, own], index[2, own] = i, j, k
        for place, values in (
            (0, fits.s0),
            (1, fits.noise),
            (slice(2, 8), fits.tensors),
            (slice(8, None), measures),
        ):
            rows[place, own] = unbundle(values, len(i))
        if scheme.borrows_noise:  # its own residuals may hold a bend
            rows[1, own] = noise_near(scan, k, i, j)[0] * _mean_sd(scheme.spare)
        elif (gains := noise_of(scan).gains_in(k)) is not None:  # all voxels share them, so they make no bias
            rows[1, own] = unbundle(
                fit_with_noise(bundle(signals / gains, fill=1.0), scheme, BY_NOISE).noise, len(i)
            )

    def parts() -> Iterator[tuple[int, int, np.ndarray, np.ndarray]]:
        for k, end in zip(slices.tolist(), ends, strict=True):
            j, i = np.nonzero(mask[:, :, k].T)
            yield from (
                (end - len(i) + n, k, i[n : n + size], j[n : n + size]) for n in range(0, len(i), size)
            )

    list(in_threads(fit_part, parts(), control))
    if not (fitted := np.isfinite(rows[0] + rows[2])).all():
        for row in (*index, *rows):  # in place, since a whole body's would not fit twice
            row[: (count := np.count_nonzero(fitted))] = row[fitted]
        index, rows = index[:, :count], rows[:, :count]
    s0, noise, tensors, measures = np.split(rows, [1, 2, 8])
    return Voxels(scan, (index[0], index[1], index[2]), tensors.T, measures.T, s0[0], noise[0], estimator)
