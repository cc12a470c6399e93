"""The robust estimator's outliers become missing samples, so every fit, bootstrap and sampler goes on as usual."""

from dataclasses import replace

import numpy as np

from ..core.blocks import Block, over_blocks
from ..core.notices import Notice, Rank
from ..core.scan import Scan
from ..noise.model import noise_of
from ..tensor.estimators import FitSettings
from ..tensor.foreground import foreground_of_slice, has_noise
from ..tensor.outliers import OUTLIERS, find_outliers
from ..tensor.voxels import BLOCK_SAMPLES
from .step import Outcome, Request, Step

SUGGESTION = Notice(
    "outliers",
    Rank.NOTE,
    "A few samples lie far from the fit in many voxels, as a spike or a dropout leaves them. They move the values and "
    "widen the error bars. --estimator robust leaves them out.",
)


def _without_outliers(scan: Scan, request: Request) -> tuple[Scan, np.ndarray]:
    """In all tissue, so that no voxel's fit depends on the mask. Also each voxel's number of them."""
    sigma, data, counts = (
        noise_of(scan).core_level,
        scan.data.copy(order="F"),
        np.zeros(scan.shape, np.float32, order="F"),
    )

    def leave_out(block: Block) -> None:
        flags = find_outliers(scan.signals(block.k, block.i, block.j), scan.schemes[block.k], sigma)
        frames, voxels = np.divmod(np.flatnonzero(flags), block.size)
        data[block.i[voxels], block.j[voxels], block.k, np.flatnonzero(scan.usable[block.k])[frames]] = np.nan
        counts[block.index] = np.bincount(voxels, minlength=block.size)

    if sigma and has_noise(scan):
        tissue = np.stack([foreground_of_slice(scan, k).T for k in range(scan.shape[2])]).T
        list(over_blocks(leave_out, tissue, BLOCK_SAMPLES // scan.data.shape[3], request.control))
    return replace(scan, data=data), counts


def _apply(scan: Scan, request: Request) -> Outcome:
    if not (isinstance(request.settings, FitSettings) and request.settings.fit.drops_outliers):
        return Outcome(scan)
    kept, counts = scan.derived("without outliers", lambda: _without_outliers(scan, request))
    return Outcome(kept, maps={OUTLIERS.name: np.where(request.analysed(scan), counts, np.float32(np.nan))})


def _check(scan: Scan, request: Request) -> list[Notice]:
    could_help = isinstance(request.settings, FitSettings) and not request.settings.fit.drops_outliers
    return [SUGGESTION] if could_help and has_noise(scan) and noise_of(scan).has_outliers else []


ROBUST_FIT = Step("outliers", _apply, _check)
