"""One voxel's posterior, in the units that users read."""

from dataclasses import dataclass, field

import numpy as np

from ..core.blocks import Block, Control
from ..core.errors import InputError
from ..core.points import Point
from ..core.scan import Scan, describe_shape
from ..core.scheme import UNIT, Scheme
from ..lanes import WIDTH, allocate, kernel, local, view
from ..tensor.algebra import store
from ..tensor.voxels import measures_of
from .maps import keys_of, posterior_of
from .posterior import LOG_S0, LOG_SIGMA, PARAMETERS, gather, tensor_of
from .predict import predict_draws
from .protocol import Protocol
from .reference import reference_chain
from .settings import BiasSettings

ELEMENTS = ("xx", "yy", "zz", "xy", "xz", "yz")
STOCK_STEPS = 1500


@dataclass(frozen=True, eq=False)
class VoxelPosterior:
    """The draws behind one voxel of the maps.

    Attributes
    ----------
    draws
        (steps, walkers) of `systematic_bias`, `bias`, `md`, `fa`, `s0`, `sigma` and the tensor's `xx` to `yz`.
    ess, rhat, converged
        Of the block sampler, over all eight parameters.
    signals, scheme
        What was fitted.
    """

    voxel: tuple[int, int, int]
    draws: dict[str, np.ndarray] = field(repr=False)
    ess: float
    rhat: float
    converged: bool
    signals: np.ndarray = field(repr=False)
    scheme: Scheme = field(repr=False)

    def modelled_signals(self) -> np.ndarray:
        """(walkers, volumes): the noiseless signal under each walker's last draw."""
        tensors = np.stack([self.draws[name][-1] for name in ELEMENTS], axis=-1) / UNIT
        return self.draws["s0"][-1, :, None] * np.exp(tensors @ self.scheme.design[:, :6].T)


def voxel_posterior(
    scan: Scan,
    voxel: tuple[int, int, int],
    protocols: tuple[Protocol, Protocol],
    settings: BiasSettings,
    control: Control,
    stock: bool = False,
) -> VoxelPosterior:
    """The maps' own draws or, with `stock`, those of a long run of emcee's stock moves."""
    i, j, k = voxel
    if not Point("", i, j, k).lies_in(scan.shape):
        raise InputError(
            f"Voxel {voxel} is outside the {describe_shape(scan.shape)} image. Indices start at 0."
        )
    block = Block.of_voxels([i], [j], k)
    posterior, signals = posterior_of(scan, block, settings, control), scan.signals(k, block.i, block.j)[:, 0]
    if np.isnan(posterior.ess).all():
        raise InputError(f"Voxel {voxel} has too few positive samples for a posterior. Choose one in tissue.")
    chains = posterior.chains
    if stock:
        chain = reference_chain(signals, scan.schemes[k], STOCK_STEPS, settings.seed).swapaxes(1, 2)
        chains = np.ascontiguousarray(chain, np.float32).reshape(1, len(chain), PARAMETERS, -1, WIDTH)
    steps, scale = chains.shape[1], posterior.scale[0]
    tensors = allocate(steps, chains.shape[3], 6)
    _tensors_of(chains[0], tensors)
    elements = np.moveaxis(tensors, 2, 0).reshape(6, -1) * UNIT
    systematic, noisy = predict_draws(chains, *protocols, keys_of(scan, block), settings.seed)
    s0, sigma = scale * np.exp(chains[0, :, LOG_S0]), scale * np.exp(chains[0, :, LOG_SIGMA])
    draws = {"systematic_bias": systematic, "bias": noisy, **measures_of(elements), "s0": s0, "sigma": sigma}
    draws |= dict(zip(ELEMENTS, elements, strict=True))
    return VoxelPosterior(
        voxel,
        {name: values.reshape(steps, -1) for name, values in draws.items()},
        float(posterior.ess.min()),
        float(posterior.rhat.max()),
        bool(posterior.converged[0]),
        signals,
        scan.schemes[k],
    )


@kernel
def _tensors_of(chain: np.ndarray, out: np.ndarray) -> None:
    theta = local(PARAMETERS)
    for step in range(len(chain)):
        for group in range(chain.shape[2]):
            gather(view(chain)[step], group, theta)
            store(view(out)[step, group], tensor_of(theta, 1.0))
