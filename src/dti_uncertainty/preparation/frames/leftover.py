"""The error of the alignment that whole shells share, which a fit's residuals cannot show."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...core.blocks import Block
from ...core.scan import Scan
from .displacement import Motion
from .missing import is_missing
from .offsets import STENCIL

EVERY_SHELL = -1


class Doubts(NamedTuple):
    """Independent ways in which a slice may be misaligned: one SD of each, and the shell that it moves."""

    motion: Motion
    shells: np.ndarray


@dataclass(frozen=True, eq=False)
class AlignmentError:
    """A prepared scan's `alignment_error`. `shells` (Z, N) holds each frame's shell when it was aligned."""

    doubts: Mapping[int, Doubts]
    shells: np.ndarray

    def __call__(self, scan: Scan, block: Block) -> np.ndarray:
        """How much each doubt changes the block's tensors, as (doubts, 6, voxels) in 10⁻³ mm²/s.

        Notes
        -----
        A small displacement d changes a frame's log signal by d · ∇S / S, and the fit is linear in that.
        """
        if block.k not in self.doubts:
            return np.zeros((0, 6, block.size))
        motion, moved_shells = self.doubts[block.k]
        shells = self.shells[block.k, scan.usable[block.k]]
        samples, slopes = _samples_and_slopes(scan, block)
        gains = np.linalg.pinv(scan.schemes[block.k].design)[:6]
        moves = motion.at_voxels(block.i, block.j)
        changes = np.zeros((len(moves), 6, block.size))
        for shell in np.unique(shells):
            inside, moved = shells == shell, np.isin(moved_shells, (shell, EVERY_SHELL))
            answers = gains[:, inside] @ slopes[:, inside] / (samples[inside].mean(axis=0) + 1e-30)
            changes[moved] += np.einsum("dav,apv->dpv", moves[moved], answers)
        return changes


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
