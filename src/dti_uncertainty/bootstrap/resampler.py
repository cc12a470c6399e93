"""Replicate tensors for blocks of a scan, by any method."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..core.blocks import Block
from ..core.scan import Scan
from ..core.scheme import UNKNOWNS, Scheme
from ..lanes import WIDTH, bundle
from . import noise, roi
from .support import degrees_of_freedom, require
from .table import t_factor

# A block's voxels × replicates × cost: under 0.1 s even where every replicate needs the constraint.
BLOCK_WORK = 76_000_000


class Replicates(NamedTuple):
    tensors: np.ndarray  # (bundles, 1 + replicates, 6, 16) in 10⁻³ mm²/s, the fit first
    pool: np.ndarray  # each voxel's neighbours with itself (roi), or its samples
    freedom: np.ndarray  # (2, voxels): degrees of freedom of MD and of the shape; NaN with no error bar
    t: np.ndarray  # (2, voxels): how many standard errors reach the end of a 95% interval


@lru_cache(maxsize=2)
def balanced_uniforms(seed: int, replicates: int, volumes: int) -> np.ndarray:
    """(2, replicates, volumes). Each column covers 0–1 evenly, which removes most Monte Carlo error."""
    rng = np.random.default_rng([seed, 1])
    strata = rng.permuted(np.broadcast_to(np.arange(replicates), (2, volumes, replicates)), axis=-1)
    return ((strata + 0.999 * rng.random((2, volumes, 1))) / replicates).swapaxes(1, 2)


@lru_cache(maxsize=16)
def _prepare(
    scheme: Scheme, method: str, seed: int, replicates: int, volumes: int
) -> tuple[Any, np.ndarray, np.ndarray]:
    """The plan, and the degrees of freedom and t for every size of pool."""
    uniforms = balanced_uniforms(seed, replicates, volumes)[:, :, : len(scheme)]
    nominal = degrees_of_freedom(scheme, method)[:, None]
    if method == "roi":
        plan: Any = roi.plan(uniforms[0])
        freedom = nominal * (np.arange(roi.POOL + 1) - 1)
    else:
        plan = noise.plan(scheme, method, uniforms)
        freedom = np.minimum(nominal, np.arange(len(scheme) + 1) - UNKNOWNS)
    freedom = np.where(freedom > 0, freedom, np.nan)
    return plan, freedom, t_factor(freedom)


class Resampler:
    """Whole images are resampled: all voxels share one draw, so a click and a map agree exactly."""

    def __init__(
        self,
        scan: Scan,
        method: str,
        replicates: int,
        seed: int,
        estimator: str = "wls",
        constrained: bool = True,
    ) -> None:
        require(scan, method)
        self.scan, self.method = scan, method
        self.weighted, self.constrained = estimator == "wls", constrained
        self._recipe = method, seed, replicates, scan.data.shape[3]
        cost = (100 + scan.data.shape[3]) * (3 if method == "roi" else 1)
        self.block_size = WIDTH * max(1, BLOCK_WORK // (cost * replicates * WIDTH))

    def __call__(self, block: Block, allowed: np.ndarray) -> Replicates:
        """`allowed` marks the voxels of the block's slice that `roi` may draw from."""
        scheme = self.scan.schemes[block.k]
        plan, freedom, t = _prepare(scheme, *self._recipe)
        if self.method == "roi":
            tensors, pool = roi.replicate(self.scan, block, allowed, plan, self.weighted)
        else:
            signals = bundle(self.scan.signals(block.k, block.i, block.j), fill=1.0)
            tensors, samples = noise.replicate(signals, scheme, plan, self.weighted, self.constrained)
            pool = samples.ravel()[: block.size].astype(int)
        return Replicates(tensors, pool, freedom.take(pool, axis=1), t.take(pool, axis=1))
