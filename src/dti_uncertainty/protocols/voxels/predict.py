"""Steps 2 and 3 of the method: for each posterior draw, scan again with both protocols and compare ADCs."""

import numpy as np

from ...bayes.posterior import LOG_MD, MODEL, PARAMETERS, gather, log2_signals, signal_model
from ...lanes import (
    LOG_2,
    Lanes,
    allocate,
    as_lanes,
    exp,
    exp2,
    inline,
    kernel,
    local,
    log,
    prefetch,
    sqrt,
    view,
)
from ...lanes.random import NORMAL, pick, streams
from ..protocol import Protocol

_LOG2_SNR, _WEIGHT, _AVERAGES = 6, 7, 8  # columns of the encodings, after the design's six
_PER_MD = MODEL  # kept after each signal model
SHARING = 3  # images of equal weight whose product takes one log


def predict_draws(
    chains: np.ndarray, reference: Protocol, candidate: Protocol, keys: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The systematic bias and the bias with new noise, each (voxels, draws), in per cent of MD."""
    encodings = np.vstack([_encodings(reference, 100), _encodings(candidate, -100)]).astype(np.float32)
    contrast = (100 * LOG_2 * (reference.contrast - candidate.contrast)).astype(np.float32)
    voxels, steps, _, groups, _ = chains.shape
    out = allocate(2, voxels, steps, groups)
    _predict(
        chains,
        encodings,
        contrast,
        streams(seed, 1, keys),
        allocate(len(encodings)),
        allocate(groups, MODEL + 1),
        out,
    )
    return out[0].reshape(voxels, -1), out[1].reshape(voxels, -1)


def _encodings(protocol: Protocol, factor: float) -> np.ndarray:
    """Shell by shell, so that equal weights are neighbours."""
    log_snr = np.full(len(protocol.scheme), np.log2(protocol.snr))
    columns = protocol.scheme.design[:, :6], log_snr, factor * protocol.weights, protocol.averages
    return np.column_stack(columns)[np.argsort(protocol.scheme.shells, kind="stable")]


@kernel
def _predict(
    chains: np.ndarray,
    encodings: np.ndarray,
    contrast: np.ndarray,
    streams: np.ndarray,
    work: np.ndarray,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    theta, images, models = local(PARAMETERS), view(work), view(scratch)
    for v in range(len(chains)):
        for step in range(chains.shape[1]):
            systematic, noisy = view(out)[0, v, step], view(out)[1, v, step]
            # Short loops, rather than one long one, let the processor overlap their turns.
            for group in range(len(models)):
                gather(view(chains)[v, step], group, theta)
                signal_model(theta, models[group])
                difference, models[group, _PER_MD] = as_lanes(0.0), exp(-theta[LOG_MD])
                for p in range(6):
                    difference += models[group, p] * contrast[p]
                systematic[group] = difference * models[group, _PER_MD]
            for group in range(len(models)):
                model = models[group]
                if group < PARAMETERS:  # a little at a time, while there is arithmetic to do
                    prefetch(view(chains)[v, step, group], PARAMETERS)
                log2_signals(model, encodings, images)
                for n in range(len(encodings)):
                    images[n] = exp2(images[n] + encodings[n, _LOG2_SNR])
                for n in range(len(encodings)):
                    images[n] = _squared_image(images[n], encodings[n, _AVERAGES], streams[v])
                difference = 0.5 * _weighted_logs(images, encodings[:, _WEIGHT], exp2(-model[6]))
                noisy[group] = difference * model[_PER_MD] + 0.0 * systematic[group]  # NaN stays NaN


@inline
def _squared_magnitude(signal: Lanes, stream: np.ndarray) -> Lanes:
    real, imaginary = signal + pick(NORMAL, stream), pick(NORMAL, stream)
    return real * real + imaginary * imaginary


@inline
def _squared_image(signal: Lanes, averages: float, stream: np.ndarray) -> Lanes:
    """The squared mean of some Rician magnitudes, for a signal in units of σ."""
    if averages == 1:
        return _squared_magnitude(signal, stream)
    total = as_lanes(0.0)
    for _ in range(int(averages)):
        total += sqrt(_squared_magnitude(signal, stream))
    return total * total * (1 / averages**2)


@inline
def _weighted_logs(values: Lanes, weights: np.ndarray, scale: Lanes) -> Lanes:
    """The weights add up to zero, so `scale` only keeps the products within float32's range."""
    total, product, factors = as_lanes(0.0), as_lanes(1.0), 0
    for n in range(len(weights)):
        product, factors = product * (scale * values[n]), factors + 1
        if factors == SHARING or n + 1 == len(weights) or weights[n + 1] != weights[n]:
            total, product, factors = total + weights[n] * log(product), as_lanes(1.0), 0
    return total
