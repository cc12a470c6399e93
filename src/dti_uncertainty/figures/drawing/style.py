"""The look that all figures share, and their export. Nothing here uses pyplot, so any thread may draw."""

import threading
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from ...core.errors import InputError
from ...core.settings import FIGURE_FORMATS
from .numbers import Numbers
from .png import as_png

SMALL, NORMAL = 7, 8  # points
ON_SCREEN = "screen"  # such a figure's label
PAGE_WIDTH = 7.2  # inches: two journal columns
DPI = 300
LETTER = 0.6 * SMALL / 72  # inches across, roughly
LONGEST_NAME = 26  # letters
MAX_ROWS = 40  # of places, which fill a page
_OPTIONS: dict[str, dict[str, Any]] = {
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None}},
}
# matplotlib's settings and its parser of formulas are shared by all threads.
_SAVING = threading.Lock()


class Margins(NamedTuple):
    """In inches."""

    left: float
    right: float
    bottom: float
    top: float


def new_figure() -> Figure:
    return Figure((PAGE_WIDTH, 4), layout="constrained")


def set_height(figure: Figure, inches: float, rows: int = 0) -> None:
    """A figure on screen keeps its widget's height, unless its rows need more."""
    on_screen = figure.get_label() == ON_SCREEN
    figure.set_figheight(max(figure.get_figheight(), 0.9 + 0.125 * rows) if on_screen else inches)


def columns_that_fit(figure: Figure) -> int:
    """How many plots can stand side by side: a dock has room for fewer than a page."""
    return int(figure.get_figwidth() / 1.4) if figure.get_figwidth() > 6 else 2


def subplots_within(
    figure: Figure,
    rows: int,
    columns: int,
    margins: Margins,
    sharing: dict[str, Any] | None = None,
    **gaps: float,
) -> np.ndarray:
    """Axes (rows, columns) inside fixed margins, since working a layout out takes longer than drawing."""
    width, height = figure.get_size_inches()
    figure.set_layout_engine(None)
    edges = {
        "left": margins.left / width,
        "right": 1 - margins.right / width,
        "bottom": margins.bottom / height,
        "top": 1 - margins.top / height,
    }
    return figure.subplots(rows, columns, squeeze=False, gridspec_kw=edges | gaps, **sharing or {})


def margin_for(figure: Figure, names: list[str]) -> float:
    """The inches that rows' names need on their left."""
    longest = min(max(map(len, names), default=0), LONGEST_NAME)
    return min(0.2 + LETTER * longest, 0.45 * figure.get_figwidth())


def tidy(axes: Axes, x_label: str = "", y_label: str = "", title: str = "") -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=SMALL, length=2.5, width=0.6)
    axes.set_xlabel(x_label, size=NORMAL)
    axes.set_ylabel(y_label, size=NORMAL)
    if not y_label:  # or every tick would be measured, to place it
        axes.yaxis.set_label_coords(0, 0.5)
    if title:
        axes.set_title(title, size=NORMAL, parse_math=False, y=1)


def name_rows(axes: Axes, names: list[str], named: bool = True) -> None:
    """Rows from the top down. Users' names are plain text, and are cut if very long."""
    short = [name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 1]}…" for name in names]
    shown = short if named else []
    axes.set_yticks(range(len(shown)), shown, parse_math=False)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))


def panels_of_rows(
    figure: Figure,
    names: list[str],
    labels: list[str],
    row_height: float,
    heading: str = "",
    below: float = 0,
) -> np.ndarray:
    """Axes side by side, one for each of the x axes' `labels`, with a row for each name. Lengths are in inches."""
    set_height(figure, 0.9 + below + row_height * len(names), len(names))
    margins = Margins(margin_for(figure, names), 0.15, 0.45 + below, 0.3 if heading else 0.08)
    (panels,) = subplots_within(figure, 1, len(labels), margins, wspace=0.17)
    if heading:
        figure.suptitle(heading, size=NORMAL, y=1 - 0.08 / figure.get_figheight())
    for axes, label in zip(panels, labels, strict=True):
        tidy(axes, label)
        name_rows(axes, names, named=axes is panels[0])
        axes.locator_params(axis="x", nbins=3 if len(labels) > 2 else 4)
    return panels


def recolour(figure: Figure, paper: str, ink: str) -> None:
    """For a themed window: what was drawn in plain black takes the ink's colour."""
    figure.set_facecolor(paper)
    for axes in figure.axes:
        axes.set_facecolor(paper)
        axes.tick_params(colors=ink)
        axes.spines[:].set_color(ink)
    for artist in figure.findobj(lambda artist: isinstance(artist, Text | Line2D)):
        if isinstance(artist, Text | Line2D) and artist.get_color() == "black":
            artist.set_color(ink)
    for numbers in figure.findobj(Numbers):
        numbers.ink = ink


def save_figure(figure: Figure, *paths: Path) -> None:
    """Text stays editable, and equal figures are equal files."""
    for path in paths:
        if path.suffix[1:].lower() not in FIGURE_FORMATS:
            raise InputError(f"{path.name}: choose one of the formats {', '.join(FIGURE_FORMATS)}.")
    with _SAVING, matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "0", "pdf.fonttype": 42}):
        if layout := figure.get_layout_engine():  # once, or each format would draw the figure twice
            layout.execute(figure)
            figure.set_layout_engine(None)
        for path in paths:
            if (kind := path.suffix[1:].lower()) == "png":
                figure.set_dpi(DPI)
                (canvas := FigureCanvasAgg(figure)).draw()
                path.write_bytes(as_png(np.asarray(canvas.buffer_rgba()), DPI))
            else:
                figure.savefig(path, dpi=DPI, **_OPTIONS[kind])
