"""Moving frames by fractions of a voxel without smoothing their noise."""

import numpy as np

from .missing import filled_in, is_missing

PADDING = 6  # voxels of mirror image, which keep the ringing of the wrap-around away from the edges
FRAMES_AT_ONCE = 8  # which stay in the processor's cache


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
    along_i = _phase_ramps(fft.rfftfreq(lengths[0]), shifts[:, 0])
    along_j = _phase_ramps(fft.fftfreq(lengths[1]), shifts[:, 1])
    moved = np.empty((len(frames), *sizes[::-1]), np.float32)  # as a scan is stored, with i fastest
    for start in range(0, len(frames), FRAMES_AT_ONCE):
        some = slice(start, start + FRAMES_AT_ONCE)
        stored = np.ascontiguousarray(frames[some].swapaxes(1, 2))
        spectra = fft.rfft2(np.pad(filled := filled_in(stored), [(0, 0), *pads[::-1]], "symmetric"))
        spectra *= along_j[some, :, None] * along_i[some, None]
        whole = fft.irfft2(spectra, lengths[::-1], overwrite_x=True)
        # A negative lobe of the ringing shows as its magnitude, as it would on the scanner.
        moved[some] = _positive(whole[:, PADDING : PADDING + sizes[1], PADDING : PADDING + sizes[0]])
        for frame, source, steps in zip(moved[some], stored, np.rint(shifts[some]).astype(int), strict=True):
            _move_gaps(frame, source, steps[::-1].tolist(), has_gaps=filled is not stored)
    return moved.swapaxes(1, 2)


def _move_gaps(frame: np.ndarray, source: np.ndarray, steps: list[int], has_gaps: bool) -> None:
    """Give a moved frame its source's missing samples, and zeros where it shows what lay beyond the image."""
    seen, shown = (
        [
            slice(max(side * step, 0), max(size + min(side * step, 0), 0))
            for step, size in zip(steps, frame.shape, strict=True)
        ]
        for side in (1, -1)
    )
    if has_gaps:
        np.copyto(frame[*shown], source[*seen], where=is_missing(source[*seen]))
    for lines, inside in zip((frame, frame.T), shown, strict=True):
        lines[: inside.start] = lines[inside.stop :] = 0


def warped_back(frames: np.ndarray, deformation: np.ndarray) -> np.ndarray:
    """Frames (N, X, Y) without their `deformation` (N, 2, X, Y), by splines, which smooth only a little."""
    places = np.indices(frames.shape[1:]) + deformation
    warped = _positive(interpolate(splines_of(filled := filled_in(frames)), places))
    if filled is not frames:
        i, j = (np.rint(places[:, axis]).astype(int).clip(0, frames.shape[1 + axis] - 1) for axis in range(2))
        nearest = frames[np.arange(len(frames))[:, None, None], i, j]
        np.copyto(warped, nearest, where=is_missing(nearest))
    return warped


def splines_of(images: np.ndarray) -> np.ndarray:
    """The coefficients of the cubic splines through images (N, X, Y)."""
    from scipy.ndimage import spline_filter1d

    return spline_filter1d(spline_filter1d(images, axis=1, output=np.float32), axis=2, output=np.float32)


def interpolate(splines: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Each image's values at its own `places` (N, 2, P, Q)."""
    from .kernels import evaluate_splines

    values = np.empty((len(places), *places.shape[2:]), np.float32)
    evaluate_splines(np.ascontiguousarray(splines), np.ascontiguousarray(places, np.float32), values)
    return values


def _positive(values: np.ndarray) -> np.ndarray:
    return np.maximum(abs(values), np.finfo(np.float32).tiny)


def _phase_ramps(frequencies: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    # A real image's highest frequency has no phase, so it moves by whole voxels rather than fade.
    distances = np.where(abs(frequencies) == 0.5, np.rint(shifts)[:, None], shifts[:, None])
    return np.exp(2j * np.pi * frequencies * distances).astype(np.complex64)
