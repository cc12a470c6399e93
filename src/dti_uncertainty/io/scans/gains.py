"""Series of one scan whose receiver gain or scaling differs, brought to one scale."""

import math

import numpy as np

from ...core.notices import Notice, Rank
from ...core.scheme import quadratic_form
from .layout import Layout

ALIKE_B = 20.0  # s/mm²; two images whose b-matrices differ by less show the same signal
FREE_WATER = 3e-3  # mm²/s; no tissue's signal changes faster with b
LEAST_CHANGE = 0.01
STANDARD_ERRORS = 3.0
OUTLYING = 4.0  # median absolute deviations
MOST_SLICES, MOST_FRAMES = 5, 8  # that are compared for each series


def _standard_error(values: np.ndarray) -> float:
    """Of their median, from their median absolute deviation."""
    return float(1.86 * np.median(abs(values - np.median(values))) / np.sqrt(len(values)))


def log_ratios(image: np.ndarray, other: np.ndarray) -> np.ndarray:
    """In the bright voxels. They are chosen from both images alike, so that noise and motion favour neither."""
    valid = (image > 0) & (other > 0) & np.isfinite(image) & np.isfinite(other)
    image, other = image[valid].astype(float), other[valid].astype(float)
    if not valid.any():
        return np.empty(0)
    brightness = np.sqrt(image * other)
    ratios = np.log(image / other)[brightness >= 0.9 * brightness.mean()]
    # A patch of lost signal would pull even the median.
    deviations = abs(ratios - np.median(ratios))
    return ratios[deviations <= OUTLYING * np.median(deviations)]


def _pairs(
    bvals: np.ndarray, bvecs: np.ndarray, usable: np.ndarray, frames: np.ndarray
) -> list[tuple[int, int]]:
    """In one slice: the series' least weighted frames, each with an earlier series' frame of its encoding."""
    matrices, earlier = bvals[:, None] * quadratic_form(bvecs), np.flatnonzero(usable[: frames[0]])
    pairs: list[tuple[int, int]] = []
    for frame in sorted(frames[usable[frames]], key=lambda frame: bvals[frame]):
        alike = earlier[abs(matrices[earlier] - matrices[frame]).max(axis=1) <= ALIKE_B]
        if len(alike):
            pairs.append((frame, alike[len(pairs) % len(alike)]))
        if len(pairs) == MOST_FRAMES:
            break
    return pairs


def _gain(
    data: np.ndarray,
    bvals: np.ndarray,
    bvecs: np.ndarray,
    usable: np.ndarray,
    rows: list[tuple[int, np.ndarray]],
) -> float | None:
    """A series' gain relative to those before it: 1 unless it clearly differs, and None if it cannot be told.

    Medians over voxels and over images ignore signal that motion took from part of an image, or from one.
    """
    estimates, errors, b_differences = [], [], []
    for k, frames in rows:
        for frame, partner in _pairs(bvals[k], bvecs[k], usable[k], frames):
            if len(ratios := log_ratios(data[:, :, k, frame], data[:, :, k, partner])):
                estimates.append(np.median(ratios))
                errors.append(_standard_error(ratios))
                b_differences.append(bvals[k, frame] - bvals[k, partner])
    if not estimates:
        return None
    error = max(_standard_error(np.array(estimates)), float(np.median(errors) / np.sqrt(len(errors))))
    explained = LEAST_CHANGE + STANDARD_ERRORS * error + FREE_WATER * abs(np.median(b_differences))
    log_gain = np.median(estimates)
    return float(np.exp(log_gain)) if abs(log_gain) > explained else 1.0


def match_gains(
    data: np.ndarray, layout: Layout, bvals: np.ndarray, bvecs: np.ndarray, usable: np.ndarray
) -> list[Notice]:
    """Divide each series in `data` by its gain, which the images that it shares with earlier series show."""
    gains, notices = [], []
    for slices, frames in layout.places:
        rows = list(zip(slices[:, 0], frames, strict=True))
        shared = [(k, own) for k, own in rows if usable[k, : own[0]].any() and usable[k, own].any()]
        if not shared:
            continue
        gain = _gain(data, bvals, bvecs, usable, shared[:: math.ceil(len(shared) / MOST_SLICES)])
        if gain is None:
            text = (
                "Some joined series have no image in common, so their gains could not be compared. They were "
                "taken to be equal; a difference would bias MD and ADC."
            )
            notices.append(Notice("gain-unknown", Rank.NOTE, text))
        elif gain != 1:
            gains.append(gain)
            for k, own in rows:
                data[:, :, k, own[0] : own[-1] + 1] /= gain
    if gains:
        text = (
            f"The joined series differ in gain by up to {np.exp(abs(np.log(gains)).max()) - 1:.0%}, as their "
            "reference images show. They were scaled to match the first."
        )
        notices.append(Notice("gain", Rank.NOTE, text))
    return notices
