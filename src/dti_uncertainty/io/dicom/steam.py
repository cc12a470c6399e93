"""True b-values of cardiac STEAM, whose diffusion time is one heartbeat.

True b = nominal b × RR ÷ the RR that the protocol assumed. The nominal b = 0 is really the spoiler's b.
"""

import re
from dataclasses import replace

import numpy as np

from ...core.errors import InputError, SteamRRError, UncorrectedSteamError
from ...core.notices import Notice, Rank
from ...core.scan import unit_axes
from ...core.scheme import UNWEIGHTED_B
from ..scans.gradients import Gradients, fsl_frame, unit_vectors
from ..scans.series import Series
from ..scans.sidecars import read_sidecar
from .headers import GATED_OPTIONS, LPS_TO_RAS, Stack

SHORTEST_RR, LONGEST_RR = 250.0, 2500.0  # ms
SHORT_ECHO = 50.0  # ms; a spin echo reaches LEAST_B sooner than this only with unusually strong gradients
LEAST_B = 300.0  # s/mm²
CLINICAL_FIELD = 7.1  # tesla
USUAL_SPOILER_B, GREATEST_SPOILER_B = 30.0, 200.0  # s/mm²
MISLABELLED_B = 50.0  # s/mm²; what some Siemens versions write for the reference
NAMES = ("ProtocolName", "SeriesDescription", "SequenceName", "PulseSequenceName", "PulseSequenceDetails")
PAUSE = 1.35  # times the usual time between images; a missed trigger makes it 1.5
UNCORRECTED = Notice(
    "steam-uncorrected",
    Rank.WARNING,
    "The header points to STEAM, but its nominal b-values were kept. At 80 beats a minute, MD would read 25% low.",
)
NOT_STEAM = Notice(
    "not-steam", Rank.ROUTINE, "The scan was taken not to be STEAM, as was asked, so its b-values were kept."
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


def _proves_steam(comment: str) -> bool:
    return _names_spoiler(comment) and "RR" in comment.upper() and bool(_from_comment(comment)[1])


def _hint(series: Series, gated: bool) -> str:
    """Why a series may be STEAM whose diffusion time is a heartbeat, if it may. Only the user can tell."""
    facts = read_sidecar(series.files[0])
    echo_time, field = facts.get("EchoTime"), facts.get("MagneticFieldStrength")
    if facts.get("Manufacturer") == "Bruker" or (isinstance(field, int | float) and field > CLINICAL_FIELD):
        return ""
    if re.search(r"(?i)steam|stim\w*.?echo", " ".join(str(facts.get(key)) for key in NAMES)):
        return "its name says so"
    is_short = isinstance(echo_time, float) and 0 < 1000 * echo_time < SHORT_ECHO
    return (
        "it is gated, with a short echo time"
        if gated and is_short and series.gradients.bvals.max() >= LEAST_B
        else ""
    )


def _is_reference(series: Series) -> np.ndarray:
    """The volumes that only the spoiler weights: those at b = 0, or Siemens' at b = 50 if all lie along (1, 1, 1)."""
    bvals, bvecs, *_ = series.gradients
    labelled = bvals == MISLABELLED_B
    frames = bvecs[labelled], bvecs[labelled] @ unit_axes(series.image.affine)
    is_diagonal = any(
        np.allclose(abs(one), 3**-0.5, atol=0.01) and np.allclose(one, one[:1], atol=0.01) for one in frames
    )
    return (bvals == 0) | (labelled & is_diagonal)


def _with_spoiler(series: Series, references: np.ndarray) -> Gradients:
    """The spoiler lies along (1, 1, 1) in DICOM's image axes, which dcm2niix would write as (1, −1, 1)."""
    spoiler = unit_vectors(fsl_frame(series.image.affine) @ (1.0, -1.0, 1.0))
    return series.gradients._replace(bvecs=np.where(references[:, None], spoiler, series.gradients.bvecs))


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
    if "SIEMENS" not in stack.manufacturer and not np.ptp(stated) > 0:
        stated = np.zeros_like(stated)  # Philips repeats the heart rate that was typed in
    intervals = np.where(stated > 0, stated, _intervals_from_clock(stack.values("clock"), slices_in_frame))
    if not ((intervals >= SHORTEST_RR) & (intervals <= LONGEST_RR)).all():
        raise InputError(
            f"{series.image.name} is a STEAM series, but its headers do not give each image's RR interval or "
            "time. Export it again with those tags. Philips keeps them only in the scanner's log, with which "
            "cdti_data_export converts the series."
        )
    if np.ptp(intervals) == 0:
        return np.full(series.image.shape[2:], intervals[0])
    return _by_slice_and_volume(series, stack, intervals)


def with_true_b(series: Series, stack: Stack, steam_rr: float | None) -> Series:
    """A DICOM series, with each image's own b if its header proves STEAM or the user says so. 0 says that it is not."""
    is_proved, hint = _proves_steam(stack.comment), _hint(series, stack.gated)
    if steam_rr == 0:
        return series.noting(UNCORRECTED) if is_proved else series.noting(NOT_STEAM) if hint else series
    if not (is_proved or hint or steam_rr):
        return series
    spoiler_b, stated = _from_comment(stack.comment)
    if not (assumed := steam_rr or (stated if is_proved else None)):
        raise SteamRRError(
            f"{series.image.name} may be STEAM, as {hint}. If it is, its b-values depend on the heart rate: give "
            "the RR interval in ms that the protocol assumed with --steam-rr; it is often 1000. For a spin echo "
            "or a scan without gating, give --steam-rr 0."
        )
    text = f"STEAM: each image's b was multiplied by its RR interval ÷ the {assumed:g} ms that the protocol assumed."
    notices = [Notice("steam", Rank.ROUTINE, text)]
    if stated and stated != assumed:
        text = f"The protocol was taken to assume an RR of {assumed:g} ms, as was asked, but its header says {stated:g} ms."
        notices.append(Notice("steam-rr-differs", Rank.WARNING, text))
    references = _is_reference(series) if "SIEMENS" in stack.manufacturer else series.gradients.bvals == 0
    if references.any() and spoiler_b is None:
        spoiler_b = USUAL_SPOILER_B
        text = f"The header does not give the spoiler's b, so b = 0 was taken to be the usual {spoiler_b:g} s/mm²."
        notices.append(Notice("steam-spoiler", Rank.NOTE, text))
    bvals = np.where(references, spoiler_b or 0.0, series.gradients.bvals)
    gradients = (_with_spoiler(series, references) if spoiler_b else series.gradients)._replace(bvals=bvals)
    corrected = bvals * _intervals(series, stack) / assumed
    return replace(series, gradients=gradients, corrected=corrected).noting(*notices)


def without_heartbeats(series: Series, steam_rr: float | None) -> Series:
    """A series that is not DICOM. Only the exchange format's table can give its images their true b."""
    if series.corrected is not None:
        spoiled = (series.gradients.bvals == 0) & (series.corrected > 0).all(axis=0)
        return replace(series, gradients=_with_spoiler(series, spoiled))
    if steam_rr:
        raise InputError(
            f"{series.image.name} does not hold the RR interval of each image, which --steam-rr needs. Choose "
            "the DICOM folder of a gated scan, or leave the option out."
        )
    facts = read_sidecar(series.files[0])
    gated = "TriggerDelayTime" in facts or bool(
        GATED_OPTIONS & set(re.findall(r"\w+", str(facts.get("ScanOptions"))))
    )
    is_proved = _proves_steam(str(facts.get("ImageComments")))
    hint = "its header says so" if is_proved else _hint(series, gated)
    # Nominal b-values are round numbers, so others have been corrected already.
    if not hint or (series.gradients.bvals % 5).any():
        return series
    if steam_rr is None:
        raise UncorrectedSteamError(
            f"{series.image.name} may be STEAM, as {hint}. If it is, its b-values are not corrected for heart rate, "
            "and its MD would be wrong: open its DICOM folder instead. For a spin echo or a scan without gating, "
            "give --steam-rr 0."
        )
    return series.noting(UNCORRECTED if is_proved else NOT_STEAM)
