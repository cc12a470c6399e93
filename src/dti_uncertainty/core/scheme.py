"""A diffusion encoding scheme: its design matrix, shells and repeats."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .errors import InputError
from .notices import counted

UNKNOWNS = 7  # six tensor elements and log S0
UNIT = 1e-3  # mm²/s; kernels count diffusivity in this unit, which keeps their numbers near 1
MAX_CONDITION = 100.0  # good schemes give 4–13, a poor one 40, b = 495–505 alone over 500
MAX_BENDS = 8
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


@dataclass(frozen=True, eq=False)
class Scheme:
    """b-values (N) in s/mm², unit directions (N, 3) in scanner RAS and, if they differ, the volumes' noise SDs."""

    bvals: np.ndarray
    bvecs: np.ndarray
    noise: np.ndarray | None = None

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
    def design(self) -> np.ndarray:
        """X, such that log S = X · (D in 10⁻³ mm²/s, log S0)."""
        weighting = self.bvals[:, None] * UNIT * quadratic_form(self.bvecs)
        return np.column_stack([-weighting, np.ones(len(self))])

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
    def bends(self) -> np.ndarray:
        """(bends, N): the ways in which the shells' means can leave the design's straight decay.

        Two shells have none. Of many shells, the smoothest bends are taken, which use at most half the spare volumes.
        """
        shells = int(self.shells.max()) + 1
        most = min(shells - 2, (len(self) - UNKNOWNS) // 2, MAX_BENDS)
        if most < 1:
            return np.empty((0, len(self)), np.float32)
        waves = np.cos(np.pi * np.outer((self.shells + 0.5) / shells, np.arange(1, most + 2)))
        new, sizes, _ = np.linalg.svd(
            waves - self.design @ np.linalg.lstsq(self.design, waves)[0], full_matrices=False
        )
        return np.ascontiguousarray(new.T[sizes > 0.1][:most], np.float32)

    def typically_weighted(self, columns: np.ndarray) -> np.ndarray:
        """Rows (N, ...) weighted as in tissue whose signal falls by 1/e at the highest b."""
        return columns * (np.exp(-self.bvals / self.bvals.max()) / self.noise_levels)[:, None]

    def fitted_axes(self) -> np.ndarray:
        """Q, such that the hat matrix H = QQᵀ turns weighted samples into their fit with the decay's bend."""
        return np.linalg.qr(self.typically_weighted(np.column_stack([self.design, self.bends.T])))[0]

    @cached_property
    def direction_count(self) -> int:
        """The number of distinct axes along which diffusion is encoded."""
        axes = self.bvecs[(self.bvals > 0) & self.bvecs.any(axis=1)]
        return int(first_alike(abs(axes @ axes.T) > SAME_DIRECTION).max()) + 1 if len(axes) else 0

    @cached_property
    def condition(self) -> float:
        """The design's condition number, with b scaled to 1."""
        if len(self) < UNKNOWNS or not self.bvals.any():
            return np.inf
        scale = np.append(np.full(6, self.bvals.max() * UNIT), 1)
        return float(np.linalg.cond(self.design / scale))

    def check(self) -> None:
        """Refuse a scheme that gives no tensor, naming the cause."""
        if self.condition <= MAX_CONDITION:
            return
        if not self.bvals.any():
            cause = "every b-value is 0"
        elif self.direction_count < 6:
            cause = f"there are {self.direction_count} distinct directions"
        elif np.ptp(self.bvals) < 0.2 * self.bvals.max():
            cause = f"the b-values span only {self.bvals.min():g} to {self.bvals.max():g}, so S0 and MD cannot be told apart"
        elif len(self) < UNKNOWNS:
            cause = f"there are only {len(self)} volumes"
        else:
            cause = "the directions lie too near one plane or cone"
        raise InputError(
            f"No tensor can be fitted: {cause}. "
            "A tensor needs 7 volumes, with six well-spread directions and two distinct b-values."
        )

    def describe(self) -> list[str]:
        """One line for each shell."""
        lines = []
        for shell in np.unique(self.shells):
            inside = self.shells == shell
            low, high = self.bvals[inside].min(), self.bvals[inside].max()
            span = f"{low:.0f}" if round(low) == round(high) else f"{low:.0f}–{high:.0f}"
            encodings = len(np.unique(self.repeats[inside]))
            directions = f" in {encodings} directions" if encodings > 1 else ""
            lines.append(f"b = {span}: {counted(int(inside.sum()), 'volume')}{directions}")
        return lines
