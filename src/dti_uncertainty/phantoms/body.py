"""An axial stack through an abdomen, on Blackledge's scheme or as a clinic scans it."""

import numpy as np

from ..core.presets import paper_scheme, scheme_of
from ..core.scan import Scan
from ..core.scheme import Scheme, quadratic_form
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

S0, SHAPE, VOXEL_SIZE = 300.0, (104, 76, 7), (3.2, 3.2, 6.0)
AVERAGES = 1, 2, 3  # of a trace scan, by b-value
LABELS = {1: "muscle", 2: "kidney", 3: "spleen", 4: "isotropic lesion", 5: "anisotropic lesion"}


def _unit(x: np.ndarray | float, y: np.ndarray | float, z: np.ndarray | float) -> np.ndarray:
    vectors = np.stack(np.broadcast_arrays(x, y, z), axis=-1)
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _anatomy(response: float = 1.0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Labels, tensors and S0. `response` multiplies the diffusivity of the isotropic lesion."""
    u, v, w = centred_grid(SHAPE, VOXEL_SIZE)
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
        (4, ball(-96, -22, 15), 1.25, cylinder(0.9e-3 * response, 0, up)),
        (5, ball(-48, -48, 14), 1.1, cylinder(1.1e-3, 0.25, _unit(1, -1, 0.8))),
    ]  # fmt: skip
    labels, tensor, s0 = np.zeros(SHAPE, np.int32), np.zeros((*SHAPE, 6)), np.zeros(SHAPE)
    for label, depth, brightness, tissue in parts:
        labels = np.where(depth > 0, label * (depth > 1.5), labels)
        tensor = np.where((depth > 0)[..., None] | ~tensor.any(axis=-1, keepdims=True), tissue, tensor)
        s0 += filled(depth, 1.2) * (brightness - s0)
    return labels, tensor, (S0 * s0 * (0.9 + 0.25 * (v / 110) ** 2))[..., None]


def _scan(data: np.ndarray, scheme: Scheme) -> Scan:
    return scan_of(data, scheme, centred_affine(np.diag([-1.0, -1.0, 1.0]), SHAPE, VOXEL_SIZE))


def body_phantom(snr: float = 30.0, seed: int = 0) -> Phantom:
    """Labels as in `LABELS`. The image axes run to the patient's left, back and head."""
    (labels, tensor, s0), scheme = _anatomy(), paper_scheme()
    data = add_noise(s0 * attenuation(tensor, scheme), S0 / snr, np.random.default_rng(seed))
    return Phantom(_scan(data, scheme), labels, {"tensor": tensor, "md": tensor[..., :3].mean(axis=-1)})


def trace_phantom(
    directions: np.ndarray | None = None, response: float = 1.0, snr: float = 30.0, seed: int = 1
) -> Phantom:
    """The same body with one image for each b-value: the geometric mean of some directions, by default three axes.

    `response` multiplies the ADC of label 4, as a treatment might. Each direction's image is a mean of `AVERAGES`.
    """
    (labels, tensor, s0), rng = _anatomy(response), np.random.default_rng(seed)
    acquired = scheme_of(np.eye(3) if directions is None else directions)
    clean, images = s0 * attenuation(tensor, acquired), []
    for shell, count in enumerate(AVERAGES):
        magnitudes = [add_noise(clean[..., acquired.shells == shell], S0 / snr, rng) for _ in range(count)]
        images.append(np.exp(np.log(np.mean(magnitudes, axis=0)).mean(axis=-1)))
    bvecs = acquired.bvecs if len(acquired) == len(images) else np.zeros((len(images), 3))
    adc = tensor @ quadratic_form(acquired.bvecs).mean(axis=0)
    return Phantom(
        _scan(np.stack(images, axis=-1), Scheme(acquired.shell_b_values, bvecs)), labels, {"adc": adc}
    )
