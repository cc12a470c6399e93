"""What either sampler gives back, and how long its chains are."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .diagnostics import MIN_ESS, has_converged
from .move import WALKERS

TIMES_TO_SHOW = 80  # autocorrelation times in a chain that shows its own; emcee asks for 50


class Posterior(NamedTuple):
    """The draws of some voxels."""

    chains: np.ndarray  # (voxels, steps, parameters, groups, 16)
    ess: np.ndarray  # (voxels, parameters); NaN where there are too few samples
    rhat: np.ndarray
    scale: np.ndarray  # the signal to which S0 and σ are relative
    acceptance: np.ndarray  # (voxels, walkers): the share of proposals that were accepted

    @property
    def converged(self) -> np.ndarray:
        return has_converged(self.ess, self.rhat)

    def of_voxel(self, v: int) -> "Posterior":
        """A copy, which does not keep the other voxels' memory alive."""
        return Posterior(*(part[v : v + 1].copy() for part in self))


def joined(posteriors: Sequence[Posterior]) -> Posterior:
    return Posterior(*map(np.concatenate, zip(*posteriors, strict=True)))


def steps_for(draws: int) -> int:
    return -(-draws // WALKERS)


def steps_to_add(steps: int, ess: np.ndarray) -> int:
    """How many more steps make a chain long enough for `get_autocorr_time`, from the effective size so far."""
    autocorrelation_time = steps * WALKERS / max(MIN_ESS / 2, ess.min())
    return max(1, round(TIMES_TO_SHOW * autocorrelation_time) - steps)
