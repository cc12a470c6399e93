import errno
import shutil
import subprocess
import tempfile
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from dicom_series import IDENTIFIERS, SHAPE, TENSOR_RAS, write_dicom_series
from pydicom.uid import DeflatedExplicitVRLittleEndian, RLELossless
from scan_files import fitted_tensors, noticed, refused, write_fsl

from dti_uncertainty.core.errors import SeveralSeriesError
from dti_uncertainty.core.notices import Rank
from dti_uncertainty.io.scans.load import load_scan, load_scheme, looks_like_scan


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


@pytest.mark.parametrize("storage", ["volume by volume", "slice by slice"])
def test_uneven_slices_keep_their_ends_and_are_noticed(tmp_path, storage):
    uneven = load_scan(write_dicom_series(tmp_path / "uneven", heights=(0, 5, 20), storage=storage))
    even = load_scan(write_dicom_series(tmp_path / "even", heights=(0, 10, 20), storage=storage))
    assert noticed(uneven, "uneven-slices") and not noticed(even, "uneven-slices")
    assert np.allclose(uneven.affine, even.affine, atol=1e-3) and uneven.voxel_size == pytest.approx(
        (2, 2, 10)
    )


def test_gradients_that_dcm2niix_cannot_orient_are_noticed(tmp_path):
    def as_ge(image, volume, k):
        b, direction = image[0x0019100C].value, image[0x0019100E].value
        image.remove_private_tags()
        image.Manufacturer, image.ScanningSequence = "GE MEDICAL SYSTEMS", ["EP", "SE"]
        for offset, value in zip((0xBB, 0xBC, 0xBD), direction, strict=True):
            image.private_block(0x0019, "GEMS_ACQU_01", create=True).add_new(offset, "DS", f"{value:.6f}")
        image.private_block(0x0043, "GEMS_PARM_01", create=True).add_new(0x39, "IS", [b, 8, 0, 0])

    first = load_scan(write_dicom_series(tmp_path, edit=as_ge)).notices[0]
    assert (first.code, first.rank) == ("gradients-unoriented", Rank.WARNING)


def deflate(image, *_):
    image.file_meta.TransferSyntaxUID = DeflatedExplicitVRLittleEndian


@pytest.mark.parametrize(
    "edit", [deflate, lambda image, *_: image.compress(RLELossless)], ids=["deflated", "RLE"]
)
def test_compressed_files_give_the_same_scan(tmp_path, edit):
    plain, packed = (
        write_dicom_series(tmp_path / str(n), 7, (0,), one) for n, one in enumerate((None, edit))
    )
    assert np.array_equal(load_scan(packed).data, load_scan(plain).data)


def test_a_mosaic_without_its_header_is_refused(tmp_path):
    def as_mosaic(image, *_):
        image.ImageType = [*image.ImageType, "MOSAIC"]

    with refused("is a mosaic"):
        load_scan(write_dicom_series(tmp_path, heights=(0,), edit=as_mosaic))


def test_an_unforeseen_warning_on_geometry_is_passed_on_without_its_values(tmp_path, monkeypatch):
    run = subprocess.run

    def warning(*command, **options):
        done = run(*command, **options)
        done.stdout += (
            "Warning: PixelSpacing (0028,0030) varies 1.5 in 'Quillfeather'\nWarning: check slice timing\n"
        )
        return done

    monkeypatch.setattr(subprocess, "run", warning)
    first, _ = load_scan(write_dicom_series(tmp_path, heights=(0,))).notices
    assert first.rank == Rank.WARNING and '"PixelSpacing varies in"' in first


def test_copies_of_the_files_count_once(folder):
    shutil.copytree(folder, folder.parent / "copy")
    assert np.array_equal(load_scan(folder.parent).data, load_scan(folder).data)


@pytest.mark.parametrize("links", [True, False])
def test_dcm2niix_meets_only_plain_names(tmp_path, monkeypatch, links):
    """On Windows it cannot open a path with letters outside the code page."""
    folder, run, seen = write_dicom_series(tmp_path / "Łukasz/心", heights=(0,)), subprocess.run, []

    def watched(command, cwd, **options):
        seen.extend([*command[1:], *(path.name for path in cwd.rglob("*"))])
        return run(command, cwd=cwd, **options)

    monkeypatch.setattr(subprocess, "run", watched)
    monkeypatch.setattr(tempfile, "tempdir", str(folder.parent))
    if not links:
        monkeypatch.setattr(Path, "symlink_to", Mock(side_effect=PermissionError))
    assert load_scan(folder).data.shape[3] == 19
    assert len(seen) > 19 and "".join(seen).isascii()
    assert list(folder.parent.iterdir()) == [folder] and len(list(folder.iterdir())) == 19


@pytest.mark.parametrize(
    ("target", "failure"),
    [
        ("tempfile.mkdtemp", Mock(side_effect=FileNotFoundError)),
        ("pathlib.Path.mkdir", Mock(side_effect=OSError(errno.ENOSPC, "No space left on device"))),
        ("shutil.disk_usage", Mock(return_value=Mock(free=0))),
    ],
)
def test_a_full_temporary_folder_is_named(folder, monkeypatch, target, failure):
    nifti = write_fsl(folder.parent / "nifti")
    monkeypatch.setattr(target, failure)
    with refused("temporary folder.* is full.*TMPDIR"):
        load_scan(folder)
    assert load_scan(nifti).shape == (5, 4, 3)


def test_lost_diffusion_tags_are_named(tmp_path):
    def strip_one(image, volume, k):
        if volume == 5:
            image.remove_private_tags()

    assert noticed(load_scan(write_dicom_series(tmp_path, heights=(0,), edit=strip_one)), "gradients-missing")
    with refused("no diffusion gradients in its headers"):
        load_scan(
            write_dicom_series(tmp_path, heights=(0,), edit=lambda image, *_: image.remove_private_tags())
        )
