"""Maps of standard errors and intervals, and a table of regions."""

import numpy as np

from ..core.blocks import Block, Control, over_blocks
from ..core.result import Result, counted, empty_maps
from ..core.scan import Scan
from ..core.scheme import UNIT
from ..core.settings import BootstrapSettings
from ..tensor.voxels import measure_bundles
from .regions import Tallier, Tally, add_blocks, add_md_and_fa, tally_block
from .resampler import Resampler
from .summaries import cone_of_uncertainty, moments
from .support import obstacle
from .table import Rows, interval

MAPS = ("md", "md_se", "md_low", "md_high", "fa", "fa_se", "fa_low", "fa_high", "fa_bias", "cone")


def resample_mask(
    scan: Scan, labels: np.ndarray, settings: BootstrapSettings, control: Control, more: Tallier | None = None
) -> tuple[Result, dict[int, Tally]]:
    """The maps, and each label's sums over the replicates."""
    recipe = settings.replicates, settings.seed, settings.estimator
    for_voxels = Resampler(scan, settings.method, *recipe)
    is_roi = settings.method == "roi"
    for_regions = Resampler(scan, "residual", *recipe) if is_roi and not obstacle(scan, "residual") else None
    maps, inside = empty_maps(MAPS + ("pool",) * is_roi, scan.shape), labels > 0

    def resample_block(block: Block) -> dict[int, Tally]:
        replicates = for_voxels(block, inside[:, :, block.k])
        measures = measure_bundles(replicates.tensors)
        estimates, biases, errors = moments(measures, block.size)
        known = 1 + 0 * replicates.t[0]
        found = {
            "fa_bias": biases[1] * known,
            "cone": cone_of_uncertainty(replicates.tensors, block.size) * known,
        }
        for m, (metric, unit) in enumerate((("md", UNIT), ("fa", 1.0))):
            estimate, se = estimates[m] * unit, errors[m] * unit * known
            low, high = interval(metric, estimate, replicates.t[m] * se)
            found |= {metric: estimate, f"{metric}_se": se, f"{metric}_low": low, f"{metric}_high": high}
        found["pool"] = replicates.pool
        for name, image in maps.items():
            image[block.index] = found[name]
        if is_roi:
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
