"""The robust estimator, on scans that are simulated here."""

import numpy as np
import pytest
from dipy.core.gradients import gradient_table
from scipy.spatial.transform import Rotation

import dti_uncertainty as dti

EIGENVALUES, SHAPE = np.array([1.6e-3, 0.8e-3, 0.6e-3]), (24, 24, 2)
MD = EIGENVALUES.mean()
DIRECTIONS = Rotation.random(30, random_state=0).apply([0, 0, 1])
ROBUST = dti.FitSettings(estimator="robust")


def acquire(share=0.0, repeats=1, scale=1.0, order=slice(None), turn=None):
    """A share of the weighted samples is ten SDs too bright, or has lost three quarters of its signal."""
    rng, b = np.random.default_rng(1), np.tile(np.repeat([0.0, 900], [4, 30]), repeats)
    directions = np.tile(np.vstack([np.zeros((4, 3)), DIRECTIONS]), (repeats, 1))
    signal = np.broadcast_to(40 * np.exp(-b * (directions**2 @ EIGENVALUES)), (*SHAPE, len(b)))
    noise, is_bad = rng.normal(size=(2, *signal.shape)), (rng.random(signal.shape) < share) & (b > 0)
    signal = np.where(is_bad, np.where(rng.random(signal.shape) < 0.2, signal + 10, signal / 4), signal)
    directions = directions if turn is None else turn.apply(directions)
    table = gradient_table(b[order], bvecs=directions[order], b0_threshold=0)
    images = scale * np.hypot(signal + noise[0], noise[1])[..., order]
    return dti.scan_from_arrays(images, np.eye(4), table), is_bad.sum(axis=-1)


def error_of(scan, settings=None):
    return np.sqrt(np.mean((dti.fit_tensors(scan, settings=settings).maps["md"] - MD) ** 2))


def test_it_halves_the_error_with_outliers_and_costs_little_without():
    spoilt, clean = acquire(0.05)[0], acquire()[0]
    print(error_of(spoilt, ROBUST) / error_of(spoilt), error_of(clean, ROBUST) / error_of(clean))
    assert error_of(spoilt, ROBUST) < 0.5 * error_of(spoilt) and error_of(clean, ROBUST) < 1.1 * error_of(
        clean
    )


def test_it_maps_the_outliers_and_is_suggested_only_where_it_helps():
    scan, counts = acquire(0.05)
    assert np.mean(dti.fit_tensors(scan, settings=ROBUST).maps["outliers"] == counts) > 0.85
    for given, settings, is_suggested in (
        (scan, None, True),
        (scan, ROBUST, False),
        (acquire()[0], None, False),
    ):
        assert (
            "outliers" in [one.code for one in dti.fit_tensors(given, settings=settings).notices]
        ) == is_suggested


@pytest.mark.parametrize("method", ["residual", "wild", "repetition", "roi"])
def test_its_error_bars_hold_in_every_bootstrap(method):
    scan = acquire(0.05, repeats=3 if method == "repetition" else 1)[0]

    def maps(estimator):
        settings = dti.BootstrapSettings(method=method, estimator=estimator, replicates=100)
        return dti.bootstrap_mask(scan, np.ones(SHAPE), settings).maps

    found = maps("robust")
    # Five neighbours show √(4/5) of their noise.
    assert np.sqrt(np.mean(found["md_se"] ** 2)) / found["md"].std() == pytest.approx(
        0.89 if method == "roi" else 1, abs=0.1
    )
    assert np.mean((found["md_low"] < MD) & (found["md_high"] > MD)) >= (0.88 if method == "roi" else 0.92)
    assert maps("wls")["md_se"].mean() > 1.5 * found["md_se"].mean()


def test_it_does_not_depend_on_scale_order_rotation_or_mask():
    usual = dti.fit_tensors(acquire(0.05)[0], settings=ROBUST).maps
    changed = acquire(
        0.05, scale=1e-5, order=slice(None, None, -1), turn=Rotation.from_rotvec([0.3, 1, -0.5])
    )[0]
    found = dti.fit_tensors(changed, np.indices(SHAPE)[0] < 7, ROBUST).maps
    assert (
        np.mean(np.isclose(found["md"], usual["md"], rtol=1e-3)[:7]) > 0.99
        and np.isnan(found["outliers"][7:]).all()
    )


def test_perfusion_at_the_lowest_b_is_no_outlier():
    b, noise = np.repeat([0.0, 100, 500], [3, 12, 12]), np.random.default_rng(0).normal(size=(2, *SHAPE, 27))
    table = gradient_table(b, bvecs=np.vstack([np.zeros((3, 3)), DIRECTIONS[:24]]), b0_threshold=0)
    signal = 60 * (0.85 * np.exp(-b * 1.5e-3) + 0.15 * np.exp(-b * 0.04))
    scan = dti.scan_from_arrays(np.hypot(signal + noise[0], noise[1]), np.eye(4), table)
    plain, robust = (
        dti.fit_tensors(scan, None, dti.FitSettings(estimator=name)) for name in ("wls", "robust")
    )
    assert robust.maps["md"].mean() == pytest.approx(plain.maps["md"].mean(), rel=0.01)
    assert robust.maps["md"].mean() > 1.08 * 1.5e-3  # which it would read without the images at b = 0
    assert "bent-decay" in [notice.code for notice in robust.notices]
