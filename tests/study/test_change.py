from dataclasses import replace
from itertools import chain, combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from small_scans import contents
from study_simulations import QUICK, changes_by_chance, tiled_scan, tiles

import dti_uncertainty as dti
from dti_uncertainty.analyses.change import ChangeSettings, measure_change
from dti_uncertainty.phantoms.signal import spiral_scheme

VERSION_1 = Path(__file__).parent / "version-1"
LABELS = tiles(8)


def analysed(seed, labels=LABELS, settings=QUICK, **tissue):
    return dti.bootstrap_mask(tiled_scan(labels, seed, **tissue), labels, settings)


@pytest.fixture(scope="module")
def before():
    return analysed(0)


@pytest.fixture(scope="module")
def after():
    return analysed(1, md=1.43e-3)


def with_rows(analysis, **columns):
    return replace(analysis, tables={"regions": analysis.tables["regions"].assign(**columns)})


def md_rows(*arguments):
    return measure_change(*arguments).tables["change"].query("metric == 'md'")


def codes(*pair):
    inherited = {"floor-assumed"}  # these scans are smoothed, and have no air
    return {notice.code for notice in measure_change(*pair).notices} - inherited


def test_one_unchanged_place_in_twenty_is_called_with_equal_seeds():
    pairs = combinations([analysed(seed, tiles(128)) for seed in range(6)], 2)
    rows = changes_by_chance([*chain(*pairs)]).query("metric in ['md', 'fa']")
    assert rows.groupby("metric").is_called.mean().between(0.03, 0.07).all()
    one_scans_noise = abs(rows.estimate) > (rows.high - rows.estimate) / np.sqrt(2)
    assert one_scans_noise.mean() > 0.1


def test_a_change_has_welchs_interval_and_turns_with_the_order(before, after):
    rows, first, second = md_rows(before, after), *(one.tables["regions"].iloc[0] for one in (before, after))
    assert rows.estimate.mean() == pytest.approx(0.13e-3, abs=0.02e-3)
    assert list(rows.columns[:7]) == ["region", "metric", "estimate", "se", "low", "high", "verdict"]
    sides = [(one.estimate, one.se * np.sqrt(one.dof + 1), one.dof + 1) for one in (second, first)]
    welch = stats.ttest_ind_from_stats(*sides[0], *sides[1], equal_var=False)
    assert 2 * stats.t.sf(rows.estimate[0] / rows.se[0], rows.dof[0]) == pytest.approx(welch.pvalue)
    np.testing.assert_allclose(md_rows(after, before).high, -rows.low)


def test_the_verdict_says_what_it_allows_for(before, after):
    def verdicts(first, second, repeatability=""):
        return set(md_rows(first, second, ChangeSettings(repeatability=repeatability)).verdict)

    sharp = with_rows(before, contour=0.0), with_rows(after, contour=0.0)
    assert verdicts(*sharp) == {"beyond noise and contour"}
    assert verdicts(*sharp, "4") == {"beyond repeatability"}
    assert verdicts(*sharp, "20 %") == verdicts(*sharp, "FA 3; ADC=20,5") == {"within repeatability"}
    assert verdicts(with_rows(before, contour=3e-4), after) == {"within the contour's effect"}
    assert verdicts(with_rows(before, contour=np.nan), with_rows(after, contour=np.nan)) == {"beyond noise"}


@pytest.mark.parametrize("text", ["0.08", "much", "md=-3", "8 15", "colour=3", "md=3, md=4", "1e3"])
def test_a_repeatability_that_is_unclear_is_refused(text):
    with pytest.raises(dti.InputError, match="per cent"):
        ChangeSettings(repeatability=text)


def test_labels_are_matched_by_name(before):
    names = [f"muscle {label}" for label in before.tables["regions"].region]
    named = with_rows(before, label_name=names)
    renumbered = with_rows(
        named, region=9 - before.tables["regions"].region, label_name=[*map(str.upper, names)]
    )
    rows = md_rows(named, renumbered)
    assert (rows.estimate == 0).all() and rows.label_name.tolist() == [f"muscle {n}" for n in range(1, 9)]


def test_what_differs_between_the_analyses_gets_a_notice(before, after):
    assert codes(before, after) == set()
    assert codes(before, analysed(1, settings=replace(QUICK, estimator="ols", seed=3))) == {"methods-differ"}
    assert codes(before, analysed(1, scheme=spiral_scheme(18, 800, 3))) == {"b-values-differ"}
    assert codes(before, analysed(1, LABELS * (LABELS < 8))) == {"unmatched-places"}
    assert codes(before, before) == {"same-scan"}


def test_analyses_without_common_error_bars_are_refused(before):
    fit = dti.fit_tensors(before.scan, LABELS)
    for other in (fit, analysed(1, LABELS + 8), measure_change(before, before)):
        with pytest.raises(dti.InputError, match="error bars"):
            measure_change(before, other)


def test_a_format_1_heart_serves_and_the_change_is_whole_without_it(tmp_path, command):
    command("rerun", VERSION_1 / "heart", "--out", tmp_path / "today")
    printed = command("change", VERSION_1 / "heart", tmp_path / "today", "--out", tmp_path / "change")
    assert "revised" in printed and (tmp_path / "change/bullseye.svg").exists()
    table = pd.read_csv(tmp_path / "change/change.csv")
    assert list(table.columns[:3]) == ["segment", "layer", "metric"]
    assert abs(table.query("metric == 'helix_angle'").estimate).max() <= 90
    (tmp_path / "today").rename(tmp_path / "gone")
    command("rerun", tmp_path / "change", "--out", tmp_path / "again")
    assert contents(tmp_path / "again") == contents(tmp_path / "change")


def test_a_format_1_bias_serves_without_its_protocols_name(tmp_path, command):
    command("change", VERSION_1 / "bias", VERSION_1 / "bias", "--out", tmp_path)
    assert pd.read_csv(tmp_path / "change.csv").verdict[0] == "within noise"
    assert not any(b"fast.b" in content for content in contents(tmp_path).values())
