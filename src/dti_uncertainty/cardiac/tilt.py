"""How far the heart's long axis leans from the normal of thick slices.

The rings' centres drift from slice to slice if the heart leans, but also if the slices come from separate
breath-holds. The fibres tell the two apart: they lie in the wall, so in a leaning heart they seem to leave it, one
way on one side of the ring and the other way opposite.
"""

from typing import NamedTuple

import numpy as np

from ..core.scan import Scan
from ..tensor.voxels import first_eigenvectors, fit_voxels
from .ring import Ring

SAMPLED_VOXELS, MIN_VOXELS = 3000, 60
SECTORS = 12  # round the ring, each of which is left out in turn for a standard error
FLATTENED = 0.15  # the SD of the share of a drift that noise in the fibres hides; it was 0.2 at an SNR of 8
LEAST_ERROR = 0.02  # of a drift, about 1°: real fibres leave the wall a little


class Tilt(NamedTuple):
    """Drifts along i and j for each mm across the slices. The true one may lie as far as `doubt` from `drift`."""

    drift: np.ndarray = np.zeros(2)
    doubt: np.ndarray = np.zeros(2)


def confirmed_tilt(suggested: np.ndarray, shown: np.ndarray, error: float) -> Tilt:
    """As much of the drift that the centres `suggested` as the fibres confirm. Theirs is `shown` ± `error`."""
    size = float(np.hypot(*suggested))
    along = shown @ suggested / max(size, 1e-9)
    may_be_none, may_be_whole = along < 2 * error, along > size - 2 * error
    drift = suggested * (0 if may_be_none else 1 if may_be_whole else along / size)
    if np.hypot(*(shown - drift)) > 3 * error:  # shifted breath-holds can also hide a tilt
        return Tilt(drift, shown - drift)
    return Tilt(drift, suggested * (may_be_none and may_be_whole))


def drift_of_fibres(
    scan: Scan, rings: dict[int, Ring], outward: dict[int, np.ndarray], frame: np.ndarray
) -> tuple[np.ndarray, float]:
    """The drift at which the fibres lie best in the wall, and its standard error.

    Parameters
    ----------
    outward
        By slice: the wall's normals (voxels, 2) within it.
    frame
        As columns in scanner RAS: along i, along j, and the slices' normal.

    Notes
    -----
    A fibre e lies in the wall if e · outward = e_k (outward · drift + taper). Each slice has a taper of its own,
    and all fibres may turn out of the wall by one transverse angle.
    """
    stride, rows = 1 + sum(map(len, outward.values())) // SAMPLED_VOXELS, []
    for n, (k, ring) in enumerate(rings.items()):
        (i, j), (x, y) = np.array(ring.voxels)[:, ::stride], outward[k][::stride].T
        tensors = fit_voxels(scan.signals(k, i, j), scan.schemes[k]).tensor
        e_i, e_j, e_k = frame.T @ first_eigenvectors(tensors)
        tapers = np.outer(e_k, np.arange(len(rings)) == n)
        rows.append(np.column_stack([np.arctan2(y, x), e_i * x + e_j * y, e_k * x, e_k * y, e_j * x - e_i * y, tapers]))
    table = np.vstack(rows)
    table = table[np.isfinite(table).all(axis=1)]
    if len(table) < MIN_VOXELS:
        return np.zeros(2), np.inf
    sector, out_of_wall, design = table[:, 0] * SECTORS // (2 * np.pi), table[:, 1], table[:, 2:]
    # Voxels of blood or fat point anywhere, and count for little.
    weights = np.ones(len(table))
    for _ in range(3):
        misses = abs(out_of_wall - design @ np.linalg.lstsq(design * weights[:, None], out_of_wall * weights)[0])
        weights = 1 / np.hypot(1, misses / (3 * np.median(misses) + 1e-9))
    drifts = np.array(
        [
            np.linalg.lstsq(design * kept[:, None], out_of_wall * kept)[0][:2]
            for kept in weights * (sector != np.unique(sector)[:, None])
        ]
    )
    drift, variance = drifts.mean(axis=0), (len(drifts) - 1) * drifts.var(axis=0).mean()
    return drift, float(np.sqrt(variance + LEAST_ERROR**2 + FLATTENED**2 * drift @ drift))
