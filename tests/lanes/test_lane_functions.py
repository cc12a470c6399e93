import numpy as np
import pytest
from lanes.lane_kernels import evaluate, solve_in_place, window_at

from dti_uncertainty.lanes import WIDTH, allocate, bundle, polynomial_for, unbundle


def test_exp_is_accurate_and_saturates():
    x = np.linspace(-41, 41, 20_001, dtype=np.float32)
    np.testing.assert_allclose(evaluate("exp", x), np.exp(x.astype(float)), rtol=3e-6)
    extremes = evaluate("exp", [-np.inf, -1e9, 1e9, np.inf])
    np.testing.assert_allclose(extremes, [2.0**-60, 2.0**-60, 2.0**60, 2.0**60], rtol=1e-6)


def test_log_is_accurate_from_tiny_to_huge():
    x = np.float32(np.append(np.geomspace(1e-37, 1e38, 20_000), np.linspace(0.5, 2, 3001)))
    np.testing.assert_allclose(evaluate("log", x), np.log(x.astype(float)), rtol=1e-6)


def test_atan2_is_accurate_in_every_quadrant():
    y, x = np.hstack([np.random.default_rng(0).normal(size=(2, 5000)), [[0, 0, 1, -1, 0], [1, -1, 0, 0, 0]]])
    np.testing.assert_allclose(evaluate("atan2", y, x), np.arctan2(y, x), atol=2e-6)


def test_a_polynomial_needs_its_degree():
    x = np.linspace(-0.5, 0.5, 101)
    errors = [abs(np.polyval(polynomial_for(np.exp2, -0.5, 0.5, n), x) - 2**x).max() for n in (5, 3)]
    assert errors[0] < 1e-6 < errors[1]


def test_operators_agree_with_numpy_even_at_nan():
    x, y = np.float32(np.random.default_rng(1).normal(size=(2, 99)))
    x[:3] = np.nan, 1, 0
    expected = {
        "maximum": np.maximum(x, y),
        "minimum": np.minimum(x, y),
        "arithmetic": (2 - x) * abs(y) / 3 - x,
        "logic": ((x < y) & ~(x > 0)) | (x == 1),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(evaluate(name, x, y), values, atol=1e-6, err_msg=name)
    np.testing.assert_array_equal(evaluate("sqrt", abs(x)), np.sqrt(abs(x)))


def test_a_window_starts_at_any_number():
    row = np.arange(-2, 46, dtype=np.float32)
    for start in range(33):
        assert window_at(row.reshape(3, WIDTH), start) == (row[start : start + WIDTH].sum(), start < 2)


def test_cholesky_solves_each_lanes_system():
    rng = np.random.default_rng(2)
    roots, vectors = rng.normal(size=(WIDTH, 7, 20)), rng.normal(size=(WIDTH, 7))
    matrices, solved = roots @ roots.mT, bundle(vectors.T)[0]
    solve_in_place(bundle(matrices[:, *np.tril_indices(7)].T)[0], solved)
    np.testing.assert_allclose(solved.T, np.linalg.solve(matrices, vectors[..., None])[..., 0], atol=1e-6)


@pytest.mark.parametrize("voxels", [1, 15, 16, 17, 48])
def test_bundles_hold_voxels_in_order(voxels):
    values = np.arange(3.0 * voxels).reshape(3, voxels)
    bundles = bundle(values, fill=-1)
    np.testing.assert_array_equal(unbundle(bundles, voxels), values)
    assert np.count_nonzero(bundles == -1) == 3 * (-voxels % WIDTH)
    assert allocate(voxels, 3).ctypes.data % 64 == 0
