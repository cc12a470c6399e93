"""One voxel's posterior, in the units that users read."""

from dataclasses import dataclass, field

import emcee
import numpy as np

from ...bayes.chains import steps_for
from ...bayes.move import WALKERS
from ...bayes.posterior import LOG_S0, LOG_SIGMA, PARAMETERS, Target, gather, tensor_of
from ...core.blocks import Block, Control
from ...core.errors import InputError
from ...core.points import Point
from ...core.scan import Scan, describe_shape
from ...core.scheme import UNIT, Scheme
from ...lanes import allocate, kernel, local, view
from ...tensor.algebra import store
from ...tensor.voxels import measures_of
from ..accounts import in_sigma
from ..protocol import Protocol
from ..settings import BiasSettings
from .maps import keys_of, posterior_of, signals_of
from .predict import predict_draws

ELEMENTS = ("xx", "yy", "zz", "xy", "xz", "yz")
PARAMETER_NAMES = ("log_sigma", "log_md", "across", "along", "shape_xy", "shape_xz", "shape_yz", "log_s0")


@dataclass(eq=False)
class VoxelPosterior(emcee.backends.Backend):
    """One voxel's chains as an emcee backend, and the draws behind that voxel of the maps.

    `get_chain`, `get_log_prob` and `get_autocorr_time` are emcee's own. The chain begins with the maps' draws,
    and goes on for long enough to show its autocorrelation time. Its parameters are `parameter_names`: the logs
    of σ and S0 relative to the voxel's largest signal, the log of MD in 10⁻³ mm²/s, and five numbers for D / MD.

    Attributes
    ----------
    draws
        (steps, walkers) of `systematic_bias`, `bias`, `md`, `fa`, `s0`, `sigma` and the tensor's `xx` to `yz`.
    ess, rhat, converged
        Of those draws, over all eight parameters.
    acceptance_fraction
        For each walker, the share of its proposals that were accepted.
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
    parameter_names = PARAMETER_NAMES

    def __post_init__(self) -> None:
        super().__init__()
        self.reset(WALKERS, PARAMETERS)

    @property
    def acceptance_fraction(self) -> np.ndarray:
        return self.accepted / self.iteration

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
) -> VoxelPosterior:
    i, j, k = voxel
    if not Point("", i, j, k).lies_in(scan.shape):
        raise InputError(
            f"Voxel {voxel} is outside the {describe_shape(scan.shape)} image. Indices start at 0."
        )
    block = Block.of_voxels([i], [j], k)
    posterior = posterior_of(scan, block, settings, control, run_on=True)
    if np.isnan(posterior.ess).all():
        raise InputError(f"Voxel {voxel} has too few positive samples for a posterior. Choose one in tissue.")
    of_maps = np.ascontiguousarray(posterior.chains[:, : steps_for(settings.draws)])
    reference, candidate = (in_sigma(protocol, scan, settings) for protocol in protocols)
    systematic, noisy = predict_draws(of_maps, reference, candidate, keys_of(scan, block), settings.seed)
    draws = {"systematic_bias": systematic, "bias": noisy, **_tissue_draws(of_maps[0], posterior.scale[0])}
    signals = signals_of(scan, block)
    found = VoxelPosterior(
        voxel,
        {name: values.reshape(-1, WALKERS) for name, values in draws.items()},
        float(posterior.ess.min()),
        float(posterior.rhat.max()),
        bool(posterior.converged[0]),
        signals[:, 0],
        scan.schemes[k],
    )
    chain = posterior.chains[0].reshape(-1, PARAMETERS, WALKERS).swapaxes(1, 2)
    log_probs = Target(signals, scan.schemes[k], rooted=False)(chain.reshape(-1, PARAMETERS))
    found.grow(len(chain), None)
    for walkers, log_prob in zip(chain, log_probs.reshape(-1, WALKERS), strict=True):
        found.save_step(emcee.State(walkers, log_prob), posterior.acceptance[0])
    return found


def _tissue_draws(chain: np.ndarray, scale: float) -> dict[str, np.ndarray]:
    tensors = allocate(len(chain), chain.shape[2], 6)
    _tensors_of(chain, tensors)
    elements = np.moveaxis(tensors, 2, 0).reshape(6, -1) * UNIT
    s0, sigma = scale * np.exp(chain[:, LOG_S0]), scale * np.exp(chain[:, LOG_SIGMA])
    return measures_of(elements) | {"s0": s0, "sigma": sigma} | dict(zip(ELEMENTS, elements, strict=True))


@kernel
def _tensors_of(chain: np.ndarray, out: np.ndarray) -> None:
    theta = local(PARAMETERS)
    for step in range(len(chain)):
        for group in range(chain.shape[2]):
            gather(view(chain)[step], group, theta)
            store(view(out)[step, group], tensor_of(theta, 1.0))
