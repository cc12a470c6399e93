"""Step 1 of the method: posterior draws for a block of voxels, run on until each has converged."""

from dataclasses import dataclass

import emcee
import numpy as np

from ..core.blocks import Control
from ..core.scheme import Scheme
from ..lanes.random import streams
from .diagnostics import MAX_RHAT, MIN_ESS, diagnose
from .move import WALKERS, BlockMove, Effort, as_state
from .posterior import LOG_SIGMA, PARAMETERS, Target
from .start import start

PILOT = Effort(refits=3, sweeps=2, thinning=0)
EASY_ACCEPTANCE = 0.68  # in the pilot; below it, a voxel goes straight to the mixture
LONE = Effort(1, 4, 2)  # with one component
MIXED = (Effort(5, 4, 3), Effort(4, 10, 6), Effort(6, 20, 15), Effort(6, 40, 40))


@dataclass(frozen=True, eq=False)
class Posterior:
    """The draws of a block of voxels."""

    chains: np.ndarray  # (voxels, steps, parameters, groups, 16)
    ess: np.ndarray  # (voxels, parameters); NaN where there are too few samples
    rhat: np.ndarray
    scale: np.ndarray  # the signal to which S0 and σ are relative

    @property
    def converged(self) -> np.ndarray:
        return (self.ess.min(axis=1) >= MIN_ESS) & (self.rhat.max(axis=1) < MAX_RHAT)


def sample_posterior(
    signals: np.ndarray,
    scheme: Scheme,
    keys: np.ndarray,
    draws: int,
    seed: int,
    control: Control,
    scale: float | None = None,
) -> Posterior:
    """Sample signals (volumes, voxels). `keys` choose the voxels' random streams; `scale` fixes the prior's."""
    block = _Block(Target(signals, scheme, rooted=True, scale=scale), streams(seed, 0, keys), draws, control)
    block.attempt(block.pending, PILOT)
    block.attempt(block.pending & (block.move.acceptance > EASY_ACCEPTANCE), LONE)
    block.move.split(block.pending)
    for effort in MIXED:
        block.attempt(block.pending, effort)
    return block.posterior


class _Block:
    """emcee's sampler for a block, and which of its voxels have yet to converge."""

    def __init__(self, target: Target, random: np.ndarray, draws: int, control: Control) -> None:
        walkers, mixtures = start(target, random, WALKERS)
        self.control, self.pending = control, np.isfinite(walkers[:, LOG_SIGMA, 0, 0])
        self.move = BlockMove(target, mixtures, random, -(-draws // WALKERS))
        self.move.chains[~self.pending] = np.nan
        ess, rhat = np.full((2, len(walkers), PARAMETERS), np.nan)
        self.posterior = Posterior(self.move.chains, ess, rhat, target.scale)
        sampler = emcee.EnsembleSampler(WALKERS, ess.size, target, moves=self.move, vectorize=True)
        first = as_state(walkers, target.by_voxel(walkers))
        self.states = sampler.sample(first, iterations=None, store=False, skip_initial_state_check=True)

    def attempt(self, chosen: np.ndarray, effort: Effort) -> None:
        """Warm the chosen voxels up further, freeze their proposals, and replace their draws."""
        if not chosen.any():
            return
        self.move.plan(chosen, effort)
        while self.move.rounds.any():
            self.control.check()
            next(self.states)
        if effort.thinning:
            posterior = self.posterior
            posterior.ess[chosen], posterior.rhat[chosen] = diagnose(posterior.chains, np.flatnonzero(chosen))
            self.pending = self.pending & ~posterior.converged
