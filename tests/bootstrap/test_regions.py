from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from harness.plain_maps import plain_maps
from small_scans import with_samples
from tensor.plain_fit import measures, noisy_scan

from dti_uncertainty.bootstrap.mask import resample_mask
from dti_uncertainty.bootstrap.methods import RESIDUAL, BootstrapSettings
from dti_uncertainty.bootstrap.regions import Terms, add_blocks
from dti_uncertainty.bootstrap.resampler import Resampler
from dti_uncertainty.bootstrap.table import Rows
from dti_uncertainty.cardiac.heart_metrics import HELIX_ANGLE
from dti_uncertainty.core.blocks import Block, Control
from dti_uncertainty.core.errors import InputError
from dti_uncertainty.lanes import unbundle
from dti_uncertainty.regions.labels import bootstrap_labels
from dti_uncertainty.study.comparison import _subtract, estimates_at
from dti_uncertainty.validation.bootstrap import SIDE, Condition, bootstrap_of_squares

SETTINGS = BootstrapSettings(replicates=100)


@pytest.fixture(scope="module")
def scan():
    scan = noisy_scan((9, 8, 3))
    scan = with_samples(scan, (np.s_[:2, 0, 0], 0))
    return scan


@pytest.fixture(scope="module")
def labels(scan):
    """Scattered labels. Label 5 has no samples, and label 6 one voxel."""
    labels = np.random.default_rng(0).choice(np.int32([0, 1, 2, 70_000]), scan.shape)
    labels[:3, 0, 0] = 5, 1, 6
    return labels


@pytest.fixture(scope="module")
def result(scan, labels):
    return bootstrap_labels(scan, labels, SETTINGS, Control())


def difference(table, replicates, *labels):
    return _subtract(*(estimates_at(table, replicates, {"region": label}) for label in labels))


def between(result, first, second):
    return difference(result.tables["regions"], result.replicates["regions"], first, second).set_index(
        "metric"
    )


def test_a_region_is_the_mean_of_its_voxels_replicate_by_replicate(scan, labels, result):
    resampler, table = Resampler(scan, RESIDUAL, 100, 0), result.tables["regions"]
    assert ",".join(table.columns[:7]) == "region,metric,estimate,se,low,high,voxels"
    for label in (1, 2, 70_000):
        inside = (labels == label) & scan.data.all(axis=-1)
        blocks = [Block.of_voxels(*np.nonzero(inside[:, :, k]), k) for k in range(3)]
        tensors = np.vstack([unbundle(resampler(b, inside[:, :, b.k]).tensors, b.size).T for b in blocks])
        rows = table[table.region == label].set_index("metric")
        # To first order in the noise, each replicate's change is half that between it and its opposite.
        fits = tensors[:, :, :1].astype(float)
        forth, back = (np.array(measures((fits + side * 1e-3 * (tensors - fits)).mT)) for side in (1, -1))
        for name, unit, values, change in zip(
            ("md", "fa"), (1e-3, 1), forth[..., 0], (forth - back) / 2e-3, strict=True
        ):
            row, spread = rows.loc[name], change[:, 1:].mean(axis=0).std(ddof=1)
            expected = unit * np.array(
                [values.mean(), values.std(ddof=1), spread, *np.percentile(values, [25, 50, 75])]
            )
            found = row[["raw", "voxel_sd", "raw_se", "lower_quartile", "median", "upper_quartile"]].to_numpy(
                float
            )
            np.testing.assert_allclose(found, expected, rtol=2e-3)
            assert row.voxels == inside.sum() and row.volume_ml == pytest.approx(
                inside.sum() * np.prod(scan.voxel_size) / 1e3
            )
    np.testing.assert_allclose(
        np.nanstd(result.replicates["regions"], axis=1, ddof=1)[:8], table.se[:8], rtol=1e-3
    )


def test_empty_and_one_voxel_regions(result):
    rows = result.tables["regions"].query("metric == 'md'").set_index("region")
    assert rows.voxels[5] == 0 and rows.loc[5, ["estimate", "se", "low", "high"]].isna().all()
    assert rows.raw_se[6] == pytest.approx(result.maps["md_se"][2, 0, 0], rel=1e-4) and np.isnan(
        rows.voxel_sd[6]
    )


def test_roi_maps_come_with_residual_regions(scan, labels, result):
    roi = bootstrap_labels(scan, labels, replace(SETTINGS, method="roi"), Control())
    pd.testing.assert_frame_equal(roi.tables["regions"], result.tables["regions"])
    assert any("regions use the residual bootstrap" in notice for notice in roi.notices)


def test_more_sums_can_be_tallied(scan, labels):
    def terms(block, tensors):
        return Terms({}, {"xx": unbundle(tensors, block.size)[0, :1]})

    more = SimpleNamespace(fill_maps=lambda block, tensors: None, terms=terms)
    whole = add_blocks(
        {0: tally} for tally in resample_mask(scan, labels, SETTINGS, Control(), more)[1].values()
    )[0]
    assert whole["voxels"] == np.count_nonzero(labels) - 2
    fitted = plain_maps(scan, labels, SETTINGS, Control()).maps["tensor"]
    assert whole["xx"] == pytest.approx(1e3 * np.nansum(fitted[..., 0]), rel=1e-5)


def test_a_difference_changes_sign_and_needs_two_results(result):
    forth, back = between(result, 1, 2), between(result, 2, 1)
    estimates = result.tables["regions"].set_index(["region", "metric"]).estimate
    np.testing.assert_allclose(forth.estimate, estimates[1] - estimates[2])
    np.testing.assert_allclose(forth[["low", "se"]], back[["high", "se"]] * [-1, 1])
    for absent in (5, 99):
        with pytest.raises(InputError, match=f"no result for region {absent}"):
            between(result, 1, absent)


def test_differences_pair_replicates_and_wrap_helix_angles():
    rows, shared = Rows(500), np.random.default_rng(0).normal(size=500)
    for region, angle, gain in ((1, 85, 1.0), (2, -85, 1.1)):
        rows.add({"region": region, "voxels": 1}, HELIX_ANGLE, angle + np.append(0, gain * shared), 20)
    (row,) = difference(*rows.finish(), 1, 2).itertuples()
    assert (row.estimate, row.se) == pytest.approx((-10, 0.1 * shared.std(ddof=1)), rel=1e-3)


@pytest.mark.parametrize("scheme", ["1 + 16", "3 + 30"])
def test_the_same_tissue_at_two_snrs_seldom_differs(scheme):
    pairs = 300
    dim, bright = (
        Condition(scheme, snr, 0.35).acquire((SIDE, SIDE * pairs), 0, 0.55, air=SIDE) for snr in (12, 25)
    )
    result = bootstrap_of_squares(
        replace(dim, data=np.hstack([dim.data, bright.data])), "residual", 0, Control(1)
    )
    rows = pd.concat([between(result, first, first + pairs) for first in range(1, pairs + 1)])
    covers = ((rows.low < 0) & (rows.high > 0)).groupby("metric").mean()
    assert 0.92 <= covers["md"] <= 0.98 and covers["fa"] >= 0.90
    raw, se = (
        result.tables["regions"].query("metric == 'fa'")[["raw", "raw_se"]].to_numpy().T.reshape(2, 2, -1)
    )
    assert np.mean(abs(raw[0] - raw[1]) < 1.96 * np.hypot(*se)) < 0.85
