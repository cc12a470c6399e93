"""Numbers and sheets, as people type them and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...core.errors import InputError
from .workbooks import WORKBOOKS, workbook_rows

# As editors, PowerShell and Excel save text. Nearly any bytes are valid in the last, so order decides.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
MAX_BYTES = 20_000_000  # the b-values of 5,000 volumes of 100 slices take half of this
NUMBER = re.compile(r"[+-]?((\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?|nan|inf)", re.IGNORECASE | re.ASCII)
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
# A spreadsheet would run this as a formula. Leading apostrophes count too, so that guarding can be undone.
FORMULA = re.compile(r"'*[=+\-@\t\r]")


class Cell(NamedTuple):
    line: int
    text: str


def read_text(path: Path) -> str:
    """A file's text, with every line ending in a line feed."""
    from charset_normalizer import from_path

    try:
        readings = from_path(path, cp_isolation=ENCODINGS, threshold=np.inf, preemptive_behaviour=False)
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}. Check the path.") from None
    if not readings:
        raise InputError(f"{path.name} is not text in a known encoding. Save it as UTF-8 text or CSV UTF-8.")
    reading = min(readings, key=lambda one: ENCODINGS.index(one.encoding))
    return re.sub("\r\n?", "\n", str(reading))


def _refuse_large(path: Path) -> None:
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{path.name} is too large for a sheet or a gradient table: the limit is {MAX_BYTES / 1e6:g} MB. "
            "Check that it is the right file."
        )


def _read_small_text(path: Path) -> str:
    _refuse_large(path)
    return read_text(path)


def guard_formula(text: str) -> str:
    return f"'{text}" if FORMULA.match(text) and not NUMBER.fullmatch(text) else text


def unguard_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and guard_formula(text[1:]) == text else text


def parse_numbers(path: Path, cells: Sequence[Cell]) -> np.ndarray:
    """Numbers with a decimal point or comma. One file's cells come together, as they explain each other."""
    cells = [Cell(line, text.replace("−", "-")) for line, text in cells]
    for line, text in cells:
        if not NUMBER.fullmatch(text):
            found = f"{text[:40]!r} is not a number" if text else "a number is missing"
            raise InputError(f"{path.name}, line {line}: {found}. Correct or remove it.")
    if doubtful := _perhaps_thousands(cells):
        raise InputError(
            f"{path.name}, line {doubtful.line}: the mark in {doubtful.text} may separate decimals or "
            "thousands. Write the numbers with a decimal point and no thousands separator."
        )
    return np.array([float(text.replace(",", ".")) for _, text in cells])


def _perhaps_thousands(cells: Sequence[Cell]) -> Cell | None:
    """A cell such as 1,000, or 1.000 beside 500, unless another shows that its mark is the decimal one."""
    commas = [cell for cell in cells if "," in cell.text]
    if commas and all(THOUSANDS.fullmatch(text) for _, text in commas):
        return commas[0]
    points = [cell for cell in cells if "." in cell.text]
    round_thousands = all(THOUSANDS.fullmatch(text) and text.endswith("00") for _, text in points)
    hundreds = any(re.fullmatch(r"[1-9]\d\d?0", text) for _, text in cells)
    return points[0] if points and round_thousands and hundreds else None


def _split(line: str, at_commas: bool) -> list[str]:
    bare = r'[^\s;|",]+' if at_commas else r'[^\s;|"]+'
    cells = re.findall(rf'"([^"]*)"|({bare})', line)
    words = (word for quoted, plain in cells for word in (quoted or plain).split())
    return [word for word in (word.strip(", ") for word in words) if word]


def _is_title(line: str) -> bool:
    words = _split(line.replace("−", "-"), at_commas=True)
    return 2 * sum(bool(NUMBER.fullmatch(word)) for word in words) <= len(words)


def read_numbers(path: Path) -> np.ndarray:
    """A rectangle of numbers, without its title, comments and empty rows."""
    numbered = enumerate((line.partition("#")[0] for line in _read_small_text(path).split("\n")), 1)
    lines = [(number, line) for number, line in numbered if _split(line, at_commas=True)]
    start = next((index for index, (_, line) in enumerate(lines) if not _is_title(line)), None)
    if start is None:
        cause = "holds no rows of numbers" if lines else "is empty"
        raise InputError(f"{path.name} {cause}. Export the gradient table again.")
    lines = lines[start:]
    # A comma separates wherever it cannot be a decimal mark: beside another, a point or a quoted cell.
    words = [word for _, line in lines for word in _split(re.sub('"[^"]*"', "0.0", line), at_commas=False)]
    at_commas = any(word.count(",") > 1 or ("," in word and "." in word) for word in words)
    rows = [[Cell(number, word) for word in _split(line, at_commas)] for number, line in lines]
    values = parse_numbers(path, [cell for row in rows for cell in row])
    for row in rows:
        if len(row) != len(rows[0]):
            raise InputError(
                f"{path.name}: line {row[0].line} has {len(row)} numbers, but line {rows[0][0].line} has "
                f"{len(rows[0])}. Give every row the same count."
            )
    return values.reshape(len(rows), -1)


def _rows(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.replace("\0", "").strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{path.name}, line {reader.line_num}: {error}. Save it as CSV again.") from None


def _check_header(path: Path, header: list[str], columns: Sequence[str]) -> None:
    others = [name for name in header if name not in columns]
    for column in columns:
        if header.count(column) > 1:
            raise InputError(f"{path.name} has two columns named {column}. Remove or rename one.")
        if column not in header and (near := get_close_matches(column, others, cutoff=0.85)):
            raise InputError(f"{path.name} has a column {near[0]}, but none named {column}. Rename it.")


def column_name(heading: str) -> str:
    return re.sub(r"[\s-]+", "_", heading.lower().lstrip("# ").rstrip())


def _readings(path: Path) -> Iterator[Iterator[tuple[int, list[str]]]]:
    """The filled rows of each of a workbook's sheets, or of a text with each separator in turn."""
    if path.suffix.lower() in WORKBOOKS:
        _refuse_large(path)
        return workbook_rows(path)
    text = _read_small_text(path)
    if not text.strip():
        raise InputError(f"{path.name} is empty, with no header row. Fill it in.")
    return (_rows(path, text, separator) for separator in ",;\t| ")


def read_sheet(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> list[dict[str, Cell]]:
    """The rows below the header: the first line that, in some reading, names every required column."""
    columns = (*required, *optional)
    for rows in _readings(path):
        for _, cells in rows:
            header = list(map(column_name, cells))
            if set(required) <= set(header):
                _check_header(path, header, columns)
                return [_record(path, header, columns, *row) for row in rows]
    raise InputError(f"{path.name} has no header row that names the columns {', '.join(required)}. Add one.")


def _record(
    path: Path, header: list[str], columns: Sequence[str], line: int, cells: list[str]
) -> dict[str, Cell]:
    width = max(index for index, name in enumerate(header) if name) + 1
    if any(cells[width:]):
        raise InputError(
            f"{path.name}, line {line} has more cells than the header has names. "
            "Name every column, and put quotes around a value that holds the separator."
        )
    named = dict(zip(header, cells, strict=False))
    if any("\n" in named.get(column, "") for column in columns):
        raise InputError(f"{path.name}, line {line}: a cell spans several lines. Close its quotes.")
    return {column: Cell(line, named.get(column, "")) for column in columns}


def number_columns(path: Path, rows: Sequence[dict[str, Cell]], columns: Sequence[str]) -> np.ndarray:
    """Some columns of a sheet, as (rows, columns) finite numbers."""
    cells = [row[column] for row in rows for column in columns]
    values = parse_numbers(path, cells)
    for (line, text), value in zip(cells, values, strict=True):
        if not np.isfinite(value):
            raise InputError(f"{path.name}, line {line}: {text} is not a finite number. Correct it.")
    return values.reshape(len(rows), len(columns))


def index_columns(
    path: Path, rows: Sequence[dict[str, Cell]], columns: Sequence[str]
) -> list[tuple[int, ...]]:
    """Some columns of a sheet, as zero-based indices."""
    values = number_columns(path, rows, columns)
    for row, indices in zip(rows, values, strict=True):
        if (indices < 0).any() or (indices % 1).any():
            raise InputError(
                f"{path.name}, line {row[columns[0]].line}: {' and '.join(columns)} must be whole numbers, "
                "counted from 0. Correct them."
            )
    return [tuple(map(int, indices)) for indices in values]
