"""Random numbers in lanes, read 16 at a time from a random place in a shuffled table of quantiles.

That takes a fraction of the time of drawing them. Each lane on its own gets independent numbers, evenly spread
over the distribution's 16,384 quantiles; the normal ones reach ±4.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from .compiler import inline
from .memory import view, window
from .vector import WIDTH, Lanes

_BITS = 14


def table_of(quantile: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Vectors (count, 16) of a distribution's quantiles, with the first repeated at the end."""
    shares = (np.random.RandomState(0).permutation(2**_BITS) + 0.5) / 2**_BITS
    return np.resize(quantile(shares).astype(np.float32), (2**_BITS // WIDTH + 1, WIDTH))


NORMAL, UNIFORM = table_of(ndtri), table_of(lambda share: share)


def streams(seed: int, purpose: int, keys: np.ndarray) -> np.ndarray:
    """Generator states (keys, 1), by SplitMix64. A key's stream depends on no other key, nor on any thread."""
    start = np.random.SeedSequence([seed, purpose]).generate_state(1, np.uint64)
    mixed: np.ndarray = start + keys.astype(np.uint64)[:, None] * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


@inline
def below(limit: int, stream: np.ndarray) -> np.int64:
    """One whole number from 0 to `limit` − 1, from the high bits of Knuth's congruential generator."""
    stream[0] = state = stream[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64((state >> np.uint64(32)) * np.uint64(limit) >> np.uint64(32))


@inline
def pick(table: np.ndarray, stream: np.ndarray) -> Lanes:
    return window(view(table), below(2**_BITS, stream))
