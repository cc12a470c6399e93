"""DICOM folders, through dcm2niix. Series go by their numbers, as any other tag may name the patient."""

import subprocess
from itertools import islice
from pathlib import Path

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


def convert(folder: Path, scratch: Path) -> tuple[dict[str, Path], list[str]]:
    """Write every series to `scratch` as NIfTI; return them by number, and notices."""
    import dcm2niix

    # "-g i" ignores the user's own defaults. What dcm2niix prints can quote tags, so it is dropped.
    options = ["-g", "i", "-f", "%s", "-z", "n", "-b", "y", "-ba", "y", "-o", str(scratch), str(folder)]
    try:
        status = dcm2niix.main(options, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).returncode
    except OSError as error:
        raise InputError(
            f"{folder.name}: dcm2niix cannot be run ({error.strerror}). Install it again."
        ) from None
    images = {path.stem: path for path in scratch.glob("*.nii")}
    if not images:
        raise InputError(
            f"{folder.name}: dcm2niix could convert none of its DICOM files (exit status {status}). "
            "They may be incomplete or damaged; export them again."
        )
    notices = (
        [f"Some DICOM files could not be converted (dcm2niix's exit status was {status})."] if status else []
    )
    return images, notices
