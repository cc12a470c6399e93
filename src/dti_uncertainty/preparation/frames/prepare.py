"""From a scan as it came to aligned frames, of which the corrupted ones are left out."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...core.blocks import Control, in_threads
from ...core.errors import InputError
from ...core.notices import Notice, Rank, counted
from ...core.scan import Scan
from ...core.scheme import Scheme
from ...core.settings import ScanSettings
from .alignment import measure_motion
from .displacement import Motion
from .dropouts import Dropouts, find_dropouts, gives_tensor
from .leftover import AlignmentError, Doubts, excess_scatter
from .shading import shading
from .wall_signal import wall_signal
from .window import Window

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_DEFORMATION = 0.03  # of the wall's width with its rim, which makes about one voxel in vivo


@dataclass(frozen=True, eq=False)
class PreparedFrames:
    """A prepared scan, and what was done to each of its frames. Arrays are (slices, frames).

    Attributes
    ----------
    motions
        For each slice with a wall, the motion of its usable frames.
    shifts, deformation
        (Z, N, 2): how far along i and j the wall lay from its median position, and the root mean square of
        the rest of its motion. Both are in voxels.
    misfit
        The share of signal lost in the worst sixth of the wall; NaN where no other frame predicts it.
    rejected
        Left out by this step. Frames that the reader left out do not count.
    measured
        The usable frames of the slices with a wall.
    """

    scan: Scan
    motions: Mapping[int, Motion]
    shifts: np.ndarray
    deformation: np.ndarray
    misfit: np.ndarray
    rejected: np.ndarray
    measured: np.ndarray
    decided_by_user: np.ndarray

    def table(self) -> "DataFrame":
        """A row for each frame that was measured or decided on."""
        from pandas import DataFrame

        listed = self.measured | self.decided_by_user
        slices, frames = np.nonzero(listed)
        return DataFrame(
            {
                "slice": slices,
                "frame": frames,
                "b": self.scan.bvals[listed],
                "shift_i": self.shifts[listed][:, 0],
                "shift_j": self.shifts[listed][:, 1],
                "misfit": self.misfit[listed],
                "rejected": self.rejected[listed],
                "decided_by": np.where(self.decided_by_user[listed], "user", "auto"),
                "deformation": self.deformation[listed],
            }
        )


class _Survey(NamedTuple):
    """All that does not depend on the user's decisions. `latest` is what the last decisions made of it."""

    wall: np.ndarray
    align: bool
    data: np.ndarray
    motions: dict[int, Motion]
    error: AlignmentError | None
    misfit: np.ndarray
    corrupted: np.ndarray
    latest: dict[Hashable, PreparedFrames]


class _SliceSurvey(NamedTuple):
    """Of a slice's usable frames. `aligned` is None if they were still."""

    motion: Motion
    doubts: Doubts | None
    aligned: np.ndarray | None
    dropouts: Dropouts
    excess: np.ndarray | float = 0.0


def prepare_frames(
    scan: Scan,
    wall: np.ndarray,
    settings: ScanSettings,
    decisions: Mapping[tuple[int, int], bool],
    control: Control,
) -> PreparedFrames:
    """Align and reject as `settings` say. `decisions[slice, frame]` rejects (True) or restores a frame."""
    wall = np.asarray(wall) != 0
    if wall.shape != scan.shape:
        raise InputError(
            f"The mask has shape {wall.shape} and the scan {scan.shape}. Give a mask on its grid."
        )
    decided, unwanted = _read_decisions(scan, decisions)
    # The latest is kept, so that a click on one frame does not align all of them again.
    kept: dict[str, _Survey] = scan.derived("survey of frames", dict)
    survey = kept.get("latest")
    if survey is None or survey.align != settings.align or not np.array_equal(survey.wall, wall):
        survey = _survey(scan, wall, settings.align, control)
    # So is the prepared scan, with all that is derived from it.
    key = settings.reject, decided.tobytes(), unwanted.tobytes()
    prepared = survey.latest.get(key) or _decide(scan, survey, decided, unwanted, settings.reject)
    kept["latest"] = survey._replace(latest={key: prepared})
    return prepared


def _decide(
    scan: Scan, survey: _Survey, decided: np.ndarray, unwanted: np.ndarray, reject: bool
) -> PreparedFrames:
    rejected = np.where(decided, unwanted, survey.corrupted & reject)
    for k in np.flatnonzero(unwanted.any(axis=1)).tolist():
        # The user's rejections come first: automatic ones give way, mildest first, until a tensor fits.
        for n in sorted(np.flatnonzero(rejected[k] & ~decided[k]), key=survey.misfit[k].__getitem__):
            rejected[k, n] = gives_tensor(scan.schemes[k], ~rejected[k, scan.usable[k]])
    measured = scan.usable & np.reshape(survey.wall.any(axis=(0, 1)), (-1, 1))
    shifts, deformation = _sizes(survey, scan.usable)
    if survey.data is not scan.data or survey.error or rejected.any():
        usable, notices = scan.usable & ~rejected, _notices(shifts, deformation, rejected, unwanted)
        notices += _too_deformed(survey.motions, deformation, scan.usable)
        scan = replace(
            scan,
            data=survey.data,
            usable=usable,
            alignment_error=survey.error,
            notices=(*scan.notices, *notices),
        )
    return PreparedFrames(
        scan, survey.motions, shifts, deformation, survey.misfit.copy(), rejected, measured, decided
    )


def _sizes(survey: _Survey, usable: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's shift and deformation in the wall."""
    shifts, deformation = np.zeros((*usable.shape, 2)), np.zeros(usable.shape)
    for k, motion in survey.motions.items():
        shifts[k, usable[k]] = motion.shifts
        if motion.heights is not None:
            moves = motion.at_voxels(*np.nonzero(survey.wall[:, :, k]))
            shifts[k, usable[k]] = moves.mean(axis=-1)
            deformation[k, usable[k]] = np.sqrt(moves.var(axis=-1).sum(axis=-1))
    return shifts, deformation


def _read_decisions(scan: Scan, decisions: Mapping[tuple[int, int], bool]) -> tuple[np.ndarray, np.ndarray]:
    """The usable frames that the user decided on, and those of them to reject."""
    decided, unwanted = np.zeros((2, *scan.usable.shape), bool)
    slices, frames = scan.usable.shape
    for (k, n), reject in decisions.items():
        if not (0 <= k < slices and 0 <= n < frames):
            raise InputError(
                f"{scan.name}: there is a decision on slice {k}, frame {n}, but the slices run from 0 to "
                f"{slices - 1} and the frames from 0 to {frames - 1}. Remove that decision."
            )
        decided[k, n], unwanted[k, n] = scan.usable[k, n], scan.usable[k, n] and reject
    for k in np.flatnonzero(unwanted.any(axis=1)).tolist():
        kept = scan.usable[k] & ~unwanted[k]
        try:
            Scheme(scan.bvals[k, kept], scan.bvecs[k, kept]).check()
        except InputError as error:
            raise InputError(
                f"{scan.name}, slice {k}, without the frames that you rejected: {error} Restore some of them."
            ) from None
    return decided, unwanted


def _survey(scan: Scan, wall: np.ndarray, align: bool, control: Control) -> _Survey:
    scan.check()
    data, shape = scan.data, scan.usable.shape
    misfit, corrupted, shells = np.full(shape, np.nan), np.zeros(shape, bool), np.zeros(shape, int)
    motions, doubts, excess = {}, {}, np.zeros(shape)
    slices = np.flatnonzero(wall.any(axis=(0, 1))).tolist()
    outcomes = in_threads(lambda k: _survey_slice(scan, k, wall[:, :, k], align), slices, control)
    for done, (k, found) in enumerate(zip(slices, outcomes, strict=True), 1):
        usable = scan.usable[k]
        motions[k], shells[k, usable] = found.motion, scan.schemes[k].shells
        misfit[k, usable], corrupted[k, usable] = found.dropouts
        if found.aligned is not None:
            data = data.copy(order="F") if data is scan.data else data
            data.T[usable, k] = found.aligned.transpose(0, 2, 1)
        if found.doubts is not None:
            weights = np.zeros((len(found.doubts.weights), len(usable)))
            weights[:, usable], excess[k, usable] = found.doubts.weights, found.excess
            doubts[k] = Doubts(found.doubts.motion, weights)
        control.progress(done, len(slices))
    return _Survey(
        wall,
        align,
        data,
        motions,
        AlignmentError(doubts, shells, excess) if doubts else None,
        misfit,
        corrupted,
        {},
    )


def _survey_slice(scan: Scan, k: int, wall: np.ndarray, align: bool) -> _SliceSurvey:
    frames, scheme = scan.frames(k), scan.schemes[k]
    motion, doubts = Motion(np.zeros((len(frames), 2))), None
    if align:
        motion, doubts = measure_motion(Window.around(wall, frames), scheme)
    if not motion:
        return _SliceSurvey(motion, doubts, None, find_dropouts(wall_signal(frames, wall, scheme), scheme))
    aligned = motion.undo(frames)
    signal = wall_signal(aligned, wall, scheme)
    shifts = motion.at_voxels(*signal.places.T).mean(axis=-1) if len(signal.places) else motion.shifts
    dropouts = find_dropouts(signal, scheme)
    if (slopes := shading(signal, shifts, ~dropouts.corrupted)).any():
        aligned /= np.exp(motion.along(slopes, wall.shape)).astype(np.float32)
        signal = wall_signal(aligned, wall, scheme)
        dropouts = find_dropouts(signal, scheme)
    return _SliceSurvey(
        motion, doubts, aligned, dropouts, excess_scatter(signal, scheme.shells, ~dropouts.corrupted)
    )


def _too_deformed(motions: Mapping[int, Motion], deformation: np.ndarray, usable: np.ndarray) -> list[Notice]:
    slices = [
        k
        for k, motion in motions.items()
        if motion.box is not None
        and np.median(deformation[k, usable[k]]) > MAX_DEFORMATION * np.ptp(motion.box, axis=0).max()
    ]
    text = (
        f"In {counted(len(slices), 'slice')}, the tissue's shape differs more between frames than alignment can undo, "
        "so the values there may be wrong. In a heart, check that all frames show one phase of the heartbeat."
    )
    return [Notice("deformation", Rank.WARNING, text)] if slices else []


def _notices(
    shifts: np.ndarray, deformation: np.ndarray, rejected: np.ndarray, unwanted: np.ndarray
) -> list[Notice]:
    notices = []
    if moved := int(shifts.any(axis=(1, 2)).sum()):
        largest = np.linalg.norm(shifts, axis=-1).max()
        deformed = (
            f", and deformations of up to {deformation.max():.1f} were undone" if deformation.any() else ""
        )
        notices.append(
            f"The frames of {counted(moved, 'slice')} were aligned, by up to {largest:.1f} voxels{deformed}."
        )
    if rejected.any():
        by_user = f", {unwanted.sum():,} of them by you" if unwanted.any() else ""
        notices.append(f"Rejected: {counted(int(rejected.sum()), 'frame')}{by_user}.")
    return [Notice("frames", Rank.ROUTINE, text) for text in notices]
