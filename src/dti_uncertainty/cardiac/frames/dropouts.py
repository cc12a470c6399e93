"""Frames that lost signal in part of the wall."""

from typing import NamedTuple

import numpy as np

from ...core.scheme import MAX_CONDITION, Scheme
from .missing import is_missing
from .prediction import Predictor, predictor, shell_brightness

MIN_LOSS = 0.10  # of a patch's signal; less is harmless, however certain
MIN_SCORE = 4.5  # standard deviations; noise passes this in one of a frame's patches once in 15,000 frames
PATCHES = 18
PATCH_SHARE = 1 / 6  # of the wall: about one segment
MIN_PATCH = 16  # voxels
MAX_VOXELS = 2000
MAX_REJECTED = 1 / 3  # of a slice's frames
DARKEST = 0.05  # of a voxel's typical signal in the shell; a log below that is mostly noise


class Dropouts(NamedTuple):
    """For each frame, the share of signal lost in its worst patch (NaN if unknown), and the verdict."""

    loss: np.ndarray
    corrupted: np.ndarray


def find_dropouts(frames: np.ndarray, wall: np.ndarray, scheme: Scheme, chosen: np.ndarray) -> Dropouts:
    """Compare the wall in each of the `chosen` frames (N, X, Y) with what the sound frames predict.

    Notes
    -----
    A patch's mean log signal follows the tensor model as each voxel's does, so the search fits a few
    patches rather than every voxel. First every frame that seems to have lost `MIN_LOSS` is set aside,
    worst first, so that no dropout biases the fit or the scatter. Then those whose loss is within
    the scatter come back.
    """
    places = np.argwhere(wall)
    places = places[:: 1 + len(places) // MAX_VOXELS]
    samples = frames[:, places[:, 0], places[:, 1]][chosen]
    mostly_present = is_missing(samples).mean(axis=0) < 0.5
    trusted = np.ones(len(scheme), bool)
    if not mostly_present.any():
        return Dropouts(np.full(len(scheme), np.nan), ~trusted)
    logs, brightness = _logs(samples[:, mostly_present], scheme)
    patches = _patches(places[mostly_present])
    means = logs @ patches

    def shortfalls(model: Predictor) -> tuple[np.ndarray, np.ndarray]:
        """Each patch's loss, and its log shortfall on a scale that all frames share."""
        shortfall = model.matrix @ means - means
        return -np.expm1(-shortfall), shortfall * (brightness / model.inflation)[:, None]

    model = predictor(scheme, brightness, trusted)
    while (~trusted).sum() < int(MAX_REJECTED * len(scheme)):
        loss, evidence = shortfalls(model)
        suspicion = np.where((loss > MIN_LOSS) & trusted[:, None], evidence, 0).max(axis=1)
        suspects = np.argsort(-suspicion, kind="stable")[: np.count_nonzero(suspicion)]
        worst = next(
            (n for n in suspects if gives_tensor(scheme, trusted & (np.arange(len(scheme)) != n))), None
        )
        if worst is None:
            break
        trusted[worst] = False
        model = predictor(scheme, brightness, trusted)

    while True:
        loss, evidence = shortfalls(model)
        if trusted.all():
            break
        scatter = _scatter(logs, evidence, patches, brightness, model, trusted)
        cleared = ~trusted & ~((loss > MIN_LOSS) & (evidence > MIN_SCORE * scatter)).any(axis=1)
        if not cleared.any():
            break
        trusted |= cleared
        model = predictor(scheme, brightness, trusted)
    return Dropouts(np.where(model.testable, loss.max(axis=1), np.nan), ~trusted)


def gives_tensor(scheme: Scheme, kept: np.ndarray) -> bool:
    return Scheme(scheme.bvals[kept], scheme.bvecs[kept]).condition <= MAX_CONDITION


def _logs(samples: np.ndarray, scheme: Scheme) -> tuple[np.ndarray, np.ndarray]:
    """Log signals relative to each voxel's typical one, and the frames' brightness. A missing sample is typical."""
    missing = is_missing(samples)
    present = np.where(missing, 0, samples).astype(float)
    brightness = shell_brightness(present, scheme)
    typical = np.empty_like(present)
    for shell in np.unique(scheme.shells):
        inside = scheme.shells == shell
        typical[inside] = present[inside].sum(axis=0) / np.maximum((~missing[inside]).sum(axis=0), 1)
    ratios = np.divide(present, typical, out=np.ones_like(present), where=~missing)
    return np.log(np.maximum(ratios, DARKEST)), brightness


def _patches(places: np.ndarray) -> np.ndarray:
    """Averaging weights (voxels, patches) of compact, overlapping patches that cover a wall of any shape."""
    size = min(max(round(PATCH_SHARE * len(places)), MIN_PATCH), len(places))
    weights = np.zeros((len(places), PATCHES))
    to_nearest_centre = np.full(len(places), np.inf)
    for patch in range(PATCHES):
        distances = np.hypot(*(places - places[to_nearest_centre.argmax()]).T)
        weights[np.argsort(distances, kind="stable")[:size], patch] = 1 / size
        to_nearest_centre = np.minimum(to_nearest_centre, distances)
    return weights


def _scatter(
    logs: np.ndarray,
    evidence: np.ndarray,
    patches: np.ndarray,
    brightness: np.ndarray,
    model: Predictor,
    trusted: np.ndarray,
) -> np.ndarray:
    """Each patch's SD from frame to frame: what the voxels' noise gives, times the excess that is seen.

    The excess holds correlated noise and the heart's own variation. It is a median, so dropouts barely raise it.
    """
    witnesses = model.testable & trusted
    if not witnesses.any():
        return np.full(PATCHES, np.inf)
    residuals = ((model.matrix @ logs - logs) * (brightness / model.inflation)[:, None])[witnesses]
    from_noise = np.sqrt((residuals**2).mean(axis=0) @ patches**2) + 1e-6
    excess = 1.4826 * np.median(abs(evidence[model.testable]) / from_noise)
    return from_noise * max(excess, 1.0)
