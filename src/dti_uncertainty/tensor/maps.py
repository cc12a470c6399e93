"""Maps of the tensor and its measures."""

import numpy as np

from ..core.blocks import Block, Control, over_blocks
from ..core.notices import Notice, Rank, counted
from ..core.result import Result, empty_maps
from ..core.scan import Scan
from ..core.signal_models import TENSOR
from .estimators import FitSettings
from .measures import EIGENVALUES, reported
from .voxels import eigenvalues_of, fit_voxels, measures_of

BLOCK_SAMPLES = 2**18


def fit_maps(
    scan: Scan, labels: np.ndarray, settings: FitSettings, control: Control, with_measures: bool = True
) -> Result:
    """The tensor, its eigenvalues and, unless the caller has them, its measures in the labelled voxels."""
    measures = reported(scan.model).values() if with_measures else ()
    has_shape = scan.model is TENSOR
    maps = empty_maps([metric.name for metric in (*measures, *EIGENVALUES * has_shape)], scan.shape, control)
    maps |= empty_maps(["tensor"] * has_shape, (*scan.shape, 6), control)

    def fit_block(block: Block) -> np.ndarray:
        scheme = scan.schemes[block.k]
        fit = fit_voxels(scan.signals(block.k, block.i, block.j), scheme, settings.fit)
        found = measures_of(fit.tensor, scan.model) if with_measures else {}
        if has_shape:
            found |= eigenvalues_of(fit.tensor) | {"tensor": fit.tensor.T}
        for name, values in found.items():
            maps[name][block.index] = values
        return np.array([(fit.samples < len(scheme)).sum(), np.isnan(fit.s0).sum()])

    incomplete, unfitted = np.sum(
        [*over_blocks(fit_block, labels, BLOCK_SAMPLES // scan.data.shape[3], control)], axis=0
    )
    notices = []
    if incomplete:
        kinds = (
            "zero, negative, not finite or outlying"
            if settings.fit.drops_outliers
            else "zero, negative or not finite"
        )
        text = f"Samples that are {kinds} were left out in {counted(incomplete, 'voxel')}."
        notices.append(Notice("missing-samples", Rank.ROUTINE, text))
    if unfitted:
        text = f"Too few samples were left for a fit in {counted(unfitted, 'voxel')}, shown as NaN."
        notices.append(Notice("no-tensor", Rank.NOTE, text))
    return Result(maps=maps, notices=tuple(notices))
