"""Puts any one of an analysis's maps on show."""

from qtpy.QtWidgets import QComboBox, QWidget

from ..viewer.grid import find_layer
from ..viewer.session import Session
from ..viewer.styles import LayerData
from .parts import row


class LayerChooser(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.box, self._kind, self._layers = session, QComboBox(), "", list[LayerData]()
        self.box.setToolTip(
            "Show one map and hide the others. Those that are seldom needed become layers only here."
        )
        self.box.setMinimumWidth(80)
        self.box.setMaxVisibleItems(20)
        self.box.activated.connect(self._show)
        row(self.box, inside=self)

    def offer(self, kind: str, layers: list[LayerData]) -> None:
        self._kind, self._layers = kind, [layer for layer in layers if layer.role != "prepared"]
        self.box.clear()
        self.box.addItems(["Show a map…", *(layer.options["name"] for layer in self._layers)])
        self.setVisible(bool(layers) and kind != "points")

    def _show(self, index: int) -> None:
        if index:
            content, results = self._layers[index - 1], self.session.results
            if (layer := find_layer(self.session.viewer, content.role)) not in results.owned_by(self._kind):
                layer = results.place(self._kind, content)
                results.mark_out_of_date(self._kind, self.session.is_out_of_date(self._kind))
            results.show(layer, alone=True)
            self.session.viewer.layers.selection.active = layer  # for its controls, and its values on hover
            self.box.setCurrentIndex(0)
