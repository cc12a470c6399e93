"""Synthetic scans as clinics acquire them, whose signal and noise owe nothing to the product's code."""

import numpy as np
from scipy import ndimage

import dti_uncertainty as dti
from dti_uncertainty.core.scheme import Scheme
from dti_uncertainty.phantoms.signal import scan_of

ADC, S0, SIDE, AIR = 1.1e-3, 1000.0, 8, 8
AXES = np.eye(3)
ALONG_AXES = np.array([1.2, 0.9, 0.9])  # each axis's share of the ADC


def tiles(across: int = 5, slices: int = 4, side: int = SIDE) -> np.ndarray:
    """Square labels, each in one slice, with air around them."""
    numbers = np.arange(across**2 * slices).reshape(across, across, slices) + 1
    return np.pad(np.kron(numbers, np.ones((side, side, 1), int)), ((AIR, AIR), (AIR, AIR), (0, 0)))


def decay(b, adc=ADC, perfusion=0.0) -> np.ndarray:
    """(b, axes)."""
    b = np.asarray(b, float)[:, None]
    return S0 * ((1 - perfusion) * np.exp(-b * adc * ALONG_AXES) + perfusion * np.exp(-b * 0.02))


def true_adc(b, **tissue) -> float:
    return -np.polyfit(b, np.log(decay(b, **tissue)).mean(axis=1), 1)[0]


def clinical_scan(
    labels, b, averages=1, seed=0, snr=20.0, flicker=0.0, shared=0.0, air=True, stored="trace", **tissue
) -> dti.Scan:
    """Each axis has the mean of some magnitudes. `stored` is their geometric mean, "all" three, or the "first".

    `flicker` is the SD of each stored image's gain in each slice, and `shared` that which all slices have.
    """
    rng, images = np.random.default_rng(seed), []
    for signal, count in zip(decay(b, **tissue), np.broadcast_to(averages, len(b)), strict=True):
        noise = rng.standard_normal((2, count, *labels.shape, 3), np.float32)
        noise = ndimage.gaussian_filter(noise, 0.6, axes=(2, 3), mode="wrap")
        noise *= S0 / snr / noise.std()
        gains = 1 + flicker * rng.normal(size=(labels.shape[2], 1)) + shared * rng.normal()
        images.append(np.hypot((labels > 0)[..., None] * signal * gains + noise[0], noise[1]).mean(axis=0))
    data = np.stack(images, axis=3) * (air | (labels > 0))[..., None, None]
    data, directions = {
        "trace": (np.cbrt(data.prod(axis=-1, keepdims=True)), np.zeros((1, 3))),
        "all": (data, AXES),
        "first": (data[..., :1], AXES[:1]),
    }[stored]
    bvals, bvecs = np.repeat(b, len(directions)), np.tile(directions, (len(b), 1))
    scheme = Scheme(bvals.astype(float), bvecs)
    return scan_of(data.reshape(*labels.shape, -1), scheme, np.diag([2.0, 2, 5, 1]))
