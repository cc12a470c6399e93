"""The controls that choose a study's analysis, and run it."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from qtpy.QtCore import QUrl, Signal
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QComboBox, QFileDialog, QFormLayout, QLineEdit, QWidget

from ...analyses import batch_kinds
from ...cohorts.batch import new_task, open_study, results_of
from ...cohorts.questions import Questions
from ...cohorts.sheet import read_cohort
from ...cohorts.study import COHORT_RECORD, Study
from ...core.settings import Settings
from ...viewer.session import Session
from ..controls.form import SettingsForm
from ..controls.parts import button, column, row
from ..controls.progress import Progress
from .keeper import Keeper

WALL = re.compile("wall|myocard", re.IGNORECASE)  # in the name of a heart's mask


def _likely_analysis(sheet: Path) -> str:
    """One that was begun, or else what the sheet's columns suggest."""
    if begun := [name for name in batch_kinds() if _usual_folder(sheet, name).is_dir()]:
        return begun[0]
    rows = read_cohort(sheet)
    if any(
        row.landmarks or row.at or row.contours or (row.mask and WALL.search(row.mask.name)) for row in rows
    ):
        return "heart"
    if any(row.points for row in rows):
        return "points"
    return "bootstrap" if any(row.mask for row in rows) else "heart"


def _usual_folder(sheet: Path, analysis: str) -> Path:
    return sheet.with_name(f"{sheet.stem}-{analysis}")


def study_of(sheet: Path, analysis: str = "", folder: Path | None = None) -> Study:
    """With the results that the folder holds, or else ready to be run into it."""
    if not analysis and not (folder := folder or results_of(sheet)):
        analysis = _likely_analysis(sheet)
    folder = folder or _usual_folder(sheet, analysis)
    if (folder / COHORT_RECORD).exists():
        return open_study(folder, sheet)
    return Study(sheet, new_task(analysis, folder, None), Questions())


def _study_to_run(study: Study, settings: Settings, questions: Questions) -> Study:
    """With the sheet as it is now. A protocol that came from a file stays, unless another was chosen."""
    task = study.task
    kept = {
        role: scheme
        for role, scheme in task.shared.protocols.items()
        if getattr(settings, role) == getattr(task.settings, role)
    }
    new = new_task(task.kind, task.out, settings, replace(task.shared, protocols=kept))
    return Study(study.sheet, task._replace(settings=new.settings, shared=new.shared), questions)


class Setup(QWidget):
    acting = Signal()  # before the study is replaced

    def __init__(self, session: Session, keeper: Keeper) -> None:
        super().__init__()
        self.session, self.keeper, self.analysis = session, keeper, QComboBox()
        self.analysis.setToolTip(
            "The analysis of every scan. Each analysis has its own folder beside the sheet."
        )
        self.analysis.setMinimumWidth(100)
        for name, kind in batch_kinds().items():
            self.analysis.addItem(kind.title, name)
        self.run_button = button(
            "Run", "Read the sheet again, and analyse the scans that have changed.", self.run
        )
        self.report = button("Report", "Open the cohort's report in your web browser.", self._open_report)
        self.folder = button("Folder…", "Choose another folder for the results.", self._choose_folder)
        self.primary, self.adjust = QLineEdit(), QLineEdit()
        self.primary.setPlaceholderText("as in md, or abs_e2a:septum")
        self.primary.setToolTip("The endpoint that you chose beforehand. It is not corrected for the others.")
        self.adjust.setPlaceholderText("columns of the sheet, as in age,sex")
        self.adjust.setToolTip("Compare the groups at equal values of these columns.")
        self.form: SettingsForm | None = None
        self._questions = QWidget()
        questions = QFormLayout(self._questions)
        questions.setContentsMargins(0, 0, 0, 0)
        questions.addRow("Primary endpoint", self.primary)
        questions.addRow("Adjust for", self.adjust)
        self._buttons = row(self.analysis, self.run_button, self.report, self.folder, stretch=self.analysis)
        self.progress = Progress(keeper.runner, instead_of=self._buttons)
        column(self._buttons, self.progress, inside=self)
        self.analysis.activated.connect(self._on_chosen)
        keeper.opened.connect(self._on_opened)
        keeper.changed.connect(self._enable)
        session.settings_changed.connect(self._on_settings)

    def _on_opened(self) -> None:
        if (study := self.keeper.study) is None:
            return
        name = study.kind.name
        self.analysis.setCurrentIndex(self.analysis.findData(name))
        self.primary.setText(study.questions.primary)
        self.adjust.setText(",".join(study.questions.adjust))
        self.folder.setToolTip(f"The results go to {study.out}. Choose another folder.")
        self.session.change_settings(name, study.task.settings)
        if (self.form is None or self.form.kind != name) and (layout := self.layout()):
            earlier, self.form = self.form, SettingsForm(self.session, name, ())
            self.form.more.content().layout().insertWidget(0, self._questions)  # type: ignore[union-attr]
            layout.addWidget(self.form)
            if earlier:
                earlier.deleteLater()

    def _enable(self) -> None:
        self.report.setEnabled(bool(self.keeper.study and self.keeper.study.record))

    def _on_settings(self) -> None:
        if self.form:
            self.form.refresh()

    def _open(self, folder: Path | None = None) -> None:
        if study := self.keeper.study:
            self.acting.emit()
            self.keeper.open(partial(study_of, study.sheet, self.analysis.currentData(), folder))

    def _on_chosen(self) -> None:
        if self.keeper.study and self.analysis.currentData() != self.keeper.study.kind.name:
            self._open()

    def _choose_folder(self) -> None:
        start = self.keeper.study.sheet.parent if self.keeper.study else ""
        if name := QFileDialog.getExistingDirectory(self, "The folder for the results", str(start)):
            self._open(Path(name))

    def run(self) -> None:
        if study := self.keeper.study:
            self.acting.emit()
            questions = Questions.of(self.primary.text(), self.adjust.text(), study.questions.title)
            settings = self.session.settings[study.kind.name]
            self.keeper.open(partial(_study_to_run, study, settings, questions), and_run=True)

    def _open_report(self) -> None:
        if study := self.keeper.study:
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(study.out / "report.html")))
