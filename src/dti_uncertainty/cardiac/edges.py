"""Voxels along the contour that are not myocardium, or only partly.

Each is compared with the wall's inner voxels next to it, and not with its segment. So a lesion that goes on into
the wall stays, and so does the dark side of a coil's field. A voxel that has the wall's full signal at the lowest b
holds no air or suppressed blood. So if only those lie beyond it, it stays however unlike it is.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..core.errors import InputError
from ..core.scan import Scan
from ..tensor.voxels import fit_voxels, measures_of
from .contours.images import shell_mean
from .ring import Ring

# Of the neighbours' weighted signal or FA. A voxel with less lies more outside the wall than in it.
FOREIGN = 0.5
# The least tolerances for the weighted signal, MD and FA, as shares of the neighbours'. Blood and air lower the
# first, fat raises it, slow blood raises MD, and the liver lowers FA.
TOLERANCES = np.array([0.15, 0.2, 0.25])
MAX_TOLERANCES = np.array([0.3, np.inf, np.inf])  # so that noise cannot excuse a voxel that is a third blood
SCATTERS = 3.5  # a tolerance is this many SDs of the inner voxels' own ratios, if that is more
# Of the neighbours' signal at the lowest b. A voxel with more holds little air, and a darker neighbour little to mix in.
FULL, DARK_BEYOND = 0.85, 0.3
LAYERS = 3  # of voxels that may be taken off each surface
# Blood has less than this share of muscle's weighted signal, and a contour that is a voxel off takes in less of it than this.
DARK, MAX_DARK_SHARE = 0.35, 0.2
_EDGE_WEIGHT = 0.03  # where the wall is too thin to have inner voxels, its edge voxels stand in


class Trimmed(NamedTuple):
    """The ring with its surfaces moved past the foreign voxels, and which of its voxels stay out of values."""

    ring: Ring
    left_out: np.ndarray


def trim_edges(scan: Scan, k: int, ring: Ring) -> Trimmed:
    """Leave out edge voxels whose weighted signal, MD or FA is unlike that of the wall beside them."""
    images = _images(scan, k, ring)
    wall, cavity, outside = ring.wall & np.isfinite(images[0]), ring.cavity, ring.outside
    for layer in range(LAYERS + 1):
        inner_edge, outer_edge = (wall & ndimage.binary_dilation(side) for side in (cavity, outside))
        edge = inner_edge | outer_edge
        ratios = _against_neighbours(images, np.where(edge, _EDGE_WEIGHT, 1.0) * wall)
        tolerances = np.clip(SCATTERS * _scatters(ratios[:, wall & ~edge]), TOLERANCES, MAX_TOLERANCES)
        is_unlike = abs(ratios - 1) > tolerances[:, None, None]
        foreign = (inner_edge ^ outer_edge) & (is_unlike & (ratios < FOREIGN)).any(axis=0)
        if layer == LAYERS or not foreign.any():
            break
        wall, cavity, outside = (
            wall & ~foreign,
            cavity | (foreign & inner_edge),
            outside | (foreign & outer_edge),
        )
    trimmed = replace(ring, cavity=cavity, outside=outside)
    _refuse_blood_pool(images[0], wall, trimmed, k)
    is_mixed = edge & is_unlike.any(axis=0) & ~_is_pure(scan, k, ring, wall, edge)
    return Trimmed(trimmed, (is_mixed | cavity | outside)[ring.wall])


def _is_pure(scan: Scan, k: int, ring: Ring, wall: np.ndarray, edge: np.ndarray) -> np.ndarray:
    """In the ring's box: the voxels with the full signal of the inner ones, and nothing bright beyond them."""
    i, j = (
        np.clip(start + np.arange(size), 0, end - 1)
        for start, size, end in zip(ring.corner, wall.shape, scan.shape[:2], strict=True)
    )
    reference = shell_mean(scan.frames(k), scan.schemes[k], weighted=False)[np.ix_(i, j)]
    ratios = _against_neighbours(reference[None], np.where(edge, _EDGE_WEIGHT, 1.0) * wall)[0]
    beyond = ndimage.maximum_filter(reference * ~ndimage.binary_dilation(wall), 5)
    return (ratios > FULL) & (beyond * ratios < DARK_BEYOND * reference)


def _images(scan: Scan, k: int, ring: Ring) -> np.ndarray:
    """In the ring's box: the mean signal of the higher b-values, MD and FA. NaN where there is no fit."""
    signals, scheme = scan.signals(k, *ring.voxels), scan.schemes[k]
    measures = measures_of(fit_voxels(signals, scheme).tensor)
    weighted = np.nan_to_num(signals[scheme.bvals > scheme.bvals.max() / 2], posinf=0, neginf=0).mean(axis=0)
    images = np.full((3, *ring.wall.shape), np.nan, np.float32)
    images[:, ring.wall] = weighted, measures["md"], measures["fa"]
    return images


def _against_neighbours(images: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each voxel's values over their weighted means around it, or 1 where they are not known."""
    weights = np.where(np.isfinite(images), weights, 0).astype(np.float32)
    total, weight = ndimage.gaussian_filter(
        [np.nan_to_num(images) * weights, weights], (0, 0, 1, 1), truncate=2
    )
    return np.divide(images * weight, total, out=np.ones_like(images), where=(weights > 0) & (total > 0))


def _scatters(ratios: np.ndarray) -> np.ndarray:
    """Each row's SD, from its median distance from 1, which a lesion's border does not widen."""
    return 1.48 * np.median(abs(ratios - 1), axis=1) if ratios.size else np.zeros(len(ratios))


def _refuse_blood_pool(weighted: np.ndarray, wall: np.ndarray, ring: Ring, k: int) -> None:
    """A ring that is far off its cavity's centre, and dark deep inside, has a second cavity painted in."""
    if ring.is_cap or not wall.any():
        return
    dark = np.mean(weighted[wall] < DARK * np.percentile(weighted[wall], 75))
    lopsided = np.hypot(*ring.offsets.mean(axis=1)) > 0.25 * ring.radii[1]
    if dark > MAX_DARK_SHARE and lopsided:
        raise InputError(
            f"Slice {k}: {dark:.0%} of the painted wall has almost no weighted signal, so it may hold the right "
            "ventricle's cavity. Paint the left ventricle's wall alone, or give the right ventricle its own label."
        )
