"""A sheet for a folder of subjects' scans, from the names of its folders."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ..core.errors import InputError
from ..io.dicom.series import GLANCE, is_dicom
from ..io.names import MAX_DEPTH, NIFTI, NRRD, files_under, has_suffix
from ..io.scans.folders import looks_like_series
from ..io.text.parsing import guard_formula, read_sheet
from ..io.text.sheets import write_sheet
from .sheet import MISSING, Subject

MASK = re.compile("mask|label|seg|roi|wall", re.IGNORECASE)
# Differences are taken from the first group and the first visit, so these go first, whatever the alphabet says.
STARTS = re.compile(
    r"(controls?|ctrl|hc|healthy|normals?|volunteers?|placebo|sham|baseline|before|pre)(?![a-z])"
)
NOT_SCANS = ("derivatives", "sourcedata")  # of a BIDS data set


def _rank(name: str) -> tuple[bool, str]:
    """Without regard to case, and with 2 before 10."""
    name = name.casefold().removeprefix("ses-")
    return not STARTS.match(name), re.sub(r"\d+", lambda number: number[0].zfill(12), name)


def _folders_in(folder: Path) -> list[Path]:
    found = [path for path in folder.iterdir() if path.is_dir() and path.name[0] != "."]
    return sorted((path for path in found if path.name not in NOT_SCANS), key=lambda path: _rank(path.name))


def _examinations(folder: Path, depth: int) -> set[str]:
    """What tells apart the DICOM examinations under a folder, from one file of each folder that has any."""
    from pydicom import dcmread

    if (file := next(filter(is_dicom, islice(folder.iterdir(), GLANCE)), None)) is not None:
        with suppress(Exception):  # whatever is wrong with the file is told when the scan is read
            header = dcmread(file, stop_before_pixels=True, force=True)
            return {f"{header.get('PatientID')} {header.get('StudyInstanceUID')}"}
    inner = _folders_in(folder) if depth < MAX_DEPTH else []
    return set().union(*(_examinations(path, depth + 1) for path in inner))


def _scan_folders(folder: Path, depth: int = 0) -> Iterator[Path]:
    """Each holds diffusion images itself, or is one DICOM examination, which may have a folder for each series."""
    if any(map(looks_like_series, islice(folder.iterdir(), GLANCE))):
        yield folder
        return
    if len(_examinations(folder, depth)) == 1 and not any(map(looks_like_series, files_under(folder))):
        yield folder
    elif depth < MAX_DEPTH:
        for inner in _folders_in(folder):
            yield from _scan_folders(inner, depth + 1)


def holds_several_scans(folder: Path) -> bool:
    return folder.is_dir() and len(list(islice(_scan_folders(folder), 2))) > 1


def _only(folder: Path, wanted: re.Pattern, suffixes: tuple[str, ...]) -> Path | None:
    found = [path for path in folder.iterdir() if has_suffix(path, suffixes) and wanted.search(path.name)]
    found = [path for path in found if not looks_like_series(path)]
    return found[0] if len(found) == 1 else None


def _roles(levels: list[tuple[str, ...]]) -> list[str]:
    """What each level of folders names. The subjects' has the most names; groups lie above it, and visits below."""
    counts = [len(set(level)) for level in levels]
    subjects = next(
        (n for n, level in enumerate(levels) if all(name.startswith("sub-") for name in level)),
        counts.index(max(counts)),
    )
    return ["group"] * subjects + ["subject"] + ["visit"] * (len(levels) - subjects - 1)


def _bids_groups(folder: Path) -> dict[str, str]:
    with suppress(InputError):
        rows = read_sheet(folder / "participants.tsv", ("participant_id", "group"))
        return {row["participant_id"].text: row["group"].text for row in rows}
    return {}


def propose_sheet(folder: Path) -> list[Subject]:
    """A row for each scan under the folder, with the mask, landmarks and points that lie beside it."""
    scans = list(_scan_folders(folder))
    parts = [scan.relative_to(folder).parts for scan in scans]
    levels = [level for level in zip(*parts, strict=False) if len(set(level)) > 1]
    roles, groups = _roles(levels), _bids_groups(folder)
    names = [
        {
            role: " ".join(level[n] for level, own in zip(levels, roles, strict=True) if own == role)
            for role in ("group", "subject", "visit")
        }
        for n in range(len(scans))
    ]
    if len({(one["subject"], one["visit"]) for one in names}) < len(names):  # each group counts from 1
        names = [one | {"subject": " ".join(own), "visit": ""} for one, own in zip(names, parts, strict=True)]
    subjects = [
        Subject(
            one["subject"],
            scan,
            mask=_only(scan, MASK, NIFTI + NRRD),
            landmarks=_only(scan, re.compile("landmarks"), (".csv",)),
            points=_only(scan, re.compile("points"), (".csv",)),
            group="" if (group := groups.get(one["subject"], one["group"])).lower() in MISSING else group,
            visit=one["visit"],
        )
        for scan, one in zip(scans, names, strict=True)
    ]
    return sorted(subjects, key=lambda row: (not row.group, _rank(row.group)))


def write_proposal(path: Path, subjects: Sequence[Subject]) -> None:
    """The columns for groups and visits are there even if they are empty, to be filled in."""

    def cell(value: str | Path | None) -> str:
        if isinstance(value, Path):
            value = (
                value.relative_to(path.parent) if value.is_relative_to(path.parent) else value
            ).as_posix()
            return f"./{value}" if guard_formula(value) != value else value
        return guard_formula(value or "")

    files = [name for name in ("mask", "landmarks", "points") if any(getattr(row, name) for row in subjects)]
    columns = ["subject", "group", "visit", "scan", *files]
    write_sheet(path, columns, ([cell(getattr(row, name)) for name in columns] for row in subjects))
