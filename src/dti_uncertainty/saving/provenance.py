"""What a record says of its inputs and software, and how the scan is found again."""

import hashlib
import platform
from dataclasses import asdict, replace
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from .. import PRODUCT, __version__
from ..core.errors import InputError, SteamRRError
from ..core.scan import Scan
from ..core.settings import Settings
from ..io.dicom.steam import NOT_STEAM, UNCORRECTED
from ..io.names import stem
from ..io.scans.choices import EVERY_SERIES
from ..io.scans.load import load_scan
from ..study.kind import Kind
from ..study.marks import Marks
from .contents import checksums_of, is_unchanged
from .migration import NEVER_ASKED, Record
from .routes import follow, route_to

LIBRARIES = ("numpy", "scipy", "numba", "emcee", "nibabel", "pandas", "statsmodels", "dcm2niix")
GRADIENTS = ("bval", "bvec", "grad")


@cache
def versions() -> dict[str, str]:
    return {
        "python": platform.python_version(),
        PRODUCT: __version__,
        **{name: version(name) for name in LIBRARIES},
    }


def recipe_digest(kind: Kind, scan: Scan, marks: Marks, settings: Settings) -> str:
    """Equal for analyses that give equal results."""
    source = scan.source
    read = (list(scan.checksums.values()), _series_of(scan), source.steam_rr) if source else scan.digest
    recipe = kind.name, len(kind.revisions), read, marks.digest, asdict(settings), __version__
    return hashlib.sha256(repr(recipe).encode()).hexdigest()


def _series_of(scan: Scan) -> list[str | int]:
    """DICOM series by their numbers, as text, and images by their places among the scan's files."""
    if scan.source is None:
        return []
    folders = [path for path in scan.source.paths if path.is_dir()]
    names = [
        {file.name, stem(file), *(file.relative_to(f).as_posix() for f in folders if f in file.parents)}
        for file in scan.files
    ]
    chosen: list[str | int] = []
    for series in scan.source.series:
        if series == EVERY_SERIES or any(folder in scan.checksums for folder in folders):
            chosen.append(series)
        else:
            chosen += [n for n, known_as in enumerate(names) if series in known_as][:1]
    return chosen


def describe_source(scan: Scan, folder: Path) -> Record:
    """Routes start from the results, so that the two can move together."""
    source = scan.source
    gradients = {kind: source and getattr(source, kind) for kind in GRADIENTS}
    return {
        "digest": None if scan.checksums else scan.digest,
        "files": [
            {"route": route_to(file, folder), "checksum": known} for file, known in scan.checksums.items()
        ],
        "paths": [route_to(path, folder) for path in source.paths] if source else [],
        "series": _series_of(scan),
        "steam_rr": source and source.steam_rr,
        **{kind: file and route_to(file, folder) for kind, file in gradients.items()},
    }


def find_scan(source: Record, folder: Path, given: Scan | None) -> Scan:
    """The scan that a record describes. One that has changed is refused, by its file's name."""
    scan = given or _load(source, folder)
    expected = {file["checksum"] for file in source["files"]}
    present = set()
    for file, known in scan.checksums.items():
        alike = {known} if known in expected or not file.exists() else checksums_of(file)
        if known not in alike or not alike & expected:
            raise _changed(file)
        present |= alike
    now = describe_source(scan, folder)
    numbers = [
        [one for one in record["series"] if str(one) == one != EVERY_SERIES] for record in (source, now)
    ]
    if not expected <= present or now["digest"] != source["digest"] or numbers[0] != numbers[1]:
        raise InputError(f"{scan.name} is not the scan that was analysed. Give that scan as it was.")
    if source["steam_rr"] not in (now["steam_rr"], NEVER_ASKED):
        way_out = (
            "Leave out --steam-rr"
            if source["steam_rr"] is None
            else f"Give --steam-rr {source['steam_rr']:g}"
        )
        raise InputError(f"{scan.name} was analysed with another RR interval. {way_out}.")
    return scan


def _changed(file: Path) -> InputError:
    return InputError(
        f"{file.name} changed after the analysis was saved, or belongs to another scan. Restore the input, "
        "give its new place with --scan, or run a new analysis."
    )


def _find_file(file: Record, folder: Path) -> Path:
    candidates = follow(file["route"], folder)
    for candidate in candidates:
        if is_unchanged(candidate, file["checksum"]):
            return candidate
    if candidates:
        raise _changed(candidates[0])
    raise InputError(
        f"The scan of {folder}, or one of its files, is no longer where it was. If it has moved or has another "
        "name, open it first, or give it with --scan."
    )


def _load(source: Record, folder: Path) -> Scan:
    if not source["paths"]:
        raise InputError("This analysis was made from arrays. Pass the same scan along with it.")
    files = [_find_file(file, folder) for file in source["files"]]
    places = {place for file in files for place in (file, *file.parents)}

    def find(route: str, used: list[Path]) -> Path | None:
        return next((path for path in follow(route, folder) if path in places and path not in used), None)

    paths: list[Path] = []
    for route in source["paths"]:
        # Two images may share a route. The files are in the order in which they were read.
        images = (file for file in files if file not in paths and route_to(file, folder) == route)
        if path := next(images, None) or find(route, paths):
            paths.append(path)

    def series_name(series: str | int) -> str:
        if isinstance(series, str):
            return series
        return (
            files[series]
            .relative_to(next(path for path in paths if path in files[series].parents))
            .as_posix()
        )

    gradients: dict[str, Any] = {kind: source[kind] and find(source[kind], []) for kind in GRADIENTS}
    load = partial(load_scan, *paths, series=list(map(series_name, source["series"])), **gradients)
    if source["steam_rr"] not in (NEVER_ASKED, None):
        return load(steam_rr=source["steam_rr"])
    try:
        return load()
    except SteamRRError:  # the release that saved it saw no reason to ask, and kept the nominal b-values
        scan = load(steam_rr=0)
        notices = tuple(UNCORRECTED if notice == NOT_STEAM else notice for notice in scan.notices)
        return replace(scan, notices=notices, source=scan.source and replace(scan.source, steam_rr=None))
