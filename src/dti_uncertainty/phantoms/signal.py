"""From tensors to noisy scans."""

from dataclasses import dataclass

import numpy as np

from ..core.points import Point
from ..core.presets import hemisphere
from ..core.scan import Scan
from ..core.scheme import UNIT, Scheme, quadratic_form


@dataclass(frozen=True, eq=False)
class Phantom:
    """A synthetic scan, its labels, and maps of the truth named as an analysis names them."""

    scan: Scan
    labels: np.ndarray
    truth: dict[str, np.ndarray]
    landmarks: tuple[Point, ...] = ()
    points: tuple[Point, ...] = ()


def spiral_scheme(directions: int, b: float, references: int = 1, repeats: int = 1) -> Scheme:
    """Images at b = 0, then directions on a golden spiral over half the sphere; all of it repeated."""
    bvecs = np.vstack([np.zeros((references, 3)), hemisphere(directions)])
    return Scheme(
        np.tile(np.repeat([0.0, b], [references, directions]), repeats), np.tile(bvecs, (repeats, 1))
    )


def tensor_from(*components: tuple[np.ndarray | float, np.ndarray]) -> np.ndarray:
    """Σ λ e eᵀ as (..., 6), from pairs of an eigenvalue and its unit eigenvector (..., 3)."""
    halve = np.array([1, 1, 1, 0.5, 0.5, 0.5])
    parts = [np.asarray(value)[..., None] * quadratic_form(vector) * halve for value, vector in components]
    return sum(parts[1:], parts[0])


def cylinder(md: float, fa: float, axis: np.ndarray) -> np.ndarray:
    """A tensor with two equal eigenvalues. A negative FA makes the one along `axis` the smallest."""
    excess = fa / np.sqrt(3 - 2 * fa**2)
    return tensor_from((3 * md * excess, axis)) + md * (1 - excess) * np.array([1, 1, 1, 0, 0, 0])


def random_axes(count: int, rng: np.random.Generator) -> np.ndarray:
    axes = rng.normal(size=(count, 3))
    return axes / np.linalg.norm(axes, axis=1, keepdims=True)


def attenuation(tensor: np.ndarray, scheme: Scheme) -> np.ndarray:
    """S / S0 as (..., volumes), of tensors (..., 6) in mm²/s."""
    return np.exp(tensor / UNIT @ scheme.design[:, :6].T)


def add_noise(
    signal: np.ndarray, sigma: float, rng: np.random.Generator, smoothing: float = 0.0
) -> np.ndarray:
    """Rician noise. `smoothing` correlates it along the first two axes, with a Gaussian's SD in voxels."""
    noise = rng.standard_normal((2, *signal.shape), np.float32)
    if smoothing:
        from scipy.ndimage import gaussian_filter

        noise = gaussian_filter(noise, smoothing, mode="wrap", axes=(1, 2))
        noise /= noise.std()
    return np.hypot(signal + sigma * noise[0], sigma * noise[1]).astype(np.float32)


def scan_of(data: np.ndarray, scheme: Scheme, affine: np.ndarray | None = None) -> Scan:
    """A scan whose slices all share one scheme."""
    affine = np.eye(4) if affine is None else affine
    x, y, z = np.linalg.norm(affine[:3, :3], axis=0).tolist()
    slices = data.shape[2]
    tables = np.tile(scheme.bvals, (slices, 1)), np.tile(scheme.bvecs, (slices, 1, 1))
    return Scan(
        np.asfortranarray(data, np.float32), affine, (x, y, z), *tables, np.ones((slices, len(scheme)), bool)
    )


def centred_grid(shape: tuple[int, int, int], voxel_size: tuple[float, float, float]) -> list[np.ndarray]:
    """Each voxel's distance from the middle of the image along each axis, in mm."""
    axes = [
        (np.arange(count) - (count - 1) / 2) * size for count, size in zip(shape, voxel_size, strict=True)
    ]
    return list(np.meshgrid(*axes, indexing="ij"))


def centred_affine(
    axes: np.ndarray, shape: tuple[int, int, int], voxel_size: tuple[float, float, float]
) -> np.ndarray:
    """The affine with these unit axes as columns that puts the middle of the image at the origin."""
    affine = np.eye(4)
    affine[:3, :3] = axes * voxel_size
    affine[:3, 3] = -affine[:3, :3] @ ((np.array(shape) - 1) / 2)
    return affine


def depth_in_ellipse(
    u: np.ndarray, v: np.ndarray, width: np.ndarray | float, height: np.ndarray | float
) -> np.ndarray:
    """Roughly the distance in mm inside an ellipse with these half-axes; negative outside."""
    return (1 - np.hypot(u / width, v / height)) * np.minimum(width, height)


def filled(depth: np.ndarray, blur: float = 0.7) -> np.ndarray:
    """The share of a voxel that lies inside an edge, which is blurred over about `blur` mm."""
    return 0.5 + 0.5 * np.tanh(depth / (1.5 * blur))
