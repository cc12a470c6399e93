"""Step 1 of the method: posterior draws for a block of voxels, run on until each has converged."""

from typing import NamedTuple

import emcee
import numpy as np

from ..core.blocks import Control
from ..core.scheme import Scheme
from ..lanes.random import streams
from .backend import BlockBackend
from .chains import Posterior, steps_for, steps_to_add
from .diagnostics import diagnose, drift, has_converged
from .move import WALKERS, BlockMove, as_state, in_lanes
from .posterior import LOG_SIGMA, PARAMETERS, Target
from .proposal import clearance
from .start import start


class Effort(NamedTuple):
    """One attempt at a voxel's draws."""

    refits: int  # rounds of warm-up
    sweeps: int  # in each of them; an even number
    thinning: int  # sweeps from one draw to the next


LONE = Effort(refits=2, sweeps=4, thinning=2)  # with a proposal of one component
QUICK = Effort(4, 4, 3)  # this and the rest with a mixture
THOROUGH = (Effort(8, 6, 5), Effort(6, 20, 15), Effort(6, 40, 40), Effort(6, 80, 150))
EASY_ACCEPTANCE = 0.6  # below this, no draws are made with a lone component
MIN_CLEARANCE = 14.0  # below this, the posterior has a far tail that a short run would miss, unnoticed
MAX_DRIFT = 0.5  # in SDs: a warm-up that moves the walkers' mean by more is repeated
MAX_REPEATS = 10


def sample_posterior(
    signals: np.ndarray,
    scheme: Scheme,
    keys: np.ndarray,
    draws: int,
    seed: int,
    control: Control,
    scale: float | None = None,
    run_on: bool = False,
) -> Posterior:
    """Sample signals (volumes, voxels). `keys` choose the voxels' random streams; `scale` fixes the prior's.

    Each voxel gets ever greater efforts until one converges, and keeps the draws of its last. With `run_on`,
    which is for a single voxel, the chains then go on until they show their autocorrelation time.
    """
    block = _Block(Target(signals, scheme, rooted=True, scale=scale), streams(seed, 0, keys), draws, control)
    block.warm_up(LONE, block.pending)
    clear = clearance(block.move.lone, block.move.target.signals) > MIN_CLEARANCE
    block.draw(LONE, block.pending & clear & (block.move.acceptance > EASY_ACCEPTANCE))
    block.move.split(block.pending)
    for effort in (QUICK, *THOROUGH):
        chosen = block.pending & (clear | (effort is not QUICK))
        block.warm_up(effort, chosen)
        block.draw(effort, chosen)
    if run_on and block.backend.iteration:
        block.run(steps_to_add(block.steps, block.ess), store=True)
    return block.posterior()


class _Sampler(emcee.EnsembleSampler):
    """The move has its own random streams, so emcee need not copy its generator's state at every step."""

    random_state = None


class _Block:
    """emcee's sampler for a block, and which of its voxels have yet to converge."""

    def __init__(self, target: Target, random: np.ndarray, draws: int, control: Control) -> None:
        walkers, mixtures = start(target, random, WALKERS)
        self.steps, self.pending = steps_for(draws), np.isfinite(walkers[:, LOG_SIGMA, 0, 0])
        self.move = BlockMove(target, mixtures, random, control)
        self.backend = BlockBackend(len(walkers), self.steps)
        self.backend.chains[~self.pending] = np.nan
        self.ess, self.rhat = np.full((2, len(walkers), PARAMETERS), np.nan)
        self.sampler = _Sampler(
            *self.backend.shape, target, moves=self.move, backend=self.backend, vectorize=True
        )
        self.state = as_state(walkers, target.by_voxel(walkers))

    def warm_up(self, effort: Effort, chosen: np.ndarray) -> None:
        """Refit the chosen voxels' proposals until their walkers have settled, far from the start if need be."""
        drifting = np.flatnonzero(chosen)
        for _ in range(MAX_REPEATS):
            if not len(drifting):
                return
            before = in_lanes(self.state)[0][drifting]
            self.move.choose(drifting, effort.sweeps, warming_up=True)
            self.run(effort.refits, store=False)
            drifting = drifting[drift(before, in_lanes(self.state)[0][drifting]) > MAX_DRIFT]

    def draw(self, effort: Effort, chosen: np.ndarray) -> None:
        """Replace the chosen voxels' draws and diagnostics, with their proposals frozen."""
        if chosen.any():
            voxels = np.flatnonzero(chosen)
            self.move.choose(voxels, effort.thinning, warming_up=False)
            self.backend.begin_again(voxels)
            self.run(self.steps, store=True)
            self.ess[voxels], self.rhat[voxels] = diagnose(self.backend.chains, voxels)
            self.pending &= ~has_converged(self.ess, self.rhat)

    def run(self, steps: int, store: bool) -> None:
        # emcee's check of the walkers wants more of them than parameters, which holds only voxel by voxel.
        self.state = self.sampler.run_mcmc(self.state, steps, store=store, skip_initial_state_check=True)

    def posterior(self) -> Posterior:
        chains = self.backend.chains
        acceptance = self.backend.accepted.T / chains.shape[1]
        return Posterior(chains, self.ess, self.rhat, self.move.target.scale, acceptance)
