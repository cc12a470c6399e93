"""Step 1 of the method: posterior draws for a block of voxels, run on until each has converged."""

from dataclasses import dataclass

import emcee
import numpy as np

from ..core.blocks import Control
from ..core.scheme import Scheme
from ..lanes import WIDTH, allocate
from ..lanes.random import streams
from ..tensor.regression import design_table
from ..tensor.voxels import fit_voxels
from . import proposal
from .diagnostics import MAX_RHAT, MIN_ESS, diagnose
from .move import GROUPS, WALKERS, BlockMove, as_state, in_lanes
from .posterior import PARAMETERS, evaluate
from .start import scatter

WARM_UP = (3, 3, 5)  # sweeps before each refit of the proposal
EFFORTS = (1, 3, 9)  # what multiplies the sweeps in each further attempt
EASY_ACCEPTANCE = 0.5  # below this a voxel warms up again, and takes more sweeps between draws


@dataclass(frozen=True, eq=False)
class Posterior:
    """The draws of a block of voxels."""

    chains: np.ndarray  # (voxels, steps, parameters, groups, 16)
    ess: np.ndarray  # (voxels, parameters); NaN where there are too few samples
    rhat: np.ndarray
    scale: np.ndarray  # the signal to which S0 and σ are relative

    @property
    def converged(self) -> np.ndarray:
        return _converged(self.ess, self.rhat)


def _converged(ess: np.ndarray, rhat: np.ndarray) -> np.ndarray:
    return ((ess >= MIN_ESS) & (rhat < MAX_RHAT)).all(axis=1)


class Target:
    """The joint posterior of independent voxels, as emcee calls it."""

    def __init__(self, design: np.ndarray, signals: np.ndarray) -> None:
        self.design, self.signals = design, signals

    def by_voxel(self, walkers: np.ndarray) -> np.ndarray:
        log_prob = allocate(len(walkers), walkers.shape[2])
        evaluate(self.design, self.signals, walkers, allocate(len(self.design)), log_prob)
        return log_prob

    def __call__(self, coords: np.ndarray) -> np.ndarray:
        """For emcee's `vectorize=True`, with a multiple of 16 walkers at a time."""
        walkers = np.ascontiguousarray(coords.T, np.float32).reshape(len(self.signals), PARAMETERS, -1, WIDTH)
        return np.nan_to_num(self.by_voxel(walkers).sum(axis=0).ravel(), nan=-np.inf, neginf=-np.inf)


def normalise(signals: np.ndarray, scale: float | None = None) -> tuple[np.ndarray, np.ndarray]:
    """From (volumes, voxels) to (voxels, volumes) relative to each voxel's largest, with 0 for missing."""
    present = np.where(np.isfinite(signals) & (signals > 0), signals, 0).T
    scales = np.maximum(present.max(axis=1), 1e-37) if scale is None else np.full(len(present), scale)
    return np.ascontiguousarray(present / scales[:, None], np.float32), scales


def start(target: Target, random: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first walkers and proposals."""
    walkers, proposals = allocate(len(random), PARAMETERS, GROUPS), allocate(len(random), proposal.SIZE)
    scatter(target.design, target.signals, random, allocate(4, len(target.design)), walkers, proposals)
    return walkers, proposals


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
    design, (relative, scales), random = (
        design_table(scheme),
        normalise(signals, scale),
        streams(seed, 0, keys),
    )
    walkers, proposals = start(Target(design, relative), random)
    steps = -(-draws // WALKERS)
    chains = allocate(len(keys), steps, PARAMETERS, GROUPS)
    ess, rhat = np.full((2, len(keys), PARAMETERS), np.nan)
    pending = np.isfinite(fit_voxels(signals, scheme, constrained=False).noise)
    chains[~pending] = np.nan
    for effort in EFFORTS:
        if not pending.any():
            break
        whole = pending.all()
        move = BlockMove(design, relative[pending], proposals[pending], random[pending])
        latest = chains if whole else allocate(pending.sum(), *chains.shape[1:-1])
        _run(move, walkers[pending], effort, latest, control)
        if not whole:
            chains[pending] = latest
        walkers[pending], proposals[pending], random[pending] = latest[:, -1], move.proposals, move.streams
        ess[pending], rhat[pending] = diagnose(latest)
        pending &= ~_converged(ess, rhat)
    return Posterior(chains, ess, rhat, scales)


def _run(move: BlockMove, walkers: np.ndarray, effort: int, chains: np.ndarray, control: Control) -> None:
    """Warm up, freeze the move, and fill in the chains."""
    target = Target(move.design, move.signals)
    sampler = emcee.EnsembleSampler(WALKERS, PARAMETERS * len(walkers), target, moves=move, vectorize=True)
    log_prob = np.nan_to_num(target.by_voxel(walkers), nan=-np.inf, neginf=-np.inf)
    states = sampler.sample(
        as_state(walkers, log_prob), iterations=None, store=False, skip_initial_state_check=True
    )

    def step(sweeps: int | np.ndarray) -> emcee.State:
        control.check()
        move.sweeps[:] = sweeps
        return next(states)

    for sweeps in WARM_UP:
        step(sweeps * effort)
    hard = (move.acceptance < EASY_ACCEPTANCE) | (effort > 1)
    for _ in range(4 * hard.any()):
        step(hard * 6 * effort)
    between_draws = np.where(hard, 3 * np.ceil(0.8 / move.acceptance.clip(0.1)), 2) * effort
    move.adapting = False
    for number in range(chains.shape[1]):
        chains[:, number] = in_lanes(step(between_draws))[0]
