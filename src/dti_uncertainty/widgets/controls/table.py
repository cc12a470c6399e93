"""A table of text, which can be copied into a spreadsheet."""

from typing import Any

import pandas as pd
from qtpy.QtCore import QAbstractTableModel, Qt, Signal
from qtpy.QtGui import QKeySequence
from qtpy.QtWidgets import QAbstractItemView, QApplication, QTableView

from ...io.text.parsing import guard_formula

NAME_COLUMN = "point"  # the one that can be edited
ROW_HEIGHT = 18


class _Cells(QAbstractTableModel):
    renamed = Signal(int, str)

    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.headings: list[str] = []
        self.rows: list[list[str]] = []

    def rowCount(self, parent: Any = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: Any = None) -> int:
        return len(self.headings)

    def data(self, index: Any, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        return self.rows[index.row()][index.column()] if role in (0, 2) else None  # for display and editing

    def headerData(self, section: int, orientation: Any, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == 0 and orientation == Qt.Orientation.Horizontal and section < len(self.headings):
            return self.headings[section].replace(" (", "\n(", 1)
        return None

    def flags(self, index: Any) -> Any:
        flags = super().flags(index)
        return (
            flags | Qt.ItemFlag.ItemIsEditable
            if self.headings[index.column() :][:1] == [NAME_COLUMN]
            else flags
        )

    def setData(self, index: Any, value: Any, role: int = Qt.ItemDataRole.EditRole) -> bool:
        if name := str(value).strip():
            self.renamed.emit(index.row(), name)
        return bool(name)


class Table(QTableView):
    def __init__(self, tooltip: str) -> None:
        super().__init__()
        self.cells = _Cells(self)
        self.setModel(self.cells)
        self.setToolTip(f"{tooltip} Ctrl+C copies the selected rows.")
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setStyleSheet("QTableView, QHeaderView::section { font-size: 8pt; padding: 1px }")
        self.setWordWrap(False)
        self.setMinimumHeight(100)

    def fill(self, table: pd.DataFrame | None) -> None:
        headings, rows = ([], []) if table is None else (list(table.columns), table.to_numpy().tolist())
        self.cells.beginResetModel()
        self.cells.headings, self.cells.rows = headings, rows
        self.cells.endResetModel()
        if side := self.verticalHeader():  # not any earlier, since napari's style undoes it
            side.hide()
            side.setMinimumSectionSize(ROW_HEIGHT)
            side.setDefaultSectionSize(ROW_HEIGHT)
        width = self.fontMetrics().horizontalAdvance
        for number, heading in enumerate(headings):  # far quicker than asking the model for every cell
            texts = [*heading.split(" (", 1), max((cells[number] for cells in rows), key=len, default="")]
            self.setColumnWidth(number, min(max(map(width, texts)) + 14, 200))

    def keyPressEvent(self, event: Any) -> None:
        if event.matches(QKeySequence.StandardKey.Copy) and (clipboard := QApplication.clipboard()):
            chosen = [
                self.cells.rows[number]
                for number in sorted({index.row() for index in self.selectedIndexes()})
            ]
            clipboard.setText(
                "\n".join("\t".join(map(guard_formula, cells)) for cells in [self.cells.headings, *chosen])
            )
        else:
            super().keyPressEvent(event)
