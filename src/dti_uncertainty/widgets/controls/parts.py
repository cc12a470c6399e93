"""Small controls that the panels share."""

from collections.abc import Callable, Iterable
from html import escape
from pathlib import Path
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QHBoxLayout, QLabel, QPushButton, QVBoxLayout, QWidget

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


def _barred(colour: str, text: str) -> str:
    return f'<span style="color: {colour}">▌</span>{text}'


class Message(QLabel):
    """Wrapped lines of text, which is never taken for markup. It hides when it has none.

    Notices come in their rank's order. Warnings are bold, and routine ones are folded behind a link.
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
        by_rank = {rank: [notice for notice in self.notices if notice.rank == rank] for rank in Rank}
        warnings, self._routine = [warning, *by_rank[Rank.WARNING]], by_rank[Rank.ROUTINE]
        self._lines = [_barred(RED, escape(error))] if error else []
        self._lines += [_barred(ORANGE, f"<b>{escape(text)}</b>") for text in warnings if text]
        self._lines += [escape(line) for line in lines if line]
        self._lines += [_barred(GREY, escape(text)) for text in by_rank[Rank.NOTE]]
        self.plain = "\n".join(filter(None, [error, *warnings, *lines, *by_rank[Rank.NOTE], *self._routine]))
        self._render()

    def _toggle(self) -> None:
        self._is_unfolded = not self._is_unfolded
        self._render()

    def _render(self) -> None:
        lines = list(self._lines)
        if self._routine:
            title = f"{'▼' if self._is_unfolded else '►'} {counted(len(self._routine), 'routine note')}"
            lines.append(f'<a href="#" style="color: {GREY}; text-decoration: none">{title}</a>')
        if self._is_unfolded:
            lines += map(escape, self._routine)
        self.setText("<br>".join(lines))
        self.setVisible(bool(lines))
