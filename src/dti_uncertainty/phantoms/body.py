"""An axial stack through an abdomen, on Blackledge's scheme."""

import numpy as np

from ..core.presets import paper_scheme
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
)

S0 = 300.0
LABELS = {1: "muscle", 2: "kidney", 3: "spleen", 4: "isotropic lesion", 5: "anisotropic lesion"}


def _unit(x: np.ndarray | float, y: np.ndarray | float, z: np.ndarray | float) -> np.ndarray:
    vectors = np.stack(np.broadcast_arrays(x, y, z), axis=-1)
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def body_phantom(snr: float = 30.0, seed: int = 0) -> Phantom:
    """Labels as in `LABELS`. The image axes run to the patient's left, back and head."""
    shape, voxel_size, scheme = (104, 76, 7), (3.2, 3.2, 6.0), paper_scheme()
    u, v, w = centred_grid(shape, voxel_size)
    taper, up = np.sqrt(1 - (w / 42) ** 2), _unit(0, 0, 1)

    def oval(x: float, y: float, width: float, height: float) -> np.ndarray:
        return depth_in_ellipse(u - x, v - y, width * taper, height * taper)

    def ball(x: float, y: float, radius: float) -> np.ndarray:
        return radius - np.sqrt((u - x) ** 2 + (v - y) ** 2 + w**2)

    trunk = depth_in_ellipse(u, v, 155, 110)
    # Each part is laid over those before it: label, depth inside it, brightness, tensor.
    parts = [
        (0, trunk, 0.5, cylinder(1.5e-3, 0.2, up)),
        (0, trunk - 11, 0.24 + 0.07 * np.sin(u / 11) * np.cos(v / 9 + w / 14), cylinder(1.7e-3, 0.1, up)),
        (0, np.minimum(oval(-72, -28, 72, 62), trunk - 14), 0.6, cylinder(1.1e-3, 0.05, up)),
        (0, oval(0, 38, 20, 17), 0.16, cylinder(0.5e-3, 0, up)),
        (0, oval(0, 63, 6, 6), 1.7, cylinder(2.9e-3, 0, up)),
        (0, oval(-33, 78, 25, 18), 0.7, cylinder(1.5e-3, 0.3, _unit(-0.45, 0.35, 1))),
        (1, oval(33, 78, 25, 18), 0.7, cylinder(1.5e-3, 0.3, _unit(0.45, 0.35, 1))),
        (0, np.minimum(oval(-66, 44, 24, 21), -oval(-54, 35, 10, 7)), 1.3, cylinder(1.9e-3, 0.3, _unit(-u - 60, 40 - v, w + 0.1))),
        (2, np.minimum(oval(62, 38, 24, 22), -oval(50, 29, 10, 7)), 1.3, cylinder(1.9e-3, 0.3, _unit(56 - u, 34 - v, w + 0.1))),
        (3, np.minimum(oval(113, 2, 23, 42), trunk - 14), 1.2, cylinder(0.85e-3, 0, up)),
        (4, ball(-96, -22, 15), 1.25, cylinder(0.9e-3, 0, up)),
        (5, ball(-48, -48, 14), 1.1, cylinder(1.1e-3, 0.25, _unit(1, -1, 0.8))),
    ]  # fmt: skip
    labels, tensor, s0 = np.zeros(shape, np.int32), np.zeros((*shape, 6)), np.zeros(shape)
    for label, depth, brightness, tissue in parts:
        labels = np.where(depth > 0, label * (depth > 1.5), labels)
        tensor = np.where((depth > 0)[..., None] | ~tensor.any(axis=-1, keepdims=True), tissue, tensor)
        s0 += filled(depth, 1.2) * (brightness - s0)
    clean = (S0 * s0 * (0.9 + 0.25 * (v / 110) ** 2))[..., None] * attenuation(tensor, scheme)
    data = add_noise(clean, S0 / snr, np.random.default_rng(seed))
    affine = centred_affine(np.diag([-1.0, -1.0, 1.0]), shape, voxel_size)
    return Phantom(
        scan_of(data, scheme, affine), labels, {"tensor": tensor, "md": tensor[..., :3].mean(axis=-1)}
    )
