"""Maps of standard errors and intervals, and a table of regions."""

import numpy as np

from ..core.blocks import Block, Control, over_blocks
from ..core.notices import counted
from ..core.result import Result, empty_maps
from ..core.scan import Scan
from ..core.settings import BootstrapSettings
from ..tensor.voxels import measure_bundles
from .regions import Tallier, Tally, add_blocks, add_md_and_fa, tally_block
from .resampler import Resampler
from .summaries import MAPS, error_bars
from .support import obstacle
from .table import Rows


def resample_mask(
    scan: Scan, labels: np.ndarray, settings: BootstrapSettings, control: Control, more: Tallier | None = None
) -> tuple[Result, dict[int, Tally]]:
    """The maps, and each label's sums over the replicates."""
    recipe = settings.replicates, settings.seed, settings.estimator
    for_voxels = Resampler(scan, settings.method, *recipe)
    is_roi = settings.method == "roi"
    for_regions = Resampler(scan, "residual", *recipe) if is_roi and not obstacle(scan, "residual") else None
    names, inside = MAPS + ("pool",) * is_roi, labels > 0
    (stack,) = empty_maps(["stack"], (*scan.shape, len(names))).values()
    maps = dict(zip(names, np.moveaxis(stack, -1, 0), strict=True))

    def resample_block(block: Block) -> dict[int, Tally]:
        replicates = for_voxels(block, inside[:, :, block.k])
        # The bias of `roi` is not only noise's: it holds the neighbours' FA too.
        found, measures = error_bars(replicates.tensors, replicates.t, widen=not is_roi)
        stack[block.i, block.j, block.k, : len(MAPS)] = found.T
        if is_roi:
            maps["pool"][block.index] = replicates.pool
            own_fits = replicates._replace(tensors=replicates.tensors[:, :1].copy())
            replicates = for_regions(block, inside[:, :, block.k]) if for_regions else own_fits
            measures = measure_bundles(replicates.tensors)
        return tally_block(block, replicates, measures, more)

    regions = add_blocks(over_blocks(resample_block, labels, for_voxels.block_size, control))
    notices = []
    if failed := np.count_nonzero(np.isnan(maps["md_se"]) & inside):
        notices.append(
            f"Too few {'neighbours or ' * is_roi}samples were left for an error bar in {counted(int(failed), 'voxel')}, shown as NaN."
        )
    if is_roi:
        instead = (
            "use the residual bootstrap"
            if for_regions
            else "have no intervals, as the scan has no spare volume"
        )
        notices.append(f"The ROI bootstrap only shifts a region, so regions {instead}.")
    return Result(maps=maps, notices=tuple(notices)), regions


def bootstrap_maps(scan: Scan, labels: np.ndarray, settings: BootstrapSettings, control: Control) -> Result:
    """Error bars of MD and FA in each labelled voxel, and for each label as a whole."""
    voxels, regions = resample_mask(scan, labels, settings, control)
    rows = Rows(settings.replicates)
    for label, tally in regions.items():
        add_md_and_fa(rows, {"region": label}, tally)
    table, replicates = rows.finish()
    return Result(
        maps=voxels.maps,
        tables={"regions": table},
        replicates={"regions": replicates},
        notices=voxels.notices,
    )
