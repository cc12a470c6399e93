"""A bare left ventricle of nested ellipsoids, in which every angle is known exactly."""

from dataclasses import dataclass

import numpy as np

from dti_uncertainty.core.points import Point
from dti_uncertainty.core.scan import Scan
from dti_uncertainty.core.scheme import Scheme
from dti_uncertainty.phantoms.signal import (
    add_noise,
    attenuation,
    centred_affine,
    centred_grid,
    scan_of,
    spiral_scheme,
    tensor_from,
)

INNER, OUTER = 20.0, 31.0  # mm: the short radii of the endocardium and the epicardium
EIGENVALUES = 2.1e-3, 1.4e-3, 1.0e-3
HELIX = 60.0  # degrees at the endocardium, and its opposite at the epicardium


@dataclass(frozen=True, eq=False)
class Ventricle:
    """`clean` is the signal without noise, 1 at b = 0. `truth` has maps of `depth`, `wall_thickness`, `helix_angle` and `e2a`."""

    clean: np.ndarray
    scheme: Scheme
    affine: np.ndarray
    wall: np.ndarray
    landmarks: tuple[Point, ...]
    long_axis: np.ndarray
    truth: dict[str, np.ndarray]

    def scan(self, snr: float, seed: int = 0, smoothing: float = 0.0) -> Scan:
        noisy = add_noise(self.clean, 1 / snr, np.random.default_rng(seed), smoothing)
        return scan_of(noisy, self.scheme, self.affine)


def ellipsoid_ventricle(
    slices: int = 1,
    voxel_size: tuple[float, float, float] = (2.0, 2.0, 8.0),
    *,
    length: float = np.inf,
    tilt: float = 0.0,
    e2a: float = 25.0,
    sheet_spread: float = 0.0,
    transverse: float = 0.0,
    axes: np.ndarray | None = None,
    scheme: Scheme | None = None,
) -> Ventricle:
    """The apex is towards slice 0, and the last slice lies at the widest level.

    Parameters
    ----------
    length
        The mm by which the long radii exceed the short ones. By default the wall is a cylinder.
    tilt
        Degrees between the long axis and the slices' normal.
    e2a, sheet_spread
        The mean and SD of |E2A| before it is folded into 0–90°. With a spread, each voxel's sign is random.
    transverse
        Degrees by which the tensors are turned out of the wall, about its upward direction.
    axes
        The image's, in scanner RAS: the columns of a rotation.
    """
    scheme, axes = (
        scheme or spiral_scheme(15, 500, references=2, repeats=2),
        np.eye(3) if axes is None else axes,
    )
    long_axis = np.array([np.sin(np.radians(tilt)), 0, np.cos(np.radians(tilt))])
    half_height = (slices - 1) / 2 * voxel_size[2]
    reach = OUTER / long_axis[2] + 6 + half_height * abs(long_axis[0] / long_axis[2])
    shape = int(2 * reach / voxel_size[0]), int(2 * (OUTER + 6) / voxel_size[1]), slices
    place = np.stack(centred_grid(shape, voxel_size), axis=-1) + np.array([0.3, -0.4, 0])
    height = place @ long_axis - half_height / long_axis[2]
    radial = place - (place @ long_axis)[..., None] * long_axis
    radius = _short_radius((radial**2).sum(axis=-1), height**2, length)
    depth = (radius - INNER) / (OUTER - INNER)
    wall = (depth >= 0) & (depth <= 1)
    normal = _unit(radial / radius[..., None] ** 2 + (height / (radius + length) ** 2)[..., None] * long_axis)
    around = _unit(np.cross(long_axis, normal))
    rising = np.cross(normal, around)
    around, normal = _turned(around, normal, transverse), _turned(normal, -around, transverse)
    rng = np.random.default_rng(0)
    sheets = rng.normal(e2a, sheet_spread, shape) * (rng.choice([-1, 1], shape) if sheet_spread else 1)
    helix = HELIX * (1 - 2 * depth)
    fibre = _turned(around, rising, helix)
    second = _turned(_turned(rising, -around, helix), normal, sheets)
    vectors = (vector[wall] @ axes.T for vector in (fibre, second, np.cross(fibre, second)))
    clean = np.zeros((*shape, len(scheme)), np.float32)
    clean[wall] = attenuation(tensor_from(*zip(EIGENVALUES, vectors, strict=True)), scheme)
    k = slices // 2
    i, j, _ = (long_axis * place[0, 0, k, 2] / long_axis[2] - place[0, 0, 0]) / voxel_size
    landmarks = tuple(
        Point(name, i - 14 / voxel_size[0], j + side * 24 / voxel_size[1], k)
        for name, side in (("anterior", -1), ("inferior", 1))
    )
    across, along = (radial**2).sum(axis=-1) / radius**4, height**2 / (radius + length) ** 4
    growth = across * radius + (along * (radius + length) if np.isfinite(length) else 0)
    thickness = (OUTER - INNER) * growth / np.sqrt(across + along)
    truth = {
        "depth": depth,
        "wall_thickness": thickness,
        "helix_angle": helix,
        "e2a": (sheets + 90) % 180 - 90,
    }
    affine = centred_affine(axes, shape, voxel_size)
    return Ventricle(clean, scheme, affine, wall, landmarks, axes @ long_axis, truth)


def _short_radius(across_squared: np.ndarray, along_squared: np.ndarray, length: float) -> np.ndarray:
    """That of the ellipsoid through each place, by bisection."""
    low, high = np.zeros_like(across_squared), np.full_like(across_squared, 4 * OUTER)
    for _ in range(20):
        middle = (low + high) / 2
        is_outside = across_squared / middle**2 + along_squared / (middle + length) ** 2 > 1
        low, high = np.where(is_outside, middle, low), np.where(is_outside, high, middle)
    return high


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _turned(start: np.ndarray, towards: np.ndarray, degrees: np.ndarray | float) -> np.ndarray:
    angle = np.radians(degrees)[..., None]
    return np.cos(angle) * start + np.sin(angle) * towards
