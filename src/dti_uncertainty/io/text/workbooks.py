"""The cells of an Excel workbook, as the text that a CSV file would hold."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from zipfile import BadZipFile

from ...core.errors import InputError

WORKBOOKS = (".xlsx", ".xlsm")
MAX_ROWS = 20_000  # of one sheet; they take a few seconds
MIDNIGHT = " 00:00:00"  # Excel keeps a date as a time


def workbook_rows(path: Path) -> Iterator[Iterator[tuple[int, list[str]]]]:
    """For each of its sheets, the rows that are not empty, with their numbers."""
    import pandas as pd

    try:
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions, which are not read
            sheets = pd.read_excel(
                path,
                None,
                header=None,
                dtype=str,
                keep_default_na=False,
                nrows=MAX_ROWS + 1,
                engine="openpyxl",
            )
    except (OSError, BadZipFile, KeyError, ValueError, SyntaxError) as error:
        cause = getattr(error, "strerror", None) or "it is damaged, has a password, or is no workbook"
        raise InputError(f"{path} cannot be opened: {cause}. Check it, or save it as CSV.") from None
    for sheet in sheets.values():
        if len(sheet) > MAX_ROWS:
            raise InputError(f"{path.name} has over {MAX_ROWS:,} rows. Save the sheet that you need as CSV.")
        rows = ([cell.strip().removesuffix(MIDNIGHT) for cell in row] for row in sheet.fillna("").to_numpy())
        yield ((number, cells) for number, cells in enumerate(rows, 1) if any(cells))
