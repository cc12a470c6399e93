"""The noise as pairs of voxels show it, for a scan whose voxels have too few residuals of their own.

With three b-values a voxel has one residual, and perfusion's bend lies in it too. Nearby voxels share their bend and
their frames' gains, but not their noise, so the difference of their residuals is noise alone.
"""

import numpy as np

from ..core.scan import Scan

APART = 4  # voxels; filters correlate the noise over three
MEDIAN_SQUARE = 0.455  # of a standard normal


def pair_variances(scan: Scan, k: int, inside: np.ndarray) -> tuple[np.ndarray, float]:
    """(2, spare, X, Y): estimates of σ² from each voxel and the one `APART` further along i, or along j.

    Each has one degree of freedom. They are NaN unless both voxels are `inside` and have every sample.
    They come with the unit of σ, without which their squares could leave float32's range.
    """
    scheme = scan.schemes[k]
    contrasts = np.linalg.qr(scheme.columns, "complete")[0][:, len(scheme) - scheme.spare :].T
    frames = scan.frames(k).swapaxes(1, 2)  # in the order of their memory
    frames = np.where(inside.T & (frames > 0) & (frames < np.inf), frames, np.float32(np.nan))
    unit = np.fmax.reduce(frames, axis=None)
    frames /= unit
    found = np.full((2, scheme.spare, *frames.shape[1:]), np.nan, np.float32)
    # einsum, since BLAS would start threads of its own beside ours.
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        residuals = np.einsum("cn,nji->cji", contrasts.astype(np.float32), np.log(frames))
        spreads = np.einsum(
            "cn,nji->cji", np.float32((contrasts * scheme.noise_levels) ** 2), 1 / (frames * frames)
        )
        for axis, (near, far) in enumerate(
            [(np.s_[:, :, :-APART], np.s_[:, :, APART:]), (np.s_[:, :-APART], np.s_[:, APART:])]
        ):
            found[axis][near] = (residuals[near] - residuals[far]) ** 2 / (spreads[near] + spreads[far])
    return found.swapaxes(2, 3), float(unit)
