"""The way from results to their inputs, without the names of files and folders, which may identify a patient.

Each name becomes a hint of two bytes. So few cannot confirm a guess at a name, but they leave only one or two
entries of a folder to try, and the content's checksum then decides.
"""

import hashlib
import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePath, PureWindowsPath

UP = ".."
DRIVE = re.compile("[A-Za-z]:")


def _hint(name: str) -> str:
    """A byte for the stem and one for the ending, so that files of one stem reveal no more than one of them."""
    stem, _, ending = unicodedata.normalize("NFC", name).casefold().partition(".")
    parts = (part.encode(errors="surrogatepass") for part in (stem, ending))
    return "".join(hashlib.sha256(part).hexdigest()[:2] for part in parts)


def as_route(path: str) -> str:
    """The route of a relative path with forward slashes, or of a Windows path on another drive."""
    drive = PureWindowsPath(path).drive
    if drive and not DRIVE.fullmatch(drive):
        return ""  # a network share cannot be reached without its name
    steps = [
        part if part == UP else _hint(part) for part in PurePath(path.removeprefix(drive).lstrip("/")).parts
    ]
    return "/".join([drive, *steps] if drive else steps) or "."


def route_to(path: Path, folder: Path) -> str:
    """A link at the end of the path is not followed, since the gradient files lie beside the link."""
    real, start = path.parent.resolve() / path.name, folder.resolve()
    return as_route(Path(os.path.relpath(real, start) if real.anchor == start.anchor else real).as_posix())


def follow(route: str, folder: Path) -> list[Path]:
    """Every file or folder that fits the route."""
    places = [folder.resolve()] if route else []
    for step in route.split("/"):
        if step == UP:
            places = [place.parent for place in places]
        elif DRIVE.fullmatch(step):
            places = [Path(f"{step}/")]
        elif step != ".":
            places = [entry for place in places for entry in _entries(place) if _hint(entry.name) == step]
    return places


def _entries(place: Path) -> Iterator[Path]:
    with suppress(OSError):
        yield from sorted(place.iterdir())
