"""What crossing fibres add to the ADC along one direction, which no tensor predicts.

After the tensor's, the next term of the log signal is b² Q(g), where Q is a polynomial of degree four in the direction.
Its mean over the sphere is part of the bend. The other 14 coefficients are fitted here, to what the tensor leaves of a
label's mean log signal. A pilot of few directions or shells shows only some of them, so they get a normal prior. What
is left of that prior is the error that the pilot cannot show.

The tensor itself limits the prior's width. Two fibres make it planar, and whatever their angle and their shares, the SD
of Q over the sphere is then 0.1425 (λ1 − λ3)(λ2 − λ3). Three fibres can look isotropic, so wider priors keep a small
chance, and the terms that the pilot does show decide between them all.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from ..core.presets import hemisphere
from ..core.scheme import UNIT
from ..noise.crossing import fourth_order

TERMS = 14
PER_PLANARITY = 1.3 * 0.1425  # the margin is for the planarity that Q itself hides from a tensor fit
# The chance of more crossing than two fibres give, without and with signs of it elsewhere in the scan.
RARELY, OFTEN = 0.005, 0.5
# Of Q over the sphere, in (10⁻³ mm²/s)². Two fibres of FA 0.8 at right angles give 0.063.
WIDTHS = np.geomspace(1e-4, 0.1, 40)
# The scatter of the images' means over what thermal noise explains. Motion and flicker only add to it.
SCATTERS = np.geomspace(0.8, 800, 60)


class Fit(NamedTuple):
    """Linear maps to the coefficients' estimate.

    Attributes
    ----------
    of_residuals
        (`TERMS`, volumes).
    unseen
        (`TERMS`, `TERMS`): the estimate's error is this times standard normal numbers, besides its noise.
    noise_share
        Of the residuals' variance: what crossing does not explain.
    """

    of_residuals: np.ndarray
    unseen: np.ndarray
    noise_share: float = 1.0


@cache
def _orthonormal() -> tuple[np.ndarray, np.ndarray]:
    """The monomials' means over the sphere, and the matrix that gives them unit variance and no correlation."""
    monomials = _monomials(hemisphere(2000))
    return monomials.mean(axis=0), np.linalg.inv(np.linalg.cholesky(np.cov(monomials.T))).T


def _monomials(directions: np.ndarray) -> np.ndarray:
    """All but one, since on the sphere a sum of them is constant."""
    return fourth_order(np.ones(directions.shape[:-1]), directions)[..., 1:]


def design(b_values: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """(..., N, `TERMS`): from the coefficients to the log signal. A zero direction is isotropic."""
    means, whitening = _orthonormal()
    sizes = (UNIT * b_values) ** 2 * directions.any(axis=-1)
    return sizes[..., None] * ((_monomials(directions) - means) @ whitening)


def planarity(tensors: np.ndarray, noise: float = 0.0) -> np.ndarray:
    """(λ1 − λ3)(λ2 − λ3) of tensors (..., 6). Noise of this variance in Dxy drives λ2 and λ3 apart, which is undone."""
    least, middle, greatest = np.moveaxis(
        np.linalg.eigvalsh(tensors[..., [[0, 3, 4], [3, 1, 5], [4, 5, 2]]]), -1, 0
    )
    return (greatest - least) * np.sqrt(((middle - least) ** 2 - 8 * noise).clip(0))


def prior_of(planar: float, chance: float) -> np.ndarray:
    """The probabilities of each of `WIDTHS`, for a `planarity` in (10⁻³ mm²/s)²."""
    of_two = PER_PLANARITY * planar
    likely = WIDTHS * np.exp(
        -((WIDTHS / max(of_two, WIDTHS[0])) ** 2) / 2
    )  # half-normal, with `of_two` as its RMS
    return (1 - chance) * likely / likely.sum() + chance * WIDTHS / WIDTHS.sum()


def fit(terms: np.ndarray, residuals: np.ndarray, freedom: int, thermal: float, prior: np.ndarray) -> Fit:
    """A ridge regression, with the posterior means of the prior's variance and of the scatter's.

    Parameters
    ----------
    terms, residuals
        (volumes, `TERMS`) and (volumes): weighted, and less what the tensor and the bend explain of them.
    freedom, thermal
        The residuals' degrees of freedom, and the SD that thermal noise alone would give each.
    prior
        From `prior_of`.
    """
    axes, sizes, turns = np.linalg.svd(terms, full_matrices=False)
    shown = axes.T @ residuals * (sizes > 1e-6 * sizes.max())
    widths, scatters = WIDTHS**2 / TERMS, (thermal * SCATTERS[:, None]) ** 2
    gains = widths[:, None] * sizes**2 / scatters[..., None]  # (scatters, widths, axes)
    squares = max(residuals @ residuals - shown @ shown, 0) + (shown**2 / (1 + gains)).sum(axis=-1)
    deviance = squares / scatters + freedom * np.log(scatters) + np.log1p(gains).sum(axis=-1)
    weights = np.exp((deviance.min() - deviance) / 2) * prior
    width, scatter = ((weights * part).sum() / max(weights.sum(), 1e-300) for part in (widths, scatters))
    of_residuals = turns.T * (width * sizes / (scatter + width * sizes**2 + 1e-300)) @ axes.T
    noise_share = scatter * freedom / max(residuals @ residuals, scatter * freedom, 1e-300)
    return Fit(of_residuals, np.sqrt(width) * (of_residuals @ terms - np.eye(TERMS)), noise_share)
