"""True b-values of cardiac STEAM, whose diffusion time is one heartbeat.

True b = nominal b × RR ÷ the RR that the protocol assumed. The nominal b = 0 is really the spoiler's b.
"""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from ...core.errors import InputError, SteamRRError, UncorrectedSteamError
from ...core.notices import Notice, Rank
from ...core.scheme import UNWEIGHTED_B
from ..scans.series import Series
from ..scans.sidecars import read_sidecar
from .headers import GATED_OPTIONS, LPS_TO_RAS, Stack

SHORTEST_RR, LONGEST_RR = 250.0, 2500.0  # ms
SHORTEST_SPIN_ECHO = 40.0  # ms; a clinical scanner needs this echo time to reach LEAST_B
LEAST_B = 300.0  # s/mm²
CLINICAL_FIELD = 7.1  # tesla
USUAL_SPOILER_B, GREATEST_SPOILER_B = 30.0, 200.0  # s/mm²
PAUSE = 1.35  # times the usual time between images; a missed trigger makes it 1.5
UNCORRECTED = Notice(
    "steam-uncorrected",
    Rank.WARNING,
    "The scan looks like STEAM, but its nominal b-values were kept. At 80 beats a minute, MD would read 25% low.",
)


def check_steam_rr(steam_rr: float | None, name: str = "--steam-rr") -> None:
    if steam_rr and not SHORTEST_RR <= steam_rr <= LONGEST_RR:
        raise InputError(
            f"{name} is {steam_rr:g}, which is no RR interval in ms. Give {SHORTEST_RR:g} to "
            f"{LONGEST_RR:g}; most protocols assume 1000."
        )


def _from_comment(comment: str) -> tuple[float | None, float | None]:
    """Siemens' research sequence writes the spoiler's b, and then the assumed RR. Older versions omit RR."""
    numbers = [float(text) for text in re.findall(r"\d+(?:\.\d+)?", re.sub(r"(?i)\bb0\b", "", comment))]
    if len(numbers) == 2 and numbers[0] <= GREATEST_SPOILER_B and SHORTEST_RR <= numbers[1] <= LONGEST_RR:
        return numbers[0], numbers[1]
    if len(numbers) == 1 and numbers[0] <= GREATEST_SPOILER_B and _names_spoiler(comment):
        return numbers[0], None
    return None, None


def _names_spoiler(comment: str) -> bool:
    return bool(re.search(r"(?i)spoil|\bb0? *[=:]", comment))


def _is_steam(series: Series, facts: dict[str, Any], gated: bool, comment: str) -> bool:
    if _names_spoiler(comment) and "RR" in comment.upper() and _from_comment(comment)[1]:
        return True
    echo_time, field = facts.get("EchoTime"), facts.get("MagneticFieldStrength")
    short_echo = isinstance(echo_time, float) and 0 < 1000 * echo_time < SHORTEST_SPIN_ECHO
    preclinical = facts.get("Manufacturer") == "Bruker" or (
        isinstance(field, int | float) and field > CLINICAL_FIELD
    )
    return gated and short_echo and not preclinical and series.gradients.bvals.max() >= LEAST_B


def _intervals_from_clock(clocks: np.ndarray, slices_in_frame: int) -> np.ndarray:
    """An image takes two beats. After a pause, such as a new breath-hold, the next image's RR is used."""
    order = np.argsort(clocks, kind="stable")
    halves = np.diff(clocks[order]) / (2 * slices_in_frame)
    regular = np.flatnonzero((halves > 0) & (halves < PAUSE * np.median(halves)))
    intervals = np.full(len(clocks), np.nan)
    if len(regular):
        following = np.searchsorted(regular + 1, np.arange(len(clocks))).clip(max=len(regular) - 1)
        intervals[order] = halves[regular[following]]
    return intervals


def _by_slice_and_volume(series: Series, stack: Stack, values: np.ndarray) -> np.ndarray:
    """Each frame's value as (Z, N), in dcm2niix's order. A mosaic has one frame for all its slices."""
    image, counts = series.image, np.bincount(stack.slices)
    if len(counts) in (1, image.shape[2]) and (counts == image.shape[3]).all():
        frames = np.argsort(stack.slices, kind="stable").reshape(len(counts), -1)
        if (stack.axes[2] * LPS_TO_RAS) @ image.affine[:3, 2] < 0:
            frames = frames[::-1]
        if not (abs(stack.values("b")[frames] - series.gradients.bvals) > UNWEIGHTED_B).any():
            return np.broadcast_to(values[frames], image.shape[2:])
    raise InputError(
        f"{image.name} is a STEAM series whose images cannot be matched to their heartbeats. Export it "
        "again with every image, or convert it with cdti_data_export."
    )


def _intervals(series: Series, stack: Stack) -> np.ndarray:
    """Each image's RR interval in ms, as (Z, N)."""
    stated, slices_in_frame = stack.values("rr"), max(series.image.shape[2] // len(stack.centres), 1)
    intervals = np.where(stated > 0, stated, _intervals_from_clock(stack.values("clock"), slices_in_frame))
    if not ((intervals >= SHORTEST_RR) & (intervals <= LONGEST_RR)).all():
        raise InputError(
            f"{series.image.name} is a STEAM series, but its headers do not give each image's RR interval or "
            "time. Export it again with those tags. To use the nominal b-values, give --steam-rr 0."
        )
    if np.ptp(intervals) == 0:
        return np.full(series.image.shape[2:], intervals[0])
    return _by_slice_and_volume(series, stack, intervals)


def _assumed_rr(series: Series, stated: float | None, steam_rr: float | None, notices: list[Notice]) -> float:
    if not (assumed := steam_rr or stated):
        raise SteamRRError(
            f"{series.image.name} is a gated STEAM series, whose b-values depend on the heart rate. Its header "
            "does not say which RR interval the protocol assumed. Give that in ms with --steam-rr; it is "
            "often 1000. If the series is not STEAM, give --steam-rr 0."
        )
    if stated and stated != assumed:
        text = f"The protocol was taken to assume an RR of {assumed:g} ms, as was asked, but its header says {stated:g} ms."
        notices.append(Notice("steam-rr-differs", Rank.WARNING, text))
    return assumed


def with_true_b(series: Series, stack: Stack, steam_rr: float | None) -> Series:
    """A DICOM series, with each image's own b if it is STEAM. A `steam_rr` of 0 keeps the nominal b."""
    is_steam = _is_steam(series, read_sidecar(series.files[0]), stack.gated, stack.comment)
    if steam_rr == 0 and is_steam:
        return series.noting(UNCORRECTED)
    if not (is_steam or steam_rr):
        return series
    (spoiler_b, stated), notices = _from_comment(stack.comment), list[Notice]()
    assumed, intervals = _assumed_rr(series, stated, steam_rr, notices), _intervals(series, stack)
    if not is_steam and stack.protocol.echo_time >= SHORTEST_SPIN_ECHO:
        text = (
            f"The b-values were corrected as STEAM's, as was asked, but an echo time of "
            f"{stack.protocol.echo_time:g} ms suggests a spin echo, which needs no correction."
        )
        notices.append(Notice("steam-doubtful", Rank.WARNING, text))
    bvals, bvecs = series.gradients.bvals.copy(), series.gradients.bvecs.copy()
    if (unweighted := bvals == 0).any():
        if spoiler_b is None:
            spoiler_b = USUAL_SPOILER_B
            text = f"The header does not give the spoiler's b, so b = 0 was taken to be the usual {spoiler_b:g} s/mm²."
            notices.append(Notice("steam-spoiler", Rank.NOTE, text))
        bvals[unweighted] = spoiler_b
        bvecs[unweighted] = (
            stack.axes.sum(axis=0) * LPS_TO_RAS / np.linalg.norm(stack.axes.sum(axis=0)) * (spoiler_b > 0)
        )
    text = f"STEAM: each image's b was multiplied by its RR interval ÷ the {assumed:g} ms that the protocol assumed."
    notices.append(Notice("steam", Rank.ROUTINE, text))
    gradients = series.gradients._replace(bvals=bvals, bvecs=bvecs)
    return replace(series, gradients=gradients, corrected=bvals * intervals / assumed).noting(*notices)


def without_heartbeats(series: Series, steam_rr: float | None) -> Series:
    """A series that is not DICOM. Only the exchange format's table can give its images their true b."""
    if series.corrected is not None:
        return series
    if steam_rr:
        raise InputError(
            f"{series.image.name} does not hold the RR interval of each image, which --steam-rr needs. Choose "
            "the DICOM folder of a gated scan, or leave the option out."
        )
    facts = read_sidecar(series.files[0])
    gated = "TriggerDelayTime" in facts or bool(
        GATED_OPTIONS & set(re.findall(r"\w+", str(facts.get("ScanOptions"))))
    )
    # Nominal b-values are round numbers, so others have been corrected already.
    is_nominal = not (series.gradients.bvals % 5).any()
    if not (is_nominal and _is_steam(series, facts, gated, str(facts.get("ImageComments")))):
        return series
    if steam_rr is None:
        raise UncorrectedSteamError(
            f"{series.image.name} looks like a gated STEAM scan whose b-values are not corrected for heart rate, so "
            "its MD would be wrong. Open its DICOM folder instead. To keep the nominal b-values, give --steam-rr 0."
        )
    return series.noting(UNCORRECTED)
