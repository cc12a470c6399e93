"""The change between the open scan's analysis and a saved one."""

from pathlib import Path

from qtpy.QtWidgets import QFileDialog, QLabel, QLineEdit, QTabWidget, QWidget

from ...analyses import change
from ...core.blocks import Control
from ...core.errors import ExistingResultsError
from ...saving.analyses import open_tables, save_analysis
from ...study.analysis import Analysis
from ...study.difference_views import DIFFERENCE
from ...viewer.session import Session
from ..controls.parts import Message, button, column, row
from ..controls.plot import Plot
from ..controls.table import Table
from ..running.jobs import Worker


class ChangeView(QWidget):
    """`result` is the change that is on show."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.path: Path | None = None
        self.result: Analysis | None = None
        self._own: Analysis | None = None
        self._is_before, self._is_due = True, False
        self.worker, self.writer, self.message = Worker(self), Worker(self), Message()
        self.table = Table("After − before, with a 95% interval and a verdict.")
        self.plot = Plot(session, "After − before, with the changes that count marked.")
        self.repeatability = QLineEdit()
        self.repeatability.setToolTip(change.REPEATABILITY_HELP)
        self.repeatability.setPlaceholderText("none, 8, or liver")
        self.repeatability.editingFinished.connect(self._on_typed)
        self.save_button = button(
            "Save…", "Save the change's tables, figures and report in a folder.", self._save
        )
        controls = row(QLabel("Repeatability (%)"), self.repeatability, self.save_button)
        self.views, filler = QTabWidget(), QWidget()
        self.views.setTabPosition(QTabWidget.TabPosition.South)
        answer = column(self.message, filler, stretch=filler)
        for title, view in (("Answer", answer), ("Plot", self.plot), ("Table", self.table)):
            self.views.addTab(view, title)
        column(controls, self.views, inside=self, stretch=self.views)
        self.worker.failed.connect(self._on_refused)
        self.writer.failed.connect(self._on_refused)
        self.writer.busy_changed.connect(self._allow_saving)

    def open(self, path: Path, is_before: bool) -> None:
        """`is_before` is whether the saved analysis is the one to subtract."""
        self.path, self._is_before = path, is_before
        self._update()

    def display(self, analysis: Analysis | None) -> None:
        self._own = analysis
        self._update()

    def showEvent(self, event: object) -> None:
        if self._is_due:
            self._update()

    def _on_typed(self) -> None:
        if self.repeatability.isModified():
            self.repeatability.setModified(False)
            self._update()

    def _update(self) -> None:
        self.worker.cancel()
        self._show(None)
        own, path, is_before, typed = self._own, self.path, self._is_before, self.repeatability.text()
        self._is_due = not self.isVisible()
        if own is None or path is None or self._is_due:
            return

        def measure(control: Control) -> Analysis:
            saved, settings = open_tables(path), change.ChangeSettings(repeatability=typed)
            before, after = (saved, own) if is_before else (own, saved)
            return change.measure_change(before, after, settings, control=control)

        self.worker.start(measure, self._show)

    def _show(self, result: Analysis | None) -> None:
        self.result = result
        cells = change.readable_changes(change.main_rows(result)) if result else None
        self.table.fill(None if cells is None else cells[["place", "metric", "verdict", DIFFERENCE]])
        self.plot.draw(next(iter(change.KIND.drawings(result))).draw if result else None)
        self._say()
        self._allow_saving()

    def _say(self, *lines: str, error: str = "") -> None:
        if lines or error:
            self.views.setCurrentIndex(0)
        if self.result and self.path:
            other = f"{'Before' if self._is_before else 'After'}: {self.path.parent.name}."
            found = " ".join([other, *change.KIND.conclusion(self.result)])
            self.message.say(*lines, found, error=error, notices=self.result.notices)
        else:
            self.message.say(*lines, error=error)

    def _on_refused(self, error: Exception) -> None:
        is_taken = isinstance(error, ExistingResultsError)
        self._say(error="That folder already holds results. Name a new one." if is_taken else str(error))

    def _allow_saving(self) -> None:
        self.save_button.setEnabled(self.result is not None and self.writer.job is None)

    def _save(self) -> None:
        if (result := self.result) is None or self.path is None:
            return
        suggested, options = self.path.parent.with_name("change"), QFileDialog.Option.DontConfirmOverwrite
        name, _ = QFileDialog.getSaveFileName(
            self, "Name a new folder for the change", str(suggested), options=options
        )
        if name:
            self.writer.start(
                lambda control: save_analysis(result, name, control=Control(threads=1)),
                lambda path: self._say(f"Saved {name}"),
                must_finish=True,
            )
