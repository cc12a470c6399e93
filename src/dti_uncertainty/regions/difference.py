"""The difference of two estimates, and the verdict on it: between places, scans, visits or groups."""

from dataclasses import replace
from enum import StrEnum
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from ..core.metrics import as_axis
from .estimate import CONTOUR, FLOOR, Allowance, Estimate


class Verdict(StrEnum):
    """The first thing that explains a difference, or else the last that it exceeds."""

    UNKNOWN = ""
    WITHIN_NOISE = "within noise"
    WITHIN_CONTOUR = "within the contour's effect"
    WITHIN_REPEATABILITY = "within repeatability"
    NOISE_UNKNOWN = "noise unknown"
    BEYOND_NOISE = "beyond noise"
    BEYOND_CONTOUR = "beyond noise and contour"
    BEYOND_REPEATABILITY = "beyond repeatability"


REAL = (Verdict.BEYOND_NOISE, Verdict.BEYOND_CONTOUR, Verdict.BEYOND_REPEATABILITY)


def at_one_height(hidden: Any, heights: Any) -> np.ndarray:
    """Several scans' `hidden_floor` as if the same floor were hidden in all of them.

    Each scan allows for the height that its own tissue permits, and those bounds scatter far more than floors do.
    """
    hidden, heights = np.broadcast_arrays(np.asarray(hidden, float), np.asarray(heights, float))
    hides, scales = heights > 0, np.ones(heights.shape)
    if hides.any():
        scales[hides] = np.median(heights[hides]) / heights[hides]
    return hidden * scales


def difference(first: Estimate, second: Estimate, is_axis: Any = False) -> Estimate:
    """First − second.

    Parameters
    ----------
    first, second
        If both have replicates, they are places of one scan, and those pair up. Otherwise they are independent.
    is_axis
        Whether they are angles with a period of 180°.

    Notes
    -----
    Independent variances add, with Welch's degrees of freedom. Scans from one scanner share their floor, so its
    allowances are subtracted, and so are those for a wall's partial volume. Contours err separately, so their
    effects add in squares.
    """
    value = np.where(is_axis, as_axis(first.value - second.value), first.value - second.value)
    if first.replicates is not None and second.replicates is not None:
        se, dof = (
            (first.replicates - second.replicates).std(axis=0, ddof=1),
            np.minimum(first.dof, second.dof),
        )
    else:
        se = np.hypot(first.se, second.se)
        with np.errstate(divide="ignore", invalid="ignore"):
            dof = 1 / sum((side.se / se) ** 4 / side.dof for side in (first, second))
    sides = [(side.allowances.get(FLOOR, Allowance()), side) for side in (first, second)]
    either_way, one_way, heights, contours = (
        np.array(np.broadcast_arrays(*pair, value)[:2])
        for pair in zip(
            *((*floor[:2], side.hidden_height, side.contour) for floor, side in sides), strict=True
        )
    )
    one_way = at_one_height(one_way, heights)
    drawn, other = (side.allowances.get(CONTOUR, Allowance()) for side in (first, second))
    return Estimate(
        value=value,
        se=se,
        dof=dof,
        allowances={
            FLOOR: Allowance(either_way[0] - either_way[1], one_way[0] - one_way[1]),
            CONTOUR: Allowance(
                drawn.either_way - other.either_way,
                drawn.one_way - other.one_way,
                np.hypot(drawn.sd, other.sd),
            ),
        },
        contour=np.where(np.isnan(contours).all(axis=0), np.nan, np.hypot(*np.nan_to_num(contours))),
    )


def _towards_zero(change: Estimate, factor: Any = None) -> Any:
    return np.where(change.value > 0, *change.margins(factor))


def _reaches(change: Estimate, picked_from: int) -> tuple[Any, Any]:
    """How far towards zero noise reaches, and how far it does with the contour, as an allowance or as an effect."""
    factor = stdtrit(change.dof, 1 - 0.025 / picked_from)
    noise = _towards_zero(replace(change, allowances={**change.allowances, CONTOUR: Allowance()}), factor)
    return noise, np.maximum(noise + np.nan_to_num(change.contour), _towards_zero(change, factor))


def threshold(change: Estimate, repeatability: Any = np.nan, picked_from: int = 1) -> Any:
    """What a difference must exceed to be real.

    Parameters
    ----------
    change
        From `difference`.
    repeatability
        By how much unchanged tissue differs between visits, in the estimates' unit, if that is known.
    picked_from
        Of how many differences this is the largest. The test is then Bonferroni's.
    """
    # A repeatability holds the noise of two visits, so it decides even where the scans cannot show their own.
    return np.fmax(_reaches(change, picked_from)[1], np.maximum(repeatability, np.nan_to_num(change.contour)))


def verdict(change: Estimate, repeatability: Any = np.nan, picked_from: int = 1) -> Any:
    """A `Verdict`'s text for each difference. The parameters are those of `threshold`."""
    size, (noise, with_contour) = abs(change.value), _reaches(change, picked_from)
    rules = {
        Verdict.UNKNOWN: np.isnan(size + np.fmax(np.fmax(with_contour, change.contour), repeatability)),
        Verdict.WITHIN_NOISE: size <= noise,
        Verdict.WITHIN_CONTOUR: size <= np.fmax(with_contour, change.contour),
        Verdict.WITHIN_REPEATABILITY: size <= repeatability,
        Verdict.BEYOND_REPEATABILITY: np.isfinite(repeatability),
        Verdict.NOISE_UNKNOWN: np.isnan(with_contour),
        Verdict.BEYOND_CONTOUR: np.isfinite(change.contour),
    }
    return np.select(np.broadcast_arrays(*rules.values()), list(map(str, rules)), str(Verdict.BEYOND_NOISE))


def p_value(change: Estimate) -> Any:
    """Two-sided, against no difference: the highest that the allowances permit."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return 2 * stdtr(change.dof, -np.maximum(abs(change.value) - _towards_zero(change, 0), 0) / change.se)
