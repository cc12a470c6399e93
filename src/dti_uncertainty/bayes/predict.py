"""Steps 2 and 3 of the method: for each posterior draw, scan again with both protocols and compare ADCs."""

import numpy as np

from ..lanes import WIDTH, Lanes, allocate, as_lanes, exp, inline, kernel, local, log, sqrt, view, window
from ..lanes.random import streams
from ..tensor.regression import predict
from .posterior import LOG_MD, PARAMETERS, gather, signal_model
from .protocol import Protocol

_LOG_SNR, _WEIGHT, _AVERAGES = 6, 7, 8  # columns of the encodings, after the design's six
_NOISE_BITS = 13


def _noise_table() -> np.ndarray:
    """Complex normal noise (2, vectors, 16), evenly spread and shuffled, with its start repeated at its end.

    Reading 16 numbers from a random place in it takes a fraction of the time of drawing them.
    """
    steps = np.random.default_rng(0).permutation(2**_NOISE_BITS) + 0.5
    noise = np.sqrt(-2 * np.log(steps / len(steps))) * np.exp(1j * np.pi * (1 + 5**0.5) * steps)
    return (
        np.tile([noise.real, noise.imag], 2)[:, : len(noise) + WIDTH]
        .astype(np.float32, order="C")
        .reshape(2, -1, WIDTH)
    )


_NOISE = _noise_table()


def predict_draws(
    chains: np.ndarray, reference: Protocol, candidate: Protocol, keys: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The systematic bias and the bias with new noise, each (voxels, draws), in per cent of MD."""
    encodings = np.vstack([_encodings(reference, 100), _encodings(candidate, -100)])
    contrast = encodings[:, _WEIGHT] @ encodings[:, :6]
    voxels, steps, _, groups, _ = chains.shape
    out, states = allocate(2, voxels, steps, groups), streams(seed, 1, keys).view(np.uint64)[:, 0, 0].copy()
    _predict(
        chains,
        encodings.astype(np.float32),
        contrast.astype(np.float32),
        _NOISE,
        states,
        allocate(len(encodings)),
        out,
    )
    return out[0].reshape(voxels, -1), out[1].reshape(voxels, -1)


def _encodings(protocol: Protocol, factor: float) -> np.ndarray:
    log_snr = np.full(len(protocol.scheme), np.log(protocol.snr))
    design = protocol.scheme.design[:, :6]
    return np.column_stack([design, log_snr, factor * protocol.weights, protocol.averages])


@kernel
def _predict(
    chains: np.ndarray,
    encodings: np.ndarray,
    contrast: np.ndarray,
    noise: np.ndarray,
    states: np.ndarray,
    work: np.ndarray,
    out: np.ndarray,
) -> None:
    theta, model, images = local(PARAMETERS), local(7), view(work)
    for v in range(len(chains)):
        state = states[v]
        for step in range(chains.shape[1]):
            for group in range(chains.shape[3]):
                gather(view(chains)[v, step], group, theta)
                signal_model(theta, model)
                noiseless, noisy = as_lanes(0.0), as_lanes(0.0)
                for p in range(6):
                    noiseless += model[p] * contrast[p]
                # Three short loops, rather than one long one, let the processor overlap the encodings.
                for n in range(len(encodings)):
                    images[n] = exp(predict(encodings, n, model) + encodings[n, _LOG_SNR])
                for n in range(len(encodings)):
                    state, images[n] = _mean_rician(images[n], encodings[n, _AVERAGES], view(noise), state)
                for n in range(len(encodings)):
                    noisy += encodings[n, _WEIGHT] * log(images[n])
                per_md = exp(-theta[LOG_MD])
                view(out)[0, v, step, group] = noiseless * per_md
                view(out)[1, v, step, group] = noisy * per_md + 0.0 * noiseless  # NaN stays NaN


@inline
def _mean_rician(signal: Lanes, averages: float, noise: Lanes, state: np.uint64) -> tuple[np.uint64, Lanes]:
    """The next state of Knuth's congruential generator, and the mean of some images of a signal in units of σ."""
    total = as_lanes(1e-20)
    for _ in range(int(averages)):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        place = np.int64(state >> np.uint64(64 - _NOISE_BITS))
        real, imaginary = signal + window(noise[0], place), window(noise[1], place)
        total += sqrt(real * real + imaginary * imaginary)
    return state, total * (1 / averages)
