"""Standard errors and intervals against Monte Carlo truth, through the simulation study's functions."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from dti_uncertainty.bootstrap.methods import METHODS, WILD
from dti_uncertainty.core.blocks import Control
from dti_uncertainty.core.errors import CancelledError, InputError
from dti_uncertainty.validation import bootstrap as study
from dti_uncertainty.validation.bootstrap import Condition, region_rows, validate_bootstrap, voxel_rows
from dti_uncertainty.validation.figures.bootstrap import draw_bootstrap_study

NOISE_METHODS = ("residual", "wild", "repetition")
SCHEMES = [name for name, scheme in study.SCHEMES.items() if len(scheme) >= 17]


def voxels(condition, methods, scans=4000):
    return pd.DataFrame(voxel_rows(condition, scans, 0, Control(1), methods))


def regions(scheme):
    return pd.DataFrame(region_rows(Condition(scheme, 15, 0.35), 600, 0, Control(1)))


@pytest.mark.parametrize(("scheme", "snr", "fa"), [*product(SCHEMES, (15, 30), (0.2, 0.5, 0.8))])
def test_noise_methods_match_the_true_spread_and_cover(scheme, snr, fa):
    table = voxels(Condition(scheme, snr, fa), NOISE_METHODS)
    assert set(table.method) == set(NOISE_METHODS[: 3 if "×" in scheme else 2])
    for row in table.itertuples():
        if row.method == "residual":
            assert 0.92 <= row.mean_se_ratio <= 1.08, row
            assert 0.93 <= row.coverage <= 0.97 if row.metric == "md" else row.coverage >= 0.92, row
        else:
            assert 0.88 <= row.rms_se_ratio <= 1.10 and row.coverage >= 0.92, row


def test_a_lone_reference_must_borrow_its_noise(monkeypatch):
    def without_borrowing(scheme, uniforms):
        """The reference's draw from the pool is always the same, so it adds no variance."""
        plan = WILD.plan(scheme, uniforms)
        plan.picks[:, 0] = 1
        return plan

    monkeypatch.setitem(METHODS, "wild", replace(WILD, plan=without_borrowing))
    md = voxels(Condition("1 + 16", 30, 0.5), ("wild",), 1000).set_index("metric").loc["md"]
    assert md.rms_se_ratio < 0.6 and md.coverage < 0.85


def test_the_bias_of_fa_is_estimated():
    fa = voxels(Condition("3 + 30", 15, 0.2), ("residual",)).set_index("metric").loc["fa"]
    assert fa.bias > 0.02 and fa.estimated_bias == pytest.approx(fa.bias, rel=0.2)


@pytest.mark.parametrize("scheme", ["1 + 6", "1 + 16"])
def test_roi_measures_tissue_variation_too(scheme):
    ratios = voxels(Condition(scheme, 30, 0.5), ("roi",)).set_index("tissue").mean_se_ratio
    assert ratios["uniform"].between(0.83, 0.93).all()  # five values show √(4/5) of their source's spread
    assert (ratios["varying"] > 1.4).all()


@pytest.mark.parametrize("scheme", [SCHEMES[0], SCHEMES[-1]])
def test_regions_cover_with_independent_and_smoothed_noise(scheme):
    table = regions(scheme).set_index("metric")
    assert table.coverage["md"].between(0.92, 0.98).all()
    assert (table.coverage["fa"] >= 0.90).all()
    # The controls treat the voxels as independent, and leave the bias in FA.
    assert (table.query("noise == 'smoothed'").naive_coverage < 0.82).all()
    assert (table.query("noise == 'independent' and metric == 'md'").naive_coverage > 0.9).all()
    assert (table.query("metric == 'fa'").raw_coverage < 0.9).all()


def test_smoothed_noise_is_as_correlated_as_real_scans():
    image = Condition("1 + 16", 30, 0.5).acquire((8, 2000), 0, study.SMOOTHING["smoothed"]).data[:, :, 0, 0]
    assert 0.3 < np.corrcoef(image[1:].ravel(), image[:-1].ravel())[0, 1] < 0.4


def test_the_study_reports_progress_and_draws_its_figure(monkeypatch, tmp_path):
    for name, fewer in {
        "TRUTH_SCANS": 500,
        "SNRS": (15,),
        "FAS": study.FAS[::4],
        "REGION_SNRS": (15,),
    }.items():
        monkeypatch.setattr(study, name, fewer)
    reports = []
    tables = validate_bootstrap(Control(progress=lambda *counts: reports.append(counts)), scans=100).tables
    assert reports == [(done, len(reports)) for done in range(1, len(reports) + 1)]
    assert set(tables["voxels"].method) == {"roi", *NOISE_METHODS} and tables["voxels"].fa.min() < 0.2
    assert set(tables["regions"].noise) == {"independent", "smoothed"}
    assert all(
        table[["mean_se_ratio", "rms_se_ratio", "coverage"]].notna().all(axis=None)
        for table in tables.values()
    )
    figure = Figure(layout="constrained")
    draw_bootstrap_study(figure, tables)
    figure.savefig(tmp_path / "study.png")
    assert all(axes.lines for axes in figure.axes)


def test_the_study_can_be_cancelled_and_needs_enough_scans():
    control = Control()
    control.cancel.set()
    with pytest.raises(CancelledError):
        validate_bootstrap(control)
    with pytest.raises(InputError, match="100 or more"):
        validate_bootstrap(Control(), scans=3)
