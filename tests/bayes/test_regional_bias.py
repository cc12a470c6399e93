import numpy as np
import pytest

import dti_uncertainty as dti
from dti_uncertainty.core.presets import paper_scheme
from dti_uncertainty.phantoms.body import body_phantom
from dti_uncertainty.phantoms.signal import add_noise, attenuation, cylinder, random_axes, scan_of
from dti_uncertainty.validation.regional_bias import SMOOTHING, simulate_regions, table_without_maps


def true_bias(tensors):
    return -(2 / 3) * tensors[..., 3:].sum(axis=-1) / tensors[..., :3].mean(axis=-1) * 100


@pytest.mark.parametrize("smoothing", [0, SMOOTHING])
def test_intervals_of_25_voxels_cover(smoothing):
    rows = simulate_regions(5, smoothing, 120, seed=1)
    assert 0.92 <= rows.truth.between(rows.low, rows.high).mean() <= 0.98


def test_treating_voxels_as_independent_fails_under_smoothed_noise():
    rng, scheme = np.random.default_rng(1), paper_scheme()
    tensors = cylinder(1.5e-3, 0.3, random_axes(400, rng))
    noisy = add_noise(np.broadcast_to(attenuation(tensors, scheme), (9, 9, 400, 18)), 1 / 25, rng, SMOOTHING)[
        :5, :5
    ]
    voxels = true_bias(dti.fit_tensors(scan_of(noisy, scheme)).maps["tensor"]).reshape(25, -1)
    assert (
        np.mean(abs(voxels.mean(axis=0) - true_bias(tensors)) < 2.064 * voxels.std(axis=0, ddof=1) / 5) < 0.85
    )


def test_the_pilots_noise_floor_is_taken_out_of_2500_voxels():
    rows = simulate_regions(50, 0, 30, seed=1, snr=7)
    assert rows.truth.between(rows.low, rows.high).mean() >= 0.9
    shrinking = [
        np.polyfit(rows.truth, estimate, 1)[0] for estimate in (rows.estimate, rows.estimate + rows.offset)
    ]
    assert shrinking[0] == pytest.approx(1, abs=0.03) and shrinking[1] < 0.9


def test_the_body_phantoms_labels_get_their_true_bias():
    phantom = body_phantom()
    labels = phantom.labels * (np.arange(7) == 3)
    table = dti.predict_bias(phantom.scan, labels).tables["regions"].set_index(["metric", "region"])
    rows = table.loc["systematic_bias"]
    truth = [true_bias(phantom.truth["tensor"][labels == label].mean(axis=0)) for label in rows.index]
    assert (abs(rows.estimate - truth) < 3.5 * rows.se).all()
    assert rows.verdict.tolist() == ["beyond", "within", "within", "within", "beyond"]
    assert table.estimate["mean_abs_bias", 2] > 10  # the kidney's radial fibres cancel only in the mean
    of_tensors = table_without_maps(phantom.scan, 1 * (labels == 5), dti.BiasSettings(fibres="parallel"))
    assert abs(of_tensors.estimate[of_tensors.metric.str.contains("diagonal")].sum()) < 1e-6
