"""A horizontal axis, painted by Qt."""

import numpy as np
from matplotlib.ticker import MaxNLocator
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QPainter

TICK = 3  # pixels


def paint_axis(painter: QPainter, span: tuple[float, float], box: QRectF) -> None:
    """Ticks and their numbers under a box, whose sides stand for the ends of `span`."""
    for tick in MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(*span):
        if span[0] <= tick <= span[1]:
            place = float(np.interp(tick, span, (box.left(), box.right())))
            painter.drawLine(QPointF(place, box.bottom()), QPointF(place, box.bottom() + TICK))
            painter.drawText(
                QRectF(place - 30, box.bottom() + TICK, 60, painter.fontMetrics().height()),
                Qt.AlignmentFlag.AlignCenter,
                f"{tick:.4g}".replace("-", "−"),
            )
