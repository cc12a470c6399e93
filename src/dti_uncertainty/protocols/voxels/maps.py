"""Maps of the ADC bias and its intervals."""

import time
from dataclasses import replace

import numpy as np

from ...bayes.chains import Posterior, steps_for
from ...bayes.move import WALKERS
from ...bayes.posterior import PARAMETERS
from ...bayes.reference import stock_posterior
from ...bayes.sampler import sample_posterior
from ...core.blocks import Block, Control, over_blocks
from ...core.notices import Notice, Rank, counted
from ...core.result import Result, empty_maps
from ...core.scan import Scan
from ...tensor.voxels import fit_voxels
from ..accounts import in_sigma
from ..memory import kept
from ..protocol import Protocol
from ..settings import BiasSettings
from .kept import Finished, FinishedVoxels, KeptPosteriors
from .predict import predict_draws
from .summaries import count_beyond, share_beyond, summarise

MAPS = (
    "systematic_bias", "systematic_bias_sd", "systematic_bias_low", "systematic_bias_high",
    "bias", "bias_low", "bias_high", "noise_scatter", "p_exceeds", "ess", "rhat",
)  # fmt: skip
_FINISHED_MAPS = tuple(name for name in MAPS if name != "p_exceeds")  # these do not depend on the tolerance
# A block's voxels × draws. Small blocks show the first values sooner, and large ones spend less time in Python.
# Beyond 32 MB of draws, the allocator would fetch fresh memory for every block.
BLOCK_DRAWS = 250_000, 900_000
BLOCKS = 20  # into which a mask is cut, within those bounds
LEAST_NOISE = 4e-4  # of the signal
TIMED_VOXELS = 3
_UNITS = (("days", 86_400), ("hours", 3600), ("minutes", 60))


def keys_of(scan: Scan, block: Block) -> np.ndarray:
    """Each voxel's own random stream, so that its draws do not depend on the mask."""
    return np.ravel_multi_index(block.index, scan.shape)


def signals_of(scan: Scan, block: Block) -> np.ndarray:
    """A noise-free phantom's posterior is narrower than float32 resolves, so it gets a trace of noise."""
    signals, scheme = scan.signals(block.k, block.i, block.j), scan.schemes[block.k]
    fit = fit_voxels(signals, scheme, constrained=False)
    pattern = np.random.default_rng(0).standard_normal((len(scheme), 1), np.float32)
    return np.where(fit.noise < LEAST_NOISE * fit.s0 / 4, signals * (1 + LEAST_NOISE * pattern), signals)


def posterior_of(
    scan: Scan, block: Block, settings: BiasSettings, control: Control, run_on: bool = False
) -> Posterior:
    scheme, sample = scan.schemes[block.k], stock_posterior if settings.is_stock else sample_posterior
    signals, keys = signals_of(scan, block), keys_of(scan, block)
    return sample(signals, scheme, keys, settings.draws, settings.seed, control, run_on=run_on)


def bias_maps(
    scan: Scan,
    labels: np.ndarray,
    protocols: tuple[Protocol, Protocol],
    settings: BiasSettings,
    control: Control,
) -> Result:
    """Posterior medians and 95% intervals in each labelled voxel; NaN where the chains did not converge."""
    reference, candidate = (in_sigma(protocol, scan, settings) for protocol in protocols)
    protocols = reference, candidate
    maps, inside = empty_maps(MAPS, scan.shape, control), np.nonzero(labels)
    draws, keys = steps_for(settings.draws) * WALKERS, np.ravel_multi_index(inside, scan.shape)
    sampling = settings.sampler, draws, settings.seed
    posteriors = kept(control, "posteriors", scan, sampling, lambda: KeptPosteriors(4 * PARAMETERS * draws))
    predicting = sampling, *(protocol.digest for protocol in protocols)
    finished = kept(control, "finished voxels", scan, predicting, FinishedVoxels)

    def show(voxels: Finished) -> None:
        index = np.unravel_index(voxels.keys, scan.shape)
        for name, values in zip(_FINISHED_MAPS, voxels.values.T, strict=True):
            maps[name][index] = values
        exceeding = share_beyond(voxels.counts, draws, settings.tolerance)
        maps["p_exceeds"][index] = np.where(np.isnan(maps["systematic_bias"][index]), np.nan, exceeding)

    def finish(block: Block) -> None:
        def sample(chosen: np.ndarray | slice) -> Posterior:
            return posterior_of(
                scan, Block.of_voxels(block.i[chosen], block.j[chosen], block.k), settings, control
            )

        block_keys = keys_of(scan, block)
        posterior = sample(slice(None)) if control.memory is None else posteriors.get(block_keys, sample)
        voxels = _predict(posterior, protocols, block_keys, settings.seed)
        finished.add(voxels)
        show(voxels)

    left = labels.copy(order="F")
    if earlier := finished.among(keys):
        show(earlier)
        left[np.unravel_index(earlier.keys, scan.shape)] = 0
    posteriors.make_room_for(keys)
    control.preview(maps)
    if settings.is_stock:
        _announce_time(scan, left, settings, control)
        # emcee's own moves hold the interpreter, so more threads would only wait for each other.
        size, control = 1, replace(control, threads=1)
    else:
        # Protocols of many images take longer to simulate than the posterior to sample.
        effort = max(1, sum(protocol.averages.sum() for protocol in protocols) // 48)
        block_draws = int(np.clip(np.count_nonzero(left) * settings.draws // BLOCKS, *BLOCK_DRAWS))
        size = max(1, block_draws // settings.draws // effort)
    for _ in over_blocks(finish, left, size, control):
        pass
    return Result(maps=maps, notices=_notices(maps["ess"][inside], maps["systematic_bias"][inside]))


def _predict(
    posterior: Posterior, protocols: tuple[Protocol, Protocol], keys: np.ndarray, seed: int
) -> Finished:
    systematic, noisy = predict_draws(posterior.chains, *protocols, keys, seed)
    converged = posterior.converged
    found = {
        name: np.where(converged, values, np.nan) for name, values in summarise(systematic, noisy).items()
    }
    found |= {"ess": posterior.ess.min(axis=1), "rhat": posterior.rhat.max(axis=1)}
    values = np.array([found[name] for name in _FINISHED_MAPS], np.float32).T
    return Finished(keys, values, count_beyond(systematic))


def _announce_time(scan: Scan, labels: np.ndarray, settings: BiasSettings, control: Control) -> None:
    """From the time that a few voxels take, spread through the mask."""
    places = np.argwhere(labels)
    if len(places) <= TIMED_VOXELS:
        return
    times = []
    for i, j, k in places[np.linspace(0, len(places) - 1, TIMED_VOXELS + 2).astype(int)[1:-1]]:
        began = time.perf_counter()
        posterior_of(scan, Block.of_voxels([i], [j], k), settings, control)
        times.append(time.perf_counter() - began)
    seconds = len(places) * float(np.median(times))  # the first may have had to compile
    length, unit = next(
        ((seconds / size, unit) for unit, size in _UNITS if seconds > 2 * size), (seconds, "seconds")
    )
    control.announce(
        f"emcee's stock moves will take about {length:.0f} {unit} for {counted(len(places), 'voxel')}. "
        "The compiled sampler gives the same maps several hundred times as fast."
    )


def _notices(ess: np.ndarray, biases: np.ndarray) -> tuple[Notice, ...]:
    unsampled = int(np.isnan(ess).sum())
    failed = int(np.isnan(biases).sum()) - unsampled
    notices = []
    if unsampled:
        text = f"Too few samples were left for a posterior in {counted(unsampled, 'voxel')}, shown as NaN."
        notices.append(Notice("no-posterior", Rank.NOTE, text))
    if failed:
        text = f"The chains did not converge in {counted(failed, 'voxel')} of {len(ess):,}, shown as NaN."
        notices.append(Notice("not-converged", Rank.NOTE, text))
    return tuple(notices)
