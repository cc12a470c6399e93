"""Flicker: each frame has a gain of its own, which no number of voxels averages out.

Its error is in proportion to the signal, so it is largest in the bright frames at low b. The residual bootstrap gives
every frame the same error, mostly that of the dim ones, and MD rests on the few bright ones. So the flicker is measured
once for the scan, and what the bootstrap misses of it is added to each region's replicates. So is the effect of any drift.
Where the gain also varies within frames, each region's own residuals show how much of that its mean keeps.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..bootstrap.linear import slopes_of_measures
from ..bootstrap.methods import RESIDUAL, BootstrapSettings
from ..bootstrap.table import t_factor
from ..core.scan import Scan
from ..lanes import bundle, unbundle
from ..preparation.drift import drift_of
from ..preparation.frame_gains import gain_variances
from ..preparation.references import reference_scatter, references_of
from .local_flicker import measure_local_flicker
from .model import IS_MD
from .values import Region
from .voxels import Voxels

REGION_VOXELS = 128
MIN_SCORE = 3.5  # standard errors
MIN_FLICKER = 1e-3  # an SD; less is rounding, or harmless
# Times the scan's local flicker: the most that a region may have. The rest is noise that neighbours share.
MOST_LOCAL = 3.0
EVERY_SLICE, DRIFTING, REFERENCES = -1, -2, -3  # the random streams beside those of the slices


class Flicker(NamedTuple):
    """The variance of a frame's log gain: the part that a volume's slices share, each slice's own, and a patch's."""

    shared: float = 0.0
    own: float = 0.0
    local: float = 0.0


class _Answers(NamedTuple):
    """Of a region's means, with a row for each measure.

    Attributes
    ----------
    to_gains
        (measures, frames): their change for a unit of each frame's log gain.
    seen
        The variance that the bootstrap would find if every log gain had a variance of 1.
    of_noise
        The variance from noise, if neighbours did not share it.
    """

    to_gains: np.ndarray
    seen: np.ndarray
    of_noise: np.ndarray

    @property
    def missed(self) -> np.ndarray:
        """The share of the gains' effect on the variance that the bootstrap does not find."""
        return (1 - self.seen / np.maximum((self.to_gains**2).sum(axis=1), 1e-30)).clip(0)


def measure_flicker(scan: Scan) -> Flicker:
    """That of whole frames. Zero unless it is sure."""
    shared, own, score = gain_variances(scan)
    return Flicker(shared, own) if score >= MIN_SCORE and shared + own >= MIN_FLICKER**2 else Flicker()


def with_gain_errors(voxels: Voxels, region: Region, settings: BootstrapSettings) -> Region:
    """The region, with flicker and drift in its replicates. Regions share the draws, so these cancel in differences."""
    scan, tally = voxels.scan, region.tally
    if tally is None or not region.has_replicates or not len(region.members):
        return region
    flicker, shape = _unseen_flicker(scan, settings), (len(tally["values"]) - 1, scan.data.shape[3])
    if not (any(flicker) or drift_of(scan).any() or _doubt_about_references(scan)):
        return region
    slices = voxels.index[2][region.members]
    counts = np.bincount(slices)
    volumes = np.flatnonzero(scan.usable[counts.argmax()])
    answers = _answers_to_gains(voxels, region.members, int(counts.argmax()))
    gains = flicker_gains(flicker, slices, settings.seed, shape)
    unseen = unseen_gains(scan, settings.seed, shape)
    if flicker.local:
        of_frames = flicker.shared + flicker.own * np.sum((counts / counts.sum()) ** 2)
        variance = (tally["values"][1:, IS_MD] / tally["voxels"]).var()
        excess = (variance - answers.of_noise[IS_MD]) / answers.seen[IS_MD] - of_frames
        # Each region has draws of its own, so this part does not cancel in differences.
        place = [int(axis[region.members[0]]) for axis in voxels.index]
        draws = np.random.default_rng([settings.seed, 4, *place]).standard_normal(shape, np.float32)
        gains += np.sqrt(np.clip(np.nan_to_num(excess), 0, MOST_LOCAL * flicker.local)) * draws
    values = tally["values"].copy()
    values[1:] += tally["voxels"] * (
        gains[:, volumes] @ answers.to_gains.T * np.sqrt(answers.missed)
        + unseen[:, volumes] @ answers.to_gains.T
    )
    return Region(region.members, tally | {"values": values})


def flicker_gains(flicker: Flicker, slices: np.ndarray, seed: int, shape: tuple[int, int]) -> np.ndarray:
    """Random log gains (replicates, volumes) of whole frames, averaged over voxels that lie in `slices`."""
    gains = np.sqrt(flicker.shared) * _draws(seed, EVERY_SLICE, shape)
    shares = np.bincount(slices) / len(slices)
    for k in np.flatnonzero(shares * flicker.own).tolist():
        gains += shares[k] * np.sqrt(flicker.own) * _draws(seed, k, shape)
    return gains


def unseen_gains(scan: Scan, seed: int, shape: tuple[int, int]) -> np.ndarray:
    """The same of drift and of odd references. The drift counts as one SD, so that an interval reaches beyond it."""
    drifting = _draws(seed, DRIFTING, (shape[0], 1)) * drift_of(scan)
    return drifting + _draws(seed, REFERENCES, shape) * (_doubt_about_references(scan) * references_of(scan))


def _doubt_about_references(scan: Scan) -> float:
    """Their scatter, raised because so few frames measure it. The other frames count as one more."""

    def measure() -> float:
        return reference_scatter(scan) * float(t_factor(references_of(scan).sum()) / t_factor(np.inf))

    return scan.derived("doubt about the references", measure)


def _unseen_flicker(scan: Scan, settings: BootstrapSettings) -> Flicker:
    """The other bootstraps keep each frame's own error, and the alignment's error holds that of whole bright frames."""
    if settings.bootstrap.for_noise(scan) is not RESIDUAL:
        return Flicker()

    def measure() -> Flicker:
        of_frames = Flicker() if scan.alignment_error else measure_flicker(scan)
        return of_frames._replace(local=measure_local_flicker(scan))

    return scan.derived("flicker", measure)


def _answers_to_gains(voxels: Voxels, members: np.ndarray, k: int) -> _Answers:
    sample, design = members[:: 1 + len(members) // REGION_VOXELS], voxels.scan.schemes[k].design
    tensors = voxels.tensors[sample]
    signals = np.exp(tensors @ design[:, :6].T).clip(1e-3)
    snrs = signals / voxels.scan.schemes[k].noise_levels
    weighted = design.T * (signals**2 if voxels.weighted else np.ones_like(signals))[:, None]
    responses = np.linalg.solve(weighted @ design, weighted)
    slopes = unbundle(slopes_of_measures(bundle(tensors.T)[:, None]), len(tensors))[:, :6]
    answers = np.nan_to_num(slopes.transpose(2, 0, 1) @ responses[:, :6])
    # The bootstrap gives a frame the error of another one, which is as much larger as that one's SNR is.
    slack = 1 - np.einsum("np,vpn->n", design, responses) / len(tensors)
    swapped = np.tensordot(answers / snrs[:, None], snrs, (0, 0)) / len(tensors)
    relative_noise = np.nan_to_num(voxels.noise[sample] / voxels.s0[sample])[:, None] / snrs
    of_noise = ((answers * relative_noise[:, None]) ** 2).sum(axis=2).mean(axis=0) / len(members)
    return _Answers(answers.mean(axis=0), (swapped**2).sum(axis=1) @ slack / slack.sum(), of_noise)


@lru_cache(maxsize=32)
def _draws(seed: int, k: int, shape: tuple[int, int]) -> np.ndarray:
    return np.random.default_rng([seed, 3, (k + 1) % 2**32]).standard_normal(shape, np.float32)
