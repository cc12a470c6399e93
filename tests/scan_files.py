"""Scans of one known tensor, written without the package's help."""

import nibabel as nib
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from dti_uncertainty.core.errors import InputError

TENSOR = 1e-3 * np.array([[1.4, 0.3, -0.3], [0.3, 1.5, -0.1], [-0.3, -0.1, 0.9]])
SHAPE = (5, 4, 3)
ROTATION = Rotation.from_euler("xyz", [20, -35, 50], degrees=True).as_matrix()
AFFINE = nib.affines.from_matvec(ROTATION * (2, 2.5, 8), (10, -20, 30))
_SPREAD = np.random.default_rng(3).normal(size=(12, 3))
DIRECTIONS = np.vstack([np.zeros(3), _SPREAD / np.linalg.norm(_SPREAD, axis=1, keepdims=True)])
BVALS = np.array([0.0] + [500.0] * 12)
TWO_SHELLS = np.array([0.0] + [150.0, 600.0] * 6)


def signals(bvals=BVALS, directions=DIRECTIONS, shape=SHAPE):
    """`bvals` is (N) or (Z, N). S0 differs in every voxel, so that a wrong axis order shows."""
    adc = np.where(
        directions.any(axis=1), ((directions @ TENSOR) * directions).sum(axis=1), TENSOR.trace() / 3
    )
    s0 = 1000.0 + 10 * np.arange(np.prod(shape)).reshape(*shape, 1)
    return (s0 * np.exp(-bvals * adc)).astype(np.float32)


def fsl_vectors(directions=DIRECTIONS):
    """For AFFINE, which is right-handed; and so too for AFFINE with its first axis reversed."""
    return directions @ ROTATION * (-1, 1, 1)


def shifted(voxels):
    return AFFINE @ nib.affines.from_matvec(np.eye(3), voxels)


def save(path, data, affine=AFFINE):
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.save(nib.Nifti1Image(data, affine), path)
    return path


def write_fsl(folder, stem="dwi", bvals=BVALS, directions=DIRECTIONS, data=None, affine=AFFINE):
    path = save(folder / f"{stem}.nii.gz", signals(bvals, directions) if data is None else data, affine)
    np.savetxt(folder / f"{stem}.bval", [bvals], "%.9g")
    np.savetxt(folder / f"{stem}.bvec", fsl_vectors(directions).T, "%.9f")
    return path


def fitted_tensors(scan, k):
    """Each voxel's tensor in slice k, as (voxels, 3, 3), by plain least squares."""
    i, j = np.indices(scan.shape[:2]).reshape(2, -1)
    logs = np.log(scan.signals(k, i, j).astype(float))
    return 1e-3 * np.linalg.lstsq(scan.schemes[k].design, logs)[0].T[:, [[0, 3, 4], [3, 1, 5], [4, 5, 2]]]


def has_tensor(scan, tensor=TENSOR, tolerance=1e-7):
    return all(abs(fitted_tensors(scan, k) - tensor).max() < tolerance for k in range(scan.shape[2]))


def noticed(scan, code):
    return [notice.code for notice in scan.notices].count(code) == 1


def refused(words):
    return pytest.raises(InputError, match=words)
