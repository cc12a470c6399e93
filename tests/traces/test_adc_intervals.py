"""The ADC's intervals on scans with few images, against the slope of the noise-free signal."""

import numpy as np
import pandas as pd
import pytest
from harness.trace_scans import clinical_scan, tiles, true_adc

import dti_uncertainty as dti
from dti_uncertainty.noise.model import noise_of

LABELS, QUICK = tiles(4), dti.BootstrapSettings(replicates=100)
THREE, FOUR = ([50, 400, 800], [2, 4, 8]), ([0, 100, 400, 800], [1, 1, 2, 4])
FIVE, SIX = ([0, 50, 200, 500, 900], [1, 1, 2, 2, 4]), ([0, 50, 100, 300, 600, 1000], [1, 1, 1, 2, 2, 4])


def holds(truth, low, high):
    return np.mean((low <= truth) & (truth <= high))


def analysed(protocol, labels=LABELS, seeds=2, **scanner):
    scans = (clinical_scan(labels, *protocol, seed, **scanner) for seed in range(seeds))
    found = [dti.bootstrap_mask(scan, labels, QUICK) for scan in scans]
    return pd.concat([one.tables["regions"] for one in found]), found[0]


@pytest.mark.parametrize(
    ("protocol", "scanner", "widest"),
    [
        (THREE, {}, 0.03),
        (THREE, {"stored": "all"}, 0.03),
        (([0, 400, 800], [1, 2, 4]), {"perfusion": 0.2, "snr": 40}, 0.025),
        (FOUR, {"perfusion": 0.1, "air": False}, 0.06),
        (FIVE, {"air": False}, 0.04),
        (SIX, {"perfusion": 0.1}, 0.035),
    ],
)
def test_intervals_hold_the_true_slope(protocol, scanner, widest):
    truth = true_adc(protocol[0], perfusion=scanner.get("perfusion", 0))
    table, one = analysed(protocol, **scanner)
    assert holds(truth, table.low, table.high) >= 0.9
    assert (table.high - table.low).median() / 2 < widest * truth
    assert 0.9 < holds(truth, one.maps["adc_low"][LABELS > 0], one.maps["adc_high"][LABELS > 0]) < 0.998
    usual = 1.96 * table.voxel_sd / np.sqrt(table.voxels)
    assert holds(truth, table.raw - usual, table.raw + usual) < 0.8
    assert {"noise", "floor", "contour"} <= set(one.tables["budget"].source)


@pytest.mark.parametrize("protocol", [THREE, SIX])
def test_intervals_hold_each_slices_flicker(protocol):
    truth, (table, one) = true_adc(protocol[0]), analysed(protocol, tiles(2, 12), seeds=4, flicker=0.02)
    assert holds(truth, table.low, table.high) >= 0.9
    assert table.se.median() == pytest.approx(table.estimate.std(), rel=0.3)
    sizes = one.tables["budget"].groupby("source")["size"].median()
    assert holds(truth, table.estimate - sizes["noise"], table.estimate + sizes["noise"]) < 0.8


def test_the_floor_is_taken_out_and_raw_keeps_it():
    truth, (table, _) = true_adc(THREE[0]), analysed(THREE, seeds=1, snr=8)
    assert table.raw.mean() < 0.965 * truth
    assert table.estimate.mean() == pytest.approx(truth, rel=0.02)


def test_a_bend_is_not_noise():
    """Here it is five times the noise, in each voxel's one residual."""
    scans = (clinical_scan(LABELS, [0, 400, 800], snr=60, perfusion=share) for share in (0, 0.3))
    straight, bent = (noise_of(scan).level for scan in scans)
    assert [straight, bent] == pytest.approx([1000 / 60 / 3**0.5] * 2, rel=0.08)


def test_a_fault_in_one_regions_frame_is_no_bend():
    """Motion takes signal from the highest b, which curves the decay the other way."""
    labels = np.where(LABELS == 1, 1, 2 * (LABELS == 30))
    scan = clinical_scan(LABELS, *THREE, snr=40)
    data = scan.data * np.where((labels == 1)[..., None] & (np.arange(3) == 2), 0.85, 1).astype(np.float32)
    faulty = dti.Scan(data, scan.affine, scan.voxel_size, scan.bvals, scan.bvecs, scan.usable)
    hit, spared = dti.bootstrap_mask(faulty, labels, QUICK).tables["regions"].itertuples()
    assert hit.low < true_adc(THREE[0]) < hit.estimate - (spared.high - spared.low)


def test_two_places_of_one_scan_differ_by_chance_only_seldom():
    _, one = analysed(THREE, seeds=1)
    rows = pd.concat([dti.compare(one, label, label + 4) for label in range(1, 61, 2)])
    assert holds(0, rows.low, rows.high) >= 0.9
    assert rows.se.median() == pytest.approx(rows.estimate.std(), rel=0.35)


def test_a_plan_foretells_the_scatter_at_other_b_values():
    plan = dti.plan_scans(
        clinical_scan(LABELS, THREE[0]), LABELS * (LABELS < 5), dti.PlanSettings(b_values="0,400")
    )
    foretold = plan.tables["plan"].query("repeats == 1").se.mean()
    assert foretold == pytest.approx(analysed(([0, 400], 1))[0].raw.std(), rel=0.25)
    assert foretold > 1.2 * analysed((THREE[0], 1), seeds=1)[0].raw.std()
