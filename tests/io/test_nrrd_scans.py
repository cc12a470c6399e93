import nrrd
import numpy as np
import pytest
from scan_files import AFFINE, DIRECTIONS, ROTATION, TWO_SHELLS, has_tensor, noticed, refused, save, signals

from dti_uncertainty.io.scans.load import load_scan

DATA = signals(TWO_SHELLS)
VECTORS = DIRECTIONS * np.sqrt(TWO_SHELLS / 600)[:, None]
LPS = np.array([-1, -1, 1])


def words(numbers):
    return " ".join(f"{number:.9f}" for number in numbers)


def header(vectors=VECTORS, frame=ROTATION, signs=LPS, volume_axis=3):
    """`frame` has its vectors as columns in the file's space."""
    return {
        "space": "left-posterior-superior" if signs[0] < 0 else "RAS",
        "space directions": np.insert(AFFINE[:3, :3].T * signs, volume_axis, np.nan, axis=0),
        "space origin": AFFINE[:3, 3] * signs,
        "measurement frame": frame.T,
        "DWMRI_b-value": "600",
    } | {f"DWMRI_gradient_{n:04}": words(vector) for n, vector in enumerate(vectors * signs @ frame)}


def load(folder, fields, data=DATA, name="dwi.nrrd"):
    nrrd.write(str(folder / name), data, {key: value for key, value in fields.items() if value is not None})
    return load_scan(folder / name)


@pytest.mark.parametrize("name", ["dwi.nrrd", "dwi.nhdr"])
@pytest.mark.parametrize("volume_axis", [0, 3])
@pytest.mark.parametrize("signs", [LPS, np.ones(3)])
def test_spaces_frames_and_layouts(tmp_path, name, volume_axis, signs):
    scan = load(
        tmp_path, header(signs=signs, volume_axis=volume_axis), np.moveaxis(DATA, 3, volume_axis), name
    )
    assert has_tensor(scan) and np.allclose(scan.affine, AFFINE) and np.array_equal(scan.data, DATA)
    assert set(scan.files) == set(tmp_path.iterdir())


@pytest.mark.parametrize("skip", [-1, 352])
def test_a_header_that_points_at_nifti(tmp_path, skip):
    load(tmp_path, header(), name="dwi.nhdr")
    path = tmp_path / "dwi.nhdr"
    path.write_text(path.read_text().replace("dwi.raw.gz", f"dwi.nii.gz\nbyte skip: {skip}"))
    with refused("dwi.nii.gz is missing"):
        load_scan(path)
    save(tmp_path / "dwi.nii.gz", DATA)
    assert np.array_equal(load_scan(tmp_path).data, DATA)


def test_b_matrices(tmp_path):
    fields = {key: value for key, value in header().items() if "gradient" not in key}
    for n, vector in enumerate(VECTORS * LPS @ ROTATION):
        fields[f"DWMRI_B-matrix_{n:04}"] = words(np.outer(vector, vector)[np.triu_indices(3)])
    assert has_tensor(load(tmp_path, fields))


def test_repeated_entries_and_trace_images(tmp_path):
    order = [0, *range(13), 0]
    extra = {"DWMRI_NEX_0000": "2", "DWMRI_gradient_0001": None, "DWMRI_gradient_0014": "isotropic"}
    scan = load(tmp_path, header(VECTORS[order]) | extra, DATA[..., order])
    assert has_tensor(scan) and scan.usable[0].tolist() == [True] * 14 + [False]


@pytest.mark.parametrize(
    ("fields", "notice"),
    [
        (header(VECTORS * 1.41), "longest-vector"),
        (header(frame=np.eye(3)) | {"measurement frame": None}, "no-measurement-frame"),
        (header(signs=np.ones(3)) | {"measurement frame": AFFINE[:3, :3].T / (2, 2.5, 8)}, "skewed-frame"),
    ],
)
def test_headers_that_need_a_notice(tmp_path, fields, notice):
    scan = load(tmp_path, fields)
    assert has_tensor(scan) and noticed(scan, notice)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"measurement frame": ROTATION + 0.2}, "not orthonormal"),
        ({"DWMRI_gradient_0007": None}, "0007 is missing"),
        ({"DWMRI_gradient_0013": "1 0 0"}, "0013 has no volume"),
        ({"DWMRI_gradient_0003": "1 0"}, "damaged"),
        ({"DWMRI_b-value": None}, "no DWMRI_b-value"),
        ({"space": "scanner-xyz"}, "RAS, LAS or LPS"),
    ],
)
def test_headers_that_are_refused(tmp_path, change, cause):
    with refused(cause):
        load(tmp_path, header() | change)


@pytest.mark.parametrize("kept", [0, 5, 300, -200])
def test_truncated_files(tmp_path, kept):
    load(tmp_path, header())
    path = tmp_path / "dwi.nrrd"
    path.write_bytes(path.read_bytes()[:kept])
    with refused("dwi.nrrd"):
        load_scan(path)
