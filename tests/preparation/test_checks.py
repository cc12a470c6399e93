"""Denoised scans, clipped samples and a bent decay."""

import shutil
import subprocess
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage

import dti_uncertainty as dti
from dti_uncertainty.core.directions import DIRECTIONS
from dti_uncertainty.core.presets import hemisphere, paper_scheme, scheme_of
from dti_uncertainty.core.scheme import Scheme
from dti_uncertainty.io.images.maps import write_scan
from dti_uncertainty.phantoms import adversities
from dti_uncertainty.phantoms.signal import (
    add_noise,
    attenuation,
    cylinder,
    random_axes,
    scan_of,
    spiral_scheme,
)
from dti_uncertainty.preparation.denoising import _shows_in_air, denoising_evidence, shows_denoising

SHAPE, MD = (28, 28, 5), 1.3e-3
SINGLE, LOW_B = spiral_scheme(30, 800, references=4), scheme_of(DIRECTIONS["six"], (0, 30, 200, 500, 800))
QUICK = dti.BootstrapSettings(replicates=50)


def tissue(scheme=SINGLE):
    """Fibres that turn smoothly, in tissue whose brightness varies."""
    rng = np.random.default_rng(0)
    axes = ndimage.gaussian_filter(rng.normal(size=(*SHAPE, 3)), (4, 4, 2, 0), mode="wrap")
    brightness = 1 + ndimage.gaussian_filter(rng.normal(size=(*SHAPE, 1)), (1, 1, 0, 0)).clip(-0.5, 0.5)
    return brightness * attenuation(
        cylinder(MD, 0.4, axes / np.linalg.norm(axes, axis=-1, keepdims=True)), scheme
    )


def imaged(signal, scheme=SINGLE, snr=20, imaging=add_noise):
    return scan_of(imaging(signal, 1 / snr, np.random.default_rng(1)), scheme)


def perfused(scheme):
    return 0.85 * tissue(scheme) + 0.15 * np.exp(-0.03 * scheme.bvals)


def moving():
    signal, rng = tissue(), np.random.default_rng(2)
    for k, n in np.ndindex(signal.shape[2:]):
        signal[:, :, k, n] = ndimage.shift(
            signal[:, :, k, n], 1.5 * rng.normal(size=2), order=1, mode="nearest"
        )
    return signal


def codes(analysis):
    return {notice.code for notice in analysis.notices}


RAW = {
    "plain": lambda: imaged(tissue()),
    "smoothed noise": lambda: imaged(tissue(), imaging=lambda *given: add_noise(*given, smoothing=1.0)),
    "motion": lambda: imaged(moving(), snr=100),
    "perfusion": lambda: imaged(perfused(LOW_B), LOW_B, 100),
    "18 volumes": lambda: imaged(tissue(paper_scheme()), paper_scheme()),
    "12 volumes": lambda: imaged(tissue(few := spiral_scheme(11, 800)), few),
    "heart sample": lambda: dti.load_scan(dti.sample_folder("heart") / "dwi.nii.gz"),
    "body sample": lambda: dti.load_scan(dti.sample_folder("body") / "dwi.nii.gz"),
}


@pytest.mark.parametrize("name", RAW)
def test_no_raw_scan_is_taken_for_denoised(name):
    assert shows_denoising(RAW[name]()) is False


def test_a_denoised_scan_is_refused_unless_that_is_overruled(tmp_path, command):
    path = write_scan(tmp_path, scan := imaged(tissue(), imaging=adversities.denoised))
    assert "from before denoising" in command("bootstrap", path, "--out", tmp_path / "refused", status=1)
    for analyse in (
        dti.predict_bias,
        lambda scan: dti.plan_scans(scan, np.ones(SHAPE)),
        lambda scan: dti.bootstrap_points(scan, [dti.Point("a", 9, 9, 2)]),
    ):
        with pytest.raises(dti.InputError, match="denoised"):
            analyse(scan)
    assert "denoised" in codes(dti.fit_tensors(scan))
    printed = command("bootstrap", path, "--replicates", 50, "--allow-denoised", "--out", tmp_path / "out")
    assert printed.startswith("Warning: This scan was denoised") and "overruled" in (
        tmp_path / "out/report.html"
    ).read_text("utf-8")


def test_a_header_that_names_denoising_is_believed():
    assert "MP-PCA" in denoising_evidence(replace(imaged(tissue()), denoising="MP-PCA"))


def test_the_real_scans_are_raw(real_data):
    for path in ("leg-muscle/dwi.nii.gz", "siemens-dicom/dicom"):
        assert shows_denoising(dti.load_scan(real_data / path)) is False


@pytest.mark.skipif(not shutil.which("dwidenoise"), reason="MRtrix3 is not installed")
def test_the_real_legs_after_dwidenoise_are_caught(real_data, tmp_path):
    scan = dti.load_scan(real_data / "leg-muscle/dwi.nii.gz")
    nib.save(nib.Nifti1Image(scan.data[28:132, 44:100, 8:15], np.eye(4)), tmp_path / "raw.nii")
    subprocess.run(["dwidenoise", "-quiet", "raw.nii", "denoised.nii"], cwd=tmp_path, check=True)
    assert shows_denoising(scan_of(nib.load(tmp_path / "denoised.nii").get_fdata(), scan.schemes[0]))


def test_clipped_samples_are_left_out_and_counted_where_they_are_analysed():
    whole = (3500 * imaged(tissue(LOW_B), LOW_B, 80).data).round()
    mask, scan = np.indices(SHAPE)[0] < 14, scan_of(np.minimum(whole, 3000), LOW_B)
    fit = dti.fit_tensors(scan, mask)
    assert fit.notices[0].startswith(f"{np.count_nonzero(whole[mask] >= 3000):,} samples in ")
    assert fit.tables["regions"].estimate[0] == pytest.approx(MD, rel=0.01)
    # The control: with a trace of noise on top, the ceiling goes unseen.
    unseen = scan_of(scan.data + np.random.default_rng(0).normal(0, 0.1, whole.shape), LOW_B)
    assert dti.fit_tensors(unseen, mask).tables["regions"].estimate[0] < 0.9 * MD


@pytest.mark.parametrize("snr", [30, 1e9], ids=["coarse whole numbers", "no noise"])
def test_a_flat_scan_is_not_taken_for_clipped(snr):
    signal = np.broadcast_to(attenuation(cylinder(MD, 0.4, np.eye(3)[0]), SINGLE), (*SHAPE, len(SINGLE)))
    data = 30 * imaged(signal, snr=snr).data
    assert "clipped" not in codes(dti.fit_tensors(scan_of(data.round() if snr < 100 else data, SINGLE)))


def test_a_bent_decay_is_named_with_both_values_and_the_way_out():
    scan = imaged(perfused(LOW_B), LOW_B, 60)
    (notice,) = (one for one in dti.fit_tensors(scan).notices if one.code == "bent-decay")
    assert notice.rank is dti.Rank.NOTE and "1.30 from 200 to 800" in notice and "--b-min 180" in notice
    upper = dti.fit_tensors(scan, settings=dti.FitSettings(b_min=180))
    assert "bent-decay" not in codes(upper) and upper.tables["regions"].estimate[0] == pytest.approx(
        MD, rel=0.01
    )
    assert "bent-decay" in codes(dti.bootstrap_points(scan, [dti.Point("a", 9, 9, 2)]))
    assert "bent-decay" not in codes(dti.fit_tensors(imaged(tissue(LOW_B), LOW_B, 15)))


def test_notices_count_only_the_voxels_that_are_analysed():
    data, mask = imaged(tissue()).data.copy(), np.indices(SHAPE)[0] < 14
    data[14:] = data[0, 0, 0, 9] = 0
    notices = dti.bootstrap_mask(scan_of(data, SINGLE), mask, QUICK).notices
    assert [notice for notice in notices if notice.code == "missing-samples"] == [
        "Samples that are zero, negative or not finite were left out in 1 voxel."
    ]


@pytest.mark.parametrize("signal", [tissue(LOW_B), perfused(LOW_B)], ids=["straight", "bent"])
@pytest.mark.parametrize("uniform", [True, False])
def test_a_rounded_phantom_with_no_noise_is_neither_clipped_nor_denoised(signal, uniform):
    flat = signal / signal[..., :1]
    data = (1000 * np.broadcast_to(flat[:1, :1, :1] if uniform else flat, flat.shape)).round()
    fit = dti.fit_tensors(scan_of(data, LOW_B))
    assert not codes(fit) & {"clipped", "denoised"} and np.isfinite(fit.tables["regions"].estimate).all()


def test_a_fit_says_when_its_correction_rests_on_a_guess_or_is_impossible():
    assert "floor-assumed" in codes(dti.fit_tensors(imaged(tissue(), snr=10), np.ones(SHAPE)))
    assert "noise-unknown" in codes(dti.fit_tensors(imaged(tissue(seven := spiral_scheme(6, 800)), seven)))


def white_matter(jitter=0, is_gaussian=False):
    """Three shells of sticks and the space around them. Along the fibres, the highest is all noise."""
    scheme, rng = scheme_of(hemisphere(20), (0, 1000, 2000, 3000)), np.random.default_rng(0)
    b = scheme.bvals + jitter * rng.uniform(-1, 1, len(scheme)) * (scheme.bvals > 0)
    along = (random_axes(512, rng).reshape(16, 16, 2, 3) @ scheme.bvecs.T) ** 2
    parts = np.exp(-1.7e-3 * b * along), np.exp(-0.85e-3 * b * (1 + along))
    signal = np.sqrt(parts[0] * parts[1]) if is_gaussian else (parts[0] + parts[1]) / 2
    return imaged(np.pad(signal, ((8, 8), (0, 0), (0, 0), (0, 0))), Scheme(b, scheme.bvecs))


def test_kurtosis_is_named_although_some_directions_are_dark():
    assert "bent-decay" in codes(dti.fit_tensors(white_matter()))
    assert "bent-decay" not in codes(dti.fit_tensors(white_matter(is_gaussian=True)))


@pytest.mark.parametrize(("fitted", "volumes"), [({"b_max": 1000}, 21), ({"b_min": 2000}, 40)])
def test_a_range_of_b_takes_whole_shells(fitted, volumes):
    assert (
        dti.fit_tensors(white_matter(10), settings=dti.FitSettings(**fitted)).acquisition["volumes"]
        == volumes
    )


def test_denoising_shows_in_the_air_after_a_realignment():
    """Each voxel keeps its projection on the first components of its square, which are not centred."""
    raw, rng = imaged(np.pad(tissue(), ((14, 14), (0, 0), (0, 0), (0, 0)))).data, np.random.default_rng(3)
    cleaned = np.empty_like(raw)
    for i, j in np.ndindex(14, 7):
        square = np.s_[4 * i : 4 * i + 4, 4 * j : 4 * j + 4]
        left, sizes, right = np.linalg.svd(raw[square].reshape(80, -1), full_matrices=False)
        cleaned[square] = (left * np.where(sizes > 0.8, sizes, 0.2 * sizes) @ right).reshape(
            raw[square].shape
        )
    shifts = rng.uniform(-0.5, 0.5, (len(SINGLE), 3))
    for images, is_denoised in ((cleaned, True), (raw, False)):
        moved = [ndimage.shift(images[..., n], shift, mode="mirror") for n, shift in enumerate(shifts)]
        assert _shows_in_air(scan_of(np.stack(moved, -1), SINGLE)) == is_denoised
