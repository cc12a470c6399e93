"""A place's rows beyond the measures: its angles, its tensors' mode, its thickness and its SNR."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..bootstrap.regions import Tally, mean_of
from ..bootstrap.support import SHAPE, SIZE
from ..bootstrap.table import interval, t_factor
from ..core.metrics import Metric, as_axis
from ..regions.floor_doubt import floor_reaches
from ..regions.values import RegionValues
from ..tensor.measures import MEASURES
from . import angles
from .heart_metrics import ABS_E2A, HELIX_ANGLE, HELIX_SLOPE, MODE, SNR, TRANSVERSE_ANGLE, WALL_THICKNESS
from .sheetlets import Tissue, reading_of, spread_of

CONTOUR_ERROR = 0.7  # voxels: how far a drawn surface is taken to lie from the true one
# Voxels: how far a surface's steps lie from it. Rounding gives an SD of 0.29, and phantoms show a little more, since
# neighbours are rounded alike where the surface runs along the grid.
STEP_ERROR = 0.35
CORRECTION_DOUBT = 0.5  # the share of |E2A|'s correction that its interval allows for
MIN_DEPTH_VARIANCE = 0.01  # for a slope; half a wall has 0.02


class Row(NamedTuple):
    """`numbers` are the table's columns. `replicates` lie about the estimate."""

    metric: Metric
    numbers: dict[str, Any]
    replicates: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Patch:
    """What is known of a place's voxels that have a depth, which those of the cap have not.

    Attributes
    ----------
    tally
        The bootstrap's sums.
    thickness, radius, voxel
        In mm: the wall's mean thickness, the ventricle's mid-wall radius, and a voxel's width.
    """

    tally: Tally
    thickness: float
    radius: float
    voxel: float

    @cached_property
    def draws(self) -> np.ndarray:
        """(columns, 1 + replicates): the means of `angles`' columns."""
        return _draws(self.tally)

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
    def step_share(self) -> float:
        """The error that even a perfect mask has from its steps, as a share of `CONTOUR_ERROR`.

        It averages out along the wall, but no further than over one ring, since slices can have the same steps.
        """
        length = min(
            float(self.tally["voxels"]) * self.voxel / self.thickness, 2 * np.pi * self.radius / self.voxel
        )
        return STEP_ERROR / CONTOUR_ERROR / math.sqrt(max(length, 1))


def _draws(tally: Tally) -> np.ndarray:
    draws = np.ascontiguousarray(mean_of(tally, "angles").T)
    draws[:, 1:] += draws[:, :1]
    return draws


def _freedom(tally: Tally, of: int = SHAPE) -> float:
    """NaN where the bootstrap gave no replicates."""
    return float(mean_of(tally, "freedom")[of] or np.nan) if len(tally["angles"]) > 1 else np.nan


def _row(
    metric: Metric,
    draws: np.ndarray,
    tally: Tally,
    freedom_of: int = SHAPE,
    steps: float = 0.0,
    **more: float,
) -> Row:
    """From the estimate and then its replicates. The interval also allows for `steps`, an SD that is not noise."""
    least, greatest = metric.range
    estimate, freedom = float(min(max(draws[0], least), greatest)), _freedom(tally, freedom_of)
    estimate = as_axis(estimate) if metric.is_axis else estimate
    numbers = {"estimate": estimate, "raw": estimate, "dof": freedom, **more}
    if not math.isfinite(freedom + draws.sum()):
        return Row(metric, numbers)
    shifts = draws[1:] - draws[1:].sum() / (len(draws) - 1)
    se = math.sqrt(shifts @ shifts / (len(shifts) - 1))
    low, high = interval(metric, estimate, math.hypot(t_factor(freedom) * se, 1.96 * steps))
    return Row(metric, numbers | {"se": se, "low": low, "high": high}, estimate + shifts)


def helix_row(place: Patch, through: Patch, depth: float) -> Row:
    """The mean angle, carried from the voxels' own mean depth to a fixed one.

    `through` is the whole thickness of the same wall, which gives the slope.
    """
    slopes = np.nan_to_num(through.slopes)
    draws = place.draws[angles.HELIX] + slopes * (depth - mean_of(place.tally, "depth")[0])
    contour = abs(slopes[0]) * CONTOUR_ERROR / 2**0.5 * place.voxel / place.thickness
    return _row(HELIX_ANGLE, draws, place.tally, steps=contour * through.step_share, contour=contour)


def slope_row(place: Patch) -> Row:
    """Errors of the two surfaces add up in the thickness, and so in the slope."""
    slopes = place.slopes / 100
    contour = abs(slopes[0]) * 2**0.5 * CONTOUR_ERROR * place.voxel / place.thickness
    return _row(HELIX_SLOPE, slopes, place.tally, steps=contour * place.step_share, contour=contour)


def transverse_row(place: Patch) -> Row:
    cos, sin = place.draws[[angles.TRANSVERSE_COS, angles.TRANSVERSE_SIN]]
    draws = np.degrees(np.arctan2(sin, cos)) / 2
    draws, contour = draws[0] + as_axis(draws - draws[0]), place.normal_error
    return _row(TRANSVERSE_ANGLE, draws, place.tally, steps=contour * place.step_share, contour=contour)


def _shapes(tally: Tally) -> tuple[np.ndarray, np.ndarray, float]:
    """The typical deviator's norm and mode, each with replicates, and its mode with the noise's bias left in.

    Noise adds a known amount to the mean of a square or of a determinant, which a mean of modes would not allow.
    """
    draws, noise = _draws(tally), np.nan_to_num(mean_of(tally, "noise"))
    square, det = draws[angles.DEVIATOR_SQUARE], draws[angles.DEVIATOR_DET]
    true_square = np.maximum(square - noise[angles.SQUARE_BIAS], 0.05 * square[0])
    return (
        np.sqrt(true_square),
        mode_of(true_square, det - noise[angles.DET_BIAS]),
        mode_of(square[0], det[0]),
    )


def mode_of(square: Any, det: Any) -> Any:
    """From a deviator's squared norm and its determinant."""
    return 54**0.5 * det / (square + 1e-12) ** 1.5


def mode_row(tally: Tally, contour: float) -> Row:
    _, modes, raw = _shapes(tally)
    return _row(MODE, modes, tally, raw=raw, noise_bias=raw - np.clip(modes[0], -1, 1), contour=contour)


def _tissue(tally: Tally) -> Tissue:
    (size, *_), (mode, *_), _ = _shapes(tally)
    noise = mean_of(tally, "noise")
    return Tissue(size, np.clip(mode, -1, 1), noise[angles.SQUARE_BIAS], noise[angles.SHEET_VARIANCE])


def sheetlet_spread(wall: Patch, sizes: np.ndarray) -> float:
    """How much |E2A| truly varies between voxels. One segment has too few to tell, so the whole wall's serves."""
    return spread_of(_tissue(wall.tally), sizes) if len(sizes) and np.isfinite(_freedom(wall.tally)) else 0.0


def e2a_row(place: Patch, sizes: np.ndarray, spread: float) -> Row:
    """`sizes` are the voxels' own |E2A|."""
    raw, freedom = float(np.median(sizes)), _freedom(place.tally)
    contour = 2**0.5 * place.normal_error  # the normal can err both in the slice and across it
    numbers = {"estimate": raw, "raw": raw, "dof": freedom, "contour": contour}
    linear = np.sqrt(mean_of(place.tally, "noise")[angles.E2A_VARIANCE])
    if not np.isfinite(freedom + linear):
        return Row(ABS_E2A, numbers)
    reading, t = reading_of(_tissue(place.tally), spread), t_factor(freedom)
    observed = np.clip(raw, *reading.medians[[0, -1]])
    # The bootstrap says how the voxels' noise averages out, and the simulation how far it moves a median.
    shifts = place.draws[angles.ABS_E2A, 1:]
    shifts = (shifts - shifts.mean()) / max(shifts.std(ddof=1), 1e-12)
    averaging = place.draws[angles.ABS_E2A, 1:].std(ddof=1) / max(linear, 1e-12)
    reach = t * averaging * np.interp(observed, reading.medians, reading.scatters)
    low, estimate, high = reading.true_median(observed + np.array([-reach, 0, reach]))
    se, doubt = (high - low) / (2 * t), CORRECTION_DOUBT * (estimate - raw)
    low, high = np.clip([low - abs(doubt), high + abs(doubt)], *ABS_E2A.range)
    numbers |= {"estimate": estimate, "se": se, "low": low, "high": high}
    return Row(
        ABS_E2A, numbers | {"noise_bias": raw - estimate, "floor_allowance": doubt}, estimate + se * shifts
    )


def profile_rows(tally: Tally, level: RegionValues) -> Iterator[Row]:
    """The measures at one depth. Noise is alike across the wall, so they take the correction of their whole level."""
    means, columns = mean_of(tally, "values"), level.columns
    stretches = columns["se"] / np.where(columns["raw_se"] > 0, columns["raw_se"], np.nan)
    biases, doubts, extras = np.nan_to_num([columns["noise_bias"], columns["floor_allowance"], stretches - 1])
    for m, measure in enumerate(MEASURES):
        draws, bias, doubt, stretch = means[:, m] * measure.to_file_unit, biases[m], doubts[m], 1 + extras[m]
        corrected = draws[0] - bias + stretch * (draws - draws[0])
        row = _row(
            measure, corrected, tally, SHAPE if measure.of_shape else SIZE, raw=draws[0], noise_bias=bias
        )
        if "low" in row.numbers:
            down, up = floor_reaches(doubt, columns["hidden_floor"][m])
            row.numbers.update(
                low=row.numbers["low"] - down, high=row.numbers["high"] + up, floor_allowance=doubt
            )
        yield row


def description_rows(thickness: float, snr: float) -> Iterator[Row]:
    """They describe the wall and the scan, and have no interval."""
    for metric, value in ((WALL_THICKNESS, thickness), (SNR, snr)):
        if np.isfinite(value):
            yield Row(metric, {"estimate": value, "raw": value})
