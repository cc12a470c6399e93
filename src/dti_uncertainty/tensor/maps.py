"""Maps of the tensor and its measures."""

import numpy as np

from ..core.blocks import Block, Control, in_threads, over_blocks
from ..core.notices import Notice, Rank, counted
from ..core.result import Result, empty_maps
from ..core.scan import Scan
from ..core.scheme import UNIT
from ..core.signal_models import TENSOR
from .estimators import Estimator, FitSettings
from .measures import ADC, EIGENVALUES, reported
from .voxels import eigenvalues_of, fit_voxels, measures_of

BLOCK_SAMPLES = 2**18


def _draw_lines(
    scan: Scan, labels: np.ndarray, estimator: Estimator, adc: np.ndarray, control: Control
) -> np.ndarray:
    """Fill in the ADC wherever no sample is missing, and return the voxels that are left for the kernel.

    The line's weights are fixed, so its slope is a weighted sum of whole images. That is five times as quick.
    """
    left = np.zeros(scan.shape, bool, order="F")

    def draw(k: int) -> None:
        scheme, inside = scan.schemes[k], labels[:, :, k].T > 0
        roots = estimator.weights(scheme)[1]
        weights = UNIT * np.linalg.pinv(scheme.design * roots[:, None], 1e-9)[0] * roots
        with np.errstate(all="ignore"):
            slopes = np.einsum("n,nji->ji", np.float32(weights), np.log(scan.frames(k).swapaxes(1, 2)))
        is_whole = np.isfinite(slopes)
        np.copyto(adc[:, :, k].T, slopes.clip(0), where=inside & is_whole)
        left[:, :, k] = (inside & ~is_whole).T

    list(in_threads(draw, np.flatnonzero(labels.any(axis=(0, 1))).tolist(), control))
    return left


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

    if scan.model.is_scanners_line and with_measures:
        labels = _draw_lines(scan, labels, settings.fit, maps[ADC.name], control)
    incomplete, unfitted = np.sum(
        [np.zeros(2, int), *over_blocks(fit_block, labels, BLOCK_SAMPLES // scan.data.shape[3], control)],
        axis=0,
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
