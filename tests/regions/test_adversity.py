"""Regions' intervals against known truth. In each case the plain bootstrap is the control that must fail."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from noise_controls import without_source

import dti_uncertainty as dti
from dti_uncertainty.core.presets import paper_scheme
from dti_uncertainty.core.scheme import Scheme
from dti_uncertainty.noise.model import noise_of
from dti_uncertainty.phantoms.signal import scan_of
from dti_uncertainty.regions import matching
from dti_uncertainty.validation.adversity import (
    IMAGING,
    SCHEMES,
    Cell,
    grid,
    measure_cell,
    summarise,
    validate_adversity,
)
from dti_uncertainty.validation.figures.adversity import draw_adversity_study

SINGLE, PAPER, HIGH = "2 + 30 at 800", "6 × (50, 600, 900)", "4 + 30 at 1500"


def measured(cell, regions=150):
    return pd.DataFrame(measure_cell(cell, 1, dti.Control(1), regions)).set_index("metric")


@pytest.mark.parametrize(
    "cell",
    [
        Cell("none", SINGLE, 2.2, 0.25, 15, 100),
        Cell("none", SINGLE, 2.0, 0.0, 25, 100),
        Cell("mixed tissue", PAPER, 1.5, 0.25, 12, 100),
        Cell("smoothed noise", SINGLE, 1.5, 0.1, 20, 100),
        Cell("4 coils", HIGH, 1.5, 0.15, 30, 100),
        Cell("4 averages", SINGLE, 1.5, 0.15, 20, 100),
        Cell("clipping", HIGH, 0.7, 0.15, 15, 100),
    ],
    ids=lambda cell: f"{cell.adversity}, FA {cell.fa}",
)
def test_intervals_hold_where_the_plain_bootstrap_fails(cell):
    rows = measured(cell)
    assert (rows.given == 1).all() and (rows.coverage >= 0.9).all(), rows
    assert rows.plain_coverage.min() < 0.7


def test_intervals_hold_close_to_a_floor_that_no_air_shows(monkeypatch):
    cell = Cell("4 coils, no air", SINGLE, 0.7, 0.7, 8, 100)
    assert (measured(cell, 30).coverage >= 0.9).all()
    monkeypatch.setattr(matching, "FLOOR_STEPS", 1)
    assert measured(cell, 30).coverage["ad"] < 0.5


def test_intervals_hold_when_each_frame_has_a_gain_of_its_own(monkeypatch):
    cell = Cell("flicker", SINGLE, 1.5, 0.4, 30, 49)
    rows = measured(cell, 80)
    assert (rows.coverage >= 0.9).all() and (rows.width < 1.5).all(), rows
    without_source(monkeypatch, "flicker")
    assert measured(cell, 40).width["md"] < 0.8


def test_flicker_is_told_from_smooth_noise_and_from_a_gain_that_slices_share():
    scan = Cell("smoothed noise", SINGLE, 1.5, 0.4, 30, 900).acquire(8, seed=0)[0]
    assert not noise_of(scan).flicker.is_sure
    gains = np.random.default_rng(0).normal(1, 0.02, 32)
    shared, own, _ = np.sqrt(noise_of(scan_of(scan.data * gains, SCHEMES[SINGLE])).flicker)
    assert shared == pytest.approx(gains.std(), rel=0.25) and own < 0.008


def test_a_shared_bend_does_not_widen_intervals():
    rows = measured(Cell("perfusion", PAPER, 1.5, 0.4, 50, 400), 80)
    assert (rows.coverage >= 0.9).all() and (rows.width < 1.5).all(), rows


def test_without_the_bend_taken_out_they_are_too_wide(monkeypatch):
    cell = Cell("perfusion", PAPER, 1.5, 0.4, 50, 400)
    monkeypatch.setitem(SCHEMES, PAPER, paper_scheme())  # a new one, of which nothing is cached
    monkeypatch.setattr(Scheme, "misfit", np.empty((0, 18), np.float32))
    assert measured(cell, 20).width["md"] > 1.5


def test_a_large_regions_error_bar_of_fa_is_not_inflated():
    assert 0.7 < measured(Cell("none", SINGLE, 1.0, 0.1, 15, 2500), 24).width["fa"] < 1.5


def test_a_signal_under_the_floor_gets_no_numbers_and_a_warning():
    scan, labels, truth = Cell("none", HIGH, 3.0, 0.4, 30, 100).acquire(12, seed=0)
    found = dti.bootstrap_mask(scan, labels, dti.BootstrapSettings(replicates=100))
    md = found.tables["regions"].query("metric == 'md'")
    assert md[["estimate", "low", "high"]].isna().all(axis=None) and set(md.note) == {"under the noise floor"}
    assert (md.raw < 0.8 * truth["md"]).all()  # what would have been reported
    assert (
        np.isnan(found.maps["md_low"][labels > 0]).mean() > 0.9
        and np.isfinite(found.maps["md"][labels > 0]).all()
    )
    assert {notice.code for notice in found.notices if notice.rank is dti.Rank.WARNING} >= {
        "noise-floor",
        "voxels-under-floor",
    }
    point = dti.bootstrap_points(scan, [dti.Point("a", 4, 4, 0)], mask=labels)
    assert point.tables["points"].low.isna().all() and "noise floor" in point.notices[0]


def test_the_study_covers_every_adversity_and_draws_them(tmp_path):
    assert {cell.adversity for cell in grid()} == set(IMAGING)
    cells = [Cell("none", SINGLE, 1.5, 0.4, 30, 25), Cell("denoised", SINGLE, 1.5, 0.4, 15, 400)]
    tables = validate_adversity(dti.Control(), cells=cells)
    assert summarise(tables)["Adversity: denoised"].startswith("refused as denoised")
    draw_adversity_study(figure := Figure(layout="constrained"), tables)
    figure.savefig(tmp_path / "study.png")
    assert all(axes.collections for axes in figure.axes)
