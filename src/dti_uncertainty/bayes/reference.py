"""The same posterior under emcee's stock moves: slow, and the measure of the block sampler."""

import emcee
import numpy as np

from ..core.errors import InputError
from ..core.scheme import UNKNOWNS, Scheme
from ..lanes.random import streams
from .posterior import PARAMETERS, Target, to_parameters
from .start import start

WALKERS = 256
BURN_IN = 200  # steps at least; a longer chain gets a quarter of its length


def reference_chain(signals: np.ndarray, scheme: Scheme, steps: int, seed: int) -> np.ndarray:
    """Draws (steps, walkers, parameters) for one voxel's signals (volumes), made after a burn-in.

    The moves are differential evolution (ter Braak, 2006). About 30 steps part independent draws at high
    SNR, and hundreds near the noise floor. The parameters are laid out as in `posterior`.
    """
    target = Target(np.asarray(signals)[:, None], scheme, rooted=False)
    walkers = start(target, streams(seed, 0, np.zeros(1)), WALKERS)[0][0]
    if np.isnan(walkers).any():
        raise InputError(
            f"This voxel's {np.count_nonzero(target.signals)} usable samples do not fix both a tensor and the noise. "
            f"That takes more than {UNKNOWNS}, in six well-spread directions."
        )
    to_parameters(walkers)
    first = emcee.State(
        walkers.reshape(PARAMETERS, WALKERS).T.astype(float),
        random_state=np.random.RandomState(seed).get_state(),
    )
    moves = [(emcee.moves.DEMove(), 0.8), (emcee.moves.DEMove(gamma0=0.25), 0.2)]
    sampler = emcee.EnsembleSampler(WALKERS, PARAMETERS, target, moves=moves, vectorize=True)
    with np.errstate(invalid="ignore"):  # a walker may start just outside the prior
        burnt_in = sampler.run_mcmc(first, max(BURN_IN, steps // 4), store=False)
        sampler.run_mcmc(burnt_in, steps)
    return sampler.get_chain()
