"""Step 1 of the method: posterior draws for a block of voxels, run on until each has converged."""

from dataclasses import dataclass
from typing import NamedTuple

import emcee
import numpy as np

from ..core.blocks import Control
from ..core.scheme import Scheme
from ..lanes.random import streams
from .diagnostics import MAX_RHAT, MIN_ESS, diagnose, drift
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
    """Sample signals (volumes, voxels). `keys` choose the voxels' random streams; `scale` fixes the prior's.

    Each voxel gets ever greater efforts until one converges, and keeps the draws of its last.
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
        self.state = as_state(walkers, target.by_voxel(walkers))
        self.states = sampler.sample(self.state, iterations=None, store=False, skip_initial_state_check=True)

    def warm_up(self, effort: Effort, chosen: np.ndarray) -> None:
        """Refit the chosen voxels' proposals until their walkers have settled, far from the start if need be."""
        drifting = np.flatnonzero(chosen)
        for _ in range(MAX_REPEATS):
            if not len(drifting):
                return
            before = in_lanes(self.state)[0][drifting]
            self._run(drifting, effort.refits, effort.sweeps, warming_up=True)
            drifting = drifting[drift(before, in_lanes(self.state)[0][drifting]) > MAX_DRIFT]

    def draw(self, effort: Effort, chosen: np.ndarray) -> None:
        """Replace the chosen voxels' draws and diagnostics, with their proposals frozen."""
        if chosen.any():
            posterior, voxels = self.posterior, np.flatnonzero(chosen)
            self._run(voxels, posterior.chains.shape[1], effort.thinning, warming_up=False)
            posterior.ess[voxels], posterior.rhat[voxels] = diagnose(posterior.chains, voxels)
            self.pending &= ~posterior.converged

    def _run(self, voxels: np.ndarray, rounds: int, sweeps: int, warming_up: bool) -> None:
        self.move.rounds[voxels], self.move.sweeps, self.move.warming_up = rounds, sweeps, warming_up
        while self.move.rounds.any():
            self.control.check()
            self.state = next(self.states)
