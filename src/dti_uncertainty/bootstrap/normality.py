"""Lilliefors' test: the Kolmogorov–Smirnov distance from the normal with the sample's own mean and SD.

statsmodels has it, but importing that takes longer than all else in an analysis of points.
"""

from functools import cache

import numpy as np

NULL_SAMPLES, NULL_SIZE = 4000, 250


def _distance(samples: np.ndarray) -> np.ndarray:
    """Of each sample along the last axis, times Stephens' factor, with which its size hardly matters."""
    from scipy.special import ndtr

    size, ordered = samples.shape[-1], np.sort(samples)
    scores = (ordered - ordered.mean(axis=-1, keepdims=True)) / ordered.std(axis=-1, ddof=1, keepdims=True)
    gaps = abs(ndtr(scores) - (np.arange(size) + 0.5) / size).max(axis=-1) + 0.5 / size
    return gaps * (np.sqrt(size) - 0.01 + 0.85 / np.sqrt(size))


@cache
def _normal_distances() -> np.ndarray:
    return np.sort(_distance(np.random.default_rng(0).standard_normal((NULL_SAMPLES, NULL_SIZE))))


def lilliefors_p(sample: np.ndarray) -> float:
    """The share of normal samples that lie as far from normal, and at least 0.001."""
    return max(1 - float(np.searchsorted(_normal_distances(), _distance(sample))) / NULL_SAMPLES, 0.001)
