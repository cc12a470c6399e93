"""A matplotlib figure in the window. It is drawn on another thread, so that the window never waits for it."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from napari.utils.theme import get_theme
from qtpy.QtCore import QSize, Qt, QTimer, Signal
from qtpy.QtGui import QImage, QPainter
from qtpy.QtWidgets import QSizePolicy, QTabWidget, QWidget

from ...core.blocks import Control
from ...figures.drawing.style import ON_SCREEN, recolour
from ...viewer.session import Session
from ..running.jobs import Worker

DPI = 112  # a little over the screen's, for legibility
MIN_HEIGHT = 190
DELAY = 60  # ms, in which the canvas and the table are redrawn without having to share the GIL
Draw = Callable[[Any], None]
_one_at_a_time = threading.Lock()


def theme_colours(session: Session) -> tuple[str, str]:
    """Paper and ink."""
    theme = get_theme(session.viewer.theme)
    return theme.background.as_hex(), theme.text.as_hex()


def _render(
    draw: Draw, size: QSize, ratio: float, colours: tuple[str, str], control: Control
) -> tuple[Any, np.ndarray]:
    with _one_at_a_time:
        control.check()
        figure = Figure(
            (size.width() / DPI, size.height() / DPI), DPI * ratio, layout="constrained", label=ON_SCREEN
        )
        draw(figure)
        recolour(figure, *colours)
        (canvas := FigureCanvasAgg(figure)).draw()
        return figure, np.array(canvas.buffer_rgba())


class Plot(QWidget):
    """`drawing` is what an export draws afresh, at a page's width."""

    clicked = Signal(float, float)  # in the data coordinates of the axes under the mouse

    def __init__(self, session: Session, tooltip: str, hint: str = "") -> None:
        super().__init__()
        self.session, self.hint, self.worker = session, hint, Worker(self)
        self.drawing: Draw | None = None
        self._asked_height = 0
        self.figure: Any = None
        self._image = QImage()
        self._delay = QTimer(self)
        self._delay.timeout.connect(self._start)
        self.setToolTip(tooltip)
        self.setMinimumHeight(MIN_HEIGHT)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
        session.viewer.events.theme.connect(self._redraw)

    def draw(self, drawing: Draw | None) -> None:
        self.drawing = drawing
        if drawing is None or not self.isVisible():
            self.worker.cancel()
            self.figure, self._image = None, QImage()
            self.setMinimumHeight(MIN_HEIGHT)
            self.update()
        self._redraw()

    def _redraw(self, event: Any = None) -> None:
        self._delay.start(DELAY)

    def showEvent(self, event: Any) -> None:
        self._delay.start(1)

    def resizeEvent(self, event: Any) -> None:
        self._redraw()

    def is_busy(self) -> bool:
        return self._delay.isActive() or self.worker.job is not None

    def _start(self) -> None:
        self._delay.stop()
        if (drawing := self.drawing) and self.isVisible():
            self._asked_height = self.height()
            job = drawing, self.size(), self.devicePixelRatioF(), theme_colours(self.session)
            self.worker.start(lambda control: _render(*job, control), self._show)

    def _show(self, rendered: tuple[Any, np.ndarray]) -> None:
        self.figure, pixels = rendered
        self._image = QImage(
            pixels.tobytes(), pixels.shape[1], pixels.shape[0], QImage.Format.Format_RGBA8888
        ).copy()
        self._image.setDevicePixelRatio(self.devicePixelRatioF())
        if (needed := round(self.figure.get_figheight() * DPI)) > self._asked_height:
            self.setMinimumHeight(needed)
        self.update()

    def paintEvent(self, event: Any) -> None:
        with QPainter(self) as painter:
            painter.setOpacity(1 if self.isEnabled() else 0.25)  # out of date
            painter.drawImage(0, 0, self._image)
            if self.drawing is None:
                painter.drawText(
                    self.rect(), Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, self.hint
                )

    def mousePressEvent(self, event: Any) -> None:
        ratio = self._image.devicePixelRatio()
        pixel = event.pos().x() * ratio, self._image.height() - event.pos().y() * ratio
        for axes in self.figure.axes if self.figure else ():
            if axes.bbox.contains(*pixel):
                self.clicked.emit(*map(float, axes.transData.inverted().transform(pixel)))
                return


def figure_on_show(views: QTabWidget) -> Draw | None:
    """The drawing in the present tab or, if that has none, the first of any tab."""
    tab = views.currentWidget()
    plots = [tab, *tab.findChildren(Plot)] if tab else []
    plots += views.findChildren(Plot)
    return next((plot.drawing for plot in plots if isinstance(plot, Plot) and plot.drawing), None)
