"""The loops of the alignment for which libraries are too slow. They free the GIL, so slices run side by side."""

import math

import numpy as np

from ...lanes import inline, kernel


@inline
def _subtract(target: np.ndarray, times: float, source: np.ndarray) -> None:
    for n in range(len(target)):
        target[n] -= times * source[n]


@kernel
def solve_banded(matrix: np.ndarray, band: int, right: np.ndarray) -> None:
    """Gaussian elimination, in place, of a positive definite matrix that is zero from `band` off its diagonal.

    LAPACK would start its own threads, which take 40 times as long when the cores are busy.
    """
    size = len(matrix)
    for pivot in range(size):
        end = min(pivot + band, size)
        for row in range(pivot + 1, end):
            times = matrix[pivot, row] / matrix[pivot, pivot]
            if times != 0:
                _subtract(matrix[row, row:end], times, matrix[pivot, row:end])
                _subtract(right[row], times, right[pivot])
    for row in range(size - 1, -1, -1):
        for later in range(row + 1, min(row + band, size)):
            if matrix[row, later] != 0:
                _subtract(right[row], matrix[row, later], right[later])
        for column in range(right.shape[1]):
            right[row, column] /= matrix[row, row]


@inline
def _spline_taps(place: float, size: int) -> tuple[tuple[int, ...], tuple[float, ...]]:
    """The four coefficients round a place, mirrored at the ends, and their weights."""
    last = size - 1
    place = min(max(place, 0.0), last)
    whole = math.floor(place)
    t = place - whole
    u = 1 - t
    indices = (
        min(abs(whole - 1), last),
        whole,
        max(last - abs(last - whole - 1), 0),
        max(last - abs(last - whole - 2), 0),
    )
    return indices, (u * u * u / 6, 2 / 3 - t * t * (1 - t / 2), 2 / 3 - u * u * (1 - u / 2), t * t * t / 6)


@kernel
def evaluate_splines(coefficients: np.ndarray, places: np.ndarray, out: np.ndarray) -> None:
    """Cubic B-splines (N, X, Y) at `places` (N, 2, P, Q)."""
    for n in range(len(out)):
        for p in range(out.shape[1]):
            for q in range(out.shape[2]):
                rows, along_i = _spline_taps(places[n, 0, p, q], coefficients.shape[1])
                (a, b, c, d), along_j = _spline_taps(places[n, 1, p, q], coefficients.shape[2])
                total = 0.0
                for tap in range(4):
                    row = coefficients[n, rows[tap]]
                    total += along_i[tap] * (
                        along_j[0] * row[a] + along_j[1] * row[b] + along_j[2] * row[c] + along_j[3] * row[d]
                    )
                out[n, p, q] = total
