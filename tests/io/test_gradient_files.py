import numpy as np
import pytest
from dipy.core.gradients import gradient_table
from scan_files import (
    AFFINE,
    BVALS,
    DIRECTIONS,
    TWO_SHELLS,
    fsl_vectors,
    has_tensor,
    noticed,
    refused,
    save,
    signals,
    write_fsl,
)

from dti_uncertainty.core.errors import MissingGradientsError
from dti_uncertainty.io.scans.arrays import scan_from_arrays
from dti_uncertainty.io.scans.load import load_scan, load_scheme

SHORT = DIRECTIONS * np.sqrt(TWO_SHELLS / 600)[:, None]
JITTERED = BVALS * np.linspace(0.96, 1.04, 13)
WITH_TRACE = {"bvals": np.append(BVALS, 500), "directions": np.vstack([DIRECTIONS, np.zeros(3)])}


def changed(array, index, value):
    array = array.copy()
    array[index] = value
    return array


def rename_gradients(folder, bval, bvec, stem="dwi"):
    return (folder / f"{stem}.bval").rename(folder / bval), (folder / f"{stem}.bvec").rename(folder / bvec)


@pytest.mark.parametrize(
    "names",
    [
        ("dwi.bvals", "dwi.bvecs"),
        ("DWI.BVAL", "DWI.BVEC"),
        ("bvals", "bvecs"),
        ("bvals.txt", "dwi_bvecs.txt"),
    ],
)
def test_gradients_are_found_by_name(tmp_path, names):
    path = write_fsl(tmp_path)
    rename_gradients(tmp_path, *names)
    assert has_tensor(load_scan(path))


def test_another_series_files_are_used_only_when_given(tmp_path):
    path = write_fsl(tmp_path, "s1")
    bval, bvec = rename_gradients(tmp_path, "s10.bval", "s10.bvec", "s1")
    with pytest.raises(MissingGradientsError, match="--bval and --bvec, or --grad"):
        load_scan(path)
    scan = load_scan(path, bval=bval, bvec=str(bvec))
    assert has_tensor(scan) and (scan.source.bval, scan.source.bvec) == (bval, bvec)


@pytest.mark.parametrize("kind", ["bval", "bvec"])
def test_the_missing_half_is_named(tmp_path, kind):
    path = write_fsl(tmp_path)
    moved = (tmp_path / f"dwi.{kind}").rename(tmp_path / "other.txt")
    with pytest.raises(MissingGradientsError, match=f"no {kind} file"):
        load_scan(path)
    assert has_tensor(load_scan(path, **{kind: moved}))


def test_eddys_rotated_vectors_win(tmp_path):
    path = write_fsl(tmp_path, directions=DIRECTIONS[:, ::-1], data=signals())
    assert not has_tensor(load_scan(path))
    np.savetxt(tmp_path / "dwi.eddy_rotated_bvecs", fsl_vectors().T)
    assert has_tensor(load_scan(path))


def test_bids_inherits_from_the_nearest_file_that_applies(tmp_path):
    path = save(tmp_path / "sub-1/ses-1/dwi/sub-1_ses-1_acq-a_dwi.nii.gz", signals())
    write_fsl(tmp_path, "acq-a_dwi")
    write_fsl(tmp_path, "dwi", bvals=2 * BVALS)
    write_fsl(tmp_path / "sub-1", "sub-1_acq-b_dwi", bvals=3 * BVALS)
    assert has_tensor(load_scan(path))


@pytest.mark.parametrize("name", ["dwi.b", "grad.b"])
def test_mrtrix_tables_are_in_ras_and_scale_b(tmp_path, name):
    path = save(tmp_path / "dwi.nii", signals(TWO_SHELLS))
    np.savetxt(tmp_path / name, np.column_stack([SHORT, np.full(13, 600)]), header="command_history: mrinfo")
    assert has_tensor(load_scan(path))
    np.savetxt(tmp_path / name, np.column_stack([TWO_SHELLS, DIRECTIONS]))
    with refused("x y z b"):
        load_scan(path)


def test_two_tables_must_agree_unless_one_is_chosen(tmp_path):
    path, table = write_fsl(tmp_path), tmp_path / "dwi.b"
    np.savetxt(table, np.column_stack([-DIRECTIONS, BVALS]))
    assert has_tensor(load_scan(path))
    np.savetxt(tmp_path / "dwi.bvec", DIRECTIONS.T)
    with refused("disagree"):
        load_scan(path)
    assert has_tensor(load_scan(path, grad=table))


def test_a_bvec_without_fsls_flip_gives_way_to_the_table_beside_it(tmp_path):
    path = write_fsl(tmp_path)
    np.savetxt(tmp_path / "dwi.bvec", (fsl_vectors() * (-1, 1, 1)).T)
    assert not has_tensor(load_scan(path))
    np.savetxt(tmp_path / "dwi.b", np.column_stack([DIRECTIONS, BVALS]))
    assert has_tensor(load_scan(path))


def test_swapped_files(tmp_path):
    with refused("swapped"):
        load_scan(write_fsl(tmp_path), bval=tmp_path / "dwi.bvec", bvec=tmp_path / "dwi.bval")


@pytest.mark.parametrize(
    ("bvals", "directions", "data", "notice"),
    [
        (BVALS * 1e6, DIRECTIONS, signals(), "b-unit"),
        (BVALS / 1e3, DIRECTIONS, signals(), "b-unit"),
        (np.sign(BVALS) * 600, SHORT, signals(TWO_SHELLS), "b-scaled"),
        (TWO_SHELLS, SHORT, signals(TWO_SHELLS), "vectors-normalised"),
        (BVALS, 0.834 * DIRECTIONS, signals(), "short-vectors"),
        (JITTERED, 0.5 * DIRECTIONS, signals(JITTERED), "short-vectors"),
        (changed(BVALS, 0, 50), DIRECTIONS, None, "isotropic"),
        (*WITH_TRACE.values(), changed(signals(**WITH_TRACE), (..., 13), 7), "scanner-made"),
        (BVALS[:7], DIRECTIONS[:7], None, "no-residual"),
    ],
)
def test_tables_that_need_a_notice(tmp_path, bvals, directions, data, notice):
    scan = load_scan(write_fsl(tmp_path, bvals=bvals, directions=directions, data=data))
    assert has_tensor(scan) and noticed(scan, notice)
    assert scan.data.shape[3] == len(bvals)


@pytest.mark.parametrize(
    ("bvals", "directions"),
    [
        (BVALS, changed(DIRECTIONS, 0, np.nan)),
        (BVALS, changed(DIRECTIONS, 0, 1)),
        (changed(BVALS, 0, 15), changed(DIRECTIONS, 0, (0, 0, 1))),
        (BVALS * np.linspace(0.8, 1.2, 13), DIRECTIONS),
    ],
    ids=["nan-at-b0", "any-direction-at-b0", "no-b0", "every-b-differs"],
)
def test_tables_that_just_open(tmp_path, bvals, directions):
    data = signals(bvals, np.nan_to_num(directions))
    scan = load_scan(write_fsl(tmp_path, bvals=bvals, directions=directions, data=data))
    assert has_tensor(scan) and scan.notices == ()


@pytest.mark.parametrize(
    ("bvals", "directions", "cause"),
    [
        (BVALS[:12], DIRECTIONS, "12 b-values.*13 directions"),
        (changed(BVALS, 4, -500), DIRECTIONS, "volume 4.*negative"),
        (changed(BVALS, 4, np.inf), DIRECTIONS, "volume 4.*not finite"),
        (BVALS, changed(DIRECTIONS, 4, np.nan), "volume 4.*not finite"),
        (BVALS, DIRECTIONS * 1.41, "lengths"),
        (TWO_SHELLS, DIRECTIONS * 0.5, "lengths"),
        (BVALS, SHORT * 0.8, "lengths"),
        (0 * BVALS, DIRECTIONS, "every b-value is 0"),
        (changed(BVALS, 0, 500), DIRECTIONS, "no direction"),
    ],
)
def test_tables_that_are_refused(tmp_path, bvals, directions, cause):
    with refused(cause):
        load_scan(write_fsl(tmp_path, bvals=bvals, directions=directions, data=signals()))


@pytest.mark.parametrize("name", ["dwi.nii.gz", "dwi.bval", "dwi.bvec", "."])
def test_a_protocol_needs_no_tensor_and_has_no_trace_volume(tmp_path, name):
    write_fsl(tmp_path, bvals=BVALS[:3], directions=DIRECTIONS[[0, 1, 0]])
    scheme = load_scheme(tmp_path / name)
    assert scheme.bvals.tolist() == [0, 500]
    assert np.allclose(scheme.bvecs, DIRECTIONS[:2], atol=1e-6)


def test_an_fsl_protocol_needs_its_image(tmp_path):
    write_fsl(tmp_path).unlink()
    with refused("relative to their image"):
        load_scheme(tmp_path / "dwi.bvec")


@pytest.mark.parametrize(("frame", "vectors"), [("fsl", fsl_vectors()), ("ras", DIRECTIONS)])
def test_arrays_follow_the_same_rules(frame, vectors):
    table = gradient_table(BVALS / 1000, bvecs=vectors, b0_threshold=0)
    scan = scan_from_arrays(signals(), AFFINE, table, frame)
    assert has_tensor(scan) and noticed(scan, "b-unit")
    with refused("12 volumes"):
        scan_from_arrays(signals()[..., 1:], AFFINE, table, frame)
