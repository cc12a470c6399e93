"""With no air in the image, the tissue bounds the noise floor, and regions' intervals allow for the rest."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from noise_controls import floor_of, with_floor

import dti_uncertainty as dti
from dti_uncertainty.cohorts.differences import compare_groups, compare_visits
from dti_uncertainty.cohorts.summary import summarise_groups
from dti_uncertainty.core.presets import paper_scheme
from dti_uncertainty.core.scheme import Scheme
from dti_uncertainty.noise import floor, floor_bounds
from dti_uncertainty.noise.floor import Floor
from dti_uncertainty.phantoms import adversities
from dti_uncertainty.phantoms.signal import (
    add_noise,
    attenuation,
    cylinder,
    random_axes,
    scan_of,
    spiral_scheme,
)
from dti_uncertainty.validation.adversity import Cell

MD = 1.5e-3


def highest_floor(scan):
    return floor_of(scan).highest


def tissue_only(imaging, scheme=None, shape=(64, 64, 3), snr=15, seed=0, fa=0.4):
    scheme, rng = scheme or paper_scheme(), np.random.default_rng(seed)
    signal = attenuation(cylinder(MD, fa, random_axes(np.prod(shape), rng)), scheme)
    return scan_of(imaging(signal.reshape(*shape, -1).astype(np.float32), 1 / snr, rng), scheme)


def strips_of(scan):
    labels = np.broadcast_to(1 + np.arange(64)[:, None] // 2, scan.shape)
    return dti.bootstrap_mask(scan, labels, dti.BootstrapSettings(replicates=100))


def md_of_strips(scan):
    found = strips_of(scan)
    md = found.tables["regions"].query("metric == 'md'")
    return md, np.mean((md.low <= MD) & (md.high >= MD)), {one.code: one.rank for one in found.notices}


@pytest.mark.parametrize("imaging", [adversities.coils_in_squares, adversities.averaged])
def test_intervals_hold_under_a_floor_that_no_air_shows(imaging, monkeypatch):
    scan = tissue_only(imaging)
    _, coverage, ranks = md_of_strips(scan)
    assert coverage >= 0.9 and ranks["floor-assumed"] is dti.Rank.WARNING
    with_floor(monkeypatch, Floor(1.0))
    assert md_of_strips(scan)[1] < 0.1


def without_hidden_floor(analysis):
    return replace(analysis, tables={"regions": analysis.tables["regions"].drop(columns="hidden_floor")})


@pytest.fixture(scope="module")
def two_snrs():
    return [strips_of(tissue_only(adversities.coils_in_squares, snr=snr, seed=snr)) for snr in (18, 24)]


def test_another_snr_under_a_hidden_floor_is_no_change(two_snrs):
    def called(*pair):
        rows = dti.measure_change(*pair).tables["change"].query("metric == 'md'")
        assert ((rows.low > 0) | (rows.high < 0)).tolist() == (rows.verdict != "within noise").tolist()
        return (rows.verdict != "within noise").mean()

    assert called(*two_snrs) <= 0.1 and called(*two_snrs[::-1]) <= 0.1
    assert called(*map(without_hidden_floor, two_snrs)) > 0.9


def test_equal_snrs_keep_their_power_though_their_bounds_differ(monkeypatch):
    monkeypatch.setattr(floor, "bound_from_bend", lambda *given: np.nan)  # as in tissue with kurtosis
    pair = [strips_of(tissue_only(add_noise, snr=25, seed=seed)) for seed in (1, 2)]
    first, second = (one.tables["regions"].query("metric == 'md'") for one in pair)
    rows = dti.measure_change(*pair).tables["change"].query("metric == 'md'")
    assert abs(first.hidden_floor.mean() - second.hidden_floor.mean()) > rows.se.mean()
    assert ((rows.high - rows.low) / rows.se).median() < 5.2


@pytest.mark.parametrize(("column", "compare"), [("group", compare_groups), ("visit", compare_visits)])
def test_another_snr_under_a_hidden_floor_is_no_finding_of_a_cohort(two_snrs, column, compare):
    def cohort(analyses):
        """Each strip stands for a subject."""
        tables = [one.tables["regions"].query("metric == 'md'") for one in analyses]
        named = [
            table.assign(**{"group": "", column: name}) for table, name in zip(tables, "ab", strict=True)
        ]
        return pd.concat(named, ignore_index=True).assign(subject=lambda rows: rows.region, region=1)

    def holds_the_truth(rows):
        return summarise_groups(rows).eval(f"low < {MD} < high").all()

    rows, control = cohort(two_snrs), cohort(map(without_hidden_floor, two_snrs))
    test = compare(rows, ["a", "b"])[0].iloc[0]
    assert test.p > 0.05 and test.low < 0 < test.high and holds_the_truth(rows)
    assert compare(control, ["a", "b"])[0].p.item() < 1e-6 and not holds_the_truth(control)


def test_tissue_with_the_noise_of_one_coil_keeps_narrow_intervals():
    md, coverage, ranks = md_of_strips(tissue_only(add_noise))
    assert coverage >= 0.9 and (md.high - md.low).median() < 0.07 * MD
    assert ranks.get("floor-assumed") is not dti.Rank.WARNING


@pytest.mark.parametrize(
    "options",
    [{"fa": 0}, {"shape": (8, 8, 1)}],
    ids=["isotropic tissue", "few voxels"],
)
def test_one_reference_and_one_shell_may_not_tell_and_then_allow_for_four_coils(options):
    assert highest_floor(tissue_only(add_noise, spiral_scheme(20, 800, references=1), **options)) >= 7


@pytest.mark.parametrize(
    "scheme", [paper_scheme(), spiral_scheme(20, 800, references=1)], ids=["shells", "fibres"]
)
def test_a_straight_decay_bounds_the_floor_and_never_hides_one(scheme, monkeypatch):
    def in_flickering_frames(signal, sigma, rng):
        gains = rng.normal(1, 0.02, len(scheme))
        return adversities.coils_in_squares(signal * gains, sigma, rng)

    monkeypatch.setattr(floor_bounds, "SHELL_GAIN", 0)  # these shells share one gain
    assert highest_floor(tissue_only(add_noise, scheme, snr=25)) < 3
    for seed in range(6):
        for imaging in (adversities.coils_in_squares, in_flickering_frames):
            assert highest_floor(tissue_only(imaging, scheme, (48, 48, 1), snr=25, seed=seed)) >= 7


def test_two_shells_of_the_same_six_directions_cannot_bound_the_floor():
    scheme = paper_scheme()
    kept = scheme.shells != 1
    assert (
        highest_floor(
            tissue_only(adversities.coils_in_squares, Scheme(scheme.bvals[kept], scheme.bvecs[kept]))
        )
        >= 7
    )


@pytest.mark.parametrize("threshold", [0.12, 0.2])
def test_air_that_a_threshold_has_thinned_is_not_measured(threshold):
    scan = Cell("4 coils", "2 + 30 at 800", 1.5, 0.4, 15, 900).acquire(2, seed=0)[0]
    assert floor_of(scan).is_measured
    assert not floor_of(replace(scan, data=np.where(scan.data > threshold, scan.data, 0))).is_measured


def test_a_voxels_interval_allows_for_a_measured_floor(monkeypatch):
    scan, labels, truth = Cell("4 coils", "2 + 30 at 800", 1.5, 0.4, 22, 900).acquire(2, seed=0)

    def coverage():
        maps = dti.bootstrap_mask(scan, labels, dti.BootstrapSettings(replicates=100)).maps
        return np.mean((maps["md_high"] >= truth["md"])[np.isfinite(maps["md_high"])])

    assert coverage() >= 0.95
    with_floor(monkeypatch, Floor(1.0))
    assert coverage() < 0.9


def test_the_bound_does_not_depend_on_the_signals_scale():
    scan = tissue_only(add_noise)
    assert 1 < highest_floor(scan) < 3
    assert highest_floor(replace(scan, data=1000 * scan.data)) == pytest.approx(highest_floor(scan), rel=0.01)


@pytest.mark.parametrize(("imaging", "is_low"), [(add_noise, True), (adversities.coils_in_squares, False)])
def test_dark_tissue_bounds_the_floor_where_scatter_cannot(imaging, is_low):
    def with_bone(signal, sigma, rng):
        signal[24:36, 24:36] *= 0.05
        images = imaging(signal, sigma, rng)
        images[:8], images[8] = 0, 0.2 * images[8]  # a masked background, with a blended edge
        return images

    height = highest_floor(tissue_only(with_bone, spiral_scheme(20, 800, references=1), fa=0))
    assert height < 2 if is_low else height >= 7
