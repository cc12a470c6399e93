"""The change in brightness of a heart that breathing moves past a coil that stays still."""

import numpy as np

from .wall_signal import WallSignal, hat_matrix

MIN_SPARE = 8  # degrees of freedom
MIN_EVIDENCE = 8.0  # χ² of the two slopes; chance passes it in about one slice of 50


def shading(signal: WallSignal, shifts: np.ndarray, sound: np.ndarray) -> np.ndarray:
    """How the log of the brightness follows a shift along i and j, as far as the `sound` frames show.

    Notes
    -----
    A surface coil's sensitivity changes by about 1% a voxel. That averages out over the many weighted
    frames, but not over the few at b = 0, where it would shift a whole slice's MD by a few per cent.
    """
    hat = hat_matrix(signal.design, sound)
    spare = sound.sum() - np.trace(hat) - 2
    if spare < MIN_SPARE or not signal.logs.size:
        return np.zeros(2)
    columns = np.column_stack([shifts, signal.logs.mean(axis=1)]) * signal.brightness[:, None]
    unexplained = (columns - hat @ columns)[sound]
    motion, level = unexplained[:, :2], unexplained[:, 2]
    slopes = np.linalg.lstsq(motion, level, rcond=0.01)[0]
    explained, left = ((motion @ slopes) ** 2).sum(), ((level - motion @ slopes) ** 2).sum()
    if explained * spare <= MIN_EVIDENCE * left:
        return np.zeros(2)
    return slopes
