"""Result tables, unrounded and safe to open in a spreadsheet."""

import io
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from ..core.errors import InputError
from .text import guard_formula, read_text, unguard_formula

TEXT_COLUMNS = (
    "name",
    "label_name",
    "subject",
    "group",
    "visit",
    "place",
    "layer",
    "metric",
    "method",
    "verdict",
    "against",
)


def _map_text(table: pd.DataFrame, change: Callable[[str], str]) -> pd.DataFrame:
    changes = {}
    for column in table.select_dtypes(exclude=["number", "bool"]):
        texts = [text for text in table[column].unique() if isinstance(text, str)]
        if changed := {text: change(text) for text in texts if change(text) != text}:
            changes[column] = changed
    return table.replace(changes) if changes else table


def as_csv(table: pd.DataFrame) -> str:
    # float32 would be written with too few digits to read back as the same double.
    doubles = table.astype(dict.fromkeys(table.select_dtypes("float32"), float))
    return _map_text(doubles, guard_formula).to_csv(index=False, lineterminator="\n")


def write_table(path: str | Path, table: pd.DataFrame) -> None:
    Path(path).write_bytes(as_csv(table).encode())


def parse_table(text: str) -> pd.DataFrame:
    """Undo `as_csv`. Names such as 007 and NA stay text."""
    header = text.partition("\n")[0].strip().split(",")
    table = pd.read_csv(
        io.StringIO(text),
        dtype=dict.fromkeys(TEXT_COLUMNS, str),
        keep_default_na=False,
        na_values={column: [""] for column in header if column not in TEXT_COLUMNS},
        float_precision="round_trip",  # pandas' usual parser can be off in the last digit
        low_memory=False,
    )
    return _map_text(table, unguard_formula)


def read_table(path: str | Path) -> pd.DataFrame:
    """Undo `write_table`."""
    try:
        return parse_table(read_text(Path(path)))
    except (pd.errors.ParserError, pd.errors.EmptyDataError):
        raise InputError(f"{Path(path).name} is not a table of results. Run the analysis again.") from None
