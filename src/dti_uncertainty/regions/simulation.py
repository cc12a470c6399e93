"""Scans of known tissue, simulated with a scheme, its missing samples and its clipping, and fitted as a real scan is."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv

from ..core.scheme import UNKNOWNS, Scheme
from ..lanes import allocate, as_lanes, exp, kernel, local, maximum, sqrt, view, where
from ..lanes.random import NORMAL, pick, streams, table_of
from ..noise.floor import height_at
from ..tensor.estimators import Estimator
from ..tensor.measures import MD, MEASURES
from ..tensor.regression import design_table, predict
from ..tensor.voxels import measure_bundles
from .voxels import Fits, Voxels, fit_with_noise

BLOCK_SAMPLES = 2**14  # voxels × volumes
_IS_MD = MEASURES.index(MD)
_PURPOSE = 13  # keeps these random streams apart from others of the same seed


class Tissue(NamedTuple):
    """What some of a scan's voxels are taken to hold. Arrays have a row for each."""

    members: np.ndarray  # their places in `Voxels`
    tensors: np.ndarray  # (members, 6) in 10⁻³ mm²/s
    s0: np.ndarray
    sigma: np.ndarray  # the noise's SD, in signal units


@lru_cache(maxsize=8)
def _floor_table(height: float) -> np.ndarray:
    """χ² with κ degrees of freedom: the noise power that lies across the signal. Under 1, some was taken off."""
    if height > 1:
        return table_of(lambda share: 2 * gammaincinv(height / 2, share))
    return NORMAL**2 + np.float32(height - 1) if height else 0 * NORMAL


class Simulator(NamedTuple):
    """Simulates the same voxels again and again with the same noise, so that results vary smoothly with the tissue.

    Attributes
    ----------
    parts
        Each has a scheme, the places of some voxels in the tissue, and which of their samples are present.
    """

    parts: list[tuple[Scheme, np.ndarray, np.ndarray]]
    streams: np.ndarray
    estimator: Estimator
    ceiling: float = np.inf

    @classmethod
    def of_voxels(cls, voxels: Voxels, members: np.ndarray, seed: int) -> "Simulator":
        """As they were really scanned."""
        scan, (i, j, k), parts = voxels.scan, (axis[members] for axis in voxels.index), []
        slices = np.unique(k).tolist()
        for scheme in dict.fromkeys(scan.schemes[one] for one in slices):
            own = np.flatnonzero(np.isin(k, [one for one in slices if scan.schemes[one] is scheme]))
            signals = scan.data[i[own], j[own], k[own]][scan.usable[k[own]]].reshape(len(own), -1)
            present = (signals > 0) & ((signals < np.inf) | (scan.ceiling < np.inf))
            size = max(1, BLOCK_SAMPLES // len(scheme))
            parts += [(scheme, own[n : n + size], present[n : n + size]) for n in range(0, len(own), size)]
        keys = np.ravel_multi_index((i, j, k), scan.shape)
        return cls(parts, streams(seed, _PURPOSE, keys), voxels.estimator, scan.ceiling)

    @classmethod
    def of_scheme(cls, scheme: Scheme, count: int, estimator: Estimator, seed: int) -> "Simulator":
        """So many voxels in a scan that is yet to be made."""
        every = np.arange(count)
        return cls(
            [(scheme, every, np.ones((count, len(scheme)), bool))], streams(seed, _PURPOSE, every), estimator
        )

    def __call__(self, tissue: Tissue, floor_height: float, headroom_lost: float = 0) -> Fits:
        """Tensors (members, 2, 6, 16), with S0 and noise (members, 2, 16) in units of σ.

        Each voxel gets 16 draws of noise, each with its opposite, which cancels most of their scatter.
        `headroom_lost` lowers a clipped scan's ceiling, in σ.
        """
        truths = np.column_stack([tissue.tensors, np.log(tissue.s0 / tissue.sigma)]).astype(np.float32)
        out = Fits(allocate(len(truths), 2, 6), *(allocate(len(truths), 2) for _ in range(3)))
        for scheme, own, present in self.parts:
            signals = allocate(2 * len(own), len(scheme))
            table = _floor_table(floor_height)
            levels = scheme.noise_levels
            scales = np.array(
                [levels, levels**2 * height_at(max(floor_height, 1), levels) / max(floor_height, 1)],
                np.float32,
            )
            design = design_table(scheme)
            _scan(design, truths[own], present, scales, NORMAL, table, self.streams[own], signals)
            if self.ceiling < np.inf:  # only the lower values of a sample near the ceiling are left
                signals[
                    signals >= np.repeat(self.ceiling / tissue.sigma[own] - headroom_lost, 2)[:, None, None]
                ] = 0
            for whole, part in zip(out, fit_with_noise(signals, scheme, self.estimator), strict=True):
                whole[own] = part.reshape(len(own), *whole.shape[1:])
        return out


@kernel
def _scan(
    design: np.ndarray,
    truths: np.ndarray,
    present: np.ndarray,
    scales: np.ndarray,
    normal: np.ndarray,
    floor: np.ndarray,
    random: np.ndarray,
    signals: np.ndarray,
) -> None:
    """M = √((S ± z)² + χ²), in units of σ. `scales` (2, volumes) are those of z and χ²."""
    truth = local(UNKNOWNS)
    for v in range(len(truths)):
        for p in range(UNKNOWNS):
            truth[p] = as_lanes(truths[v, p])
        for n in range(len(design)):
            clean, along, across = (
                exp(predict(design, n, truth)),
                pick(normal, random[v]) * scales[0, n],
                pick(floor, random[v]) * scales[1, n],
            )
            for side in range(2):
                noisy = clean + along if side else clean - along
                # A real-valued sample has nothing across, and is missing where it is negative.
                square = where(across == 0.0, noisy * abs(noisy), noisy * noisy + across)
                view(signals)[2 * v + side, n] = (
                    sqrt(maximum(square, 0.0)) if present[v, n] else as_lanes(0.0)
                )


class ScanSums(NamedTuple):
    """Sums over each voxel's simulated scans. Scans with no fit are left out, as real ones are."""

    measures: np.ndarray  # (voxels, `MEASURES`)
    squares: np.ndarray
    scans: np.ndarray
    log_s0: np.ndarray
    scans_with_noise: np.ndarray
    noise: np.ndarray
    pairs: np.ndarray  # of scans with independent noise
    md_scatter: np.ndarray  # half the squared difference of a pair's MDs


def sum_scans(fits: Fits) -> ScanSums:
    """Of what a `Simulator` gives."""
    measures, voxels = measure_bundles(fits.tensors), len(fits.tensors)
    sums = ScanSums(*np.zeros((2, voxels, len(MEASURES))), *np.zeros((6, voxels)))
    _sum_scans(measures, np.log(fits.s0), fits.noise, sums)
    return sums


@kernel
def _sum_scans(measures: np.ndarray, log_s0: np.ndarray, noise: np.ndarray, sums: ScanSums) -> None:
    totals, squares, scans, log_s0s, scans_with_noise, noises, pairs, md_scatter = sums
    for v, side, lane in np.ndindex(noise.shape):
        if math.isfinite(measures[v, side, _IS_MD, lane]):
            scans[v] += 1
            log_s0s[v] += log_s0[v, side, lane]
            for m in range(measures.shape[2]):
                value = np.float64(measures[v, side, m, lane])
                totals[v, m] += value
                squares[v, m] += value * value
        if math.isfinite(noise[v, side, lane]):
            scans_with_noise[v] += 1
            noises[v] += noise[v, side, lane]
        if lane % 2:
            difference = measures[v, side, _IS_MD, lane] - measures[v, side, _IS_MD, lane - 1]
            if math.isfinite(difference):
                pairs[v] += 1
                md_scatter[v] += difference * difference / 2
