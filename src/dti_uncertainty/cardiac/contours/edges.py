"""From two circles to the smooth endocardium and epicardium that follow the wall's edges."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .circles import Circles
from .images import SliceImages, blood_share, directions, fat_share

RAYS = 72
SAMPLES = 4  # along a ray, in each step
HARMONICS = np.array([0, 1, 1, 2, 2, 3, 3, 4, 4])  # of a radius round the wall, each as a cosine and a sine
# By harmonic, the SD that is expected of the epicardium's radius and of the wall's thickness, as shares of them.
USUAL_SHAPE = np.array([1.0, 0.3, 0.08, 0.025, 0.008])
USUAL_THICKNESS = np.array([1.0, 0.12, 0.06, 0.025, 0.012])
# In each round: how far edges are looked for, in thicknesses, and the steps into the cavity that halve one's weight.
ROUNDS = (
    (0.4, np.inf),
    (0.35, np.inf),
    (0.3, np.inf),
    (0.3, 0.5),
    (0.3, 0.5),
    (0.25, 0.5),
    (0.2, 0.5),
    (0.15, 1.0),
)
NO_EDGE = 0.12  # the evidence that a ray has no edge near the contour, where a whole edge counts 1
BRIGHT = 0.9  # the quantile of a ray's samples between the contours that stands for muscle
# The power of the brightness. Over 1, the step from muscle to a dimmer neighbour outweighs that neighbour's own far
# edge. It also draws each edge a tenth of a voxel into the wall.
STEEPNESS = 1.5
DARK = 0.35  # of the weighted signal of the usual ray and of the tissue beyond; a real lateral wall has less of the first
EDGE_ERROR = 1.2  # steps; wide, since neighbouring rays err alike


class Contours(NamedTuple):
    """The distances in mm from `centre` to the endocardium and the epicardium, along `directions(RAYS)`.

    `seen` is the share of the rays on which the endocardium shows as an edge, and `whole` that on which the
    middle of the wall is tissue, and not air. `gaps` marks the rays on which it is as dark as blood, with
    tissue further out.
    """

    centre: np.ndarray
    radii: np.ndarray
    seen: float
    whole: float
    gaps: np.ndarray


def fit_contours(images: SliceImages, circles: Circles) -> Contours:
    """Move both contours to the nearest edges, in rounds that look less and less far.

    Notes
    -----
    Each contour is a few harmonics, and the wall's thickness is expected to change slowly. So a contour passes
    behind a papillary muscle, whose edge lies too far in, and across the liver, where there is no edge.
    """
    angles = np.linspace(0, 2 * np.pi, RAYS, endpoint=False)
    waves = np.cos(HARMONICS * angles[:, None] - np.pi / 2 * np.array([0, *[0, 1] * 4]))
    design = np.block([[waves, -waves], [waves, 0 * waves]])  # from epicardium and thickness to both radii
    thickness = circles.outer - circles.inner
    usual = np.concatenate([circles.outer * USUAL_SHAPE[HARMONICS], thickness * USUAL_THICKNESS[HARMONICS]])
    start = np.concatenate([circles.outer * (HARMONICS == 0), thickness * (HARMONICS == 0)])
    distances = np.arange(0, 1.6 * circles.outer, images.step / SAMPLES)
    weighted, decay = images.sample(circles.centre + directions(RAYS)[:, None] * distances[:, None])
    radii = (design @ start).reshape(2, RAYS)
    for width, bulge in ROUNDS:
        rises = np.gradient(_muscle_share(weighted, decay, distances, radii), axis=1)
        nearness = np.exp(
            -0.5 * ((distances - radii[..., None]) / max(width * thickness, 0.8 * images.step)) ** 2
        )
        evidence = np.maximum([rises, -rises], 0) * nearness
        strength = evidence.sum(axis=-1) + 1e-9
        targets, trust = evidence @ distances / strength, strength**2 / (strength**2 + NO_EDGE**2)
        weights = trust * np.minimum(strength / 0.5, 1)
        # A papillary muscle can only bulge into the cavity, so an edge on that side is trusted less.
        weights[0] /= 1 + (np.maximum(radii[0] - targets[0], 0) / (bulge * images.step)) ** 2
        weights = weights.ravel() / (EDGE_ERROR * images.step) ** 2
        normal = design.T * weights @ design + np.diag(usual**-2.0)
        terms = np.linalg.solve(normal, design.T @ (weights * targets.ravel()) + start / usual**2)
        radii = (design @ terms).reshape(2, RAYS)
    level, middle_decay = (_at_middle(values, distances, radii) for values in (weighted, decay))
    tissue_decay = float(np.median(middle_decay[level >= np.median(level)]))
    whole = float((fat_share(middle_decay, tissue_decay) < 0.5).mean())
    beyond = (weighted * (abs(distances - radii[1, :, None] - thickness / 2) < thickness / 2)).max(axis=1)
    gaps = level < DARK * np.minimum(beyond, np.median(level))
    return Contours(circles.centre, radii, float(trust[0].mean()), whole, gaps)


def _at_middle(values: np.ndarray, distances: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Each ray's value halfway through the wall."""
    return values[
        np.arange(RAYS), np.minimum(np.searchsorted(distances, radii.mean(axis=0)), len(distances) - 1)
    ]


def _muscle_share(
    weighted: np.ndarray, decay: np.ndarray, distances: np.ndarray, radii: np.ndarray
) -> np.ndarray:
    """(rays, distances), from 0 to 1, judged by how the bright part of the wall looks nearby."""
    in_wall = (distances >= radii[0, :, None]) & (distances <= radii[1, :, None])
    ranked = np.sort(np.where(in_wall, weighted, np.inf), axis=1)
    bright = ranked[np.arange(RAYS), (BRIGHT * in_wall.sum(axis=1)).astype(int)]
    level = ndimage.median_filter(bright, RAYS // 10, mode="wrap")
    muscle_decay = float(np.median(_at_middle(decay, distances, radii)))
    # A trace of blood is enough to speed the decay, so blood takes only a third of the share, and the edge stays in place.
    tissue = (1 - fat_share(decay, muscle_decay)) * (1 - blood_share(decay, muscle_decay) / 3)
    return np.minimum(weighted / level[:, None], 1) ** STEEPNESS * tissue
