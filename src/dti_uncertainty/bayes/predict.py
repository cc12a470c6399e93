"""Steps 2 and 3 of the method: for each posterior draw, scan again with both protocols and compare ADCs."""

import numpy as np

from ..lanes import Lanes, allocate, as_lanes, exp, inline, kernel, local, log, sqrt, view
from ..lanes.random import normal_pair, streams
from ..tensor.regression import predict
from .posterior import LOG_MD, PARAMETERS, gather, signal_model
from .protocol import Protocol

_LOG_SNR, _WEIGHT, _AVERAGES = 6, 7, 8  # columns of the encodings, after the design's six


def predict_draws(
    chains: np.ndarray, reference: Protocol, candidate: Protocol, keys: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The systematic bias and the bias with new noise, each (voxels, draws), in per cent of MD."""
    encodings = np.vstack([_encodings(reference, 100), _encodings(candidate, -100)])
    contrast = encodings[:, _WEIGHT] @ encodings[:, :6]
    voxels, steps, _, groups, _ = chains.shape
    out = allocate(2, voxels, steps, groups)
    _predict(chains, encodings.astype(np.float32), contrast.astype(np.float32), streams(seed, 1, keys), out)
    return out[0].reshape(voxels, -1), out[1].reshape(voxels, -1)


def _encodings(protocol: Protocol, factor: float) -> np.ndarray:
    log_snr = np.full(len(protocol.scheme), np.log(protocol.snr))
    design = protocol.scheme.design[:, :6]
    return np.column_stack([design, log_snr, factor * protocol.weights, protocol.averages])


@kernel
def _predict(
    chains: np.ndarray, encodings: np.ndarray, contrast: np.ndarray, randoms: np.ndarray, out: np.ndarray
) -> None:
    theta, model, stream = local(PARAMETERS), local(7), view(randoms)
    for v in range(len(chains)):
        for step in range(chains.shape[1]):
            for group in range(chains.shape[3]):
                gather(view(chains)[v, step], group, theta)
                signal_model(theta, model)
                noiseless, noisy = as_lanes(0.0), as_lanes(0.0)
                for p in range(6):
                    noiseless += model[p] * contrast[p]
                for n in range(len(encodings)):
                    signal = exp(predict(encodings, n, model) + encodings[n, _LOG_SNR])
                    image = _mean_magnitude(signal, int(encodings[n, _AVERAGES]), stream[v])
                    noisy += encodings[n, _WEIGHT] * log(image)
                per_md = exp(-theta[LOG_MD])
                view(out)[0, v, step, group] = noiseless * per_md
                view(out)[1, v, step, group] = noisy * per_md + 0.0 * noiseless


@inline
def _mean_magnitude(signal: Lanes, averages: int, stream: Lanes) -> Lanes:
    """The mean of some Rician images of a signal in units of σ."""
    total = as_lanes(1e-20)
    for _ in range(averages):
        real, imaginary = normal_pair(stream)
        total += sqrt((signal + real) * (signal + real) + imaginary * imaginary)
    return total * (1 / averages)
