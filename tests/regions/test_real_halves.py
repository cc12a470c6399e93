"""Two halves of the real legs' volumes are two scans of the same muscle."""

from dataclasses import replace

import numpy as np
import pytest

import dti_uncertainty as dti


@pytest.fixture(scope="module")
def halves(real_data):
    """Every other volume of each shell, in the 8×8 squares that lie in muscle."""
    scan = dti.load_scan(real_data / "leg-muscle/dwi.nii.gz")
    muscles, _ = dti.load_mask(real_data / "leg-muscle/labels.nii.gz", scan)
    i, j, k = np.indices(scan.shape)
    squares = (1 + i // 8 + 20 * (j // 8 + 20 * k)) * (muscles > 0)
    squares *= np.bincount(squares.ravel())[squares] >= 56
    rank = np.argsort(np.argsort(scan.bvals[0], kind="stable"))
    parts = [replace(scan, usable=scan.usable & (rank % 2 == half)) for half in (0, 1)]
    return [dti.bootstrap_mask(part, squares, dti.BootstrapSettings(replicates=200)) for part in parts]


def spread_in_errors(values, errors):
    """The SD of the halves' differences in their standard errors, from the median size so that outliers do not count."""
    return np.nanmedian(abs(values[0] - values[1]) / np.hypot(*errors)) / 0.6745


@pytest.mark.parametrize("metric", ["md", "fa"])
def test_the_halves_differ_by_about_their_standard_errors(halves, metric):
    of_voxels = spread_in_errors(*([half.maps[name] for half in halves] for name in (metric, f"{metric}_se")))
    rows = [half.tables["regions"].query(f"metric == '{metric}'") for half in halves]
    of_squares = spread_in_errors([one.estimate for one in rows], [one.se for one in rows])
    print(f"{metric}: voxels {of_voxels:.2f}, {len(rows[0])} squares {of_squares:.2f}")
    assert 0.7 <= of_voxels <= 1.3 and 0.7 <= of_squares <= 1.3
    # The control takes a square's voxels as independent.
    naive = [np.nanmedian(half.maps[f"{metric}_se"]) / 8 for half in halves]
    assert spread_in_errors([one.estimate for one in rows], naive) > 1.3
