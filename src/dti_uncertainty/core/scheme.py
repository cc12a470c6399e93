"""A diffusion encoding scheme: its design matrix, shells and repeats."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .errors import InputError
from .signal_models import TENSOR, SignalModel

UNKNOWNS = 7  # that kernels solve for: six tensor elements and log S0
UNIT = 1e-3  # mm²/s; kernels count diffusivity in this unit, which keeps their numbers near 1
MAX_CONDITION = 100.0  # good schemes give 4–13, a poor one 40, b = 495–505 alone over 500
MAX_BENDS = 8
ENOUGH_SPARE = 8  # volumes; t is then 2.3, against 12.7 with one
SAME_DIRECTION = np.cos(np.radians(3.0))
UNWEIGHTED_B = 5.0  # s/mm²; below this, direction does not matter


def quadratic_form(directions: np.ndarray) -> np.ndarray:
    """Rows that turn a tensor (xx yy zz xy xz yz) into gᵀDg. A zero direction is isotropic."""
    x, y, z = np.moveaxis(np.asarray(directions, float), -1, 0)
    rows = np.stack([x * x, y * y, z * z, 2 * x * y, 2 * x * z, 2 * y * z], axis=-1)
    rows[~rows.any(axis=-1), :3] = 1 / 3
    return rows


def first_alike(alike: np.ndarray) -> np.ndarray:
    """Number the groups of a likeness matrix from 0, each item joining the first that it resembles."""
    return np.unique(alike.argmax(axis=1), return_inverse=True)[1]


def new_axes(patterns: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Orthonormal rows (axes, N) for what patterns (N, count) of about unit size add to known ones, largest first."""
    axes, sizes, _ = np.linalg.svd(
        patterns - known @ np.linalg.lstsq(known, patterns)[0], full_matrices=False
    )
    return axes.T[sizes > 0.1]


@dataclass(frozen=True, eq=False)
class Scheme:
    """How some volumes were encoded, and what is fitted to them.

    Attributes
    ----------
    bvals, bvecs
        (N) in s/mm², and (N, 3) unit directions in scanner RAS.
    noise
        (N): the volumes' noise SDs, if they differ.
    seen_misfit
        (N, patterns): ways in which the scan was seen to leave the model, such as that of crossing fibres.
    """

    bvals: np.ndarray
    bvecs: np.ndarray
    noise: np.ndarray | None = None
    seen_misfit: np.ndarray | None = None
    model: SignalModel = TENSOR

    def __len__(self) -> int:
        return len(self.bvals)

    @cached_property
    def noise_levels(self) -> np.ndarray:
        """Each volume's noise SD in units of σ, which is always that at the highest b."""
        return np.ones(len(self)) if self.noise is None else self.noise / self.noise[self.bvals.argmax()]

    @cached_property
    def has_even_noise(self) -> bool:
        return bool((self.noise_levels == 1).all())

    @cached_property
    def weighting(self) -> np.ndarray:
        """(N, 6): from any tensor in 10⁻³ mm²/s to the log attenuation."""
        return -self.bvals[:, None] * UNIT * quadratic_form(self.bvecs)

    @cached_property
    def design(self) -> np.ndarray:
        """X, such that log S = X · (D in 10⁻³ mm²/s, log S0) for the model's tensors."""
        return np.column_stack([self.weighting @ self.model.span @ self.model.span.T, np.ones(len(self))])

    @cached_property
    def _free_design(self) -> np.ndarray:
        """The same with a column for each of the model's unknowns."""
        return np.column_stack([self.weighting @ self.model.span, np.ones(len(self))])

    @cached_property
    def shells(self) -> np.ndarray:
        """Each volume's shell, counted from the lowest b. A step in b of over 10% starts a new one."""
        order = np.argsort(self.bvals)
        ordered = self.bvals[order]
        starts = np.diff(ordered, prepend=ordered[0]) > np.maximum(0.1 * ordered, UNWEIGHTED_B)
        return np.cumsum(starts)[np.argsort(order)]

    @property
    def shell_b_values(self) -> np.ndarray:
        """Each shell's mean b, from the lowest."""
        return np.bincount(self.shells, self.bvals) / np.bincount(self.shells)

    @cached_property
    def repeats(self) -> np.ndarray:
        """Each volume's encoding: volumes with one number repeat each other."""
        directionless = (self.bvals <= UNWEIGHTED_B) | ~self.bvecs.any(axis=1)
        parallel = abs(self.bvecs @ self.bvecs.T) > SAME_DIRECTION
        alike = np.where(
            directionless[:, None] | directionless, directionless[:, None] & directionless, parallel
        )
        return first_alike(alike & (self.shells[:, None] == self.shells))

    @cached_property
    def misfit(self) -> np.ndarray:
        """(patterns, N), orthonormal: what the log signal may hold beyond the model, and that is not noise.

        These are any anisotropy that the model leaves out, `seen_misfit`, and the bends of the shells' means. Two
        shells have no bend. Of many, the smoothest bends are taken, which use at most half the spare volumes.
        """
        seen = [] if self.seen_misfit is None else [self.seen_misfit]
        known = new_axes(
            np.hstack([self.weighting / max(self.bvals.max() * UNIT, 1e-9), *seen]), self._free_design
        )
        shells = int(self.shells.max()) + 1
        most = max(min(shells - 2, (len(self) - self.model.unknowns - len(known)) // 2, MAX_BENDS), 0)
        waves = np.cos(np.pi * np.outer((self.shells + 0.5) / shells, np.arange(1, most + 2)))
        bends = new_axes(waves, np.hstack([self._free_design, known.T]))[:most]
        return np.ascontiguousarray(np.vstack([known, bends]), np.float32)

    @cached_property
    def columns(self) -> np.ndarray:
        """(N, terms): the model's unknowns, and then its misfit."""
        return np.hstack([self._free_design, self.misfit.T])

    @property
    def spare(self) -> int:
        """How many volumes are left to measure the noise."""
        return len(self) - self.columns.shape[1]

    @property
    def borrows_noise(self) -> bool:
        """Whether so few volumes are spare that an ADC takes its noise from other voxels' residuals too."""
        return self.model is not TENSOR and self.spare < ENOUGH_SPARE

    @cached_property
    def hides_a_bend(self) -> bool:
        """Whether the residuals hold a bend in the decay, since `misfit` could not afford them all."""
        return bool(abs(self.unexplained @ np.eye(self.shells.max() + 1)[self.shells]).max() > 0.05)

    @cached_property
    def unexplained(self) -> np.ndarray:
        """(N, N): the matrix that leaves of the volumes' values what neither the model nor its misfit explains."""
        axes = np.linalg.qr(self.columns)[0]
        return np.eye(len(self)) - axes @ axes.T

    def typically_weighted(self, columns: np.ndarray) -> np.ndarray:
        """Rows (N, ...) weighted as in tissue whose signal falls by 1/e at the highest b."""
        return columns * (np.exp(-self.bvals / self.bvals.max()) / self.noise_levels)[:, None]

    @cached_property
    def fitted_axes(self) -> np.ndarray:
        """Q, such that the hat matrix H = QQᵀ turns weighted samples into their fit with its misfit."""
        return np.linalg.qr(self.typically_weighted(self.columns))[0]

    @cached_property
    def slack(self) -> np.ndarray:
        """1 − leverage: the share of each volume's own error that its residual shows, in typical tissue."""
        return (1 - (self.fitted_axes**2).sum(axis=1)).clip(0)

    @cached_property
    def direction_count(self) -> int:
        """The number of distinct axes along which diffusion is encoded."""
        axes = self.bvecs[(self.bvals > 0) & self.bvecs.any(axis=1)]
        return int(first_alike(abs(axes @ axes.T) > SAME_DIRECTION).max()) + 1 if len(axes) else 0

    @cached_property
    def condition(self) -> float:
        """The design's condition number, with b scaled to 1."""
        if len(self) < self.model.unknowns or not self.bvals.any():
            return np.inf
        scale = np.append(np.full(self.model.unknowns - 1, self.bvals.max() * UNIT), 1)
        return float(np.linalg.cond(self._free_design / scale))

    def check(self) -> None:
        """Refuse a scheme that cannot be fitted, naming the cause."""
        if self.condition <= MAX_CONDITION:
            return
        if not self.bvals.any():
            cause = "every b-value is 0"
        elif self.model is TENSOR and self.direction_count < 6:
            cause = f"there are {self.direction_count} distinct directions"
        elif np.ptp(self.bvals) < 0.2 * self.bvals.max():
            cause = f"the b-values span only {self.bvals.min():g} to {self.bvals.max():g}, which cannot tell S0 from the decay"
        elif len(self) < self.model.unknowns:
            cause = f"there are only {len(self)} volumes"
        else:
            cause = "the directions lie too near one plane or cone"
        raise InputError(f"No {self.model.fitted} can be fitted: {cause}. {self.model.needs}")

    def describe(self) -> str:
        """Each shell's b with its number of volumes, as in 'b = 0 (×5), 800 (×60)'."""
        shells = []
        for shell, count in enumerate(np.bincount(self.shells)):
            own = self.bvals[self.shells == shell]
            span = "–".join(dict.fromkeys(f"{b:.0f}" for b in (own.min(), own.max())))
            shells.append(f"{span} (×{count})" if count > 1 else span)
        return f"b = {', '.join(shells)}"
