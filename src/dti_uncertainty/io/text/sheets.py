"""Points, landmarks, frame decisions, names of labels, and cohorts."""

import csv
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...core.errors import InputError
from ...core.points import LANDMARKS, Point
from ..dicom.steam import check_steam_rr
from ..names import absolute
from .parsing import (
    Cell,
    guard_formula,
    index_columns,
    number_columns,
    read_sheet,
    read_text,
    unguard_formula,
)

YES, NO = ("true", "yes", "y", "1", "1.0"), ("false", "no", "n", "0", "0.0")
BLANK = ("", "-", "na", "n/a", "nan")
OPTIONAL_FILES = ("mask", "landmarks", "points", "contours", "frames", "bval", "bvec", "grad")
TOTALS = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)
LABEL_HEADER = re.compile(r"(?im)^(?=.*\bname\b).*?\b(label|index)\b")
# ITK-SNAP's label descriptions: the label, six numbers for its look, and its name in quotes.
SNAP_ROW = re.compile(r'(?m)^[ \t]*(\d+)(?:[ \t]+[\d.]+){6}[ \t]+"(.*)"')


@dataclass(frozen=True)
class Subject:
    """One row of a cohort sheet, with absolute paths."""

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


def _filled(path: Path, row: dict[str, Cell], column: str) -> str:
    line, text = row[column]
    if not text:
        raise InputError(f"{path.name}, line {line}: the {column} is missing. Fill it in, or remove the row.")
    return unguard_formula(text)


def read_points(path: str | Path) -> tuple[Point, ...]:
    """The distinct points of a sheet with the columns name, i, j, k."""
    path = Path(path)
    rows = read_sheet(path, Point._fields)
    if not rows:
        raise InputError(f"{path.name} holds no points. Add a row for each below the header.")
    places = number_columns(path, rows, ("i", "j", "k")).tolist()
    points = [Point(_filled(path, row, "name"), *place) for row, place in zip(rows, places, strict=True)]
    return tuple(dict.fromkeys(_without_totals(points)))


def _without_totals(points: list[Point]) -> list[Point]:
    """A spreadsheet's last rows of sums or means are known by their name and their numbers together."""
    count = len(points)
    while count > 1 and TOTALS.fullmatch(points[count - 1].name):
        count -= 1
    places = np.array([point[1:] for point in points[:count]])
    summaries = places.sum(axis=0), places.mean(axis=0)
    return points[:count] + [
        point
        for point in points[count:]
        if not any(np.allclose(point[1:], one, atol=0.5) for one in summaries)
    ]


def _write_sheet(path: str | Path, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def write_points(path: str | Path, points: Iterable[Point]) -> None:
    """Write the sheet that `read_points` reads."""
    _write_sheet(path, Point._fields, ((guard_formula(name), *map(float, place)) for name, *place in points))


def read_landmarks(path: str | Path) -> tuple[Point, ...]:
    """The right-ventricular insertions, named anterior and inferior: one pair, or a pair for each slice."""
    path, landmarks = Path(path), []
    for point in read_points(path):
        names = [name for name in LANDMARKS if name in re.split("[^a-z]+", point.name.lower())]
        if len(names) != 1:
            raise InputError(f"{path.name}: {point.name!r} is no landmark. Name each anterior or inferior.")
        landmarks.append(point._replace(name=names[0]))
    for name in LANDMARKS:
        slices = [point.voxel[2] for point in landmarks if point.name == name]
        if not slices:
            raise InputError(f"{path.name} has no {name} landmark. Add a row for it.")
        if len(set(slices)) < len(slices):
            raise InputError(f"{path.name} has two {name} landmarks on one slice. Remove one.")
    return tuple(landmarks)


def is_yes(path: Path, row: dict[str, Cell], column: str) -> bool:
    line, word = row[column]
    if word.lower() not in YES + NO:
        raise InputError(f"{path.name}, line {line}: {column} is {word!r}. Write true or false.")
    return word.lower() in YES


def read_frame_decisions(path: str | Path) -> dict[tuple[int, int], bool]:
    """Whether each listed (slice, frame) is rejected."""
    path = Path(path)
    rows = read_sheet(path, ("slice", "frame", "rejected"))
    decisions: dict[tuple[int, int], bool] = {}
    for row, (k, frame) in zip(rows, index_columns(path, rows, ("slice", "frame")), strict=True):
        line, rejected = row["rejected"].line, is_yes(path, row, "rejected")
        if decisions.setdefault((k, frame), rejected) != rejected:
            raise InputError(
                f"{path.name}, line {line}: slice {k}, frame {frame} is both kept and rejected. "
                "Remove one row."
            )
    return decisions


def is_label_table(path: Path) -> bool:
    text = read_text(path)
    return bool(SNAP_ROW.search(text) or LABEL_HEADER.search(text))


def read_label_names(path: str | Path) -> dict[int, str]:
    """Read the names of a mask's labels. The background, and labels without a name, are left out.

    Parameters
    ----------
    path
        A sheet with the columns label and name, a BIDS table with index and name, or ITK-SNAP's label
        descriptions.

    Examples
    --------
    >>> write_label_names("names.csv", {1: "Liver", 2: "Lesion"})
    >>> read_label_names("names.csv")
    {1: 'Liver', 2: 'Lesion'}
    """
    path = Path(path)
    text = read_text(path)
    if described := SNAP_ROW.findall(text):
        return {int(label): name for label, name in described if int(label) and name}
    column = "index" if "index" in map(str.lower, LABEL_HEADER.findall(text)) else "label"
    rows, names = read_sheet(path, (column, "name")), dict[int, str]()
    for row, (label,) in zip(rows, index_columns(path, rows, (column,)), strict=True):
        line, name = row["name"].line, unguard_formula(row["name"].text)
        if label and name and names.setdefault(label, name) != name:
            raise InputError(f"{path.name}, line {line}: label {label} has two names. Remove one row.")
    return names


def write_label_names(path: str | Path, names: Mapping[int, str]) -> None:
    """Write the sheet that `read_label_names` reads, with the columns label and name."""
    _write_sheet(path, ("label", "name"), ((label, guard_formula(names[label])) for label in sorted(names)))


def _steam_rr(path: Path, row: dict[str, Cell]) -> float | None:
    line, text = row["steam_rr"]
    if text.lower() in BLANK:
        return None
    steam_rr = number_columns(path, [row], ("steam_rr",)).item()
    check_steam_rr(steam_rr, f"{path.name}, line {line}: steam_rr")
    return steam_rr


def _subject(path: Path, row: dict[str, Cell]) -> Subject:
    def beside_sheet(name: str) -> Path:
        return absolute(name.replace("\\", "/"), path.parent)

    def words(column: str) -> str:
        return " ".join(unguard_formula(row[column].text).split())

    files = {column: beside_sheet(row[column].text) for column in OPTIONAL_FILES if row[column].text}
    return Subject(
        subject=_filled(path, row, "subject").replace("\N{NO-BREAK SPACE}", " "),
        scan=beside_sheet(_filled(path, row, "scan")),
        group=words("group"),
        series=tuple(name.strip() for name in re.split("[;,]", row["series"].text) if name.strip()),
        visit=words("visit"),
        steam_rr=_steam_rr(path, row),
        at=None if words("at").lower() in BLANK else words("at"),
        **files,
    )


def _check_spellings(path: Path, column: str, lines: list[int], subjects: list[Subject]) -> None:
    """Names that differ only in letter case are a slip, and would share a folder on many file systems."""
    spellings: dict[str, str] = {}
    for line, subject in zip(lines, subjects, strict=True):
        name = getattr(subject, column)
        if (first := spellings.setdefault(name.casefold(), name)) != name:
            raise InputError(
                f"{path.name}, line {line}: the {column}s {first} and {name} differ only in letter case. "
                "Spell them alike, or give each its own name."
            )


def read_cohort(path: str | Path) -> tuple[Subject, ...]:
    """A sheet's rows: one for each subject, or for each visit of each.

    Their files need not exist: one missing scan should not stop the rest.
    """
    path = Path(path)
    rows = read_sheet(
        path, ("subject", "scan"), (*OPTIONAL_FILES, "group", "series", "visit", "steam_rr", "at")
    )
    if not rows:
        raise InputError(f"{path.name} holds no subjects. Add a row for each below the header.")
    subjects, lines = [_subject(path, row) for row in rows], [row["subject"].line for row in rows]
    for column in ("subject", "group", "visit"):
        _check_spellings(path, column, lines, subjects)
    has_visits, listed = any(subject.visit for subject in subjects), set()
    for line, row, subject in zip(lines, rows, subjects, strict=True):
        if has_visits:
            _filled(path, row, "visit")
        if (subject.subject, subject.visit) in listed:
            raise InputError(
                f"{path.name}, line {line}: subject {subject.subject} is listed twice. Give each row its own "
                "subject, or its own name in a column named visit."
            )
        listed.add((subject.subject, subject.visit))
    return tuple(subjects)
