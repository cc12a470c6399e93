"""Pilots as body scanners store them. Both protocols are really scanned, by code that the package does not share."""

import json
from dataclasses import replace

import numpy as np
import pytest
from dipy.core.gradients import gradient_table
from noise_controls import without_source

import dti_uncertainty as dti
from dti_uncertainty.core.scheme import Scheme
from dti_uncertainty.io.images.maps import write_map, write_scan
from dti_uncertainty.preparation import bent_decay
from dti_uncertainty.protocols import decay
from dti_uncertainty.protocols.accounts import Account, stored_averages
from dti_uncertainty.study import plans
from dti_uncertainty.validation.regional_bias import table_without_maps

MD, B_VALUES = 1.2e-3, np.array([50.0, 400, 800])
SIX = np.array([[1, 1, 0], [1, -1, 0], [1, 0, 1], [1, 0, -1], [0, 1, 1], [0, 1, -1]]) / np.sqrt(2)
LABELS = np.pad(np.kron(np.arange(1, 5).reshape(2, 2), np.ones((12, 12), int)), 12)[..., None]
SAME_DIRECTIONS = {"direction": "orthogonal", "draws": 2000}
FEWER = {"reference_b_values": "50,400,800", "b_values": "50,400,800", **SAME_DIRECTIONS}


def stored(signal, averages, is_complex, rng):
    """`averages` has a number for each of the last axis's images."""
    images = []
    for clean, count in zip(np.moveaxis(signal, -1, 0), averages, strict=True):
        each = clean + rng.normal(size=(count, *clean.shape)) + 1j * rng.normal(size=(count, *clean.shape))
        images.append(abs(each.mean(axis=0)) if is_complex else abs(each).mean(axis=0))
    return np.stack(images, axis=-1)


def pilot(snr, averages=(1, 1, 1), is_complex=False, gains=1.0, b=None, blood=0.0, seed=0):
    b = np.repeat(B_VALUES, 6) if b is None else np.asarray(b, float)
    decayed = (1 - blood) * np.exp(-b * MD) + blood * np.exp(-b * 0.04)
    signal = (LABELS > 0)[..., None] * snr * gains * decayed
    counts = np.take(averages, np.unique(b, return_inverse=True)[1])
    table = gradient_table(b, bvecs=np.resize(SIX, (len(b), 3)) * (b > 0)[:, None], b0_threshold=0)
    return dti.scan_from_arrays(
        stored(signal, counts, is_complex, np.random.default_rng(seed)), np.eye(4), table
    )


def true_bias(snr, averages, is_complex):
    """Of single images against these averages."""
    signal, rng = np.tile(snr * np.exp(-B_VALUES * MD), (100_000, 1)), np.random.default_rng(1)
    reference, candidate = (
        -np.polyfit(B_VALUES, np.log(stored(signal, counts, is_complex, rng)).mean(axis=0), 1)[0]
        for counts in (averages, (1, 1, 1))
    )
    return 100 * (reference - candidate) / MD


def covers(analysis, truth):
    rows = analysis.tables["regions"].query("metric == 'total_bias'")
    return ((rows.low <= truth) & (truth <= rows.high)).to_numpy()


def codes(analysis):
    return [notice.code for notice in analysis.notices]


@pytest.mark.parametrize("is_complex", [False, True])
def test_new_images_are_single_images_of_a_pilot_with_unequal_averages(is_complex, monkeypatch):
    def predicted():
        settings = dti.BiasSettings(reference_averages="1,2,6", **FEWER)
        return dti.predict_bias(pilot(8, (1, 2, 6), is_complex), LABELS, settings)

    assert covers(predicted(), truth := true_bias(8, (1, 2, 6), is_complex)).all()
    monkeypatch.setattr(decay, "accounts_of", lambda *known: (Account(is_complex=not is_complex),))
    assert not covers(predicted(), truth).any()


@pytest.mark.parametrize(("fitted", "b_values"), [({"b_min": 100}, "400,800"), ({"b_max": 500}, "50,400")])
def test_the_range_of_fitted_b_leaves_the_noise_of_one_image_as_it_is(fitted, b_values):
    scan = pilot(8, (1, 2, 6), b=np.repeat(B_VALUES, 12))
    protocols = FEWER | {"reference_b_values": b_values, "b_values": b_values, "reference_averages": "2,6"}
    whole, part = (
        dti.predict_bias(scan, LABELS, dti.BiasSettings(**protocols, **own)) for own in ({}, fitted)
    )
    biases = [one.tables["regions"].query("metric == 'floor_bias'").estimate.mean() for one in (whole, part)]
    assert biases[0] < -2 and biases[1] == pytest.approx(biases[0], rel=0.1)


@pytest.mark.parametrize(
    ("is_complex", "snr", "box"),
    [(False, 6.5, np.s_[:]), (True, 4.5, np.s_[:]), (True, 4.5, np.s_[12:36, 12:36])],
)
def test_equal_averages_leave_it_undecided_until_the_user_gives_them(is_complex, snr, box):
    whole, truth = pilot(snr, (4, 4, 4), is_complex), true_bias(snr, (4, 4, 4), is_complex)
    scan = dti.scan_from_arrays(whole.data[box], np.eye(4), whole.gradient_table())

    def judged(**facts):
        table = table_without_maps(
            scan, 1 * (LABELS[box] > 0), dti.BiasSettings(reference_averages="4", **FEWER, **facts)
        )
        total = table.set_index("metric").loc["total_bias"]
        return table.verdict[0], total.low < truth < total.high, table.remedy[0]

    verdict, holds, remedy = judged()
    assert abs(truth) > 5 and (verdict, holds) == ("undecided", True) and "--pilot-averages" in remedy
    facts = {"averaging": "complex" if is_complex else "magnitude", "coils": 1}
    assert judged(pilot_averages=4, **facts)[1] and not judged(pilot_averages=1, **facts)[1]


def test_the_bias_between_other_b_values_allows_for_a_drift(monkeypatch):
    def predicted():
        scan = pilot(80, gains=np.linspace(1, 0.95, 63), b=np.repeat([0, 400, 800], [3, 30, 30]))
        settings = dti.BiasSettings(reference_b_values="0,400", b_values="400,800", **SAME_DIRECTIONS)
        return dti.predict_bias(scan, LABELS, settings)

    assert covers(predicted(), 0).all()
    without_source(monkeypatch, "drift")
    assert not covers(predicted(), 0).any()


def test_a_plan_keeps_the_averages_of_each_b_value(monkeypatch):
    def planned_over_true():
        plan = dti.plan_scans(pilot(20, (1, 2, 6)), LABELS, dti.PlanSettings(directions="12")).tables["plan"]
        return plan.query("metric == 'md' and repeats == 1").se.median() / true_sd

    scans = (pilot(20, (1, 2, 6), b=np.repeat(B_VALUES, 12), seed=seed) for seed in range(1, 16))
    fits = [
        dti.fit_tensors(scan, LABELS).tables["regions"].query("metric == 'md'").estimate for scan in scans
    ]
    true_sd = np.std(fits, ddof=1)
    assert 0.8 < planned_over_true() < 1.25
    monkeypatch.setattr(
        plans, "Scheme", lambda b, directions, noise_levels, model: Scheme(b, directions, model=model)
    )
    assert planned_over_true() < 0.7


def test_flicker_is_no_bend_in_the_decay(monkeypatch):
    def noticed():
        gains = np.random.default_rng(0).normal(1, 0.03, (20, 18))
        return sum("bent-decay" in codes(dti.fit_tensors(pilot(40, gains=one), LABELS)) for one in gains)

    assert noticed() <= 1
    monkeypatch.setattr(bent_decay, "MIN_FLICKER_SCORE", 0)
    assert noticed() >= 4


@pytest.mark.parametrize(
    ("first", "second", "blood", "is_warned"),
    [
        ({0: 2, 1000: 12}, {50: 6, 1000: 12}, 0.15, True),
        ({0: 2, 1000: 12}, {3: 2, 990: 12}, 0.15, False),
        ({0: 1, 400: 6, 800: 6}, {0: 1, 400: 12, 800: 12}, 0.15, True),
        ({0: 1, 400: 6, 800: 6}, {0: 1, 400: 12, 800: 12}, 0.0, False),
    ],
)
def test_change_warns_of_protocols_that_read_perfusion_differently(first, second, blood, is_warned):
    scans = (pilot(40, b=np.repeat(list(one), list(one.values())), blood=blood) for one in (first, second))
    before, after = (
        dti.bootstrap_mask(scan, LABELS, dti.BootstrapSettings(replicates=100)) for scan in scans
    )
    assert ("b-values-differ" in codes(dti.measure_change(before, after))) == is_warned


def test_the_header_gives_the_scanner_and_the_averages(tmp_path, command):
    path, settings = write_scan(tmp_path, pilot(8, (4, 4, 4), True)), dti.BiasSettings()
    facts = {"Manufacturer": "GE", "ManufacturersModelName": "SIGNA_Artist", "MagneticFieldStrength": 1.5}
    path.with_name("dwi.json").write_text(
        json.dumps(facts | {"NumberOfAverages": 4, "StationName": "Ward 9"})
    )
    scan = dti.load_scan(path)
    assert stored_averages(scan, settings) == 4
    assert stored_averages(scan, replace(settings, pilot_averages=2)) == 2
    repeated = replace(pilot(8, b=np.repeat(B_VALUES, 24)), scanner=scan.scanner)
    assert stored_averages(repeated, settings) == 0  # its four averages are stored one by one
    write_map(mask := tmp_path / "mask.nii.gz", np.int32(1) * (LABELS == 1), scan.affine)
    more = "--reference-averages", 4, "--direction", "orthogonal", "--draws", 2000, "--estimator", "robust"
    command("bias", path, "--mask", mask, "--out", tmp_path / "out", "--title", "A <quarter>", *more)
    dti.rerun(tmp_path / "out", tmp_path / "again")
    first, rest = (tmp_path / "again/report.html").read_text("utf-8").split("<figure>", 1)
    assert (
        "<h1>A &lt;quarter&gt;</h1>" in first
        and "GE SIGNA Artist, 1.5 T" in first
        and "Ward" not in first + rest
    )
    assert "9 images in place of 36" in first and "2.0 times" in first and "fat suppression" in first
    assert (
        "R-hat" not in first
        and "R-hat" in rest.rsplit("<h2>")[-1]
        and (tmp_path / "out/outliers.nii.gz").exists()
    )
