"""A scanner that skips every second line along the second axis, and fills it in from its coils by GRAPPA.

The unfolding amplifies the noise in the body and quietens it in the air, so the air no longer shows the tissue's floor.
"""

from itertools import product

import numpy as np

COILS = 12
TAPS = list(product((-1, 0, 1), (-3, -1, 1, 3)))  # the acquired samples from which a skipped one is made
RIDGE = 1e-5


def _sensitivities(shape: tuple[int, ...]) -> np.ndarray:
    """(X, Y, coils) of loops around the image. Their squares add up to 1, as after the correction of shading."""
    x, y = (axis / size - 0.5 for axis, size in zip(np.indices(shape), shape, strict=True))
    towards = (x + 1j * y)[..., None] - 0.8 * np.exp(2j * np.pi * np.arange(COILS) / COILS)
    maps = towards / abs(towards) ** 3
    return maps / np.linalg.norm(maps, axis=-1, keepdims=True)


def _unfolding(maps: np.ndarray, body: np.ndarray) -> np.ndarray:
    """(X, Y, coils, coils): from the coils' folded images to their whole ones. The kernel is fitted to the body."""
    phases = np.stack(
        [axis / size for axis, size in zip(np.indices(body.shape), body.shape, strict=True)], -1
    )
    waves = np.exp(2j * np.pi * phases @ np.transpose(TAPS))
    sources = (waves[..., None] * maps[:, :, None])[body].reshape(body.sum(), -1)
    gram = sources.conj().T @ sources
    kernel = np.linalg.solve(
        gram + RIDGE * gram.diagonal().mean() * np.eye(len(gram)), sources.conj().T @ maps[body]
    )
    return np.eye(COILS) + np.tensordot(waves, kernel.reshape(len(TAPS), COILS, COILS), 1)


def accelerated(
    signal: np.ndarray, sigma: float, rng: np.random.Generator, in_squares: bool = False
) -> np.ndarray:
    """Magnitudes of a signal (X, Y, Z, N) with an even Y. Its coils are combined adaptively, or added in squares."""
    (x, y, *others), body = signal.shape, np.asarray(signal.any(axis=(2, 3)))
    maps = _sensitivities((x, y))
    unfolding = _unfolding(maps, body)
    along_signal = unfolding @ maps.conj()[..., None]
    unfolding *= sigma / np.median(np.linalg.norm(along_signal, axis=(2, 3))[body])
    folded = rng.standard_normal((x, y // 2, int(np.prod(others)), 2 * COILS), np.float32).view(np.complex64)
    images = np.tile(folded, (1, 2, 1, 1)) @ unfolding.astype(np.complex64)
    images += signal.reshape(x, y, -1, 1) * maps[:, :, None].astype(np.complex64)
    combined = (
        np.linalg.norm(images, axis=-1)
        if in_squares
        else abs(images @ maps.conj()[..., None].astype(np.complex64))
    )
    return combined.reshape(signal.shape)
