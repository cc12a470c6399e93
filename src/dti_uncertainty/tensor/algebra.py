"""Symmetric 3×3 matrices in lanes, as tuples (xx, yy, zz, xy, xz, yz), in closed form."""

import numpy as np

from ..lanes import Lanes, horner, inline, maximum, minimum, polynomial_for, sqrt, where

_COSINE_OF_THIRD = polynomial_for(lambda cosine: np.cos(np.arccos(cosine) / 3), 0, 1, 7)


@inline
def load(array: Lanes) -> Lanes:
    return array[0], array[1], array[2], array[3], array[4], array[5]


@inline
def store(array: Lanes, tensor: Lanes) -> None:
    array[0], array[1], array[2], array[3], array[4], array[5] = tensor


@inline
def trace(tensor: Lanes) -> Lanes:
    return tensor[0] + tensor[1] + tensor[2]


@inline
def inner(a: Lanes, b: Lanes) -> Lanes:
    """The trace of the product."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + 2.0 * (a[3] * b[3] + a[4] * b[4] + a[5] * b[5])


@inline
def shifted(tensor: Lanes, amount: Lanes) -> Lanes:
    """tensor − amount · I."""
    xx, yy, zz, xy, xz, yz = tensor
    return xx - amount, yy - amount, zz - amount, xy, xz, yz


@inline
def scaled(tensor: Lanes, factor: Lanes) -> Lanes:
    xx, yy, zz, xy, xz, yz = tensor
    return xx * factor, yy * factor, zz * factor, xy * factor, xz * factor, yz * factor


@inline
def adjugate(tensor: Lanes) -> Lanes:
    xx, yy, zz, xy, xz, yz = tensor
    return (
        yy * zz - yz * yz,
        xx * zz - xz * xz,
        xx * yy - xy * xy,
        xz * yz - xy * zz,
        xy * yz - xz * yy,
        xy * xz - xx * yz,
    )


@inline
def determinant(tensor: Lanes) -> Lanes:
    cofactors = adjugate(tensor)
    return tensor[0] * cofactors[0] + tensor[3] * cofactors[3] + tensor[4] * cofactors[4]


@inline
def is_positive_definite(tensor: Lanes) -> Lanes:
    return (tensor[0] > 0.0) & (adjugate(tensor)[2] > 0.0) & (determinant(tensor) > 0.0)


@inline
def fractional_anisotropy(tensor: Lanes) -> Lanes:
    """FA = √(3/2) ‖D − MD·I‖ / ‖D‖, and 0 for the zero tensor."""
    deviator = shifted(tensor, trace(tensor) * (1 / 3))
    return sqrt(minimum(1.5 * inner(deviator, deviator) / (inner(tensor, tensor) + 1e-30), 1.0))


@inline
def eigenvalues(tensor: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Largest first."""
    return spectrum_of(*invariants(tensor))


@inline
def invariants(tensor: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The eigenvalues' mean, their radius about it, and the mode, from −1 for a disc to 1 for a cigar."""
    mean = trace(tensor) * (1 / 3)
    deviator = shifted(tensor, mean)
    radius = sqrt(inner(deviator, deviator) * (1 / 6) + 1e-24)
    return mean, radius, determinant(deviator) / (2.0 * radius * radius * radius)


@inline
def spectrum_of(mean: Lanes, radius: Lanes, mode: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The trigonometric solution of the characteristic cubic."""
    cosine = horner(_COSINE_OF_THIRD, minimum(abs(mode), 1.0))
    far, split = radius * cosine, radius * sqrt(maximum(3.0 - 3.0 * cosine * cosine, 0.0))
    prolate = mode > 0.0
    first, third = where(prolate, 2.0 * far, far + split), where(prolate, -far - split, -2.0 * far)
    return mean + first, mean - first - third, mean + third


@inline
def eigen_dyad(tensor: Lanes, eigenvalue: Lanes) -> Lanes:
    """e eᵀ for the eigenvalue's unit eigenvector e. Unlike e, it has no sign to choose."""
    cofactors = adjugate(shifted(tensor, eigenvalue))
    total = trace(cofactors)
    return scaled(cofactors, where(total == 0.0, 0.0, 1.0 / total))


@inline
def positive_part(tensor: Lanes) -> Lanes:
    """The matrix with its negative eigenvalues set to zero."""
    first, second, third = eigenvalues(tensor)
    one_negative = second > 0.0
    # Take away the one negative component, or keep the one positive component.
    lone = where(one_negative, third, first)
    gaps = (first - third) * where(one_negative, second - third, first - second)
    size = maximum(where(one_negative, -third, first), 0.0)
    part = scaled(adjugate(shifted(tensor, lone)), size / (gaps + 1e-24))
    kept = scaled(tensor, where(one_negative, 1.0, 0.0))
    return (
        kept[0] + part[0],
        kept[1] + part[1],
        kept[2] + part[2],
        kept[3] + part[3],
        kept[4] + part[4],
        kept[5] + part[5],
    )
