"""The error of the frames' alignment, added to the replicates of a bootstrap of the noise."""

import numpy as np

from ..core.blocks import Block
from ..core.scan import Scan
from ..lanes import bundle


def add_alignment_error(tensors: np.ndarray, scan: Scan, block: Block, seed: int) -> None:
    """Misalign each replicate of `tensors` (bundles, 1 + replicates, 6, 16), alike in all voxels of a slice."""
    if scan.alignment_error is None:
        return
    changes = scan.alignment_error(scan, block)
    if not len(changes):
        return
    # Each slice was aligned by itself, so it has draws of its own.
    rng = np.random.default_rng([seed, 2, block.k])
    draws = rng.standard_normal((tensors.shape[1] - 1, len(changes)), np.float32)
    draws = (draws - draws.mean(axis=0)) / draws.std(axis=0)
    bundles = bundle(changes.reshape(-1, block.size), fill=0.0)
    for replicates, of_bundle in zip(tensors[:, 1:], bundles, strict=True):
        replicates += (draws @ of_bundle.reshape(len(changes), -1)).reshape(replicates.shape)
