"""The Load widget's buttons that lead to what the open scan can do."""

from functools import partial

from qtpy.QtWidgets import QGridLayout, QLabel, QWidget

from ..analyses import KINDS
from ..analyses.tasks import TITLES, obstacles_in_words, tasks_of
from ..viewer.session import Session
from .controls.parts import Message, button, column

COLUMNS = 3


class TaskButtons(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.obstacles, holder = session, Message(), QWidget()
        self.buttons = {
            name: button(title, KINDS[name].summary, partial(self._go_to, name))
            for name, title in TITLES.items()
        }
        self._grid = QGridLayout(holder)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(4)
        column(QLabel("<b>With this scan you can:</b>"), holder, self.obstacles, inside=self)

    def refresh(self) -> None:
        tasks = tasks_of(self.session.scan) if self.session.scan else []
        for one in self.buttons.values():
            self._grid.removeWidget(one)
            one.hide()
        for number, task in enumerate(task for task in tasks if not task.obstacle):
            self._grid.addWidget(self.buttons[task.kind.name], *divmod(number, COLUMNS))
            self.buttons[task.kind.name].show()
        self.obstacles.say(*obstacles_in_words(tasks))
        self.setVisible(bool(tasks))

    def _go_to(self, kind: str) -> None:
        self.session.dock(KINDS[kind].widget).turn_to(kind)
