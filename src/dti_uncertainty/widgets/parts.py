"""Small controls that the panels share."""

from collections.abc import Callable
from html import escape
from pathlib import Path
from typing import Any

from qtpy.QtCore import QEvent, Qt, Signal
from qtpy.QtWidgets import (
    QFileDialog,
    QFrame,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from ..figures.colours import ORANGE, RED

WIDTH = 420  # pixels; it leaves the canvas about 600 on a screen of 1366


def button(text: str, tooltip: str, action: Callable[[], Any]) -> QPushButton:
    made = QPushButton(text)
    made.setToolTip(tooltip)
    made.setMinimumWidth(40)
    made.clicked.connect(lambda: action())
    return made


def _filled(layout: QHBoxLayout | QVBoxLayout, parts: tuple[QWidget, ...], holder: QWidget | None) -> QWidget:
    holder = holder or QWidget()
    holder.setLayout(layout)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for part in parts:
        layout.addWidget(part)
    return holder


def row(*parts: QWidget, inside: QWidget | None = None) -> QWidget:
    return _filled(QHBoxLayout(), parts, inside)


def column(*parts: QWidget, inside: QWidget | None = None, stretch: QWidget | None = None) -> QWidget:
    holder = _filled(layout := QVBoxLayout(), parts, inside)
    if stretch is not None:
        layout.setStretchFactor(stretch, 1)
    return holder


def choose_file(parent: QWidget, title: str, patterns: str, start: Path | None = None) -> Path | None:
    name, _ = QFileDialog.getOpenFileName(parent, title, str(start or ""), f"{patterns};;All files (*)")
    return Path(name) if name else None


class Message(QLabel):
    """Wrapped lines of text, which is never taken for markup. It hides when it has none."""

    def __init__(self) -> None:
        super().__init__()
        self.setWordWrap(True)
        self.setTextFormat(Qt.TextFormat.RichText)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setMinimumWidth(1)
        self.say()

    def say(self, *lines: str, error: str = "", notices: tuple[str, ...] = ()) -> None:
        marked = [(RED, error), *((None, line) for line in lines), *((ORANGE, notice) for notice in notices)]
        self.plain = "\n".join(line for _, line in marked if line)
        self.setText(
            "<br>".join(
                f'<span style="color: {colour}">▌</span>' * bool(colour) + escape(line)
                for colour, line in marked
                if line
            )
        )
        self.setVisible(bool(self.plain))


class Dock(QScrollArea):
    """A top widget: it scrolls on a small screen, and says when napari has closed it."""

    closed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setWidgetResizable(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setMinimumWidth(WIDTH)
        self.setViewportMargins(4, 2, 6, 2)

    def changeEvent(self, event: Any) -> None:
        if event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self.closed.emit()
        super().changeEvent(event)

    def bring_forward(self) -> None:
        if (holder := self.parentWidget()) is not None:
            holder.show()
            holder.raise_()
