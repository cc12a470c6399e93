import numpy as np
import pytest
from dicom_series import IDENTIFIERS, SHAPE, TENSOR_RAS, write_dicom_series
from scan_files import fitted_tensors, noticed, refused

from dti_uncertainty.core.errors import SeveralSeriesError
from dti_uncertainty.io.load import load_scan, load_scheme, looks_like_scan


@pytest.fixture
def folder(tmp_path):
    return write_dicom_series(tmp_path / "dicom")


def test_an_oblique_series_gives_the_tensor_in_ras(folder):
    scan = load_scan(folder)
    assert scan.shape == SHAPE and scan.voxel_size == pytest.approx((2, 2, 5))
    assert np.allclose(fitted_tensors(scan, 1).mean(axis=0), TENSOR_RAS, atol=5e-6)
    assert np.array_equal(load_scheme(folder).bvecs, scan.bvecs[0])


def test_one_file_stands_for_its_folder_and_names_nobody(folder):
    file = next(folder.iterdir())
    assert looks_like_scan(file) and looks_like_scan(folder)
    scan = load_scan(file)
    assert scan.source.paths == scan.files == (folder,)
    assert not [word for word in IDENTIFIERS if word in repr(scan)]


def test_series_are_chosen_by_number(folder):
    write_dicom_series(folder / "more", 12)
    with pytest.raises(SeveralSeriesError) as refusal:
        load_scan(folder)
    assert refusal.value.choices == ("7", "12")
    assert not [word for word in IDENTIFIERS if word in str(refusal.value)]
    assert load_scan(folder, series=["12"]).data.shape[3] == 19
    assert load_scan(folder, series=["7", "12"]).data.shape[3] == 38


def test_a_series_that_lacks_a_file_is_refused(folder):
    (folder / "Quillfeather.7.5.1.dcm").unlink()
    with refused("series 7 is incomplete"):
        load_scan(folder)
    write_dicom_series(folder, 8)
    scan = load_scan(folder)
    assert noticed(scan, "dicom-left-out") and noticed(scan, "dicom")


def test_gaps_that_add_up_to_a_volume_are_noticed(folder):
    for image in ("5.0", "6.1", "7.2"):
        (folder / f"Quillfeather.7.{image}.dcm").unlink()
    assert noticed(load_scan(folder), "slice-order")


def test_files_that_only_look_like_dicom(tmp_path):
    (tmp_path / "1.dcm").write_bytes(bytes(500))
    with refused("could not convert"):
        load_scan(tmp_path)
