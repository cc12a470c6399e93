"""How far the wall slopes across thick slices: by the heart's tilt, and by its taper.

The rings drift and widen from slice to slice if the wall slopes, but also if the slices come from separate
breath-holds. The fibres tell the two apart. They lie in the wall, so where it slopes they seem to leave a cylinder.
Slopes are in mm within the slice for each mm across the slices.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ..core.scan import Scan
from ..tensor.voxels import first_eigenvectors, fit_voxels
from .ring import Ring

SAMPLED_VOXELS, MIN_VOXELS = 3000, 60  # more tell little, and fewer leave under five to a sector
SECTORS = 12  # round the ring, each of which is left out in turn for a standard error
FLATTENED = 0.15  # the SD of the share of a slope that noise in the fibres hides; it was 0.2 at an SNR of 8
LEAST_ERROR = 0.02  # of a slope, about 1°: real fibres leave the wall a little
OTHER_SCANS = ndtri(np.linspace(0.005, 0.995, 100))  # evenly spread standard normals


class Slope(NamedTuple):
    """A drift along i and j, or a taper as a vector of one.

    The true one may lie as far as `doubt` from `value`, and `scatter` is the SD of `value` between scans.
    """

    value: np.ndarray
    doubt: np.ndarray
    scatter: np.ndarray


class Shown(NamedTuple):
    """A slope as the fibres show it, the standard error of each of its elements, and the noise's part of that."""

    value: np.ndarray
    error: float
    noise: float

    def confirm(self, suggested: np.ndarray) -> Slope:
        """As much of the slope that the rings `suggested` as the fibres confirm."""
        size = max(float(np.linalg.norm(suggested)), 1e-9)
        # This scan comes first, and then others, whose noise may tip the decision the other way.
        along = self.value @ suggested / size + self.noise * np.append(0, OTHER_SCANS)
        may_be_none, may_be_whole = along < 2 * self.error, along > size - 2 * self.error
        shares = np.select([may_be_none, may_be_whole], [0, 1], along / size)
        slope, scatter = suggested * shares[0], suggested * shares[1:].std()
        if np.linalg.norm(self.value - slope) > 3 * self.error:  # shifted breath-holds can also hide a slope
            return Slope(slope, self.value - slope, scatter)
        return Slope(slope, suggested * (may_be_none & may_be_whole)[0], scatter)


def slopes_of_fibres(
    scan: Scan, rings: dict[int, Ring], outward: dict[int, np.ndarray], frame: np.ndarray
) -> list[Shown]:
    """The drift, and then each ring's taper, at which the fibres lie best in the wall.

    Parameters
    ----------
    outward
        By slice: the wall's normals (voxels, 2) within it.
    frame
        As columns in scanner RAS: along i, along j, and the slices' normal.

    Notes
    -----
    A fibre e lies in the wall if e · outward = e_k (outward · drift + taper). All fibres may also
    turn out of the wall by one transverse angle.
    """
    stride, rows = 1 + sum(map(len, outward.values())) // SAMPLED_VOXELS, []
    for n, (k, ring) in enumerate(rings.items()):
        (i, j), (x, y) = np.array(ring.voxels)[:, ::stride], outward[k][::stride].T
        tensors = fit_voxels(scan.signals(k, i, j), scan.schemes[k]).tensor
        e_i, e_j, e_k = frame.T @ first_eigenvectors(tensors)
        tapers = np.outer(e_k, np.arange(len(rings)) == n)
        rows.append(
            np.column_stack(
                [np.arctan2(y, x), e_i * x + e_j * y, e_k * x, e_k * y, e_j * x - e_i * y, tapers]
            )
        )
    table = np.vstack(rows)
    table = table[np.isfinite(table).all(axis=1)]
    parts = [[0, 1], *([3 + n] for n in range(len(rings)))]
    if len(table) < MIN_VOXELS:
        return [Shown(np.zeros(len(part)), np.inf, 0.0) for part in parts]
    sector, out_of_wall, design = table[:, 0] * SECTORS // (2 * np.pi), table[:, 1], table[:, 2:]
    # Voxels of blood or fat point anywhere, and count for little.
    weights = np.ones(len(table))
    for _ in range(3):
        misses = abs(
            out_of_wall - design @ np.linalg.lstsq(design * weights[:, None], out_of_wall * weights)[0]
        )
        weights = 1 / np.hypot(1, misses / (3 * np.median(misses) + 1e-9))
    fits = np.array(
        [
            np.linalg.lstsq(design * kept[:, None], out_of_wall * kept)[0]
            for kept in weights * (sector != np.unique(sector)[:, None])
        ]
    )
    slopes, noises = fits.mean(axis=0), np.sqrt((len(fits) - 1) * fits.var(axis=0))
    errors = np.sqrt(noises**2 + LEAST_ERROR**2 + (FLATTENED * slopes) ** 2)
    return [Shown(slopes[part], errors[part].max(), noises[part].max()) for part in parts]
