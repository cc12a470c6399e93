"""What a record says of its inputs and software, and how the scan is found again."""

import hashlib
import os
import platform
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from pathlib import Path

from .. import PRODUCT, __version__
from ..core.errors import InputError
from ..core.scan import Scan
from ..core.settings import Settings
from ..io.checksums import checksum
from ..io.load import load_scan
from ..io.names import absolute
from ..study.marks import Marks
from .migration import Record

LIBRARIES = ("numpy", "scipy", "numba", "emcee", "nibabel", "pandas", "statsmodels", "dcm2niix")


@cache
def versions() -> dict[str, str]:
    return {
        "python": platform.python_version(),
        PRODUCT: __version__,
        **{name: version(name) for name in LIBRARIES},
    }


def recipe_digest(kind: str, scan: Scan, marks: Marks, settings: Settings) -> str:
    """Equal for analyses that give equal results."""
    recipe = kind, scan.digest, marks.digest, asdict(settings), __version__
    return hashlib.sha256(repr(recipe).encode()).hexdigest()


def describe_source(scan: Scan, folder: Path) -> Record:
    """Paths are relative to the results, so that the two can move together and no home folder is named."""

    def relative(path: Path | None) -> str | None:
        if path is None:
            return None
        real = path.parent.resolve() / path.name
        return Path(
            os.path.relpath(real, folder.resolve()) if real.anchor == folder.resolve().anchor else real
        ).as_posix()

    found: Record = {"digest": scan.digest, "paths": []}
    if source := scan.source:
        found |= {
            "paths": [relative(path) for path in source.paths],
            "series": list(source.series),
            "steam_rr": source.steam_rr,
        }
        found |= {"bval": relative(source.bval), "bvec": relative(source.bvec), "grad": relative(source.grad)}
    return found | {"checksums": {relative(file): known for file, known in scan.checksums.items()}}


def find_scan(source: Record, folder: Path, given: Scan | None) -> Scan:
    """The scan that a record describes. One that has changed is refused, by its file's name."""
    if given is None:
        if not source["paths"]:
            raise InputError("This analysis was made from arrays. Pass the same scan along with it.")
        start = folder.resolve()
        for name in source["checksums"]:
            if not absolute(name, start).exists():
                raise InputError(
                    f"The input {absolute(name, start)} is missing. If the scan has moved, open it first, or give it with --scan."
                )
        _refuse_changed(source, {checksum(absolute(name, start)) for name in source["checksums"]})
        gradients = {
            kind: source[kind] and absolute(source[kind], start) for kind in ("bval", "bvec", "grad")
        }
        given = load_scan(
            *(absolute(name, start) for name in source["paths"]),
            series=source["series"],
            steam_rr=source["steam_rr"],
            **gradients,
        )
    if given.digest != source["digest"]:
        _refuse_changed(source, set(given.checksums.values()))
        new = [
            file.name for file, known in given.checksums.items() if known not in source["checksums"].values()
        ]
        raise InputError(
            f"{', '.join(new) or given.name} is not part of the scan that was analysed. Give that scan as it was."
        )
    return given


def _refuse_changed(source: Record, present: set[str]) -> None:
    if changed := [Path(name).name for name, known in source["checksums"].items() if known not in present]:
        raise InputError(
            f"{', '.join(changed)} changed after the analysis was saved. Restore the input, or run a new analysis."
        )
