"""Open and fit a synthetic whole-body trace scan, beside MRtrix3's dwi2adc: python benchmarks/whole_body.py"""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nibabel as nib
import numpy as np
from harness.plain_maps import plain_maps

import dti_uncertainty as dti

SHAPE, B_VALUES = (256, 256, 200), (50, 600, 900)


def write_scan(folder: Path) -> None:
    """The trunk fills two fifths of each slice."""
    rng, (i, j) = np.random.default_rng(0), np.indices(SHAPE[:2]) - 127.5
    body = 400 * (np.hypot(i / 110, j / 76) < 1)
    clean = body[..., None] * np.exp(
        -np.multiply.outer(1.2e-3 + 4e-4 * np.sin(i / 9) * np.cos(j / 7), B_VALUES)
    )
    data = np.empty((*SHAPE, len(B_VALUES)), np.int16, order="F")
    for k in range(SHAPE[2]):
        real, imaginary = 12 * rng.standard_normal((2, *clean.shape), np.float32)
        data[:, :, k] = np.hypot(clean + real, imaginary).round()
    nib.save(nib.Nifti1Image(data, np.diag([1.7, 1.7, 5, 1])), folder / "dwi.nii")
    np.savetxt(folder / "dwi.bval", [B_VALUES])
    np.savetxt(folder / "dwi.bvec", np.zeros((3, len(B_VALUES))))
    np.savetxt(folder / "mrtrix.txt", [(1, 0, 0, b) for b in B_VALUES])


def timed(title: str, work):
    """CPU time includes that of child processes."""
    start, before = time.perf_counter(), sum(os.times()[:4])
    result = work()
    print(f"{title}: {time.perf_counter() - start:.2f} s ({sum(os.times()[:4]) - before:.2f} s of CPU)")
    return result


def measure(folder: Path) -> None:
    dti.fit_tensors(dti.load_scan(dti.sample_folder("trace") / "dwi.nii.gz"))  # loads the kernels
    timed("open and fit, with the table", lambda: dti.fit_tensors(dti.load_scan(folder / "dwi.nii")))
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")

    def every_voxel() -> np.ndarray:
        scan, labels = dti.load_scan(folder / "dwi.nii"), np.ones(SHAPE, np.int32, order="F")
        adc = plain_maps(scan, labels, dti.FitSettings(), dti.Control()).maps["adc"]
        nib.save(nib.Nifti1Image(adc, scan.affine), folder / "adc.nii")
        return adc

    ours = timed("read, fit every voxel and write", every_voxel)
    if shutil.which("dwi2adc"):
        command = ["dwi2adc", "-quiet", "-force", "-grad", "mrtrix.txt", "dwi.nii", "theirs.nii"]
        timed("the same by dwi2adc", lambda: subprocess.run(command, cwd=folder, check=True))
        middle = np.s_[100:156, 100:156]
        gap = abs(nib.load(folder / "theirs.nii").dataobj[..., 1][middle] / ours[middle] - 1).max()
        print(f"largest difference in the trunk's middle: {gap:.1e} of the ADC")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        measure(Path(sys.argv[1]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            write_scan(Path(scratch))
            subprocess.run([sys.executable, __file__, scratch], check=True)  # so that the peak is its own
