"""A left ventricle that is not round, among the tissues that make its wall hard to find.

Places are in mm from the long axis: u and v in the slice, and w towards the base.
"""

from dataclasses import dataclass

import numpy as np

from dti_uncertainty.core.scheme import Scheme
from dti_uncertainty.phantoms.heart import AXES
from dti_uncertainty.phantoms.signal import attenuation, depth_in_ellipse, filled, tensor_from

MUSCLE = (2.1e-3, 1.45e-3, 0.95e-3)  # eigenvalues, mm²/s
E2A = 35.0
LENGTH = 70.0  # mm from the widest level to the apex
INSERTIONS = {"anterior": 120.0, "inferior": 240.0}  # degrees on the bull's-eye
SHARP = 0.25  # mm; the scanner's blur comes later


@dataclass(frozen=True, eq=False)
class Anatomy:
    """One synthetic person.

    Attributes
    ----------
    turn, lean
        How far the heart is turned about its long axis, in degrees: in the image, and in the body.
    radius, thickness
        Of the epicardium and of the wall at the widest level, in mm.
    bulges, thickenings
        Complex shares of those two, for the harmonics 2 and 3, and 1 and 2, round the wall.
    papillary
        (2, 3): each muscle's angle, its radius in mm, and how many radii its centre lies inside the wall.
    """

    turn: float
    lean: float
    radius: float
    thickness: float
    bulges: np.ndarray
    thickenings: np.ndarray
    papillary: np.ndarray

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Anatomy":
        phases = np.exp(2j * np.pi * rng.random((2, 2)))
        return cls(
            rng.uniform(0, 360),
            rng.uniform(-20, 20),
            rng.uniform(29, 36),
            rng.uniform(9, 12),
            rng.uniform((0.04, 0.01), (0.1, 0.04)) * phases[0],
            rng.uniform((0.05, 0.02), (0.18, 0.08)) * phases[1],
            rng.uniform([(20, 3.5, 0.6), (275, 3.5, 0.6)], [(55, 5, 1.2), (310, 5, 1.2)]),
        )

    @property
    def axes(self) -> np.ndarray:
        """u, v and w in scanner RAS, as columns. The heart lies in the body as usual, however the image is turned."""
        cos, sin = np.cos(np.radians(self.turn + self.lean)), np.sin(np.radians(self.turn + self.lean))
        return AXES @ np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])

    def angle(self, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        """Degrees on the bull's-eye."""
        return (np.degrees(np.arctan2(-v, u)) - self.turn) % 360

    def place(self, angle: float, radius: float) -> tuple[float, float]:
        """u and v at an angle on the bull's-eye."""
        turned = np.radians(angle + self.turn)
        return radius * np.cos(turned), -radius * np.sin(turned)

    def radii(self, angle: np.ndarray | float, w: float) -> tuple[np.ndarray, np.ndarray]:
        """Of the endocardium and of the epicardium."""
        wave = np.exp(1j * np.radians(angle))
        bulge = (self.bulges[0] * wave**2 + self.bulges[1] * wave**3).real
        thickening = (self.thickenings[0] * wave + self.thickenings[1] * wave**2).real
        outer = self.radius * np.sqrt(1 - (w / LENGTH) ** 2) * (1 + bulge)
        return outer - self.thickness * (1 + thickening), outer

    def depth(self, u: np.ndarray, v: np.ndarray, w: float) -> np.ndarray:
        """0 at the endocardium and 1 at the epicardium, and beyond those outside the wall."""
        inner, outer = self.radii(self.angle(u, v), w)
        return (np.hypot(u, v) - inner) / (outer - inner)

    def helix_angle(self, u: np.ndarray, v: np.ndarray, w: float) -> np.ndarray:
        return 60 - 120 * np.clip(self.depth(u, v, w), 0, 1)

    def tensor(self, u: np.ndarray, v: np.ndarray, w: float) -> np.ndarray:
        """Of healthy muscle, whose fibres lie in the surfaces of equal depth."""
        step = 0.01
        ahead = [self.depth(u + step, v, w), self.depth(u, v + step, w), self.depth(u, v, w + step)]
        outward = _unit((np.stack(ahead, axis=-1) - self.depth(u, v, w)[..., None]) @ self.axes.T)
        around = _unit(np.cross(AXES[:, 2], outward))
        upward = np.cross(outward, around)
        helix, sheet = np.radians(self.helix_angle(u, v, w))[..., None], np.radians(E2A)
        fibre = np.cos(helix) * around + np.sin(helix) * upward
        second = np.cos(sheet) * (np.cos(helix) * upward - np.sin(helix) * around) + np.sin(sheet) * outward
        return tensor_from(*zip(MUSCLE, (fibre, second, np.cross(fibre, second)), strict=True))

    def signal(
        self, u: np.ndarray, v: np.ndarray, w: float, scheme: Scheme, blood: float, lesion: np.ndarray
    ) -> np.ndarray:
        """(..., N), relative to muscle at b = 0. `lesion` multiplies the wall's tensor."""
        shares = self._shares(u, v, w)
        others = {  # brightness at b = 0, and diffusivity in mm²/s
            "papillary": (1.0, 1.5e-3),
            "blood": (blood, 8e-3),
            "right wall": (0.95, 1.6e-3),
            "fat": (0.9, 0.3e-3),
            "liver": (0.75, 1.2e-3),
        }
        decays = np.array([level * np.exp(-scheme.bvals * md) for level, md in others.values()])
        signal = np.stack([shares[name] for name in others], axis=-1) @ decays
        wall = shares["wall"] > 1e-4
        tensor = self.tensor(u[wall], v[wall], w) * lesion[wall][:, None]
        signal[wall] += shares["wall"][wall][:, None] * attenuation(tensor, scheme)
        return signal

    def _shares(self, u: np.ndarray, v: np.ndarray, w: float) -> dict[str, np.ndarray]:
        """How much of each place each tissue takes. A tissue gets only what the earlier ones leave."""
        angle, radius = self.angle(u, v), np.hypot(u, v)
        inner, outer = self.radii(angle, w)
        along, across = radius * np.cos(np.radians(angle)), radius * np.sin(np.radians(angle))
        # The right ventricle is a bulge on the epicardium, whose cavity ends just short of the insertions.
        from_septum = np.minimum(abs(angle - 180) / 64, 1)
        in_right = outer + 24 * (1 - from_septum**2) ** 0.6 - radius
        size = self.radii(270, w)[1]
        depths = {
            "wall": np.minimum(radius - inner, outer - radius),
            "papillary": np.maximum(*(self._in_papillary(u, v, w, *muscle) for muscle in self.papillary)),
            "blood": np.maximum(outer - radius, in_right - 4.5),
            "right wall": in_right,
            "fat": outer + 5 * (1 - ((angle - 85) / 45) ** 2) - radius,
            "liver": depth_in_ellipse(along + 8, across + size + 26, 62, 30),
        }
        shares, left = {}, np.ones_like(u)
        for name, depth in depths.items():
            shares[name] = left * filled(depth, SHARP)
            left = left - shares[name]
        return shares

    def _in_papillary(
        self, u: np.ndarray, v: np.ndarray, w: float, angle: float, size: float, inset: float
    ) -> np.ndarray:
        centre = self.place(angle, float(self.radii(angle, w)[0]) - inset * size)
        return size - np.hypot(u - centre[0], v - centre[1])


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
