"""What each frame should look like, going by the other frames."""

from typing import NamedTuple

import numpy as np

from ...core.scheme import Scheme

MAX_LEVERAGE = 0.9  # above this, the other frames say too little about a frame


class Predictor(NamedTuple):
    """`matrix` @ log signals predicts each frame's log signal without using that frame."""

    matrix: np.ndarray
    inflation: np.ndarray  # the SD of a frame's difference from its prediction, over that of its noise
    testable: np.ndarray  # false for a frame that nothing else predicts, such as a lone b = 0 image


def design_of(scheme: Scheme) -> np.ndarray:
    """The tensor's design with an S0 for each shell, as blood, perfusion and the noise floor bend the decay."""
    return np.column_stack([scheme.design[:, :6], scheme.shells[:, None] == np.unique(scheme.shells)])


def shell_brightness(samples: np.ndarray, scheme: Scheme) -> np.ndarray:
    """For each frame of samples (N, voxels), its shell's typical signal relative to the brightest shell's."""
    means = samples.mean(axis=1, dtype=float)
    levels = np.array([np.median(means[scheme.shells == shell]) for shell in np.unique(scheme.shells)])
    return np.maximum(levels / max(levels.max(), 1e-300), 0.02)[scheme.shells]


def predictor(scheme: Scheme, brightness: np.ndarray, trusted: np.ndarray) -> Predictor:
    """Weighted least squares on the `trusted` frames. Predicting from one matrix costs one product."""
    design = design_of(scheme) * brightness[:, None]
    # Without the cut-off, slight differences in b within a lone shell would count as a second shell.
    hat = design @ np.linalg.pinv(design * trusted[:, None], rcond=1e-3)
    leverage = np.where(trusted, hat.diagonal(), 0)
    testable = leverage < MAX_LEVERAGE
    others = (hat - np.diag(leverage)) / np.maximum(1 - leverage, 1 - MAX_LEVERAGE)[:, None]
    others = np.where(testable[:, None], others, np.eye(len(scheme)))
    matrix = others * brightness / brightness[:, None]
    # Rows that sum to exactly 1 make every prediction indifferent to the signal's scale.
    matrix /= matrix.sum(axis=1, keepdims=True)
    return Predictor(matrix, np.sqrt(1 + (others**2).sum(axis=1)), testable)
