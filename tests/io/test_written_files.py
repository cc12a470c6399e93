from dataclasses import replace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scan_files import AFFINE, BVALS, DIRECTIONS, SHAPE, fsl_vectors, signals, write_fsl

from dti_uncertainty.core.scheme import Scheme
from dti_uncertainty.io.images.maps import read_map, write_map, write_scan, write_scheme
from dti_uncertainty.io.scans.load import load_scan, load_scheme
from dti_uncertainty.io.text.tables import read_table, write_table


@pytest.mark.parametrize(
    ("array", "stored"),
    [
        (np.where(signals() > 700, signals() / 3e5, np.nan).astype(float), np.float32),
        (np.ones(SHAPE, bool), np.uint8),
        (np.full((5, 4, 1), -1), np.int16),
        (np.full(SHAPE, 70000), np.int32),
    ],
)
def test_maps(tmp_path, array, stored):
    first, second = tmp_path / "a.nii.gz", tmp_path / "b.nii.gz"
    write_map(first, array, AFFINE)
    write_map(second, np.asfortranarray(array), AFFINE)
    image = nib.load(first)
    assert image.get_data_dtype() == read_map(first).dtype == stored
    assert image.header.get_xyzt_units()[0] == "mm"
    for affine, code in (image.get_qform(coded=True), image.get_sform(coded=True)):
        assert code and np.allclose(affine, AFFINE, atol=1e-5)
    for values in (image.get_fdata(), read_map(first)):
        assert np.array_equal(values, array, equal_nan=True)
    assert first.read_bytes() == second.read_bytes() and first.read_bytes()[4:8] == bytes(4)  # gzip's time


@pytest.mark.parametrize(("int16", "expected"), [(False, signals()), (True, signals().round())])
def test_scans_are_written_in_fsls_convention(tmp_path, int16, expected):
    path = write_scan(tmp_path / "out", load_scan(write_fsl(tmp_path)), "copy", int16=int16)
    assert np.array_equal(nib.load(path).get_fdata(), expected)
    assert np.array_equal(np.loadtxt(tmp_path / "out/copy.bval"), BVALS)
    assert np.allclose(np.loadtxt(tmp_path / "out/copy.bvec").T, fsl_vectors(), atol=1e-6)


def test_b_values_that_differ_by_slice_survive_until_overwritten(tmp_path):
    uniform = load_scan(write_fsl(tmp_path))
    for scan in (replace(uniform, bvals=uniform.bvals * [[1], [1.1], [0.9]]), uniform):
        assert np.array_equal(load_scan(write_scan(tmp_path / "out", scan)).bvals, scan.bvals)


@pytest.mark.parametrize("count", [2, 4, 13])
def test_schemes_read_back_exactly(tmp_path, count):
    scheme = Scheme(BVALS[:count] / 3, DIRECTIONS[:count])
    write_scheme(tmp_path / "protocol.b", scheme)
    again = load_scheme(tmp_path / "protocol.b")
    assert np.array_equal(again.bvals, scheme.bvals) and np.array_equal(again.bvecs, scheme.bvecs)


def test_tables_read_back_exactly_and_run_no_formula(tmp_path):
    names = ["007", "Zoë", "NA", "", "=1+1", "'=1+1", "'tis", "-5", "@a", 'a,"b"', " x "]
    estimates = [*np.random.default_rng(0).normal(0, 1e-3, len(names) - 2), np.nan, -np.inf]
    table = pd.DataFrame({"name": names, "group": "", "subject": "01", "estimate": estimates, "voxels": 3})
    write_table(tmp_path / "table.csv", table)
    pd.testing.assert_frame_equal(read_table(tmp_path / "table.csv"), table, check_exact=True)
    written = [line.split(",")[0] for line in (tmp_path / "table.csv").read_text("utf-8").splitlines()]
    assert written[1:10] == ["007", "Zoë", "NA", "", "'=1+1", "''=1+1", "'tis", "-5", "'@a"]
