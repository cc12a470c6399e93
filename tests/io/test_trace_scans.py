"""Scans with an ADC but no tensor, and whole-body stations."""

import json
from dataclasses import replace

import numpy as np
import pytest
from dicom_series import TRACE_ADC, write_trace_series
from scan_files import AFFINE, BVALS, DIRECTIONS, TENSOR, noticed, refused, save, shifted, signals, write_fsl

import dti_uncertainty as dti
from dti_uncertainty.core.errors import SeveralSeriesError
from dti_uncertainty.io.scans.load import load_scan

B = np.array([50.0, 400, 800])
NONE = np.zeros((3, 3))


def adc(scan, k=0):
    return -np.polyfit(scan.schemes[k].bvals, np.log(scan.frames(k).mean(axis=(1, 2))), 1)[0]


def write_derived(folder, first, unit=1e-6):
    write_trace_series(folder, first, [800], kind="ADC", value=TRACE_ADC / unit)
    write_trace_series(folder, first + first // 4, [1400], kind="CALC_BVALUE", value=5)


@pytest.mark.parametrize("numbers", [[3], [1, 2, 3], [3001, 3002, 3003]], ids=["one", "each b", "XA"])
def test_trace_dicom_with_the_scanners_map(tmp_path, numbers):
    for number, bvals in zip(numbers, np.split(B, len(numbers)), strict=True):
        write_trace_series(tmp_path, number, bvals)
    write_derived(tmp_path, 4001 if numbers[0] > 1000 else 4, unit=1e-5 if len(numbers) == 1 else 1e-6)
    scan = load_scan(tmp_path)
    assert (
        scan.bvals[0].tolist() == B.tolist() and not scan.bvecs.any() and noticed(scan, "calculated-left-out")
    )
    assert adc(scan) == pytest.approx(TRACE_ADC, rel=0.002)
    assert scan.scanner_adc.shape == scan.shape and np.allclose(scan.scanner_adc, TRACE_ADC)


def test_each_of_two_scans_gets_its_own_map_and_description(tmp_path):
    for first, value in ((1, 1000), (5, 1200)):
        for n, b in enumerate(B):
            write_trace_series(tmp_path, first + n, [b])
        write_trace_series(tmp_path, first + 3, [800], kind="ADC", value=value)
    with pytest.raises(SeveralSeriesError) as question:
        load_scan(tmp_path)
    assert question.value.choices == ("1,2,3", "5,6,7")
    assert question.value.descriptions[0] == "b = 50, 400 and 800, trace, 16×16×3"
    assert np.allclose(load_scan(tmp_path, series="1,2,3").scanner_adc, 1e-3)
    assert np.allclose(load_scan(tmp_path, series="5,6,7").scanner_adc, 1.2e-3)


def as_ge(image):
    b = int(image[0x0019100C].value)
    image.remove_private_tags()
    image.Manufacturer, image.ImageType, image.SequenceName = (
        "GE MEDICAL SYSTEMS",
        ["ORIGINAL", "PRIMARY", "OTHER"],
        "",
    )
    image.private_block(0x0043, "GEMS_PARM_01", create=True).add_new(0x39, "IS", [10**9 + b, 8, 0, 0])


@pytest.mark.parametrize("edit", [as_ge, lambda image: image.remove_private_tags()], ids=["GE", "anonymised"])
def test_b_values_that_dcm2niix_loses(tmp_path, edit):
    assert adc(load_scan(write_trace_series(tmp_path, 3, B, edit=edit))) == pytest.approx(
        TRACE_ADC, rel=0.002
    )


def test_a_scan_that_gives_no_adc_has_its_cause_named(tmp_path):
    write_derived(tmp_path / "maps", 4)
    with refused("only a map"):
        load_scan(tmp_path / "maps")
    with refused("b-value"):
        load_scan(write_trace_series(tmp_path / "one", 3, [800]))
    with refused("no b-values"):
        load_scan(save(tmp_path / "adc.nii", signals()[..., 0]))


@pytest.mark.parametrize("has_bvec", [True, False])
def test_trace_nifti(tmp_path, has_bvec):
    path = write_fsl(tmp_path, bvals=B, directions=NONE)
    if not has_bvec:
        (tmp_path / "dwi.bvec").unlink()
    save(tmp_path / "dwi_ADC.nii", np.full((5, 4, 3), 1.3, np.float32))
    scan = load_scan(tmp_path)
    assert (
        adc(scan) == pytest.approx(TENSOR.trace() / 3, rel=1e-4)
        and noticed(scan, "no-directions") != has_bvec
    )
    assert np.allclose(scan.scanner_adc, 1.3e-3) and load_scan(path).scanner_adc is None


def test_three_directions_come_before_the_trace_that_was_made_of_them(tmp_path):
    write_fsl(tmp_path, "axes", BVALS[:4], np.vstack([np.zeros(3), np.eye(3)]))
    write_fsl(tmp_path, "trace", BVALS[:2], NONE[:2])
    scan = load_scan(tmp_path)
    assert scan.schemes[0].direction_count == 3 and list(scan.folder_scans) == ["axes.nii.gz"]


def test_a_trace_scan_beside_a_tensor_scan_is_offered(tmp_path):
    write_fsl(tmp_path, "dti", BVALS, DIRECTIONS)
    write_fsl(tmp_path, "trace", B, NONE)
    (tmp_path / "trace.json").write_text(json.dumps({"EchoTime": 0.07}))
    scan = load_scan(tmp_path)
    assert len(scan.folder_scans) == 2 and "b = 50, 400 and 800, trace" in scan.notices[0]
    assert load_scan(tmp_path, series="trace").bvals[0].tolist() == B.tolist()


def write_stations(folder, starts, gains=(1, 1.4, 0.8)):
    """Six slices each. The ADC rises with the true height, so that each slice tells where it is from."""
    for number, (start, gain) in enumerate(zip(starts, gains, strict=False)):
        decay = np.exp(-B * 1e-5 * (100 + start + np.arange(6))[:, None])
        data = np.broadcast_to(1000 * gain * decay, (5, 4, 6, 3)).astype(np.float32)
        write_fsl(folder, f"s{number}", B, NONE, data, shifted((0, 0, start)))
    return folder


@pytest.mark.parametrize("starts", [(0, 4, 8), (0, 4.5, 9), (8.7, 4.2, 0), (0, 6)])
def test_stations_keep_their_spacing_and_true_positions(tmp_path, starts):
    scan = load_scan(write_stations(tmp_path, starts))
    assert (
        np.allclose(scan.affine, AFFINE, atol=1e-4) and scan.data.shape[3] == 3 and noticed(scan, "stations")
    )
    offsets = np.zeros(scan.shape[2]) if scan.slice_offsets is None else scan.slice_offsets
    heights = [adc(scan, k) / 1e-5 - 100 for k in range(scan.shape[2])]
    assert np.allclose(heights, np.arange(scan.shape[2]) + offsets, atol=0.01) and abs(offsets).max() <= 0.5
    assert heights[-1] == pytest.approx(max(starts) + 5, abs=0.01)
    assert (np.ptp(scan.data[..., 0]) < 20) == (len(starts) == 3)  # only an overlap shows the gain


def test_an_analysis_that_was_saved_with_the_stations_interleaved_opens_on_todays_slices(tmp_path):
    (tmp_path / "scan").mkdir()
    scan = load_scan(write_stations(tmp_path / "scan", (0, 4.5)))
    assert scan.shape[2] == 11
    # As it was once read: all 12 slices, at their mean spacing.
    tables = {name: getattr(scan, name)[[0] * 12] for name in ("bvals", "bvecs", "usable")}
    earlier = replace(
        scan,
        data=scan.data[:, :, [0, *range(11)]],
        affine=scan.affine * (1, 1, 9.5 / 11, 1),
        slice_offsets=None,
        **tables,
    )
    labels = np.broadcast_to(np.arange(12) == 8, earlier.shape)  # 6.9 of today's slices up
    saved = dti.save_analysis(dti.fit_tensors(earlier, labels), tmp_path / "out", figures=["svg"])
    for analysis in (dti.open_analysis(saved), dti.rerun(saved)):
        assert noticed(analysis, "other-slices")
        for marked in (analysis.marks.labels > 0, np.isfinite(analysis.maps["adc"])):
            assert marked.shape == scan.shape and np.flatnonzero(marked.any(axis=(0, 1))).tolist() == [7]


def test_stations_with_a_gap_are_joined_on_request(tmp_path):
    with pytest.raises(SeveralSeriesError):
        load_scan(write_stations(tmp_path, (0, 8)))
    scan = load_scan(tmp_path, series="all")
    assert scan.data.any(axis=(0, 1, 3)).tolist() == [True] * 6 + [False] * 2 + [True] * 6


def test_interleaved_stacks_are_no_stations(tmp_path):
    scan = load_scan(write_stations(tmp_path, (0, 0.5), (1, 1)), series="all")
    assert scan.shape[2] == 12 and scan.voxel_size[2] == pytest.approx(4)
