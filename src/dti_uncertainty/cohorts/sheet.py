"""A cohort's sheet: a text file or an Excel workbook, with a row for each scan."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import InputError
from ..io.dicom.steam import check_steam_rr
from ..io.names import absolute
from ..io.text.parsing import (
    NUMBER,
    Cell,
    column_name,
    number_columns,
    parse_numbers,
    read_sheet,
    unguard_formula,
)
from ..io.text.sheets import filled

MISSING = ("", "n/a", "#n/a")  # as BIDS and Excel write it
BLANK = (*MISSING, "na", "nan", "-")  # in columns where these cannot be names, as they can be of groups
FILES = ("mask", "landmarks", "points", "contours", "frames", "bval", "bvec", "grad")
OPTIONAL = (*FILES, "group", "series", "visit", "steam_rr", "at", "structures")


@dataclass(frozen=True)
class Subject:
    """One row of a cohort sheet, with absolute paths. `covariates` are its cells in the columns to adjust for."""

    subject: str
    scan: Path
    mask: Path | None = None
    landmarks: Path | None = None
    points: Path | None = None
    group: str = ""
    bval: Path | None = None
    bvec: Path | None = None
    grad: Path | None = None
    series: tuple[str, ...] = ()
    frames: Path | None = None
    visit: str = ""
    steam_rr: float | None = None
    contours: Path | None = None
    at: str | None = None
    covariates: tuple[str, ...] = ()
    structures: tuple[str, ...] = ()


def _steam_rr(path: Path, row: dict[str, Cell]) -> float | None:
    line, text = row["steam_rr"]
    if text.lower() in BLANK:
        return None
    steam_rr = number_columns(path, [row], ("steam_rr",)).item()
    check_steam_rr(steam_rr, f"{path.name}, line {line}: steam_rr")
    return steam_rr


def _subject(path: Path, row: dict[str, Cell], adjust: Sequence[str]) -> Subject:
    def beside_sheet(name: str) -> Path:
        return absolute(name.replace("\\", "/"), path.parent)

    def words(column: str, blanks: tuple[str, ...] = BLANK) -> str:
        text = " ".join(unguard_formula(row[column].text).split())
        return "" if text.lower() in blanks else text

    files = {column: beside_sheet(row[column].text) for column in FILES if words(column)}
    return Subject(
        subject=filled(path, row, "subject").replace("\N{NO-BREAK SPACE}", " "),
        scan=beside_sheet(filled(path, row, "scan")),
        group=words("group", MISSING),
        series=tuple(name.strip() for name in re.split("[;,]", words("series")) if name.strip()),
        visit=words("visit", MISSING),
        steam_rr=_steam_rr(path, row),
        at=words("at") or None,
        covariates=tuple(words(column, MISSING) for column in adjust),
        structures=(words("structures"),) if words("structures") else (),
        **files,
    )


def _check_spellings(path: Path, column: str, lines: list[int], subjects: list[Subject]) -> None:
    """Names that differ only in letter case are a slip, and would share a folder on many file systems."""
    spellings: dict[str, str] = {}
    for line, subject in zip(lines, subjects, strict=True):
        name = getattr(subject, column)
        if (first := spellings.setdefault(unicodedata.normalize("NFKC", name).casefold(), name)) != name:
            raise InputError(
                f"{path.name}, line {line}: the {column}s {first} and {name} differ only in letter case or encoding. "
                "Spell them alike, or give each its own name."
            )


def read_cohort(path: str | Path, adjust: Sequence[str] = ()) -> tuple[Subject, ...]:
    """A sheet's rows: one for each subject, or for each visit of each.

    Their files need not exist: one missing scan should not stop the rest. Of the columns that the program does
    not know, only those in `adjust` are read, since the others may identify a patient.
    """
    path, adjust = Path(path), [column_name(name) for name in adjust]
    rows = read_sheet(path, ("subject", "scan", *adjust), OPTIONAL)
    if not rows:
        raise InputError(f"{path.name} holds no subjects. Add a row for each below the header.")
    subjects, lines = [_subject(path, row, adjust) for row in rows], [row["subject"].line for row in rows]
    for column in adjust:  # which refuses 1,203 where that could be a thousand or one
        parse_numbers(path, [row[column] for row in rows if NUMBER.fullmatch(row[column].text)])
    for column in ("subject", "group", "visit"):
        _check_spellings(path, column, lines, subjects)
    has_visits, listed = any(subject.visit for subject in subjects), set()
    for line, subject in zip(lines, subjects, strict=True):
        if has_visits and not subject.visit:
            raise InputError(
                f"{path.name}, line {line}: the visit is missing. Fill it in, or remove the row."
            )
        if (subject.subject, subject.visit) in listed:
            raise InputError(
                f"{path.name}, line {line}: subject {subject.subject} is listed twice. Give each row its own "
                "subject, or its own name in a column named visit."
            )
        listed.add((subject.subject, subject.visit))
    return tuple(subjects)
