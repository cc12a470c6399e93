"""How much a slice's frames deform, learnt from the frames themselves, so that the fit does not follow their noise."""

from typing import NamedTuple

import numpy as np

MIN_SPARE = 4  # patterns of frames from which a variance is learnt
MIN_EVIDENCE = 20.0  # the log of how much likelier deformation is than noise alone
RATIOS = np.append(0, np.geomspace(1e-1, 1e6, 50))  # of the heights' variance to the noise's
SHIFT_LEFT = 0.5  # voxels: the SD of what the search may have left of a shift
SHIFT = 2  # the first terms of each frame are its shift, and the others are the heights of its bumps


class Prior(NamedTuple):
    """The variance of the bumps' heights, and that of the images' noise."""

    heights: float
    noise: float

    def inverse(self, normal: np.ndarray) -> np.ndarray:
        """Of a normal matrix, with the penalty that keeps the heights from fitting the noise."""
        penalty = np.where(np.arange(len(normal)) < SHIFT, SHIFT_LEFT**-2, 1 / max(self.heights, 1e-12))
        return np.linalg.inv(normal + np.diag(self.noise * penalty))


class Patterns(NamedTuple):
    """Orthonormal rows (count, N) of differences between a shell's frames: those that a tensor can give, and the rest."""

    followed: np.ndarray
    rest: np.ndarray

    @classmethod
    def of(cls, design: np.ndarray) -> "Patterns":
        elements = design[:, :6]
        centring = np.linalg.svd(np.ones((1, len(design))))[2][1:]
        mixtures, sizes, _ = np.linalg.svd(centring @ elements)
        # Slight differences in b within a shell make no pattern.
        count = np.count_nonzero(sizes > 0.05 * np.linalg.norm(elements) + 1e-3)
        return cls(*np.split(mixtures.T @ centring, [count]))

    def variances(self, misfits: np.ndarray) -> np.ndarray:
        """Of misfits (N, voxels): that of a pattern that follows the direction, and that of another."""
        return np.array([((rows @ misfits) ** 2).sum() / max(len(rows), 1) for rows in self])


def learn_prior(normal: np.ndarray, pulls: np.ndarray, patterns: np.ndarray, least: float) -> Prior | None:
    """The likeliest variances of the heights and of the noise in some `patterns`, if the first is surely over `least`.

    Notes
    -----
    Along an eigenvector of the normal matrix with the eigenvalue λ, a frame's pull has the variance
    λ × (noise + λ × heights).
    """
    slack, spare = (patterns**2).sum(axis=0), len(patterns)
    if spare < MIN_SPARE:
        return None
    through_shift = np.linalg.pinv(normal[:SHIFT, :SHIFT]) @ normal[:SHIFT]
    values, vectors = np.linalg.eigh(normal - normal[:, :SHIFT] @ through_shift)
    seen = values > max(1e-4 * values[-1], 1e-9)
    if not seen.any():
        return None
    scores = (pulls - pulls[:, :SHIFT] @ through_shift) @ vectors[:, seen] / np.sqrt(values[seen])
    shows = slack > 0.05 * slack.max()  # of many frames, each has only a small part in five patterns
    squares = (patterns.T @ (patterns @ scores))[shows] ** 2 / slack[shows, None]
    # Each frame has a scale of its own, so that a few with dropouts do not decide.
    spreads = 1 + RATIOS[:, None] * values[seen]
    noises = squares @ (1 / spreads.T) / seen.sum() + 1e-30
    costs = (seen.sum() * np.log(noises) + np.log(spreads).sum(axis=1)).mean(axis=0) * spare / 2
    best = costs.argmin()
    noise = float(np.median(noises[:, best]))
    if costs[0] - costs[best] < MIN_EVIDENCE or RATIOS[best] * noise < least:
        return None
    return Prior(RATIOS[best] * noise, noise)
