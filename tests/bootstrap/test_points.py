import numpy as np
import pytest
from small_scans import with_samples
from tensor.plain_fit import REPEATED, noisy_scan

from dti_uncertainty.analyses.points import PointSettings
from dti_uncertainty.bootstrap.methods import METHODS
from dti_uncertainty.bootstrap.normality import lilliefors_p
from dti_uncertainty.bootstrap.points import MAX_POINTS, bootstrap_at_points, point_problems
from dti_uncertainty.core.blocks import Control
from dti_uncertainty.core.directions import DIRECTIONS
from dti_uncertainty.core.errors import InputError
from dti_uncertainty.core.points import Point
from dti_uncertainty.core.presets import scheme_of
from dti_uncertainty.regions.labels import bootstrap_labels
from dti_uncertainty.tensor.foreground import as_labels


@pytest.fixture
def scan():
    """Air where i is 0."""
    scan = noisy_scan((8, 7, 3), REPEATED)
    scan = with_samples(scan, (np.s_[0], noisy_scan((1, 7, 3), REPEATED, snr=1e-3).data[0] * 3e-5))
    return scan


def at_points(scan, points, labels=None, **options):
    return bootstrap_at_points(scan, points, labels, PointSettings(**options), Control())


@pytest.mark.parametrize("method", METHODS)
def test_a_click_agrees_with_the_maps(scan, method):
    points = [Point("edge", 1, 0, 2), Point("between", 3.6, 2.4, 0), Point("again", 4, 2, 0)]
    points += [Point(f"{i} {j}", i, j, 1) for i in range(2, 6) for j in range(5)]
    table = at_points(scan, points, method=method, replicates=8000).tables["points"]
    table = table[table.method == method]
    settings = PointSettings(method=method, replicates=8000)
    maps = bootstrap_labels(scan, as_labels(scan, None), settings, Control()).maps
    for metric, rows in table.groupby("metric"):
        assert rows.name.tolist() == [point.name for point in points]
        for column, suffix in (("estimate", ""), ("se", "_se"), ("low", "_low"), ("high", "_high")):
            np.testing.assert_allclose(
                rows[column], [maps[metric + suffix][p.voxel] for p in points], rtol=1e-4
            )


def test_roi_comes_with_residual_and_with_its_replicates(scan):
    result = at_points(scan, [Point("a", 3.2, 3, 1)])
    table, replicates = result.tables["points"], result.replicates["points"].astype(float)
    assert ",".join(table.columns[:11]) == "name,i,j,k,method,metric,estimate,se,low,high,lilliefors_p"
    assert (table.method + " " + table.metric).tolist() == [
        f"{method} {name}" for method in ("roi", "residual") for name in ("md", "fa", "ad", "rd")
    ]
    assert (table.i == 3.2).all() and replicates.shape == (8, 1000) and not result.notices
    np.testing.assert_allclose(table.se, replicates.std(axis=1, ddof=1), rtol=1e-5)
    np.testing.assert_allclose(table.lilliefors_p, [lilliefors_p(row) for row in replicates], atol=1e-3)


@pytest.mark.parametrize(
    "count", [50, 800]
)  # statsmodels has a table for these, and interpolates coarsely between
def test_lilliefors_p_is_uniform_for_normal_values_and_agrees_with_statsmodels(count):
    from statsmodels.stats.diagnostic import lilliefors

    normal = np.random.default_rng(0).normal(3, 2, (2000, count))
    found = np.array([lilliefors_p(row) for row in normal])
    for level in (0.01, 0.05, 0.2, 0.5, 0.9):
        assert np.mean(found < level) == pytest.approx(level, abs=3 * (level * (1 - level) / 2000) ** 0.5)
    np.testing.assert_allclose(found[:100], [lilliefors(row)[1] for row in normal[:100]], atol=0.025)
    assert np.mean([lilliefors_p(row**2) < 0.05 for row in normal[:100]]) > 0.8


def test_seven_volumes_give_roi_alone():
    scan = noisy_scan(scheme=scheme_of(DIRECTIONS["six"], (0, 800)))
    table = at_points(scan, [Point("a", 3, 3, 1)], np.ones(scan.shape, np.int32)).tables["points"]
    assert set(table.method) == {"roi"} and (table.se > 0).all()


def test_neighbours_come_from_the_mask_or_else_the_foreground(scan):
    labels = np.zeros(scan.shape, np.int32)
    labels[3:5, 3, 1], labels[6, 6, 1] = (1, 2), 1
    points = [
        Point("pair", 3, 3, 1),
        Point("free", 3, 4, 1),
        Point("by air", 1, 3, 1),
        Point("alone", 6, 6, 1),
    ]
    result = at_points(scan, points, labels)
    rows = result.tables["points"].query("method == 'roi' and metric == 'md'")
    assert rows.pool.tolist() == [2, 5, 4, 1]
    assert rows.se.isna().tolist() == [False, False, False, True] and rows.estimate.notna().all()
    assert result.notices == ("Point 'alone' has too few neighbours or samples for the roi bootstrap.",)


def test_a_point_with_no_fit_has_a_notice_and_no_numbers(scan):
    scan = with_samples(scan, (np.s_[3, 3, 1, 4:], 0))
    result = at_points(scan, [Point("a", 3, 3, 1)])
    assert result.tables["points"][["estimate", "se", "low", "high", "lilliefors_p"]].isna().all(axis=None)
    assert len(result.notices) == 2


@pytest.mark.parametrize(
    ("place", "cause"),
    [
        ((-0.6, 3, 1), "outside the 8×7×3 image"),
        ((3, 6.5, 1), "outside"),
        ((3, 3, 3), "outside"),
        ((0, 3, 1), "on background"),
        ((np.nan, 3, 1), "not a number"),
        ((3, 3, np.inf), "not a number"),
    ],
)
def test_a_bad_point_is_refused_by_name(scan, place, cause):
    points = [Point("good", 3, 3, 1), Point("bad", *place)]
    good, bad = point_problems(scan, points, None)
    assert good is None and cause in bad
    with pytest.raises(InputError, match=f"Point 'bad'.*{cause}"):
        at_points(scan, points)


def test_a_mask_admits_a_point_on_background(scan):
    assert point_problems(scan, [Point("a", 0, 3, 1)], np.ones(scan.shape, np.int32)) == [None]


@pytest.mark.parametrize("count", [0, MAX_POINTS + 1])
def test_no_points_or_too_many_are_refused(scan, count):
    with pytest.raises(InputError, match="Give from 1 to"):
        at_points(scan, [Point("a", 3, 3, 1)] * count)
