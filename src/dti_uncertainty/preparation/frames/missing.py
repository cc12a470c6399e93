"""Stand-ins for missing samples, so that filters do not spread them."""

import numpy as np

_BESIDE = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])


def is_missing(samples: np.ndarray) -> np.ndarray:
    return ~((samples > 0) & (samples < np.inf))


def filled_in(frames: np.ndarray) -> np.ndarray:
    """Frames (N, X, Y) with each missing sample set to the mean of its present neighbours, or to zero."""
    if frames.min() > 0 and frames.max() < np.inf:
        return frames
    missing = is_missing(frames)
    filled = np.where(missing, np.float32(0), frames)
    n, i, j = np.unravel_index(np.flatnonzero(missing & grown(~missing)), frames.shape)
    rows = np.clip(i + _BESIDE[:, :1], 0, frames.shape[1] - 1)
    columns = np.clip(j + _BESIDE[:, 1:], 0, frames.shape[2] - 1)
    beside = filled[n, rows, columns]
    filled[n, i, j] = beside.sum(axis=0) / np.count_nonzero(beside, axis=0)
    return filled


def grown(mask: np.ndarray) -> np.ndarray:
    """A mask (..., X, Y) with its voxels' four neighbours."""
    wider = mask.copy(order="K")
    wider[..., 1:, :] |= mask[..., :-1, :]
    wider[..., :-1, :] |= mask[..., 1:, :]
    wider[..., 1:] |= mask[..., :-1]
    wider[..., :-1] |= mask[..., 1:]
    return wider
