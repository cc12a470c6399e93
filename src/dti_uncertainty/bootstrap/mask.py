"""Maps of standard errors and intervals, and a table of regions."""

from typing import Any, Protocol

import numpy as np

from ..core.blocks import Block, Control, over_blocks
from ..core.notices import Notice, Rank, counted
from ..core.result import Result, empty_maps
from ..core.scan import Scan
from ..noise.model import noise_of
from .map_metrics import POOL_SIZE
from .methods import BootstrapSettings, Method
from .regions import Tally, Terms, add_blocks, tally_block
from .resampler import Resampler
from .summaries import error_bars, map_names

MANY = 0.05  # of the voxels


class MoreMetrics(Protocol):
    """Further metrics of the replicate tensors, such as the heart's angles."""

    def fill_maps(self, block: Block, tensors: np.ndarray) -> None:
        """Given the voxels' own replicates (bundles, draws, 6, 16)."""

    def terms(self, block: Block, tensors: np.ndarray) -> Terms:
        """Given the regions' replicates."""


def resample_mask(
    scan: Scan,
    labels: np.ndarray,
    settings: BootstrapSettings,
    control: Control,
    more: MoreMetrics | None = None,
    by_slice: bool = False,
) -> tuple[Result, dict[Any, Tally]]:
    """The maps, and each label's sums over the replicates. With `by_slice`, their keys are (label, k)."""
    method, inside = settings.bootstrap, labels > 0
    for_voxels = Resampler.of(scan, method, settings)
    regional = method.for_noise(scan)
    for_regions = regional and Resampler.of(scan, regional, settings)
    names = map_names(scan.model) + [POOL_SIZE.name] * method.uses_neighbours
    (stack,) = empty_maps(["stack"], (*scan.shape, len(names)), control).values()
    maps = dict(zip(names, np.moveaxis(stack, -1, 0), strict=True))

    def resample_block(block: Block) -> dict[Any, Tally]:
        replicates = for_voxels(block, inside[:, :, block.k])
        # With neighbours, the replicates' mean holds their tissue too, and is no measure of noise's bias.
        found = error_bars(
            replicates.tensors,
            replicates.t,
            replicates.floor_biases,
            scan.model,
            widen=not method.uses_neighbours,
        )
        stack[block.i, block.j, block.k, : len(found)] = found.T
        if more:
            more.fill_maps(block, replicates.tensors)
        if method.uses_neighbours:
            maps[POOL_SIZE.name][block.index] = replicates.pool
            own_fits = replicates._replace(tensors=replicates.tensors[:, :1].copy())
            replicates = for_regions(block, inside[:, :, block.k]) if for_regions else own_fits
        tallies = tally_block(
            scan, block, replicates, more.terms(block, replicates.tensors) if more else None
        )
        return {(label, block.k) if by_slice else label: tally for label, tally in tallies.items()}

    regions = add_blocks(over_blocks(resample_block, labels, for_voxels.block_size, control))
    return Result(maps=maps, notices=voxel_notices(scan, labels, maps, method)), regions


def resample_regions(
    scan: Scan, labels: np.ndarray, settings: BootstrapSettings, control: Control
) -> dict[int, Tally]:
    """The same sums without the maps, by a bootstrap of the noise."""
    resampler = Resampler.of(scan, settings.bootstrap, settings)

    def resample_block(block: Block) -> dict[int, Tally]:
        return tally_block(scan, block, resampler(block, labels[:, :, block.k] > 0))

    return add_blocks(over_blocks(resample_block, labels, resampler.block_size, control))


def voxel_notices(
    scan: Scan, labels: np.ndarray, maps: dict[str, np.ndarray], method: Method
) -> tuple[Notice, ...]:
    """Why voxels lack error bars, and which method serves the regions."""
    notices, regional, inside = [], method.for_noise(scan), labels > 0
    lacking_bars = np.isnan(maps[f"{scan.model.measures[0]}_se"]) & inside
    hidden = sum(
        int(noise_of(scan).under_floor(k, *np.nonzero(lacking_bars[:, :, k])).sum())
        for k in np.flatnonzero(lacking_bars.any(axis=(0, 1))).tolist()
    )
    failed, total = int(lacking_bars.sum()) - hidden, int(inside.sum())
    if hidden:
        text = (
            f"The weighted signal is under the noise floor in {counted(hidden, 'voxel')} of {total:,}. "
            "Their diffusivity reads too low, and they have no error bars."
        )
        notices.append(
            Notice("voxels-under-floor", Rank.WARNING if hidden > MANY * total else Rank.NOTE, text)
        )
    if failed:
        lacking = "neighbours or samples" if method.uses_neighbours else "samples"
        text = f"Too few {lacking} were left for an error bar in {counted(failed, 'voxel')}, shown as NaN."
        notices.append(Notice("no-error-bar", Rank.NOTE, text))
    if regional is not method:
        instead = (
            f"use the {regional.title} bootstrap"
            if regional
            else "have no intervals, as the scan has no spare volume"
        )
        text = f"The {method.title} bootstrap only shifts a region, so regions {instead}."
        notices.append(Notice("regional-method", Rank.NOTE, text))
    return tuple(notices)
