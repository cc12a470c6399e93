from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from harness import trace_scans
from small_scans import contents, mirrored, with_samples, write_small
from study_simulations import PILOT, QUICK, planned_over_simulated, power_of_plan, tiled_scan, tiles

import dti_uncertainty as dti
from dti_uncertainty import PlanSettings, plan_scans
from dti_uncertainty.io.images.maps import write_scheme
from dti_uncertainty.noise.correlation import variance_factor
from dti_uncertainty.noise.model import noise_of
from dti_uncertainty.phantoms.signal import scan_of, spiral_scheme
from dti_uncertainty.study.plans import NEVER, REACHED, UNKNOWN, planned_scheme, subjects_needed

LABELS = tiles(64)
FIRST = (LABELS <= 2).astype(int)


def md_plan(scan, labels=FIRST, table="plan", **settings):
    return plan_scans(scan, labels, PlanSettings(**settings)).tables[table].query("metric == 'md'")


@pytest.mark.parametrize(("settings", "repeats"), [({}, 4), ({"b_values": "0,1000", "directions": "6"}, 2)])
def test_planned_errors_are_those_of_simulated_scans(settings, repeats):
    assert planned_over_simulated(settings, repeats, scans=3).mean().between(0.85, 1.15).all()


def factor_of(scan, region):
    return variance_factor(noise_of(scan).correlation, *np.nonzero(region[:, :, 0]))


def test_correlated_noise_counts_and_white_noise_does_not():
    white, smoothed = (factor_of(tiled_scan(LABELS, 0, smoothing=width), LABELS == 1) for width in (0, 0.6))
    assert white < 1.2 and smoothed > 2.5


def test_the_noise_of_a_zero_filled_scan_counts_in_full():
    rng, kept = np.random.default_rng(0), abs(np.fft.fftfreq(64)) < 1 / 3
    noise = np.fft.fft2(rng.normal(size=(64, 64, 1, len(PILOT))), axes=(0, 1))
    noise = np.fft.ifft2(noise * np.outer(kept, kept)[..., None, None], axes=(0, 1)).real
    scan = scan_of(30 * np.exp(-1e-3 * PILOT.bvals) + noise, PILOT)
    factor = factor_of(scan, np.ones(scan.shape))
    assert factor == pytest.approx(1 / kept.mean() ** 2, rel=0.15)


def test_scatter_of_whole_frames_is_not_mended_by_snr():
    steady, shaky = (tiled_scan(LABELS, 0, jitter=jitter) for jitter in (0, 0.05))
    gains = [md_plan(scan).se.iloc[0] / md_plan(scan, snr=4).se.iloc[0] for scan in (steady, shaky)]
    assert gains[0] == pytest.approx(4, rel=0.05) and gains[1] < 1.5


def test_the_planned_subjects_give_the_stated_power():
    subjects, power = power_of_plan(PlanSettings(effect=3, spread=2), snr=12, scans=4)
    assert (
        power == pytest.approx(0.8, abs=0.07)
        and subjects > 2 * subjects_needed(np.array([1.5]), 0.8, 0.05) - 2
    )


def test_subjects_are_those_of_cohens_table():
    found = subjects_needed(np.array([0.2, 0.5, 0.8, 1e3, 1e-4, np.nan]), 0.8, 0.05)
    np.testing.assert_array_equal(found, [394, 64, 26, 2, np.nan, np.nan])


def test_repeats_reach_a_precision_unless_the_contour_or_the_floor_is_the_limit():
    scan = tiled_scan(LABELS, 0)
    need, rows = md_plan(scan, table="repeats", precision=2).iloc[0], md_plan(scan).set_index("repeats")
    assert need.verdict == REACHED and ((rows.detectable_percent <= 2) == (rows.index >= need.repeats)).all()
    rim = np.s_[0:12, 5:6]
    loose = with_samples(scan, (rim, tiled_scan(LABELS, 1, md=2.5e-3).data[rim]))
    assert md_plan(loose, tiles(64) == 1, "repeats", precision=2).verdict.item() == NEVER
    assert md_plan(scan, table="repeats", b_values="0,4000").verdict.item() == UNKNOWN


def test_a_plan_does_not_depend_on_scale_or_storage_order():
    scan = tiled_scan(LABELS, 0)
    usual = md_plan(scan).se
    np.testing.assert_allclose(md_plan(replace(scan, data=scan.data * 64)).se, usual, rtol=0.01)
    np.testing.assert_allclose(md_plan(mirrored(scan, 0), FIRST[::-1]).se, usual, rtol=0.05)


@pytest.mark.parametrize(
    ("settings", "b_values"),
    [
        ({"b_values": "0; 0; 800"}, {0: 2, 800: 18}),
        ({"directions": "30"}, {0: 3, 600: 30}),
        ({"b_values": "50, 500", "directions": "Six"}, {50: 6, 500: 6}),
    ],
)
def test_what_is_not_given_is_the_pilots(settings, b_values):
    assert (
        pd.Series(planned_scheme(PlanSettings(**settings), PILOT, {}).bvals).value_counts().to_dict()
        == b_values
    )


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"b_values": "0,1,000"}, "not a list"),
        ({"b_values": "600"}, "will not do"),
        ({"directions": "3"}, "from 6"),
        ({"directions": "orthogonal"}, "3 distinct directions"),
        ({"effect": 5}, "both"),
    ],
)
def test_a_plan_that_cannot_be_made_is_refused(settings, cause):
    with pytest.raises(dti.InputError, match=cause):
        md_plan(tiled_scan(LABELS, 0), **settings)


def test_a_plan_for_a_gradient_file_is_repeated_without_it(tmp_path, command):
    write_scheme(file := tmp_path / "EXAMPLE.b", spiral_scheme(12, 500))
    inputs = write_small(tmp_path), "--mask", tmp_path / "mask.nii.gz", "--directions", file
    printed = command("plan", *inputs, "--effect", 5, "--spread", 4, "--out", tmp_path / "out")
    assert "13 images" in printed and "subjects in each of two groups" in printed
    file.unlink()
    command("rerun", tmp_path / "out", "--out", tmp_path / "again")
    assert contents(tmp_path / "again") == contents(tmp_path / "out")
    assert not any(b"EXAMPLE" in content for content in contents(tmp_path / "out").values())


def test_change_finds_the_detectable_change_of_small_lesions_half_the_time():
    labels, b = trace_scans.tiles(across=8, slices=3, side=5), [50, 400, 800]
    pilot, before = (trace_scans.clinical_scan(labels, b, seed=seed) for seed in (0, 1))
    plan = plan_scans(pilot, labels * (labels <= 12)).tables["plan"].query("repeats == 1")
    after = trace_scans.clinical_scan(
        labels, b, seed=2, adc=trace_scans.ADC + plan.detectable_change.median()
    )
    change = dti.measure_change(
        *(dti.bootstrap_mask(scan, labels, QUICK) for scan in (before, after))
    ).tables["change"]
    assert 0.4 < change.verdict.str.startswith("beyond").mean() < 0.7
    assert (change.low > 0).mean() > 0.7  # as if the contour had no effect
