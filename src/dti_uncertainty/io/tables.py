"""Result tables, unrounded and safe to open in a spreadsheet."""

import io
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from ..core.errors import InputError
from .text import guard_formula, read_text, unguard_formula

TEXT_COLUMNS = ("name", "label_name", "subject", "group", "layer", "metric", "method", "verdict")


def _map_text(table: pd.DataFrame, change: Callable[[str], str]) -> pd.DataFrame:
    table = table.copy()
    for column in table.select_dtypes(exclude=["number", "bool"]):
        table[column] = table[column].map(lambda value: change(value) if isinstance(value, str) else value)
    return table


def write_table(path: str | Path, table: pd.DataFrame) -> None:
    # float32 would be written with too few digits to read back as the same double.
    doubles = table.astype(dict.fromkeys(table.select_dtypes("float32"), float))
    _map_text(doubles, guard_formula).to_csv(path, index=False, lineterminator="\n")


def read_table(path: str | Path) -> pd.DataFrame:
    """Undo `write_table`. Names such as 007 and NA stay text."""
    path = Path(path)
    text = read_text(path)
    try:
        cells = pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)
        table = pd.read_csv(io.StringIO(text), keep_default_na=False, na_values=[""], low_memory=False)
    except (pd.errors.ParserError, pd.errors.EmptyDataError):
        raise InputError(f"{path.name} is not a table of results. Run the analysis again.") from None
    for column in table:
        if column in TEXT_COLUMNS:
            table[column] = cells[column]
        elif table[column].dtype == float:  # pandas' own parser can be off in the last digit
            table[column] = [float(cell or "nan") for cell in cells[column]]
    return _map_text(table, unguard_formula)
