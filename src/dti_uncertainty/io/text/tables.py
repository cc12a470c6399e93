"""Result tables, unrounded and safe to open in a spreadsheet."""

import csv
import io
from contextlib import suppress
from pathlib import Path

import pandas as pd

from ...core.errors import InputError
from .parsing import guard_formula, read_text, unguard_formula

# These stay text even where every cell is a number, or is empty.
TEXT_COLUMNS = (
    *("name", "label_name", "subject", "group", "visit", "against", "place", "layer", "metric", "method"),
    *("verdict", "note", "outlier", "reason", "remedy", "problem"),
    *("averages", "b_values", "directions", "worst_label"),
)


def _guarded(table: pd.DataFrame) -> pd.DataFrame:
    changes = {}
    for column in table.select_dtypes(exclude=["number", "bool"]):
        texts = [text for text in table[column].unique() if isinstance(text, str)]
        if changed := {text: guard_formula(text) for text in texts if guard_formula(text) != text}:
            changes[column] = changed
    return table.replace(changes) if changes else table


def as_csv(table: pd.DataFrame) -> str:
    # Not by pandas, which is slower, and writes float32 with too few digits to read back as the same double.
    rows, text = _guarded(table).to_numpy(object, na_value="").tolist(), io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([table.columns, *rows])
    return text.getvalue()


def write_table(path: str | Path, table: pd.DataFrame) -> None:
    Path(path).write_bytes(as_csv(table).encode())


def _parse_column(name: str, cells: list[str]) -> list:
    """By Python's own parser, since pandas' can be off in the last digit."""
    if name not in TEXT_COLUMNS:
        if set(cells) <= {"True", "False"}:
            return [cell == "True" for cell in cells]
        with suppress(ValueError):
            return [int(cell) for cell in cells]
        with suppress(ValueError):
            return [float(cell or "nan") for cell in cells]
    return [unguard_formula(cell) for cell in cells]


def parse_table(text: str) -> pd.DataFrame:
    """Undo `as_csv`. Names such as 007 and NA stay text."""
    header, *rows = csv.reader(io.StringIO(text))
    columns = ([row[n] for row in rows if row] for n in range(len(header)))
    return pd.DataFrame(
        {name: _parse_column(name, cells) for name, cells in zip(header, columns, strict=True)}
    )


def read_table(path: str | Path) -> pd.DataFrame:
    """Undo `write_table`."""
    try:
        return parse_table(read_text(Path(path)))
    except (csv.Error, IndexError, ValueError):
        raise InputError(f"{Path(path).name} is not a table of results. Run the analysis again.") from None
