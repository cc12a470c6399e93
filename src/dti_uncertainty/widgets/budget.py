"""The Budget tab: how much of each place's error comes from noise, whole frames, the floor and the contour."""

from qtpy.QtCore import Qt
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QLabel, QWidget

from ..study.analysis import Analysis
from ..study.budget import budget_of
from .controls.parts import column
from .controls.table import Table


class BudgetView(QWidget):
    """It is filled only while it is on show, so that following the brush stays quick."""

    def __init__(self) -> None:
        super().__init__()
        self.advice = QLabel()
        self.advice.setWordWrap(True)
        self.advice.setTextFormat(Qt.TextFormat.PlainText)  # it may hold a label's name
        self.table = Table("The 95% interval that each source alone would give.")
        self._analysis: Analysis | None = None
        column(self.advice, self.table, inside=self, stretch=self.table)

    def display(self, analysis: Analysis | None) -> None:
        self._analysis = analysis
        if self.isVisible():
            self._fill()

    def showEvent(self, event: QShowEvent | None) -> None:
        self._fill()

    def _fill(self) -> None:
        budget = budget_of(self._analysis) if self._analysis else None
        self.advice.setText(budget.advice if budget else "")
        self.table.fill(budget.sheet.cells if budget else None)
