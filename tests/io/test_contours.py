"""DICOM structure sets and segmentations. Other libraries wrote those in `contours`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
import pytest
from dicom_series import structures, write_dicom_series, write_trace_series
from matplotlib.path import Path as Polygon
from nibabel.affines import apply_affine, from_matvec
from scan_files import refused
from scipy.spatial.transform import Rotation

from dti_uncertainty.analyses.fit import KIND as FIT
from dti_uncertainty.cli.analyses import command_of
from dti_uncertainty.cohorts.sheet import read_cohort
from dti_uncertainty.core.errors import SeveralStructuresError
from dti_uncertainty.io.masks.matching import read_mask
from dti_uncertainty.io.masks.outlines import filled
from dti_uncertainty.io.scans.load import load_scan, looks_like_scan
from dti_uncertainty.phantoms.signal import scan_of, spiral_scheme
from dti_uncertainty.study.marks import gather_marks

FILES = Path(__file__).parent / "contours"
TRUTH = {name: mask[:, ::-1] for name, mask in structures().items()}  # dcm2niix counts the rows from below
ANGLES = np.linspace(0, 2 * np.pi, 90, endpoint=False)


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    return load_scan(write_dicom_series(tmp_path_factory.mktemp("scan")))


def by_name(mask):
    return {name: mask.labels == label for label, name in mask.names.items()}


def codes(mask):
    return {notice.code for notice in mask.notices}


def write_outlines(path, outlines):
    """In place of the first structure's. They are in scanner RAS."""
    file = pydicom.dcmread(FILES / "plastimatch.dcm")
    del file.ROIContourSequence[1:]
    file.ROIContourSequence[0].ContourSequence = [pydicom.Dataset() for _ in outlines]
    for contour, corners in zip(file.ROIContourSequence[0].ContourSequence, outlines, strict=True):
        contour.ContourGeometricType = "CLOSED_PLANAR"
        contour.ContourData = (corners * (-1, -1, 1)).round(2).ravel().tolist()
    file.save_as(path)
    return path


def circle(radius, height):
    return np.column_stack([radius * np.cos(ANGLES), radius * np.sin(ANGLES), np.full(len(ANGLES), height)])


def empty_scan(shape, affine):
    return replace(scan_of(np.ones((*shape, 7)), spiral_scheme(6, 500)), affine=affine)


@pytest.mark.parametrize("file", sorted(path.name for path in FILES.glob("*.dcm")))
def test_each_librarys_file_gives_the_voxels_that_were_drawn(scan, file):
    mask = read_mask(FILES / file, scan, structures=["rim", "Lesion"])
    assert sorted(by_name(mask)) == ["Lesion", "Rim"] and codes(mask) <= {"contours", "fractional"}
    assert all(np.array_equal(voxels, TRUTH[name]) for name, voxels in by_name(mask).items())
    assert not looks_like_scan(FILES / file)


@pytest.mark.parametrize("file", ["rt_utils.dcm", "highdicom_binary.dcm"])
def test_structures_that_overlap_need_a_choice(scan, file):
    with pytest.raises(SeveralStructuresError, match="Lesion and Organ") as question:
        read_mask(FILES / file, scan)
    assert question.value.choices == ("Lesion", "Rim", "Organ")
    assert np.array_equal(read_mask(FILES / file, scan, structures="Organ").labels == 3, TRUTH["Organ"])
    both = read_mask(FILES / file, scan, structures="Organ; Lesion")
    assert np.array_equal(by_name(both)["Organ"], TRUTH["Organ"] & ~TRUTH["Lesion"])
    assert "Organ is measured without Lesion" in both.notices[0]
    with refused("no structure named 'Liver'"):
        read_mask(FILES / file, scan, structures="Liver")


@pytest.mark.parametrize(("seed", "spacing"), [(0, 1.0), (1, 2.5), (2, 3.0)])
def test_a_hollow_ball_drawn_on_another_image_keeps_its_place_and_volume(tmp_path, seed, spacing):
    axes, shape = Rotation.random(random_state=seed).as_matrix() * (-2, 2, 4), (30, 30, 16)
    scan = empty_scan(shape, from_matvec(axes, -axes @ shape / 2))
    heights = np.arange(-30 + spacing / 2, 30, spacing)
    outlines = [circle(np.sqrt(r**2 - z**2), z) for r in (24, 10) for z in heights if abs(z) < r]
    inside = read_mask(write_outlines(tmp_path / "ball.dcm", outlines), scan).labels > 0
    radii = np.linalg.norm(apply_affine(scan.affine, np.moveaxis(np.indices(shape), 0, -1)), axis=-1)
    margin = spacing / 2 + 0.1
    assert inside[abs(radii - 17) < 7 - margin].all() and not inside[abs(radii - 17) > 7 + margin].any()
    assert inside.sum() * 16 == pytest.approx(4 / 3 * np.pi * (24**3 - 10**3), rel=0.02)


def test_slices_that_lie_midway_between_the_planes_are_whole(tmp_path):
    turn = Rotation.from_euler("xy", (17, 8), degrees=True).as_matrix()
    scan = empty_scan((20, 20, 8), from_matvec(turn * (2, 2, 6), turn @ (-19, -19, 0)))
    outlines = [circle(15, z) @ turn.T for z in np.arange(4.5, 32, 3)]
    counts = read_mask(write_outlines(tmp_path / "tube.dcm", outlines), scan).labels.sum(axis=(0, 1))
    assert counts.tolist() == [0, *[counts[1]] * 5, 0, 0] and counts[1] == pytest.approx(
        np.pi * 7.5**2, rel=0.03
    )


def test_contours_go_to_the_true_slices_of_a_station(tmp_path):
    """The upper three slices lie 2.4 mm below their place in the grid, at 15.6, 21.6 and 27.6 mm."""
    even = empty_scan((9, 9, 6), from_matvec(np.diag([2, 2, 6]), (-8, -8, 0)))
    path = write_outlines(tmp_path / "thin.dcm", [circle(5, z) for z in (20, 21, 22, 23)])
    stations = replace(even, slice_offsets=np.array([0, 0, 0, -0.4, -0.4, -0.4]))
    assert np.flatnonzero(read_mask(path, stations).labels.any(axis=(0, 1))).tolist() == [4]
    with refused("marks no voxel"):
        read_mask(path, even)


def test_contours_from_elsewhere_are_noticed(tmp_path):
    def write(folder, edit=None):
        write_dicom_series(folder)
        return load_scan(write_trace_series(folder, 3, [0], edit=edit), series="7")

    own = tmp_path / "own/contours/1.dcm"
    own.parent.mkdir(parents=True)
    own.write_bytes((FILES / "plastimatch.dcm").read_bytes())
    scan = write(tmp_path / "own")
    assert codes(read_mask(own.parent, scan)) == {"contours"}
    other = write(tmp_path / "other", lambda image: image.update({"FrameOfReferenceUID": "1.2.3"}))
    assert "other-frame" in codes(read_mask(own, other))
    assert {"mask-outside"} < codes(read_mask(own, replace(scan, data=scan.data[:, :, :2])))


def test_files_that_hold_no_structures(scan, tmp_path):
    with refused("no structure set"):
        read_mask(next(scan.files[0].iterdir()), scan)
    with refused("no closed contour"):
        read_mask(write_outlines(tmp_path / "empty.dcm", []), scan)
    for name in ("dcmqi.dcm", "plastimatch.dcm"):
        (tmp_path / name).write_bytes((FILES / name).read_bytes()[:-900])
        with refused("truncated or damaged"):
            read_mask(tmp_path / name, scan)


@pytest.mark.parametrize(("rows", "limit"), [(501, "limit is 500"), (20_001, "limit is 20,000")])
def test_a_walls_handles_have_a_limit(scan, tmp_path, rows, limit):
    (tmp_path / "wall.csv").write_text("name,i,j,k\n" + "".join(f"endo,{n}e-3,1,0\n" for n in range(rows)))
    with refused(limit):
        gather_marks(scan, contours=tmp_path / "wall.csv")


def test_a_command_and_a_cohort_sheet_choose_structures(scan, tmp_path):
    (tmp_path / "sheet.csv").write_text(
        f"subject,scan,mask,structures\na,{scan.files[0]},{FILES}/rt_utils.dcm,rim; Lesion"
    )
    (subject,) = read_cohort(tmp_path / "sheet.csv")
    given = ["--mask", str(subject.mask), "--structure", "Rim", "--structure", "lesion", str(subject.scan)]
    for structures_given in (
        subject.structures,
        command_of(FIT).make_context("fit", given).params["structures"],
    ):
        assert gather_marks(scan, subject.mask, structures=structures_given).label_names == {
            1: "Lesion",
            2: "Rim",
        }


def test_filling_agrees_with_matplotlib():
    corners = np.random.default_rng(0).uniform(-5, 25, (12, 2))
    expected = Polygon(corners).contains_points(np.argwhere(np.ones((20, 17))))
    assert np.array_equal(filled([corners], (20, 17)).ravel(), expected) and 50 < expected.sum() < 300
