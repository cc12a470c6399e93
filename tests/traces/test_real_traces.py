"""Real trace scans, from their DICOM folders, against the scanner's maps and against a second run."""

import pytest

import dti_uncertainty as dti

WARMING = [3, 5]  # vials


def measured(folder, mask):
    return dti.bootstrap_mask(dti.load_scan(folder), mask, dti.BootstrapSettings(replicates=200))


def test_the_phantom_reads_as_its_scanner_does_and_repeats(real_data):
    folder = real_data / "adc-phantom"
    runs = [measured(folder / name, folder / "vials.nii.gz") for name in ("run-1", "run-2")]
    for table in (run.tables["regions"] for run in runs):
        assert abs(table.raw / table.scanner_adc - 1).max() < 0.03
        assert ((table.high - table.low) / 2 / table.estimate).median() < 0.04
    change = dti.measure_change(*runs).tables["change"]
    steady = change[~change.region.isin(WARMING)]
    assert ((steady.low < 0) & (steady.high > 0)).mean() >= 0.8
    assert dti.compare(runs[0], 6, 8).verdict[0] == "different"


def test_the_prostate_reads_as_its_scanner_does(real_data):
    found = measured(real_data / "prostate/trace-dicom", real_data / "prostate/gland.nii.gz")
    (gland,) = found.tables["regions"].itertuples()
    assert gland.raw == pytest.approx(gland.scanner_adc, rel=0.05)
    assert 0.005 < (gland.estimate - gland.low) / gland.estimate < 0.1
