"""The smooth deformation that is left in each frame once its shift is undone.

It has two parts. One is random from frame to frame, as a heart's beats are. The other *follows* the gradient's
direction as a tensor's signal does, like the distortion by eddy currents. No residual shows that part, so it goes
straight into FA. Contrast follows the direction too, so this part is undone only if that removes most of the
differences between directions that a smooth change of brightness leaves.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...core.scheme import Scheme
from .displacement import BUMPS, Motion, bumps
from .leftover import Doubts
from .offsets import GAIN_SPACING, slopes, steady_weights, without_gain
from .priors import SHIFT, Patterns, Prior, learn_prior
from .shells import main_shell, shell_equations
from .shifting import interpolate, splines_of
from .window import Window

MARGIN = 5  # voxels round the box: 2 for the slopes, and the rest for the deformation
MIN_STEPS, MAX_STEPS, SHELL_STEPS = 3, 12, 3
# A gain that can follow the helix also takes up a wall that is off by half its thickness. So these steps allow only
# a gain with this wider spacing, in voxels. The later steps undo what they make of the contrast.
ROUGH_STEPS, ROUGH_GAIN = (2, 3, 4), 30.0
SETTLED = 0.06  # voxels: the usual frame's last step, in the wall
MIN_DEFORMATION = 0.1  # voxels; a smaller SD is left alone
MIN_FOLLOWED = 0.15  # the same, of what follows the direction; a heart's contrast alone gives up to 0.13
LEFT_OVER = 0.15  # the share of a distortion that is too fine for the bumps
CONTRAST = 0.06  # voxels: the SD of the error that the fibres' contrast leaves in a corrected phantom
# The shares of the directions' differences that confirm a distortion, and that rule it out. A distorted heart gives
# 0.75 or more, its contrast alone up to 0.5, and that of a real brain under 0.3.
CONFIRMED, RULED_OUT = 0.6, 0.5
SHIFT_ERROR = 0.03  # voxels: the SD of one frame's measured shift in a rigid heart, as phantoms show it


class _Deformation(NamedTuple):
    """The variances of a frame's heights: at random, and following the direction.

    `explained` is the share of the differences between directions that went when the frames were warped.
    """

    random: float = 0.0
    followed: float = 0.0
    explained: float = 0.0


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


def refine_motion(
    window: Window, shifts: np.ndarray, undecided: np.ndarray, scheme: Scheme
) -> tuple[Motion, Doubts | None]:
    """Add each frame's deformation to its shift, if the frames surely deform, and line up the shells.

    `shifts` are in the window's voxels. If they are zero and nothing deforms, the motion is exactly zero.
    The doubts hold the `undecided` steps that a whole shell shares, since no residual shows those.
    """
    frames, shells = _Frames(window, shifts), scheme.shells
    if not frames.counted.any():
        return Motion(shifts * window.binning), None
    found = tried = _deform(frames, scheme, may_follow=True)
    if tried.followed and tried.explained < CONFIRMED:
        frames.terms[:] = 0
        found = _deform(frames, scheme, may_follow=False)
    # Pairs of rows of terms, whose outer products add up to a covariance, and the weights of the frames that they move.
    doubts, is_deformed = [], bool(found.random or found.followed)
    if tried.followed and tried.explained > RULED_OUT:
        left = CONTRAST**2 + LEFT_OVER**2 * found.followed if found.followed else tried.followed / 4
        doubts += [
            (np.eye(len(frames.basis))[SHIFT:] * left**0.5, weights) for weights in _by_direction(scheme)
        ]
    if is_deformed or shifts.any():
        doubts += [
            (rows, 1.0 * (shells == shell)) for shell, rows in _line_up_shells(frames, shells, found).items()
        ]
    elif not doubts:
        return Motion(shifts), None
    terms = frames.terms - frames.terms.mean(axis=0)
    terms[:, :SHIFT] += shifts
    wall_shifts = terms @ frames.in_wall.mean(axis=-1)
    terms[:, :SHIFT] -= np.median(wall_shifts, axis=0)
    as_terms = np.eye(SHIFT, terms.shape[1])
    doubts.append(
        (as_terms * _error_of_median(wall_shifts, frames.shift_error)[:, None], np.ones(len(shells)))
    )
    for inside in shells == np.unique(shells[undecided.any(axis=1)])[:, None]:
        doubts.append((undecided[inside].mean(axis=0, keepdims=True) / 2 @ as_terms, 1.0 * inside))
    doubts = [(_largest(rows, frames.in_wall), weights) for rows, weights in doubts]

    def motion(terms: np.ndarray, with_bumps: bool) -> Motion:
        shifts, heights = np.split(terms * window.binning, [SHIFT], axis=1)
        if not with_bumps:
            return Motion(shifts)
        return Motion(shifts, heights.reshape(-1, 2, BUMPS, BUMPS), window.box_in_scan)

    return motion(terms, is_deformed), Doubts(
        motion(np.vstack([rows for rows, _ in doubts]), bool(found.random or tried.followed)),
        np.vstack([np.tile(weights, (len(rows), 1)) for rows, weights in doubts]),
    )


def _by_direction(scheme: Scheme) -> np.ndarray:
    """Weights (count, N) that follow the direction and the gradient's strength. A main frame's squares add up to 1."""
    strengths = np.sqrt(scheme.bvals / np.median(scheme.bvals[scheme.shells == main_shell(scheme.shells)]))
    weighted = scheme.bvals > 0
    followed = Patterns.of(scheme.design[weighted] / strengths[weighted, None] ** 2).followed
    weights = np.zeros((len(followed), len(scheme)))
    weights[:, weighted] = followed * strengths[weighted] * np.sqrt(weighted.sum() / len(followed))
    return weights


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


def _deform(frames: _Frames, scheme: Scheme, may_follow: bool) -> _Deformation:
    """Gauss–Newton steps of each frame towards its shell's mean. The terms stay zero if nothing surely deforms."""
    shells, to_shift = scheme.shells, frames.in_wall.mean(axis=-1)
    sizes, main = np.bincount(shells), main_shell(shells)
    order = sorted(np.flatnonzero(sizes > 1).tolist(), key=lambda shell: shell != main)
    patterns = {shell: Patterns.of(scheme.design[shells == shell]) for shell in order}
    weighting = np.bincount(shells, scheme.bvals)  # a distortion's variance goes as b
    random = followed = None
    misfits = []
    if not order:
        return _Deformation()
    for step in range(1, MAX_STEPS + 1):
        before, is_rough = frames.terms.copy(), step in ROUGH_STEPS and followed is not None
        for shell, own in patterns.items():
            inside = shells == shell
            normal, pulls, differences = _equations(frames, frames.aligned(inside), is_rough)
            pulls += frames.terms[inside] @ normal
            if shell == main and not is_rough:
                misfits.append(own.variances(differences))
                random = learn_prior(normal, pulls, own.rest, MIN_DEFORMATION**2) or random
                if may_follow:
                    least = (2 * random.heights if random else 0) + MIN_FOLLOWED**2 * sizes[main] / 5
                    followed = learn_prior(normal, pulls, own.followed, least) or followed
            if not (either := random or followed):
                return _Deformation()
            at_random = random.heights if random else 0.0
            heights = max(followed.heights * weighting[shell] / weighting[main] if followed else 0, at_random)
            # Contrast that no gain takes up is noise to the patterns that follow the direction.
            noisier = misfits[-1][0] / misfits[-1][1] if 0 < misfits[-1][1] < misfits[-1][0] else 1
            noise = followed.noise if followed else either.noise * noisier
            of_rest, of_followed = (
                Prior(at_random, either.noise).inverse(normal),
                Prior(heights, noise).inverse(normal),
            )
            if shell == main:
                variances = either.noise * np.diag(to_shift.T @ of_rest @ to_shift)
                frames.shift_error = max(float(np.sqrt(variances.mean())), SHIFT_ERROR)
            frames.terms[inside] = sum(
                rows.T @ (rows @ pulls @ inverse)
                for rows, inverse in zip(own, (of_followed, of_rest), strict=True)
            )
        moves = np.tensordot(frames.terms - before, frames.in_wall, 1)
        if (
            step >= MIN_STEPS
            and not is_rough
            and np.quantile(np.sqrt((moves**2).mean(axis=(1, 2))), 0.75) < SETTLED
        ):
            break
    if not followed:
        return _Deformation(at_random)
    beyond = max(followed.heights - at_random, 1e-9) * len(patterns[main].followed) / sizes[main]
    first, last = (np.subtract(*misfits[step]) for step in (0, -1))
    return _Deformation(at_random, beyond, 1 - last / max(first, 1e-30))


def _equations(
    frames: _Frames, images: np.ndarray, is_rough: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of frame(x) = gain(x) × mean(x − displacement(x)): the normal matrix, and each frame's right side and misfits."""
    padded_mean, counted = images.mean(axis=0), frames.counted
    mean = padded_mean[2:-2, 2:-2]
    responses = np.einsum("taij,aij->tij", frames.basis[..., 2:-2, 2:-2], -slopes(padded_mean))
    fields = np.concatenate([responses, images[:, 2:-2, 2:-2] - mean])
    spacing = ROUGH_GAIN if is_rough else GAIN_SPACING
    rest = without_gain(fields * counted, mean * counted, spacing)[:, counted]
    jacobian, differences = rest[: len(responses)], rest[len(responses) :]
    if frames.terms.any() and not is_rough:
        weights = np.sqrt(steady_weights(differences**2, counted))  # mildly, as edges that deform misfit too
        jacobian, differences = jacobian * weights, differences * weights
    return jacobian @ jacobian.T, differences @ jacobian.T, rest[len(responses) :]


def _line_up_shells(frames: _Frames, shells: np.ndarray, found: _Deformation) -> dict[int, np.ndarray]:
    """Move all frames of each shell alike, until their mean lies on the main shell's.

    Returns each moved shell's doubts: rows of terms, whose outer products add up to the covariance.
    """
    sizes, main = np.bincount(shells), main_shell(shells)
    means = np.stack([frames.aligned(shells == shell).mean(axis=0) for shell in range(len(sizes))])
    splines = splines_of(means)
    used = len(frames.basis) if found.random or found.followed else SHIFT
    doubts = {}
    for shell in np.flatnonzero(np.arange(len(sizes)) != main).tolist():
        # A shell's mean has what is left of its frames' deformations, which is less the more they are. Repeats do
        # not lessen what follows the direction, of which five patterns were seen, and the mean is the sixth.
        prior = Prior(found.random * (1 / sizes[shell] + 1 / sizes[main]) + found.followed / 5, 1.0)
        terms = np.zeros((1, len(frames.basis)))
        for _ in range(SHELL_STEPS):
            image = frames.warped(splines[[shell]], terms)[0]
            normal, pull = shell_equations(image, means[main], frames.basis[:used], frames.counted)
            terms[:, :used] = (pull + terms[:, :used] @ normal) @ prior.inverse(normal)
        frames.terms[shells == shell] += terms
        doubts[shell] = np.linalg.cholesky(prior.inverse(normal)).T @ np.eye(used, len(frames.basis))
    return doubts
