"""The top map's name and colour bar, on the canvas.

napari's own bars have no title, and each holds up the window for a third of a second when first drawn.
"""

from typing import Any, NamedTuple

import numpy as np
from qtpy.QtCore import QObject, QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QFont, QFontMetrics, QImage, QPainter

from ..viewer.canvas import Inset, canvas_of
from ..viewer.results import title_of
from ..viewer.session import Session
from .axis import paint_axis

BAR_WIDTH, BAR_HEIGHT, MAX_WIDTH, PAD = 200, 9, 540, 8  # pixels
FONT_SIZE = 12


class Scale(NamedTuple):
    title: str
    limits: tuple[float, float]
    colours: bytes  # RGBA, from the lower limit to the upper
    paper: str


def _picture(scale: Scale, font: QFont, pixel_ratio: float) -> np.ndarray:
    font.setPixelSize(FONT_SIZE)
    metrics, paper = QFontMetrics(font), QColor(scale.paper)
    title = metrics.elidedText(scale.title, Qt.TextElideMode.ElideMiddle, MAX_WIDTH)
    bar = QRectF(2 * PAD, metrics.height() + PAD, BAR_WIDTH, BAR_HEIGHT)
    width = max(bar.right(), bar.left() + metrics.horizontalAdvance(title)) + 2 * PAD
    height = bar.bottom() + metrics.height() + PAD
    image = QImage(round(width * pixel_ratio), round(height * pixel_ratio), QImage.Format.Format_RGBA8888)
    image.setDevicePixelRatio(pixel_ratio)
    image.fill(paper)
    with QPainter(image) as painter:
        painter.setFont(font)
        painter.setPen(QColor("black" if paper.lightnessF() > 0.5 else "white"))
        painter.drawText(QPointF(bar.left(), PAD / 2 + metrics.ascent()), title)
        painter.drawImage(bar, QImage(scale.colours, BAR_WIDTH, 1, QImage.Format.Format_RGBA8888))
        painter.drawRect(bar)
        paint_axis(painter, scale.limits, bar)
    bits: Any = image.constBits()
    if hasattr(bits, "setsize"):  # PyQt's pointer has no length
        bits.setsize(image.sizeInBytes())
    return np.frombuffer(bits, np.uint8).reshape(image.height(), image.width(), 4).copy()


class Legend(QObject):
    """It belongs to the canvas, and so outlives the widgets."""

    def __init__(self, session: Session, canvas: Any) -> None:
        super().__init__(canvas.native)
        self.session, self._native, self._inset = session, canvas.native, Inset(canvas)
        self.scale: Scale | None = None
        self._was_tiled = False
        session.results.look_changed.connect(self._update)
        session.viewer.canvas.events.background_color.connect(self._update)
        session.viewer.dims.events.ndisplay.connect(self._update)
        session.viewer.canvas.grid.events.enabled.connect(self._update)
        self._update()

    @classmethod
    def add_to(cls, session: Session) -> None:
        if (canvas := canvas_of(session.viewer)) and canvas.native.findChild(cls) is None:
            cls(session, canvas)

    def _update(self, event: Any = None) -> None:
        earlier, self.scale = self.scale, None
        is_tiled = self.session.viewer.canvas.grid.enabled
        for tile in self.session.results.maps() if is_tiled or self._was_tiled else ():
            tile.colorbar.visible = is_tiled and tile.visible  # in a grid, each map needs a bar of its own
        self._was_tiled = is_tiled
        if not is_tiled and (layer := self.session.results.top_map()) is not None:
            colours = 255 * layer.colormap.map(np.linspace(0, 1, BAR_WIDTH) ** layer.gamma)
            paper = QColor.fromRgbF(*self.session.viewer.canvas.background_color.tolist()).name()
            low, high = layer.contrast_limits
            self.scale = Scale(
                title_of(layer, self.session.viewer.dims.ndisplay == 3),
                (low, high),
                colours.round().astype(np.uint8).tobytes(),
                paper,
            )
        if self.scale == earlier:
            return
        if self.scale is None:
            self._inset.hide()
        else:
            ratio = self._native.devicePixelRatioF()
            self._inset.show(_picture(self.scale, self._native.font(), ratio), ratio)
