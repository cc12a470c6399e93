"""A horizontal axis, painted by Qt."""

from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QPainter

from ...figures.drawing.ticks import ticks_between

TICK = 3  # pixels


def paint_axis(painter: QPainter, span: tuple[float, float], box: QRectF) -> None:
    """Ticks and their numbers under a box, whose sides stand for the ends of `span`."""
    for share, label in ticks_between(*span):
        place = box.left() + share * box.width()
        painter.drawLine(QPointF(place, box.bottom()), QPointF(place, box.bottom() + TICK))
        below = QRectF(place - 30, box.bottom() + TICK, 60, painter.fontMetrics().height())
        painter.drawText(below, Qt.AlignmentFlag.AlignCenter, label)
