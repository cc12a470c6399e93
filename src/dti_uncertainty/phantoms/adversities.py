"""What goes wrong in real scans. Each turns a clean signal (X, Y, Z, N), at most about 1, into images."""

from collections.abc import Callable

import numpy as np

from .signal import add_noise

COILS = AVERAGES = 4
SMOOTHING = 0.6  # voxels, which correlates neighbours' noise by about 0.45
FLICKER = 0.02  # the SD of each frame's gain

# From the signal, the SD of a strong signal's noise, and a source of random numbers.
Imaging = Callable[[np.ndarray, float, np.random.Generator], np.ndarray]


def smoothed(signal: np.ndarray, sigma: float, rng: np.random.Generator) -> np.ndarray:
    return add_noise(signal, sigma, rng, SMOOTHING)


def coils_in_squares(signal: np.ndarray, sigma: float, rng: np.random.Generator) -> np.ndarray:
    """Each coil sees an equal share of the signal."""
    return np.sqrt(sum(add_noise(signal / COILS**0.5, sigma, rng) ** 2 for _ in range(COILS)))


def averaged(signal: np.ndarray, sigma: float, rng: np.random.Generator) -> np.ndarray:
    return np.mean([add_noise(signal, sigma * AVERAGES**0.5, rng) for _ in range(AVERAGES)], axis=0)


def flickering(signal: np.ndarray, sigma: float, rng: np.random.Generator) -> np.ndarray:
    """Each frame has a gain of its own, which no number of voxels averages out."""
    return add_noise(signal * rng.normal(1, FLICKER, signal.shape[2:]).astype(np.float32), sigma, rng)


def clipped(signal: np.ndarray, sigma: float, rng: np.random.Generator) -> np.ndarray:
    """The range ends at the tissue's unweighted signal, so about half of those samples are lost."""
    return np.minimum(add_noise(signal, sigma, rng), 1)


def denoised(signal: np.ndarray, sigma: float, rng: np.random.Generator) -> np.ndarray:
    from dipy.denoise.localpca import mppca

    return mppca(add_noise(signal, sigma, rng))


def zero_filled(
    signal: np.ndarray, sigma: float, rng: np.random.Generator, factor: int = 2, share: float = 0.75
) -> np.ndarray:
    """On a grid that is `factor` times as fine, from the `share` of k-space's lines that partial Fourier acquires.

    Edges ring, and neighbours' noise is nearly alike. Each voxel becomes the square of `factor` × `factor` voxels.
    """
    noise = rng.standard_normal((2, *signal.shape), np.float32)
    images = signal + sigma * (noise[0] + 1j * noise[1])
    for axis, acquired in enumerate((1, share)):
        size = signal.shape[axis]
        frequencies = np.fft.fftshift(np.fft.fftfreq(size))[: round(acquired * size)]
        places = (np.arange(factor * size) + 0.5) / factor - 0.5
        waves = np.exp(2j * np.pi * (places[:, None, None] - np.arange(size)[:, None]) * frequencies)
        images = np.moveaxis(
            np.tensordot(waves.sum(axis=-1).astype(np.complex64) / size, images, (1, axis)), 0, axis
        )
    return abs(images)
