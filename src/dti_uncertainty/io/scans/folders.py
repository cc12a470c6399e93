"""What a folder holds: diffusion series, and images that the scanner calculated from them."""

import re
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ...core.errors import InputError
from ...core.notices import Notice, Rank, listed
from ...core.scan import Source
from ...core.scheme import UNKNOWNS
from ..dicom.conversion import converted
from ..dicom.series import completed, dicom_files, faults, holds_dicom, open_converted, without_gradients
from ..dicom.steam import without_heartbeats
from ..images.image import Image
from ..names import (
    MRTRIX,
    NIFTI,
    NRRD,
    PARREC,
    GradientFiles,
    files_under,
    find_gradients,
    has_suffix,
    is_bids,
)
from .choices import Candidate, Choice, choose
from .series import Series, not_measured, open_image, open_series
from .sidecars import Origin, is_phase, origin_of


class Contents(NamedTuple):
    """What a path gave, the files that may be recorded as read, and the scans that it offers."""

    series: list[Series]
    notices: list[Notice]
    files: list[Path]
    scans: dict[str, str]


def _volume_count(path: Path) -> int:
    try:
        return open_image(path).shape[3]
    except InputError:
        return 0


def looks_like_series(path: Path) -> bool:
    """A measured image with enough volumes for a tensor, or with gradient files of its own name."""
    return (
        has_suffix(path, NIFTI + NRRD + PARREC)
        and (_has_own_gradients(path) or _volume_count(path) >= UNKNOWNS)
        and origin_of(path) is Origin.MEASURED
    )


def _has_own_gradients(path: Path) -> bool:
    try:
        return any(find_gradients(path, GradientFiles(), shared=False))
    except InputError:
        return True  # there are several


def _natural_order(name: str) -> list[str]:
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def _open_all(images: dict[str, Path], open_one: Callable[[Path, str], Series]) -> list[Candidate]:
    candidates = []
    for name in sorted(images, key=_natural_order):
        try:
            candidates.append(Candidate(name, images[name], open_one(images[name], name)))
        except InputError as error:
            candidates.append(Candidate(name, images[name], error))
    return candidates


def _diffusion_series(candidates: list[Candidate]) -> list[Candidate]:
    """Not masks, maps and phase images; but a damaged series is never passed over in silence."""
    return [
        one
        for one in candidates
        if origin_of(one.path) is Origin.MEASURED
        and not is_phase(one.path)
        and (isinstance(one.opened, Series) or is_bids(one.path) or _has_own_gradients(one.path))
    ]


def _adc_maps(paths: Iterable[Path]) -> list[Image]:
    maps = []
    for path in paths:
        with suppress(InputError):  # a map is only for comparison
            if origin_of(path) is Origin.ADC and (image := open_image(path)).shape[3] == 1:
                maps.append(image)
    return maps


def _choose(folder: Path, candidates: list[Candidate], source: Source, may_join: bool) -> Choice:
    origins = {one.path: origin_of(one.path) for one in candidates}
    offered = _diffusion_series(candidates) or [
        one
        for one in candidates
        if has_suffix(one.path, MRTRIX)
        or (origins[one.path] is Origin.MEASURED and _volume_count(one.path) > 1)
    ]
    if not offered and set(origins.values()) - {Origin.MEASURED}:
        raise not_measured(f"{folder.name} holds no diffusion series, only")
    if not offered:
        raise InputError(
            f"{folder.name} holds no diffusion series: no image in it has b-values. Choose a folder of DICOM "
            "files, or a 4-D NIfTI or NRRD image with its gradients."
        )
    choice = choose(folder, candidates, offered, _adc_maps(origins), source.series, may_join)
    if Origin.CALCULATED in origins.values():
        text = "Images that the scanner calculated, as for a higher b-value, are no measurements and were left out."
        choice.notices.append(Notice("calculated-left-out", Rank.ROUTINE, text))
    return choice


def _open_dicom(folder: Path, source: Source, cleanup: ExitStack) -> Contents:
    conversion, given = cleanup.enter_context(converted(dicom_files(folder))), gradient_files(source)
    unusable = faults(conversion)
    images = {name: path for name, path in conversion.images.items() if name not in unusable}
    candidates = _open_all(images, partial(open_converted, conversion, given))
    notices = []
    if conversion.status:
        unusable[""] = (
            f"dcm2niix could not convert every DICOM file (exit status {conversion.status}). Files may be "
            "missing or damaged; export them again."
        )
    if unusable:
        fault = " ".join(unusable.values())
        if not _diffusion_series(candidates) or unusable.keys() & set(source.series):
            raise InputError(f"{folder.name}: {fault}")
        notices.append(Notice("dicom-left-out", Rank.WARNING, f"Part of the folder was left out. {fault}"))
    series, passed_over, scans = _choose(folder, candidates, source, may_join=False)
    numbers = listed(one.files[0].stem for one in series)
    if not any(one.gradients.bvals.any() for one in series):
        raise without_gradients(numbers)
    notices.append(Notice("dicom", Rank.ROUTINE, f"dcm2niix converted DICOM series {numbers}."))
    series = [completed(one, conversion, source.steam_rr) for one in series]
    return Contents(series, notices + passed_over, [folder, *filter(None, given)], scans)


def gradient_files(source: Source) -> GradientFiles:
    return GradientFiles(source.bval, source.bvec, source.grad)


def open_folder(folder: Path, source: Source, cleanup: ExitStack) -> Contents:
    """Images that are ready to use come before the scanner's own files. `cleanup` removes converted ones."""
    files = {path.relative_to(folder).as_posix(): path for path in files_under(folder)}

    def open_those(suffixes: tuple[str, ...]) -> list[Candidate]:
        images = {name: path for name, path in files.items() if has_suffix(path, suffixes)}
        return _open_all(
            images, lambda path, name: open_series(open_image(path, name), gradient_files(source))
        )

    candidates = open_those(NIFTI + NRRD)
    if not _diffusion_series(candidates):
        if holds_dicom(folder):
            return _open_dicom(folder, source, cleanup)
        candidates += open_those((".par", *MRTRIX))
    series, notices, scans = _choose(folder, candidates, source, may_join=True)
    series = [without_heartbeats(one, source.steam_rr) for one in series]
    return Contents(series, notices, [file for one in series for file in one.files], scans)
