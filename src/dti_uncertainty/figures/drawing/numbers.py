"""Many short numbers as one artist. As separate texts, laying them out takes most of a bull's-eye's time."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgba
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.textpath import TextPath, text_to_path
from matplotlib.transforms import Affine2D

DIGIT_HEIGHT = 0.73  # of the font's size


class Number(NamedTuple):
    """`place` is x + iy in the axes' data, and `turn` is in degrees counter-clockwise. No colour means the ink's."""

    text: str
    place: complex
    turn: float
    colour: str | None = None


@cache
def _letter(letter: str) -> tuple[Path, float]:
    """Its outline, and the room that it takes, at size 1."""
    font = FontProperties(size=1)
    alone, between = (
        text_to_path.get_text_width_height_descent(text, font, False)[0] for text in ("00", f"0{letter}0")
    )
    return TextPath((0, 0), letter, prop=font), between - alone


def _width(text: str) -> float:
    return sum(_letter(letter)[1] for letter in text)


@lru_cache(maxsize=4096)
def _outline(text: str) -> Path:
    letters = [_letter(letter)[0] for letter in text]
    vertices = [np.add(path.vertices, (_width(text[:n]), 0)) for n, path in enumerate(letters)]
    return Path(np.vstack(vertices), np.hstack([np.asarray(path.codes) for path in letters]))


class Numbers(Artist):
    """Each is centred on its place, and stays editable text in an SVG or a PDF."""

    zorder = 3

    def __init__(self, numbers: Sequence[Number], size: float) -> None:
        super().__init__()
        self.numbers, self.font, self.ink = numbers, FontProperties(size=size), "black"

    def draw(self, renderer: RendererBase) -> None:
        pen = renderer.new_gc()
        pen.set_linewidth(0)
        size = np.asarray(renderer.points_to_pixels(self.font.get_size_in_points())).item()
        to_pixels = self.get_transform().get_affine()
        for text, place, turn, colour in self.numbers:
            along = size * np.exp(1j * np.radians(turn))
            middle = complex(*to_pixels.transform((place.real, place.imag)))
            start = middle - complex(_width(text), DIGIT_HEIGHT) / 2 * along
            if isinstance(renderer, RendererAgg):  # whose own text renders every letter afresh
                placed = Affine2D.from_values(
                    along.real, along.imag, -along.imag, along.real, start.real, start.imag
                )
                renderer.draw_path(pen, _outline(text), placed, to_rgba(colour or self.ink))
            else:
                y = renderer.get_canvas_width_height()[1] - start.imag if renderer.flipy() else start.imag
                pen.set_foreground(colour or self.ink)
                renderer.draw_text(pen, start.real, y, text, self.font, turn)
        pen.restore()
