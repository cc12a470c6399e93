"""A field that names the label that is being painted."""

from typing import Any

from napari.layers import Labels
from qtpy.QtWidgets import QLabel, QLineEdit, QWidget

from ..io.masks.layers import label_names
from ..viewer.session import Session
from ..viewer.styles import label_features
from ..viewer.tags import Role
from .controls.parts import row

MOST_LETTERS = 60


class LabelName(QWidget):
    """It follows the mask layer's selected label. The names are the layer's features, which every result reads."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.caption, self.field = session, QLabel(), QLineEdit()
        self._layer: Any = None
        self._label = 0  # that the field names
        self.field.setMaxLength(MOST_LETTERS)
        self.field.setPlaceholderText("for tables and figures, as in Lesion")
        self.field.setToolTip(
            "To name another label, choose its number in the layer's controls, or pick it on the image."
        )
        row(self.caption, self.field, inside=self, stretch=self.field)
        self.field.editingFinished.connect(self._rename)
        for signal in (session.mark_layers_changed, session.scan_changed, session.marks_changed):
            signal.connect(self._follow)
        self._follow()

    def _follow(self) -> None:
        layer = self.session.mark_layers.layer(Role.MASK) if self.session.mark_layers else None
        layer = layer if isinstance(layer, Labels) else None
        if layer is not self._layer:
            self._rename()
            if self._layer is not None:
                self._layer.events.selected_label.disconnect(self._on_selected)
            if layer is not None:
                layer.events.selected_label.connect(self._on_selected)
            self._layer = layer
        self._show()

    def _on_selected(self, event: Any) -> None:
        self._rename()
        self._show()

    def _show(self) -> None:
        self.setVisible(self._layer is not None)
        if self._layer is not None and not self.field.isModified():
            self._label = int(self._layer.selected_label)
            self.caption.setText(f"Name of label {self._label}")
            self.field.setText(label_names(self._layer).get(self._label, ""))
            self.field.setEnabled(self._label != 0)

    def _rename(self) -> None:
        is_typed = self.field.isModified()
        self.field.setModified(False)
        if is_typed and self._layer is not None:
            names = label_names(self._layer) | {self._label: self.field.text().strip()}
            kept = {label: name for label, name in sorted(names.items()) if name}
            self._layer.features = label_features(kept).get("features", {})
