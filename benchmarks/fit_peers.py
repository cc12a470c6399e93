"""How fast other programs fit and resample tensors, in processor time on one core.

Each takes a scan whose slices share one scheme, and works on all its voxels.
"""

import resource
import subprocess
import tempfile
import time
import timeit
from pathlib import Path

import nibabel as nib
import numpy as np

from dti_uncertainty.core.scan import Scan

TRIALS = 3  # the fastest counts


def dwi2tensor_rate(scan: Scan) -> float:
    """Weighted fits a second by MRtrix3, on uncompressed files, less the time that it takes for one voxel.

    With these options, version 3.0.3 gives the unweighted tensor, so if anything the rate flatters it.
    """
    scheme = scan.schemes[0]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.savetxt(folder / "grad.b", np.column_stack([scheme.bvecs, scheme.bvals]))

        def seconds(data: np.ndarray) -> float:
            nib.save(nib.Nifti1Image(data, scan.affine), folder / "dwi.nii")
            command = "dwi2tensor dwi.nii tensor.nii -grad grad.b -ols -iter 1 -nthreads 0 -force -quiet"
            return min(_seconds_of_command(command.split(), folder) for _ in range(TRIALS))

        return (np.prod(scan.shape) - 1) / (seconds(scan.data) - seconds(scan.data[:1, :1, :1]))


def _seconds_of_command(command: list[str], folder: Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def dipy_rate(scan: Scan, method: str = "WLS") -> float:
    """Fits a second by dipy. RWLS is the quickest of its robust methods."""
    from dipy.reconst.dti import TensorModel

    model, signals = TensorModel(scan.gradient_table(), fit_method=method), _voxels(scan)
    return len(signals) / _seconds(lambda: model.fit(signals))


def numpy_residual_rate(scan: Scan, replicates: int) -> float:
    """Replicates a second of `numpy_residual_bootstrap`."""
    signals, design = _voxels(scan), scan.schemes[0].design
    return len(signals) * replicates / _seconds(lambda: numpy_residual_bootstrap(signals, design, replicates))


def numpy_residual_bootstrap(signals: np.ndarray, design: np.ndarray, replicates: int) -> np.ndarray:
    """Standard errors (2, voxels) of MD and FA, from signals (voxels, volumes).

    It takes the package's short cuts: fixed weights, one draw for all voxels, float32, and blocks that fit
    the cache. It does less: no constraint, no missing samples, no cone and no regions.
    """
    volumes, inverse = len(design), np.linalg.pinv(design)
    pool = np.flatnonzero((design * inverse.T).sum(axis=1) < 0.9)
    picks = np.random.default_rng(0).choice(len(pool), (volumes, replicates))
    errors = np.empty((2, len(signals)), np.float32)
    for start in range(0, len(signals), 1024):
        logs = np.log(signals[start : start + 1024])
        root_weights = np.exp(logs @ inverse.T @ design.T)
        weighted = design * root_weights[:, :, None]
        gains = np.linalg.inv(weighted.mT @ weighted) @ weighted.mT
        fits = gains @ (root_weights * logs)[:, :, None]
        slack = 1 - (weighted * gains.mT).sum(axis=2)
        residuals = (root_weights * (logs - fits[:, :, 0] @ design.T))[:, pool] / np.sqrt(slack[:, pool])
        residuals = np.float32(residuals - residuals.mean(axis=1, keepdims=True))
        gains, fits = np.float32(gains[:, :6]), np.float32(fits[:, :6])
        for first in range(0, len(logs), 16):
            part = slice(first, first + 16)
            tensors = fits[part] + gains[part] @ residuals[part].take(picks, axis=1)
            md = tensors[:, :3].mean(axis=1)
            squares = np.float32([1, 1, 1, 2, 2, 2]) @ tensors**2
            fa = np.sqrt(np.maximum(1.5 - 4.5 * md**2 / squares, 0))
            errors[:, start:][:, part] = md.std(axis=1), fa.std(axis=1)
    return errors


def _voxels(scan: Scan) -> np.ndarray:
    return np.ascontiguousarray(scan.data.reshape(-1, scan.data.shape[3], order="F"))


def _seconds(work) -> float:
    """The calling thread's time, so that a peer pays nothing for BLAS threads that help or idle."""
    return min(timeit.repeat(work, timer=time.thread_time, repeat=TRIALS, number=1))
