"""The error of the alignment that a bootstrap of the fit's residuals does not see."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...core.blocks import Block
from ...core.scan import Scan
from .displacement import Motion
from .missing import is_missing
from .offsets import STENCIL
from .wall_signal import WallSignal, hat_matrix, product, unexplained_by

MIN_EXCESS = 0.03  # less is within chance


class Doubts(NamedTuple):
    """Independent ways in which a slice may be misaligned: one SD of each, times its weights (doubts, N)."""

    motion: Motion
    weights: np.ndarray


@dataclass(frozen=True, eq=False)
class AlignmentError:
    """A prepared scan's `alignment_error`.

    Attributes
    ----------
    doubts
        By slice. Their weights have a column for each of the scan's frames.
    shells, excess
        (Z, N): each frame's shell when it was aligned, and that shell's `excess_scatter`.
    """

    doubts: Mapping[int, Doubts]
    shells: np.ndarray
    excess: np.ndarray

    def __call__(self, scan: Scan, block: Block) -> np.ndarray:
        """How much each doubt changes the block's tensors, as (doubts, 6, voxels) in 10⁻³ mm²/s.

        Notes
        -----
        A small displacement d changes a frame's log signal by d · ∇S / S, and the fit is linear in that.
        """
        if block.k not in self.doubts:
            return np.zeros((0, 6, block.size))
        motion, weights = self.doubts[block.k]
        shells = self.shells[block.k, scan.usable[block.k]]
        samples, slopes = _samples_and_slopes(scan, block)
        design = scan.schemes[block.k].design
        gains = np.linalg.pinv(design)[:6]
        moves = motion.at_voxels(block.i, block.j)
        in_shell = shells[:, None] == shells
        relative = slopes / (in_shell @ samples / in_shell.sum(axis=1, keepdims=True) + 1e-30)
        patterns, pattern_of = np.unique(weights[:, scan.usable[block.k]], axis=0, return_inverse=True)
        changes = np.zeros((len(moves), 6, block.size))
        for n, pattern in enumerate(patterns):
            changes[pattern_of == n] = np.einsum(
                "dav,apv->dpv", moves[pattern_of == n], gains * pattern @ relative
            )
        excess = self.excess[block.k, scan.usable[block.k]]
        residuals = _residuals(samples, design, shells)[excess > 0] * np.sqrt(excess[excess > 0, None])
        return np.concatenate([changes, gains.T[excess > 0, :, None] * residuals[:, None]])


def excess_scatter(signal: WallSignal, shells: np.ndarray, sound: np.ndarray) -> np.ndarray:
    """For each frame, the share of its shell's variance in the wall that lies above that of all frames.

    What an alignment leaves is larger in brighter frames. A bootstrap that pools the residuals misses that.
    """
    hat = hat_matrix(signal.design, sound)
    weighted = signal.logs * signal.brightness[:, None]
    squares = ((weighted - product(hat, weighted)) ** 2).sum(axis=1) * sound
    own, spare = np.bincount(shells, squares), np.bincount(shells, (1 - hat.diagonal()) * sound)
    excess = 1 - own.sum() / max(spare.sum(), 1) * spare / (own + 1e-30)
    return np.where((spare > 0.5) & (excess > MIN_EXCESS) & (own > 0), excess, 0)[shells]


def _residuals(samples: np.ndarray, design: np.ndarray, shells: np.ndarray) -> np.ndarray:
    """Of the log signal, corrected for leverage. Each shell has its own level. A voxel with gaps gets zeros."""
    unexplained = unexplained_by(design, shells)
    logs = np.log(np.where((samples > 0).all(axis=0), samples, 1))
    return unexplained @ logs / np.sqrt(np.maximum(unexplained.diagonal(), 0.1))[:, None]


def _samples_and_slopes(scan: Scan, block: Block) -> tuple[np.ndarray, np.ndarray]:
    """(N, voxels) and (2, N, voxels). Beside a missing sample, the slope counts as zero."""

    def samples(step_i: int, step_j: int) -> np.ndarray:
        i, j = (
            np.clip(block.i + step_i, 0, scan.shape[0] - 1),
            np.clip(block.j + step_j, 0, scan.shape[1] - 1),
        )
        found = scan.signals(block.k, i, j)
        return np.where(is_missing(found), np.nan, found.astype(float))

    slopes = np.zeros((2, len(scan.schemes[block.k]), block.size))
    for step, weight in zip(range(-2, 3), STENCIL, strict=True):
        if weight:
            slopes += weight * np.array([samples(step, 0), samples(0, step)])
    return np.nan_to_num(samples(0, 0)), np.nan_to_num(slopes)
