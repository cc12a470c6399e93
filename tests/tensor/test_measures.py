"""Axial and radial diffusivity, from their definition to every kind of output."""

import numpy as np
import pytest
from small_scans import uniform_scan

import dti_uncertainty as dti

MATRIX = [[0, 3, 4], [3, 1, 5], [4, 5, 2]]


def test_diffusivities_are_those_of_the_eigenvalues():
    maps = dti.fit_tensors(uniform_scan()).maps
    third, second, first = np.moveaxis(np.linalg.eigvalsh(maps["tensor"][..., MATRIX].astype(float)), -1, 0)
    expected = {"ad": first, "rd": (second + third) / 2}
    expected |= {"eigenvalue_1": first, "eigenvalue_2": second, "eigenvalue_3": third}
    for name, values in expected.items():
        np.testing.assert_allclose(maps[name], values, rtol=1e-3)


@pytest.mark.parametrize("name", ["ad", "rd"])
def test_standard_errors_match_the_spread_of_repeated_scans(name):
    errors = dti.bootstrap_mask(
        uniform_scan((40, 50, 1), snr=40), settings=dti.BootstrapSettings(replicates=200)
    )
    values, se = errors.maps[name], errors.maps[f"{name}_se"]
    assert np.sqrt(np.mean(se**2)) == pytest.approx(values.std(), rel=0.07)
    assert np.sqrt(np.mean(errors.maps["md_se"] ** 2)) != pytest.approx(values.std(), rel=0.07)  # the control
    assert name in set(errors.tables["regions"].metric)
