"""What a file's name says: its format, and which files beside it belong to it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..core.errors import InputError
from .text.parsing import read_text

NIFTI, NRRD = (".nii", ".nii.gz"), (".nrrd", ".nhdr")
MGH = (".mgz", ".mgh")
PARREC, MRTRIX = (".par", ".rec"), (".mif", ".mif.gz", ".mih")
MAX_DEPTH = 5  # of folders within a folder; dcm2niix looks as deep
BIDS_DEPTH = 4  # dwi, session, subject, data set
SHARED_NAMES = {
    "bval": r"bvals?(\.txt)?",
    "bvec": r"bvecs?(\.txt)?",
    "b": r"(grad|encoding)\.b",
}


class GradientFiles(NamedTuple):
    bval: Path | None = None
    bvec: Path | None = None
    grad: Path | None = None


def absolute(path: str | Path, start: Path = Path()) -> Path:
    """Links are not followed: DataLad links each image to a store far from its gradient files."""
    return Path(os.path.normpath(start.absolute() / os.path.expanduser(path)))  # noqa: PTH111


def has_suffix(path: Path, suffixes: tuple[str, ...]) -> bool:
    return path.name.lower().endswith(suffixes)


def stem(image: Path) -> str:
    return re.sub(r"\.(nii|nii\.gz|nrrd|nhdr|mg[zh]|par|rec)$", "", image.name, flags=re.IGNORECASE)


def is_bids(image: Path) -> bool:
    return bool(re.fullmatch("sub-.+_dwi", stem(image)))


def files_under(folder: Path) -> Iterator[Path]:
    """Visible files, without the copies that a BIDS data set keeps beside its own scans."""
    for parent, folders, files in os.walk(folder):
        skipped = ("derivatives", "sourcedata") if "dataset_description.json" in files else ()
        deep = len(Path(parent).relative_to(folder).parts) >= MAX_DEPTH
        folders[:] = sorted(name for name in folders if not (deep or name[0] == "." or name in skipped))
        yield from (Path(parent, name) for name in sorted(files) if name[0] != ".")


def _matching(folder: Path, pattern: str) -> list[Path]:
    matches = re.compile(pattern, re.IGNORECASE).fullmatch
    _, _, files = next(os.walk(folder), ("", [], []))
    return [folder / name for name in sorted(filter(matches, files))]


def beside(image: Path, ending: str) -> Path | None:
    """The file with the image's name and another ending, in any letter case."""
    return next(iter(_matching(image.parent, re.escape(stem(image) + ending))), None)


def gradient_deviations(image: Path) -> Path | None:
    found = _matching(image.parent, r"(.*[_.])?grad_?dev\.nii(\.gz)?")
    return next((path for path in found if path != image), None)


def inherited(image: Path, ending: str) -> list[Path]:
    """BIDS: the nearest file whose name has only parts that the image's has, and the most of them."""
    *_, suffix = parts = stem(image).split("_")
    for folder in image.parents[:BIDS_DEPTH] if parts[0].startswith("sub-") else ():
        alike = _matching(folder, rf"(.*_)?{re.escape(suffix)}\.{ending}")
        found = [path for path in alike if set(path.stem.split("_")) <= set(parts)]
        if found:
            return [max(found, key=lambda path: path.stem.count("_"))]
        if (folder / "dataset_description.json").exists():
            break
    return []


def _find(image: Path, kind: str, shared: bool) -> Path | None:
    ending = r"\.b" if kind == "b" else rf"[._]{SHARED_NAMES[kind]}"
    found = _matching(image.parent, re.escape(stem(image)) + ending)
    if shared and not found:
        found = inherited(image, kind) or _matching(image.parent, SHARED_NAMES[kind])
    if len(found) > 1 and len({tuple(read_text(path).split()) for path in found}) > 1:
        raise InputError(
            f"{found[0].name} and {found[1].name} differ, and either could belong to {image.name}. "
            "Choose with --bval and --bvec, or --grad."
        )
    return found[0] if found else None


def find_gradients(image: Path, given: GradientFiles, shared: bool = True) -> GradientFiles:
    """Fill in what was not given: by the image's own name, or else by names that a folder shares."""
    if given.grad:
        return given
    own_table = None if any(given) else _find(image, "b", shared=False)
    shared = shared and not own_table
    bval = given.bval or _find(image, "bval", shared)
    bvec = given.bvec or beside(image, ".eddy_rotated_bvecs") or _find(image, "bvec", shared)
    named = any(given) or (shared and any(find_gradients(image, given, shared=False)))
    return GradientFiles(bval, bvec, own_table if named else _find(image, "b", shared))
