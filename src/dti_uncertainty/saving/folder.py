"""Folders of results that are written whole or not at all, and never over files of the user's own.

New files are made in a hidden folder. One rename then commits them, after which they move into place,
the record last. Whoever next reads or writes the folder finishes a move that was cut short.
"""

import json
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

import psutil

from .. import PRODUCT
from ..core.errors import ExistingResultsError, InputError
from ..io.checksums import checksum
from .migration import FORMAT, Record, migrated


def _parse(path: Path) -> Record:
    try:
        record = json.loads(path.read_bytes())
        ours = record["product"] == PRODUCT and all(_stays_inside(name) for name in record["files"].keys())  # noqa: SIM118
        newer = record["format"] > FORMAT
        record = migrated(record)
    except (ValueError, KeyError, TypeError, AttributeError):
        ours = newer = False
    if not ours:
        raise InputError(f"{path} was not written by {PRODUCT}, or is damaged. Choose another folder.")
    if newer:
        raise InputError(f"{path} has format {record['format']}, from a later release. Upgrade {PRODUCT}.")
    return record


def _stays_inside(name: str) -> bool:
    return not Path(name).anchor and ".." not in Path(name).parts


def read_record(path: Path) -> Record | None:
    """The record of a folder's results, if it has any."""
    _finish_move(path)
    return _parse(path) if path.exists() else None


def changed_files(folder: Path, checksums: dict[str, str]) -> list[str]:
    """Those that are missing, or are not as they were recorded."""
    return [
        name
        for name, known in checksums.items()
        if not (folder / name).exists() or checksum(folder / name) != known
    ]


def check_free(path: Path, overwrite: bool) -> Record | None:
    """Refuse early, before any work, if the results of the record at `path` may not be replaced."""
    if path.parent.exists() and not path.parent.is_dir():
        raise InputError(f"{path.parent} is a file. Choose a folder for the results.")
    earlier = read_record(path)
    if earlier and not overwrite:
        raise ExistingResultsError(
            f"{path.parent} already holds results. Choose another folder, or replace them with --overwrite."
        )
    return earlier


def write_folder(path: Path, record: Record, write: Callable[[Path], None], overwrite: bool) -> None:
    """Save the files that `write` puts into the folder it is given, beside their record at `path`."""
    folder = path.parent
    check_free(path, overwrite)
    folder.mkdir(parents=True, exist_ok=True)
    for abandoned in folder.glob(".saving-*-*"):
        if (process := abandoned.name.split("-")[1]).isdecimal() and not psutil.pid_exists(int(process)):
            shutil.rmtree(abandoned, ignore_errors=True)
    staging = Path(mkdtemp(prefix=f".saving-{os.getpid()}-", dir=folder))
    try:
        write(staging)
        files = {
            file.relative_to(staging).as_posix(): checksum(file)
            for file in sorted(staging.rglob("*"))
            if file.is_file()
        }
        _refuse_foreign(folder, files, (check_free(path, overwrite) or {}).get("files", {}))
        content = {"product": PRODUCT, "format": FORMAT, **record, "files": files}
        (staging / path.name).write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", "utf-8")
        for name in (*files, path.name):
            with (staging / name).open("rb+") as file:
                os.fsync(file.fileno())
        staging.rename(_committed(path))
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    _finish_move(path)


def _refuse_foreign(folder: Path, files: dict[str, str], earlier: dict[str, str]) -> None:
    for name, new in files.items():
        if (target := folder / name).is_file():
            target.open("rb+").close()  # Windows refuses this while a spreadsheet has the file open
        if (
            target.parent.is_file()
            or target.is_dir()
            or (target.exists() and checksum(target) not in (earlier.get(name), new))
        ):
            cause = "was changed after it was saved" if name in earlier else f"was not written by {PRODUCT}"
            blocker = target.parent if target.parent.is_file() else target
            raise InputError(
                f"{blocker} {cause}, so it is never replaced. Move it, or choose another folder."
            )


def _committed(path: Path) -> Path:
    return path.with_name(f".{path.stem}-committed")


def _finish_move(path: Path) -> None:
    committed, folder = _committed(path), path.parent
    if not committed.is_dir():
        return
    if (committed / path.name).exists():
        files = _parse(committed / path.name)["files"]
        for name in files:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):  # moved already
                (committed / name).replace(folder / name)
        left_over = {
            name: known
            for name, known in (_parse(path)["files"] if path.exists() else {}).items()
            if name not in files
        }
        for name in left_over.keys() - changed_files(folder, left_over):
            (folder / name).unlink()
        (committed / path.name).replace(path)
    shutil.rmtree(committed)
