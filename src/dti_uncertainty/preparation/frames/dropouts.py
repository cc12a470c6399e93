"""Frames that lost signal in part of the wall, and reference frames that are too bright in all of it."""

from typing import NamedTuple

import numpy as np

from ...core.scheme import MAX_CONDITION, Scheme
from .wall_signal import WallSignal, hat_matrix, product

MIN_LOSS = 0.12  # of a patch's signal; less is harmless, however certain
MIN_FIRST_GAIN = 0.04  # the first frame is often bright, with no dummy beat before it, and MD rests on it
EVEN = 0.3  # the least patch's change over the greatest's, if a whole frame is brighter or darker
MOST_GAIN = 2.0  # that a longer recovery can give
MIN_SCORE = 5.0  # standard deviations; high, as each of a frame's patches is a chance to pass it
PATCHES = 18  # which cover the wall three times, so that one lies within any dropout as wide as a segment
PATCH_SHARE = 1 / 6  # of the wall: about one segment
MIN_PATCH = 16  # voxels
MAX_REJECTED = 1 / 3  # of a slice's frames
MEDIAN_EFFICIENCY = 0.4  # a median of sizes knows an SD as well as this share of the samples would
MAX_LEVERAGE = 0.9  # above this, the other frames say too little about a frame


class Dropouts(NamedTuple):
    """For each frame, the share of signal lost in its worst patch, and the verdict.

    The loss is NaN if it is unknown, and negative for a frame that was rejected as too bright.
    """

    loss: np.ndarray
    corrupted: np.ndarray


class _Comparison(NamedTuple):
    """Each frame against its prediction from the other trusted frames."""

    loss: np.ndarray  # (N, patches): the share of the predicted signal that is absent
    shortfall: np.ndarray  # (N, patches): the same in logs, on a scale where all frames' noise is alike
    to_shortfall: np.ndarray  # (N, N), from logs
    testable: np.ndarray  # false for a frame that nothing else predicts, such as a lone b = 0 image


def find_dropouts(signal: WallSignal, scheme: Scheme) -> Dropouts:
    """Compare patches of the wall in each frame with what the sound frames predict.

    Notes
    -----
    A patch's mean log signal follows the tensor model as each voxel's does, so the search fits a few
    patches rather than every voxel. First every frame that seems to have lost `MIN_LOSS` is set aside,
    worst first, so that no dropout biases the fit or the scatter. Then those whose loss is within
    the scatter come back.
    """
    trusted = np.ones(len(scheme), bool)
    if not signal.logs.size:
        return Dropouts(np.full(len(scheme), np.nan), ~trusted)
    patches = _patches(signal.places)
    means = product(signal.logs, patches)
    comparison = _compare(signal, means, trusted)
    for _ in range(int(MAX_REJECTED * len(scheme))):
        worst = _worst_suspect(comparison, scheme, trusted)
        if worst is None:
            break
        trusted[worst] = False
        comparison = _compare(signal, means, trusted)
    while not trusted.all():
        beyond_noise = _faults(comparison, scheme, trusted) > _noise_limit(
            signal, patches, comparison, trusted
        )
        cleared = ~trusted & ~beyond_noise.any(axis=1)
        if not cleared.any():
            break
        trusted |= cleared
        comparison = _compare(signal, means, trusted)
    greatest = comparison.loss.max(axis=1)
    loss = np.where(~trusted & (greatest < 0), comparison.loss.min(axis=1), greatest)
    return Dropouts(np.where(comparison.testable, loss, np.nan), ~trusted)


def gives_tensor(scheme: Scheme, kept: np.ndarray) -> bool:
    return Scheme(scheme.bvals[kept], scheme.bvecs[kept]).condition <= MAX_CONDITION


def _patches(places: np.ndarray) -> np.ndarray:
    """Averaging weights (voxels, patches) of compact, overlapping patches that cover a wall of any shape."""
    size = min(max(round(PATCH_SHARE * len(places)), MIN_PATCH), len(places))
    weights = np.zeros((len(places), PATCHES))
    to_nearest_centre, (i, j), order = np.full(len(places), np.inf), places.T, np.arange(len(places))
    for patch in range(PATCHES):
        centre = to_nearest_centre.argmax()
        squares = (i - i[centre]) ** 2 + (j - j[centre]) ** 2
        # Of voxels that are equally far, the first are taken.
        weights[np.argpartition(squares * len(places) + order, size - 1)[:size], patch] = 1 / size
        to_nearest_centre = np.minimum(to_nearest_centre, squares)
    return weights


def _compare(signal: WallSignal, means: np.ndarray, trusted: np.ndarray) -> _Comparison:
    hat = hat_matrix(signal.design, trusted)
    leverage = hat.diagonal()
    testable = leverage < MAX_LEVERAGE
    # A residual over 1 − leverage is the residual from the fit that leaves its frame out.
    left_out = (hat - np.eye(len(hat))) * (testable / np.maximum(1 - leverage, 1 - MAX_LEVERAGE))[:, None]
    to_shortfall = left_out * signal.brightness / np.maximum(np.linalg.norm(left_out, axis=1), 1)[:, None]
    log_loss = product(left_out, means * signal.brightness[:, None]) / signal.brightness[:, None]
    return _Comparison(-np.expm1(-log_loss), product(to_shortfall, means), to_shortfall, testable)


def _faults(comparison: _Comparison, scheme: Scheme, trusted: np.ndarray) -> np.ndarray:
    """(N, patches): each shortfall that matters, or each excess of a bright reference. Otherwise 0.

    A reference may be evenly too bright, from a longer recovery, as well as too dark. So an even difference counts
    only against the oddest reference, and only if the others outvote it. Two do not outvote a brighter one, as both
    may have lost signal, nor the third frame of a scan, as the first two may both have had longer to recover.
    References that stay although they differ widen the intervals.
    """
    logs, is_reference = -np.log1p(-comparison.loss), scheme.shells == 0
    least, greatest = abs(logs).min(axis=1), abs(logs).max(axis=1)
    is_even = is_reference & (np.ptp(np.sign(logs), axis=1) == 0) & (least > EVEN * greatest)
    witnesses, sizes = trusted & is_reference, abs(logs.mean(axis=1)) * is_even
    needed = np.where(logs[:, 0] < 0, 3, 2)
    needed[2:3] += is_reference[:3].all() & (needed[2:3] == 2)
    is_outvoted = (witnesses.sum() - trusted >= needed) & (sizes >= sizes[witnesses].max(initial=0))
    is_unclear = (
        is_even & ~is_outvoted & (np.maximum(sizes, sizes[witnesses].max(initial=0)) < np.log(MOST_GAIN))
    )
    limits = np.where(np.arange(len(scheme)) == 0, MIN_FIRST_GAIN, MIN_LOSS)
    is_bright = is_even & is_outvoted & (-comparison.loss.max(axis=1) > limits)
    matters = (is_bright[:, None] | (comparison.loss > MIN_LOSS)) & ~is_unclear[:, None]
    return abs(comparison.shortfall) * matters


def _worst_suspect(comparison: _Comparison, scheme: Scheme, trusted: np.ndarray) -> int | None:
    """The trusted frame with the surest fault, among those that the tensor can do without."""
    suspicion = _faults(comparison, scheme, trusted).max(axis=1) * trusted
    suspects = np.argsort(-suspicion, kind="stable")[: np.count_nonzero(suspicion)].tolist()
    return next((n for n in suspects if gives_tensor(scheme, trusted & (np.arange(len(scheme)) != n))), None)


def _noise_limit(
    signal: WallSignal, patches: np.ndarray, comparison: _Comparison, trusted: np.ndarray
) -> np.ndarray:
    """The shortfall that chance hardly ever reaches in each patch.

    Notes
    -----
    A patch's SD is what its voxels' noise gives, times the excess seen from frame to frame, which holds
    correlated noise and the heart's own variation. The excess is a median, so dropouts barely raise it.
    Few frames or few voxels leave it uncertain, so `MIN_SCORE` widens as Student's t does.
    """
    witnesses = comparison.testable & trusted
    spare = trusted.sum() - np.linalg.matrix_rank(signal.design)
    separate_patches = len(patches) * patches.max()
    freedom = MEDIAN_EFFICIENCY * spare * separate_patches
    if freedom < 1 or not witnesses.any():
        return np.full(PATCHES, np.inf)
    variances = (product(comparison.to_shortfall[witnesses], signal.logs) ** 2).mean(axis=0)
    from_noise = np.sqrt(variances @ patches**2) + 1e-6
    excess = 1.4826 * np.median(abs(comparison.shortfall[comparison.testable]) / from_noise)
    return from_noise * max(excess, 1.0) * np.sqrt(freedom * np.expm1(MIN_SCORE**2 / (freedom - 0.5)))
