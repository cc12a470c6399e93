"""One point's densities, painted by Qt itself: matplotlib would take most of a click's time."""

from typing import Any

import numpy as np
import pandas as pd
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QPainter, QPen, QPolygonF
from qtpy.QtWidgets import QWidget

from ...bootstrap.methods import METHODS
from ...figures.catalogue import METRICS
from ...figures.densities import method_colours
from ...figures.drawing.kernel_density import density_curve
from ...figures.tables import main_measures
from ...viewer.session import Session
from .axis import paint_axis
from .plot import theme_colours

LINE = 15  # pixels


class PointDensities(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.title = session, ""
        self._colours: dict[str, str] = {}
        self.curves: dict[str, dict[str, tuple[np.ndarray, np.ndarray]]] = {}
        self.setMinimumHeight(9 * LINE)
        self.setToolTip(
            "The bootstrap replicates of the chosen point. The table gives value ± standard error."
        )

    def display(self, rows: pd.DataFrame | None, replicates: np.ndarray | None = None) -> None:
        self.curves = {}
        if rows is not None and replicates is not None:
            self.title, self._colours = rows.name.iloc[0], method_colours(rows)
            shown = main_measures(rows)
            for index, metric, method, se in zip(rows.index, rows.metric, rows.method, rows.se, strict=True):
                if se > 0 and metric in shown:
                    self.curves.setdefault(metric, {})[method] = density_curve(
                        replicates[index] * METRICS[metric].scale
                    )
        self.update()

    def paintEvent(self, event: Any) -> None:
        if not self.curves:
            return
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            (font := painter.font()).setPointSize(8)
            painter.setFont(font)
            ink, width = QColor(theme_colours(self.session)[1]), self.width() / len(self.curves)
            for number, (method, colour) in enumerate(self._colours.items()):
                painter.setPen(QColor(colour))
                painter.drawText(
                    4, LINE * (number + 1) - 3, f"{self.title}, {method}: {METHODS[method].answers}"
                )
            for number, metric in enumerate(self.curves):
                top = LINE * len(self._colours) + 4
                self._paint_metric(
                    painter,
                    metric,
                    QRectF(number * width + 14, top, width - 28, self.height() - top - 2 * LINE - 4),
                    ink,
                )

    def _paint_metric(self, painter: QPainter, metric: str, box: QRectF, ink: QColor) -> None:
        curves = self.curves[metric]
        span = min(x[0] for x, _ in curves.values()), max(x[-1] for x, _ in curves.values())
        peak = max(y.max() for _, y in curves.values())
        for method, (x, y) in curves.items():
            painter.setPen(QPen(colour := QColor(self._colours[method]), 1.2))
            colour.setAlpha(80)
            painter.setBrush(colour)
            across, down = (
                np.interp(x, span, (box.left(), box.right())),
                box.bottom() - np.pad(y[1:-1], 1) / peak * box.height(),
            )
            painter.drawPolygon(QPolygonF(list(map(QPointF, across.tolist(), down.tolist()))))
        painter.setPen(ink)
        painter.drawLine(box.bottomLeft(), box.bottomRight())
        paint_axis(painter, span, box)
        painter.drawText(
            QRectF(box.left(), box.bottom() + LINE + 2, box.width(), LINE),
            Qt.AlignmentFlag.AlignCenter,
            METRICS[metric].label,
        )
