"""Tables cut into parts that fit the width of an A4 page."""

from collections.abc import Iterator

from ..study.kind import Sheet

MAX_ROWS = 200
PAGE_LETTERS = 122  # that a printed row holds, in a wide font
UNBROKEN = 26  # letters; a cell with more is prose, which wraps
PADDING = 2
MOST_KEYS = 3


def fitted(sheet: Sheet) -> Iterator[Sheet]:
    """Each part begins with the columns that tell the rows apart."""
    cells = sheet.cells
    rows = [tuple(map(str, row)) for row in cells.to_numpy(object)[:MAX_ROWS]]
    widths = [_width_of(str(heading), [row[n] for row in rows]) for n, heading in enumerate(cells.columns)]
    keys = list(range(_key_count(list(cells.columns), rows)))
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


def _key_count(headings: list[str], rows: list[tuple[str, ...]]) -> int:
    most = min(MOST_KEYS, len(headings))
    count = next((n for n in range(1, most) if len({row[:n] for row in rows}) == len(rows)), most)
    # A label's name follows its number, and is what a reader looks for.
    return count + (headings[count : count + 1] == ["name"])
