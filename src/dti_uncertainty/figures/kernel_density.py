"""Gaussian kernel densities with Silverman's bandwidth."""

import numpy as np


def silverman_bandwidth(draws: np.ndarray) -> np.ndarray:
    lower, upper = np.percentile(draws, [25, 75], axis=-1)
    return 0.9 * np.minimum(draws.std(axis=-1, ddof=1), (upper - lower) / 1.34) * draws.shape[-1] ** -0.2


def grid_for(draws: np.ndarray, points: int = 256, tail: float = 0.2) -> np.ndarray:
    """Even steps over all draws but `tail` per cent at each end, with room for the kernels."""
    low, high = np.percentile(draws, [tail, 100 - tail])
    margin = 0.2 * (high - low) or 1e-3 * abs(high) or 1e-9
    return np.linspace(low - margin, high + margin, points)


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
    smoothed = np.fft.irfft(np.fft.rfft(counts.reshape(sets, -1)) * kernels)[:, :size]
    return smoothed.clip(0) / (draws.shape[1] * step)


def density_curve(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """x and y for one set of draws."""
    grid = grid_for(draws, 128)
    return grid, kernel_density(draws.reshape(1, -1), grid)[0]
