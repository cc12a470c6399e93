"""Points, landmarks, frame decisions, and names of labels."""

import csv
import re
from collections.abc import Iterable, Mapping
from itertools import takewhile
from pathlib import Path

import numpy as np

from ...core.errors import InputError
from ...core.points import LANDMARKS, Point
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
MAX_PLACES = 20_000  # rows; the results of 2,000 points have several for each
TOTALS = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)
LABEL_HEADER = re.compile(r"(?im)^(?=.*\bname\b).*?\b(label|index)\b")
NUMBERED_ROW = re.compile(r'[\s"]*(\d+)[\s,;|"]+(\S*[^\W\d].*)')
# ITK-SNAP's label descriptions: the label, six numbers for its look, and its name in quotes.
SNAP_ROW = re.compile(r'(?m)^[ \t]*(\d+)(?:[ \t]+[\d.]+){6}[ \t]+"(.*)"')


def filled(path: Path, row: dict[str, Cell], column: str) -> str:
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
    if len(rows) > MAX_PLACES:
        raise InputError(
            f"{path.name} has {len(rows):,} rows, and the limit is {MAX_PLACES:,}. Leave some out."
        )
    places = number_columns(path, rows, ("i", "j", "k")).tolist()
    points = [Point(filled(path, row, "name"), *place) for row, place in zip(rows, places, strict=True)]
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


def write_sheet(path: str | Path, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def write_points(path: str | Path, points: Iterable[Point]) -> None:
    """Write the sheet that `read_points` reads."""
    write_sheet(path, Point._fields, ((guard_formula(name), *map(float, place)) for name, *place in points))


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


def _has_header(text: str) -> bool:
    """FreeSurfer's comment, "#No. Label Name: R G B A", is none."""
    return bool(LABEL_HEADER.search(re.sub(r"(?im)^#\s*No\b.*", "", text)))


def _numbered_names(text: str) -> dict[int, str]:
    """FreeSurfer's and MRIcron's rows: a label, its name, and then as many numbers on every row."""
    lines = [line for line in text.split("\n") if re.search(r"\w", line.partition("#")[0])]
    rows = [row for line in lines if (row := NUMBERED_ROW.fullmatch(line.partition("#")[0]))]
    if len(rows) <= len(lines) / 2:
        return {}
    words = [re.findall(r'[^\s,;|"]+', row[2]) for row in rows]
    numbers = min(len(list(takewhile(str.isdigit, reversed(own)))) for own in words)
    if len({tuple(own[: len(own) - numbers]) for own in words}) < len(words) and numbers % 4:
        numbers -= 1  # as in Lesion 1 and Lesion 2
    return {
        int(row[1]): " ".join(own[: len(own) - numbers])
        for row, own in zip(rows, words, strict=True)
        if int(row[1])
    }


def is_label_table(path: Path) -> bool:
    text = read_text(path)
    return bool(SNAP_ROW.search(text) or _has_header(text) or _numbered_names(text))


def read_label_names(path: str | Path) -> dict[int, str]:
    """Read the names of a mask's labels. The background, and labels without a name, are left out.

    Parameters
    ----------
    path
        A sheet with the columns label and name, a BIDS table with index and name, ITK-SNAP's label
        descriptions, or rows that start with a label and its name, as FreeSurfer and MRIcron have them.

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
    if not _has_header(text) and (numbered := _numbered_names(text)):
        return numbered
    column = "index" if "index" in map(str.lower, LABEL_HEADER.findall(text)) else "label"
    rows, names = read_sheet(path, (column, "name")), dict[int, str]()
    for row, (label,) in zip(rows, index_columns(path, rows, (column,)), strict=True):
        line, name = row["name"].line, unguard_formula(row["name"].text)
        if label and name and names.setdefault(label, name) != name:
            raise InputError(f"{path.name}, line {line}: label {label} has two names. Remove one row.")
    return names


def write_label_names(path: str | Path, names: Mapping[int, str]) -> None:
    """Write the sheet that `read_label_names` reads, with the columns label and name."""
    write_sheet(path, ("label", "name"), ((label, guard_formula(names[label])) for label in sorted(names)))
