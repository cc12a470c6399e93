"""The posterior of (D, S0, σ) in one voxel, for 16 walkers at once.

The eight parameters are log σ, log MD, five numbers for the shape D / MD − I, and log S0. MD is in
10⁻³ mm²/s; S0 and σ are relative to the voxel's largest signal. In these terms the prior is normal in
the three logs, and flat over the shapes that are positive definite.
"""

import numpy as np

from ..lanes import Lanes, as_lanes, exp, horner, inline, kernel, local, log, polynomial_for, view, where
from ..tensor.algebra import is_positive_definite, scaled, store, trace
from ..tensor.regression import predict

PARAMETERS = 8
LOG_SIGMA, LOG_MD, SHAPE, LOG_S0 = 0, 1, 2, 7
PRIOR_LOG_SIGMA, PRIOR_LOG_MD, PRIOR_LOG_S0 = (-3.0, 2.0), (0.0, 1.0), (0.0, 2.0)  # mean and SD

_KNEE = 3.0


def _bessel_part(t: np.ndarray) -> np.ndarray:
    """t / (e⁻ᶻ I0(z))² at z = knee · (1/t − 1), which is smooth for all z ≥ 0."""
    z = _KNEE * (1 / t - 1)
    return t * np.where(
        z < 500, (np.exp(z.clip(0, 500)) / np.i0(z.clip(0, 500))) ** 2, 2 * np.pi * (z - 0.25)
    )


_BESSEL_PART = polynomial_for(lambda centred: _bessel_part(centred + 0.5), -0.5, 0.5, 10)


@inline
def shape_of(theta: Lanes) -> Lanes:
    """D / MD."""
    across, along = theta[SHAPE], theta[SHAPE + 1]
    return (
        1.0 + across - along,
        1.0 - across - along,
        1.0 + 2.0 * along,
        theta[SHAPE + 2],
        theta[SHAPE + 3],
        theta[SHAPE + 4],
    )


@inline
def set_tensor(theta: Lanes, tensor: Lanes) -> None:
    md = trace(tensor) * (1 / 3)
    xx, yy, zz, xy, xz, yz = scaled(tensor, 1.0 / md)
    theta[LOG_MD], theta[SHAPE], theta[SHAPE + 1] = log(md), 0.5 * (xx - yy), 0.5 * (zz - 1.0)
    theta[SHAPE + 2], theta[SHAPE + 3], theta[SHAPE + 4] = xy, xz, yz


@inline
def signal_model(theta: Lanes, model: Lanes) -> None:
    """Fill in the coefficients that give log(signal / σ) through a design's row."""
    store(model, scaled(shape_of(theta), exp(theta[LOG_MD])))
    model[6] = theta[LOG_S0] - theta[LOG_SIGMA]


@inline
def _normal(x: Lanes, prior: tuple[float, float]) -> Lanes:
    return (x - prior[0]) * (x - prior[0]) * (-0.5 / prior[1] ** 2)


@inline
def log_posterior(theta: Lanes, design: np.ndarray, signals: np.ndarray, work: Lanes) -> Lanes:
    """Up to a constant. A signal of zero is missing.

    Notes
    -----
    With y the measured and ν the modelled signal, both in units of σ, the Rician log likelihood of a
    sample is −2 log σ − (y − ν)² / 2 + log(e⁻ʸᵛ I0(yν)).
    """
    model = local(7)
    signal_model(theta, model)
    for n in range(len(signals)):
        work[n] = exp(predict(design, n, model))
    precision = exp(-theta[LOG_SIGMA])
    deviance, product, samples = as_lanes(0.0), as_lanes(1.0), 0
    for n in range(len(signals)):
        if signals[n] > 0:
            measured = precision * signals[n]
            inverse_t = measured * work[n] * (1 / _KNEE) + 1.0
            product *= horner(_BESSEL_PART, 1.0 / inverse_t - 0.5) * inverse_t
            deviance += (measured - work[n]) * (measured - work[n])
            samples += 1
            if samples % 4 == 0:  # one log serves as many samples as float32's range allows
                deviance, product = deviance + log(product), as_lanes(1.0)
    likelihood = -0.5 * (deviance + log(product)) - theta[LOG_SIGMA] * (2 * samples)
    prior = (
        _normal(theta[LOG_SIGMA], PRIOR_LOG_SIGMA)
        + _normal(theta[LOG_MD], PRIOR_LOG_MD)
        + _normal(theta[LOG_S0], PRIOR_LOG_S0)
    )
    return where(is_positive_definite(shape_of(theta)), likelihood + prior, -np.inf)


@inline
def gather(walkers: Lanes, group: int, theta: Lanes) -> None:
    """Copy 16 walkers out of an array (parameters, groups)."""
    for p in range(PARAMETERS):
        theta[p] = walkers[p, group]


@kernel
def evaluate(
    design: np.ndarray, signals: np.ndarray, walkers: np.ndarray, work: np.ndarray, out: np.ndarray
) -> None:
    """The log posterior (voxels, groups, 16) of walkers (voxels, parameters, groups, 16)."""
    theta = local(PARAMETERS)
    for v in range(len(walkers)):
        for group in range(walkers.shape[2]):
            gather(view(walkers)[v], group, theta)
            view(out)[v, group] = log_posterior(theta, design, signals[v], view(work))
