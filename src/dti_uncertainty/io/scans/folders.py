"""Which of a folder's images make the scan."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from ...core.errors import InputError, MissingGradientsError, SeveralSeriesError
from ...core.notices import Notice, Rank
from ...core.scan import Source, describe_shape
from ...core.scheme import MAX_CONDITION, UNKNOWNS, UNWEIGHTED_B, Scheme
from ..dicom.conversion import Conversion, converted
from ..dicom.series import completed, dicom_files, faults, holds_dicom, with_own_encoding, without_gradients
from ..dicom.steam import without_heartbeats
from ..names import (
    MRTRIX,
    NIFTI,
    NRRD,
    PARREC,
    GradientFiles,
    beside,
    files_under,
    find_gradients,
    has_suffix,
    is_bids,
    stem,
)
from .layout import is_parallel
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
    return has_suffix(path, NIFTI + NRRD + PARREC) and (
        _has_own_gradients(path) or _volume_count(path) >= UNKNOWNS
    )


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
    listed = "; ".join(one.describe() for one in candidates[:LISTED])
    if len(candidates) > LISTED:
        listed += "; …"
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


def _with_references(folder: Path, chosen: Candidate, offered: list[Candidate]) -> list[Candidate]:
    """A series without b = 0 gets the folder's unweighted series, if they were acquired as it was.

    One with the opposite phase encoding is distorted the other way, and is only for correcting that.
    """
    weighted = chosen.series()
    bvals, bvecs, *_ = weighted.gradients
    references = [one for one in offered if one is not chosen and not one.is_directed]
    if bvals.min() <= UNWEIGHTED_B or not references:
        return [chosen]

    def readout(one: Candidate) -> list[object]:
        facts = read_sidecar(one.path)
        return [
            one.path.parent,
            one.series().image.shape[:3],
            facts.get("EchoTime"),
            facts.get("PhaseEncodingDirection"),
        ]

    alike = [
        one
        for one in references
        if readout(one) == readout(chosen) and is_parallel(one.series().image, weighted.image)
    ]
    if not alike and Scheme(bvals, bvecs).condition > MAX_CONDITION:
        raise _ask(
            f"{folder.name} holds no reference image with the grid, echo time and phase encoding of {chosen.name}",
            offered,
        )
    return [one for one in offered if one is chosen or one in alike]


def _choose(
    folder: Path, candidates: list[Candidate], names: Sequence[str], may_join: bool
) -> tuple[list[Series], list[Notice]]:
    offered = _diffusion_series(candidates) or [
        one for one in candidates if looks_like_series(one.path) or has_suffix(one.path, MRTRIX)
    ]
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
        chosen = _with_references(folder, chosen[0], offered)
    series = [one.series() for one in {one.name: one for one in chosen}.values()]
    held = sum(isinstance(one.opened, Series) or looks_like_series(one.path) for one in candidates)
    text = f"Of the {held} series in the folder, {len(series)} went into the scan."
    return series, [Notice("series-left-out", Rank.ROUTINE, text)] if len(series) < held else []


def _from_dicom(candidate: Candidate, conversion: Conversion) -> Candidate:
    if isinstance(candidate.opened, Series):
        return candidate._replace(opened=with_own_encoding(candidate.opened, conversion))
    if isinstance(candidate.opened, MissingGradientsError):
        return candidate._replace(opened=without_gradients(candidate.name))
    return candidate


def _open_dicom(folder: Path, source: Source, cleanup: ExitStack) -> Contents:
    conversion, given = cleanup.enter_context(converted(dicom_files(folder))), gradient_files(source)
    unusable = faults(conversion)
    images = {name: path for name, path in conversion.images.items() if name not in unusable}
    candidates = [_from_dicom(one, conversion) for one in _open_all(images, given, "DICOM series ")]
    notices = []
    if conversion.status or unusable:
        fault = (
            "; ".join(unusable.values())
            or f"dcm2niix could not convert every DICOM file (exit status {conversion.status})"
        )
        if not _diffusion_series(candidates) or unusable.keys() & set(source.series):
            raise InputError(f"{folder.name}: {fault}. Files may be missing or damaged; export them again.")
        notices.append(
            Notice("dicom-left-out", Rank.WARNING, f"{fault}, so part of the folder was left out.")
        )
    series, passed_over = _choose(folder, candidates, source.series, may_join=False)
    numbers = ", ".join(one.files[0].stem for one in series)
    if not any(one.gradients.bvals.any() for one in series):
        raise without_gradients(numbers)
    notices.append(Notice("dicom", Rank.ROUTINE, f"dcm2niix converted DICOM series {numbers}."))
    series = [completed(one, conversion, source.steam_rr) for one in series]
    return Contents(series, notices + passed_over, [folder, *filter(None, given)])


def gradient_files(source: Source) -> GradientFiles:
    return GradientFiles(source.bval, source.bvec, source.grad)


def open_folder(folder: Path, source: Source, cleanup: ExitStack) -> Contents:
    """Images that are ready to use come before the scanner's own files. `cleanup` removes converted ones."""
    files = {path.relative_to(folder).as_posix(): path for path in files_under(folder)}

    def open_those(suffixes: tuple[str, ...]) -> list[Candidate]:
        images = {name: path for name, path in files.items() if has_suffix(path, suffixes)}
        return _open_all(images, gradient_files(source))

    candidates = open_those(NIFTI + NRRD)
    if not _diffusion_series(candidates):
        if holds_dicom(folder):
            return _open_dicom(folder, source, cleanup)
        candidates += open_those((".par", *MRTRIX))
    series, notices = _choose(folder, candidates, source.series, may_join=True)
    series = [without_heartbeats(one, source.steam_rr) for one in series]
    return Contents(series, notices, [file for one in series for file in one.files])
