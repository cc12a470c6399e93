"""What each analysis makes of a scan without a tensor."""

from dataclasses import replace

import numpy as np
import pytest
from harness.trace_scans import ADC, clinical_scan, decay, tiles

import dti_uncertainty as dti
from dti_uncertainty.phantoms.body import body_phantom, trace_phantom
from dti_uncertainty.phantoms.signal import add_noise, scan_of, spiral_scheme

LABELS, QUICK = tiles(2, 1, 12), dti.BootstrapSettings(replicates=100)


def bootstrap(*protocol, **scanner):
    return dti.bootstrap_mask(clinical_scan(LABELS, *protocol, **scanner), LABELS, QUICK)


def report_of(analysis, folder):
    return dti.save_analysis(analysis, folder, figures=()).with_name("report.html").read_text("utf-8")


@pytest.mark.parametrize("stored", ["trace", "all", "first"])
def test_the_adc_is_the_unweighted_line(stored):
    b = [0, 100, 400, 800]
    scan = clinical_scan(LABELS, b, stored=stored, perfusion=0.1)
    data = scan.data.copy()
    data[10, 10, 0, 0] = 0  # a missing sample
    fit, logs = dti.fit_tensors(replace(scan, data=data), LABELS), np.log(scan.data[LABELS > 0])
    expected = -np.polyfit(b, logs.reshape(len(logs), len(b), -1).mean(axis=2).T, 1)[0]
    assert set(fit.maps) == {"adc"} and np.isnan(fit.maps["adc"][LABELS == 0]).all()
    assert (~np.isclose(fit.maps["adc"][LABELS > 0], expected, rtol=1e-4, atol=0)).sum() == 1
    assert fit.maps["adc"][10, 10, 0] == pytest.approx(expected.mean(), rel=0.4)
    assert ("along these directions" in " ".join(fit.notices)) == (stored == "first")


def test_lost_directions_are_flagged():
    notice = dti.fit_tensors(clinical_scan(LABELS, [0, *[800] * 6]), LABELS).notices[0]
    assert notice.rank is dti.Rank.WARNING and "gradient file is wrong" in notice


@pytest.mark.parametrize("analyse", [dti.predict_bias, dti.analyse_heart, dti.search_protocols])
def test_an_analysis_that_needs_a_tensor_says_what_the_scan_can_do(analyse):
    with pytest.raises(dti.InputError, match=r"needs a tensor.*3 distinct directions.*ADC.*bootstrap"):
        analyse(clinical_scan(LABELS, [50, 800], stored="all"), LABELS)


@pytest.mark.parametrize("stored", ["trace", "first", "all"])
def test_with_no_spare_image_there_is_a_value_and_no_interval(stored):
    """What one reference and three directions leave is anisotropy, and no measure of noise."""
    scan = clinical_scan(LABELS, [0, 800], stored=stored)
    usable = scan.usable & ((scan.bvals > 0) | (np.arange(scan.data.shape[3]) == 0))
    found = dti.bootstrap_mask(replace(scan, usable=usable), LABELS, QUICK)
    table = found.tables["regions"]
    assert table[["se", "low", "high"]].isna().all(axis=None) and "adc_se" not in found.maps
    assert table[["estimate", "lower_quartile", "contour"]].notna().all(axis=None)
    assert len(found.tables["histograms"]) and "A third b-value" in found.notices[0]
    assert dti.compare(found, 1, 2).verdict[0] in ("noise unknown", "within the contour's effect")
    points = dti.bootstrap_points(found.scan, [dti.Point("a", 12, 12, 0)]).tables["points"]
    assert points.method.tolist() == ["roi"] and points.se[0] > 0


def test_a_change_without_intervals_is_judged_by_the_repeatability(tmp_path):
    before, after = bootstrap([50, 800], 4), bootstrap([50, 800], 4, 1, adc=1.22 * ADC)
    verdicts = {"": "noise unknown", " Breast": "beyond repeatability", "prostate": "within repeatability"}
    for organ, verdict in verdicts.items():
        change = dti.measure_change(before, after, dti.ChangeSettings(repeatability=organ))
        assert set(change.tables["change"].verdict) == {verdict}
    report = report_of(change, tmp_path)
    assert "QIBA Profile" in report and "27% for ADC" in report and "Welch" not in report
    with pytest.raises(dti.InputError, match="brain, breast, liver, prostate"):
        dti.ChangeSettings(repeatability="kidney")


def test_a_change_between_other_directions_is_flagged():
    trace, three, one = (bootstrap([50, 800], stored=stored) for stored in ("trace", "all", "first"))
    for other, is_flagged in ((three, False), (one, True)):
        codes = [notice.code for notice in dti.measure_change(trace, other).notices]
        assert ("directions-differ" in codes) == is_flagged


def test_the_scanners_map_stands_beside_ours(tmp_path):
    theirs = np.where(LABELS == 2, np.nan, 1e-3 + 1e-4 * LABELS).astype(np.float32)
    found = dti.bootstrap_mask(
        replace(clinical_scan(LABELS, [50, 400, 800]), scanner_adc=theirs), LABELS, QUICK
    )
    assert found.tables["regions"].scanner_adc.tolist() == pytest.approx(
        [1.1e-3, np.nan, 1.3e-3, 1.4e-3], nan_ok=True
    )
    report = report_of(found, tmp_path)
    assert "1.300" in report and "unweighted straight line" in report
    assert "Tensors were fitted" not in report and "Fractional" not in report
    assert (tmp_path / "scanner_adc.nii.gz").exists()


def test_new_scans_confirm_a_prediction_unless_they_used_another_direction(tmp_path):
    pilot = body_phantom()
    labels = pilot.labels * np.isin(pilot.labels, (1, 5)) * (abs(np.arange(7) - 3) < 2)
    predicted = dti.predict_bias(
        pilot.scan, labels, dti.BiasSettings(averages="1,2,3", reference_averages="1,2,3")
    )
    reference, planned, other = (
        dti.bootstrap_mask(trace_phantom(directions, seed=seed).scan, labels, QUICK)
        for seed, directions in enumerate([None, np.ones((1, 3)), np.array([[1, -1, 1]])], 1)
    )
    for stand_in in (reference, predicted):
        confirmed = dti.confirm_bias(predicted, stand_in, planned)
        table = confirmed.tables["confirmation"]
        assert not any(notice.code == "protocol-differs" for notice in confirmed.notices)
        assert set(table.verdict) == {"as predicted"} and abs(table.estimate - table.predicted).max() < 3
    departed = dti.confirm_bias(dti.open_tables(dti.save_analysis(predicted, tmp_path)), reference, other)
    assert set(departed.tables["confirmation"].verdict) == {"not as predicted"}
    assert "The candidate was scanned with other directions" in departed.notices[0]
    for wrong, cause in (
        ((reference, predicted, planned), "must be a bias"),
        ((predicted, planned, planned), "same scan"),
        ((predicted, planned, reference), "swapped"),
    ):
        with pytest.raises(dti.InputError, match=cause):
            dti.confirm_bias(*wrong)
    with pytest.raises(dti.InputError, match="the other only an ADC"):
        dti.measure_change(predicted, planned)


def test_a_trace_scan_as_the_reference_counts_the_three_images_behind_each():
    pilot, trace = body_phantom(), dti.sample_folder("trace") / "dwi.nii.gz"
    labels = (pilot.labels == 5) * (np.arange(7) == 3)
    from_file, typed = (
        dti.predict_bias(pilot.scan, labels, dti.BiasSettings(reference=reference))
        for reference in (str(trace), "orthogonal")
    )
    assert from_file.tables["encodings"].equals(typed.tables["encodings"])
    assert from_file.tables["regions"].reference[0].endswith("(trace)")
    assert np.allclose(
        *(one.tables["regions"].estimate for one in (from_file, typed)), rtol=0.01, equal_nan=True
    )


def test_a_pilot_that_stands_in_for_the_reference_keeps_its_doubt_about_other_b_values():
    """Perfusion raises the pilot's ADC from b = 0. The two protocols start at 50, and truly read the same."""
    labels, b, rng = tiles(across=2, slices=2), [50, 400, 800], np.random.default_rng(0)
    scheme = spiral_scheme(12, 800, references=2)
    clean = (labels > 0)[..., None] * decay(scheme.bvals, perfusion=0.2).prod(axis=1) ** (1 / 3)
    settings = dti.BiasSettings(
        direction="orthogonal", b_values="50,400,800", reference_b_values="50,400,800"
    )
    pilot = dti.predict_bias(scan_of(add_noise(clean, 25, rng), scheme), labels, settings)
    scanned = dti.bootstrap_mask(clinical_scan(labels, b, snr=40, perfusion=0.2), labels, QUICK)
    table = dti.confirm_bias(pilot, pilot, scanned).tables["confirmation"]
    assert (table.low < 0).all() and set(table.verdict) == {"as predicted"}
    assert (table.estimate > 3 * table.se).all()  # noise alone would not explain it
