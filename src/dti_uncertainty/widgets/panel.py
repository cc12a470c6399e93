"""What every analysis's panel does: run, show, mark as out of date, and save."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import pandas as pd
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QTabWidget, QWidget

from ..analyses import KINDS
from ..core.blocks import Control
from ..core.scan import Scan
from ..core.settings import Settings
from ..figures.tables import readable
from ..study.analysis import Analysis
from ..study.marks import Marks
from ..study.running import prepared_scan, run
from ..viewer import warm_up
from ..viewer.grid import find_layer
from ..viewer.layers import is_usual, layers_of
from ..viewer.session import Session
from ..viewer.shelf import Kept
from ..viewer.styles import LayerData
from .chooser import LayerChooser
from .form import SettingsForm
from .frames import FramesView
from .jobs import PAINT, Job, Worker
from .legend import Legend
from .parts import Message, button, column, row
from .plot import Draw, Plot
from .progress import Progress
from .saving import Saving
from .table import Table

NO_SCAN = "Open a scan first: drop it on the canvas, or use the Load widget."
CANCELLED = "Cancelled."
NO_MASK = "Paint or load the voxels to analyse."


class Outcome(NamedTuple):
    """An analysis, with all that can be made ready for the screen off the window's thread."""

    analysis: Analysis
    layers: list[LayerData]
    table: pd.DataFrame


class Panel(QWidget):
    kind: ClassVar[str]
    usual: ClassVar[tuple[str, ...]] = ()
    wants_attention = Signal()

    def __init__(self, session: Session, table_tooltip: str) -> None:
        super().__init__()
        self.session, self.worker = session, Worker(self)
        self.form, self.message, self.views = (
            SettingsForm(session, self.kind, self.usual),
            Message(),
            QTabWidget(),
        )
        self.table, self.frames = Table(table_tooltip), FramesView(session)
        self.run_button = button("Run", "Analyse with the present marks and settings.", self.run)
        self.clean_up = button(
            "Align frames and reject corrupted ones", "Needs the wall as the mask.", self._clean_up
        )
        self.saving = Saving(self, session, self.kind, self.to_save, self._figure_on_show)
        self.actions_row = row(self.run_button, self.saving.save_button, self.saving.export_button)
        self.progress = Progress(self.worker, instead_of=self.actions_row)
        self.chooser = LayerChooser(session)
        self.error, self.note, self._inputs = "", "", QWidget()
        self.frames.decided.connect(self.run)
        self.progress.cancelled.connect(self._on_cancelled)
        self.worker.ticked.connect(self.on_tick)
        self.worker.busy_changed.connect(self._on_busy)
        self.views.currentChanged.connect(self.refresh)
        self.worker.failed.connect(self.on_refused)
        self.saving.worker.busy_changed.connect(self.refresh)
        self.saving.failed.connect(self.on_refused)
        self.saving.said.connect(self._tell)
        self._links: list[tuple[Any, Any]] = [
            (session.scan_changed, self.on_scan),
            (session.marks_changed, self.on_marks),
            (session.settings_changed, self.on_settings),
            (session.analysis_opened, self._on_opened),
        ]

    def lay_out(self, inputs: Sequence[QWidget], views: dict[str, QWidget]) -> None:
        """The last step of a panel's construction."""
        for title, view in {**views, "Frames": self.frames}.items():
            self.views.addTab(view, title)
        self._inputs = column(*inputs)
        column(
            self._inputs,
            self.form,
            self.actions_row,
            self.progress,
            self.message,
            self.clean_up,
            self.chooser,
            self.views,
            inside=self,
            stretch=self.views,
        )
        for signal, slot in self._links:
            signal.connect(slot)
        self.on_scan()
        Legend.add_to(self.session)
        warm_up.start()

    def shut_down(self) -> None:
        """napari keeps a closed widget alive for a while, so it must stop listening."""
        for signal, slot in self._links:
            signal.disconnect(slot)
        if self.worker.job:
            self.worker.cancel()
            self.session.results.remove(self.kind)
        self.frames.stop()

    @property
    def analysis(self) -> Analysis | None:
        kept = self.session.kept.get(self.kind)
        return kept.analysis if kept else None

    # What a panel may define.

    def next_step(self) -> str | None:
        """What the user must do before a run is possible."""
        return NO_MASK if self.session.marks.labels is None else None

    def marks_to_use(self, marks: Marks) -> Marks:
        return replace(marks, points=(), landmarks=())

    def analyse(self, scan: Scan, marks: Marks, settings: Settings, control: Control) -> Analysis:
        """On the worker's thread."""
        return run(KINDS[self.kind], scan, marks, settings, control)

    def layer_suffix(self, analysis: Analysis) -> str:
        return ""

    def display(self, analysis: Analysis | None) -> None:
        """Fill or empty the panel's own views."""

    def on_shown(self, analysis: Analysis) -> Iterable:
        """After a new or an opened analysis has all its layers. It may give further steps."""
        return ()

    def to_save(self) -> Callable[[], Analysis]:
        analysis = self.session.kept[self.kind].analysis
        return lambda: analysis

    def on_tick(self, job: Job) -> None:
        if not warm_up.is_compiled(self.kind):
            self.message.say("Compiling for this machine. This happens once, and takes up to a minute.")

    # Running.

    def run(self) -> None:
        if self.session.marking and self.kind != "points":
            self.session.marking.read_mask()  # a script may have changed the layer's array in place
        scan, asked, settings = self.session.scan, self.session.marks, self.session.settings[self.kind]
        self.error = self.note = ""
        if scan is None or self.next_step():
            self.refresh()
            return
        marks = self.marks_to_use(asked)

        def work(control: Control) -> Outcome:
            warm_up.wait_for(self.kind, control)
            return self._make_ready(self.analyse(scan, marks, settings, control), control)

        def then(outcome: Outcome) -> Iterator:
            self.session.kept[self.kind] = Kept(outcome.analysis, asked, settings)
            return self._show(outcome)

        self.worker.start(work, then, self.session.memory)

    def _make_ready(self, analysis: Analysis, control: Control) -> Outcome:
        prepared = prepared_scan(
            analysis.definition, analysis.scan, analysis.marks, analysis.settings, control
        )
        layers = layers_of(analysis, prepared, self.layer_suffix(analysis))
        return Outcome(analysis, layers, readable(analysis.tables[analysis.definition.table]))

    def _show(self, outcome: Outcome) -> Iterator:
        """The panel and its plot first, then a layer at a time."""
        self.fill(outcome.analysis, outcome.table)
        self.chooser.offer(self.kind, outcome.layers)
        yield PAINT
        while any(plot.awaits_new_picture() for plot in self.findChildren(Plot)):
            yield PAINT  # both would be slower side by side, as they share the GIL
        self.session.results.remove(self.kind, but={layer.role for layer in outcome.layers})
        yield from self.place(outcome.layers)
        self.session.results.mark_out_of_date(self.kind, self.session.is_out_of_date(self.kind))
        yield
        yield from self.on_shown(outcome.analysis)

    def place(self, layers: Iterable[LayerData]) -> Iterator:
        """A step for each. The first comes on show, unless the user is looking at another of this panel's."""
        results, last = self.session.results, ""
        for layer in layers:
            if is_usual(KINDS[self.kind], layer) or find_layer(self.session.viewer, layer.role) is not None:
                yield
                shown = (
                    not last
                    and self.isVisible()
                    and not any(own.visible for own in results.owned_by(self.kind))
                )
                content = layer._replace(options=layer.options | {"visible": True}) if shown else layer
                yield from results.place_in_steps(self.kind, content, beneath=last)
                if shown:
                    results.show(find_layer(self.session.viewer, layer.role), alone=self.kind != "points")
                last = layer.role

    def fill(self, analysis: Analysis | None, table: pd.DataFrame | None) -> None:
        frames = analysis.tables.get("frames") if analysis else None
        self.table.fill(table)
        self.frames.display(frames)
        self.views.setTabVisible(self.views.indexOf(self.frames), frames is not None)
        self.display(analysis)
        self.refresh()

    def show_kept(self) -> None:
        """Show the session's analysis afresh, or nothing if it has none."""
        if analysis := self.analysis:

            def work(control: Control) -> Outcome:
                warm_up.wait_for("fit", control)
                return self._make_ready(analysis, control)

            self.worker.start(work, self._show)
        else:
            self.worker.cancel()
            self.session.results.remove(self.kind)
            self.chooser.offer(self.kind, [])
            self.fill(None, None)

    def _on_busy(self, is_busy: bool) -> None:
        (self.session.running.add if is_busy else self.session.running.discard)(self.kind)
        self.refresh()

    def _on_cancelled(self) -> None:
        self.note = CANCELLED
        self.show_kept()

    def on_refused(self, error: Exception) -> None:
        self.error = str(error) or type(error).__name__
        self.refresh()

    def _clean_up(self) -> None:
        self.form.change(align=True, reject=True)
        self.run()

    # Following the session.

    def on_scan(self) -> None:
        self.error = self.note = ""
        self.form.refresh()
        self.show_kept()

    def on_marks(self, role: str) -> None:
        self.error = self.note = ""
        self.refresh()

    def on_settings(self, kind: str) -> None:
        if kind == self.kind:
            self.form.refresh()
            self.on_marks("settings")

    def _on_opened(self, analysis: Analysis) -> None:
        if analysis.kind == self.kind:
            self.show_kept()
            self.wants_attention.emit()

    def status(self) -> list[str]:
        stale = self.session.is_out_of_date(self.kind) and not self.worker.job
        return [
            "Out of date: the marks or settings changed." * stale,
            self.next_step() or "Press Run." * stale,
        ]

    def refresh(self) -> None:
        scan, analysis, stale = self.session.scan, self.analysis, self.session.is_out_of_date(self.kind)
        notices = (
            [notice for notice in analysis.notices if notice not in analysis.scan.notices]
            if analysis and not stale
            else []
        )
        self.clean_up.setVisible(any(notice.code == "motion" for notice in notices))
        lines = self.status() if scan else [NO_SCAN]
        self.message.say(
            self.note,
            *lines,
            error=self.error,
            notices=tuple(notices),
        )
        self._inputs.setEnabled(scan is not None)
        for view in map(self.views.widget, range(self.views.count() - 1)):  # all but the frames
            if view is not None:  # clicks are answered too quickly for their table to flicker
                view.setEnabled(not stale or (self.kind == "points" and self.worker.job is not None))
        self.run_button.setEnabled(scan is not None and not self.next_step())
        self.saving.allow(analysis is not None and not stale)

    def _tell(self, note: str) -> None:
        self.error, self.note = "", note
        self.refresh()

    def _figure_on_show(self) -> Draw | None:
        """Or, from a table, the panel's first."""
        widgets = [
            part
            for holder in (self.views.currentWidget(), self)
            if holder
            for part in (holder, *holder.findChildren(Plot))
        ]
        return next((plot.drawing for plot in widgets if isinstance(plot, Plot) and plot.drawing), None)
