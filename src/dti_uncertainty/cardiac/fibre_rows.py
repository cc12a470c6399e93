"""A place's rows beyond the measures: its angles, its tensors' mode, its thickness and its SNR."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..bootstrap.regions import Tally, answers_key, mean_of
from ..bootstrap.support import SHAPE
from ..bootstrap.table import t_factor
from ..core.metrics import Metric, as_axis
from ..regions.estimate import CONTOUR, FLOOR, Allowance, Estimate
from ..regions.frame_errors import FrameErrors
from ..regions.values import FREEDOM, LIMITS, UNITS, RegionValues
from . import angles
from .heart_metrics import (
    ABS_E2A,
    HANDED,
    HELIX_ANGLE,
    HELIX_SLOPE,
    MODE,
    SHARES,
    SNR,
    TRANSVERSE_ANGLE,
    WALL_THICKNESS,
)
from .sheetlets import Tissue, pull_of_mixing, reading_of, spread_of

# Voxels: a drawn or found surface lies within this of the true one, 95% of the time. Found walls differ by about that
# much from experts' walls and from phantoms'.
CONTOUR_ERROR = 0.7
OFFSET_SHARE = (
    0.5  # of that error's variance, the whole surface lies too far in or out; the rest wanders along it
)
# A voxel mixes the wall's depths, which flattens the helix and lowers FA. The blur is not known, so the intervals reach
# from the value as it reads to what it would be without this much: the SD in voxels that a filter and motion give.
MOST_BLUR = 0.6
FLATTENING = 6.0  # the share of the slope that is lost, over (blur ÷ thickness)², as thin phantoms show it
CORRECTION_DOUBT = 0.5  # the share of |E2A|'s correction that its interval allows for
MIN_DEPTH_VARIANCE = 0.01  # for a slope; half a wall has 0.02


class Row(NamedTuple):
    """`raw` is the value before any correction, if there was one."""

    metric: Metric
    estimate: Estimate
    raw: float | None = None

    def columns(self) -> dict[str, Any]:
        value = self.estimate.value
        return {"raw": value} if self.raw is None else {"raw": self.raw, "noise_bias": self.raw - value}


@dataclass(frozen=True, eq=False)
class Patch:
    """What is known of a place's voxels that have a depth, which those of the cap have not.

    Attributes
    ----------
    tally
        The bootstrap's sums, with the place's `errors` in them.
    thickness, radius, voxel
        In mm: the wall's mean thickness, the ventricle's mid-wall radius, and a voxel's width.
    normal_doubt
        The mean of the wall's, in degrees.
    """

    tally: Tally
    errors: FrameErrors
    thickness: float
    radius: float
    voxel: float
    normal_doubt: float

    @cached_property
    def draws(self) -> np.ndarray:
        """(columns, 1 + replicates): the means of `angles`' columns."""
        draws = np.ascontiguousarray(mean_of(self.tally, "angles").T)
        draws[:, 1:] += draws[:, :1]
        return draws

    @cached_property
    def freedom(self) -> float:
        """NaN where the bootstrap gave no replicates."""
        return (
            float(mean_of(self.tally, "freedom")[SHAPE] or np.nan)
            if len(self.tally["angles"]) > 1
            else np.nan
        )

    @cached_property
    def shapes(self) -> tuple[np.ndarray, np.ndarray]:
        """The typical deviator's norm and mode, each with replicates.

        Noise adds a known amount to the mean of a square or of a determinant, which a mean of modes would not allow.
        """
        square, det = self.draws[[angles.DEVIATOR_SQUARE, angles.DEVIATOR_DET]]
        noise = np.nan_to_num(mean_of(self.tally, "noise"))
        true_square = np.maximum(square - noise[angles.SQUARE_BIAS], 0.05 * square[0])
        return np.sqrt(true_square), mode_of(true_square, det - noise[angles.DET_BIAS])

    @property
    def tissue(self) -> Tissue:
        (sizes, modes), noise = self.shapes, mean_of(self.tally, "noise")
        return Tissue(
            sizes[0], np.clip(modes[0], -1, 1), noise[angles.SQUARE_BIAS], noise[angles.SHEET_VARIANCE]
        )

    @cached_property
    def slopes(self) -> np.ndarray:
        """Least squares of the helix angle on depth, in degrees across the whole wall."""
        (depth, square), draws = mean_of(self.tally, "depth"), self.draws
        variance = square - depth**2
        covariance = draws[angles.HELIX_BY_DEPTH] - depth * draws[angles.HELIX]
        return covariance / (variance if variance > MIN_DEPTH_VARIANCE else np.nan)

    @property
    def normal_error(self) -> float:
        """Degrees by which an error of the contour turns the normal, over a segment's length."""
        return float(np.degrees(CONTOUR_ERROR * self.voxel / self.radius))

    @property
    def steepening(self) -> float:
        """The share by which the helix may be steeper than it reads."""
        return 1 / max(1 - FLATTENING * (MOST_BLUR * self.voxel / self.thickness) ** 2, 0.5) - 1

    @property
    def mixing(self) -> float:
        """The most that the helix angle varies within one voxel, as a variance in radians."""
        return float(np.nan_to_num(np.radians(self.slopes[0]) * MOST_BLUR * self.voxel / self.thickness) ** 2)

    @property
    def wander(self) -> float:
        """The SD that a contour's wandering leaves here, as a share of its `CONTOUR_ERROR`.

        It averages out over segments, but no further than over one ring, since slices can err alike.
        """
        segments = float(self.tally["voxels"]) * self.voxel**2 / (self.thickness * self.radius)
        return math.sqrt((1 - OFFSET_SHARE) / np.clip(segments, 1, 2 * np.pi)) / 1.96

    @property
    def wander_and_offset(self) -> float:
        """The same with the offset, which never averages out. It moves the depths, but does not turn the normal."""
        return math.hypot(self.wander, math.sqrt(OFFSET_SHARE) / 1.96)


def _estimate(
    metric: Metric,
    draws: np.ndarray,
    place: Patch,
    follows: dict[int, float],
    contour: float,
    share: float = 0.0,
    blurred: float = 0.0,
) -> Estimate:
    """From the value and then its replicates.

    The metric `follows` this sum of `angles`' columns, and this `share` of `contour` is the SD that the contour
    gives it. Its interval also reaches further by `blurred`, to where the value would lie in sharp images.
    """
    shares = {}
    if answers_key("angles") in place.tally:
        columns, weights = list(follows), np.array(list(follows.values()))
        answers = mean_of(place.tally, answers_key("angles"))[:, columns] @ weights
        shares = place.errors.shares(answers, (weights @ place.draws[columns, 1:]).var())
    return Estimate.of_draws(
        draws + (as_axis(draws[0]) - draws[0] if metric.is_axis else 0),
        place.freedom,
        shares=shares,
        allowances={CONTOUR: Allowance(one_way=blurred, sd=share * contour)} if share or blurred else {},
        contour=contour,
        limits=metric.range,
    )


def with_blur(measures: Estimate, through: Patch) -> Estimate:
    """MD, FA, AD and RD, whose intervals also hold the values of sharp images.

    Fibres that turn within a voxel move `mixing` × (AD − RD) from the first eigenvalue to the others.
    """
    _, fa, ad, rd = measures.value
    sharp = (through.mixing if through.tally["voxels"] else 0) * np.array([0, fa, ad - rd, (rd - ad) / 2])
    return replace(measures, allowances={**measures.allowances, CONTOUR: Allowance(one_way=sharp)})


def helix_row(place: Patch, through: Patch, depth: float) -> Row:
    """The mean angle, carried from the voxels' own mean depth to a fixed one.

    `through` is the whole thickness of the same wall, which gives the slope.
    """
    slopes = np.nan_to_num(through.slopes)
    draws = place.draws[angles.HELIX] + slopes * (depth - mean_of(place.tally, "depth")[0])
    contour = abs(slopes[0]) * CONTOUR_ERROR / 2**0.5 * place.voxel / place.thickness
    blurred = slopes[0] * (depth - 0.5) * through.steepening
    return Row(
        HELIX_ANGLE,
        _estimate(HELIX_ANGLE, draws, place, {angles.HELIX: 1}, contour, through.wander_and_offset, blurred),
    )


def slope_row(place: Patch) -> Row:
    """Errors of the two surfaces add up in the thickness, and so in the slope."""
    slopes, follows = (
        place.slopes / 100,
        {angles.HELIX_BY_DEPTH: 1, angles.HELIX: -mean_of(place.tally, "depth")[0]},
    )
    contour = abs(slopes[0]) * 2**0.5 * CONTOUR_ERROR * place.voxel / place.thickness
    blurred = slopes[0] * place.steepening
    return Row(
        HELIX_SLOPE, _estimate(HELIX_SLOPE, slopes, place, follows, contour, place.wander_and_offset, blurred)
    )


def share_rows(place: Patch, kept: np.ndarray, every: np.ndarray) -> Iterator[Row]:
    """From the helix angles of the voxels that are `kept`, and of `every` one.

    Handed fibres line the surfaces, where voxels are blurred most and are left out. So each interval also holds the
    share of all voxels, with the steepest helix that the blur allows.
    """
    contour = CONTOUR_ERROR * place.voxel / place.thickness
    parts = {angles.LEFT: 1.0}, {angles.LEFT: -1.0, angles.RIGHT: -1.0}, {angles.RIGHT: 1.0}
    counted, sharp = (
        np.histogram(helix, [-np.inf, -HANDED, HANDED, np.inf])[0] / max(len(helix), 1)
        for helix in (kept, every * (1 + place.steepening))
    )
    for metric, follows, value, blurred in zip(SHARES, parts, counted, sharp - counted, strict=True):
        draws = list(follows.values()) @ place.draws[list(follows)]
        yield Row(
            metric,
            _estimate(metric, draws - draws[0] + value, place, follows, contour, place.wander, blurred),
        )


def transverse_row(place: Patch) -> Row:
    """The contour's errors at a segment's two ends add up in its direction."""
    cos, sin = place.draws[[angles.TRANSVERSE_COS, angles.TRANSVERSE_SIN]]
    draws, follows = np.degrees(np.arctan2(sin, cos)) / 2, {angles.TRANSVERSE_SIN: 1.0}
    draws = draws[0] + as_axis(draws - draws[0])
    return Row(
        TRANSVERSE_ANGLE,
        _estimate(TRANSVERSE_ANGLE, draws, place, follows, place.normal_error, 2**0.5 * place.wander),
    )


def mode_of(square: Any, det: Any) -> Any:
    """From a deviator's squared norm and its determinant."""
    return 54**0.5 * det / (square + 1e-12) ** 1.5


def mode_row(place: Patch, through: Patch, contour: float) -> Row:
    """Fibres that turn within a voxel make its tensor more like a disc, by up to the whole of `mixing`."""
    first, second, third = place.tissue.eigenvalues
    moved = (through.mixing if through.tally["voxels"] else 0) * (first - second)
    read, sharp = (
        mode_of(np.square(values).sum(), np.prod(values))
        for values in ([first, second, third], [first + moved, second - moved, third])
    )
    raw = mode_of(*place.draws[[angles.DEVIATOR_SQUARE, angles.DEVIATOR_DET], 0])
    return Row(
        MODE,
        _estimate(MODE, place.shapes[1], place, {angles.DEVIATOR_DET: 1}, contour, blurred=sharp - read),
        raw,
    )


def sheetlet_spread(wall: Patch, sizes: np.ndarray) -> float:
    """How much |E2A| truly varies between voxels. One segment has too few to tell, so the whole wall's serves."""
    return spread_of(wall.tissue, sizes) if len(sizes) and np.isfinite(wall.freedom) else 0.0


def e2a_row(place: Patch, through: Patch, sizes: np.ndarray, spread: float, turns: np.ndarray) -> Row:
    """`sizes` are the voxels' own |E2A|. It is measured from the normal, so it also errs by that one's `turns`."""
    raw, draws = float(np.median(sizes)), place.draws[angles.ABS_E2A]
    drawn = 2**0.5 * place.normal_error  # the normal can err both in the slice and across it
    contour = math.hypot(drawn, place.normal_doubt)
    plain = _estimate(ABS_E2A, draws - draws[0] + raw, place, {angles.ABS_E2A: 1}, contour)
    linear = np.sqrt(mean_of(place.tally, "noise")[angles.E2A_VARIANCE])
    if plain.replicates is None or not np.isfinite(linear):
        return Row(ABS_E2A, Estimate(value=raw, dof=plain.dof, contour=contour))
    reading, t = reading_of(place.tissue, spread), t_factor(plain.dof)
    observed = np.clip(raw, *reading.medians[[0, -1]])
    # The bootstrap says how the voxels' noise averages out, and the simulation how far it moves a median.
    reach = t * plain.se / max(linear, 1e-12) * np.interp(observed, reading.medians, reading.scatters)
    low, value, high = reading.true_median(observed + np.array([-reach, 0, reach]))
    shifts = (plain.replicates - raw) * (high - low) / (2 * t * max(plain.se, 1e-12)) + turns - turns.mean()
    down, up = np.hypot([value - low, high - value], t * turns.std())
    corrected = replace(
        plain,
        value=value,
        se=(down + up) / (2 * t),
        replicates=value + shifts,
        lopsided=(down, up),
        allowances={
            FLOOR: Allowance(CORRECTION_DOUBT * (value - raw)),
            CONTOUR: Allowance(
                one_way=pull_of_mixing(place.tissue, value) * through.mixing,
                sd=math.hypot(place.wander * drawn, place.normal_doubt / 1.96),
            ),
        },
    )
    return Row(ABS_E2A, corrected, raw)


def profile_measures(tally: Tally, level: RegionValues) -> tuple[Estimate, np.ndarray]:
    """At one depth, and their raw values. Noise is alike across the wall, so they take their whole level's correction."""
    draws, whole = mean_of(tally, "values") * UNITS, level.estimate
    with np.errstate(all="ignore"):
        stretch = np.nan_to_num(whole.se / level.columns["raw_se"], nan=1.0, posinf=1.0)
    corrected = stretch * draws
    corrected[0] = draws[0] + whole.value - level.columns["raw"]
    freedom = mean_of(tally, "freedom")[FREEDOM]
    return Estimate.of_draws(
        corrected, np.where(freedom > 0, freedom, np.nan), allowances=whole.allowances, limits=LIMITS
    ), draws[0]


def description_rows(thickness: float, snr: float) -> Iterator[Row]:
    """They describe the wall and the scan, and have no interval."""
    for metric, value in ((WALL_THICKNESS, thickness), (SNR, snr)):
        if np.isfinite(value):
            yield Row(metric, Estimate(value=value))
