"""DICOM folders, through dcm2niix. Series go by their numbers, as any other tag may name the patient."""

import re
import subprocess
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ..core.errors import InputError
from .names import files_under

GLANCE = 2000  # files of a folder that are looked at to tell what it holds


def is_dicom(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(132)[128:] == b"DICM" or path.suffix.lower() in (".dcm", ".ima")
    except OSError:
        return False


def holds_dicom(folder: Path) -> bool:
    return any(path.is_file() and is_dicom(path) for path in islice(files_under(folder), GLANCE))


class Conversion(NamedTuple):
    """Series by number. dcm2niix writes those that lack files too, as one scrambled volume."""

    images: dict[str, Path]
    incomplete: list[str]
    order_guessed: list[str]
    status: int


def _warned(log: str, warning: str) -> list[str]:
    """The series of which dcm2niix gave a warning. Each one's warnings come before its "Convert" line."""
    parts = re.split(r"(?m)^Convert \d+ DICOM as .*[/\\](\S+) \(.*$", log)
    return [name for warnings, name in zip(parts[::2], parts[1::2], strict=False) if warning in warnings]


def convert(folder: Path, scratch: Path) -> Conversion:
    """Write every series to `scratch` as NIfTI."""
    import dcm2niix

    # "-g i" ignores the user's own defaults. The log can quote tags, so none of it is passed on.
    options = ["-g", "i", "-f", "%s", "-z", "n", "-b", "y", "-ba", "y", "-o", str(scratch), str(folder)]
    try:
        run = dcm2niix.main(options, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
    except OSError as error:
        raise InputError(
            f"{folder.name}: dcm2niix cannot be run ({error.strerror}). Install it again."
        ) from None
    incomplete = _warned(run.stdout, "Slice positions repeated")
    images = {path.stem: path for path in scratch.glob("*.nii") if path.stem not in incomplete}
    guessed = _warned(run.stdout, "assuming meaningful instance number")
    return Conversion(images, incomplete, guessed, run.returncode)
