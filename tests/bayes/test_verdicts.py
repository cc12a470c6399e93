"""The verdict on all that makes two protocols read differently."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation
from small_scans import uniform_scan, with_samples

import dti_uncertainty as dti
from dti_uncertainty.core.presets import hemisphere, paper_scheme, scheme_of
from dti_uncertainty.phantoms.signal import add_noise, cylinder, scan_of, spiral_scheme
from dti_uncertainty.protocols import bend
from dti_uncertainty.protocols import lift as floor
from dti_uncertainty.protocols.protocol import protocols_for
from dti_uncertainty.protocols.reading import Bias
from dti_uncertainty.protocols.settings import PAPER
from dti_uncertainty.protocols.verdicts import _repeats_for
from dti_uncertainty.validation.regional_bias import table_without_maps
from dti_uncertainty.validation.verdicts import Tissue, validate_verdicts

DIAGONAL = np.ones(3) / 3**0.5
SHAPE = (16, 16, 1)
ONE_COIL = {"coils": 1, "averaging": "magnitude", "pilot_averages": 1}
FIVE_SHELLS = scheme_of(hemisphere(9), (0, 50, 200, 600, 900))


def tissue_of(md=1.5e-3, fa=0.0, snr=30, blood=0.0, kurtosis=0.0):
    tensors = np.broadcast_to(cylinder(md, fa, DIAGONAL), (*SHAPE[:2], 6))
    return Tissue(tensors, np.full(SHAPE[:2], float(snr)), blood, kurtosis)


def pilot_of(tissue, scheme=None):
    scheme = scheme or paper_scheme()
    return scan_of(add_noise(tissue.signal(scheme)[:, :, None], 1.0, np.random.default_rng(0)), scheme)


def rows_of(scan, **settings):
    return table_without_maps(scan, np.ones(scan.shape, int), replace(PAPER, **settings)).set_index("metric")


@pytest.mark.parametrize(("height", "averages"), [(1, 1), (1, 2), (1, 8), (7, 1), (3.5, 3)])
def test_the_floors_lift_matches_simulated_magnitudes(height, averages):
    rng, signals = np.random.default_rng(0), np.array([0.01, 0.5, 1, 2, 4, 10, 40])
    along, across = rng.normal(size=(averages, 100_000, 1)), rng.chisquare(height, (averages, 100_000, 1))
    lifts = np.log(np.sqrt((signals + along) ** 2 + across).mean(axis=0) / signals).mean(axis=0)
    assert floor.lift(np.log(signals), height, averages) == pytest.approx(lifts, abs=0.006)
    assert floor.lift(np.log(signals), height, averages + 1) != pytest.approx(lifts, abs=0.001)


@pytest.mark.parametrize("knots", [(0, 800), (50, 600, 900), (0, 50, 200, 600, 900)])
def test_true_decays_lie_within_the_gaps(knots):
    rng, knots, b = np.random.default_rng(0), np.array(knots, float), np.arange(0.0, 1300, 25)
    for blood, speed, kurtosis in rng.uniform([0, 0.007, 0], [0.25, 0.1, 1], (200, 3)):

        def logs(b_values, blood=blood, speed=speed, kurtosis=kurtosis):
            cells = np.exp(-1.2e-3 * b_values + kurtosis * (1.2e-3 * b_values) ** 2 / 6)
            return np.log((1 - blood) * cells + blood * np.exp(-speed * b_values))

        error = logs(b) - bend.interpolation(b, knots) @ logs(knots)
        gaps = bend.gaps(b, knots, bend.turning(knots) @ logs(knots), 1.2)
        assert (error * gaps >= -1e-12).all() and (abs(error) <= abs(gaps) + 1e-3).all()


@pytest.mark.parametrize(("fa", "verdict"), [(0, "within"), (0.017, "within"), (0.078, "beyond")])
def test_clear_cases_are_decided(fa, verdict):
    row = rows_of(pilot_of(tissue_of(1.2e-3, fa))).loc["systematic_bias"]
    assert (row.verdict, row.reason) == (verdict, "")


@pytest.mark.parametrize(
    ("tissue", "b_values", "averages", "snr", "part"),
    [
        (tissue_of(2e-3, snr=20), (50, 900), 1, 0.15, "floor_bias"),
        (tissue_of(2e-3, snr=20), (50, 600, 900), 4, 0.5, "floor_bias"),
        (tissue_of(blood=0.15), (0, 200), 1, 1, "b_value_bias"),
        (tissue_of(snr=50, kurtosis=1), (50, 200), 1, 1, "b_value_bias"),
    ],
)
def test_isotropic_tissue_can_be_beyond(tissue, b_values, averages, snr, part):
    typed = ",".join(map(str, b_values))
    rows = rows_of(
        pilot_of(tissue, FIVE_SHELLS),
        direction="orthogonal",
        b_values=typed,
        averages=averages,
        snr=snr,
        **ONE_COIL,
    )
    change = tissue.adc(np.eye(3), (50, 600, 900), [1], 1) - tissue.adc(np.eye(3), b_values, [averages], snr)
    truth = 100 * change / tissue.md_in(FIVE_SHELLS)
    assert rows.verdict["systematic_bias"] == "beyond" and abs(rows.estimate["systematic_bias"]) < 0.05
    assert rows.estimate[part] == pytest.approx(truth, rel=0.15)
    assert rows.low["total_bias"] < truth < rows.high["total_bias"]
    parts = rows.estimate[["systematic_bias", "floor_bias", "b_value_bias"]]
    assert rows.estimate["total_bias"] == pytest.approx(parts.sum())


def test_each_protocols_adc_and_their_precisions_are_those_of_real_scans():
    tissue, rng, b_values = tissue_of(fa=0.1, snr=25, blood=0.1), np.random.default_rng(1), (50, 600, 900)
    rows = rows_of(pilot_of(tissue), reference_averages=2, **ONE_COIL)

    def scanned(directions, averages):
        clean = np.array([tissue.signal(scheme_of(directions, (b,)))[0, 0] for b in b_values])
        noise = rng.normal(size=(2, averages, 20_000, *clean.shape))
        images = np.hypot(clean + noise[0], noise[1]).mean(axis=0)
        return -np.polyfit(b_values, np.log(images).mean(axis=2).T, 1)[0]

    reference, candidate = scanned(np.eye(3), 2), scanned(DIAGONAL[None], 1)
    for metric, own, other in (
        ("reference_adc", reference, candidate),
        ("candidate_adc", candidate, reference),
    ):
        assert rows.low[metric] < own.mean() < rows.high[metric]
        assert not rows.low[metric] < other.mean() < rows.high[metric]
    assert rows.estimate["noise_ratio"] == pytest.approx(candidate.std() / reference.std(), rel=0.1)


@pytest.mark.parametrize(
    ("tissue", "scheme", "settings", "reason", "remedy"),
    [
        (tissue_of(3e-3, 0.06, 10), spiral_scheme(30, 1000, 4), {}, "under the noise floor", "more SNR"),
        (tissue_of(1e-3), None, {"b_values": "50,2500", "snr": 100}, "far beyond", "at b = 2500"),
        (tissue_of(), None, {"b_values": "0,900"}, "no shell at b = 0,", "includes b = 0."),
        (tissue_of(fa=0.02, snr=11), None, {"coils": 1}, "the pilot's noise", "times the images"),
    ],
)
def test_undecided_comes_with_its_reason_and_what_would_decide_it(tissue, scheme, settings, reason, remedy):
    row = rows_of(pilot_of(tissue, scheme), **settings).loc["systematic_bias"]
    assert row.verdict == "undecided" and reason in row.reason and remedy in row.remedy


def test_a_floor_of_four_coils_is_measured_in_air_or_else_leaves_it_undecided():
    rng, clean = np.random.default_rng(0), np.zeros((40, 40, 1, 18))
    clean[15:25, 15:25, 0] = tissue_of().signal(paper_scheme())[:10, :10]
    data = np.sqrt((clean + rng.normal(size=clean.shape)) ** 2 + rng.chisquare(7, clean.shape))

    def outcome(box, **settings):
        scan, labels = scan_of(data[box], paper_scheme()), 1 * (clean[box][..., 0] > 0)
        row = table_without_maps(scan, labels, dti.BiasSettings(direction="orthogonal", **settings)).iloc[0]
        return row.verdict, "--coils" in row.remedy

    assert outcome(np.s_[:], snr=0.9) == ("within", False)
    assert outcome(np.s_[15:25, 15:25], snr=0.5) == ("undecided", True)
    assert outcome(np.s_[15:25, 15:25], snr=0.4, coils=4) == outcome(np.s_[:], snr=0.4) == ("beyond", False)
    assert outcome(np.s_[15:25, 15:25], snr=1) == ("within", False)


def test_a_pilot_of_the_advised_size_decides_four_times_in_five():
    rng, nothing = np.random.default_rng(0), np.zeros(1)

    def share_decided(estimate, repeats):
        """Over all truths that could have given the estimate, whose SE is 1."""
        again = estimate + rng.normal(size=20_000) + rng.normal(size=20_000) / np.sqrt(repeats)
        return np.mean(abs(abs(again) - 5) > 2 / np.sqrt(repeats))

    for estimate in (3.5, -4.5, 6.5):
        bias = Bias(
            nothing + estimate,
            *[nothing] * 3,
            nothing + 1,
            nothing,
            nothing,
            np.zeros((1, 1)),
            np.zeros((2, 1)),
            1.0,
        )
        assert 0.79 < share_decided(estimate, _repeats_for(bias, 2.0, 5.0)) < 0.84
    assert share_decided(3.5, 2) < 0.6  # enough only if the estimate were exact


def crossed(angle):
    """Two fibres of FA 0.8, one of them along the diagonal."""
    across = np.array([1, -1, 0]) / 2**0.5
    axes = DIAGONAL, np.cos(np.radians(angle)) * DIAGONAL + np.sin(np.radians(angle)) * across
    one, two = (np.broadcast_to(cylinder(0.75e-3, 0.8, axis), (*SHAPE[:2], 6)) for axis in axes)
    return Tissue(one, np.full(SHAPE[:2], 60.0), 0, 0, two)


@pytest.mark.parametrize(
    ("pilot", "widest"), [(paper_scheme(), 45), (scheme_of(hemisphere(30), (50, 900)), 2)]
)
def test_crossing_fibres_are_measured_or_else_allowed_for(pilot, widest):
    tissue, ways = crossed(90), hemisphere(6) @ Rotation.from_rotvec([0.3, 0.5, 0.2]).as_matrix()
    scan, md = pilot_of(tissue, pilot), tissue.md_in(pilot)
    truths = [
        100 * (tissue.adc(np.eye(3), (50, 900), [1], 1) - tissue.adc([way], (50, 900), [1], 1)) / md
        for way in ways
    ]

    def totals(fibres):
        settings = {
            "b_values": "50,900",
            "reference_b_values": "50,900",
            "prespecified": True,
            "fibres": fibres,
        }
        return pd.DataFrame(
            rows_of(scan, direction="{},{},{}".format(*way), **settings).loc["total_bias"] for way in ways
        )

    allowing, ignoring = totals("unknown"), totals("parallel")
    assert ((allowing.low < truths) & (truths < allowing.high)).sum() >= 5  # of six 95% intervals
    assert (allowing.high - allowing.low).max() < widest
    assert ((ignoring.low < truths) & (truths < ignoring.high)).sum() < 5


def test_the_b_values_are_the_pilots_own_unless_they_are_given():
    scan = pilot_of(tissue_of(), scheme_of(hemisphere(12), (0, 300, 700)))
    for settings, expected in (
        ({}, [0, 300, 700]),
        ({"b_min": 100}, [300, 700]),
        ({"b_values": "0,500"}, [0, 500]),
    ):
        candidate = protocols_for(scan, dti.BiasSettings(**settings), {})[1]
        assert candidate.scheme.bvals.tolist() == expected


def test_a_shell_under_the_floor_can_be_left_out():
    pilot = pilot_of(tissue_of(fa=0.2), scheme_of(hemisphere(12), (0, 600, 900, 4000)))
    assert "--b-max" in rows_of(pilot).remedy["systematic_bias"]
    rows = rows_of(pilot.within(0, 1000))
    assert rows.estimate["md"] == pytest.approx(1.5e-3, rel=0.01)
    assert rows.estimate["systematic_bias"] == pytest.approx(-200 * 0.2 / (3 - 2 * 0.2**2) ** 0.5, abs=1)


def test_slices_may_differ_in_their_frames_and_lack_samples():
    scan = uniform_scan((12, 12, 3), scheme=FIVE_SHELLS)
    usable = scan.usable.copy()
    usable[0, 0], usable[1, 20] = False, False
    awkward = with_samples(
        replace(scan, usable=usable), (np.s_[:3, :, :, 30], 0), (np.s_[:, :, 2, 12], np.nan)
    )
    whole, found = (rows_of(one).loc["total_bias"] for one in (scan, awkward))
    assert abs(found.estimate - whole.estimate) < whole.se < 1.5 * found.se < 3 * whole.se


def test_simulated_verdicts_are_seldom_false():
    """`validate verdicts` has 1,000."""
    rows = validate_verdicts(dti.Control(threads=1), decisions=60, searches=0)["decisions"]
    beyond = rows.truth.abs() > 5
    assert "within" not in set(rows.verdict[beyond]) and "beyond" not in set(rows.verdict[~beyond])
    assert (rows.verdict != "undecided").mean() > 0.35 and (rows.with_facts != "undecided").mean() > 0.5
    assert ((rows.anisotropy_low > -5) & (rows.anisotropy_high < 5))[beyond].mean() > 0.05


@pytest.fixture(scope="module")
def legs():
    folder = Path(os.environ.get("DTI_REAL_DATA", "none"), "leg-muscle")
    if not folder.is_dir():
        pytest.skip("DTI_REAL_DATA names no folder with leg-muscle")
    scan = dti.load_scan(folder / "dwi.nii.gz")
    return scan, dti.load_mask(folder / "labels.nii.gz", scan)[0]


def test_real_muscles_shells_show_the_predicted_difference(legs):
    scan, labels = legs
    settings = dti.BiasSettings(direction="orthogonal", b_values="0,200", reference_b_values="200,600")
    table = table_without_maps(scan, labels, settings).set_index(["metric", "region"])
    measured = []
    for label, md in table.estimate["md"].items():
        logs = np.ma.log(scan.data[labels == label])
        low, middle, high = (logs[:, abs(scan.bvals[0] - b) < 2].mean(axis=1) for b in (0, 200, 600))
        measured.append(100 * ((middle - high) / 400 - (low - middle) / 199).mean() / md)
    total = table.loc["total_bias"]
    assert (abs(total.estimate - measured) < total.se).all() and np.mean(measured) < -5


def test_real_halves_differ_by_their_standard_errors(legs):
    scan, labels = legs
    is_even = np.argsort(np.argsort(scan.bvals[0], kind="stable")) % 2 == 0
    first, second = (
        table_without_maps(replace(scan, usable=scan.usable & half), labels, dti.BiasSettings()).query(
            "metric == 'systematic_bias'"
        )
        for half in (is_even, ~is_even)
    )
    scores = (first.estimate - second.estimate) / np.hypot(first.se, second.se)
    assert 0.6 < np.sqrt((scores**2).mean()) < 1.5
