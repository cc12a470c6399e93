"""The emcee backend that keeps a block's draws, laid out for the kernels that read them."""

import emcee
import numpy as np

from ..lanes import allocate, kernel, prefetch, view
from .move import GROUPS, WALKERS, in_lanes
from .posterior import PARAMETERS, store_parameters


class BlockBackend(emcee.backends.Backend):
    """Chains of which each voxel's can be begun again, since a hard voxel needs several attempts.

    Attributes
    ----------
    chains
        (voxels, steps, parameters, groups, 16). They are the parameters, not the walkers' root coordinates.
    accepted
        (walkers, voxels). As in any emcee backend, it is the acceptance fraction × the steps.
    """

    def __init__(self, voxels: int, steps: int) -> None:
        super().__init__(np.float32)
        self.nwalkers, self.ndim, self.initialized = WALKERS, voxels * PARAMETERS, True
        self.iteration, self.blobs, self.random_state = 0, None, None
        self.chains = allocate(voxels, steps, PARAMETERS, GROUPS)
        self.accepted = np.zeros((voxels, WALKERS), np.float32).T
        self._moving = np.arange(voxels)

    @property
    def chain(self) -> np.ndarray:
        """(steps, walkers, parameters of all voxels), which `get_chain` reads."""
        return self.chains.transpose(1, 3, 4, 0, 2).reshape(-1, *self.shape)

    def begin_again(self, voxels: np.ndarray) -> None:
        """The next steps replace these voxels' draws, and leave the others' alone."""
        self._moving, self.iteration = voxels, 0
        self.accepted[:, voxels] = 0

    def grow(self, ngrow: int, blobs: np.ndarray) -> None:
        if (steps := self.iteration + ngrow) > self.chains.shape[1]:
            earlier, self.chains = self.chains, allocate(len(self.chains), steps, PARAMETERS, GROUPS)
            self.chains[:, : earlier.shape[1]] = earlier

    def save_step(self, state: emcee.State, accepted: np.ndarray) -> None:
        _store(in_lanes(state)[0], self._moving, self.iteration, self.chains)
        self.accepted += accepted
        self.iteration += 1


@kernel
def _store(walkers: np.ndarray, voxels: np.ndarray, step: int, chains: np.ndarray) -> None:
    for v in voxels:
        prefetch(view(chains)[v, step], chains.shape[1])
        store_parameters(view(walkers)[v], view(chains)[v, step])
