"""Gaussian kernel densities with Silverman's bandwidth."""

import numpy as np

TAIL = 0.2  # per cent of the draws at each end, which a grid need not reach


def silverman_bandwidth(draws: np.ndarray) -> np.ndarray:
    lower, upper = np.percentile(draws, [25, 75], axis=-1)
    return 0.9 * np.minimum(draws.std(axis=-1, ddof=1), (upper - lower) / 1.34) * draws.shape[-1] ** -0.2


def _span(draws: np.ndarray, tail: float, axis: int | None) -> tuple[np.ndarray, np.ndarray]:
    """The ends of all draws but `tail` per cent on each side, with room for the kernels."""
    low, high = np.percentile(draws, [tail, 100 - tail], axis=axis)
    margin = np.where(high > low, 0.2 * (high - low), 1e-3 * abs(high) + 1e-9)
    return low - margin, high + margin


def grid_for(draws: np.ndarray, points: int = 256, tail: float = TAIL) -> np.ndarray:
    """Even steps over all the draws."""
    return np.linspace(*_span(draws, tail, None), points)


def kernel_density(draws: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """Densities (sets, grid) of draws (sets, draws): linear binning, then a convolution."""
    sets, size, step = len(draws), len(grid), grid[1] - grid[0]
    place = (draws - grid[0]) / step
    inside = (place >= 0) & (place < size - 1)
    left = np.where(inside, place, 0).astype(int)
    bins = (left + 2 * size * np.arange(sets)[:, None])[inside]  # twice the length, so that nothing wraps
    share = (place - left)[inside]
    counts = np.bincount(bins, 1 - share, 2 * size * sets) + np.bincount(bins + 1, share, 2 * size * sets)
    widths = np.maximum(silverman_bandwidth(draws), step / 2)[:, None]
    kernels = np.exp(-2 * (np.pi * np.fft.rfftfreq(2 * size, step) * widths) ** 2)
    smoothed = np.fft.irfft(np.fft.rfft(counts.reshape(sets, 2 * size)) * kernels)[:, :size]
    return smoothed.clip(0) / (draws.shape[1] * step)


def density_curve(draws: np.ndarray, points: int = 128) -> tuple[np.ndarray, np.ndarray]:
    """x and y (..., points) of draws (..., draws), each set on a grid of its own."""
    low, high = (end[..., None] for end in _span(draws, TAIL, axis=-1))
    shares, width = np.linspace(0, 1, points), high - low
    densities = kernel_density(np.atleast_2d((draws - low) / width), shares)
    return low + shares * width, densities.reshape(*draws.shape[:-1], points) / width
