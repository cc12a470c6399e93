"""Fitted voxels as maps of the tensor and its measures."""

import numpy as np

from ..core.blocks import Control, in_threads
from ..core.notices import Notice, Rank, counted
from ..core.result import Result, empty_maps
from ..core.scheme import UNIT
from ..core.signal_models import TENSOR
from ..tensor.measures import EIGENVALUES, reported
from ..tensor.voxels import eigenvalues_of
from .voxels import Voxels

AT_ONCE = 2**16  # voxels


def fit_maps(voxels: Voxels, control: Control, with_measures: bool = True) -> Result:
    """The tensor, its eigenvalues and, unless the caller has them, its measures."""
    shape, has_shape = voxels.scan.shape, voxels.scan.model is TENSOR
    measures = reported(voxels.scan.model) if with_measures else {}
    maps = empty_maps(
        [metric.name for metric in (*measures.values(), *EIGENVALUES * has_shape)], shape, control
    )
    maps |= empty_maps(["tensor"] * has_shape, (*shape, 6), control)

    def fill(start: int) -> None:
        some = slice(start, start + AT_ONCE)
        places = np.ravel_multi_index([axis[some] for axis in voxels.index], shape, order="F")
        found = {
            one.name: voxels.measures[some, m] * np.float32(one.to_file_unit) for m, one in measures.items()
        }
        if has_shape:
            tensors = voxels.tensors[some] * np.float32(UNIT)
            found |= eigenvalues_of(tensors.T) | {"tensor": tensors}
        for name, values in found.items():
            maps[name].reshape(-1, *values.shape[1:], order="F")[places] = values

    list(in_threads(fill, range(0, len(voxels.s0), AT_ONCE), control))
    return Result(maps=maps, notices=_notices(voxels))


def _notices(voxels: Voxels) -> tuple[Notice, ...]:
    notices = []
    if voxels.incomplete:
        is_robust = voxels.estimator.drops_outliers
        kinds = "zero, negative, not finite or outlying" if is_robust else "zero, negative or not finite"
        text = f"Samples that are {kinds} were left out in {counted(voxels.incomplete, 'voxel')}."
        notices.append(Notice("missing-samples", Rank.ROUTINE, text))
    if voxels.unfitted:
        text = f"Too few samples were left for a fit in {counted(voxels.unfitted, 'voxel')}, shown as NaN."
        notices.append(Notice("no-tensor", Rank.NOTE, text))
    return tuple(notices)
