"""The same posterior under emcee's stock moves: slow, and the measure of the block sampler.

The moves are differential evolution (ter Braak, 2006). About 30 steps part independent draws at high SNR,
and hundreds near the noise floor.
"""

import emcee
import numpy as np

from ..core.blocks import Control
from ..core.errors import InputError
from ..core.scheme import UNKNOWNS, Scheme
from ..lanes import WIDTH
from ..lanes.random import streams
from .chains import Posterior, joined, steps_for, steps_to_add
from .diagnostics import diagnose, has_converged
from .move import GROUPS, WALKERS
from .posterior import PARAMETERS, Target, to_parameters
from .start import start

REFERENCE_WALKERS = 256
BURN_IN = 200  # steps
THINNINGS = (20, 80, 320)  # steps from one draw to the next, in each attempt at a voxel


def _stock_sampler(
    target: Target, stream: np.ndarray, walkers: int, random: np.random.RandomState
) -> tuple[emcee.EnsembleSampler, emcee.State]:
    """The first state is NaN where the voxel has too few samples."""
    coordinates = start(target, stream, walkers)[0][0]
    to_parameters(coordinates)
    first = emcee.State(
        coordinates.reshape(PARAMETERS, walkers).T.astype(float), random_state=random.get_state()
    )
    moves = [(emcee.moves.DEMove(), 0.8), (emcee.moves.DEMove(gamma0=0.25), 0.2)]
    return emcee.EnsembleSampler(walkers, PARAMETERS, target, moves=moves, vectorize=True), first


def reference_chain(signals: np.ndarray, scheme: Scheme, steps: int, seed: int) -> np.ndarray:
    """Every draw (steps, walkers, parameters) after a burn-in, for one voxel's signals (volumes)."""
    target = Target(np.asarray(signals)[:, None], scheme, rooted=False)
    sampler, first = _stock_sampler(
        target, streams(seed, 0, np.zeros(1)), REFERENCE_WALKERS, np.random.RandomState(seed)
    )
    if np.isnan(first.coords).any():
        raise InputError(
            f"This voxel's {np.count_nonzero(target.signals)} usable samples do not fix both a tensor and the noise. "
            f"That takes more than {UNKNOWNS}, in six well-spread directions."
        )
    with np.errstate(invalid="ignore"):  # a walker may start just outside the prior
        burnt_in = sampler.run_mcmc(first, max(BURN_IN, steps // 4), store=False)
        sampler.run_mcmc(burnt_in, steps)
    return sampler.get_chain()


def stock_posterior(
    signals: np.ndarray,
    scheme: Scheme,
    keys: np.ndarray,
    draws: int,
    seed: int,
    control: Control,
    run_on: bool = False,
) -> Posterior:
    """As `sample_posterior`, with a plain emcee sampler for each voxel in turn."""
    voxels = []
    for samples, key in zip(signals.T, keys, strict=True):
        voxel = _Voxel(Target(samples[:, None], scheme, rooted=False), key, seed, control)
        voxels.append(voxel.sample(steps_for(draws), run_on))
    return joined(voxels)


class _Voxel:
    """A stock sampler that thins ever more, until its draws have converged."""

    def __init__(self, target: Target, key: int, seed: int, control: Control) -> None:
        self.scale, self.control = target.scale, control
        self.sampler, self.state = _stock_sampler(
            target, streams(seed, 0, np.array([key])), WALKERS, np.random.RandomState([seed, key])
        )

    def sample(self, steps: int, run_on: bool) -> Posterior:
        if np.isnan(self.state.coords).any():
            shapes = (1, steps, PARAMETERS, GROUPS, WIDTH), (1, PARAMETERS), (1, WALKERS)
            chains, unknown, acceptance = (np.full(shape, np.nan, np.float32) for shape in shapes)
            return Posterior(chains, unknown, unknown, self.scale, acceptance)
        self._advance(BURN_IN, store=False)
        for thinning in THINNINGS:
            self.sampler.reset()
            self._draw(steps, thinning)
            ess, rhat = diagnose(self._chains(), np.arange(1))
            if has_converged(ess, rhat).all():
                break
        if run_on:
            self._draw(steps_to_add(steps, ess), thinning)
        return Posterior(self._chains(), ess, rhat, self.scale, self.sampler.acceptance_fraction[None])

    def _draw(self, steps: int, thinning: int) -> None:
        for _ in range(steps):
            self._advance(thinning, store=True)

    def _advance(self, steps: int, store: bool) -> None:
        """Only the last step is stored."""
        self.control.check()
        with np.errstate(invalid="ignore"):  # a walker may start just outside the prior
            self.state = self.sampler.run_mcmc(
                self.state, 1, thin_by=steps, store=store, skip_initial_state_check=True
            )

    def _chains(self) -> np.ndarray:
        chain = np.ascontiguousarray(self.sampler.get_chain().swapaxes(1, 2), np.float32)
        return chain.reshape(1, -1, PARAMETERS, GROUPS, WIDTH)
