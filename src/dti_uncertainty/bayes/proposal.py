"""Each voxel's independent proposal: a multivariate t that widens with σ, as the posterior does.

With s = log σ less its centre, the whitened parameters are (s, (the rest − their centre) · e^(−FLARE·s)).
A proposal is an array of lanes that hold one value each: centre, Cholesky factor, and its diagonal.
"""

from ..lanes import Lanes, as_lanes, exp, inline, lane_sum, local, log, sqrt
from ..lanes.cholesky import at, factorise, solve_lower
from ..lanes.random import normal_pair, uniform
from .posterior import PARAMETERS

FREEDOM = 12
FLARE = 0.85
PACKED = PARAMETERS * (PARAMETERS + 1) // 2
_FACTOR, _DIAGONAL = PARAMETERS, PARAMETERS + PACKED
SIZE = _DIAGONAL + PARAMETERS
MOMENTS = PARAMETERS + PACKED


@inline
def _log_density(squared_radius: Lanes, spread: Lanes) -> Lanes:
    return log(1.0 + squared_radius * (1 / FREEDOM)) * (-0.5 * (FREEDOM + PARAMETERS)) - spread * (
        FLARE * (PARAMETERS - 1)
    )


@inline
def _deflared(proposal: Lanes, theta: Lanes, out: Lanes) -> None:
    out[0] = theta[0] - proposal[0]
    narrowing = exp(-FLARE * out[0])
    for p in range(1, PARAMETERS):
        out[p] = (theta[p] - proposal[p]) * narrowing


@inline
def log_density(proposal: Lanes, theta: Lanes) -> Lanes:
    z, squared_radius = local(PARAMETERS), as_lanes(0.0)
    _deflared(proposal, theta, z)
    solve_lower(proposal[_FACTOR:], z, PARAMETERS)
    for p in range(PARAMETERS):
        squared_radius += z[p] * z[p]
    return _log_density(squared_radius, theta[0] - proposal[0])


@inline
def draw(proposal: Lanes, stream: Lanes, theta: Lanes) -> Lanes:
    """Fill in 16 draws, and return their log density."""
    z, product, squared_radius = local(PARAMETERS), as_lanes(1.0), as_lanes(0.0)
    for pair in range(PARAMETERS // 2):
        z[2 * pair], z[2 * pair + 1] = normal_pair(stream)
    for _ in range(FREEDOM // 2):
        product *= uniform(stream)
    inflation = sqrt(-0.5 * FREEDOM / log(product))  # −2 log of the product is χ²
    spread = proposal[_DIAGONAL] * z[0] * inflation
    widening = exp(FLARE * spread) * inflation
    for row in range(PARAMETERS):
        offset = proposal[_DIAGONAL + row] * z[row]
        for column in range(row):
            offset += proposal[_FACTOR + at(row, column)] * z[column]
        theta[row] = proposal[row] + (offset * widening if row else spread)
        squared_radius += z[row] * z[row]
    return _log_density(squared_radius * inflation * inflation, spread)


@inline
def observe(proposal: Lanes, theta: Lanes, moments: Lanes) -> None:
    """Add 16 walkers to the sums from which `refit` works."""
    y = local(PARAMETERS)
    _deflared(proposal, theta, y)
    for row in range(PARAMETERS):
        moments[row] += y[row]
        for column in range(row + 1):
            moments[PARAMETERS + at(row, column)] += y[row] * y[column]


@inline
def refit(proposal: Lanes, moments: Lanes, walkers: int) -> None:
    """Match the proposal to the mean and covariance of the walkers observed."""
    mean, covariance = local(PARAMETERS), local(PACKED)
    for row in range(PARAMETERS):
        mean[row] = lane_sum(moments[row]) / walkers
        for column in range(row + 1):
            covariance[at(row, column)] = (
                lane_sum(moments[PARAMETERS + at(row, column)]) / walkers - mean[row] * mean[column]
            )
        covariance[at(row, row)] = covariance[at(row, row)] * 1.001 + 1e-14
    shift = exp(FLARE * mean[0])
    for row in range(PARAMETERS):
        proposal[row] += mean[row] * shift if row else mean[0]
        for column in range(row + 1):
            scale = (shift if row else as_lanes(1.0)) * (shift if column else as_lanes(1.0))
            covariance[at(row, column)] *= scale * ((FREEDOM - 1.5) / FREEDOM)
    factorise(covariance, proposal[_FACTOR:], PARAMETERS)
    for row in range(PARAMETERS):
        proposal[_DIAGONAL + row] = 1.0 / proposal[_FACTOR + at(row, row)]
