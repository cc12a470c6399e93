"""Flicker: each frame has a gain of its own, which no number of voxels averages out.

Its error is in proportion to the signal, so it is largest in the bright frames at low b. The residual bootstrap gives
every frame the same error, mostly that of the dim ones, and MD rests on the few bright ones. So the flicker is measured
once for the scan, and what the bootstrap misses of it is added to each region's replicates.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..bootstrap.linear import slopes_of_measures
from ..bootstrap.methods import RESIDUAL, BootstrapSettings
from ..core.scan import Scan
from ..lanes import bundle, unbundle
from ..preparation.frames.missing import is_missing
from ..preparation.frames.wall_signal import hat_matrix
from ..tensor.foreground import foreground_of_slice, sampled_slices
from ..tensor.voxels import fit_voxels
from .values import Region
from .voxels import Voxels

SLICES, VOXELS = 16, 400  # that are looked at, and of each slice
MIN_VOXELS = 32
REGION_VOXELS = 128
MIN_SCORE = 3.5  # standard errors
MIN_FLICKER = 1e-3  # an SD; less is rounding, or harmless
EVERY_SLICE = -1


class Flicker(NamedTuple):
    """The variance of a frame's log gain: the part that a volume's slices share, and each slice's own."""

    shared: float = 0.0
    own: float = 0.0


def measure_flicker(scan: Scan) -> Flicker:
    """What two distant halves of the tissue have in common cannot be noise. Zero unless that is sure."""
    slices = sampled_slices(scan, SLICES).tolist()
    gains = [found for k in slices if (found := _gains_of_halves(scan, k)) is not None]
    if not gains:
        return Flicker()
    first, second = np.swapaxes([found for found, _ in gains], 0, 1)
    spare = sum(spare for _, spare in gains)
    total = (first * second).sum() / spare
    chance = np.sqrt((first**2).sum() * (second**2).sum() / spare**3)
    if total < max(MIN_SCORE * chance, MIN_FLICKER**2):
        return Flicker()
    between_slices = (first.sum(axis=0) @ second.sum(axis=0) / spare - total) / max(len(gains) - 1, 1)
    shared = float(np.clip(between_slices, 0, total))
    return Flicker(shared, float(total) - shared)


def _gains_of_halves(scan: Scan, k: int) -> tuple[np.ndarray, float] | None:
    """The gains (2, volumes) that no tensor explains in a slice's two halves, and their degrees of freedom."""
    i, j = np.nonzero(foreground_of_slice(scan, k))
    step, scheme = 1 + len(i) // VOXELS, scan.schemes[k]
    signals = scan.signals(k, i[::step], j[::step])
    signals = signals[:, ~is_missing(signals).any(axis=0)]
    # Each shell has its own level, so that a bend in the decay does not count.
    design = np.column_stack([scheme.design[:, :6], scheme.shells[:, None] == np.unique(scheme.shells)])
    hat = hat_matrix(design, np.ones(len(scheme), bool))
    spare = len(scheme) - np.trace(hat)
    if signals.shape[1] < MIN_VOXELS or spare < 0.5:
        return None
    fitted = fit_voxels(signals, scheme, constrained=False).signals(scheme)
    gains = np.zeros((2, scan.data.shape[3]))
    for gain, half in zip(gains, np.array_split(np.arange(signals.shape[1]), 2), strict=True):
        ratios = signals[:, half].sum(axis=1) / fitted[:, half].sum(axis=1)
        gain[scan.usable[k]] = ratios - hat @ ratios
    return (gains, spare) if np.isfinite(gains).all() else None


def with_flicker(voxels: Voxels, region: Region, settings: BootstrapSettings) -> Region:
    """The region, with the missing error in its replicates. Regions share the draws, so it cancels in differences.

    The other bootstraps keep each frame's own error, and the alignment's error holds that of the bright frames.
    """
    scan, tally = voxels.scan, region.tally
    if tally is None or not region.has_replicates or not len(region.members):
        return region
    if settings.bootstrap.for_noise(scan) is not RESIDUAL or scan.alignment_error:
        return region
    if not any(flicker := scan.derived("flicker", lambda: measure_flicker(scan))):
        return region
    slices, counts = np.unique(voxels.index[2][region.members], return_counts=True)
    answers = _missed_answers(voxels, region.members, slices[counts.argmax()])
    shape = len(tally["values"]) - 1, scan.data.shape[3]
    gains = np.sqrt(flicker.shared) * _draws(settings.seed, EVERY_SLICE, shape)
    for k, share in zip(slices.tolist(), counts / counts.sum(), strict=True):
        gains += share * np.sqrt(flicker.own) * _draws(settings.seed, k, shape)
    values = tally["values"].copy()
    values[1:] += tally["voxels"] * gains[:, scan.usable[slices[counts.argmax()]]] @ answers.T
    return Region(region.members, tally | {"values": values})


def _missed_answers(voxels: Voxels, members: np.ndarray, k: int) -> np.ndarray:
    """(measures, frames): how the region's means answer each frame's log gain, scaled to what the bootstrap misses."""
    tensors, design = (
        voxels.tensors[members[:: 1 + len(members) // REGION_VOXELS]],
        voxels.scan.schemes[k].design,
    )
    signals = np.exp(tensors @ design[:, :6].T).clip(1e-3)
    weighted = design.T * (signals**2 if voxels.weighted else np.ones_like(signals))[:, None]
    responses = np.linalg.solve(weighted @ design, weighted)
    slopes = unbundle(slopes_of_measures(bundle(tensors.T)[:, None]), len(tensors))[:, :6]
    answers = np.nan_to_num(slopes.transpose(2, 0, 1) @ responses[:, :6])
    # The bootstrap gives a frame the error of another one, which is as much larger as that one's signal is.
    slack = 1 - np.einsum("np,vpn->n", design, responses) / len(tensors)
    swapped = np.tensordot(answers / signals[:, None], signals, (0, 0)) / len(tensors)
    seen, mean = (swapped**2).sum(axis=1) @ slack / slack.sum(), answers.mean(axis=0)
    missed = 1 - seen / np.maximum((mean**2).sum(axis=1), 1e-30)
    return mean * np.sqrt(missed.clip(0))[:, None]


@lru_cache(maxsize=32)
def _draws(seed: int, k: int, shape: tuple[int, int]) -> np.ndarray:
    return np.random.default_rng([seed, 3, k - EVERY_SLICE]).standard_normal(shape, np.float32)
