from dataclasses import replace

import emcee
import numpy as np
import pytest
from scipy import stats
from scipy.spatial.transform import Rotation
from small_scans import MUSCLE, mirrored, uniform_scan, with_samples

import dti_uncertainty as dti
from dti_uncertainty.core.presets import scheme_of
from dti_uncertainty.io.images.maps import write_scan
from dti_uncertainty.phantoms.signal import spiral_scheme
from dti_uncertainty.protocols.protocol import protocols_of, systematic_bias
from dti_uncertainty.protocols.settings import PAPER
from dti_uncertainty.protocols.voxels import maps
from dti_uncertainty.report.methods import describe_methods

MATRIX = [[0, 3, 4], [3, 1, 5], [4, 5, 2]]
TRUE_BIAS = -(2 / 3) * MUSCLE[3:].sum() / MUSCLE[:3].mean() * 100


def bias_of(affine=None, **settings):
    return systematic_bias(
        MUSCLE, *protocols_of(replace(PAPER, **settings), np.eye(4) if affine is None else affine, {})
    )


def test_the_default_protocols_give_the_papers_formula():
    assert bias_of() == pytest.approx(TRUE_BIAS)
    assert bias_of(reference="tetrahedral", b_values="0, 800") == pytest.approx(TRUE_BIAS)
    assert bias_of(direction="six") == pytest.approx(0, abs=1e-9)
    assert sum(bias_of(direction=f"diagonal-{n}") for n in range(1, 5)) == pytest.approx(0, abs=1e-9)


def test_a_direction_is_read_in_its_named_frame():
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_rotvec([0.3, -0.5, 0.2]).as_matrix() * [2, 3, -5]
    in_scanner = affine[:3, :3] / [2, 3, 5] @ [1, 2, 3]
    assert bias_of(direction="(1, 2, 3)", frame="lps") == pytest.approx(bias_of(direction="-1 −2 3"))
    assert bias_of(affine, direction="1;2;3", frame="image") == pytest.approx(
        bias_of(direction=",".join(map(str, in_scanner)))
    )
    assert bias_of(direction="1,2,3", frame="lps") != pytest.approx(bias_of(direction="1,2,3"))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"direction": "0,0,0"}, "not a direction"),
        ({"direction": "0,5;0,5;1"}, "not a direction"),
        ({"direction": ""}, "not a direction"),
        ({"direction": "diagonal"}, "no preset, direction or file"),
        ({"b_values": "900"}, "one b-value"),
        ({"b_values": "0.05,0.9"}, "s/mm²"),
        ({"averages": "1,2"}, "2 averages, '1,2', for 3 b-values"),
        ({"averages": "1,0,2"}, "whole numbers from 1 to 64"),
        ({"reference_averages": 2.5}, "whole numbers from 1 to 64"),
        ({"averages": "many"}, "not a number of averages"),
        ({"b_min": 700}, "Widen the range"),
    ],
)
def test_protocols_that_are_refused(settings, cause):
    with pytest.raises(dti.InputError, match=cause):
        dti.predict_bias(uniform_scan(), settings=dti.BiasSettings(**settings))


@pytest.mark.parametrize(
    "settings",
    [{"averages": "1,2,4"}, {"averages": [1, 2, 4]}, {"averages": "4 1 2", "b_values": "900,50,600"}],
)
def test_averages_follow_their_b_values(settings):
    candidate = protocols_of(replace(PAPER, **settings), np.eye(4), {})[1]
    assert dict(zip(candidate.scheme.bvals, candidate.averages, strict=True)) == {50: 1, 600: 2, 900: 4}


def scanner_adc(draws, directions, b_values, averages, snr, rng):
    """Steps 2 and 3 as the paper words them, for one voxel's draws."""
    tensors = np.stack([draws[name].ravel() for name in ("xx", "yy", "zz", "xy", "xz", "yz")], -1)[:, MATRIX]
    units = np.array(directions) / np.linalg.norm(directions, axis=1, keepdims=True)
    clean = np.exp(-np.einsum("b,gi,nij,gj->bgn", b_values, units, tensors, units)) * draws["s0"].ravel()
    sigma = draws["sigma"].ravel() / snr
    images = [
        stats.rice.rvs(shell / sigma, scale=sigma, size=(count, *shell.shape), random_state=rng).mean(axis=0)
        for shell, count in zip(clean, np.resize(averages, len(clean)), strict=True)
    ]
    return -np.polyfit(b_values, np.log(stats.gmean(images, axis=1)), 1)[0]


def test_the_bias_with_noise_matches_a_plain_simulation():
    settings = dti.BiasSettings(draws=16_000, averages="2,5", snr=0.5, b_values="100,1000", reference_snr=1.5)
    draws, rng = dti.inspect_voxel(uniform_scan(snr=20), (1, 1, 0), settings).draws, np.random.default_rng(0)

    def simulated(averages):
        reference = scanner_adc(draws, np.eye(3), [50, 600, 900], 1, 1.5, rng)
        return (
            100
            * (reference - scanner_adc(draws, [[1, 1, 1]], [100, 1000], averages, 0.5, rng))
            / draws["md"].ravel()
        )

    assert stats.ks_2samp(draws["bias"].ravel(), simulated([2, 5])).statistic < 0.02
    assert stats.ks_2samp(draws["bias"].ravel(), simulated([5, 2])).statistic > 0.05
    formula = -(2 / 3) * (draws["xy"] + draws["xz"] + draws["yz"]) / draws["md"] * 100
    assert np.allclose(draws["systematic_bias"], formula, atol=1e-2)


@pytest.fixture(scope="module")
def analysis():
    return dti.predict_bias(uniform_scan(), control=dti.Control(threads=2))


def test_the_maps_summarise_each_voxels_draws(analysis):
    voxel = dti.inspect_voxel(analysis, (3, 1, 1))
    found = {name: values[3, 1, 1] for name, values in analysis.maps.items()}
    for name in ("bias", "systematic_bias"):
        expected = np.percentile(voxel.draws[name], [50, 2.5, 97.5])
        assert [found[name], found[f"{name}_low"], found[f"{name}_high"]] == pytest.approx(expected, abs=0.3)
    assert found["systematic_bias_sd"] == pytest.approx(voxel.draws["systematic_bias"].std(), rel=1e-3)
    assert found["p_exceeds"] == pytest.approx(np.mean(abs(voxel.draws["systematic_bias"]) > 5))
    assert (found["ess"], found["rhat"]) == pytest.approx((voxel.ess, voxel.rhat))


@pytest.mark.parametrize("stock", [False, True])
def test_a_voxel_is_an_emcee_backend(analysis, stock):
    voxel = dti.inspect_voxel(analysis, (0, 0, 0), stock=stock)
    chain, times = voxel.get_chain(), voxel.get_autocorr_time()
    assert isinstance(voxel, emcee.backends.Backend)
    md = np.exp(chain[:25, :, voxel.parameter_names.index("log_md")]) * 1e-3
    assert md == pytest.approx(voxel.draws["md"], rel=1e-4)
    assert 4000 / times.max() == pytest.approx(voxel.ess, rel=0.4)
    assert np.isfinite(voxel.get_log_prob()).all()
    assert 0.15 < voxel.acceptance_fraction.mean() < 0.9


def test_stock_and_compiled_maps_agree_within_monte_carlo_error(analysis):
    mask, told = np.zeros(analysis.scan.shape, bool), []
    mask[:4, :2, 0] = True
    settings, control = dti.BiasSettings(sampler="stock"), dti.Control(announce=told.append)
    stock = dti.predict_bias(analysis.scan, mask, settings, control=control)
    ours, theirs = ({name: values[mask] for name, values in one.maps.items()} for one in (analysis, stock))
    error = 1.25 * ours["systematic_bias_sd"] * np.sqrt(1 / ours["ess"] + 1 / theirs["ess"])  # of two medians
    assert 0 < np.sqrt(np.mean(((ours["systematic_bias"] - theirs["systematic_bias"]) / error) ** 2)) < 1.6
    assert np.std(np.roll(ours["systematic_bias"], 1) - theirs["systematic_bias"]) > 5 * error.mean()
    assert np.mean(ours["systematic_bias_sd"] / theirs["systematic_bias_sd"]) == pytest.approx(1, abs=0.03)
    assert len(told) == 1 and "for 8 voxels" in told[0]
    assert "DEMove" in describe_methods(stock)[0] and "DEMove" not in describe_methods(analysis)[0]


def test_one_thread_gives_the_same_numbers_as_two(analysis):
    single = dti.predict_bias(uniform_scan(), control=dti.Control(threads=1))
    assert all(np.array_equal(single.maps[name], values) for name, values in analysis.maps.items())
    assert single.tables["regions"].equals(analysis.tables["regions"])
    assert not np.array_equal(
        dti.predict_bias(uniform_scan(), settings=dti.BiasSettings(seed=1)).maps["bias"], single.maps["bias"]
    )


def assert_same_bias(analysis, other, undo=lambda values: values):
    change = (undo(other.maps["systematic_bias"]) - analysis.maps["systematic_bias"]) / analysis.maps[
        "systematic_bias_sd"
    ]
    assert abs(change).max() < 0.2 and abs(change.mean()) < 0.03
    assert other.tables["regions"].estimate[0] == pytest.approx(
        analysis.tables["regions"].estimate[0], abs=0.05
    )


def test_rotating_scan_and_direction_together_changes_nothing(analysis):
    turn, scan = Rotation.from_rotvec([0.9, -0.4, 0.7]), analysis.scan
    turned = replace(scan, bvecs=scan.bvecs @ turn.as_matrix().T)
    direction = ",".join(map(str, turn.apply([1, 1, 1])))
    assert_same_bias(analysis, dti.predict_bias(turned, settings=dti.BiasSettings(direction=direction)))
    with pytest.raises(AssertionError):
        assert_same_bias(analysis, dti.predict_bias(turned))


def test_mirrored_storage_changes_nothing(analysis, tmp_path):
    stored = dti.load_scan(write_scan(tmp_path, mirrored(analysis.scan, 0)))
    assert_same_bias(analysis, dti.predict_bias(stored), lambda values: values[::-1])


@pytest.mark.parametrize("scale", [1e-9, 1e7])
def test_the_signals_scale_changes_nothing(analysis, scale):
    assert_same_bias(analysis, dti.predict_bias(replace(analysis.scan, data=analysis.scan.data * scale)))


def test_the_order_of_volumes_changes_nothing(analysis):
    scan, order = analysis.scan, np.random.default_rng(0).permutation(18)
    shuffled = replace(
        scan,
        data=np.asfortranarray(scan.data[..., order]),
        bvals=scan.bvals[:, order],
        bvecs=scan.bvecs[:, order],
    )
    assert_same_bias(analysis, dti.predict_bias(shuffled))


def test_each_slice_uses_its_own_b_values():
    scan = uniform_scan(snr=200)
    corrected = replace(scan, bvals=scan.bvals * [[1], [1.25]])
    mds = [np.median(dti.inspect_voxel(corrected, (0, 0, k)).draws["md"]) for k in (0, 1)]
    assert mds == pytest.approx([1.5e-3, 1.2e-3], rel=0.02)


def test_low_b_values_can_be_left_out():
    scan = uniform_scan(snr=100, scheme=scheme_of(spiral_scheme(12, 1).bvecs[1:], (0, 200, 600, 900)))
    scan = with_samples(scan, (np.s_[..., 0], 1.5 * scan.data[..., 0]))  # perfusion
    found = [dti.predict_bias(scan, settings=dti.BiasSettings(b_min=b)) for b in (0, 100)]
    mds = [one.tables["regions"].set_index("metric").estimate["md"] for one in found]
    assert mds[0] > 1.65e-3 and mds[1] == pytest.approx(1.5e-3, rel=0.01)
    assert "b from 100 to 900" in " ".join(found[1].notices)


def test_a_protocol_from_a_scans_files_is_saved_with_the_analysis(tmp_path):
    other = write_scan(tmp_path / "other", uniform_scan(scheme=scheme_of([(1, 1, 1)] * 2)))
    scan = dti.load_scan(write_scan(tmp_path, uniform_scan()))
    from_file = dti.predict_bias(scan, settings=dti.BiasSettings(direction=str(other)))
    typed = dti.predict_bias(scan, settings=dti.BiasSettings(averages=2))
    assert np.allclose(from_file.maps["bias"], typed.maps["bias"], atol=1e-3)
    saved = dti.save_analysis(from_file, tmp_path / "out", figures=())
    other.unlink()
    assert np.array_equal(dti.rerun(saved).maps["bias"], from_file.maps["bias"])


def test_voxels_that_fail_are_nan_and_counted(monkeypatch):
    scan, sample = uniform_scan((3, 1, 1)), maps.sample_posterior
    scan = with_samples(scan, (np.s_[0, 0, 0, 5:], 0))

    def last_unconverged(*arguments, **options):
        (posterior := sample(*arguments, **options)).rhat[-1] = 1.5
        return posterior

    monkeypatch.setattr(maps, "sample_posterior", last_unconverged)
    found = dti.predict_bias(scan, np.ones(scan.shape))
    assert np.isnan(found.maps["bias"].ravel()).tolist() == [True, False, True]
    assert "Too few samples were left for a posterior in 1 voxel" in found.notices[0]
    assert "did not converge in 1 voxel of 3" in found.notices[1]


def test_a_noise_free_phantom_gets_its_bias():
    assert dti.predict_bias(uniform_scan(snr=np.inf)).maps["systematic_bias"] == pytest.approx(
        TRUE_BIAS, abs=0.2
    )


def test_seven_volumes_give_no_noise_estimate():
    with pytest.raises(dti.InputError, match="noise cannot be estimated"):
        dti.predict_bias(uniform_scan(scheme=spiral_scheme(6, 800)))


@pytest.mark.parametrize(("snr", "relative"), [(5000, 100), (0.5, 0.01)])
def test_products_of_images_stay_in_range_at_the_extremes_of_snr(snr, relative):
    settings = dti.BiasSettings(snr=relative, reference_snr=relative)
    draws, rng = dti.inspect_voxel(uniform_scan(snr=snr), (1, 1, 0), settings).draws, np.random.default_rng(0)
    reference, candidate = (
        scanner_adc(draws, directions, [50, 600, 900], 1, relative, rng)
        for directions in (np.eye(3), [[1, 1, 1]])
    )
    expected = 100 * (reference - candidate) / draws["md"].ravel()
    assert stats.ks_2samp(draws["bias"].ravel(), expected).statistic < 0.04
