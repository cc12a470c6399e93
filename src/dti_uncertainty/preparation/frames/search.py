"""Finding each frame's place by its edges, whatever its contrast."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .window import REACH, Window

NOISE_AREA = 4.0  # voxels over which the blur makes the edges' noise alike
USUAL_SHIFT = 3.0  # voxels: the SD of a weak prior, which holds a frame that shows nothing in place
MIN_JUMP = 0.6  # voxels; contrast alone can displace edges by less
MIN_LOG_ODDS = 12.0  # high, as each of some 400 lags in each frame is a chance to pass it


class Match(NamedTuple):
    """Steps (N, 2) to each frame's best place, and the log of how much likelier that is than staying."""

    steps: np.ndarray
    log_odds: np.ndarray

    @property
    def jumped(self) -> np.ndarray:
        """The frames that are surely out of place."""
        return (self.log_odds > MIN_LOG_ODDS) & (np.hypot(*self.steps.T) > MIN_JUMP)


def match_frames(window: Window, shifts: np.ndarray) -> Match:
    """The steps that are left after undoing `shifts`."""
    return match_edges(window.sample_for_search(shifts), window.near, shifts)


def match_edges(images: np.ndarray, near: np.ndarray, shifts: np.ndarray) -> Match:
    """Cross-correlate each frame's edges with the mean of the other frames' edges `near` the wall.

    `images` have a margin of `REACH` + 1 round `near`, and their `shifts` have been undone.
    """
    edges = _edges(images)
    total, inner = edges.sum(axis=0), np.s_[..., REACH:-REACH, REACH:-REACH]
    own, share = edges[inner] * near, np.float32(1 / (len(edges) - 1))
    others = (total[inner] * near - own) * share
    scores = _correlation(edges, others)

    # As a likelihood: edges = gain × others + noise, with the gain and the noise taken at the best lag.
    best = np.maximum(scores.max(axis=(1, 2)), 0)
    gain = best / (_energy(others) + 1e-12)
    variance = np.maximum(_energy(own) - gain * best, 0.1 * _energy(own)) / (2 * near.sum()) + 1e-12
    offsets = np.arange(-REACH, REACH + 1)
    distances = [(offsets + shifts[:, axis, None]) ** 2 for axis in range(2)]
    log_prior = -(distances[0][:, :, None] + distances[1][:, None, :]) / (2 * USUAL_SHIFT**2)
    steps = _peaks(scores * (gain / variance / NOISE_AREA)[:, None, None] + log_prior)

    # Stronger edges beyond `near` raise the score too, and so does a pattern that repeats, as ringing does. So a step
    # must improve the likeness, and what it reaches must be more like the wall than like what others show there.
    i, j = REACH + np.rint(steps).astype(int).T
    reached = sliding_window_view(edges, near.shape, (1, 2))[np.arange(len(edges)), i, j] * near
    others_there = (sliding_window_view(total, near.shape)[i, j] * near - reached) * share
    if_still = np.minimum(_unlikeness(own, others), _unlikeness(reached, others_there))
    return Match(steps, near.sum() / NOISE_AREA * np.log(if_still / _unlikeness(reached, others)))


def _edges(images: np.ndarray) -> np.ndarray:
    """Gradients as complex numbers with their angle doubled and their size capped.

    Doubling makes an edge the same whichever side is brighter, as blood is at low b and muscle at high b.
    The cap keeps the brightest edges, of blood or fat, from outweighing the wall's.
    """
    along_i, along_j = images[:, 2:, 1:-1] - images[:, :-2, 1:-1], images[:, 1:-1, 2:] - images[:, 1:-1, :-2]
    squares = along_i**2 + along_j**2
    scale = 1 / (squares + 2 * squares.mean(axis=(1, 2), keepdims=True) + np.float32(1e-12))
    edges = np.empty(squares.shape, np.complex64)
    edges.real, edges.imag = (along_i**2 - along_j**2) * scale, 2 * along_i * along_j * scale
    return edges


def _correlation(edges: np.ndarray, template: np.ndarray) -> np.ndarray:
    """At each lag within `REACH`. By numpy's FFT, as every analysis comes here and scipy's is slow to import."""
    lengths = [size + -size % 8 for size in edges.shape[1:]]
    padded = np.zeros((2, len(edges), *lengths), np.complex64)
    for target, source in zip(padded, (edges, template), strict=True):
        target[:, : source.shape[1], : source.shape[2]] = source
        rows = target[:, : source.shape[1]]
        np.fft.fft(rows, norm="ortho", out=rows)
    ours, theirs = np.fft.fft(padded, axis=2, norm="ortho", out=padded)
    ours *= np.conjugate(theirs, out=theirs)
    lags = 2 * REACH + 1
    return np.fft.ifft(np.fft.ifft(ours)[..., :lags], axis=1)[:, :lags].real * ours[0].size


def _overlap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.vecdot(first.reshape(len(first), -1), second.reshape(len(second), -1)).real


def _energy(edges: np.ndarray) -> np.ndarray:
    return _overlap(edges, edges)


def _unlikeness(edges: np.ndarray, template: np.ndarray) -> np.ndarray:
    """The share of the edges' energy that the template leaves unexplained, and never under a tenth."""
    overlap = np.maximum(_overlap(edges, template), 0)
    return np.maximum(1 - overlap**2 / (_energy(edges) * _energy(template) + 1e-12), 0.1)


def _peaks(log_posterior: np.ndarray) -> np.ndarray:
    """The top of a parabola through each frame's best lag and its neighbours."""
    inner = log_posterior[:, 1:-1, 1:-1]
    n = np.arange(len(inner))
    i, j = np.add(np.unravel_index(inner.reshape(len(n), -1).argmax(axis=1), inner.shape[1:]), 1)
    top = log_posterior[n, i, j]
    before = np.array([log_posterior[n, i - 1, j], log_posterior[n, i, j - 1]])
    after = np.array([log_posterior[n, i + 1, j], log_posterior[n, i, j + 1]])
    fractions = np.clip((after - before) / (2 * np.maximum(2 * top - before - after, 1e-12)), -0.5, 0.5)
    return (np.array([i, j]) - REACH + fractions).T
