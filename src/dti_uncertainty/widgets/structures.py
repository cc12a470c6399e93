"""The list from which the user ticks the structures of a DICOM structure set or segmentation."""

from collections.abc import Sequence

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QAbstractItemView, QListWidget, QListWidgetItem

from ..figures.colours import GREY

MOST_ROWS = 6
TICKED, UNTICKED = Qt.CheckState.Checked, Qt.CheckState.Unchecked


class StructureList(QListWidget):
    """A click anywhere on a row ticks it."""

    chosen = Signal(list)

    def __init__(self) -> None:
        super().__init__()
        self.setToolTip("The structures to measure. Where two overlap, the smaller is cut out of the larger.")
        self.setSelectionMode(QAbstractItemView.SelectionMode.NoSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setStyleSheet(f"QListWidget::indicator:unchecked {{ border: 1px solid {GREY}; }}")
        self.itemClicked.connect(self._toggle)
        self.offer(())

    def offer(self, names: Sequence[str], ticked: bool = False) -> None:
        self.clear()
        for name in names:
            item = QListWidgetItem(name, self)
            item.setFlags(Qt.ItemFlag.ItemIsEnabled)
            item.setCheckState(TICKED if ticked else UNTICKED)
        self.setFixedHeight(
            max(self.sizeHintForRow(0), 0) * min(len(names), MOST_ROWS) + 2 * self.frameWidth() + 2
        )
        self.setVisible(len(names) > 1)

    def _toggle(self, clicked: QListWidgetItem) -> None:
        clicked.setCheckState(UNTICKED if clicked.checkState() == TICKED else TICKED)
        items = filter(None, map(self.item, range(self.count())))
        self.chosen.emit([item.text() for item in items if item.checkState() == TICKED])
