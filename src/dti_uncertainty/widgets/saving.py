"""A panel's Save and Export buttons, with their dialogs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtCore import QObject, Signal
from qtpy.QtWidgets import QFileDialog, QLineEdit, QMessageBox, QWidget

from ..core.blocks import Control
from ..core.errors import ExistingResultsError, InputError
from ..core.settings import FIGURE_FORMATS
from ..io.names import stem
from ..report.drawings import export
from ..saving.analyses import save_analysis
from ..study.analysis import Analysis
from ..viewer.session import Session
from ..viewer.tags import Role
from .controls.parts import button
from .controls.plot import Draw
from .running.jobs import Worker


class Saving(QObject):
    """`to_save` gives a function that the worker calls for the analysis; `figure` gives the drawing on show."""

    said = Signal(str)
    failed = Signal(Exception)

    def __init__(
        self,
        panel: QWidget,
        session: Session,
        kind: str,
        to_save: Callable[[], Callable[[], Analysis]],
        figure: Callable[[], Draw | None],
    ) -> None:
        super().__init__(panel)
        self.panel, self.session, self.kind, self._to_save, self._figure = (
            panel,
            session,
            kind,
            to_save,
            figure,
        )
        self.worker, self._folder = Worker(self), Path()
        self.save_button = button(
            "Save…", "Save maps, tables, figures, marks and a report in a folder.", self._choose_folder
        )
        self.export_button = button(
            "Export figure…", "Save the figure on show as SVG, PDF or PNG.", self._choose_figure
        )
        self.title = QLineEdit()
        self.title.setPlaceholderText("Title of the report")
        self.title.setToolTip("The heading of the saved report. Nothing else in it names a person.")
        self.worker.failed.connect(self._on_failed)

    def allow(self, allowed: bool) -> None:
        """One write at a time, so that none can fail unseen."""
        for control in (self.save_button, self.export_button):
            control.setEnabled(allowed and self.worker.job is None)

    def _ask_name(self, title: str, kinds: str = "") -> tuple[str, str]:
        name = stem(Path(self.session.scan.name if self.session.scan else "scan"))
        suggested = (self.session.folder or Path()) / f"{name}-{self.kind}"
        return QFileDialog.getSaveFileName(
            self.panel, title, str(suggested), kinds, options=QFileDialog.Option.DontConfirmOverwrite
        )

    def _may_replace(self, what: str) -> bool:
        return (
            QMessageBox.question(self.panel, "Replace?", f"{what} Replace it?")
            == QMessageBox.StandardButton.Yes
        )

    def _choose_folder(self) -> None:
        if name := self._ask_name("Name a folder for the results")[0]:
            self._save(Path(name), overwrite=False)

    def _save(self, folder: Path, overwrite: bool) -> None:
        if self.session.mark_layers:  # napari does not announce what a script changes in place
            self.session.mark_layers.read(Role.MASK)
        if self.session.is_out_of_date(self.kind):
            self.failed.emit(
                InputError("The mask has changed since these results. Run again, and then save.")
            )
            return
        self._folder, analysis, run = folder, self._to_save(), self.session.runs[self.kind]
        title = self.title.text()
        # One thread, since Python starts no more once it is exiting.
        self._write(
            folder,
            lambda: save_analysis(
                analysis(), folder, overwrite=overwrite, control=Control(threads=1), title=title
            ),
            partial(self.session.note_saved, run),
        )

    def _choose_figure(self) -> None:
        name, chosen = self._ask_name(
            "Export the figure", ";;".join(f"{kind.upper()} (*.{kind})" for kind in FIGURE_FORMATS)
        )
        path = Path(
            name
            if Path(name).suffix[1:].lower() in FIGURE_FORMATS
            else f"{name}.{chosen[:3].lower() or 'svg'}"
        )
        if (
            name
            and (drawing := self._figure())
            and (not path.exists() or self._may_replace("That file exists."))
        ):
            self._write(path, partial(export, drawing, path))

    def _write(self, path: Path, write: Callable[[], Any], then: Callable[[], None] = lambda: None) -> None:
        def report(outcome: object) -> None:
            then()
            self.said.emit(f"Saved {path}")

        self.worker.start(lambda control: write(), report, must_finish=True)
        self.said.emit("Saving…")

    def _on_failed(self, error: Exception) -> None:
        self.said.emit("")
        if not isinstance(error, ExistingResultsError):
            self.failed.emit(error)
        elif self._may_replace("That folder holds a saved analysis."):
            self._save(self._folder, overwrite=True)
