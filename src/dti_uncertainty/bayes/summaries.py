"""From each voxel's draws to its values in the maps."""

import numpy as np

from ..lanes import WIDTH, Lanes, as_lanes, inline, kernel, lane_sum, view, where

REACH = 6.5  # SDs from the mean, within which the 2.5th percentile of any distribution lies (Cantelli)
HALVINGS = 14  # which leave 0.0004 SD, a fiftieth of a median's Monte Carlo error


def summarise(systematic: np.ndarray, noisy: np.ndarray, tolerance: float) -> dict[str, np.ndarray]:
    """For draws (voxels, a multiple of 16)."""
    systematic, noisy = (draws.reshape(len(draws), -1, WIDTH) for draws in (systematic, noisy))
    found = {}
    for name, draws in (("systematic_bias", systematic), ("bias", noisy)):
        found[f"{name}_low"], found[name], found[f"{name}_high"] = _percentiles_by_voxel(draws).T
    found["systematic_bias_sd"], found["noise_scatter"] = _sds(systematic), _sds(noisy - systematic)
    found["p_exceeds"] = _shares_beyond(systematic, float(tolerance))
    return found


@kernel
def _percentiles_by_voxel(draws: np.ndarray) -> np.ndarray:
    out = np.empty((len(draws), 3))
    for v in range(len(draws)):
        out[v, 0], out[v, 1], out[v, 2] = _percentiles(view(draws)[v], *_mean_and_sd(view(draws)[v]))
    return out


@kernel
def _sds(draws: np.ndarray) -> np.ndarray:
    out = np.empty(len(draws))
    for v in range(len(draws)):
        out[v] = _mean_and_sd(view(draws)[v])[1]
    return out


@kernel
def _shares_beyond(draws: np.ndarray, bound: float) -> np.ndarray:
    out = np.empty(len(draws))
    for v in range(len(draws)):
        beyond = as_lanes(0.0)
        for values in view(draws)[v]:
            beyond += where(abs(values) > bound, 1.0, 0.0)
        out[v] = lane_sum(beyond) / draws[v].size
    return out


@inline
def _mean_and_sd(draws: Lanes) -> tuple[float, float]:
    origin, count = lane_sum(draws[0]) / WIDTH, WIDTH * len(draws)
    total, squares = as_lanes(0.0), as_lanes(0.0)
    for values in draws:
        total, squares = total + (values - origin), squares + (values - origin) * (values - origin)
    shift = lane_sum(total) / count
    return origin + shift, np.sqrt(max(lane_sum(squares) - count * shift**2, 0.0) / (count - 1))


@inline
def _percentiles(draws: Lanes, mean: float, sd: float) -> tuple[float, float, float]:
    """The 2.5th, 50th and 97.5th, by bisection, which is several times quicker than a sort."""
    low = middle = high = mean
    step, count = REACH * sd, WIDTH * len(draws)
    for _ in range(HALVINGS):
        under_low = under_middle = under_high = as_lanes(0.0)
        for n in range(len(draws)):
            under_low += where(draws[n] < low, 1.0, 0.0)
            under_middle += where(draws[n] < middle, 1.0, 0.0)
            under_high += where(draws[n] < high, 1.0, 0.0)
        step /= 2
        low += step if lane_sum(under_low) <= 0.025 * count else -step
        middle += step if lane_sum(under_middle) < 0.5 * count else -step
        high += step if lane_sum(under_high) < 0.975 * count else -step
    return low, middle, high
