import nibabel as nib
import numpy as np
import pytest

from dti_uncertainty.core.errors import MaskHeaderError
from dti_uncertainty.io.masks.matching import load_mask
from dti_uncertainty.io.scans.load import load_scan, looks_like_scan


def test_siemens_dicom_agrees_with_the_scanners_maps(real_data):
    folder = real_data / "siemens-dicom"
    assert looks_like_scan(folder)
    scan = load_scan(folder)
    adc, fa = (nib.load(folder / f"scanner_{name}.nii.gz").get_fdata() for name in ("adc", "fa"))
    brain = (fa > 0) & (scan.data > 0).all(axis=-1)
    elements = np.linalg.lstsq(scan.schemes[0].design, np.log(scan.data[brain].T))[0].T
    values = np.linalg.eigvalsh(elements[:, [[0, 3, 4], [3, 1, 5], [4, 5, 2]]]).clip(1e-9)
    our_fa = np.sqrt(1.5 * values.var(axis=1) / (values**2).mean(axis=1))
    assert np.corrcoef(values.mean(axis=1), adc[brain])[0, 1] > 0.98
    assert np.corrcoef(our_fa, fa[brain])[0, 1] > 0.98


def test_the_muscles_stand_in_labels_need_the_option(real_data):
    folder = real_data / "leg-muscle"
    scan, stand_in = load_scan(folder), folder / "labels_stand_in_header.nii.gz"
    labels, notices = load_mask(folder / "labels.nii.gz", scan)
    assert np.unique(labels).tolist() == [0, *range(13, 27)] and notices == ()
    with pytest.raises(MaskHeaderError, match="--mask-by-index"):
        load_mask(stand_in, scan)
    assert np.array_equal(load_mask(stand_in, scan, by_index=True)[0], labels)


def test_the_muscles_come_back_from_a_finer_grid(real_data, tmp_path):
    scan = load_scan(real_data / "leg-muscle")
    labels, _ = load_mask(real_data / "leg-muscle/labels.nii.gz", scan)
    finer = nib.affines.from_matvec(np.diag([1 / 2, 1 / 2, 1 / 3]), (-1 / 4, -1 / 4, -1 / 3))
    fine = nib.Nifti1Image(np.kron(labels, np.ones((2, 2, 3))).astype(np.uint8), scan.affine @ finer)
    nib.save(fine.as_reoriented(np.array([[2, 1], [0, -1], [1, 1]])), tmp_path / "t2_labels.nii")
    assert np.array_equal(load_mask(tmp_path / "t2_labels.nii", scan)[0], labels)


@pytest.mark.parametrize(
    ("folder", "mask", "bvals"),
    [
        ("adc-phantom/run-1", "adc-phantom/vials.nii.gz", [0, 500, 1000, 1500, 2000]),
        ("prostate/trace-dicom", "prostate/gland.nii.gz", [0, 100, 400, 800]),
    ],
)
def test_trace_dicom_agrees_with_the_map_beside_it(real_data, folder, mask, bvals):
    scan = load_scan(real_data / folder)
    inside = load_mask(real_data / mask, scan)[0] > 0
    adc = -np.polyfit(bvals, np.log(scan.data[inside].clip(1)).T, 1)[0]
    assert scan.bvals[0].tolist() == bvals
    assert np.nanmedian(adc / scan.scanner_adc[inside]) == pytest.approx(1, abs=0.03)
