"""Notices when MD depends on the range of b, as it does with perfusion or kurtosis."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..core.notices import Notice, Rank
from ..core.scan import Scan
from ..core.scheme import UNIT
from ..noise.floor import height_at
from ..noise.model import noise_of
from ..tensor.measures import reported
from ..tensor.voxels import fit_voxels
from .b_range import narrowed
from .step import Request, Step

SLICES, VOXELS = 12, 600  # that are looked at, and of each
MIN_VOXELS = 12
NOTED = 0.05  # the difference between the ranges, as a share of MD; visits differ by about as much
WARNED = 0.10  # the share by which the advised range would move the MD that is reported, as disease does
LEAST_MD = 0.5e-3  # mm²/s; shares of a slower diffusion than any tissue's would make much of little
PERFUSION_ENDS = 90.0, 450.0  # s/mm²: the least and the greatest b at which its signal is gone
LEAST_TOP_B = 250.0  # s/mm²; a range that ends below this measures little but perfusion
MIN_SCORE = 4.0  # standard errors, since there may be hundreds of labels
CLEAR_SIGNAL = 2.0  # σ; darker samples are left out
MIN_FLICKER_SCORE = 3.0
MIN_SPAN = 100.0  # s/mm²; a shorter range of b gives no MD to speak of


class _Slopes(NamedTuple):
    """Each sampled voxel's MD in mm²/s over the lower and the upper range, which share the middle b."""

    labels: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    b_values: tuple[float, float, float]
    to_gains: float  # the variance of their difference if each frame's log gain had a variance of 1


def _slopes_in_slice(scan: Scan, labels: np.ndarray, k: int) -> _Slopes | None:
    scheme = scan.schemes[k]
    b = scheme.shell_b_values
    pivots = np.flatnonzero((b - b[0] >= MIN_SPAN / 2) & (b[-1] - b >= MIN_SPAN))
    if not len(pivots):
        return None
    pivot = pivots[abs(b[pivots] - b[-1] / 4).argmin()]
    i, j = np.nonzero(labels[:, :, k])
    chosen = np.unique(np.linspace(0, len(i) - 1, VOXELS).astype(int))
    signals = scan.signals(k, i[chosen], j[chosen])
    fit = fit_voxels(signals, scheme, constrained=False)
    tensors, noise = fit.tensor / UNIT, noise_of(scan)
    tensors[:3] -= tensors[:3].mean(axis=0)
    sigmas, heights = noise.level * scheme.noise_levels, height_at(noise.floor.height, scheme.noise_levels)
    in_shell = np.equal.outer(np.arange(len(b)), scheme.shells)
    with np.errstate(all="ignore"):
        # The noise floor bends the decay too, but regions are corrected for that.
        snr = fit.signals(scheme) / sigmas[:, None]
        above_floor = 1 - (heights[:, None] - 1) / snr**2
        isotropic = np.log(signals) + np.log(above_floor) / 2 - scheme.design[:, :6] @ tensors
        is_clear = np.isfinite(isotropic) & (snr**2 * above_floor > CLEAR_SIGNAL**2)
        counts = in_shell @ is_clear.astype(float)
        logs = (in_shell @ np.where(is_clear, isotropic, 0) / counts)[scheme.shells]
    weights = np.zeros((2, len(scheme)))
    for row, inside in zip(weights, (scheme.shells <= pivot, scheme.shells >= pivot), strict=True):
        row[inside] = -np.linalg.pinv(np.vander(b[scheme.shells][inside], 2))[0]
    lower, upper = weights @ np.nan_to_num(logs)
    whole = (counts >= in_shell.sum(axis=1, keepdims=True) / 2).all(axis=0)
    own, to_gains = labels[i[chosen], j[chosen], k], float((np.diff(weights, axis=0) ** 2).sum())
    return _Slopes(own[whole], lower[whole], upper[whole], (b[0], b[pivot], b[-1]), to_gains)


def _error_of_flicker(scan: Scan, parts: list[_Slopes], names: np.ndarray) -> np.ndarray:
    """For each label. All voxels of a frame share its gain, so their scatter does not show this error."""
    shared, own, _ = noise_of(scan).flicker
    slices = np.sum([np.isin(names, part.labels) for part in parts], axis=0)
    return np.sqrt((shared + own / slices) * np.mean([part.to_gains for part in parts]))


def _check(scan: Scan, request: Request) -> list[Notice]:
    labels = request.labels if request.labels is not None else request.analysed(scan, reach=3)
    slices = np.flatnonzero(labels.any(axis=(0, 1)))
    slices = slices[np.unique(np.linspace(0, len(slices) - 1, SLICES).astype(int))] if len(slices) else slices
    if not (parts := [part for k in slices.tolist() if (part := _slopes_in_slice(scan, labels, k))]):
        return []
    own, lower, upper = (np.concatenate(values) for values in list(zip(*parts, strict=True))[:3])
    names, groups, counts = np.unique(own, return_inverse=True, return_counts=True)
    low, high, squares = (
        np.bincount(groups, values) / counts for values in (lower, upper, (lower - upper) ** 2)
    )
    sharing = max(1 + 2 * noise_of(scan).correlation.sum(), 1)
    error = np.sqrt((squares - (low - high) ** 2).clip(0) / counts * sharing)
    chance = np.hypot(MIN_SCORE * error, MIN_FLICKER_SCORE * _error_of_flicker(scan, parts, names))
    is_sure = (counts >= MIN_VOXELS) & (abs(low - high) > chance)
    shares = np.where(is_sure, abs(low - high) / np.maximum(np.maximum(low, high), LEAST_MD), 0)
    if not (bent := np.flatnonzero(shares > NOTED)).size:
        return []
    typical = bent[np.argsort(shares[bent])[len(bent) // 2]]
    where = (
        f" in {len(bent):,} of {len(names):,} labels. In label {names[typical]} it is"
        if len(names) > 1
        else ". It is"
    )
    (first, middle, last), title = parts[len(parts) // 2].b_values, reported(scan.model)[0].title
    text = (
        f"{title} depends on the range of b{where} {low[typical] * 1e3:.2f} × 10⁻³ mm²/s from b = {first:.0f} to {middle:.0f}, "
        f"and {high[typical] * 1e3:.2f} from {middle:.0f} to {last:.0f}. Compare only with values from the same range."
    )
    b = scan.schemes[slices[len(slices) // 2]].bvals
    fall = low[typical] - high[typical]
    whole = high[typical] + fall * np.polyfit(b, np.minimum(b, middle), 1)[0]
    rank = Rank.NOTE
    # Perfusion and kurtosis bend a decay only so that MD falls.
    for limits, md, advice in _ways_out(first, middle, low[typical], high[typical]) if fall > 0 else ():
        if (rest := narrowed(scan, *limits)) and rest.schemes[scan.shape[2] // 2].spare:
            text += advice
        rank = Rank.WARNING if abs(md - whole) > WARNED * max(whole, LEAST_MD) else rank
    return [Notice("bent-decay", rank, text)]


def _ways_out(
    first: float, middle: float, lower: float, upper: float
) -> Iterator[tuple[tuple[float, float], float, str]]:
    """The ranges of b that would leave out the bend, each with its MD and its advice."""
    if first < PERFUSION_ENDS[0] and middle < PERFUSION_ENDS[1]:
        yield (0.9 * middle, np.inf), upper, f" To leave out perfusion, pass --b-min {0.9 * middle:.0f}."
    if middle > LEAST_TOP_B:
        yield (0, middle), lower, f" To leave out the highest b-values, pass --b-max {middle:.0f}."


BENT_DECAY = Step("bent decay", check=_check)
