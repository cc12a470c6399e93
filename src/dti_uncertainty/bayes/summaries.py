"""From each voxel's draws to its values in the maps."""

import numpy as np

from ..lanes import WIDTH, Lanes, as_lanes, inline, kernel, lane_sum, view, where

NAMES = (
    "systematic_bias_low", "systematic_bias", "systematic_bias_high", "bias_low", "bias", "bias_high",
    "systematic_bias_sd", "noise_scatter", "p_exceeds",
)  # fmt: skip
REACH = 6.5  # SDs from the mean, within which the 2.5th percentile of any distribution lies (Cantelli)
HALVINGS = 14  # which leave 0.0004 SD, a fiftieth of a median's Monte Carlo error


def summarise(systematic: np.ndarray, noisy: np.ndarray, tolerance: float) -> dict[str, np.ndarray]:
    """For draws (voxels, a multiple of 16)."""
    out, in_lanes = np.empty((len(NAMES), len(noisy)), np.float32), (len(noisy), -1, WIDTH)
    _summarise(systematic.reshape(in_lanes), noisy.reshape(in_lanes), float(tolerance), out)
    return dict(zip(NAMES, out, strict=True))


@kernel
def _summarise(systematic: np.ndarray, noisy: np.ndarray, tolerance: float, out: np.ndarray) -> None:
    for v in range(len(noisy)):
        without_noise, with_noise = view(systematic)[v], view(noisy)[v]
        mean, sd = _moments(without_noise, without_noise, 0.0)
        out[0, v], out[1, v], out[2, v] = _percentiles(without_noise, mean, sd)
        out[3, v], out[4, v], out[5, v] = _percentiles(with_noise, *_moments(with_noise, with_noise, 0.0))
        out[6, v], out[7, v] = sd, _moments(with_noise, without_noise, 1.0)[1]
        beyond = as_lanes(0.0)
        for n in range(len(without_noise)):
            beyond += where(abs(without_noise[n]) > tolerance, 1.0, 0.0)
        out[8, v] = lane_sum(beyond) / (WIDTH * len(without_noise))


@inline
def _moments(draws: Lanes, others: Lanes, share: float) -> tuple[float, float]:
    """The mean and SD of draws − share × others."""
    origin, count = lane_sum(draws[0] - share * others[0]) / WIDTH, WIDTH * len(draws)
    total, squares = as_lanes(0.0), as_lanes(0.0)
    for n in range(len(draws)):
        value = draws[n] - share * others[n] - origin
        total, squares = total + value, squares + value * value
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
