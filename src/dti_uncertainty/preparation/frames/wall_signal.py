"""The wall's log signal in each frame, and the linear model that it follows."""

from typing import NamedTuple

import numpy as np

from ...core.scheme import Scheme
from .missing import is_missing

MAX_VOXELS = 2000
SERIAL_PRODUCT = 2**18  # multiplications
DARKEST = 0.05  # of a voxel's typical signal in the shell; a log below that is mostly noise


class WallSignal(NamedTuple):
    """`logs` (N, voxels) at `places` (voxels, 2), relative to each voxel's mean in the frame's shell.

    Attributes
    ----------
    brightness
        (N): the shell's signal over the brightest shell's. A log's noise goes as 1 / this.
    design
        (N, terms), each row times its brightness.
    """

    places: np.ndarray
    logs: np.ndarray
    brightness: np.ndarray
    design: np.ndarray


def wall_signal(frames: np.ndarray, wall: np.ndarray, scheme: Scheme) -> WallSignal:
    """Sample frames (N, X, Y). Voxels that are mostly missing are left out."""
    places = np.argwhere(wall)
    places = places[:: 1 + len(places) // MAX_VOXELS]
    samples = frames[:, places[:, 0], places[:, 1]].astype(float)
    present = ~is_missing(samples)
    kept = present.mean(axis=0) > 0.5
    places, samples, present = places[kept], samples[:, kept], present[:, kept]
    in_shell = (scheme.shells[:, None] == np.unique(scheme.shells)).astype(float)
    typical = in_shell @ ((in_shell.T @ np.where(present, samples, 0)) / np.maximum(in_shell.T @ present, 1))
    logs = np.log(np.maximum(np.divide(samples, typical, out=np.ones_like(samples), where=present), DARKEST))
    levels = typical.sum(axis=1)
    brightness = np.maximum(levels / max(levels.max(), 1e-300), 0.02)
    # Each shell has its own S0, as blood, perfusion and the noise floor bend the decay.
    design = np.column_stack([scheme.design[:, :6], in_shell]) * brightness[:, None]
    if not present.all():
        # A missing sample is no evidence of a dropout, so it takes its fitted value, unless the frame is blank.
        blank = present.mean(axis=1) < 0.5
        fitted = product(hat_matrix(design, ~blank), logs * brightness[:, None]) / brightness[:, None]
        logs = np.where(present, logs, np.where(blank[:, None], np.log(DARKEST), fitted))
    return WallSignal(places, logs, brightness, design)


def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right` in pieces too small for BLAS to start its own threads, which stall when the cores are busy."""
    step = max(SERIAL_PRODUCT // max(right.size, 1), 1)
    return np.vstack([left[start : start + step] @ right for start in range(0, len(left), step)])


def hat_matrix(design: np.ndarray, trusted: np.ndarray) -> np.ndarray:
    """From all frames' values to their least-squares fit on the `trusted` frames."""
    # Without the cut-off, slight differences in b within a shell would count as a second shell.
    return design @ np.linalg.pinv(design * trusted[:, None], rcond=1e-3)


def unexplained_by(design: np.ndarray, shells: np.ndarray) -> np.ndarray:
    """The matrix that leaves of the frames' values what no tensor explains. Each shell has a level of its own."""
    with_levels = np.column_stack([design[:, :6], shells[:, None] == np.unique(shells)])
    return np.eye(len(shells)) - hat_matrix(with_levels, np.ones(len(shells), bool))
