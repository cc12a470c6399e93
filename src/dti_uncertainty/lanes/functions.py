"""Elementary functions as polynomials, good to about float32's precision."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from .compiler import inline
from .vector import Lanes, from_bits, signed_value, to_bits, where


def polynomial_for(
    function: Callable[[np.ndarray], np.ndarray], low: float, high: float, degree: int
) -> tuple[float, ...]:
    """Coefficients, highest power first, that approximate `function` between two bounds.

    Loops over a tuple are unrolled; those over an array are not.
    """
    series = Chebyshev.interpolate(function, degree, (low, high))
    return tuple(series.convert(kind=Polynomial).coef[::-1].tolist())


LOG_2 = float(np.log(2))
_TWO_TO_THE = polynomial_for(np.exp2, -0.5, 0.5, 5)
_LOG_1P_OVER_X = polynomial_for(lambda x: np.log1p(x) / x, 0.5**0.5 - 1, 2**0.5 - 1, 7)
_ATAN_OVER_X = polynomial_for(lambda square: np.arctan(square**0.5) / square**0.5, 0, 1, 6)
_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest integer in a float's low bits
_ROOT_HALF_BITS, _EXPONENT_BITS = 0x3F3504F3, 0xFF800000


@inline
def horner(coefficients: Sequence[float], x: Lanes) -> Lanes:
    value = x * coefficients[0] + coefficients[1]
    for power in range(2, len(coefficients)):
        value = value * x + coefficients[power]
    return value


@inline
def maximum(x: Lanes, bound: Lanes) -> Lanes:
    """The greater of the two; NaN where `x` is."""
    return where(x < bound, bound, x)


@inline
def minimum(x: Lanes, bound: Lanes) -> Lanes:
    """The lesser of the two; NaN where `x` is."""
    return where(x > bound, bound, x)


@inline
def exp(x: Lanes) -> Lanes:
    """Held between 2⁻⁶⁰ and 2⁶⁰, so that its square is still an ordinary float32."""
    return exp2(minimum(x * (1 / LOG_2), 60.0))


@inline
def exp2(power: Lanes) -> Lanes:
    """For powers up to 127. It is held above 2⁻⁶⁰."""
    power = maximum(power, -60.0)
    rounded = power + _ROUNDER
    fraction = power - (rounded - _ROUNDER)
    return from_bits(to_bits(horner(_TWO_TO_THE, fraction)) + (to_bits(rounded) << 23))


@inline
def rescale(x: Lanes) -> tuple[Lanes, Lanes]:
    """A positive, finite `x` divided by the nearest power of two, and that power's log."""
    exponent = (to_bits(x) - _ROOT_HALF_BITS) & _EXPONENT_BITS
    return from_bits(to_bits(x) - exponent), signed_value(exponent) * (LOG_2 / 2**23)


@inline
def log(x: Lanes) -> Lanes:
    """For positive, finite `x` only."""
    near_one, log_scale = rescale(x)
    return (near_one - 1.0) * horner(_LOG_1P_OVER_X, near_one - 1.0) + log_scale


@inline
def atan2(y: Lanes, x: Lanes) -> Lanes:
    ratio = minimum(abs(x), abs(y)) / maximum(maximum(abs(y), abs(x)), 1e-30)
    angle = ratio * horner(_ATAN_OVER_X, ratio * ratio)
    angle = where(abs(y) > abs(x), np.pi / 2 - angle, angle)
    angle = where(x < 0.0, np.pi - angle, angle)
    return where(y < 0.0, -angle, angle)
