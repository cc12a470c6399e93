import numpy as np
import pytest

from dti_uncertainty.protocols.voxels.summaries import count_beyond, share_beyond, summarise

SHAPES = {
    "normal": lambda rng, size: rng.normal(-20, 3, size),
    "narrow and far from zero": lambda rng, size: rng.normal(60, 0.01, size),
    "skewed": lambda rng, size: rng.lognormal(0, 1.5, size),
    "heavy tails": lambda rng, size: 5 * rng.standard_t(2, size),
    "two modes": lambda rng, size: rng.normal(0, 1, size) - 500 * (rng.random(size) < 0.03),
    "repeats": lambda rng, size: rng.normal(0, 9, size).round(),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_summaries_match_numpy(shape):
    rng = np.random.default_rng(0)
    systematic, noisy = SHAPES[shape](rng, (2, 20, 4000)).astype(np.float32)
    found = summarise(systematic, noisy)
    for name, draws in (("systematic_bias", systematic), ("bias", noisy)):
        ordered, slack = np.sort(draws), 5e-4 * draws.std(axis=1, dtype=float) + 1e-5
        for part, rank in (("_low", 100), ("", 2000), ("_high", 3900)):
            assert (ordered[:, rank - 1] - slack <= found[name + part]).all()
            assert (found[name + part] <= ordered[:, rank] + slack).all()
    for name, draws in (("systematic_bias_sd", systematic), ("noise_scatter", noisy - systematic)):
        assert found[name] == pytest.approx(draws.std(axis=1, ddof=1, dtype=float), rel=1e-4)
    for tolerance in (0.1, 2.5, 5, 20, 100):
        shares = share_beyond(count_beyond(systematic), 4000, tolerance)
        assert shares == pytest.approx(np.mean(abs(systematic) > tolerance, axis=1))


@pytest.mark.parametrize("tolerance", [0.01, 4.37, 12.2, 33.3])
def test_a_tolerance_between_knots_is_as_good_as_the_draws(tolerance):
    draws = np.random.default_rng(0).normal(tolerance, 3, (20, 4000)).astype(np.float32)
    shares = share_beyond(count_beyond(draws), 4000, tolerance)
    assert shares == pytest.approx(np.mean(abs(draws) > tolerance, axis=1), abs=0.01)


def test_equal_protocols_have_exactly_no_bias():
    nothing = np.zeros((1, 160), np.float32)
    assert not any(summarise(nothing, nothing).values())
