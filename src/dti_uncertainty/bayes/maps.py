"""Maps of the ADC bias and its intervals."""

import numpy as np

from ..core.blocks import Block, Control, over_blocks
from ..core.errors import InputError
from ..core.notices import counted, ranked
from ..core.result import Result, empty_maps
from ..core.scan import Scan
from ..core.scheme import UNKNOWNS, Scheme
from ..tensor.voxels import fit_voxels
from .predict import predict_draws
from .protocol import Protocol
from .sampler import Posterior, sample_posterior
from .settings import BiasSettings
from .summaries import summarise

MAPS = (
    "systematic_bias", "systematic_bias_sd", "systematic_bias_low", "systematic_bias_high",
    "bias", "bias_low", "bias_high", "noise_scatter", "p_exceeds", "ess", "rhat",
)  # fmt: skip
BLOCK_DRAWS = 2**18  # a block's voxels × draws
PERFUSED_B = 100  # s/mm²
LEAST_NOISE = 4e-4  # of the signal
MAX_KEPT_BYTES = 300 * 2**20


def require_residuals(scan: Scan) -> None:
    """Refuse a scan from which the noise cannot be estimated."""
    if (volumes := min(map(len, scan.schemes))) <= UNKNOWNS:
        raise InputError(
            f"{scan.name}: {volumes} volumes leave no residual, so the noise cannot be estimated. "
            "The ADC bias needs 8 or more."
        )


def keys_of(scan: Scan, block: Block) -> np.ndarray:
    """Each voxel's own random stream, so that its draws do not depend on the mask."""
    return np.ravel_multi_index(block.index, scan.shape)


def _with_least_noise(signals: np.ndarray, scheme: Scheme) -> np.ndarray:
    """A noise-free phantom's posterior is narrower than float32 resolves, so it gets a trace of noise."""
    fit = fit_voxels(signals, scheme, constrained=False)
    pattern = np.random.default_rng(0).standard_normal((len(scheme), 1), np.float32)
    return np.where(fit.noise < LEAST_NOISE * fit.s0 / 4, signals * (1 + LEAST_NOISE * pattern), signals)


def posterior_of(scan: Scan, block: Block, settings: BiasSettings, control: Control) -> Posterior:
    signals, scheme = scan.signals(block.k, block.i, block.j), scan.schemes[block.k]
    signals = _with_least_noise(signals, scheme)
    return sample_posterior(signals, scheme, keys_of(scan, block), settings.draws, settings.seed, control)


class _KeptPosteriors:
    """The last run's posteriors, as far as memory allows, in the caller's `Control.memory`."""

    def __init__(self, scan: Scan, settings: BiasSettings, control: Control) -> None:
        self.sample = lambda block: posterior_of(scan, block, settings, control)
        self.recipe = scan.usable.tobytes(), settings.draws, settings.seed
        memory = {} if control.memory is None else control.memory
        self.earlier = memory["posteriors"] if memory.get("data") is scan.data else {}
        self.kept: dict[tuple, Posterior] = {}
        self.room = 0 if control.memory is None else MAX_KEPT_BYTES
        memory.update(data=scan.data, posteriors=self.kept)

    def __call__(self, block: Block) -> Posterior:
        key = self.recipe, block.k, block.i.tobytes(), block.j.tobytes()
        posterior = self.earlier.pop(key, None)
        if posterior is None:
            posterior = self.sample(block)
            # Give up an earlier block for each new one, so that the two runs never hold twice the limit.
            for stale in list(self.earlier)[-1:] if self.room > 0 else ():
                self.earlier.pop(stale, None)
        if self.room > 0:
            self.room -= posterior.chains.nbytes
            self.kept[key] = posterior
        return posterior


def bias_maps(
    scan: Scan,
    labels: np.ndarray,
    protocols: tuple[Protocol, Protocol],
    settings: BiasSettings,
    control: Control,
) -> Result:
    """Posterior medians and 95% intervals in each labelled voxel; NaN where the chains did not converge."""
    maps, posteriors = empty_maps(MAPS, scan.shape), _KeptPosteriors(scan, settings, control)
    control.preview(maps)

    def sample_block(block: Block) -> None:
        posterior = posteriors(block)
        draws = predict_draws(posterior.chains, *protocols, keys_of(scan, block), settings.seed)
        converged = posterior.converged
        for name, values in summarise(*draws, settings.tolerance).items():
            maps[name][block.index] = np.where(converged, values, np.nan)
        maps["ess"][block.index] = posterior.ess.min(axis=1)
        maps["rhat"][block.index] = posterior.rhat.max(axis=1)

    # Protocols of many images take longer to simulate than the posterior to sample.
    effort = max(1, sum(protocol.averages.sum() for protocol in protocols) // 48)
    for _ in over_blocks(sample_block, labels, max(1, BLOCK_DRAWS // settings.draws // effort), control):
        pass
    inside = labels > 0
    unsampled = int(np.isnan(maps["ess"][inside]).sum())
    failed = int(np.isnan(maps["systematic_bias"][inside]).sum()) - unsampled
    notices = []
    if len(np.unique(scan.schemes[0].shells[scan.schemes[0].bvals < PERFUSED_B])) > 2:
        notices.append(
            f"Several b-values below {PERFUSED_B} were fitted. To leave out perfusion, raise the lowest fitted b (--b-min)."
        )
    if unsampled:
        notices.append(
            f"Too few samples were left for a posterior in {counted(unsampled, 'voxel')}, shown as NaN."
        )
    if failed:
        notices.append(
            f"The chains did not converge in {counted(failed, 'voxel')} of {inside.sum():,}, shown as NaN."
        )
    return Result(maps=maps, notices=ranked(notices))
