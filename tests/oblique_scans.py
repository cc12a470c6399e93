"""A tilted scan whose MD tells each voxel's place, and images on other grids in the same scanner."""

import numpy as np
from nibabel.affines import apply_affine
from scipy.spatial.transform import Rotation
from small_scans import uniform_scan

from dti_uncertainty.io.images.maps import write_map, write_scan
from dti_uncertainty.phantoms.signal import cylinder

SHAPE = (14, 11, 5)


def oblique_affine(turn=(0.2, -0.15, 0.2)):
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_rotvec(turn).as_matrix() * [-1.5, 2.5, 7]
    affine[:3, 3] = 31, -12, 54
    return affine


def write_oblique(folder, **options):
    """Return the true MD. A result from any other voxel shows."""
    i, j, k = np.indices(SHAPE)
    md = 0.6e-3 + 0.07e-3 * i + 0.03e-3 * j + 0.11e-3 * k
    tensors = md[..., None] * cylinder(1, 0.3, np.array([0, 0.6, 0.8]))
    write_scan(folder, uniform_scan(SHAPE, tensors, 3000, affine=oblique_affine(**options)))
    return md


def write_anatomy(path, lesion, radius):
    """A noisy T2 image of whole numbers, finer and otherwise tilted, with a bright ball at a voxel of the scan."""
    affine, shape = np.eye(4), (90, 90, 70)
    affine[:3, :3] = Rotation.from_rotvec((-0.3, 0.4, 0.9)).as_matrix() * [0.5, 0.5, 0.8]
    centre = apply_affine(oblique_affine(), np.array(SHAPE) / 2)
    affine[:3, 3] = centre - affine[:3, :3] @ np.array(shape) / 2
    places = apply_affine(affine, np.moveaxis(np.indices(shape), 0, -1))
    inside = np.linalg.norm(places - apply_affine(oblique_affine(), lesion), axis=-1) < radius
    values = np.random.default_rng(0).normal(300 + 600 * inside, 30)
    write_map(path, values.astype(np.int16), affine)
    return path
