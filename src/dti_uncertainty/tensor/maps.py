"""Maps of the tensor and its measures."""

import numpy as np

from ..core.blocks import Block, Control, over_blocks
from ..core.notices import counted
from ..core.result import Result, empty_maps
from ..core.scan import Scan
from ..core.settings import FitSettings
from .voxels import fit_voxels, md_and_fa

BLOCK_SAMPLES = 2**18


def fit_maps(scan: Scan, labels: np.ndarray, settings: FitSettings, control: Control) -> Result:
    """`md`, `fa` and `tensor` in the labelled voxels."""
    maps = empty_maps(["md", "fa"], scan.shape) | empty_maps(["tensor"], (*scan.shape, 6))

    def fit_block(block: Block) -> np.ndarray:
        scheme = scan.schemes[block.k]
        fit = fit_voxels(scan.signals(block.k, block.i, block.j), scheme, settings.estimator == "wls")
        maps["tensor"][block.index] = fit.tensor.T
        maps["md"][block.index], maps["fa"][block.index] = md_and_fa(fit.tensor)
        return np.array([(fit.samples < len(scheme)).sum(), np.isnan(fit.s0).sum()])

    incomplete, unfitted = np.sum(
        [*over_blocks(fit_block, labels, BLOCK_SAMPLES // scan.data.shape[3], control)], axis=0
    )
    notices = []
    if incomplete:
        notices.append(
            f"Samples that are zero, negative or not finite were left out in {counted(incomplete, 'voxel')}."
        )
    if unfitted:
        notices.append(
            f"Too few samples were left for a tensor in {counted(unfitted, 'voxel')}, shown as NaN."
        )
    return Result(maps=maps, notices=tuple(notices))
