"""Which of a folder's images make the scan."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..core.errors import InputError, SeveralSeriesError
from ..core.notices import Notice, Rank
from ..core.scan import describe_shape
from ..core.scheme import UNKNOWNS, UNWEIGHTED_B
from .dicom import convert, holds_dicom
from .names import NIFTI, NRRD, GradientFiles, beside, files_under, find_gradients, has_suffix, is_bids, stem
from .series import Series, corrections_file, open_image, open_series
from .sidecars import is_phase, read_sidecar

EVERY_SERIES = "all"
PROTOCOL = ("ProtocolName", "EchoTime", "PhaseEncodingDirection")
LISTED = 12  # choices that a message spells out


class Contents(NamedTuple):
    """What a path gave, and the files that may be recorded as read."""

    series: list[Series]
    notices: list[Notice]
    files: list[Path]


class Candidate(NamedTuple):
    """A series, or why it cannot be opened: that is told only if it is chosen."""

    name: str
    path: Path
    opened: Series | InputError

    def series(self) -> Series:
        if isinstance(self.opened, InputError):
            raise self.opened
        return self.opened

    def describe(self) -> str:
        if isinstance(self.opened, InputError):
            return f"{self.name} (cannot be opened as it is)"
        shape, bvals = self.opened.image.shape, self.opened.gradients.bvals
        return f"{self.name} ({describe_shape(shape)}, b up to {bvals.max():.0f})"

    @property
    def is_directed(self) -> bool:
        return isinstance(self.opened, InputError) or bool(self.opened.gradients.bvecs.any())

    @property
    def is_trace(self) -> bool:
        return not self.is_directed and self.series().gradients.bvals.max() > UNWEIGHTED_B


def _volume_count(path: Path) -> int:
    try:
        return open_image(path).shape[3]
    except InputError:
        return 0


def looks_like_series(path: Path) -> bool:
    """An image with enough volumes for a tensor, or with gradient files of its own name."""
    return has_suffix(path, NIFTI + NRRD) and (_has_own_gradients(path) or _volume_count(path) >= UNKNOWNS)


def _has_own_gradients(path: Path) -> bool:
    try:
        return any(find_gradients(path, GradientFiles(), shared=False))
    except InputError:
        return True  # there are several


def _natural_order(name: str) -> list[str]:
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def _open_all(images: dict[str, Path], given: GradientFiles, prefix: str = "") -> list[Candidate]:
    candidates = []
    for name in sorted(images, key=_natural_order):
        path = images[name]
        try:
            image = open_image(path, prefix + name)
            candidates.append(Candidate(name, path, open_series(image, given)))
        except InputError as error:
            candidates.append(Candidate(name, path, error))
    return candidates


def _diffusion_series(candidates: list[Candidate]) -> list[Candidate]:
    """Not masks, maps and phase images; but a damaged series is never passed over in silence."""
    found = [
        one
        for one in candidates
        if isinstance(one.opened, Series)
        or ((is_bids(one.path) or _has_own_gradients(one.path)) and not is_phase(one.path))
    ]
    return [one for one in found if not one.is_trace] or found


def _is_exchange_format(candidates: list[Candidate]) -> bool:
    """Separate acquisitions side by side, with tables of corrected b or else with one protocol."""
    paths = [one.path for one in candidates]
    if len({path.parent for path in paths}) > 1 or any(map(is_bids, paths)):
        return False
    facts = [read_sidecar(path) for path in paths]
    numbers = [str(fact["SeriesNumber"]) for fact in facts if "SeriesNumber" in fact]
    if len(set(numbers)) < len(numbers):
        return False  # a series and its processed copy
    protocols = {str([fact.get(key) for key in PROTOCOL]) for fact in facts}
    return all(map(corrections_file, paths)) or (
        len(protocols) == 1 and all(beside(p, ".json") for p in paths)
    )


def _ask(cause: str, candidates: list[Candidate]) -> SeveralSeriesError:
    listed = "; ".join(one.describe() for one in candidates[:LISTED]) + "; …" * (len(candidates) > LISTED)
    return SeveralSeriesError(
        f"{cause}: {listed}. Choose with --series; to join several, repeat it or give "
        f"--series {EVERY_SERIES}.",
        [one.name for one in candidates],
    )


def _named(folder: Path, name: str, candidates: list[Candidate], offered: list[Candidate]) -> list[Candidate]:
    if name == EVERY_SERIES:
        return offered
    matches = [one for one in candidates if name == one.name] or [
        one for one in candidates if name in (one.path.name, stem(one.path))
    ]
    if len(matches) != 1:
        raise _ask(f"{folder.name} has no single series named {name}. It holds", offered)
    return matches


def _choose(
    folder: Path, candidates: list[Candidate], names: Sequence[str], may_join: bool
) -> tuple[list[Series], list[Notice]]:
    offered = _diffusion_series(candidates) or [one for one in candidates if looks_like_series(one.path)]
    if not offered:
        raise InputError(
            f"{folder.name} holds no diffusion series. Choose a folder of DICOM files, or a 4-D NIfTI or "
            "NRRD image with its gradients."
        )
    if names:
        chosen = [one for name in names for one in _named(folder, name, candidates, offered)]
    elif may_join and _is_exchange_format(offered):
        chosen = offered
    else:
        chosen = [one for one in offered if one.is_directed] or offered
        if len(chosen) > 1:
            raise _ask(f"{folder.name} holds {len(chosen)} diffusion series", offered)
    series = [one.series() for one in {one.name: one for one in chosen}.values()]
    held = sum(isinstance(one.opened, Series) or looks_like_series(one.path) for one in candidates)
    text = f"Of the {held} series in the folder, {len(series)} went into the scan."
    return series, [Notice("series-left-out", Rank.ROUTINE, text)] if len(series) < held else []


def _open_dicom(folder: Path, given: GradientFiles, names: Sequence[str], scratch: Path) -> Contents:
    images, incomplete, order_guessed, status = convert(folder, scratch)
    candidates, notices = _open_all(images, given, "DICOM series "), []
    if status or incomplete:
        fault = (
            f"DICOM series {', '.join(incomplete)} is incomplete"
            if incomplete
            else f"dcm2niix could not convert every DICOM file (exit status {status})"
        )
        if not _diffusion_series(candidates):
            raise InputError(f"{folder.name}: {fault}. Files are missing or damaged; export them again.")
        notices.append(
            Notice("dicom-left-out", Rank.WARNING, f"{fault}, so part of the folder was left out.")
        )
    series, passed_over = _choose(folder, candidates, names, may_join=False)
    for one in series:
        notices.append(Notice("dicom", Rank.ROUTINE, f"dcm2niix converted {one.image.name}."))
        if one.files[0].stem in order_guessed:
            text = (
                f"The images of {one.image.name} are not numbered in slice order. If any file is missing, "
                "slices may lie in the wrong volume."
            )
            notices.append(Notice("slice-order", Rank.WARNING, text))
    return Contents(series, notices + passed_over, [folder, *filter(None, given)])


def open_folder(folder: Path, given: GradientFiles, names: Sequence[str], scratch: Path) -> Contents:
    """Images that are ready to use come before DICOM files, which are converted into `scratch`."""
    images = {
        path.relative_to(folder).as_posix(): path
        for path in files_under(folder)
        if has_suffix(path, NIFTI + NRRD)
    }
    candidates = _open_all(images, given)
    if not _diffusion_series(candidates) and holds_dicom(folder):
        return _open_dicom(folder, given, names, scratch)
    series, notices = _choose(folder, candidates, names, may_join=True)
    return Contents(series, notices, [file for one in series for file in one.files])
