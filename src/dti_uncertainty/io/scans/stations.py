"""The stations of a whole-body scan: stacks of slices that follow each other, and overlap or leave a gap.

Stations seldom lie a whole number of slices apart. Interpolating them would mix their slices' noise, so each
slice goes untouched to the nearest slice of one even grid, and the scan keeps how far off that is.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ...core.notices import Notice, Rank
from ...core.scan import Scan
from ..images.image import BYTES_PER_SAMPLE, Image, check_memory
from .gains import LEAST_CHANGE, log_ratios
from .layout import SAME_PLACE, is_parallel
from .series import Series


def _height(one: Image | Scan, first: Image | Scan) -> tuple[float, float]:
    """Of its first slice, counted in the other's slices, and of each step from there."""
    moved = np.linalg.solve(first.affine, one.affine)
    return float(moved[2, 3]), float(moved[2, 2])


def gap_between(one: Image, other: Image) -> float:
    """In slices. It is negative where they overlap."""
    start, _ = _height(other, one)
    return max(start - one.shape[2], -start - other.shape[2])


def are_stations(one: Image, other: Image) -> bool:
    """Stacks that share most of their slices are repeats, and those that lie between each other's are interleaved."""
    start, step = _height(other, one)
    slices = min(one.shape[2], other.shape[2])
    if slices < 2 or abs(step - 1) * other.shape[2] > SAME_PLACE or not is_parallel(other, one):
        return False
    overlap, is_off_grid = -gap_between(one, other), abs(start - round(start)) > SAME_PLACE
    return overlap <= slices / 2 + SAME_PLACE or (is_off_grid and overlap < slices - 1)


def by_station(series: Sequence[Series]) -> list[list[Series]]:
    """From the lowest station up. Most scans have one."""
    stations: list[list[Series]] = []
    for one in series:
        if own := next((own for own in stations if not are_stations(own[0].image, one.image)), None):
            own.append(one)
        else:
            stations.append([one])
    return sorted(stations, key=lambda own: _height(own[0].image, series[0].image))


def _gain(lower: Scan, upper: Scan, shift: int) -> float:
    """The upper station's over the lower's, from the least weighted image of the slices that both show."""
    ratios = [np.empty(0)]
    for k in range(shift, lower.shape[2]):
        first, second = (scan.schemes[n].bvals for scan, n in ((lower, k), (upper, k - shift)))
        if np.isclose(first.min(), second.min(), atol=5):
            ratios.append(
                log_ratios(upper.frames(k - shift)[second.argmin()], lower.frames(k)[first.argmin()])
            )
    pooled = np.concatenate(ratios)
    return float(np.exp(np.median(pooled))) if len(pooled) and abs(np.median(pooled)) > LEAST_CHANGE else 1.0


def composed(stations: Sequence[Scan]) -> Scan:
    """One scan on the lowest station's grid. Overlaps are cut in the middle, as a station is worst at its ends."""
    first = stations[0]
    heights = np.array([_height(one, first)[0] for one in stations])
    starts = np.floor(heights.round(2) + 0.5).astype(int)
    ends = starts + [one.shape[2] for one in stations]
    cuts = [0, *((starts[1:] + ends[:-1]) // 2), ends[-1]]
    steps = [_gain(*pair, shift) for pair, shift in zip(pairwise(stations), np.diff(starts), strict=True)]
    gains = np.cumprod([1, *steps])

    shape = (*first.shape[:2], ends[-1], max(one.data.shape[3] for one in stations))
    check_memory("The scan", BYTES_PER_SAMPLE * math.prod(shape))
    data, adc = np.zeros(shape, np.float32, order="F"), np.full(shape[:3], np.nan, np.float32)
    bvals, bvecs, usable = np.zeros(shape[2:]), np.zeros((*shape[2:], 3)), np.zeros(shape[2:], bool)
    offsets = np.zeros(shape[2])
    for one, start, end, height, gain, (low, high) in zip(
        stations, starts, ends, heights, gains, pairwise(cuts), strict=True
    ):
        frames = one.data.shape[3]
        nearest = (np.arange(low, high) - start).clip(0, one.shape[2] - 1)  # a gap has a table, but no signal
        for table, own_table in ((bvals, one.bvals), (bvecs, one.bvecs), (usable, one.usable)):
            table[low:high, :frames] = own_table[nearest]
        offsets[low:high] = round(height - start, 2)
        place = slice(max(low, start), min(high, end))
        own = slice(place.start - start, place.stop - start)
        np.divide(one.data[:, :, own], np.float32(gain), out=data[:, :, place, :frames])
        if one.scanner_adc is not None:
            adc[:, :, place] = one.scanner_adc[:, :, own]
    notices = [notice for one in stations for notice in one.notices]
    return replace(
        first,
        data=data,
        bvals=bvals,
        bvecs=bvecs,
        usable=usable,
        notices=(
            *notices,
            *_notices(gains, abs(offsets).max() * first.voxel_size[2], starts[1:] - ends[:-1]),
        ),
        scanner_adc=None if np.isnan(adc).all() else adc,
        slice_offsets=offsets if offsets.any() else None,
    )


def _notices(gains: np.ndarray, offset: float, gaps: np.ndarray) -> list[Notice]:
    text = f"{len(gains)} stations were joined. Where two overlap, each slice comes from the nearer one."
    if np.ptp(gains):
        text += f" Their gains differ by up to {gains.max() / gains.min() - 1:.0%}, and were matched."
    notices = [Notice("stations", Rank.ROUTINE, text)]
    if offset:
        text = (
            "The stations are not a whole number of slices apart. Contours and masks are placed on the true "
            f"slices, but saved maps have an even grid, which shows some slices {offset:.1f} mm off."
        )
        notices.append(Notice("station-offsets", Rank.NOTE, text))
    if (gaps > 0).any():
        notices.append(Notice("station-gap", Rank.NOTE, "The slices between two stations were left empty."))
    return notices
