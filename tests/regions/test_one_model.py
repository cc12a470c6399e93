"""Every analysis reads one noise model, so all give the same interval and budget for the same region."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from noise_controls import with_floor
from small_scans import uniform_scan

import dti_uncertainty as dti
from dti_uncertainty.noise import sources
from dti_uncertainty.noise.floor import Floor
from dti_uncertainty.phantoms import adversities
from dti_uncertainty.phantoms.heart import S0, heart_phantom
from dti_uncertainty.phantoms.signal import add_noise
from dti_uncertainty.study.budget import budget_of

ADVERSE = {
    "plain": add_noise,
    "flicker": adversities.flickering,
    "patches": adversities.flickering_in_patches,
    "drift": lambda signal, *noise: add_noise(signal * np.linspace(1, 0.95, signal.shape[3]), *noise),
    "four coils": adversities.coils_in_squares,
    "four coils, no air": lambda signal, *noise: (
        adversities.coils_in_squares(signal, *noise) * (signal > 0.05 * S0)
    ),
}
AS_DRAWN = {"align": False, "reject": False, "keep_edges": True}


@pytest.fixture(scope="module")
def clean():
    return heart_phantom((52, 40, 3), snr=np.inf)


def imaged(clean, adversity):
    images = ADVERSE[adversity](clean.scan.data, S0 / 25, np.random.default_rng(4))
    return replace(clean.scan, data=images.astype(np.float32))


def analyses_of(scan, clean):
    wall = clean.labels > 0
    return {
        "bootstrap": dti.bootstrap_mask(scan, wall),
        "heart": dti.analyse_heart(
            scan, wall, clean.landmarks, dti.HeartSettings(**AS_DRAWN), points=clean.points[:1]
        ),
        "bias": dti.predict_bias(scan, wall, dti.BiasSettings(draws=2000)),
        "plan": dti.plan_scans(scan, wall),
    }


def md_rows(analyses):
    tables = {name: one.tables["plan" if name == "plan" else "regions"] for name, one in analyses.items()}
    return pd.DataFrame(
        {name: table.query("metric == 'md'").iloc[0][["low", "high"]] for name, table in tables.items()}
    ).T


def sizes_of(analysis):
    rows = analysis.tables["budget"].query("metric == 'md'")
    if "place" in rows:
        rows = rows[rows.place == "whole"]
    return rows.set_index("source")["size"]


@pytest.mark.parametrize("adversity", ADVERSE)
def test_all_analyses_give_a_region_the_same_interval_of_md(adversity, clean):
    rows = md_rows(analyses := analyses_of(imaged(clean, adversity), clean))
    truth = dti.fit_tensors(clean.scan, clean.labels > 0).tables["regions"].raw[0]
    widths = (rows.high - rows.low) / (rows.high - rows.low)["bootstrap"]
    assert ((rows.low < truth) & (truth < rows.high)).all(), rows
    # A plan simulates its noise, where the others take it from some dozens of residuals.
    assert 0.97 < widths["bias"] < 1.03 and 0.75 < widths["plan"] < 1.25, widths
    # A wall's interval also allows for the voxels at its contour. That is the one source that others lack.
    ours, wall = (sizes_of(analyses[name]) for name in ("bootstrap", "heart"))
    assert wall.drop("contour").to_numpy() == pytest.approx(
        ours.drop("contour").to_numpy(), rel=0.1, abs=1e-7
    )


def test_without_the_model_the_same_scans_are_missed(clean, monkeypatch):
    truth = dti.fit_tensors(clean.scan, clean.labels > 0).tables["regions"].raw[0]
    monkeypatch.setattr(sources, "SOURCES", [])
    with_floor(monkeypatch, Floor(1.0))
    row = dti.bootstrap_mask(imaged(clean, "four coils, no air"), clean.labels > 0).tables["regions"].iloc[0]
    assert row.high < truth


def test_a_new_source_reaches_every_analysis_and_its_budget(clean, monkeypatch):
    def b_values(noise, region):
        return 0.03 * region.draws("b-values")[:, :1] * region.attenuation + 0.02 * region.draws("directions")

    scan = imaged(clean, "plain")
    before = analyses_of(scan, clean)
    monkeypatch.setattr(sources, "SOURCES", [*sources.SOURCES, sources.Source("gradients", b_values)])
    after = analyses_of(scan, clean)
    first, second = md_rows(before), md_rows(after)
    assert (second.high - second.low > 3 * (first.high - first.low)).all()
    for name, metric in (
        ("bootstrap", "fa"),
        ("heart", "helix_angle"),
        ("heart", "abs_e2a"),
        ("bias", "total_bias"),
    ):
        budget = after[name].tables["budget"]
        sizes = budget["size"][(budget.metric == metric) & (budget.source == "gradients")]
        assert len(sizes) and (sizes > 0).all() and "gradients" in budget_of(after[name]).sheet.cells


@pytest.mark.parametrize(
    ("adversity", "cause"), [("plain", "noise"), ("flicker", "frames"), ("four coils, no air", "floor")]
)
def test_the_budget_names_what_was_done_to_the_scan_and_adds_up(adversity, cause, clean):
    found = dti.bootstrap_mask(
        imaged(clean, adversity), clean.labels > 0, dti.BootstrapSettings(replicates=200)
    )
    sizes = found.tables["budget"].query("metric == 'md'").set_index("source")["size"]
    row = found.tables["regions"].iloc[0]
    assert (
        list(found.tables["budget"]) == ["region", "metric", "source", "size"]
        and sizes.drop("contour").idxmax() == cause
    )
    assert np.hypot(sizes["noise"], sizes["frames"]) + sizes["floor"] == pytest.approx(
        (row.high - row.low) / 2, rel=0.1
    )


def test_the_advice_is_on_the_least_certain_label():
    labels = np.ones((12, 12, 1), int)
    labels[:2, :2] = 2
    scan = uniform_scan(labels.shape)
    budget = budget_of(dti.bootstrap_mask(scan, labels, dti.BootstrapSettings(replicates=100)))
    assert "least certain in label 2" in budget.advice and list(budget.sheet.cells.place) == [
        "label 1",
        "label 2",
    ]
    assert budget_of(dti.fit_tensors(scan, labels)) is None
