"""A short-axis stack through a heart with an infarct.

The heart's own axes, in mm: u towards the lateral wall, v towards the inferior wall, w from apex to base.
"""

import numpy as np

from ..core.points import Point
from ..core.scheme import Scheme
from .signal import (
    Phantom,
    add_noise,
    attenuation,
    centred_affine,
    centred_grid,
    cylinder,
    depth_in_ellipse,
    filled,
    scan_of,
    spiral_scheme,
    tensor_from,
)

S0 = 250.0
WALL = 11.0  # mm
HEALTHY, INFARCT = (2.0e-3, 1.45e-3, 0.95e-3), (2.2e-3, 1.85e-3, 1.5e-3)  # eigenvalues, mm²/s
INFARCT_ANGLE = 330.0  # on the bull's-eye: the middle of segment 11
E2A = 35.0

_LONG = np.array([0.55, -0.62, 0.56]) / np.linalg.norm([0.55, -0.62, 0.56])
_LATERAL = np.cross(_LONG, [0, 0.5, 0.85]) / np.linalg.norm(np.cross(_LONG, [0, 0.5, 0.85]))
AXES = np.column_stack([_LATERAL, np.cross(_LONG, _LATERAL), _LONG])  # u, v, w in scanner RAS


def outer_radius(height: np.ndarray) -> np.ndarray:
    """The epicardial radius at a height from 0 (the apex cap, which has no cavity) to 1 (the base)."""
    return np.where(height > 0, 21 + 13 * np.sqrt(1 - (1 - height) ** 2), 10.0)


def left_ventricle(
    u: np.ndarray, v: np.ndarray, height: np.ndarray, length: float = np.inf
) -> dict[str, np.ndarray]:
    """The wall's `share` of each voxel, and the `depth`, `helix_angle`, `infarct` and `tensor` there.

    The fibres follow the wall's taper, for which `length` gives the mm from height 0 to 1.
    """
    radius, outer, angle = np.hypot(u, v), outer_radius(height), np.arctan2(-v, u)
    depth = np.clip(1 - (outer - radius) / WALL, 0, 1)
    helix, sheet = np.radians(55 - 110 * depth)[..., None], np.radians(E2A)
    radial = np.cos(angle)[..., None] * AXES[:, 0] - np.sin(angle)[..., None] * AXES[:, 1]
    around = np.cross(_LONG, radial)
    widening = (outer_radius(height + 0.02) - outer_radius(height + 0.01)) / (0.01 * length)
    taper = np.arctan(widening * (height > 0))[..., None]
    rising, normal = (
        np.cos(taper) * _LONG + np.sin(taper) * radial,
        np.cos(taper) * radial - np.sin(taper) * _LONG,
    )
    fibre = np.cos(helix) * around + np.sin(helix) * rising
    second = np.cos(sheet) * (np.cos(helix) * rising - np.sin(helix) * around) + np.sin(sheet) * normal
    off_centre = abs((np.degrees(angle) - INFARCT_ANGLE + 180) % 360 - 180)
    infarct = filled(27 - off_centre, 3) * (abs(height - 0.56) < 0.2)
    values = [well + (ill - well) * infarct for well, ill in zip(HEALTHY, INFARCT, strict=True)]
    return {
        "share": filled(outer - radius) * np.where(height > 0, filled(radius - outer + WALL), 1),
        "depth": depth,
        "helix_angle": np.degrees(helix[..., 0]),
        "infarct": infarct,
        "tensor": tensor_from((values[0], fibre), (values[1], second), (values[2], np.cross(fibre, second))),
    }


def heart_signal(
    u: np.ndarray,
    v: np.ndarray,
    height: np.ndarray,
    scheme: Scheme,
    blood: float = 0.0,
    length: float = np.inf,
) -> np.ndarray:
    """All that moves with breathing: both ventricles, the liver, and blood of a brightness relative to muscle."""
    wall, outer = left_ventricle(u, v, height, length), outer_radius(height)
    beyond = filled(np.hypot(u, v) - outer)
    in_right = depth_in_ellipse(u + 0.72 * outer, v, 0.85 * outer, 0.9 * outer)
    right_wall = filled(in_right) * filled(4.5 - in_right) * beyond * (height > 0)
    cavities = (filled(outer - WALL - np.hypot(u, v)) + filled(in_right - 4.5) * beyond) * (height > 0)
    liver = filled(depth_in_ellipse(u + 22, v - 74, 62, 32), 1.5)
    return (
        (wall["share"] * (1 + 0.15 * wall["infarct"]))[..., None] * attenuation(wall["tensor"], scheme)
        + 0.85 * right_wall[..., None] * attenuation(cylinder(1.5e-3, 0.3, AXES[:, 1]), scheme)
        + 0.45 * liver[..., None] * attenuation(cylinder(1.2e-3, 0.05, _LONG), scheme)
        + blood * cavities[..., None] * attenuation(cylinder(20e-3, 0, _LONG), scheme)
    )


def chest_signal(u: np.ndarray, v: np.ndarray, scheme: Scheme) -> np.ndarray:
    """The chest wall, which stays still."""
    inside = depth_in_ellipse(u - 22, v - 24, 112, 92)
    muscle = filled(inside, 1.2) * filled(13 - inside, 1.2) * (0.62 + 0.12 * np.cos(u / 7 - v / 9))
    return (muscle * filled(30 - u - v, 14))[..., None] * attenuation(cylinder(1.5e-3, 0.25, _LONG), scheme)


def coil_sensitivity(u: np.ndarray, v: np.ndarray) -> np.ndarray:
    """Brightest at the chest wall, and 1 in the middle of the left ventricle."""
    return np.exp(-(u + v) / 220)


def heart_grid(shape: tuple[int, int, int], voxel_size: tuple[float, float, float]) -> list[np.ndarray]:
    """u, v and height of each voxel. Only a stack of seven slices or more reaches the apex cap."""
    u, v, _ = centred_grid(shape, voxel_size)
    slices = shape[2]
    heights = np.linspace(0, 1, slices) if slices >= 7 else (np.arange(slices) + 0.6) / slices
    return [u - 8, v, np.broadcast_to(heights, shape)]


def heart_phantom(
    shape: tuple[int, int, int] = (68, 60, 10),
    voxel_size: tuple[float, float, float] = (2.2, 2.2, 8.0),
    scheme: Scheme | None = None,
    snr: float = 25.0,
    seed: int = 0,
    smoothing: float = 0.0,
) -> Phantom:
    """A double-oblique stack, apex first, with its wall, RV insertions and Pieciak's points."""
    scheme = scheme or spiral_scheme(12, 500, repeats=3)
    u, v, height = heart_grid(shape, voxel_size)
    length = voxel_size[2] / (height[0, 0, 1] - height[0, 0, 0]) if shape[2] > 1 else np.inf
    data = np.empty((*shape, len(scheme)), np.float32, order="F")
    rng = np.random.default_rng(seed)
    for k in range(shape[2]):
        x, y = u[:, :, k], v[:, :, k]
        clean = (
            heart_signal(x, y, height[:, :, k], scheme, length=length) + chest_signal(x, y, scheme)
        ) * coil_sensitivity(x, y)[..., None]
        data[:, :, k] = add_noise(S0 * clean, S0 / snr, rng, smoothing)
    truth = left_ventricle(u, v, height, length)
    truth["md"] = truth["tensor"][..., :3].mean(axis=-1)
    heights = height[0, 0]

    def place(name: str, level: float, angle: float, depth: float) -> Point:
        k = int(abs(heights - level).argmin())
        radius = (outer_radius(heights[k]) - WALL * (1 - depth)) * (heights[k] > 0)
        i = (radius * np.cos(np.radians(angle)) - u[0, 0, 0]) / voxel_size[0]
        j = (-radius * np.sin(np.radians(angle)) - v[0, 0, 0]) / voxel_size[1]
        return Point(name, round(float(i)), round(float(j)), k)

    rings = [(0.89, 90 + 60 * n) for n in range(6)] + [(0.56, 90 + 60 * n) for n in range(6)]
    rings += [(0.22, 90 + 90 * n) for n in range(4)]
    points = [
        place(f"{segment} {layer}", level, angle, depth)
        for segment, (level, angle) in enumerate(rings, 1)
        for layer, depth in (("endo", 0.25), ("epi", 0.75))
    ]
    return Phantom(
        scan_of(data, scheme, centred_affine(AXES, shape, voxel_size)),
        (truth.pop("share") > 0.5).astype(np.int32),
        truth,
        (place("anterior", 0.56, 120, 1), place("inferior", 0.56, 240, 1)),
        (*points, *[place("17 apex", 0, 0, 0)] * int(heights[0] == 0)),
    )
