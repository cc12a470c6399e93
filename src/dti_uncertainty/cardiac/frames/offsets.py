"""How far each frame lies from what the other frames predict for its own direction and b."""

from typing import NamedTuple

import numpy as np

from ...core.scheme import Scheme
from .prediction import predictor, shell_brightness
from .window import Window, slopes

NOISE_AREA = 8.0  # voxels over which noise is alike, from the blur and the scanner's own filters
MIN_SCORE = 4.5  # standard errors
DARKEST = 0.02  # of a frame's mean signal; keeps the log of an empty background finite


class Offsets(NamedTuple):
    """Offsets (N, 2) in the window's voxels, each one's size in standard errors, and the fit behind them."""

    steps: np.ndarray
    scores: np.ndarray
    prediction: np.ndarray
    testable: np.ndarray

    def beyond(self, distance: float) -> np.ndarray:
        """The frames that are surely displaced, and by more than `distance`."""
        return (self.scores > MIN_SCORE) & (np.hypot(*self.steps.T) > distance)


def measure_offsets(window: Window, shifts: np.ndarray, scheme: Scheme, trusted: np.ndarray) -> Offsets:
    """One Gauss–Newton step of frame(x) = gain × prediction(x − offset), after undoing `shifts`."""
    images = window.sample(shifts, margin=1)
    flat = images.reshape(len(images), -1)
    brightness = shell_brightness(flat, scheme)
    model = predictor(scheme, brightness, trusted)
    floor = (DARKEST * flat.mean() * brightness / brightness.mean() + 1e-12).astype(np.float32)[:, None]
    logs = model.matrix.astype(np.float32) @ np.log(flat + floor)
    predicted = (np.exp(np.minimum(logs, 1)) - floor).reshape(images.shape)

    counted = window.in_view(shifts)[:, window.near]
    observed, expected = (stack[:, 1:-1, 1:-1][:, window.near] * counted for stack in (images, predicted))
    columns = np.stack([*(-slope[:, window.near] * counted for slope in slopes(predicted)), expected], axis=1)
    columns, difference = columns.astype(float), (observed - expected).astype(float)[..., None]
    normal = columns @ columns.transpose(0, 2, 1)
    inverse = np.linalg.inv(normal + (1e-6 * normal[:, 2:, 2:] + 1e-30) * np.eye(3))
    solution = inverse @ (columns @ difference)
    variance = ((difference - columns.transpose(0, 2, 1) @ solution) ** 2).mean(axis=(1, 2))
    steps = solution[:, :2] * model.testable[:, None, None]
    squares = (steps * np.linalg.solve(inverse[:, :2, :2], steps)).sum(axis=(1, 2))
    scores = np.sqrt(np.maximum(squares, 0) / (NOISE_AREA * variance + 1e-30))
    gain = np.maximum(1 + solution[:, 2], 0.5)
    return Offsets(steps[..., 0] / gain, scores, model.matrix, model.testable)
