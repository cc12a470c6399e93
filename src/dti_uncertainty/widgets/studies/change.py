"""The open scan's analysis beside saved ones: a change, or a predicted bias."""

from collections.abc import Mapping
from pathlib import Path

from qtpy.QtWidgets import QFileDialog, QLabel, QLineEdit, QTabWidget, QWidget

from ...analyses import change, confirm
from ...core.blocks import Control
from ...core.errors import ExistingResultsError
from ...saving.analyses import open_tables, save_analysis
from ...study.analysis import Analysis
from ...study.difference_views import DIFFERENCE
from ...study.kind import Kind
from ...study.running import run_on_saved
from ...viewer.session import Session
from ..controls.parts import Message, button, column, row
from ..controls.plot import Plot
from ..controls.table import Table
from ..running.jobs import Worker


class ChangeView(QWidget):
    """`result` is the analysis that is on show."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.kind, self.paths = change.KIND, dict[str, Path]()
        self.result: Analysis | None = None
        self._own: Analysis | None = None
        self._is_due = False
        self.worker, self.writer, self.message = Worker(self), Worker(self), Message()
        self.table = Table("Each difference, with a 95% interval and a verdict.")
        self.plot = Plot(session, "Each difference, with its 95% interval.")
        self.repeatability = QLineEdit()
        self.repeatability.setToolTip(change.REPEATABILITY_HELP)
        self.repeatability.setPlaceholderText("none, 8, or liver")
        self.repeatability.editingFinished.connect(self._on_typed)
        self.save_button = button("Save…", "Save these tables, figures and report in a folder.", self._save)
        self._asking = QLabel("Repeatability (%)")
        controls = row(self._asking, self.repeatability, self.save_button)
        self.views, filler = QTabWidget(), QWidget()
        self.views.setTabPosition(QTabWidget.TabPosition.South)
        answer = column(self.message, filler, stretch=filler)
        for title, view in (("Answer", answer), ("Plot", self.plot), ("Table", self.table)):
            self.views.addTab(view, title)
        column(controls, self.views, inside=self, stretch=self.views)
        self.worker.failed.connect(self._on_refused)
        self.writer.failed.connect(self._on_refused)
        self.writer.busy_changed.connect(self._allow_saving)

    @property
    def folder(self) -> Path:
        """That which holds the saved analyses."""
        return next((path.parent.parent for path in self.paths.values()), Path())

    def open(self, kind: Kind, paths: Mapping[str, Path]) -> None:
        """`paths` are by role. The open scan has the role that is left."""
        self.kind, self.paths = kind, dict(paths)
        for control in (self._asking, self.repeatability):
            control.setVisible(kind is change.KIND)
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
        own, kind, paths, typed = self._own, self.kind, self.paths, self.repeatability.text()
        self._is_due = not self.isVisible()
        if own is None or not paths or self._is_due:
            return

        def measure(control: Control) -> Analysis:
            analyses = {
                role: open_tables(paths[role]) if role in paths else own for role in kind.saved_inputs
            }
            settings = change.ChangeSettings(repeatability=typed) if kind is change.KIND else None
            return run_on_saved(kind, analyses, settings, control)

        self.worker.start(measure, self._show)

    def _show(self, result: Analysis | None) -> None:
        self.result = result
        if result and self.kind is change.KIND:
            cells = change.readable_changes(change.main_rows(result))
            self.table.fill(cells[["place", "metric", "verdict", DIFFERENCE]])
        else:
            self.table.fill(confirm.readable_confirmation(result) if result else None)
        self.plot.draw(next(iter(self.kind.drawings(result))).draw if result else None)
        self._say()
        self._allow_saving()

    def _say(self, *lines: str, error: str = "") -> None:
        if lines or error:
            self.views.setCurrentIndex(0)
        if self.result:
            others = (f"{role.capitalize()}: {path.parent.name}." for role, path in self.paths.items())
            found = " ".join([*others, *self.kind.conclusion(self.result)])
            self.message.say(*lines, found, error=error, notices=self.result.notices)
        else:
            self.message.say(*lines, error=error)

    def _on_refused(self, error: Exception) -> None:
        is_taken = isinstance(error, ExistingResultsError)
        self._say(error="That folder already holds results. Name a new one." if is_taken else str(error))

    def _allow_saving(self) -> None:
        self.save_button.setEnabled(self.result is not None and self.writer.job is None)

    def _save(self) -> None:
        if (result := self.result) is None:
            return
        suggested, options = self.folder / self.kind.name, QFileDialog.Option.DontConfirmOverwrite
        name, _ = QFileDialog.getSaveFileName(
            self, "Name a new folder for the results", str(suggested), options=options
        )
        if name:
            self.writer.start(
                lambda control: save_analysis(result, name, control=Control(threads=1)),
                lambda path: self._say(f"Saved {name}"),
                must_finish=True,
            )
