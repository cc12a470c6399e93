import numpy as np
import pytest
from lanes.lane_kernels import draw
from scipy import stats

from dti_uncertainty.lanes.random import UNIFORM, streams


@pytest.fixture(scope="module")
def numbers():
    return draw(streams(0, 0, np.arange(4)), 4000)


def test_numbers_come_from_the_table_at_the_high_bits_of_knuths_generator():
    states = streams(5, 0, np.arange(1))
    state, places = int(states[0, 0]), []
    for _ in range(30):
        state = (state * 6364136223846793005 + 1442695040888963407) % 2**64
        places.append(state >> 50)
    table = UNIFORM.ravel()[: 2**14]
    np.testing.assert_array_equal(np.sort(table), (np.arange(2**14) + 0.5) / 2**14)
    expected = table.take(np.add.outer(places[::3], range(16)), mode="wrap")
    np.testing.assert_array_equal(draw(states, 10)[0, 0], expected)


def test_uniform_numbers_are_uniform(numbers):
    values = numbers[0].ravel()
    assert values.min() > 0 and values.max() < 1
    assert stats.kstest(values, "uniform").pvalue > 0.01
    assert stats.kstest(values**1.03, "uniform").pvalue < 1e-4


def test_normal_pairs_are_normal_with_a_uniform_angle(numbers):
    x, y = numbers[1:].reshape(2, -1)
    assert min(stats.kstest(values, "norm").pvalue for values in (x, y)) > 0.01
    assert stats.kstest(np.arctan2(y, x), "uniform", (-np.pi, 2 * np.pi)).pvalue > 0.01
    assert np.mean(abs(numbers[1:]) > 3) == pytest.approx(2 * stats.norm.sf(3), rel=0.1)
    assert stats.kstest(1.03 * x, "norm").pvalue < 1e-4


def test_lanes_keys_and_successive_draws_are_uncorrelated(numbers):
    series = numbers.swapaxes(2, 3).reshape(-1, 4000)
    correlations = np.corrcoef(series[:, 1:], series[:, :-1])[np.triu_indices(2 * len(series), 1)]
    assert abs(correlations).max() < 5.2 / np.sqrt(4000)


def test_a_stream_depends_only_on_seed_purpose_and_key():
    stream = streams(1, 2, np.array([7]))[0]
    np.testing.assert_array_equal(streams(1, 2, np.array([9, 7, 3]))[1], stream)
    for seed, purpose, key in ((2, 2, 7), (1, 3, 7), (1, 2, 8)):
        assert not np.isin(streams(seed, purpose, np.array([key])), stream).any()
