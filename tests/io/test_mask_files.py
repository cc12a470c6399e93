import nibabel as nib
import nrrd
import numpy as np
import pytest
from scan_files import AFFINE, SHAPE, refused, save, shifted, signals, write_fsl

from dti_uncertainty.core.errors import MaskHeaderError
from dti_uncertainty.io.load import load_scan
from dti_uncertainty.io.masks import load_mask

LABELS = np.zeros(SHAPE, np.int16)
LABELS[1, 1, 0], LABELS[3, 1:3, 1] = 13, 255


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    return load_scan(write_fsl(tmp_path_factory.mktemp("scan")))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "mask.nii.gz"


@pytest.mark.parametrize("stored", [LABELS, LABELS[..., None], np.where(LABELS, LABELS + 1e-5, np.nan)])
def test_labels_keep_their_numbers(scan, path, stored):
    labels, notices = load_mask(save(path, stored), scan)
    assert np.array_equal(labels, LABELS) and labels.dtype == np.int32 and notices == ()


@pytest.mark.parametrize("axes", [[[0, -1], [1, 1], [2, 1]], [[2, 1], [0, -1], [1, -1]]])
def test_masks_are_matched_by_position(scan, path, axes):
    nib.save(nib.Nifti1Image(LABELS, AFFINE).as_reoriented(np.array(axes)), path)
    labels, (notice,) = load_mask(path, scan)
    assert np.array_equal(labels, LABELS) and "by position" in notice


def test_slicers_cropped_segmentation(scan, tmp_path):
    lps = np.diag([-1, -1, 1]) @ shifted((1, 1, 0))[:3]
    header = {"space": "left-posterior-superior", "space directions": lps[:, :3].T, "space origin": lps[:, 3]}
    nrrd.write(str(tmp_path / "a.seg.nrrd"), LABELS[1:4, 1:3, :2], header)
    assert np.array_equal(load_mask(tmp_path / "a.seg.nrrd", scan)[0], LABELS)


def test_one_slice_takes_a_flat_mask_or_its_part_of_a_stack(tmp_path, path):
    scan = load_scan(write_fsl(tmp_path, data=signals()[:, :, :1]))
    labels, _ = load_mask(save(path, LABELS[..., 0], AFFINE * (1, 1, 1 / 8, 1)), scan)
    assert np.array_equal(labels, LABELS[..., :1])
    labels, notices = load_mask(save(path, LABELS), scan)
    assert np.array_equal(labels, LABELS[..., :1]) and "not reach 2" in notices[-1]


@pytest.mark.parametrize("affine", [np.eye(4), shifted((0, 0, 1)), shifted((0.5, 0, 0))])
def test_a_stand_in_header_needs_the_option(scan, path, affine):
    with pytest.raises(MaskHeaderError, match="--mask-by-index"):
        load_mask(save(path, LABELS, affine), scan)
    labels, (notice,) = load_mask(path, scan, by_index=True)
    assert np.array_equal(labels, LABELS) and "voxel for voxel" in notice


@pytest.mark.parametrize(
    ("stored", "affine", "cause"),
    [
        (LABELS.repeat(2, axis=0), AFFINE * (0.5, 1, 1, 1), "another grid"),
        (LABELS[::2], AFFINE * (2, 1, 1, 1), "another grid"),
        (0 * LABELS, AFFINE, "empty"),
        (LABELS / 255, AFFINE, "probabilities"),
        (-LABELS, AFFINE, "whole numbers"),
        (np.where(LABELS, np.inf, 0), AFFINE, "whole numbers"),
        (np.stack([LABELS] * 2, axis=-1), AFFINE, "2 volumes"),
    ],
)
def test_masks_that_are_refused(scan, path, stored, affine, cause):
    with refused(f"mask.nii.gz.*{cause}"):
        load_mask(save(path, stored, affine), scan, by_index=True)
