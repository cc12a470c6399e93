"""Random numbers in lanes: sixteen xoshiro128+ generators (Blackman and Vigna, 2021) side by side."""

import numpy as np

from .compiler import inline
from .functions import horner, log, maximum, polynomial_for
from .vector import WIDTH, Lanes, from_bits, sqrt, to_bits

_SINE_OVER_X = polynomial_for(lambda square: np.sin(np.pi * square**0.5) / square**0.5, 0, 0.25, 3)
_COSINE = polynomial_for(lambda square: np.cos(np.pi * square**0.5), 0, 0.25, 4)


def streams(seed: int, purpose: int, keys: np.ndarray) -> np.ndarray:
    """Generator states (keys, 4, 16). A key's stream depends on no other key, nor on any thread."""
    start = np.random.SeedSequence([seed, purpose]).generate_state(1, np.uint64)
    counts = keys.astype(np.uint64)[:, None] * np.uint64(2 * WIDTH) + np.arange(2 * WIDTH, dtype=np.uint64)
    mixed: np.ndarray = start + counts * np.uint64(0x9E3779B97F4A7C15)  # SplitMix64
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (mixed ^ (mixed >> np.uint64(31))).view(np.uint32).reshape(len(keys), 4, WIDTH)


@inline
def _next_word(stream: Lanes) -> Lanes:
    a, b, c, d = stream[0], stream[1], stream[2], stream[3]
    word = a + d
    c, d = c ^ a, d ^ b
    stream[0], stream[1], stream[2], stream[3] = a ^ d, b ^ c, c ^ (b << 9), (d << 11) | (d >> 21)
    return word


@inline
def _in_unit_interval(word: Lanes) -> Lanes:
    return from_bits((word >> 9) | 0x3F800000) - (1 - 2.0**-24)


@inline
def uniform(stream: Lanes) -> Lanes:
    """Strictly between 0 and 1."""
    return _in_unit_interval(_next_word(stream))


@inline
def normal_pair(stream: Lanes) -> tuple[Lanes, Lanes]:
    """Two independent standard normal numbers (Box–Muller, on a half circle that a spare bit mirrors)."""
    radius = sqrt(maximum(-2.0 * log(uniform(stream)), 0.0))
    word = _next_word(stream)
    turn = _in_unit_interval(word) - 0.5
    radius = from_bits(to_bits(radius) ^ ((word >> 8) << 31))
    return radius * horner(_COSINE, turn * turn), radius * turn * horner(_SINE_OVER_X, turn * turn)
