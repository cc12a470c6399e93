"""An emcee move that advances the ensembles of a whole block of voxels in compiled code."""

from typing import Any

import emcee
import numpy as np

from ..lanes import (
    WIDTH,
    Lanes,
    allocate,
    as_lanes,
    inline,
    kernel,
    lane_sum,
    local,
    log,
    view,
    where,
    window,
)
from ..lanes.random import uniform
from .posterior import PARAMETERS, gather, log_posterior
from .proposal import MOMENTS, draw, log_density, observe, refit

WALKERS = 160
GROUPS = WALKERS // WIDTH
LOCAL_EVERY = 3  # every third sweep is local


def as_state(walkers: np.ndarray, log_prob: np.ndarray) -> emcee.State:
    """To emcee, a block is one model with 8 parameters a voxel. The blobs are the voxels' own log posteriors."""
    by_voxel = log_prob.reshape(-1, WALKERS).T
    return emcee.State(walkers.reshape(-1, WALKERS).T, log_prob=by_voxel.sum(axis=1), blobs=by_voxel)


def in_lanes(state: emcee.State) -> tuple[np.ndarray, np.ndarray]:
    """Views of a state: walkers (voxels, parameters, groups, 16) and log posteriors (voxels, groups, 16)."""
    return state.coords.T.reshape(-1, PARAMETERS, GROUPS, WIDTH), state.blobs.T.reshape(-1, GROUPS, WIDTH)


class BlockMove(emcee.moves.Move):
    """Metropolis sweeps that accept or reject each voxel on its own, as voxels are independent.

    Most sweeps draw from the voxel's fitted proposal; the others are differential evolution (ter Braak,
    2006), which reaches corners that the proposal misses. While `adapting`, each step ends by refitting
    the proposal. Random numbers come from a stream for each voxel, so a voxel's chains do not depend on
    its block.
    """

    def __init__(
        self, design: np.ndarray, signals: np.ndarray, proposals: np.ndarray, streams: np.ndarray
    ) -> None:
        self.design, self.signals, self.proposals, self.streams = design, signals, proposals, streams
        self.sweeps = np.ones(len(signals), np.int64)  # in one step, for each voxel
        self.acceptance = np.zeros(len(signals))  # of the last step's independent proposals
        self.adapting = True
        self._work = allocate(len(design)), allocate(GROUPS)
        self._moved = np.ones(WALKERS, bool)

    def propose(self, model: Any, state: emcee.State) -> tuple[emcee.State, np.ndarray]:
        block = self.design, self.signals, self.proposals, self.streams, self.sweeps
        _step(*block, self.adapting, *self._work, *in_lanes(state), self.acceptance)
        state.log_prob = state.blobs.sum(axis=1)
        return state, self._moved


@kernel
def _step(
    design: np.ndarray, signals: np.ndarray, proposals: np.ndarray, streams: np.ndarray, sweeps: np.ndarray, adapting: bool,
    work: np.ndarray, densities: np.ndarray, walkers: np.ndarray, log_probs: np.ndarray, acceptance: np.ndarray,
) -> None:  # fmt: skip
    current, candidate, density = local(PARAMETERS), local(PARAMETERS), view(densities)
    for v in range(len(signals)):
        if sweeps[v] == 0:
            continue
        proposal, stream, ensemble, log_prob = (
            view(proposals)[v],
            view(streams)[v],
            view(walkers)[v],
            view(log_probs)[v],
        )
        moments, accepted = local(MOMENTS), as_lanes(0.0)
        for sweep in range(sweeps[v]):
            is_local = sweep % LOCAL_EVERY == LOCAL_EVERY - 1
            if sweep % LOCAL_EVERY == 0:
                for group in range(GROUPS):
                    gather(ensemble, group, current)
                    density[group] = log_density(proposal, current)
            for group in range(GROUPS):
                if is_local:
                    _evolve(ensemble, group, stream, candidate)
                    candidate_density = density[group]  # a symmetric move needs no correction
                else:
                    candidate_density = draw(proposal, stream, candidate)
                candidate_prob = log_posterior(candidate, design, signals[v], view(work))
                accept = log(uniform(stream)) < (candidate_prob - log_prob[group]) - (
                    candidate_density - density[group]
                )
                log_prob[group] = where(accept, candidate_prob, log_prob[group])
                density[group] = where(accept, candidate_density, density[group])
                for p in range(PARAMETERS):
                    ensemble[p, group] = current[p] = where(accept, candidate[p], ensemble[p, group])
                if not is_local:
                    accepted += where(accept, 1.0, 0.0)
                if adapting:
                    observe(proposal, current, moments)
        acceptance[v] = lane_sum(accepted) / (WALKERS * (sweeps[v] - sweeps[v] // LOCAL_EVERY))
        if adapting:
            refit(proposal, moments, WALKERS * sweeps[v])


@inline
def _evolve(ensemble: Lanes, group: int, stream: Lanes, candidate: Lanes) -> None:
    """Step along the difference of two walkers from the other half of the ensemble."""
    half = WALKERS // 2
    other, starts = half * (group < GROUPS // 2), half - WIDTH + 1
    first = int(lane_sum(uniform(stream)) % 1 * starts) % starts
    second = (first + 1 + int(lane_sum(uniform(stream)) % 1 * (starts - 1)) % (starts - 1)) % starts
    length = 1.2 * uniform(stream) - 0.6
    length += where(length < 0.0, -0.1, 0.1)
    for p in range(PARAMETERS):
        candidate[p] = ensemble[p, group] + length * (
            window(ensemble[p], other + first) - window(ensemble[p], other + second)
        )
