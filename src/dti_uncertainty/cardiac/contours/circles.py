"""A first guess at the wall: the pair of circles that most looks like muscle round a cavity."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .images import SliceImages, blood_share, directions, fat_share

RAYS = 24
MIN_CAVITY, MIN_THICKNESS = 2, 2  # steps, which are voxels unless those are very fine
THICKNESS = 0.12, 2.2  # times the cavity's radius
MAX_RADIUS = 0.92  # of the reach
# In a search of the whole slice: the steps between centres, and the centres along a tile.
SPARSE, TILE = 2, 13
OFF_CENTRE = 0.4  # of the reach: how far from the centre the click can lie


class Circles(NamedTuple):
    """In mm. `contrast` is near 1 for a whole ring round a black cavity, and 0 or less for no ring."""

    centre: np.ndarray
    inner: float
    outer: float
    contrast: float

    @property
    def middle(self) -> float:
        return (self.inner + self.outer) / 2

    @property
    def strength(self) -> float:
        """More for a clearer ring, and for one with more muscle."""
        return max(self.contrast, 0) ** 2 * self.bulk

    @property
    def bulk(self) -> float:
        """The radius of a disc that holds as much muscle as the ring."""
        return float(np.sqrt(self.outer**2 - self.inner**2))


def find_circles(images: SliceImages, place: np.ndarray, beside: Circles | None = None) -> Circles:
    """Try every centre and pair of radii whose cavity holds `place`, or that suits the slice `beside`."""
    reach = _steps_in_reach(images)
    if beside:
        size = beside.outer / images.step
        centres = _offsets_within(max(round(size / 3), 2))
        return _best_circles(images, place, centres, _radii(reach, size), lambda inner, outer: (0, np.inf))
    centres = _offsets_within(round(OFF_CENTRE * reach))
    return _best_circles(images, place, centres, _radii(reach, None), lambda inner, outer: (0, inner + 0.5))


def likely_centres(images: SliceImages, count: int) -> list[np.ndarray]:
    """The middles of the best circles anywhere in the slice, from the best of each tile. Some may be no ring at all."""
    reach, extent = _steps_in_reach(images), images.voxel_size * images.weighted.shape
    centres = SPARSE * (np.argwhere(np.ones((TILE, TILE))) - TILE // 2)
    radii = [
        (inner, outer) for inner, outer in _radii(reach, None) if inner % 2 and outer % 2 and inner > SPARSE
    ]
    tiles = np.ceil((extent - 0.4 * images.reach).clip(1) / (SPARSE * TILE * images.step)).astype(int)
    places = extent / 2 + SPARSE * TILE * images.step * (np.argwhere(np.ones(tiles)) - (tiles - 1) / 2)
    found = [
        _best_circles(images, place, centres, radii, lambda inner, outer: (0, np.inf)) for place in places
    ]
    return [circles.centre for circles in sorted(found, key=lambda circles: -circles.strength)[:count]]


def find_neighbour(images: SliceImages, place: np.ndarray, own: Circles) -> Circles:
    """The best circles whose wall reaches into that of `own`, without holding `place`. Every second centre is tried first."""
    reach = _steps_in_reach(images)
    beyond = (own.middle + np.linalg.norm(own.centre - place)) / images.step + 1
    centres, radii = 2 * _offsets_within(reach // 2), _radii(reach, None)
    rough = _best_circles(images, place, centres, radii, lambda inner, outer: (inner + 2, outer + beyond))
    return find_circles(images, rough.centre)


def _steps_in_reach(images: SliceImages) -> int:
    return max(round(images.reach / images.step), 8)


def _offsets_within(radius: int) -> np.ndarray:
    offsets = np.argwhere(np.ones((2 * radius + 1,) * 2)) - radius
    return offsets[np.hypot(*offsets.T) <= radius]


def _best_circles(
    images: SliceImages,
    place: np.ndarray,
    centres: np.ndarray,
    radii: list[tuple[int, int]],
    allowed: Callable[[int, int], tuple[float, float]],
) -> Circles:
    """`centres` are in steps from `place`. For a pair of radii, `allowed` gives their least and greatest distance."""
    step, reach, spread, distances = images.step, _steps_in_reach(images), centres.max(), np.hypot(*centres.T)
    muscle = _muscle(images, place, reach + spread)
    # The muscle along each ray from each centre, added up outwards: (radius, centre, ray).
    rays = np.rint(np.arange(reach + 1)[:, None, None] * directions(RAYS)).astype(int)
    strides = np.array([muscle.shape[1], 1])
    profiles = muscle.ravel()[(rays @ strides)[:, None] + ((centres + reach + spread) @ strides)[:, None]]
    totals, squares = np.cumsum(profiles, axis=0), np.cumsum(profiles**2, axis=0)
    best, best_score = Circles(place, MIN_CAVITY * step, (MIN_CAVITY + MIN_THICKNESS) * step, 0.0), -np.inf
    for inner, outer in radii:
        nearest, farthest = allowed(inner, outer)
        holding = np.flatnonzero((distances >= nearest) & (distances <= farthest))
        cavity = totals[inner - 1, holding] / inner
        wall = (totals[outer, holding] - totals[inner, holding]) / (outer - inner)
        outside = (totals[outer + 2, holding] - totals[outer, holding]) / 2
        lining = (profiles[inner, holding] + profiles[inner - 1, holding]) / 2
        # Each ray counts by ratios, so that the side near the coil does not decide. The brightness is that of
        # the band's bright part, so a band that is thicker than the wall loses.
        brightness = (squares[outer, holding] - squares[inner, holding]) / (outer - inner) / wall
        scale = brightness + 0.3 * brightness.mean(axis=1, keepdims=True)
        hollow, inner_edge, outer_edge = (
            ((wall - beyond) / (scale + beyond)).mean(axis=1) for beyond in (cavity, lining, outside)
        )
        scores = hollow + inner_edge + outer_edge
        if scores.max() > best_score:
            n, best_score = scores.argmax(), scores.max()
            centre = place + step * centres[holding[n]]
            best = Circles(centre, step * (inner + 0.5), step * (outer + 0.5), 1.3 * float(hollow[n]))
    return best


def _radii(reach: int, outer_beside: float | None) -> list[tuple[int, int]]:
    """The last step within the cavity, and the last within the wall."""
    low, high = (0.55 * outer_beside, 1.5 * outer_beside) if outer_beside else (0, np.inf)
    return [
        (inner, outer)
        for outer in range(min(round(MAX_RADIUS * reach), reach - 1))
        for inner in range(MIN_CAVITY, outer - MIN_THICKNESS + 1)
        if low <= outer <= high and THICKNESS[0] <= (outer - inner) / inner <= THICKNESS[1]
    ]


def _muscle(images: SliceImages, place: np.ndarray, half_width: int) -> np.ndarray:
    """A square of the weighted image round `place`, in steps, with blood and fat darkened."""
    offsets = images.step * (np.moveaxis(np.indices((2 * half_width + 1,) * 2), 0, -1) - half_width)
    weighted, decay = images.sample(place + offsets)
    # Bright tissue nearby is taken as muscle. Squares keep the noise of a dilated cavity from outweighing its wall.
    near = np.exp(-0.5 * (offsets**2).sum(axis=-1) / (0.35 * images.reach) ** 2)
    usual = float(np.quantile(decay, 0.5, weights=near * weighted**2, method="inverted_cdf"))
    muscle = weighted * (1 - blood_share(decay, usual)) * (1 - fat_share(decay, usual))
    return (muscle + 0.03 * np.average(weighted, weights=near)).astype(np.float32)
