"""Gradient tables: from FSL's and MRtrix's conventions to b-values and unit directions in scanner RAS."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...core.errors import InputError
from ...core.notices import Notice, Rank, counted
from ...core.scan import unit_axes
from ...core.scheme import UNKNOWNS, Scheme
from ..text.parsing import read_numbers

LENGTH_TOLERANCE = 0.01  # directions rounded to two decimals are this near unit length
ONE_SHELL = 0.2  # imaging gradients spread the true b of one shell by less than this
NEGLIGIBLE_B = 0.01  # of the greatest b; scanners write any direction for such a volume


class Gradients(NamedTuple):
    """(N) b-values, and (N, 3) unit or zero directions."""

    bvals: np.ndarray
    bvecs: np.ndarray
    notices: tuple[Notice, ...] = ()
    files: tuple[Path, ...] = ()


def unit_vectors(vectors: np.ndarray) -> np.ndarray:
    """Zero vectors stay zero, and unit vectors keep their last bits."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where((lengths == 0) | (abs(lengths - 1) < 1e-12), 1, lengths)


def fsl_frame(affine: np.ndarray) -> np.ndarray:
    """From FSL's directions to RAS. FSL follows the image axes, but makes them left-handed."""
    axes = unit_axes(affine)
    return axes * (-1 if np.linalg.det(axes) > 0 else 1, 1, 1)


def from_fsl(gradients: Gradients, affine: np.ndarray) -> Gradients:
    return gradients._replace(bvecs=unit_vectors(gradients.bvecs @ fsl_frame(affine).T))


def _check_values(name: str, bvals: np.ndarray, vectors: np.ndarray) -> None:
    faults = {
        "a b-value that is not finite": ~np.isfinite(bvals),
        "a negative b-value": bvals < 0,
        "a direction that is not finite": ~np.isfinite(vectors).all(axis=1)
        & (bvals > NEGLIGIBLE_B * bvals.max()),
    }
    for fault, volumes in faults.items():
        if volumes.any():
            raise InputError(f"{name}: volume {volumes.argmax()}, counted from 0, has {fault}. Correct it.")


def normalised(name: str, bvals: np.ndarray, vectors: np.ndarray, lengths_scale_b: bool = False) -> Gradients:
    """Give the vectors unit length, and settle what their lengths say of b."""
    _check_values(name, bvals, vectors)
    meaningful = np.isfinite(vectors).all(axis=1) & (bvals > 0)
    vectors = np.where(meaningful[:, None], vectors, 0.0)
    lengths = np.linalg.norm(vectors, axis=1)
    weighted = (lengths > 0) & (bvals > NEGLIGIBLE_B * bvals.max())
    b, length, directions = bvals[weighted], lengths[weighted], unit_vectors(vectors)
    if np.allclose(length, 1, atol=LENGTH_TOLERANCE):
        return Gradients(bvals, directions)
    one_nominal_b = np.allclose(b, b.max(), rtol=0.01)
    if not one_nominal_b and np.allclose(b / b.max(), (length / length.max()) ** 2, rtol=0.05, atol=0.005):
        text = "The vectors were only normalised, as b already follows their squared lengths."
        return Gradients(bvals, directions, (Notice("vectors-normalised", Rank.ROUTINE, text),))
    longest_is_unit = abs(length.max() - 1) <= LENGTH_TOLERANCE
    if lengths_scale_b or (one_nominal_b and longest_is_unit):
        text = "Each b-value was scaled by its vector's squared length."
        scaled = np.where(weighted, bvals * lengths**2, bvals)
        return Gradients(scaled, directions, (Notice("b-scaled", Rank.NOTE, text),))
    # Bruker gives each vector as a fraction of the strongest gradient, beside the true b.
    if length.max() < 1 and np.ptp(b) < ONE_SHELL * b.max() and np.ptp(length) <= 2 * LENGTH_TOLERANCE:
        text = f"Every vector has length {length.mean():.2f}, as on a Bruker scanner. They were normalised, and b was kept."
        return Gradients(bvals, directions, (Notice("short-vectors", Rank.NOTE, text),))
    raise InputError(
        f"{name}: the vectors' lengths run from {length.min():.3g} to {length.max():.3g}, which may or "
        "may not scale b. Give unit vectors and the true b-values."
    )


def _describe(numbers: np.ndarray) -> str:
    return f"{counted(len(numbers), 'row')} of {numbers.shape[1]}"


def read_fsl(bval: Path, bvec: Path) -> Gradients:
    """Directions stay in FSL's frame."""
    bvals, vectors = read_numbers(bval), read_numbers(bvec)
    if 1 not in bvals.shape:
        way_out = (
            "The bval and bvec files seem swapped" if 1 in vectors.shape else "Give one row or one column"
        )
        raise InputError(f"{bval.name} has {_describe(bvals)} numbers, not a list of b-values. {way_out}.")
    if 3 not in vectors.shape:
        raise InputError(
            f"{bvec.name} has {_describe(vectors)} numbers. Give three rows or columns: x, y, z."
        )
    if len(vectors) == 3:
        vectors = vectors.T
    if bvals.size != len(vectors):
        raise InputError(
            f"{bval.name} has {bvals.size} b-values, but {bvec.name} has {len(vectors)} directions. "
            "Give the two files of one series."
        )
    return normalised(f"{bval.name} and {bvec.name}", bvals.ravel(), vectors)._replace(files=(bval, bvec))


def read_traces(bval: Path) -> Gradients | None:
    """b-values without directions, unless a shell has so many volumes that a tensor's directions must be lost."""
    bvals = read_numbers(bval)
    scheme = Scheme(bvals.ravel(), np.zeros((bvals.size, 3)))
    if 1 not in bvals.shape or not np.isfinite(bvals).all():
        return None
    if np.bincount(scheme.shells, scheme.bvals > NEGLIGIBLE_B * bvals.max()).max() >= UNKNOWNS - 1:
        return None
    notice = Notice(
        "no-directions", Rank.NOTE, "There is no bvec file, so the images were taken as trace-weighted."
    )
    return normalised(bval.name, scheme.bvals, scheme.bvecs)._replace(notices=(notice,), files=(bval,))


def read_mrtrix(path: Path) -> Gradients:
    table = read_numbers(path)
    if table.shape[1] != 4 and len(table) == 4:
        table = table.T
    # A component above 2 is a b-value in the wrong column.
    if table.shape[1] != 4 or (abs(table[:, :3]) > 2).any():
        raise InputError(f"{path.name} does not have the four columns x y z b. Put them in that order.")
    return normalised(path.name, table[:, 3], table[:, :3], lengths_scale_b=True)._replace(files=(path,))


def agree(one: Gradients, other: Gradients) -> bool:
    """Whether two tables give the same weighting. A direction's sign does not matter."""
    if len(one.bvals) != len(other.bvals):
        return False
    first, second = (np.einsum("n,ni,nj->nij", g.bvals, g.bvecs, g.bvecs) for g in (one, other))
    return np.allclose(first, second, atol=0.02 * one.bvals.max())
