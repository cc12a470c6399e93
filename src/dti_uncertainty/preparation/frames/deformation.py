"""The smooth deformation that is left in each frame once its shift is undone."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...core.scheme import Scheme
from .displacement import BUMPS, Motion, bumps
from .leftover import EVERY_SHELL, Doubts
from .offsets import slopes, steady_weights, without_gain
from .shells import shell_equations
from .shifting import interpolate, splines_of
from .wall_signal import hat_matrix
from .window import Window

MARGIN = 5  # voxels round the box: 2 for the slopes, and the rest for the deformation
MIN_STEPS, MAX_STEPS, SHELL_STEPS = 3, 12, 3
SETTLED = 0.06  # voxels: the usual frame's last step, in the wall
MIN_SPARE = 4  # frames beyond those that the tensor takes up
MIN_DEFORMATION = 0.1  # voxels; a smaller SD is left alone
MIN_EVIDENCE = 20.0  # the log of how much likelier deformation is than noise alone
RATIOS = np.append(0, np.geomspace(1e-1, 1e6, 50))  # of the heights' variance to the noise's
SHIFT_ERROR = 0.03  # voxels: the SD of one frame's measured shift in a rigid heart, as phantoms show it
SHIFT_LEFT = 0.5  # voxels: the SD of what the search may have left of a shift
SHIFT = 2  # the first terms of each frame are its shift, and the others are the heights of its bumps


class _Prior(NamedTuple):
    """The variance of the bumps' heights, and that of the images' noise."""

    heights: float
    noise: float


class _Frames:
    """A window's frames, and the terms (N, SHIFT + 2 × BUMPS²) of the motion that is found in them."""

    def __init__(self, window: Window, shifts: np.ndarray) -> None:
        self.shifted = window.sample(shifts, MARGIN)
        self.counted = window.near & window.in_view(shifts)
        self.shift_error = SHIFT_ERROR
        self.terms = np.zeros((len(shifts), SHIFT + 2 * BUMPS**2))
        self.places = [np.arange(-2, size + 2) for size in window.near.shape]
        rows, columns = (bumps(along, 0, along[-3]) for along in self.places)
        shapes = np.einsum("ia,jb->abij", rows, columns).reshape(BUMPS**2, len(rows), len(columns))
        # The displacement (terms, 2, X, Y) of a unit of each term, on the box and a margin of 2.
        self.basis = np.zeros((self.terms.shape[1], 2, *shapes.shape[1:]), np.float32)
        for axis in range(2):
            self.basis[axis, axis] = 1
            self.basis[SHIFT + axis * BUMPS**2 :][: BUMPS**2, axis] = shapes
        self.in_wall = self.basis[..., 2:-2, 2:-2][..., window.wall]

    @cached_property
    def splines(self) -> np.ndarray:
        return splines_of(self.shifted)

    def drop_bumps(self) -> None:
        self.terms, self.basis, self.in_wall = self.terms[:, :SHIFT], self.basis[:SHIFT], self.in_wall[:SHIFT]

    def aligned(self, chosen: np.ndarray) -> np.ndarray:
        """Some frames on the box and a margin of 2, with their terms undone."""
        if not self.terms[chosen].any():
            return self.shifted[chosen, MARGIN - 2 : 2 - MARGIN, MARGIN - 2 : 2 - MARGIN]
        return self.warped(self.splines[chosen], self.terms[chosen])

    def warped(self, splines: np.ndarray, terms: np.ndarray) -> np.ndarray:
        """Images on the box and a margin of 2, from their splines on any wider margin."""
        shape = self.basis.shape[2:]
        grid = np.indices(shape, np.float32) + (splines.shape[1] - shape[0]) // 2
        return interpolate(splines, grid + np.tensordot(terms.astype(np.float32), self.basis, 1))


def refine_motion(window: Window, shifts: np.ndarray, scheme: Scheme) -> tuple[Motion, Doubts | None]:
    """Add each frame's deformation to its shift, if the frames surely deform, and line up the shells.

    `shifts` are in the window's voxels. If they are zero and nothing deforms, the motion is exactly zero.
    """
    frames = _Frames(window, shifts)
    if not frames.counted.any():
        return Motion(shifts * window.binning), None
    prior = _deform(frames, scheme)
    if prior is None and not shifts.any():
        return Motion(shifts), None
    if prior is None:
        frames.drop_bumps()
    doubts = _line_up_shells(frames, scheme.shells, prior)
    terms = frames.terms - frames.terms.mean(axis=0)
    terms[:, :SHIFT] += shifts
    wall_shifts = terms @ frames.in_wall.mean(axis=-1)
    terms[:, :SHIFT] -= np.median(wall_shifts, axis=0)
    doubts = {shell: _largest(doubt, frames.in_wall) for shell, doubt in doubts.items()}
    doubts[EVERY_SHELL] = (
        np.eye(SHIFT, terms.shape[1]) * _error_of_median(wall_shifts, frames.shift_error)[:, None]
    )

    def motion(terms: np.ndarray) -> Motion:
        shifts, heights = np.split(terms * window.binning, [SHIFT], axis=1)
        return (
            Motion(shifts, heights.reshape(-1, 2, BUMPS, BUMPS), window.box_in_scan)
            if prior
            else Motion(shifts)
        )

    moved_shells = np.repeat(list(doubts), [len(doubt) for doubt in doubts.values()])
    return motion(terms), Doubts(motion(np.vstack(list(doubts.values()))), moved_shells)


def _largest(doubts: np.ndarray, in_wall: np.ndarray) -> np.ndarray:
    """As few independent doubts (count, terms) as hold nearly all of their variance in the wall."""
    fields = doubts @ in_wall.reshape(len(in_wall), -1)
    variances, mixtures = np.linalg.eigh(fields @ fields.T)
    return mixtures[:, np.cumsum(variances) > 0.02 * variances.sum()].T @ doubts


def _error_of_median(shifts: np.ndarray, shift_error: float) -> np.ndarray:
    """The SD by which the errors of single frames' shifts (N, 2) move their median, along each axis."""
    errors = np.random.default_rng(0).normal(0, shift_error, (200, *shifts.shape))
    strays = np.median(np.sort(shifts, axis=0) + errors, axis=1) - np.median(shifts, axis=0)
    return np.sqrt((strays**2).mean(axis=0))


def _deform(frames: _Frames, scheme: Scheme) -> _Prior | None:
    """Gauss–Newton steps of each frame towards its shell's mean. None if nothing surely deforms."""
    sizes, prior, to_shift = np.bincount(scheme.shells), None, frames.in_wall.mean(axis=-1)
    for step in range(1, MAX_STEPS + 1):
        before = frames.terms.copy()
        for shell in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes > 1)]:
            inside = scheme.shells == shell
            normal, pulls = _equations(frames, frames.aligned(inside))
            pulls += frames.terms[inside] @ normal
            if shell == sizes.argmax():
                prior = _learn_prior(normal, pulls, scheme.design[inside]) or prior
            if prior is None:
                return None
            inverse = np.linalg.inv(
                _penalised(normal, prior.noise / prior.heights, prior.noise / SHIFT_LEFT**2)
            )
            if shell == sizes.argmax():
                variances = prior.noise * np.diag(to_shift.T @ inverse @ to_shift)
                frames.shift_error = max(float(np.sqrt(variances.mean())), SHIFT_ERROR)
            terms = pulls @ inverse
            frames.terms[inside] = terms - terms.mean(axis=0)
        moves = np.tensordot(frames.terms - before, frames.in_wall, 1)
        if step >= MIN_STEPS and np.median(np.sqrt((moves**2).mean(axis=(1, 2)))) < SETTLED:
            break
    return prior


def _equations(frames: _Frames, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The normal matrix and each frame's right side, of frame(x) = gain(x) × mean(x − displacement(x))."""
    padded_mean, counted = images.mean(axis=0), frames.counted
    mean = padded_mean[2:-2, 2:-2]
    responses = np.einsum("taij,aij->tij", frames.basis[..., 2:-2, 2:-2], -slopes(padded_mean))
    fields = np.concatenate([responses, images[:, 2:-2, 2:-2] - mean])
    rest = without_gain(fields * counted, mean * counted)[:, counted]
    jacobian, differences = rest[: len(responses)], rest[len(responses) :]
    if frames.terms.any():
        weights = np.sqrt(steady_weights(differences**2, counted))  # mildly, as edges that deform misfit too
        jacobian, differences = jacobian * weights, differences * weights
    return jacobian @ jacobian.T, differences @ jacobian.T


def _learn_prior(normal: np.ndarray, pulls: np.ndarray, design: np.ndarray) -> _Prior | None:
    """The likeliest variances of the heights and of the noise.

    Notes
    -----
    Along an eigenvector of the normal matrix with the eigenvalue λ, a frame's pull has the variance
    λ × (noise + λ × heights). What follows the direction of diffusion is left out, as contrast can cause it.
    """
    hat = hat_matrix(design, np.ones(len(design), bool))
    slack, spare = 1 - hat.diagonal(), len(hat) - np.trace(hat)
    if spare < MIN_SPARE - 0.5:
        return None
    through_shift = np.linalg.pinv(normal[:SHIFT, :SHIFT]) @ normal[:SHIFT]
    values, vectors = np.linalg.eigh(normal - normal[:, :SHIFT] @ through_shift)
    seen = values > max(1e-4 * values[-1], 1e-9)
    if not seen.any():
        return None
    scores = (pulls - pulls[:, :SHIFT] @ through_shift) @ vectors[:, seen] / np.sqrt(values[seen])
    squares = (scores - hat @ scores)[slack > 0.05] ** 2 / slack[slack > 0.05, None]
    # Each frame has a scale of its own, so that a few with dropouts do not decide.
    spreads = 1 + RATIOS[:, None] * values[seen]
    noises = squares @ (1 / spreads.T) / seen.sum() + 1e-30
    costs = (seen.sum() * np.log(noises) + np.log(spreads).sum(axis=1)).mean(axis=0) * spare / 2
    best = costs.argmin()
    noise = float(np.median(noises[:, best]))
    if costs[0] - costs[best] < MIN_EVIDENCE or RATIOS[best] * noise < MIN_DEFORMATION**2:
        return None
    return _Prior(RATIOS[best] * noise, noise)


def _penalised(normal: np.ndarray, stiffness: float, shift_stiffness: float) -> np.ndarray:
    """A normal matrix with a penalty on the heights, which keeps them from fitting the noise."""
    penalty = np.full(len(normal), stiffness)
    penalty[:SHIFT] = shift_stiffness
    return normal + np.diag(penalty)


def _line_up_shells(frames: _Frames, shells: np.ndarray, prior: _Prior | None) -> dict[int, np.ndarray]:
    """Move all frames of each shell alike, until their mean lies on the largest shell's.

    Returns each moved shell's doubts: rows of terms, whose outer products add up to the covariance.
    """
    sizes = np.bincount(shells)
    means = np.stack([frames.aligned(shells == shell).mean(axis=0) for shell in range(len(sizes))])
    splines = splines_of(means)
    doubts = {}
    for shell in np.flatnonzero(np.arange(len(sizes)) != sizes.argmax()).tolist():
        # A shell's mean has what is left of its frames' deformations, which is less the more they are.
        variance = prior.heights * (1 / sizes[shell] + 1 / sizes.max()) if prior else 1e-12
        terms = np.zeros((1, len(frames.basis)))
        for _ in range(SHELL_STEPS):
            image = frames.warped(splines[[shell]], terms)[0]
            normal, pull = shell_equations(image, means[sizes.argmax()], frames.basis, frames.counted)
            terms = np.linalg.solve(
                _penalised(normal, 1 / variance, 1 / SHIFT_LEFT**2), (pull + terms @ normal).T
            ).T
        frames.terms[shells == shell] += terms
        doubts[shell] = np.linalg.inv(np.linalg.cholesky(_penalised(normal, 1 / variance, 1 / SHIFT_LEFT**2)))
    return doubts
