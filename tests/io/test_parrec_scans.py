"""The header is the oblique DTI sample that nibabel installs. The voxels are synthetic."""

import shutil
import subprocess
from pathlib import Path

import dcm2niix
import nibabel as nib
import numpy as np
import pytest
from nibabel.parrec import PARRECHeader
from scan_files import TENSOR, has_tensor, noticed, refused

from dti_uncertainty.io.scans.load import load_scan, looks_like_scan

SAMPLE = Path(nib.__file__).parent / "tests/data/DTI.PAR"
pytestmark = pytest.mark.skipif(not SAMPLE.exists(), reason="nibabel was installed without its samples")


@pytest.fixture
def par(tmp_path):
    with SAMPLE.open() as file:
        header = PARRECHeader.from_fileobj(file)
    ap, fh, rl = header.image_defs["diffusion"].T
    directions = np.column_stack([-rl, -ap, fh])
    directions /= np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-9)
    signal = 30000 * np.exp(
        -header.image_defs["diffusion_b_factor"] * ((directions @ TENSOR) * directions).sum(axis=1)
    )
    x, y, _ = header.get_rec_shape()
    texture = np.linspace(0.5, 1, x * y)
    np.outer(signal, texture).round().astype("<u2").tofile(tmp_path / "dti.REC")
    return Path(shutil.copy(SAMPLE, tmp_path / "dti.PAR"))


def test_a_pair_gives_the_tensor_from_either_file_or_its_folder(par):
    scan = load_scan(par)
    assert has_tensor(scan, tolerance=2e-6) and noticed(scan, "scanner-made") and looks_like_scan(par)
    assert scan.files == (par, par.with_suffix(".REC"))
    assert load_scan(par.with_suffix(".REC")).digest == load_scan(par.parent).digest == scan.digest


def test_dcm2niix_reads_the_same_directions_and_places(par):
    subprocess.run([dcm2niix.bin, "-f", "converted", "-z", "n", str(par)], capture_output=True, check=True)
    ours, theirs = load_scan(par), load_scan(par.with_name("converted.nii"))
    assert has_tensor(theirs, tolerance=2e-6)
    one, other = (
        nib.as_closest_canonical(nib.Nifti1Image(s.data[..., s.bvals[0].argmin()], s.affine))
        for s in (ours, theirs)
    )
    assert np.allclose(one.affine, other.affine, atol=0.1) and np.allclose(
        one.dataobj, other.dataobj, rtol=1e-4
    )


def test_a_lost_or_truncated_rec(par):
    rec = par.with_suffix(".REC")
    rec.write_bytes(rec.read_bytes()[:-100])
    with refused("dti.REC is truncated"):
        load_scan(par)
    rec.unlink()
    with refused("no REC file"):
        load_scan(par)
