"""From each voxel's draws to its values in the maps."""

import numpy as np

from ...lanes import WIDTH, Lanes, allocate, as_lanes, inline, kernel, lane_sum, view, where

REACH = 6.5  # SDs from the mean, within which the 2.5th percentile of any distribution lies (Cantelli)
HALVINGS = 14  # which leave 0.0004 SD, a fiftieth of a median's Monte Carlo error
# A voxel's counts of draws beyond these tolerances stand in for the draws, which are too many to keep.
_TENTHS = np.r_[0:100, 100:300:5, 300:1001:10]
KNOTS = _TENTHS / 10
_SUMMARIES = (
    "systematic_bias_low", "systematic_bias", "systematic_bias_high", "bias_low", "bias", "bias_high",
    "systematic_bias_sd", "noise_scatter",
)  # fmt: skip


def summarise(systematic: np.ndarray, noisy: np.ndarray) -> dict[str, np.ndarray]:
    """For draws (voxels, a multiple of 16)."""
    systematic, noisy = (draws.reshape(len(draws), -1, WIDTH) for draws in (systematic, noisy))
    found = _summarise(systematic, noisy, allocate(noisy.shape[1]))
    return dict(zip(_SUMMARIES, found, strict=True))


def count_beyond(draws: np.ndarray) -> np.ndarray:
    """(voxels, knots): how many of the draws (voxels, draws) exceed each of `KNOTS` in size."""
    return _count_beyond(draws, np.searchsorted(_TENTHS, np.arange(_TENTHS[-1] + 2)), len(KNOTS))


def share_beyond(counts: np.ndarray, draws: int, tolerance: float) -> np.ndarray:
    """From `count_beyond`: exact at a knot, and on a straight line between two."""
    upper = int(np.searchsorted(KNOTS, tolerance))
    nearness = (tolerance - KNOTS[upper - 1]) / (KNOTS[upper] - KNOTS[upper - 1])
    return (nearness * counts[:, upper] + (1 - nearness) * counts[:, upper - 1]) / draws


@kernel
def _summarise(systematic: np.ndarray, noisy: np.ndarray, work: np.ndarray) -> np.ndarray:
    out, noise = np.empty((len(_SUMMARIES), len(noisy))), view(work)
    for v in range(len(noisy)):
        without, with_noise = view(systematic)[v], view(noisy)[v]
        mean, out[6, v] = _mean_and_sd(without)
        out[0, v], out[1, v], out[2, v] = _percentiles(without, mean, out[6, v])
        out[3, v], out[4, v], out[5, v] = _percentiles(with_noise, *_mean_and_sd(with_noise))
        for n in range(len(noise)):
            noise[n] = with_noise[n] - without[n]
        out[7, v] = _mean_and_sd(noise)[1]
    return out


@kernel
def _count_beyond(draws: np.ndarray, knots_below: np.ndarray, knots: int) -> np.ndarray:
    """`knots_below` says how many knots lie under each number of tenths."""
    out, most = np.empty((len(draws), knots), np.uint16), len(knots_below) - 1
    tenths, histogram = np.empty(draws.shape[1], np.uint32), np.empty(knots + 1, np.int64)
    for v in range(len(draws)):
        for n in range(len(tenths)):  # on its own, so that it is vectorised
            size = np.ceil(10.0 * abs(np.float64(draws[v, n])))
            tenths[n] = np.int32(size if size < most else most)
        histogram[:] = 0
        for size_in_tenths in tenths:
            histogram[np.uint32(knots_below[size_in_tenths])] += 1
        beyond = len(tenths)
        for knot in range(knots):
            beyond -= histogram[knot]
            out[v, knot] = beyond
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
