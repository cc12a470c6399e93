"""Each voxel's independent proposal: a mixture of multivariate t distributions, fitted to its walkers.

As the posterior does, every component widens with σ: what is t-distributed is log σ, together with the
other coordinates' distance from the centre divided by σ^FLARE. A component is a row of vectors whose
lanes all hold the same number.
"""

import numpy as np
from scipy.special import chdtri

from ..core.scheme import UNKNOWNS
from ..lanes import WIDTH, Lanes, as_lanes, exp, inline, lane_sum, local, log, minimum, where
from ..lanes.cholesky import at, factorise
from ..lanes.random import NORMAL, UNIFORM, pick, table_of
from .posterior import LOG_MD, LOG_S0, LOG_SIGMA, PARAMETERS

FREEDOM = 12
FLARE = 0.85
_DECAY = (FREEDOM + PARAMETERS) / 2  # `_at_radii` multiplies out this power
_INFLATION = table_of(lambda share: np.sqrt(FREEDOM / chdtri(FREEDOM, share)))
WIDTHS = (0.8, 1.3, 2.2)  # of the copies into which a lone component is split
COMPONENTS = len(WIDTHS) + 2
MIN_SHARE = 0.04
MIN_LOG_ODDS = 14.0  # of a lone component against pure noise
MIN_SNR = (
    3.3  # of the lower quartile of the samples. Under it, short runs left MD's intervals a tenth too narrow.
)
# How many walkers each component's last fit counts for in its next. The one for pure noise stays as it is.
MEMORIES = (160.0,) + (40.0,) * (COMPONENTS - 2) + (1e9,)
# Where there is only noise: the prior's SDs of the root's size and shape, and the SD of log S0.
_NOISE_SPREADS = (1.0, 0.22, 0.13, 0.22, 0.22, 0.22, 0.9)

# A component begins with its centre. Its moments are the sums of offsets and of their products.
_PACKED = PARAMETERS * (PARAMETERS + 1) // 2
_FACTOR = PARAMETERS
_DIAGONAL = _FACTOR + _PACKED
_SHARE = _DIAGONAL + PARAMETERS
_STRETCH, _WALKERS, _COVARIANCE = _SHARE + 1, _SHARE + 2, _SHARE + 3
SIZE = _COVARIANCE + _PACKED
_COUNT = PARAMETERS + _PACKED
_NARROWING, MOMENTS = _COUNT + 1, _COUNT + 2


@inline
def _narrowing(root: Lanes) -> Lanes:
    return exp(-FLARE * root[LOG_SIGMA])


@inline
def _offsets(component: Lanes, root: Lanes, narrowing: Lanes, out: Lanes) -> None:
    out[LOG_SIGMA] = root[LOG_SIGMA] - component[LOG_SIGMA]
    for p in range(1, PARAMETERS):
        out[p] = (root[p] - component[p]) * narrowing


@inline
def log_density(mixture: Lanes, root: Lanes, parts: Lanes) -> Lanes:
    """Up to a constant. `parts` is filled in proportion to each component's part in it."""
    z, narrowing = local(PARAMETERS), _narrowing(root)
    for k in range(len(mixture)):
        _offsets(mixture[k], root, narrowing, z)
        squared_radius = as_lanes(0.0)
        for row in range(PARAMETERS):
            for column in range(PARAMETERS):  # loops of constant length are unrolled
                if column < row:
                    z[row] -= mixture[k, _FACTOR + at(row, column)] * z[column]
            z[row] *= mixture[k, _FACTOR + at(row, row)]
            squared_radius += z[row] * z[row]
        parts[k] = squared_radius
    return _at_radii(mixture, root, parts)


@inline
def _at_radii(mixture: Lanes, root: Lanes, parts: Lanes) -> Lanes:
    """The same from each component's squared radius r², for its density is (stretch × (FREEDOM + r²))⁻¹⁰."""
    least, total = as_lanes(np.inf), as_lanes(0.0)
    for k in range(len(mixture)):
        parts[k] = mixture[k, _STRETCH] * (FREEDOM + parts[k])
        least = minimum(parts[k], least)
    density = -_DECAY * log(least) - FLARE * (PARAMETERS - 1) * root[LOG_SIGMA]
    if len(mixture) == 1:
        return density
    for k in range(len(mixture)):
        ratio = least / parts[k]
        fifth = ratio * (ratio * ratio) * (ratio * ratio)
        parts[k] = fifth * fifth
        total += parts[k]
    return density + log(total)


@inline
def draw(mixture: Lanes, stream: np.ndarray, root: Lanes) -> Lanes:
    """Fill in 16 draws, each from a component of its own choosing, and return their log density."""
    z, offsets, centre, parts = local(PARAMETERS), local(PARAMETERS), local(PARAMETERS), local(COMPONENTS)
    inflation, squares = pick(_INFLATION, stream), as_lanes(0.0)
    for p in range(PARAMETERS):
        z[p] = pick(NORMAL, stream)
        squares += z[p] * z[p]
    _place(mixture[0], z, as_lanes(1.0) > 0.0, offsets, centre)
    if len(mixture) > 1:
        lot = pick(UNIFORM, stream)
        for k in range(1, len(mixture)):
            lot -= mixture[k - 1, _SHARE]
            _place(mixture[k], z, lot > 0.0, offsets, centre)
    root[LOG_SIGMA] = centre[LOG_SIGMA] + offsets[LOG_SIGMA] * inflation
    widening = inflation * exp(FLARE * root[LOG_SIGMA])
    for p in range(1, PARAMETERS):
        root[p] = centre[p] + offsets[p] * widening
    if len(mixture) > 1:
        return log_density(mixture, root, parts)
    parts[0] = squares * inflation * inflation
    return _at_radii(mixture[:1], root, parts)


@inline
def _place(component: Lanes, z: Lanes, chosen: Lanes, offsets: Lanes, centre: Lanes) -> None:
    """In the chosen lanes, take a component's centre, and give standard normal numbers its covariance."""
    for row in range(PARAMETERS):
        offset = component[_DIAGONAL + row] * z[row]
        for column in range(PARAMETERS):
            if column < row:
                offset += component[_FACTOR + at(row, column)] * z[column]
        offsets[row] = where(chosen, offset, offsets[row])
        centre[row] = where(chosen, component[row], centre[row])


@inline
def centre_on(component: Lanes, root: Lanes) -> None:
    """Begin a component at the mean of 16 walkers."""
    for p in range(SIZE):
        component[p] = lane_sum(root[p]) / WIDTH if p < PARAMETERS else 0.0


@inline
def observe(component: Lanes, root: Lanes, part: Lanes, moments: Lanes) -> None:
    """Add 16 walkers, by the component's part in each, to the sums from which `refit` works."""
    y, narrowing = local(PARAMETERS), _narrowing(root)
    _offsets(component, root, narrowing, y)
    moments[_COUNT] += part
    moments[_NARROWING] += part * narrowing
    for row in range(PARAMETERS):
        weighted = part * y[row]
        moments[row] += weighted
        for column in range(PARAMETERS):
            if column <= row:
                moments[PARAMETERS + at(row, column)] += weighted * y[column]


@inline
def refit(component: Lanes, moments: Lanes, memory: float) -> None:
    """Match a component to the mean and covariance of its walkers (an EM step), and clear the sums."""
    for p in range(MOMENTS):
        moments[p] = lane_sum(moments[p])
    weight = 1.0 / (moments[_COUNT] + memory)
    narrowing = (moments[_NARROWING] + memory * _narrowing(component)) * weight
    for row in range(PARAMETERS):
        mean = moments[row] * weight
        component[row] += mean if row == LOG_SIGMA else mean / narrowing
        for column in range(row + 1):
            place = at(row, column)
            squares = moments[PARAMETERS + place] + memory * component[_COVARIANCE + place]
            component[_COVARIANCE + place] = (squares - mean * moments[column]) * weight
    component[_WALKERS] = moments[_COUNT]
    for p in range(MOMENTS):
        moments[p] = 0.0


@inline
def prepare(mixture: Lanes) -> None:
    """From counts of walkers and covariances, work out the shares, factors and stretches."""
    scatter, walkers = local(_PACKED), as_lanes(0.0)
    for k in range(len(mixture)):
        walkers += mixture[k, _WALKERS]
    for k in range(len(mixture)):
        component = mixture[k]
        component[_SHARE] = MIN_SHARE + (1 - MIN_SHARE * len(mixture)) * component[_WALKERS] / walkers
        for place in range(_PACKED):
            scatter[place] = component[_COVARIANCE + place]
        for p in range(PARAMETERS):
            scatter[at(p, p)] = scatter[at(p, p)] * 1.001 + 1e-14
        factorise(scatter, component[_FACTOR:], PARAMETERS)
        log_height = log(component[_SHARE])
        for p in range(PARAMETERS):
            component[_DIAGONAL + p] = 1.0 / component[_FACTOR + at(p, p)]
            log_height -= log(component[_DIAGONAL + p])
        component[_STRETCH] = exp(log_height * (-1 / _DECAY))


def _noise_alone(signals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each voxel's number of samples, and the σ that would explain them with no signal."""
    samples = np.count_nonzero(signals, axis=1)
    return samples, np.sqrt(0.5 * np.square(signals, dtype=float).sum(axis=1) / samples)


def has_far_tail(lone: np.ndarray, signals: np.ndarray) -> np.ndarray:
    """For voxels' lone components (voxels, size): whether a short run would miss a part of the posterior, unnoticed.

    That is so if pure noise could explain all the samples, or if most have decayed so far into the noise that they
    hardly bound the diffusivity from above.
    """
    with np.errstate(invalid="ignore"):
        samples, sigma = _noise_alone(signals)
    log_odds = (samples - UNKNOWNS) * (np.log(sigma) - lone[:, LOG_SIGMA])
    dark = np.minimum(MIN_SNR * np.exp(lone[:, LOG_SIGMA]), np.exp(lone[:, LOG_S0]) / 2)
    return ~((log_odds > MIN_LOG_ODDS) & (np.median(signals, axis=1) > dark))


def split(lone: np.ndarray, signals: np.ndarray) -> np.ndarray:
    """Mixtures (voxels, components, size) from lone components: copies of several widths, and two far off.

    At low SNR, or with few samples, a little of the posterior lies where σ explains all the data and D
    follows its prior. The last component is put there, and the one before it where the signal is real, but
    has decayed into the noise in every weighted image.
    """
    mixtures = np.zeros((len(lone), COMPONENTS, SIZE), np.float32)
    copies, decayed, noise = mixtures[:, :-2], mixtures[:, -2], mixtures[:, -1]
    copies[:] = lone[:, None]
    copies[:, :, _COVARIANCE:] *= np.square(WIDTHS)[:, None]
    copies[:, :, _WALKERS] = np.power(WIDTHS, -2.0)

    samples, sigma = _noise_alone(signals)
    _follow_prior(noise, sigma, samples)
    noise[:, LOG_S0] = np.log(0.6 * sigma)
    typical = np.median(signals, axis=1) / np.sqrt(np.log(4))  # σ, if most samples are Rayleigh
    _follow_prior(decayed, np.maximum(typical, np.exp(lone[:, LOG_SIGMA])), samples)
    decayed[:, LOG_MD], decayed[:, LOG_S0] = np.maximum(lone[:, LOG_MD], 0) + 0.7, lone[:, LOG_S0] - 0.2
    decayed[:, -1] *= 0.25  # the variance of log S0
    return mixtures


def _follow_prior(components: np.ndarray, sigma: np.ndarray, samples: np.ndarray) -> None:
    """Give components (voxels, size) a known σ, and otherwise the spread of a posterior with no signal."""
    spreads = np.column_stack([0.6 / np.sqrt(samples), np.outer(sigma**-FLARE, _NOISE_SPREADS)])
    components[:, LOG_SIGMA] = np.log(sigma)
    components[:, [_COVARIANCE + p * (p + 3) // 2 for p in range(PARAMETERS)]] = spreads**2
