"""Tables cut into parts that fit the width of an A4 page."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..study.kind import Sheet

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_ROWS = 200
PAGE_LETTERS = 122  # that a printed row holds, in a wide font
UNBROKEN = 26  # letters; a cell with more is prose, which wraps
PADDING = 2
MOST_KEYS = 3


def fitted(sheet: Sheet) -> Iterator[Sheet]:
    """Each part begins with the columns that tell the rows apart."""
    cells = sheet.cells
    shown = cells.head(MAX_ROWS).astype(str)
    widths = [_width_of(str(heading), list(column)) for heading, column in shown.items()]
    keys = list(range(_key_count(shown)))
    parts = [keys.copy()]
    for n in range(len(keys), len(widths)):
        if sum(widths[m] for m in parts[-1]) + widths[n] > PAGE_LETTERS and len(parts[-1]) > len(keys):
            parts.append(keys.copy())
        parts[-1].append(n)
    for number, columns in enumerate(parts):
        caption = f"{sheet.caption}, continued" if number else sheet.caption
        yield sheet._replace(caption=caption, cells=cells.iloc[:, columns])


def _width_of(heading: str, cells: list[str]) -> int:
    return PADDING + min(UNBROKEN, max(map(len, [*heading.split(), *cells]), default=0))


def _key_count(cells: "DataFrame") -> int:
    most = min(MOST_KEYS, cells.shape[1])
    count = next((n for n in range(1, most) if not cells.iloc[:, :n].duplicated().any()), most)
    # A label's name follows its number, and is what a reader looks for.
    return count + (list(cells.columns[count : count + 1]) == ["name"])
