"""The dock widget of the analyses that bootstrap: points, a mask, a heart and a plan."""

from functools import partial

from napari.components import ViewerModel
from qtpy.QtWidgets import QTabWidget

from ..core.signal_models import TENSOR
from .dock import Dock
from .heart.panel import HeartPanel
from .mask_panel import MaskPanel
from .points_panel import PointsPanel
from .studies.plan_panel import PlanPanel


class BootstrapWidget(Dock):
    """Error bars of FA and MD, or of the ADC: at points, in a mask, or for a heart's segments."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        session, self.tabs = self.session, QTabWidget()
        self.points, self.masks, self.heart = PointsPanel(session), MaskPanel(session), HeartPanel(session)
        self.plan = PlanPanel(session)
        panels = {"Points": self.points, "Mask": self.masks, "Heart": self.heart, "Plan": self.plan}
        for title, panel in panels.items():
            self.tabs.addTab(panel, title)
            panel.wants_attention.connect(partial(self.turn_to, panel.kind))
            self.closed.connect(panel.shut_down)
        self.setWidget(self.tabs)
        session.scan_changed.connect(self._on_scan)
        self._on_scan()

    def _on_scan(self) -> None:
        """A scan without a tensor is mostly opened for a lesion's ADC."""
        if (scan := self.session.scan) and scan.model is not TENSOR:
            self.tabs.setCurrentWidget(self.masks)

    def turn_to(self, kind: str) -> None:
        panels = self.points, self.masks, self.heart, self.plan
        self.tabs.setCurrentWidget(next(panel for panel in panels if panel.kind == kind))
        self.bring_forward()
