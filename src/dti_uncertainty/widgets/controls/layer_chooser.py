"""Names the layer that a panel will use, and lets the user choose another."""

from typing import Any

from qtpy.QtWidgets import QComboBox, QSizePolicy, QWidget

from ...viewer.mark_layers import LAYER_TYPES
from ...viewer.session import Session
from .parts import Message, column, row


class LayerChooser(QWidget):
    """A list of the layers that could have a role, with `beside` in its row, over why the chosen one cannot."""

    def __init__(self, session: Session, role: str, what: str, *beside: QWidget) -> None:
        super().__init__()
        self.session, self.role, self.what = session, role, what
        self.box, self.problem = QComboBox(), Message()
        self._layers: list[Any] = []
        types = " or ".join(layer_type.__name__ for layer_type in LAYER_TYPES[role])
        self.box.setToolTip(
            f"The layer with the {what}. Any {types} layer will do, and is placed by its position."
        )
        self.box.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.box.setMinimumWidth(120)
        self.box.activated.connect(self._on_chosen)
        column(row(self.box, *beside, stretch=self.box), self.problem, inside=self)
        session.mark_layers_changed.connect(self.refresh)
        session.scan_changed.connect(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        marks = self.session.mark_layers
        self._layers = [None, *marks.candidates(self.role)] if marks else [None]
        in_use = marks.layer(self.role) if marks else None
        self.box.clear()
        self.box.addItems([f"No {self.what}", *(layer.name for layer in self._layers[1:])])
        self.box.setCurrentIndex(self._layers.index(in_use) if in_use in self._layers else 0)
        self.problem.say(error=marks.problems.get(self.role, "") if marks else "")

    def _on_chosen(self, index: int) -> None:
        if marks := self.session.mark_layers:
            marks.use(layer := self._layers[index], self.role)
            if layer is not None:
                layer.visible = True
                self.session.viewer.layers.selection.active = layer  # so that the next edit goes to it
