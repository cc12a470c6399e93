"""What each label's rows hold, and what they must not depend on."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from noise_controls import floor_of
from scipy.spatial.transform import Rotation
from small_scans import mirrored, uniform_scan, with_samples

import dti_uncertainty as dti
from dti_uncertainty.bootstrap import mask as resampling
from dti_uncertainty.phantoms import adversities
from dti_uncertainty.phantoms.signal import add_noise, scan_of, spiral_scheme

SETTINGS = dti.BootstrapSettings(replicates=200)


@pytest.fixture(scope="module")
def scan():
    return uniform_scan((20, 16, 3), snr=12)


@pytest.fixture(scope="module")
def labels():
    labels = np.zeros((20, 16, 3), np.int32)
    labels[1:9, 2:14], labels[11:19, 2:14, :2] = 1, 4
    return labels


def regions_of(scan, labels, control=None):
    return dti.bootstrap_mask(scan, labels, SETTINGS, control=control).tables["regions"]


def reordered(scan):
    order = np.random.default_rng(0).permutation(scan.data.shape[3])
    return replace(
        scan,
        data=np.asfortranarray(scan.data[..., order]),
        bvals=scan.bvals[:, order],
        bvecs=scan.bvecs[:, order],
    )


CHANGES = {
    "rotation": lambda scan: replace(
        scan, bvecs=scan.bvecs @ Rotation.from_rotvec([0.4, -1.1, 0.7]).as_matrix()
    ),
    "signal scale": lambda scan: replace(scan, data=scan.data * np.float32(3e-7)),
    "volume order": reordered,
}


@pytest.mark.parametrize("change", CHANGES)
def test_values_do_not_depend_on(change, scan, labels):
    expected, found = regions_of(scan, labels), regions_of(CHANGES[change](scan), labels)
    assert (abs(found.estimate - expected.estimate) < 0.5 * expected.se).all()
    np.testing.assert_allclose(found.se, expected.se, rtol=0.2)
    assert (abs(expected.noise_bias) > 2 * expected.se)[
        expected.metric == "fa"
    ].all()  # there was something to correct


def test_values_do_not_depend_on_storage_order_threads_or_other_labels(scan, labels):
    expected = regions_of(scan, labels, dti.Control(threads=1))
    pd.testing.assert_frame_equal(
        regions_of(scan, labels, dti.Control(threads=2)), expected, check_exact=True
    )
    pd.testing.assert_frame_equal(
        regions_of(scan, labels == 1), expected[expected.region == 1], rtol=1e-4, atol=0
    )
    assert (
        abs(regions_of(mirrored(scan, 0), labels[::-1]).estimate - expected.estimate) < 0.5 * expected.se
    ).all()


def test_the_fit_gives_the_same_values_without_intervals(scan, labels):
    fit, errors = dti.fit_tensors(scan, labels), regions_of(scan, labels)
    shared = ["region", "metric", "estimate", "voxels", "contour", "median", "volume_ml"]
    pd.testing.assert_frame_equal(fit.tables["regions"][shared], errors[shared])
    assert fit.tables["regions"].low.isna().all()
    for row in fit.tables["histograms"].query("region == 4 and metric == 'md'")[1:-1].itertuples():
        md = fit.maps["md"][labels == 4]
        assert row.voxels == np.count_nonzero((row.low <= md) & (md < row.high))
    assert fit.tables["histograms"].groupby(["region", "metric"]).voxels.sum().unique().tolist() == [288, 192]


def test_the_contour_column_is_the_change_without_the_edge(labels):
    scan = uniform_scan(labels.shape, snr=300)
    fluid = 100 * np.exp(-3e-3 * scan.bvals[0])
    fit = dti.fit_tensors(with_samples(scan, (np.s_[1, 2:14], fluid)), labels)  # along one edge of label 1
    md = fit.tables["regions"].query("metric == 'md'").set_index("region")
    assert md.contour[1] == pytest.approx(-1.5e-3 / 8, rel=0.03) and abs(md.contour[4]) < 3e-6


@pytest.mark.parametrize("method", ["residual", "roi"])
def test_a_stroke_resamples_only_what_it_touched(method, scan, labels, monkeypatch):
    settings, control = replace(SETTINGS, method=method), dti.Control(memory={})
    dti.bootstrap_mask(scan, labels, settings, control=control)
    painted = labels.copy()
    painted[9:11, 4:8, 1], painted[1, 2:6, 1] = 1, 0
    fresh, sizes, error_bars = dti.bootstrap_mask(scan, painted, settings), [], resampling.error_bars
    monkeypatch.setattr(
        resampling,
        "error_bars",
        lambda *given, **more: sizes.append(given[1].shape[1]) or error_bars(*given, **more),
    )
    followed = dti.bootstrap_mask(scan, painted, settings, control=control)
    assert sum(sizes) == np.count_nonzero(painted[:, :, 1] == 1 if method == "residual" else painted[:, :, 1])
    for name, values in fresh.maps.items():
        np.testing.assert_array_equal(followed.maps[name], values, name)
    pd.testing.assert_frame_equal(followed.tables["regions"], fresh.tables["regions"], rtol=1e-3, atol=0)


@pytest.mark.parametrize(
    ("imaging", "height"),
    [(add_noise, 1), (adversities.smoothed, 1), (adversities.coils_in_squares, 7), (adversities.averaged, 4)],
)
def test_the_floor_is_measured_in_the_air(imaging, height):
    scheme, signal = spiral_scheme(20, 800, references=2), np.zeros((32, 32, 3, 22), np.float32)
    signal[8:24, 8:24] = np.exp(-1e-3 * scheme.bvals)
    images = imaging(signal, 0.05, np.random.default_rng(0))
    floor = floor_of(scan_of(images, scheme))
    assert floor.is_measured and abs(floor.height - height) <= floor.doubt <= 0.35 * floor.height
    # Fat does not decay either, but with the air set to zero there is nothing to measure.
    images = imaging(signal + np.float32(0.15), 0.05, np.random.default_rng(0))
    images[:4] = images[-4:] = images[:, :4] = images[:, -4:] = 0
    assert not floor_of(scan_of(images, scheme)).is_measured
