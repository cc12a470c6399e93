"""An analysis's panel. It joins the parts that run, follow the brush, show maps, speak and save."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import pandas as pd
from qtpy.QtCore import QTimer, Signal
from qtpy.QtWidgets import QWidget

from ..analyses import KINDS
from ..core.blocks import Control
from ..core.scan import Scan
from ..core.settings import Settings
from ..study.analysis import Analysis
from ..study.marks import Marks
from ..study.running import run
from ..viewer import warm_up
from ..viewer.session import Session
from ..viewer.tags import Role
from .budget import BudgetView
from .controls.form import SettingsForm
from .controls.map_chooser import MapChooser
from .controls.parts import Tabs, button, column, row
from .controls.plot import figure_on_show
from .controls.progress import Progress
from .controls.status import CANCELLED, COMPILING, NO_MASK, NO_SCAN, OUT_OF_DATE, Status
from .controls.table import Table
from .heart.frames import FramesView
from .running.following import Follower
from .running.jobs import Job
from .running.runner import Outcome, Runner
from .saving import Saving


class Panel(QWidget):
    """A subclass names its `kind`, builds its inputs and views, and ends its constructor with `lay_out`."""

    kind: ClassVar[str]
    usual: ClassVar[tuple[str, ...]] = ()  # the settings that are not folded away
    most_followed: ClassVar[int] = 0  # voxels that a stroke may change and still run by itself
    wants_attention = Signal()

    def __init__(self, session: Session, table_tooltip: str) -> None:
        super().__init__()
        self.session, self.definition = session, KINDS[self.kind]
        self.worker = Runner(self, session, self.kind, self._show, self.caption)
        self.follower = Follower(self.worker, self.most_followed, self._follow)
        self.form = SettingsForm(session, self.kind, self.usual)
        self.message, self.maps, self.views = Status(), MapChooser(session, self.kind), Tabs()
        self.table, self.frames = Table(table_tooltip), FramesView(session, self.maps)
        self.budget = BudgetView()
        self.saving = Saving(self, session, self.kind, self.to_save, partial(figure_on_show, self.views))
        self.form.more.content().layout().insertWidget(0, self.saving.title)  # type: ignore[union-attr]
        self.run_button = button("Run", "Analyse with the present marks and settings.", self.run)
        self.clean_up = button(
            "Align frames and reject corrupted ones", "Needs the wall as the mask.", self._clean_up
        )
        self.actions_row = row(self.run_button, self.saving.save_button, self.saving.export_button)
        self.progress = Progress(self.worker, instead_of=self.actions_row)
        self._inputs, self._owes_layers, self._announced = QWidget(), False, ""
        self.frames.decided.connect(self.run)
        self.progress.cancelling.connect(self.follower.stop)
        self.progress.cancelled.connect(self._on_cancelled)
        self.worker.ticked.connect(self.on_tick)
        self.worker.busy_changed.connect(self._on_busy)
        self.worker.failed.connect(self.on_refused)
        self.follower.gave_up.connect(
            partial(self.tell, "That takes more than a few seconds, so it waits for Run.")
        )
        self.views.currentChanged.connect(self.refresh)
        self.saving.worker.busy_changed.connect(self.refresh)
        self.saving.failed.connect(self.on_refused)
        self.saving.said.connect(self.tell)

    def lay_out(self, inputs: Sequence[QWidget], views: dict[str, QWidget]) -> None:
        """`views` become tabs, by title."""
        for title, view in {**views, "Budget": self.budget, "Frames": self.frames}.items():
            self.views.addTab(view, title)
        self._inputs = column(*inputs)
        above = (
            self._inputs,
            self.form,
            self.actions_row,
            self.progress,
            self.message,
            self.clean_up,
            self.maps,
        )
        column(*above, self.views, inside=self, stretch=self.views)
        self.session.scan_changed.connect(self.on_scan)
        self.session.marks_changed.connect(self.on_marks)
        self.session.marks_edited.connect(self._on_edit)
        self.session.marking_begun.connect(self._on_begun)
        self.session.settings_changed.connect(self.on_settings)
        self.session.analysis_opened.connect(self._on_opened)
        self.on_scan()

    def shut_down(self) -> None:
        self.follower.stop()
        if self.worker.job:
            self.worker.cancel()
            self.session.result_layers.remove(self.kind)
        self.frames.stop()

    @property
    def analysis(self) -> Analysis | None:
        finished = self.session.runs.get(self.kind)
        return finished.analysis if finished else None

    def is_in_front(self) -> bool:
        """Qt calls a dock visible even while it is behind another's tab."""
        return not self.visibleRegion().isEmpty()

    # What a panel may define.

    def next_step(self) -> str | None:
        """What the user must do before a run is possible."""
        return NO_MASK if self.session.marks.labels is None else None

    def status(self) -> list[str]:
        """The lines that say what to do next."""
        step = self.next_step()
        if self.session.is_out_of_date(self.kind) and not self.worker.job:
            return [OUT_OF_DATE, step or "Press Run."]
        is_ready = not (self.analysis or self.worker.job or self.message.error or self.definition.is_quick)
        if step is None and is_ready:
            step = "Press Run."
        return [step] if step else []

    def marks_to_use(self, marks: Marks) -> Marks:
        return replace(marks, points=(), landmarks=())

    def analyse(self, scan: Scan, marks: Marks, settings: Settings, control: Control) -> Analysis:
        """On the worker's thread."""
        return run(self.definition, scan, marks, settings, control)

    def caption(self, analysis: Analysis) -> str:
        """What the legend adds to the name of each map."""
        return ""

    def display(self, analysis: Analysis | None) -> None:
        """Fill or empty the panel's own views."""

    def on_shown(self, analysis: Analysis) -> Iterable:
        """After a new or an opened analysis has all its layers. It may give further steps."""
        return ()

    def to_save(self) -> Callable[[], Analysis]:
        """A function for the worker's thread."""
        analysis = self.session.runs[self.kind].analysis
        return lambda: analysis

    # Running and showing.

    def run(self, is_following: bool = False) -> None:
        """`is_following` is for a run that keeps up with an edit, during which the old results stay as they are."""
        if self.session.mark_layers and not is_following:
            self.session.mark_layers.read(Role.MASK)  # a script may have changed the layer's array in place
        self.message.forget()
        if (scan := self.session.scan) is None or self.next_step():
            self.refresh()
        else:
            self.worker.analyse(self.analyse, scan, self.marks_to_use(self.session.marks), is_following)

    def _follow(self) -> None:
        if self.session.marks.labels is None:  # all was erased
            self.drop_results()
        else:
            self.run(is_following=True)

    def _show(self, outcome: Outcome) -> Iterator:
        """The table and the maps that have layers at once, then the plots, then any new layers."""
        self.maps.offer(outcome.offers)
        self.maps.update_layers()
        # Results that came by themselves, out of sight, get their layers when the panel is next shown.
        self._owes_layers = self.definition.is_quick and not self.is_in_front()
        adding = iter(()) if self._owes_layers else self.maps.add_layers(put_on_show=self.isVisible())
        self._fill(outcome.analysis, outcome.table)
        yield
        for _ in adding:
            yield
        yield from self.on_shown(outcome.analysis)

    def paintEvent(self, event: Any) -> None:
        """Qt sends no show event when a dock's tab comes forward."""
        if self._owes_layers and not self.worker.job:
            self._owes_layers = False
            QTimer.singleShot(0, self.show_again)

    def _fill(self, analysis: Analysis | None, table: pd.DataFrame | None) -> None:
        frames = analysis.tables.get("frames") if analysis else None
        self.table.fill(table)
        self.budget.display(analysis)
        self.views.offer(self.budget, bool(analysis and "budget" in analysis.tables))
        self.frames.display(frames)
        self.views.offer(self.frames, frames is not None)
        self.display(analysis)
        self.refresh()

    def show_again(self) -> None:
        """Show the session's analysis afresh, or nothing if it has none."""
        if analysis := self.analysis:
            self.worker.show_again(analysis)
        else:
            self.drop_results()
            self.session.result_layers.remove(self.kind)

    def drop_results(self) -> None:
        """The layers are blanked and not removed, as napari may be in the middle of removing another."""
        self.session.runs.pop(self.kind, None)
        self._owes_layers = False
        self.follower.stop()
        self.worker.cancel()
        self.session.result_layers.blank(self.kind)
        self.maps.offer([])
        self._fill(None, None)

    def on_tick(self, job: Job) -> None:
        if not warm_up.is_compiled(self.kind):
            self.message.say(COMPILING)
        elif job.announcement != self._announced or self.message.plain == COMPILING:
            self._announced = job.announcement
            self.tell(job.announcement)
        elif self.kind not in self.session.following:
            self.maps.show_partial(job)

    def _on_busy(self) -> None:
        self.maps.stop_filling()
        if not self.worker.job:
            if self.message.note == self._announced:
                self.message.note = ""
            self._announced = ""
            self.session.mark_stale_layers()
        self.refresh()

    def _on_cancelled(self) -> None:
        self.message.note = CANCELLED
        self.show_again()

    def on_refused(self, error: Exception) -> None:
        self.message.error = str(error) or type(error).__name__
        self.refresh()

    def tell(self, note: str) -> None:
        self.message.error, self.message.note = "", note
        self.refresh()

    def _clean_up(self) -> None:
        self.form.change(align=True, reject=True)
        self.run()

    # Following the session.

    def on_scan(self) -> None:
        self.message.forget()
        self.follower.reset()
        self.saving.title.clear()  # it may name the last scan's patient
        self.form.refresh()
        self.show_again()

    def on_marks(self, role: str) -> None:
        self.tell("")

    def _on_edit(self, role: str) -> None:
        if role == Role.MASK and self.most_followed and self.is_in_front():
            self.follower.on_edit()

    def _on_begun(self, role: str) -> None:
        if (
            role == Role.MASK
            and self.most_followed
            and self.is_in_front()
            and self.session.marks.labels is None
        ):
            self.maps.add_blank_layers()

    def on_settings(self, kind: str) -> None:
        if kind == self.kind:
            self.form.refresh()
            self.on_marks(Role.NONE)

    def _on_opened(self, analysis: Analysis) -> None:
        if analysis.kind == self.kind:
            self.saving.title.setText(analysis.title)
            self.show_again()
            self.wants_attention.emit()

    def refresh(self) -> None:
        has_scan, is_stale = self.session.scan is not None, self.session.is_stale(self.kind)
        current = None if is_stale else self.analysis
        self.message.describe(
            self.status() if has_scan else [NO_SCAN],
            current,
            self.session.marks,
            self.session.settings[self.kind],
        )
        self.clean_up.setVisible(any(notice.code == "motion" for notice in self.message.notices))
        self._inputs.setEnabled(has_scan)
        for view in filter(None, map(self.views.widget, range(self.views.count()))):
            view.setEnabled(view is self.frames or not is_stale)
        self.run_button.setEnabled(has_scan and not self.next_step())
        self.saving.allow(self.analysis is not None and not self.session.is_out_of_date(self.kind))
