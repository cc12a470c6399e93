"""A routine scan raises no warning, and a warning's advice works on the scan that raised it."""

import re

import numpy as np
import pytest

import dti_uncertainty as dti
from dti_uncertainty.core.scheme import Scheme
from dti_uncertainty.phantoms.signal import add_noise, scan_of, spiral_scheme


def scan_with(b_values, signal):
    """Isotropic tissue at an SNR of 30, with 12 directions at each b. `signal` gives its decay."""
    directions = spiral_scheme(12, 1000, references=0).bvecs
    scheme = Scheme(np.repeat(b_values, 12).astype(float), np.tile(directions, (len(b_values), 1)))
    clean = np.ones((12, 12, 2, 1)) * 1000 * signal(scheme.bvals)
    real, imaginary = np.random.default_rng(0).normal(0, 1000 / 30, (2, *clean.shape))
    return scan_of(np.hypot(clean + real, imaginary).astype(np.float32), scheme)


def notices_of(scan, **settings):
    found = dti.fit_tensors(scan, np.ones(scan.shape), dti.FitSettings(**settings))
    return {notice.code: notice for notice in found.notices}


def advised(notice):
    return {f"b_{end}": float(b) for end, b in re.findall(r"--b-(min|max) (\d+)", notice)}


@pytest.mark.parametrize(
    ("b_values", "advice"), [((0, 3000), {}), ((0, 50, 3000), {}), ((0, 500, 3000), {"b_max": 500})]
)
def test_leaving_out_the_highest_b_is_advised_only_where_it_works(b_values, advice):
    scan = scan_with(b_values, lambda b: np.exp(-b * 2e-3))
    notice = notices_of(scan)["noise-floor"]
    assert advised(notice) == advice and ("larger voxels" in notice) != bool(advice)
    assert not advice or "noise-floor" not in notices_of(scan, **advice)


def test_weak_signal_outside_any_chosen_region_is_no_warning():
    scan = scan_with(
        (0, 1000), lambda b: np.exp(-b * np.where(np.arange(12) < 4, 4e-3, 1e-3)[:, None, None, None])
    )

    def rank(mask):
        found = dti.bootstrap_mask(scan, mask, dti.BootstrapSettings(replicates=50))
        return next(notice.rank for notice in found.notices if notice.code == "voxels-under-floor")

    assert rank(None) is dti.Rank.NOTE and rank(np.ones(scan.shape)) is dti.Rank.WARNING


@pytest.mark.parametrize(
    ("b_values", "signal", "advice", "rank"),
    [
        ((0, 100, 400, 800), lambda b: np.exp(-b * 1e-3) * np.where(b, 0.94, 1), {"b_min": 90}, "NOTE"),
        ((0, 100, 400, 800), lambda b: np.exp(-b * 1e-3) * np.where(b, 0.8, 1), {"b_min": 90}, "WARNING"),
        ((0, 1000, 2500), lambda b: np.exp(-b * 1e-3 + (b * 1e-3) ** 2 / 6), {"b_max": 1000}, "WARNING"),
    ],
    ids=["usual perfusion", "much perfusion", "kurtosis"],
)
def test_a_bend_gets_the_advice_that_fits_and_warns_if_that_moves_the_value(b_values, signal, advice, rank):
    notice = notices_of(scan := scan_with(b_values, signal))["bent-decay"]
    assert (advised(notice), notice.rank.name) == (advice, rank)
    assert "bent-decay" not in notices_of(scan, **advice)


@pytest.mark.parametrize(("b_values", "advice"), [((0, 100, 400, 800), {"b_min": 90}), ((0, 100, 800), {})])
def test_a_range_of_b_is_not_advised_if_it_would_leave_a_trace_scan_no_interval(b_values, advice):
    b = np.array(b_values, float)
    clean = np.ones((24, 24, 2, 1)) * np.exp(-b * 1e-3) * np.where(b, 0.8, 1)
    images = add_noise(clean, 1 / 50, np.random.default_rng(0))
    assert advised(notices_of(scan_of(images, Scheme(b, np.zeros((len(b), 3)))))["bent-decay"]) == advice


def test_noise_that_neighbours_share_is_no_bend_in_any_of_many_labels():
    scheme = scan_with((0, 300, 900), np.ones_like).schemes[0]
    clean = np.ones((96, 96, 2, 1)) * np.exp(-scheme.bvals * 1e-3)
    scan = scan_of(add_noise(clean, 1 / 15, np.random.default_rng(0), smoothing=1.2), scheme)
    labels = np.kron(np.arange(1, 513).reshape(16, 16, 2), np.ones((6, 6, 1), int))
    assert "bent-decay" not in [notice.code for notice in dti.fit_tensors(scan, labels).notices]


def test_the_real_phantom_raises_no_warning(real_data):
    scan = dti.load_scan(real_data / "adc-phantom/run-1")
    found = dti.fit_tensors(scan, dti.load_mask(real_data / "adc-phantom/vials.nii.gz", scan)[0])
    assert [notice for notice in found.notices if notice.rank is dti.Rank.WARNING] == []
