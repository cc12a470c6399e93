"""A whole study in the window: its list of scans, and the user's word on each."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from qtpy.QtCore import Signal
from qtpy.QtGui import QKeySequence, QShortcut
from qtpy.QtWidgets import QFileDialog, QLineEdit, QMessageBox, QTabWidget, QWidget

from ...cohorts.batch import open_study
from ...cohorts.proposal import propose_sheet, write_proposal
from ...cohorts.reviews import Review
from ...cohorts.sheet import Subject
from ...cohorts.study import COHORT_RECORD, Study
from ...core.notices import Rank, counted
from ...viewer.session import Session
from ..controls.parts import Message, button, column, row
from ..controls.status import in_the_forms_words, reworded
from ..running.jobs import Worker
from .editor import Editor
from .keeper import LATER, Keeper
from .scans import ScanList
from .setup import Setup, study_of

PROPOSED = "study.csv"
PROPOSAL = (
    "This folder holds {}. Save this list as a sheet to go on. You can then edit it in a spreadsheet, as to "
    "fill in the groups, and press Run."
)


class StudyPanel(QWidget):
    is_one_scan = Signal(Path)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.keeper, self.proposer = session, Keeper(self), Worker(self)
        self.setup, self.editor, self.scans = (
            Setup(session, self.keeper),
            Editor(session, self.keeper),
            ScanList(),
        )
        self.summary, self.message, self.views = Message(), Message(), QTabWidget()
        self._error, self._first = "", ""  # the latter is the scan with which the study opened
        self._where = Path()  # the folder of the proposal
        self._proposal: Sequence[Subject] = ()
        self.views.addTab(self.scans, "Scans")
        self.views.addTab(self.editor.frames, "Frames")
        self.save_sheet = button("Save sheet…", "Save the list as a CSV file, and open it.", self._save_sheet)
        self.one_scan = button(
            "Open as one scan",
            "The folders are series of one scan.",
            lambda: self.is_one_scan.emit(self._where),
        )
        self._answers = row(self.save_sheet, self.one_scan)
        self.previous = button("◀ Previous", "The scan above in the list (Page Up).", partial(self._step, -1))
        self.next = button("Next ▶", "The scan below in the list (Page Down).", partial(self._step, 1))
        self.check = button("Checked", "Mark this scan as checked, and go on (Ctrl+Enter).", self._check)
        self.reason = QLineEdit()
        self.reason.setPlaceholderText("the reason for excluding it")
        self.reason.setToolTip("The report lists it, so it should name no patient.")
        self.exclude = button("Exclude", "Leave this scan out of every table and test.", self._exclude)
        self.revert = button(
            "Revert", "Delete this scan's correction, and use the sheet's marks.", self._revert
        )
        self._verdicts = column(
            row(self.previous, self.check, self.next),
            row(self.reason, self.exclude, self.revert, stretch=self.reason),
        )
        parts = (
            self.summary,
            self._answers,
            self.setup,
            self._verdicts,
            self.editor,
            self.views,
            self.message,
        )
        column(*parts, inside=self, stretch=self.views)
        keys = {
            "PgUp": self.previous,
            "PgDown": self.next,
            "Ctrl+Return": self.check,
            "Ctrl+Enter": self.check,
        }
        for key, control in keys.items():
            QShortcut(QKeySequence(key), control).activated.connect(control.click)
        self.reason.returnPressed.connect(self.exclude.click)
        self.scans.chosen.connect(self.go_to)
        self.setup.acting.connect(self._before_action)
        self.keeper.opened.connect(self._on_opened)
        self.keeper.ran.connect(self._on_ran)
        for signal in (self.keeper.changed, self.editor.changed):
            signal.connect(self.refresh)
        for signal in (self.keeper.failed, self.proposer.failed):
            signal.connect(self._on_failed)
        self.refresh()

    def shut_down(self) -> None:
        self.editor.shut_down()
        self.keeper.shut_down()

    # Opening.

    def open(self, path: Path) -> None:
        """A sheet, the folder of a batch, or a folder of scans."""
        self._before_action()
        path = path.parent if path.name == COHORT_RECORD else path.absolute()
        if (path / COHORT_RECORD).exists():
            self.keeper.open(partial(open_study, path))
        elif (sheet := path / PROPOSED if path.is_dir() else path).exists():
            self.keeper.open(partial(study_of, sheet))
        else:
            self.proposer.start(lambda control: propose_sheet(path), partial(self._propose, path))

    def _before_action(self) -> None:
        self.editor.keep()
        self._error = ""

    def _propose(self, folder: Path, subjects: Sequence[Subject]) -> None:
        self.editor.close_scan()
        self._where, self._proposal = folder, subjects
        self.scans.propose(subjects)
        self.refresh()

    def _save_sheet(self) -> None:
        name, _ = QFileDialog.getSaveFileName(
            self, "Save the sheet", str(self._where / PROPOSED), "Sheets (*.csv)"
        )
        if name:
            try:
                write_proposal(Path(name), self._proposal)
            except OSError as error:
                self._on_failed(error)
            else:
                self.open(Path(name))

    def _on_opened(self) -> None:
        self._proposal = ()
        self.scans.rank(self.keeper)
        self.go_to(self.scans.order[0])
        self._first = self.editor.title

    def _on_ran(self) -> None:
        """The scan that most needs a look comes first, unless the user has begun to look meanwhile."""
        self.scans.rank(self.keeper)
        if self.editor.title == self._first:
            self.go_to(self.scans.order[0])
        self.refresh()

    def _on_failed(self, error: Exception) -> None:
        self._error = in_the_forms_words(str(error))
        self.refresh()

    # Going through the scans.

    def go_to(self, scan: str) -> None:
        order = self.scans.order
        place = order.index(scan)
        self.editor.open(scan, *order[place + 1 : place + 2], *order[max(place - 1, 0) : place])
        self.reason.setText(self._review().exclusion)

    def _step(self, step: int) -> None:
        order = self.scans.order
        if self.editor.title in order and 0 <= (place := order.index(self.editor.title) + step) < len(order):
            self.go_to(order[place])

    def _review(self) -> Review:
        return self.keeper.study.reviews.get(self.editor.title, Review()) if self.keeper.study else Review()

    def _check(self) -> None:
        self._before_action()
        title, shown, is_checked = self.editor.title, self.editor.shown, not self._review().is_checked
        quiet = {} if self.keeper.waiting else {"quiet": LATER}
        self.keeper.decide(lambda study: study.check(title, is_checked, shown and shown.scan), "", **quiet)
        if is_checked:
            self._step(1)

    def _exclude(self) -> None:
        self._before_action()
        title, reason = self.editor.title, self.reason.text().strip()
        if self._review().exclusion:
            self.keeper.decide(lambda study: study.include(title))
        elif reason:
            self.keeper.decide(lambda study: study.exclude(title, reason))
            self._step(1)
        else:
            self._error = "Type the reason for excluding this scan, and press Enter."
            self.reason.setFocus()
            self.refresh()

    def _revert(self) -> None:
        title = self.editor.title
        answer = QMessageBox.question(self, "Revert?", "Delete all your corrections of this scan?")
        if answer == QMessageBox.StandardButton.Yes:
            self._before_action()
            self.keeper.decide(lambda study: study.revert(title), title)
            self.go_to(title)

    # Saying how things stand.

    def _progress(self, study: Study) -> str:
        reviews = study.reviews.values()
        counts = (
            f"{sum(one.is_checked for one in reviews)} checked, {sum(one.is_corrected for one in reviews)} "
            f"corrected, {sum(bool(one.exclusion) for one in reviews)} excluded"
        )
        if self.keeper.runner.job or (self.keeper.updater.job and study.record):
            state = "Updating…"
        else:
            state = "Press Run." if self.keeper.waiting else "All saved."
        return f"{counted(len(reviews), 'scan')}: {counts}. {state}"

    def refresh(self) -> None:
        study, editor = None if self._proposal else self.keeper.study, self.editor
        self._answers.setVisible(bool(self._proposal))
        for part in (self.setup, self._verdicts, editor):
            part.setVisible(study is not None)
        if study is None:
            self.summary.say(PROPOSAL.format(counted(len(self._proposal), "scan")) if self._proposal else "")
            self.message.say(error=self._error)
            return
        self.summary.say(self._progress(study))
        self.scans.display(self.keeper, editor.title)
        review, order = self._review(), self.scans.order
        self.previous.setEnabled(order[:1] != [editor.title])
        self.next.setEnabled(order[-1:] != [editor.title])
        self.check.setText("Uncheck" if review.is_checked else "✓ Checked")
        self.check.setEnabled(editor.shown is not None)
        self.exclude.setText("Include" if review.exclusion else "Exclude")
        self.reason.setReadOnly(bool(review.exclusion))
        self.revert.setEnabled(review.is_corrected)
        editor.setEnabled(editor.shown is not None)
        outcome = study.outcomes.get(editor.title)
        analysis, settings = editor.shown.analysis if editor.shown else None, study.task.settings
        error = self._error or editor.problem or (outcome if isinstance(outcome, str) else "")
        warnings = [one for one in analysis.notices if one.rank is Rank.WARNING] if analysis else ()
        self.message.say(
            (editor.shown and editor.is_heart and editor.wall_row.next_step()) or "",
            error=in_the_forms_words(error, settings),
            notices=reworded(warnings, settings),
        )
