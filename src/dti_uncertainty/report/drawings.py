"""An analysis's figures as files."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.blocks import Control
from ..study.analysis import Analysis
from ..study.kind import Drawing

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def drawings_of(analysis: Analysis) -> Iterator[Drawing]:
    """The analysis's own figures, and that of its frames if any moved or were rejected, unless it has its own."""
    yield from (own := list(analysis.definition.drawings(analysis)))
    if any(drawing.name == "frames" for drawing in own):
        return
    frames = analysis.tables.get("frames")
    if frames is not None and frames[["rejected", "shift_i", "shift_j"]].any(axis=None):
        from ..figures.heart.frames import draw_frames

        yield Drawing(
            "frames",
            "Each frame's shift from the median position, and its loss of signal in the mask.",
            partial(draw_frames, table=frames),
        )


def export(draw: Callable[["Figure"], None], *paths: Path) -> None:
    """Draw at a journal's page width, and save in each path's format."""
    from ..figures.drawing.style import new_figure, save_figure

    draw(figure := new_figure())
    save_figure(figure, *paths)


def export_as(draw: Callable[["Figure"], None], stem: Path, formats: Sequence[str]) -> None:
    """As SVG, and in the other formats given."""
    export(draw, *(stem.with_suffix(f".{kind}") for kind in dict.fromkeys(["svg", *formats])))


def write_figures(
    folder: Path, drawings: Sequence[Drawing], formats: Sequence[str], control: Control
) -> dict[str, bytes]:
    """Save each figure. Return them as SVG by caption, for the report."""
    for drawing in drawings:
        control.check()
        export_as(drawing.draw, folder / drawing.name, formats)
    return {drawing.caption: (folder / f"{drawing.name}.svg").read_bytes() for drawing in drawings}
