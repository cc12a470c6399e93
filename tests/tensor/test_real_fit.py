import shutil
import subprocess

import nibabel as nib
import numpy as np
import pytest
from harness.plain_maps import plain_maps
from scipy.ndimage import binary_dilation, binary_fill_holes
from tensor.plain_fit import as_matrices

from dti_uncertainty.core.blocks import Control
from dti_uncertainty.io.masks.matching import load_mask
from dti_uncertainty.io.scans.load import load_scan
from dti_uncertainty.tensor.estimators import FitSettings
from dti_uncertainty.tensor.foreground import as_labels


@pytest.fixture(scope="module")
def folder(real_data):
    return real_data / "leg-muscle"


@pytest.fixture(scope="module")
def scan(folder):
    return load_scan(folder)


@pytest.fixture(scope="module")
def muscle(folder, scan):
    return load_mask(folder / "labels.nii.gz", scan)[0] > 0


@pytest.fixture(scope="module")
def maps(scan):
    return plain_maps(scan, np.ones(scan.shape, np.int32), FitSettings(), Control()).maps


def test_md_and_fa_agree_with_dipy(folder, scan, maps):
    from dipy.core.gradients import gradient_table
    from dipy.reconst.dti import design_matrix, from_lower_triangular, wls_fit_tensor

    bvals, bvecs = (np.loadtxt(folder / f"dwi.{suffix}") for suffix in ("bval", "bvec"))
    complete = (scan.data > 0).all(axis=-1)
    design = design_matrix(gradient_table(bvals, bvecs=bvecs.T, b0_threshold=0))
    elements = wls_fit_tensor(design, scan.data[complete].astype(float), return_lower_triangular=True)[0]
    values = np.linalg.eigvalsh(from_lower_triangular(elements))
    definite = values[:, 0] > 0
    md, fa = values.mean(axis=1), np.sqrt(1.5 * values.var(axis=1) / (values**2).mean(axis=1))
    assert definite.sum() > 50_000
    np.testing.assert_allclose(maps["md"][complete][definite], md[definite], rtol=1e-3)
    np.testing.assert_allclose(maps["fa"][complete][definite], fa[definite], atol=1e-3)


@pytest.mark.skipif(not shutil.which("dwi2tensor"), reason="MRtrix3 is not installed")
def test_the_tensors_frame_is_dwi2tensors(folder, scan, muscle, tmp_path):
    files = [
        folder / "dwi.nii.gz",
        tmp_path / "tensor.nii",
        "-fslgrad",
        folder / "dwi.bvec",
        folder / "dwi.bval",
    ]
    subprocess.run(
        ["dwi2tensor", *files, "-ols", "-iter", "0", "-mask", folder / "labels.nii.gz", "-quiet"], check=True
    )
    image = nib.load(tmp_path / "tensor.nii")
    np.testing.assert_allclose(image.affine, scan.affine, atol=1e-3)
    maps = plain_maps(scan, muscle.astype(np.int32), FitSettings(estimator="ols"), Control()).maps
    chosen = muscle & (scan.data > 0).all(axis=-1)
    ours, theirs = as_matrices(maps["tensor"][chosen]), as_matrices(image.get_fdata()[chosen])

    def distance(tensors):
        return np.linalg.norm(tensors - theirs, axis=(1, 2)) / np.linalg.norm(theirs, axis=(1, 2))

    assert np.percentile(distance(ours), 95) < 1e-3
    for mirror in 1 - 2 * np.eye(3):
        assert np.median(distance(ours * np.outer(mirror, mirror))) > 0.02


def test_the_foreground_keeps_the_muscle_and_little_air(scan, muscle):
    foreground = as_labels(scan, None) > 0
    plane = np.ones((3, 3, 1), bool)
    legs = binary_fill_holes(binary_dilation(muscle, plane, iterations=8), plane)
    assert foreground[muscle].mean() > 0.98
    assert foreground[~legs].mean() < 0.02
