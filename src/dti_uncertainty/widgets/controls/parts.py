"""Small controls that the panels share."""

from collections.abc import Callable, Iterable
from html import escape
from pathlib import Path
from typing import Any

from qtpy.QtCore import QSize, Qt
from qtpy.QtWidgets import (
    QFileDialog,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QSizePolicy,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from ...core.notices import Rank, counted, ranked
from ...figures.colours import GREY, ORANGE, RED


def button(text: str, tooltip: str, action: Callable[[], Any]) -> QPushButton:
    made = QPushButton(text)
    made.setToolTip(tooltip)
    made.setMinimumWidth(40)
    made.clicked.connect(lambda: action())
    return made


def _filled(
    layout: QHBoxLayout | QVBoxLayout,
    parts: tuple[QWidget, ...],
    holder: QWidget | None,
    stretch: QWidget | None,
) -> QWidget:
    holder = holder or QWidget()
    holder.setLayout(layout)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for part in parts:
        layout.addWidget(part, stretch=int(part is stretch))
    return holder


def row(*parts: QWidget, inside: QWidget | None = None, stretch: QWidget | None = None) -> QWidget:
    return _filled(QHBoxLayout(), parts, inside, stretch)


def column(*parts: QWidget, inside: QWidget | None = None, stretch: QWidget | None = None) -> QWidget:
    return _filled(QVBoxLayout(), parts, inside, stretch)


def choose_file(parent: QWidget, title: str, patterns: str, start: Path | None = None) -> Path | None:
    name, _ = QFileDialog.getOpenFileName(parent, title, str(start or ""), f"{patterns};;All files (*)")
    return Path(name) if name else None


class Tabs(QTabWidget):
    """Only the tab on show asks for room, so that a tall one does not make the others scroll."""

    def __init__(self) -> None:
        super().__init__()
        self.currentChanged.connect(self._fit)

    def tabInserted(self, index: int) -> None:
        self._fit()

    def sizeHint(self) -> QSize:
        """Beside wrapped text, Qt would scroll to grant a greater wish."""
        return self.minimumSizeHint()

    def hasHeightForWidth(self) -> bool:
        return False

    def _fit(self) -> None:
        for page in filter(None, map(self.widget, range(self.count()))):
            height = (
                QSizePolicy.Policy.Expanding if page is self.currentWidget() else QSizePolicy.Policy.Ignored
            )
            page.setSizePolicy(page.sizePolicy().horizontalPolicy(), height)

    def offer(self, page: QWidget, is_offered: bool) -> None:
        self.setTabVisible(self.indexOf(page), is_offered)


def _barred(colour: str, text: str) -> str:
    return f'<span style="color: {colour}">▌</span>{text}'


class Message(QLabel):
    """Wrapped lines of text, which is never taken for markup. It hides when it has none.

    Notices come in their rank's order. Warnings are bold. All after the first note are folded behind a link.
    """

    def __init__(self) -> None:
        super().__init__()
        self.setWordWrap(True)
        self.setTextFormat(Qt.TextFormat.RichText)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextBrowserInteraction)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setMinimumWidth(1)
        self._is_unfolded = False
        self.linkActivated.connect(self._toggle)
        self.say()

    def say(self, *lines: str, error: str = "", warning: str = "", notices: Iterable[str] = ()) -> None:
        self.notices = ranked(notices)
        warnings = [warning, *(notice for notice in self.notices if notice.rank is Rank.WARNING)]
        others = self.notices[len(warnings) - 1 :]
        first = [notice for notice in others[:1] if notice.rank is Rank.NOTE]
        self._folded = others[len(first) :]
        self._lines = [_barred(RED, escape(error))] if error else []
        self._lines += [_barred(ORANGE, f"<b>{escape(text)}</b>") for text in warnings if text]
        self._lines += [escape(line) for line in lines if line]
        self._lines += [_barred(GREY, escape(text)) for text in first]
        self.plain = "\n".join(filter(None, [error, *warnings, *lines, *others]))
        self._render()

    def _toggle(self) -> None:
        self._is_unfolded = not self._is_unfolded
        self._render()

    def _render(self) -> None:
        lines = list(self._lines)
        if self._folded:
            noun = "routine note" if self._folded[0].rank is Rank.ROUTINE else "more note"
            title = f"{'▼' if self._is_unfolded else '►'} {counted(len(self._folded), noun)}"
            lines.append(f'<a href="#" style="color: {GREY}; text-decoration: none">{title}</a>')
        if self._is_unfolded:
            lines += (_barred(GREY, escape(text)) for text in self._folded)
        self.setText("<br>".join(lines))
        self.setVisible(bool(lines))
