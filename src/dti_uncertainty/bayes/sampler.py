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
from .proposal import has_far_tail
from .start import start


class Effort(NamedTuple):
    """One attempt at a voxel's draws."""

    refits: int  # rounds of warm-up
    sweeps: int  # in each of them; an even number
    thinning: int  # sweeps from one draw to the next


EFFORTS = (
    Effort(refits=2, sweeps=4, thinning=1),  # these two with a proposal of one component, and one warm-up
    Effort(2, 4, 2),
    Effort(4, 4, 3),  # this and the rest with a mixture
    Effort(8, 6, 5),
    Effort(6, 20, 15),
    Effort(6, 40, 40),
    Effort(6, 80, 150),
)
UNTHINNED, LONE, QUICK, THOROUGH = range(4)  # places in that list
UNTHINNED_ACCEPTANCE, LONE_ACCEPTANCE = 0.7, 0.6  # the least, in the warm-up, for a voxel to begin there
MANY_VOLUMES = 30  # with fewer, a second sweep for each draw adds more to the precision than to the time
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
    move = block.move
    block.warm_up(EFFORTS[LONE], block.pending)
    is_hard = has_far_tail(move.lone, move.target.signals)
    is_easy = (move.acceptance > UNTHINNED_ACCEPTANCE) & (len(scheme) >= MANY_VOLUMES)
    places = np.select(
        [is_hard, is_easy, move.acceptance > LONE_ACCEPTANCE], [THOROUGH, UNTHINNED, LONE], QUICK
    )
    while (going := block.pending & (places < len(EFFORTS))).any():
        move.split(going & (places >= QUICK))
        for place in range(QUICK, len(EFFORTS)):
            block.warm_up(EFFORTS[place], going & (places == place))
        block.draw(np.flatnonzero(going), np.array([EFFORTS[place].thinning for place in places[going]]))
        places += 1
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

    def draw(self, voxels: np.ndarray, thinning: np.ndarray) -> None:
        """Replace some voxels' draws and diagnostics, with their proposals frozen."""
        self.move.choose(voxels, thinning, warming_up=False)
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
