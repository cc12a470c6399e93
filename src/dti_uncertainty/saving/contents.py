"""Whether a file is still as it was recorded."""

import hashlib
from pathlib import Path

from ..io.checksums import checksum

BINARY = (".gz", ".nii", ".npy", ".png", ".zip")
MAX_TEXT_BYTES = 100_000_000


def checksums_of(path: Path) -> set[str]:
    """The file's own and, for text, those with the other line ends, since git converts between them."""
    found = {checksum(path)}
    if path.is_file() and path.suffix.lower() not in BINARY and path.stat().st_size <= MAX_TEXT_BYTES:
        content = path.read_bytes()
        if b"\0" not in content:
            unix = content.replace(b"\r\n", b"\n")
            found |= {hashlib.sha256(text).hexdigest() for text in (unix, unix.replace(b"\n", b"\r\n"))}
    return found


def is_unchanged(path: Path, known: str | None) -> bool:
    return path.exists() and (checksum(path) == known or known in checksums_of(path))


def changed_files(folder: Path, checksums: dict[str, str]) -> list[str]:
    """Those that are missing, or are not as they were recorded."""
    return [name for name, known in checksums.items() if not is_unchanged(folder / name, known)]
