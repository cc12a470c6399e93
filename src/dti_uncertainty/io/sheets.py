"""Points, landmarks, frame decisions and cohorts."""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import InputError
from ..core.points import LANDMARKS, Point
from .names import absolute
from .text import Cell, guard_formula, index_columns, number_columns, read_sheet, unguard_formula

YES, NO = ("true", "yes", "y", "1", "1.0"), ("false", "no", "n", "0", "0.0")
OPTIONAL_FILES = ("mask", "landmarks", "points", "frames", "bval", "bvec", "grad")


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
    points = (Point(_filled(path, row, "name"), *place) for row, place in zip(rows, places, strict=True))
    return tuple(dict.fromkeys(points))


def write_points(path: str | Path, points: Iterable[Point]) -> None:
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(Point._fields)
        writer.writerows((guard_formula(name), *map(float, place)) for name, *place in points)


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


def read_frame_decisions(path: str | Path) -> dict[tuple[int, int], bool]:
    """Whether each listed (slice, frame) is rejected."""
    path = Path(path)
    rows = read_sheet(path, ("slice", "frame", "rejected"))
    decisions: dict[tuple[int, int], bool] = {}
    for row, (k, frame) in zip(rows, index_columns(path, rows, ("slice", "frame")), strict=True):
        line, word = row["rejected"]
        if word.lower() not in YES + NO:
            raise InputError(f"{path.name}, line {line}: rejected is {word!r}. Write true or false.")
        rejected = word.lower() in YES
        if decisions.setdefault((k, frame), rejected) != rejected:
            raise InputError(
                f"{path.name}, line {line}: slice {k}, frame {frame} is both kept and rejected. "
                "Remove one row."
            )
    return decisions


def _subject(path: Path, row: dict[str, Cell]) -> Subject:
    def beside_sheet(name: str) -> Path:
        return absolute(name.replace("\\", "/"), path.parent)

    files = {column: beside_sheet(row[column].text) for column in OPTIONAL_FILES if row[column].text}
    return Subject(
        subject=_filled(path, row, "subject"),
        scan=beside_sheet(_filled(path, row, "scan")),
        group=" ".join(unguard_formula(row["group"].text).split()),
        series=tuple(name.strip() for name in re.split("[;,]", row["series"].text) if name.strip()),
        **files,
    )


def read_cohort(path: str | Path) -> tuple[Subject, ...]:
    """The subjects of a sheet. Their files need not exist: one missing scan should not stop the rest."""
    path = Path(path)
    subjects: dict[str, Subject] = {}
    for row in read_sheet(path, ("subject", "scan"), (*OPTIONAL_FILES, "group", "series")):
        subject = _subject(path, row)
        # Each subject gets a folder, and many file systems ignore letter case.
        if subjects.setdefault(subject.subject.casefold(), subject) is not subject:
            raise InputError(
                f"{path.name}, line {row['subject'].line}: subject {subject.subject} is listed twice. "
                "Give each row its own name."
            )
    if not subjects:
        raise InputError(f"{path.name} holds no subjects. Add a row for each below the header.")
    return tuple(subjects.values())
