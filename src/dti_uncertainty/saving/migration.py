"""From the records of earlier formats to today's. The files themselves are never rewritten."""

import posixpath
import re
from typing import Any

from ..core.notices import Rank
from .routes import as_route

Record = dict[str, Any]
NEVER_ASKED = "never asked"  # format 1 took every b-value as it was, and so has no RR interval for STEAM

# The notices of format 1 that named a file or a folder, and what they become.
_NAMING_NOTICES = {
    r"Of the series in .*, only .* went into the scan\.": "Only some of the folder's series went into the scan.",
    r"(\d+ series were joined[^:]*): .*": r"\1.",
    r".* (was taken voxel for voxel; .*|has another axis order or extent, .*)": r"The mask \1",
    r"(The scan does not reach \S+ of the voxels in) .*(; they were left out\.)": r"\1 the mask\2",
    r"The gradients were taken from .*": "The gradients were taken from files that the image's folder shares.",
    r"Each image's b-value was taken from .*": "Each image's b-value was taken from the table beside it.",
}


def _notice_from_format_1(text: str) -> Record:
    for pattern, without_name in _NAMING_NOTICES.items():
        if found := re.fullmatch(pattern, text, re.DOTALL):
            text = found.expand(without_name)
            break
    return {"code": "note", "rank": Rank.NOTE.name, "text": text}


def _scan_from_format_1(scan: Record) -> Record:
    names = list(scan["checksums"])

    def series(chosen: str) -> str | int:
        """An image's name becomes its place among the files. DICOM series go by their numbers."""
        wanted = re.compile(rf"(.*/)?{re.escape(chosen)}(\.(nii|nii\.gz|nrrd|nhdr))?", re.IGNORECASE)
        images = [n for n, name in enumerate(names) if name not in scan["paths"] and wanted.fullmatch(name)]
        in_folder = any(posixpath.normpath(path) not in names for path in scan["paths"])
        return images[0] if images and in_folder and chosen != "all" else chosen

    chosen = [series(one) for one in scan.get("series", ())]
    return {
        "digest": None if names else scan["digest"],
        "files": [{"route": as_route(name), "checksum": known} for name, known in scan["checksums"].items()],
        "paths": [as_route(path) for path in scan["paths"]],
        # Beside a single image, a choice of series had no effect.
        "series": [one for one in chosen if isinstance(one, int) or re.fullmatch(r"all|\d+\w{0,6}", one)],
        "steam_rr": NEVER_ASKED,
        **{kind: scan.get(kind) and as_route(scan[kind]) for kind in ("bval", "bvec", "grad")},
    }


def _analysis_from_format_1(record: Record) -> Record:
    stand_ins = {
        role: f"protocol {known[:4].upper()} from a file"
        for role in ("reference", "direction")
        if (known := record["files"].get(f"inputs/{role}.b"))
    }
    return record | {
        "notices": list(map(_notice_from_format_1, record["notices"])),
        "mask_notices": list(map(_notice_from_format_1, record["mask_notices"])),
        "scan": _scan_from_format_1(record["scan"]),
        "settings": record["settings"] | stand_ins,
        "renamed": {record["settings"][role]: stand_in for role, stand_in in stand_ins.items()},
        "revision": 0,
        "acquisition": {},
        "earlier": {},
    }


def _cohort_from_format_1(record: Record) -> Record:
    """Its failures and notices named files. The subjects' own records have the notices too."""
    kept = {key: value for key, value in record.items() if key not in ("failures", "notices")}
    return kept | {"failed": list(record["failures"]), "sheet": None, "groups": {}}


def _from_format_1(record: Record) -> Record:
    """Records named their inputs, notices were plain text, and no method had been revised."""
    if "scan" in record:
        return _analysis_from_format_1(record)
    return (
        _cohort_from_format_1(record) if "folders" in record else record
    )  # drafts and studies are unchanged


_MIGRATIONS = {1: _from_format_1}
FORMAT = len(_MIGRATIONS) + 1


def migrated(record: Record) -> Record:
    """The record as today's format would have it."""
    for version in range(record["format"], FORMAT):
        record = _MIGRATIONS[version](record)
    return record
