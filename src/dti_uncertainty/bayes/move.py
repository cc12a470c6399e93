"""An emcee move that advances the ensembles of a whole block of voxels in compiled code."""

from typing import Any

import emcee
import numpy as np

from ..core.blocks import Control
from ..lanes import (
    WIDTH,
    Lanes,
    allocate,
    as_lanes,
    inline,
    kernel,
    lane_sum,
    local,
    view,
    where,
    window,
)
from ..lanes.random import UNIFORM, below, pick, table_of
from .posterior import (
    MODEL,
    PARAMETERS,
    Target,
    from_root,
    gather,
    log_likelihood,
    log_prior,
    signal_model,
)
from .proposal import COMPONENTS, MEMORIES, MOMENTS, draw, log_density, observe, prepare, refit, split

WALKERS = 160
GROUPS = WALKERS // WIDTH
LOCAL_EVERY = 5  # of a round's sweeps, every fifth is local: easy voxels' short rounds have none
CALL_WORK = 150_000  # sweeps × volumes in one call of the kernel: about 15 ms, after which one can cancel
_DENSITY, _LOG_PROB, _MODEL = PARAMETERS, PARAMETERS + 1, PARAMETERS + 2  # after a candidate's coordinates
_LOG_UNIFORM = table_of(np.log)


def as_state(walkers: np.ndarray, log_prob: np.ndarray) -> emcee.State:
    """To emcee, a block is one model with 8 parameters a voxel. The blobs are the voxels' own log posteriors."""
    by_voxel = log_prob.reshape(-1, WALKERS).T
    return emcee.State(walkers.reshape(-1, WALKERS).T, log_prob=by_voxel.sum(axis=1), blobs=by_voxel)


def in_lanes(state: emcee.State) -> tuple[np.ndarray, np.ndarray]:
    """Views of a state: walkers (voxels, parameters, groups, 16) and log posteriors (voxels, groups, 16)."""
    return state.coords.T.reshape(-1, PARAMETERS, GROUPS, WIDTH), state.blobs.T.reshape(-1, GROUPS, WIDTH)


class BlockMove(emcee.moves.Move):
    """A round of Metropolis sweeps that accept or reject each voxel on its own, as voxels are independent.

    Most sweeps draw from the voxel's fitted proposal; the others are differential evolution (ter Braak,
    2006), which reaches corners that the proposal misses. A round of warm-up ends by refitting the proposal.
    Random numbers come from a stream for each voxel, so a voxel's chains do not depend on its block.
    """

    def __init__(self, target: Target, mixtures: np.ndarray, streams: np.ndarray, control: Control) -> None:
        voxels = len(streams)
        self.target, self.mixtures, self.streams, self.control = target, mixtures, streams, control
        self.components = np.ones(voxels, np.int64)  # of each voxel's mixture that are in use
        self.acceptance = np.zeros(voxels)  # each voxel's, in its last round
        self._sweeps = np.ones(voxels, np.int64)
        self._densities = allocate(voxels, GROUPS)  # the proposal's, at each walker
        self._accepted = allocate(voxels, GROUPS)
        self._scratch = target.work, allocate(GROUPS, _MODEL + MODEL), allocate(COMPONENTS, MOMENTS)
        self._scratch[-1].fill(0)
        self.choose(np.arange(voxels), sweeps=1, warming_up=False)

    @property
    def lone(self) -> np.ndarray:
        """Each voxel's first component, as plain numbers."""
        return self.mixtures[:, 0, :, 0]

    def split(self, chosen: np.ndarray) -> None:
        """Give the chosen voxels' proposals all their components, unless they have them."""
        if (chosen := chosen & (self.components == 1)).any():
            mixtures = split(self.lone[chosen], self.target.signals[chosen])
            self.mixtures[chosen] = mixtures[..., None]
            self.components[chosen] = COMPONENTS

    def choose(self, voxels: np.ndarray, sweeps: int | np.ndarray, warming_up: bool) -> None:
        """Say which voxels the next rounds move, and by how many sweeps each."""
        self._sweeps[voxels], self._warming_up, self._is_refitted = sweeps, warming_up, True
        calls = self._sweeps[voxels].cumsum() * (len(self.target.design) + 10 * COMPONENTS) // CALL_WORK
        self._parts = np.split(voxels, np.flatnonzero(np.diff(calls)) + 1)
        self._accepted.fill(0)

    def propose(self, model: Any, state: emcee.State) -> tuple[emcee.State, np.ndarray]:
        """The new state, and the share (walkers, voxels) of the round's proposals that were accepted."""
        block = self.target.design, self.target.samples, self.mixtures, self.components, self.streams
        plan = self._sweeps, self._warming_up, self._is_refitted
        moving = *in_lanes(state), self._densities, self._accepted, self.acceptance
        for voxels in self._parts:
            self.control.check()
            _round(voxels, *block, *plan, *self._scratch, *moving)
        self._is_refitted = self._warming_up
        state.log_prob = state.blobs.sum(axis=1)
        return state, self._accepted.reshape(-1, WALKERS).T


@kernel
def _round(
    voxels: np.ndarray, design: np.ndarray, samples: np.ndarray, mixtures: np.ndarray, components: np.ndarray,
    streams: np.ndarray, sweeps: np.ndarray, warming_up: bool, is_refitted: bool,
    work: np.ndarray, candidates: np.ndarray, sums: np.ndarray,
    walkers: np.ndarray, log_probs: np.ndarray, densities: np.ndarray, accepted: np.ndarray, acceptance: np.ndarray,
) -> None:  # fmt: skip
    moments = view(sums)
    for v in voxels:
        mixture, stream, ensemble = view(mixtures)[v, : components[v]], streams[v], view(walkers)[v]
        if is_refitted:
            prepare(mixture)
            _weigh(mixture, ensemble, view(densities)[v])
        shares, counts = 0.0, local(GROUPS)
        for sweep in range(1, sweeps[v] + 1):
            shares += _sweep(
                design, samples[v], mixture, sweep % LOCAL_EVERY == 0, stream, view(work),
                view(candidates), ensemble, view(log_probs)[v], view(densities)[v], counts,
            )  # fmt: skip
            if warming_up and sweep % 2 == 0:
                _observe(mixture, ensemble, moments)
        if warming_up:
            for k in range(len(mixture)):
                refit(mixture[k], moments[k], MEMORIES[k])
        acceptance[v] = shares / sweeps[v]
        for group in range(GROUPS):
            view(accepted)[v, group] = counts[group] / sweeps[v]


@inline
def _sweep(
    design: np.ndarray, samples: np.ndarray, mixture: Lanes, is_local: bool, stream: np.ndarray, work: Lanes,
    candidates: Lanes, ensemble: Lanes, log_probs: Lanes, densities: Lanes, counts: Lanes,
) -> float:  # fmt: skip
    """One Metropolis–Hastings update of every walker. Add to their `counts` of moves, and return the share that moved."""
    theta, parts, accepted = local(PARAMETERS), local(COMPONENTS), as_lanes(0.0)
    together = GROUPS // 2 if is_local else GROUPS
    for first in range(0, GROUPS, together):
        groups = range(first, first + together)
        # Each stage has its own loop, so that the processor overlaps the groups.
        for g in groups:
            if is_local:
                _evolve(ensemble, g, stream, candidates[g])
                candidates[g, _DENSITY] = log_density(mixture, candidates[g], parts)
            else:
                candidates[g, _DENSITY] = draw(mixture, stream, candidates[g])
        for g in groups:
            candidates[g, _LOG_PROB] = from_root(candidates[g], theta) + log_prior(theta)
            signal_model(theta, candidates[g, _MODEL:])
        for g in groups:
            candidates[g, _LOG_PROB] += log_likelihood(candidates[g, _MODEL:], design, samples, work)
        for g in groups:
            moved = _decide(candidates[g], is_local, stream, g, ensemble, log_probs, densities)
            counts[g] += moved
            accepted += moved
    return lane_sum(accepted) / WALKERS


@inline
def _decide(
    candidate: Lanes, is_local: bool, stream: np.ndarray, group: int,
    ensemble: Lanes, log_probs: Lanes, densities: Lanes,
) -> Lanes:  # fmt: skip
    """Accept or reject 16 candidates. Return 1 for each that is accepted."""
    # Reading the old values early avoids masked stores, which are slow on some processors.
    current, old_prob, old_density = local(PARAMETERS), log_probs[group], densities[group]
    gather(ensemble, group, current)
    asymmetry = as_lanes(0.0) if is_local else old_density - candidate[_DENSITY]
    accept = pick(_LOG_UNIFORM, stream) < candidate[_LOG_PROB] - old_prob + asymmetry
    log_probs[group] = where(accept, candidate[_LOG_PROB], old_prob)
    densities[group] = where(accept, candidate[_DENSITY], old_density)
    for p in range(PARAMETERS):
        ensemble[p, group] = where(accept, candidate[p], current[p])
    return where(accept, 1.0, 0.0)


@inline
def _weigh(mixture: Lanes, ensemble: Lanes, densities: Lanes) -> None:
    """Fill in the proposal's log density at each walker."""
    root, parts = local(PARAMETERS), local(COMPONENTS)
    for group in range(GROUPS):
        gather(ensemble, group, root)
        densities[group] = log_density(mixture, root, parts)


@inline
def _observe(mixture: Lanes, ensemble: Lanes, moments: Lanes) -> None:
    """Add the walkers to each component's moments."""
    root, parts = local(PARAMETERS), local(COMPONENTS)
    for group in range(GROUPS):
        gather(ensemble, group, root)
        log_density(mixture, root, parts)
        total = as_lanes(0.0)
        for k in range(len(mixture)):
            total += parts[k]
        for k in range(len(mixture)):
            observe(mixture[k], root, parts[k] / total, moments[k])


@inline
def _evolve(ensemble: Lanes, group: int, stream: np.ndarray, candidate: Lanes) -> None:
    """Step along the difference of two walkers from the other half of the ensemble."""
    half = WALKERS // 2
    other, starts = half * (group < GROUPS // 2), half - WIDTH + 1
    first = below(starts, stream)
    second = (first + 1 + below(starts - 1, stream)) % starts
    length = 1.2 * pick(UNIFORM, stream) - 0.6
    length += where(length < 0.0, -0.1, 0.1)
    for p in range(PARAMETERS):
        candidate[p] = ensemble[p, group] + length * (
            window(ensemble[p], other + first) - window(ensemble[p], other + second)
        )
