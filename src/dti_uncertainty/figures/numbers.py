"""Many short numbers as one artist. As separate texts, laying them out takes most of a bull's-eye's time."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.font_manager import FontProperties

DIGIT_HEIGHT = 0.73  # of the font's size


class Number(NamedTuple):
    """`place` is x + iy in the axes' data, and `turn` is in degrees counter-clockwise."""

    text: str
    place: complex
    turn: float
    colour: str


class Numbers(Artist):
    """Each is centred on its place, and stays editable text in an SVG or a PDF."""

    zorder = 3

    def __init__(self, numbers: Sequence[Number], size: float) -> None:
        super().__init__()
        self.numbers, self.font = numbers, FontProperties(size=size)

    def draw(self, renderer: RendererBase) -> None:
        pen, widths = renderer.new_gc(), dict[str, float]()
        height = np.asarray(renderer.points_to_pixels(DIGIT_HEIGHT * self.font.get_size_in_points())).item()
        for text, place, turn, colour in self.numbers:
            if (pattern := re.sub(r"\d", "0", text)) not in widths:  # all digits are equally wide
                widths[pattern] = renderer.get_text_width_height_descent(pattern, self.font, False)[0]
            middle = complex(*self.get_transform().transform((place.real, place.imag)))
            start = middle - (widths[pattern] + 1j * height) / 2 * np.exp(1j * np.radians(turn))
            y = renderer.get_canvas_width_height()[1] - start.imag if renderer.flipy() else start.imag
            pen.set_foreground(colour)
            renderer.draw_text(pen, start.real, y, text, self.font, turn)
        pen.restore()
