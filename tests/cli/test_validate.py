from functools import partial

import pandas as pd

from dti_uncertainty.validation import bootstrap, regional_bias, studies


def test_the_papers_study_reaches_its_targets(tmp_path, command, monkeypatch):
    monkeypatch.setattr(regional_bias, "CASES", [(5, 25, 10)])  # their bounds are held in tests/bayes
    assert "Coverage at SNR" in command("validate", "bias", "--out", tmp_path, "--figures", "svg")
    simulations, cells = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("simulations", "cells"))
    assert len(simulations) == 3360 and len(cells) == 168 and len(list(tmp_path.glob("*.svg"))) == 6
    pooled = simulations[(simulations.snr >= 10) & (simulations.fa.abs() < 0.7)].coverage
    assert pooled.count() >= 1000 and 0.92 <= pooled.mean() <= 0.98
    assert cells[cells.realistic].overlap.min() >= 0.6
    # The control: another tensor's truth must not reach that overlap.
    assert cells[cells.realistic & (cells.fa > 0.6) & (cells.snr == 50)].overlap_between.max() < 0.6


def test_the_bootstrap_study_covers_every_method(tmp_path, command, monkeypatch):
    # Its bounds are held in tests/bootstrap, so a few scans will do here.
    monkeypatch.setattr(studies, "validate_bootstrap", partial(studies.validate_bootstrap, scans=100))
    for name, fewer in {"TRUTH_SCANS": 500, "SNRS": (15,), "REGION_SNRS": (15,)}.items():
        monkeypatch.setattr(bootstrap, name, fewer)
    command("validate", "bootstrap", "--out", tmp_path, "--figures", "svg")
    assert set(pd.read_csv(tmp_path / "voxels.csv").method) == {"roi", "residual", "wild", "repetition"}
    assert (tmp_path / "regions.csv").exists() and (tmp_path / "bootstrap.svg").exists()
