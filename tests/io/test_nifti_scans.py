import json
import subprocess
import sys
import tracemalloc
from types import SimpleNamespace

import nibabel as nib
import numpy as np
import pytest
from scan_files import (
    AFFINE,
    BVALS,
    DIRECTIONS,
    SHAPE,
    has_tensor,
    noticed,
    refused,
    save,
    signals,
    write_fsl,
)

from dti_uncertainty.io.scans.load import load_scan


@pytest.fixture
def path(tmp_path):
    return write_fsl(tmp_path)


@pytest.mark.parametrize("first_axis", [1, -1])
def test_fsl_directions_reach_ras_in_either_handedness(tmp_path, first_axis):
    affine = AFFINE * (first_axis, 1, 1, 1)
    scan = load_scan(write_fsl(tmp_path, affine=affine))
    assert has_tensor(scan)
    assert np.allclose(scan.affine, affine, atol=1e-5)
    assert scan.voxel_size == pytest.approx((2, 2.5, 8))
    assert scan.notices == ()


def test_voxels_and_provenance(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    scan = load_scan("dwi.nii.gz")
    assert np.array_equal(scan.data, signals())
    assert (type(scan.data), scan.data.dtype, scan.data.flags.f_contiguous) == (np.ndarray, np.float32, True)
    assert scan.source.paths == (path,)
    assert scan.files == (path, path.with_name("dwi.bval"), path.with_name("dwi.bvec"))


@pytest.mark.parametrize(
    "image",
    [
        nib.Nifti2Image(signals(), AFFINE),
        nib.Nifti1Image(signals()[:, :, :, None], AFFINE),
        nib.Nifti1Image(signals()[:, :, :1], AFFINE),
        nib.Nifti1Image(signals(), AFFINE, dtype=np.int16),
        nib.Nifti1Image(signals() * 1e-8, AFFINE),
        nib.Nifti1Image(signals(), AFFINE, nib.Nifti1Header(endianness=">")),
    ],
    ids=["nifti-2", "five-axes", "one-slice", "scaled-integers", "tiny", "big-endian"],
)
def test_ways_of_storing_voxels(path, image):
    nib.save(image, path)
    assert has_tensor(load_scan(path), tolerance=1e-6)


def test_complex_images_give_their_magnitude(path):
    scan = load_scan(save(path, signals() * np.exp(1j * np.arange(13))))
    assert has_tensor(scan) and noticed(scan, "magnitude")


def test_unusable_samples_are_kept_as_they_are(path):
    data = signals()
    data[0, 0, 0], data[1, 1, 1, 4], data[2, 2, 2, 5] = 0, np.nan, np.inf
    scan = load_scan(save(path, data))
    assert np.array_equal(scan.data, data, equal_nan=True) and scan.notices == ()


@pytest.mark.parametrize(
    ("description", "facts", "expected"),
    [
        ("dwidenoise dwi.mif", {}, "MP-PCA"),
        ("", {"command_history": ["mrconvert a b", "/opt/bin/dwidenoise Smith.mif out.mif"]}, "MP-PCA"),
        ("", {"GeneratedBy": [{"Name": "dipy_denoise_patch2self"}]}, "Patch2Self"),
        ("", {"SeriesDescription": "dti_NORDIC"}, "NORDIC"),
        ("", {"MPPCA": True}, "MP-PCA"),
        ("TE=60", {"MPPCA": False, "InstitutionName": "NORDIC CLINIC", "Software": "NordicNeuroLab"}, ""),
    ],
)
def test_denoising_is_known_from_the_header_or_the_sidecar(path, description, facts, expected):
    image = nib.Nifti1Image(signals(), AFFINE)
    image.header["descrip"] = description
    nib.save(image, path)
    path.with_name("dwi.json").write_text(json.dumps(facts))
    assert load_scan(path).denoising == expected


@pytest.mark.parametrize("slope", [1, 0.37])
def test_unsigned_samples_labelled_signed(path, slope):
    unsigned = (30 * signals()).round().astype(np.uint16)
    image = nib.Nifti1Image(unsigned.view(np.int16), AFFINE)
    image.header.set_slope_inter(slope, 0)
    nib.save(image, path)
    scan = load_scan(path)
    assert np.allclose(scan.data, slope * unsigned) and noticed(scan, "overflow")


def test_integer_phase_and_padding_are_no_overflow(path):
    with refused("phase"):
        load_scan(save(path, np.random.default_rng(0).integers(-32768, 32768, (*SHAPE, 13), np.int16)))
    padded = signals().astype(np.int16)
    padded[0] = -32768
    scan = load_scan(save(path, padded))
    assert np.array_equal(scan.data, padded) and scan.notices == ()


def test_mrtrix_images_are_refused_with_the_converting_command(tmp_path):
    (tmp_path / "my dwi.mif").write_text("mrtrix image")
    for given in (tmp_path, tmp_path / "my dwi.mif"):
        with refused('mrconvert "my dwi.mif" dwi.nii.gz -export_grad_fsl'):
            load_scan(given)


def test_the_sform_wins_unless_the_qform_has_the_other_hand(path):
    image = nib.Nifti1Image(signals(), AFFINE)
    image.set_qform(np.diag([2, 2.5, 8, 1]), 1)
    nib.save(image, path)
    scan = load_scan(path)
    assert has_tensor(scan) and noticed(scan, "sform")
    image.set_qform(np.diag([-2, 2.5, 8, 1]), 1)
    nib.save(image, path)
    with refused("left and right"):
        load_scan(path)


def test_a_header_without_orientation_is_noticed(path):
    assert noticed(load_scan(save(path, signals(), None)), "no-orientation")


def test_a_stand_in_sform_leaves_the_voxel_size_to_pixdim(path):
    image = nib.Nifti1Image(signals(), np.eye(4))
    image.header.set_zooms((2, 3, 8, 1))
    nib.save(image, path)
    scan = load_scan(path)
    assert scan.voxel_size == (2, 3, 8) and noticed(scan, "voxel-size")


def test_microns_become_millimetres(path):
    image = nib.Nifti1Image(signals(), np.diag([100, 100, 200, 1]))
    image.header.set_xyzt_units("micron")
    nib.save(image, path)
    assert load_scan(path).voxel_size == pytest.approx((0.1, 0.1, 0.2))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (signals()[..., 0], "3-D"),
        (signals()[..., :12], "12 volumes, but there are 13"),
        (np.stack([signals()] * 2, axis=-1), "5 dimensions"),
        (np.random.default_rng(0).uniform(-np.pi, np.pi, (*SHAPE, 13)), "phase"),
        (0 * signals(), "no positive"),
    ],
)
def test_images_that_are_no_series(path, data, cause):
    with refused(f"dwi.nii.gz.*{cause}"):
        load_scan(save(path, data))


def test_a_phase_image_is_known_by_name(tmp_path):
    with refused("phase"):
        load_scan(write_fsl(tmp_path, "sub-1_part-phase_dwi"))


@pytest.mark.parametrize("name", ["dwi.nii", "dwi.nii.gz"])
@pytest.mark.parametrize("kept", [0, 100, -200, -4])
def test_truncated_images(path, name, kept):
    path = save(path.with_name(name), signals())
    path.write_bytes(path.read_bytes()[:kept])
    with refused(f"{name} is truncated"):
        load_scan(path)


def test_paths_that_are_no_image(path):
    with refused("does not exist"):
        load_scan(path.with_name("lost.nii"))
    with refused("not a NIfTI or NRRD"):
        load_scan(path.with_name("dwi.bval"))


@pytest.mark.parametrize(
    ("shape", "cause"), [((30000, 30000, 30000, 13), "memory"), ((2, 2, 2, 5001), "5,000")]
)
def test_a_header_above_the_limit_is_refused(tmp_path, shape, cause):
    header = nib.Nifti1Header()
    header.set_data_shape(shape)
    (tmp_path / "huge.nii").write_bytes(header.binaryblock + bytes(4))
    with refused(f"too large.*{cause}"):
        load_scan(tmp_path / "huge.nii")


def test_the_greatest_number_of_volumes_opens(tmp_path):
    bvals, directions = np.resize(BVALS, 5000), np.resize(DIRECTIONS, (5000, 3))
    assert has_tensor(load_scan(write_fsl(tmp_path, bvals=bvals, directions=directions)))


def test_a_scan_that_memory_cannot_hold_is_refused(path, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=1000, total=10**9))
    with refused("memory"):
        load_scan(path)


def test_reading_needs_little_more_memory_than_the_scan(path):
    save(path, np.ones((96, 96, 20, 13), np.int16))
    tracemalloc.start()
    scan = load_scan(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.4 * scan.data.nbytes


def test_importing_the_readers_loads_nothing_slow():
    code = "import sys, dti_uncertainty.io.scans.load, dti_uncertainty.io.images.maps; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pandas", "dipy", "scipy.ndimage", "numba", "nrrd"} & set(loaded)
