"""Replicate tensors for blocks of a scan, by any method."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from ..core.blocks import Block
from ..core.errors import InputError
from ..core.scan import Scan
from ..core.scheme import Scheme
from ..lanes import WIDTH
from ..noise.model import noise_of
from ..tensor.estimators import WLS, Estimator
from . import borrowing, residuals, roi
from .alignment import add_alignment_error
from .floor import floor_biases
from .methods import RESIDUAL, BootstrapSettings, Method
from .residuals import Linear
from .table import t_factor

# A block's voxels × replicates × cost: about 0.1 s even where every replicate needs the constraint.
BLOCK_WORK = 76_000_000
MAX_PICKS = 5_000_000  # volumes × replicates


class Replicates(NamedTuple):
    tensors: np.ndarray  # (bundles, 1 + replicates, 6, 16) in 10⁻³ mm²/s, the fit first
    pool: np.ndarray  # each voxel's neighbours with itself (roi), or its samples
    freedom: np.ndarray  # (2, voxels): degrees of freedom of the size and the shape; NaN with no error bar
    t: (
        np.ndarray
    )  # (2, voxels): how many standard errors reach the end of a 95% interval; NaN under the floor too
    floor_biases: np.ndarray  # (measures, voxels)
    linear: Linear | None  # of a bootstrap of the noise
    own: "Replicates | None" = (
        None  # if these borrow their noise: those from the residuals, which regions add up
    )


@lru_cache(maxsize=2)
def balanced_uniforms(seed: int, replicates: int, volumes: int) -> np.ndarray:
    """(2, replicates, volumes). Each column covers 0–1 evenly, which removes most Monte Carlo error."""
    rng = np.random.default_rng([seed, 1])
    strata = rng.permuted(np.broadcast_to(np.arange(replicates), (2, volumes, replicates)), axis=-1)
    return ((strata + 0.999 * rng.random((2, volumes, 1))) / replicates).swapaxes(1, 2)


@lru_cache(maxsize=16)
def _prepare(
    scheme: Scheme, method: Method, seed: int, replicates: int, volumes: int
) -> tuple[Any, np.ndarray, np.ndarray]:
    """The plan, and the degrees of freedom and t for every size of pool."""
    plan = method.plan(scheme, balanced_uniforms(seed, replicates, volumes)[:, :, : len(scheme)])
    freedom = method.freedom(scheme)
    freedom = np.where(freedom > 0, freedom, np.nan)
    return plan, freedom, t_factor(freedom)


class Resampler:
    """Whole images are resampled: all voxels share one draw, so a click and a map agree exactly."""

    def __init__(
        self,
        scan: Scan,
        method: Method,
        replicates: int,
        seed: int,
        estimator: Estimator = WLS,
        constrained: bool = True,
    ) -> None:
        method.require(scan)
        self.scan, self.method, self.estimator, self.constrained = scan, method, estimator, constrained
        if (most := MAX_PICKS // scan.data.shape[3]) < replicates:
            raise InputError(
                f"A scan of {scan.data.shape[3]:,} volumes takes at most {most:,} replicates. Ask for fewer."
            )
        self.noise, self.floor = noise_of(scan), noise_of(scan).floor
        self.seed, self._recipe = seed, (method, seed, replicates, scan.data.shape[3])
        cost = 100 + scan.data.shape[3]
        self.block_size = WIDTH * max(1, BLOCK_WORK // (cost * replicates * WIDTH))

    @classmethod
    def of(cls, scan: Scan, method: Method, settings: BootstrapSettings) -> "Resampler":
        return cls(scan, method, settings.replicates, settings.seed, settings.fit)

    def __call__(self, block: Block, allowed: np.ndarray) -> Replicates:
        """`allowed` marks the voxels of the block's slice that may serve as neighbours."""
        plan, freedom, t = _prepare(self.scan.schemes[block.k], *self._recipe)
        linear = None
        if self.method.uses_neighbours:
            tensors, pool = roi.replicate(self.scan, block, allowed, plan, self.estimator)
        else:
            tensors, pool, linear = residuals.replicate(
                self.scan, block, plan, self.estimator, self.constrained
            )
            add_alignment_error(tensors, self.scan, block, self.seed)
        freedom, t, own = freedom.take(pool, axis=1), t.take(pool, axis=1), None
        biases = floor_biases(self.scan, self.floor, block, self.estimator)
        if linear and self.method is RESIDUAL and self.scan.schemes[block.k].borrows_noise:
            normals = ndtri(balanced_uniforms(*self._recipe[1:])[0]).astype(np.float32)
            borrowed, nearby, linear = borrowing.replicate(self.scan, block, linear, normals)
            own = Replicates(tensors, pool, freedom, t, biases, linear)
            tensors, freedom, t = borrowed, np.tile(nearby, (2, 1)), np.tile(t_factor(nearby), (2, 1))
        reach = np.where(self.noise.under_floor(block.k, block.i, block.j), np.nan, t)
        return Replicates(tensors, pool, freedom, reach, biases, linear, own)
