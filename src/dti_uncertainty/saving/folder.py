"""Folders of results that are written whole or not at all, and never over files of the user's own.

New files are made in a hidden folder. One rename then commits them, after which they move into place,
the record last. Whoever next reads or writes the folder finishes a move that was cut short.
"""

import os
import platform
import secrets
import shutil
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from .. import PRODUCT
from ..core.errors import ExistingResultsError, InputError
from ..io.checksums import checksum
from .contents import changed_files, is_unchanged
from .migration import Record
from .records import as_json, parse_record

MACHINE = f"{zlib.crc32(platform.node().encode()):x}"
STALE_LOCK_SECONDS = 60  # a writer holds the lock for one rename
STALE_STAGING_SECONDS = 86_400


def read_record(path: Path) -> Record | None:
    """The record of a folder's results, if it has any."""
    _finish_move(path)
    return parse_record(path) if path.exists() else None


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
    folder, earlier = path.parent, check_free(path, overwrite)
    staging = _new_staging(folder)
    try:
        write(staging)
        files = {
            file.relative_to(staging).as_posix(): checksum(file)
            for file in sorted(staging.rglob("*"))
            if file.is_file()
        }
        _refuse_second_writer(path, earlier)
        for name in _edited_but_current(folder, files, earlier["files"] if earlier else {}):
            (staging / name).unlink()
        _commit(staging, path, record | {"files": files}, earlier)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    _finish_move(path)


def update_record(path: Path, earlier: Record, changes: Record) -> None:
    """Change a record, and leave its files as they are."""
    staging = _new_staging(path.parent)
    try:
        _commit(staging, path, earlier | changes, earlier)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    _finish_move(path)


def _age(path: Path) -> float:
    return time.time() - path.stat().st_mtime


def _new_staging(folder: Path) -> Path:
    """Not by `mkdtemp`: on Windows, files from such a folder stay unreadable for colleagues."""
    for other in folder.glob(".saving-*-*"):
        process, machine = other.name.split("-")[1:3]
        has_ended = machine == MACHINE and process.isdecimal() and not psutil.pid_exists(int(process))
        with suppress(OSError):
            if has_ended or _age(other) > STALE_STAGING_SECONDS:
                shutil.rmtree(other)
    staging = folder / f".saving-{os.getpid()}-{MACHINE}-{secrets.token_hex(4)}"
    staging.mkdir(parents=True)
    return staging


def _edited_but_current(folder: Path, files: dict[str, str], earlier: dict[str, str]) -> list[str]:
    """Files that the user has edited, and that would be written as they were before. They stay as they are.

    Any other file that is in the way and is not ours, as we wrote it, is refused.
    """
    kept = []
    for name, new in files.items():
        target = folder / name
        if target.is_file() and (is_unchanged(target, earlier.get(name)) or is_unchanged(target, new)):
            target.open("rb+").close()  # Windows refuses this while a spreadsheet has the file open
        elif target.is_file() and earlier.get(name) == new and target.suffix == ".csv" and "/" not in name:
            kept.append(name)
        elif target.parent.is_file() or target.exists():
            cause = "was changed after it was saved" if name in earlier else f"was not written by {PRODUCT}"
            blocker = target.parent if target.parent.is_file() else target
            raise InputError(
                f"{blocker} {cause}, so it is never replaced. Move it, or choose another folder."
            )
    return kept


def _second_writer(path: Path) -> ExistingResultsError:
    return ExistingResultsError(
        f"Another run saved its results in {path.parent} at the same time. Choose another folder."
    )


def _refuse_second_writer(path: Path, earlier: Record | None) -> None:
    if read_record(path) != earlier:
        raise _second_writer(path)


def _commit(staging: Path, path: Path, record: Record, earlier: Record | None) -> None:
    (staging / path.name).write_bytes(as_json(record))
    for written in filter(Path.is_file, staging.rglob("*")):
        with written.open("rb+") as file:
            os.fsync(file.fileno())
    lock = path.with_name(f".{path.stem}-lock")
    with suppress(FileNotFoundError):
        if _age(lock) > STALE_LOCK_SECONDS:
            lock.rmdir()
    try:
        lock.mkdir()
    except FileExistsError:
        raise _second_writer(path) from None
    try:
        _refuse_second_writer(path, earlier)
        staging.rename(_committed(path))
    finally:
        lock.rmdir()


def _committed(path: Path) -> Path:
    return path.with_name(f".{path.stem}-committed")


def _finish_move(path: Path) -> None:
    """Several processes may do this at once, so any file may have moved already."""
    committed, folder = _committed(path), path.parent
    if not committed.is_dir():
        return
    with suppress(FileNotFoundError):
        files = parse_record(committed / path.name)["files"]
        for name in files:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):
                (committed / name).replace(folder / name)
        earlier = parse_record(path)["files"] if path.exists() else {}
        left_over = {name: known for name, known in earlier.items() if name not in files}
        for name in left_over.keys() - changed_files(folder, left_over):
            (folder / name).unlink(missing_ok=True)
        (committed / path.name).replace(path)
    for emptied, _, _ in os.walk(committed, topdown=False):
        with suppress(OSError):
            Path(emptied).rmdir()
