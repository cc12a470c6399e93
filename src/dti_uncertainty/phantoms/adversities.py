"""What goes wrong in real scans. Each turns a clean signal (X, Y, Z, N), at most about 1, into images."""

from collections.abc import Callable

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import i0e, i1e

from .signal import add_noise

COILS = AVERAGES = 4
SMOOTHING = 0.6  # voxels, which correlates neighbours' noise by about 0.45
PATCH, PATCH_GAIN = 2.0, 0.03  # the SDs of a patch's width in voxels, and of its gain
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


def flickering_in_patches(signal: np.ndarray, sigma: float, rng: np.random.Generator) -> np.ndarray:
    field = gaussian_filter(rng.standard_normal(signal.shape, np.float32), PATCH, mode="wrap", axes=(0, 1))
    return add_noise(signal * (1 + PATCH_GAIN * field / field.std()), sigma, rng)


def stepped(signal: np.ndarray, sigma: float, rng: np.random.Generator) -> np.ndarray:
    """The second half of the volumes has 5% more gain, as when two runs are joined."""
    return add_noise(signal, sigma, rng) * np.where(
        np.arange(signal.shape[3]) < signal.shape[3] // 2, 1, 1.05
    )


def spiked(signal: np.ndarray, sigma: float, rng: np.random.Generator) -> np.ndarray:
    """One weighted frame of each slice has the stripes of a spike in k-space, eight times as high as the noise."""
    (i, j), spikes = np.indices(signal.shape[:2]), np.zeros(signal.shape, np.complex64)
    for k, frame in enumerate(rng.integers(signal.shape[3] // 2, signal.shape[3], signal.shape[2])):
        spikes[:, :, k, frame] = 8 * sigma * np.exp(1j * (0.9 * i + 0.4 * j))
    return add_noise(abs(signal + spikes), sigma, rng)


def interpolated(signal: np.ndarray, sigma: float, rng: np.random.Generator) -> np.ndarray:
    """A registration has moved every frame's noise but the first's by part of a voxel. The anatomy is back in place."""
    mean, shares = (
        _mean_magnitude(signal, sigma),
        rng.uniform(0, 0.5, (2, signal.shape[3])) * (np.arange(signal.shape[3]) > 0),
    )
    noise = add_noise(signal, sigma, rng) - mean
    for axis, share in enumerate(shares):
        noise = (1 - share) * noise + share * np.roll(noise, 1, axis)
    return abs(mean + noise)


def each_image_denoised(signal: np.ndarray, sigma: float, rng: np.random.Generator) -> np.ndarray:
    """An ideal filter of magnitudes, which keeps the anatomy and the floor, and takes more noise from the air."""
    mean = _mean_magnitude(signal, sigma)
    return abs(mean + (add_noise(signal, sigma, rng) - mean) * np.where(signal > 0, 0.5, 0.2))


def _mean_magnitude(signal: np.ndarray, sigma: float) -> np.ndarray:
    half = (signal / sigma) ** 2 / 4
    return sigma * np.sqrt(np.pi / 2) * ((1 + 2 * half) * i0e(half) + 2 * half * i1e(half))


def real_valued(signal: np.ndarray, sigma: float, rng: np.random.Generator) -> np.ndarray:
    return signal + sigma * rng.standard_normal(signal.shape, np.float32)


def floor_removed(signal: np.ndarray, sigma: float, rng: np.random.Generator) -> np.ndarray:
    return np.sqrt((add_noise(signal, sigma, rng) ** 2 - 2 * sigma**2).clip(0))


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
