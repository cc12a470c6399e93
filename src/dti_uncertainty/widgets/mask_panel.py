"""Paint for error bars: maps, and a table by label."""

from functools import partial
from typing import Any

from qtpy.QtCore import QTimer

from ..core.signal_models import TENSOR
from ..figures.labels import draw_region_forest
from ..study.analysis import Analysis
from ..viewer.session import Session
from ..viewer.tags import Role
from .controls.plot import Plot
from .masks import MaskRow
from .panel import Panel
from .studies.compare import CompareView

LABELS_TOOLTIP = "Each label's value, with a 95% interval of measurement noise."


class MaskPanel(Panel):
    kind, usual = "bootstrap", ("method",)
    most_followed = 50_000

    _is_due = False

    def __init__(self, session: Session) -> None:
        super().__init__(session, LABELS_TOOLTIP)
        self.mask_row, self.forest, self.compare = (
            MaskRow(session),
            Plot(session, LABELS_TOOLTIP),
            CompareView(session),
        )
        self.lay_out([self.mask_row], {"Table": self.table, "Plot": self.forest, "Compare": self.compare})

    def on_marks(self, role: str) -> None:
        """A scan without a tensor has one obvious use for a mask, so a loaded one runs as paint does."""
        super().on_marks(role)
        if role == Role.MASK and (scan := self.session.scan) and scan.model is not TENSOR:
            self._is_due = True
            self.update()

    def paintEvent(self, event: Any) -> None:
        super().paintEvent(event)
        if self._is_due:
            self._is_due = False
            QTimer.singleShot(0, self.follower.on_edit)

    def display(self, analysis: Analysis | None) -> None:
        self.forest.draw(partial(draw_region_forest, table=analysis.tables["regions"]) if analysis else None)
        self.compare.display(analysis)
