"""Voxels along the contour that are not myocardium, or only partly.

Each is compared with the wall's inner voxels next to it, and not with its segment. So a lesion that goes on into
the wall stays, and so does the dark side of a coil's field.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..core.errors import InputError
from ..core.scan import Scan
from .ring import Ring

FOREIGN = 0.5  # of the neighbours' weighted signal; a voxel with less lies more outside the wall than in it
PARTIAL = 0.15, 0.35  # the least and the greatest tolerance for the log of that ratio
DECAY = 0.2  # the least tolerance for the signal's decay, as a share of the neighbours'
SCATTERS = 3.5  # tolerances are this many SDs of the inner voxels' own ratios, if that is more
LAYERS = 3  # of voxels that may be taken off each surface
DARK, MAX_DARK_SHARE = 0.35, 0.2
_EDGE_WEIGHT = 0.03  # where the wall is too thin to have inner voxels, its edge voxels stand in


class Trimmed(NamedTuple):
    """The ring with its surfaces moved past the foreign voxels, and which of its voxels stay out of values."""

    ring: Ring
    left_out: np.ndarray


def trim_edges(scan: Scan, k: int, ring: Ring) -> Trimmed:
    """Leave out edge voxels whose weighted signal, or whose decay with b, is unlike that of the wall beside them."""
    weighted, decay = _images(scan, k, ring)
    wall, cavity, outside = ring.wall & np.isfinite(weighted + decay), ring.cavity, ring.outside
    for layer in range(LAYERS + 1):
        inner_edge, outer_edge = (wall & ndimage.binary_dilation(side) for side in (cavity, outside))
        edge = inner_edge | outer_edge
        weights = np.where(edge, _EDGE_WEIGHT, 1.0) * wall
        brightness = _against_neighbours(weighted, weights)
        foreign = (inner_edge ^ outer_edge) & (brightness < FOREIGN)
        if layer == LAYERS or not foreign.any():
            break
        wall, cavity, outside = (
            wall & ~foreign,
            cavity | (foreign & inner_edge),
            outside | (foreign & outer_edge),
        )
    _refuse_blood_pool(weighted, wall, replace(ring, cavity=cavity, outside=outside), k)
    log_brightness, faster = np.log(brightness.clip(1e-3)), _against_neighbours(decay, weights) - 1
    is_partial = abs(log_brightness) > np.clip(SCATTERS * _scatter(log_brightness[wall & ~edge]), *PARTIAL)
    is_partial |= abs(faster) > max(SCATTERS * _scatter(faster[wall & ~edge]), DECAY)
    left_out = (edge & is_partial) | cavity | outside
    return Trimmed(replace(ring, cavity=cavity, outside=outside), left_out[ring.wall])


def _images(scan: Scan, k: int, ring: Ring) -> tuple[np.ndarray, np.ndarray]:
    """In the ring's box: the mean signal of the highest b-values, and the log of its fall from the lowest."""
    signals, b = scan.signals(k, *ring.voxels), scan.schemes[k].bvals
    known = np.isfinite(signals) & (signals > 0)
    signals, rise = np.where(known, signals, 0), (b - b.min()) / np.ptp(b)
    weighted, decay = np.full((2, *ring.wall.shape), np.nan)
    with np.errstate(invalid="ignore", divide="ignore"):
        high, low = (
            signals[part].sum(axis=0) / known[part].sum(axis=0) for part in (rise > 0.5, rise < 0.25)
        )
        weighted[ring.wall], decay[ring.wall] = high, np.log(low / high)
    return weighted, decay


def _against_neighbours(image: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each voxel's value over the weighted mean around it."""
    total, weight = ndimage.gaussian_filter(
        np.array([np.where(weights > 0, image * weights, 0), weights]), (0, 1, 1), truncate=2
    )
    return np.divide(image * weight, total, out=np.ones_like(image), where=(weights > 0) & (total > 0))


def _scatter(values: np.ndarray) -> float:
    """An SD that a lesion's border does not widen."""
    return 1.48 * float(np.median(abs(values - np.median(values)))) if len(values) else 0.0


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
