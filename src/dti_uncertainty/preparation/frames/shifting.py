"""Moving frames by fractions of a voxel without smoothing their noise."""

import numpy as np

from .missing import filled_in, is_missing

PADDING = 6  # voxels of mirror image, which keep the ringing of the wrap-around away from the edges
SPLINE_ORDER = 3


def moved_back(frames: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Frames (N, X, Y) that lay at `shifts` (N, 2), brought to the origin.

    Notes
    -----
    A phase ramp keeps the power at every frequency, where linear interpolation by half a voxel would
    halve the noise's SD. A missing sample moves by the nearest whole step and stays one missing sample.
    What comes from beyond the image is missing too.
    """
    from scipy import fft

    sizes = frames.shape[1:]
    lengths = [fft.next_fast_len(size + 2 * PADDING, real=True) for size in sizes]
    pads = [(PADDING, length - size - PADDING) for length, size in zip(lengths, sizes, strict=True)]
    spectra = fft.rfft2(np.pad(filled_in(frames), [(0, 0), *pads], "symmetric"))
    spectra *= _phase_ramps(fft.fftfreq(lengths[0]), shifts[:, 0])[:, :, None]
    spectra *= _phase_ramps(fft.rfftfreq(lengths[1]), shifts[:, 1])[:, None, :]
    # A negative lobe of the ringing shows as its magnitude, as it would on the scanner.
    moved = abs(fft.irfft2(spectra, lengths)[:, PADDING : PADDING + sizes[0], PADDING : PADDING + sizes[1]])
    np.maximum(moved, np.finfo(np.float32).tiny, out=moved)
    for frame, source, steps in zip(moved, frames, np.rint(shifts).astype(int), strict=True):
        reach = abs(steps).max()
        i, j = reach + steps
        nearest = np.pad(source, reach)[i : i + sizes[0], j : j + sizes[1]]
        np.copyto(frame, nearest, where=is_missing(nearest))
    return moved


def warped_back(frames: np.ndarray, deformation: np.ndarray) -> np.ndarray:
    """Frames (N, X, Y) without their `deformation` (N, 2, X, Y), by splines, which smooth only a little."""
    from scipy.ndimage import map_coordinates

    warped, grid = np.empty_like(frames), np.indices(frames.shape[1:])
    for frame, filled, source, moves in zip(warped, filled_in(frames), frames, deformation, strict=True):
        places = grid + moves
        map_coordinates(filled, places, frame, order=SPLINE_ORDER, mode="mirror")
        np.maximum(abs(frame), np.finfo(np.float32).tiny, out=frame)
        if is_missing(source).any():
            nearest = map_coordinates(source, places, order=0, mode="nearest")
            np.copyto(frame, nearest, where=is_missing(nearest))
    return warped


def _phase_ramps(frequencies: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    # A real image's highest frequency has no phase, so it moves by whole voxels rather than fade.
    distances = np.where(abs(frequencies) == 0.5, np.rint(shifts)[:, None], shifts[:, None])
    return np.exp(2j * np.pi * frequencies * distances).astype(np.complex64)
