"""Checksums of files, by which saved results know their inputs."""

import hashlib
from pathlib import Path

from .dicom.series import dicom_files


def checksum(path: Path) -> str:
    """SHA-256. A folder's is that of its DICOM files' contents, whose names may identify a patient."""
    if path.is_dir():
        parts = sorted(map(checksum, dicom_files(path)))
        return hashlib.sha256("".join(parts).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
