"""A correction must do no harm on scans that break its assumption. Each control switches off what notices that."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from small_scans import uniform_scan

import dti_uncertainty as dti
from dti_uncertainty.noise import floor, frames, model
from dti_uncertainty.noise.model import NoiseModel
from dti_uncertainty.regions import matching
from dti_uncertainty.validation.adversity import Cell, measure_cell

SINGLE, TWICE = "2 + 30 at 800", "2 × (2 + 20 at 1000)"


def measured(adversity, scheme=SINGLE, snr=15, regions=30):
    rows = measure_cell(Cell(adversity, scheme, 1.5, 0.4, snr, 256), 1, dti.Control(1), regions)
    return pd.DataFrame(rows).set_index("metric").loc[["md", "fa"]]


@pytest.mark.parametrize("adversity", ["GRAPPA, coils in squares", "each image denoised"])
def test_a_floor_that_the_tissue_does_not_confirm_is_not_applied(adversity, monkeypatch):
    rows = measured(adversity)
    assert (rows.coverage >= 0.9).all() and (rows.error < rows.plain_error).all(), rows
    monkeypatch.setattr(floor, "LEAST_AGREEMENT", 0)
    assert not measured(adversity, regions=8).coverage["md"] >= 0.5


@pytest.mark.parametrize("adversity", ["real-valued", "floor removed"])
def test_images_without_a_floor_are_not_corrected_for_one(adversity, monkeypatch):
    rows = measured(adversity)
    assert (rows.coverage >= 0.9).all() and (rows.error < rows.plain_error).all(), rows
    monkeypatch.setattr(floor, "_removed_floor", lambda scan: None)
    assert measured(adversity, regions=8).coverage["md"] < 0.5


def test_crossing_fibres_are_not_noise(monkeypatch):
    rows = measured("crossing fibres")
    assert (rows.coverage >= 0.9).all() and (rows.width < 2.5).all(), rows
    monkeypatch.setattr(model, "shows_crossing", lambda survey: False)
    assert measured("crossing fibres", regions=12).width["md"] > 2.5


def test_a_step_in_gain_between_equal_runs_widens_nothing(monkeypatch):
    rows = measured("step in gain", TWICE, snr=40)
    assert (rows.coverage >= 0.9).all() and (rows.width < 2).all(), rows
    monkeypatch.setattr(frames, "CHANCE", 0)
    assert measured("step in gain", TWICE, snr=40, regions=12).width["md"] > 2.5


def test_a_thin_rim_of_air_shows_that_images_are_real_valued():
    scan = uniform_scan((40, 40, 3))
    images = np.pad(scan.data, ((5, 5), (5, 5), (0, 0), (0, 0)))
    images += np.random.default_rng(0).normal(0, images.max() / 15, images.shape)
    assert model.noise_of(replace(scan, data=images)).floor.height == 0
    assert model.noise_of(replace(scan, data=abs(images))).floor.height >= 1


def test_a_large_region_without_a_signal_has_no_value():
    md = measured("none", snr=1.5).loc["md"]
    assert md.given == 0 and md.plain_coverage < 0.1


def test_the_real_pelvis_has_a_value_and_its_repeats_agree(real_data):
    scan = dti.load_scan(real_data / "prostate/dwi.nii.gz")
    assert dti.fit_tensors(scan).tables["regions"].estimate.notna().all()
    gland, (i, j, k) = dti.load_mask(real_data / "prostate/gland.nii.gz", scan)[0], np.indices(scan.shape)
    squares, repeat = (1 + i // 6 + 40 * (j // 6 + 40 * k)) * (gland > 0), np.arange(65) // 13
    squares *= np.bincount(squares.ravel())[squares] >= 30
    settings, scores = dti.BootstrapSettings(replicates=200), []
    for pairs in (((0, 1), (2, 3)), ((0, 2), (1, 3)), ((0, 3), (1, 2))):
        scans = (replace(scan, usable=scan.usable & np.isin(repeat, pair)) for pair in pairs)
        change = dti.measure_change(*(dti.bootstrap_mask(one, squares, settings) for one in scans)).tables[
            "change"
        ]
        scores.append(change.assign(square=(change.estimate / change.se) ** 2))
    in_errors = pd.concat(scores).groupby("metric").square.mean() ** 0.5
    print(len(np.unique(squares)) - 1, "squares:", in_errors.round(2).to_dict())
    assert in_errors.between(0.7, 1.3).all()


def test_a_weak_signal_gets_a_value_unless_its_fibres_are_lost_in_the_floor(monkeypatch):
    def fa_of(*tissue):
        return pd.DataFrame(measure_cell(Cell("none", *tissue), 5, dti.Control(1), 30)).iloc[1]

    muscle, dark_fibres = (SINGLE, 1.5, 0.25, 5.3, 100), ("4 + 30 at 1500", 2.2, 0.7, 50, 25)
    assert (row := fa_of(*muscle)).given > 0.9 and row.coverage >= 0.9
    assert fa_of(*dark_fibres).given < 0.1
    monkeypatch.setattr(matching, "LEAST_ALONG_FIBRES", 0)
    monkeypatch.setattr(matching, "MATCHED", np.inf)
    monkeypatch.setattr(matching, "SIGNAL_ERROR", 0)
    assert (row := fa_of(*dark_fibres)).given > 0.5 and row.coverage < 0.9


@pytest.mark.parametrize(
    "tissue", [("4 + 30 at 1500", 3.0, 0.4, 8), (SINGLE, 3.0, 0.4, 15)], ids=["none", "faint"]
)
def test_few_small_regions_near_the_floor_get_an_interval_that_misses(tissue):
    rows = pd.DataFrame(measure_cell(Cell("none", *tissue, 25), 5, dti.Control(1), 80))
    assert (rows.given * (1 - rows.coverage.fillna(1))).max() < 0.03 and rows.plain_coverage[0] < 0.05


def test_the_flicker_of_whole_frames_is_not_noise_that_raises_fa(monkeypatch):
    def error_of_fa():
        scan, labels, truth = Cell("flicker", "6 × (50, 600, 900)", 1.5, 0.15, 50, 400).acquire(12, seed=0)
        fa = dti.fit_tensors(scan, labels).tables["regions"].query("metric == 'fa'")
        return (fa.estimate - truth["fa"]).mean()

    error = error_of_fa()
    monkeypatch.setattr(NoiseModel, "gains_in", lambda noise, k: None)
    assert abs(error) < 0.003 < -error_of_fa(), (error, error_of_fa())
