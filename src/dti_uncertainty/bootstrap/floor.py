"""The bias that another noise floor than one coil's gives one voxel. A bootstrap cannot see it, so intervals are stretched by it."""

import numpy as np

from ..core.blocks import Block
from ..core.scan import Scan
from ..lanes import bundle, unbundle
from ..noise.floor import Floor, height_at
from ..tensor.estimators import Estimator
from ..tensor.foreground import noise_level
from ..tensor.measures import MEASURES
from ..tensor.voxels import fit_bundles, measure_bundles

LEAST_KEPT = 0.3  # of a sample's square, since noise can take a sample under the floor


def floor_biases(scan: Scan, floor: Floor, block: Block, estimator: Estimator) -> np.ndarray:
    """(measures, voxels) in the kernels' unit: each fitted value, less that with the floor brought to one coil's."""
    scheme = scan.schemes[block.k]
    if floor.height == 1:
        return np.zeros((len(MEASURES), block.size), np.float32)
    signals, levels = scan.signals(block.k, block.i, block.j), scheme.noise_levels
    power = (height_at(floor.height + floor.doubt, levels) - 1) * (levels * noise_level(scan)) ** 2
    with np.errstate(divide="ignore", invalid="ignore"):
        lowered = signals * np.sqrt(np.maximum(1 - power[:, None] / signals**2, LEAST_KEPT))
    fits = [
        fit_bundles(bundle(samples, fill=1.0), scheme, estimator)[:, :6] for samples in (signals, lowered)
    ]
    fitted, corrected = unbundle(measure_bundles(np.stack(fits, axis=1)), block.size)
    return np.nan_to_num(fitted - corrected)
