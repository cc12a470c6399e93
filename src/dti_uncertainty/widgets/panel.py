"""What every analysis's panel does: run, show, mark as out of date, and save."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import pandas as pd
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QFileDialog, QMessageBox, QTabWidget, QWidget

from ..cardiac.frames.notice import NOTICE as MOTION
from ..core.blocks import Control
from ..core.errors import ExistingResultsError
from ..core.scan import Scan
from ..core.settings import Settings
from ..figures.tables import readable
from ..io.names import stem
from ..study.analysis import Analysis, run
from ..study.drawings import export
from ..study.marks import Marks
from ..study.preparation import prepared_scan
from ..study.saved import save_analysis
from ..viewer import warm_up
from ..viewer.grid import find_layer
from ..viewer.results import is_usual, layers_of
from ..viewer.session import Session
from ..viewer.styles import LayerData
from .chooser import LayerChooser
from .form import SettingsForm
from .frames import FramesView
from .jobs import PAINT, Job, Progress, Worker
from .parts import Message, button, column, row
from .plot import Plot
from .table import Table

NO_SCAN = "Open a scan first: drop it on the canvas, or use the Load widget."
NO_MASK = "Paint or load the voxels to analyse."
MAX_NOTICES = 4


class Outcome(NamedTuple):
    """An analysis, with all that can be made ready for the screen off the window's thread."""

    analysis: Analysis
    layers: list[LayerData]
    table: pd.DataFrame


class Panel(QWidget):
    kind: ClassVar[str]
    main_table: ClassVar[str]
    usual: ClassVar[tuple[str, ...]] = ()
    wants_attention = Signal()

    def __init__(self, session: Session, table_tooltip: str) -> None:
        super().__init__()
        self.session, self.worker, self.saver = session, Worker(self), Worker(self)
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
        self.save_button = button(
            "Save…", "Save maps, tables, figures, marks and a report in a folder.", self._choose_folder
        )
        self.export_button = button(
            "Export figure…", "Save the figure on show as SVG, PDF or PNG.", self._choose_figure
        )
        self.actions_row = row(self.run_button, self.save_button, self.export_button)
        self.progress = Progress(self.worker, instead_of=self.actions_row)
        self.chooser = LayerChooser(session)
        self.error, self.note, self._inputs = "", "", QWidget()
        self.frames.decided.connect(self.run)
        self.progress.cancelled.connect(self._on_cancelled)
        self.worker.ticked.connect(self.on_tick)
        self.worker.busy_changed.connect(self.refresh)
        self.views.currentChanged.connect(self.refresh)
        self.worker.failed.connect(self.on_refused)
        self.saver.failed.connect(self._on_save_failed)
        self._target = Path()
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
        return run(self.kind, scan, marks, settings, control)

    def layer_suffix(self, analysis: Analysis) -> str:
        return ""

    def display(self, analysis: Analysis | None) -> None:
        """Fill or empty the panel's own views."""

    def on_finished(self, analysis: Analysis) -> None:
        """After a new run."""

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
            self.session.keep(outcome.analysis, asked)
            if self.session.settings[self.kind] == settings:  # a protocol's file is now known by its name
                self.session.change_settings(self.kind, outcome.analysis.settings)
            yield from self._show(outcome)
            self.on_finished(outcome.analysis)

        self.worker.start(work, then, self.session.memory)

    def _make_ready(self, analysis: Analysis, control: Control) -> Outcome:
        prepared = prepared_scan(analysis.scan, analysis.marks, analysis.settings, control)
        layers = layers_of(analysis, prepared, self.layer_suffix(analysis))
        return Outcome(analysis, layers, readable(analysis.tables[self.main_table]))

    def _show(self, outcome: Outcome) -> Iterator:
        """The panel first, then a layer at a time."""
        self.fill(outcome.analysis, outcome.table)
        self.chooser.offer(self.kind, outcome.layers)
        yield PAINT
        self.session.results.remove(self.kind, but={layer.role for layer in outcome.layers})
        yield from self.place(outcome.layers)
        self.session.results.mark_out_of_date(self.kind, self.session.is_out_of_date(self.kind))

    def place(self, layers: Iterable[LayerData]) -> Iterator:
        """A step for each. The first comes on show, unless the user is looking at another of this panel's."""
        results, last = self.session.results, ""
        for layer in layers:
            if is_usual(self.kind, layer) or find_layer(self.session.viewer, layer.role) is not None:
                yield
                placed = results.place(self.kind, layer, beneath=last)
                if (
                    not last
                    and self.isVisible()
                    and not any(own.visible for own in results.owned_by(self.kind))
                ):
                    yield
                    results.show(placed, alone=self.kind != "points")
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

    def _on_cancelled(self) -> None:
        self.note = "Cancelled."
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
        return [self.next_step() or "Out of date: the marks or settings changed. Press Run." * stale]

    def refresh(self) -> None:
        scan, analysis, stale = self.session.scan, self.analysis, self.session.is_out_of_date(self.kind)
        notices = (
            [notice for notice in analysis.notices if notice not in analysis.scan.notices]
            if analysis and not stale
            else []
        )
        self.clean_up.setVisible(MOTION in notices)
        if len(notices) > MAX_NOTICES:
            notices[MAX_NOTICES - 1 :] = [
                f"{len(notices) - MAX_NOTICES + 1} more notices are in the saved report."
            ]
        lines = self.status() if scan else [NO_SCAN]
        self.message.say(
            *lines,
            self.note,
            error=self.error,
            notices=tuple(MOTION.partition(" Tick")[0] if notice == MOTION else notice for notice in notices),
        )
        self._inputs.setEnabled(scan is not None)
        self.table.setEnabled(not stale or self.worker.job is not None)
        self.run_button.setEnabled(scan is not None and not self.next_step())
        self.save_button.setEnabled(analysis is not None and not stale)
        self.export_button.setEnabled(analysis is not None and not stale)

    # Saving.

    def _suggested(self, ending: str) -> str:
        scan = self.session.scan
        return str(
            (self.session.folder or Path())
            / f"{stem(Path(scan.name)) if scan else 'scan'}-{self.kind}{ending}"
        )

    def _choose_folder(self) -> None:
        options = QFileDialog.Option.DontConfirmOverwrite
        name, _ = QFileDialog.getSaveFileName(
            self, "Name a folder for the results", self._suggested(""), options=options
        )
        if name:
            self.save(Path(name))

    def save(self, folder: Path, overwrite: bool = False) -> None:
        if analysis := self.analysis:
            self._write(
                folder,
                partial(save_analysis, analysis, folder, overwrite=overwrite, control=Control(threads=1)),
            )

    def _choose_figure(self) -> None:
        name, chosen = QFileDialog.getSaveFileName(
            self, "Export the figure", self._suggested(""), "SVG (*.svg);;PDF (*.pdf);;PNG (*.png)"
        )
        if name:
            self.export(
                Path(
                    name
                    if re.search(r"\.(svg|pdf|png)$", name, re.IGNORECASE)
                    else f"{name}.{chosen[:3].lower() or 'svg'}"
                )
            )

    def export(self, path: Path) -> None:
        """The figure on show or, from a table, the panel's first."""
        plots = [
            plot
            for holder in (self.views.currentWidget(), self)
            if holder
            for plot in (holder, *holder.findChildren(Plot))
        ]
        if drawing := next((plot.drawing for plot in plots if isinstance(plot, Plot) and plot.drawing), None):
            self._write(path, partial(export, drawing, path))

    def _write(self, path: Path, write: partial) -> None:
        def done(_: object) -> None:
            self.note = f"Saved {path}"
            self.refresh()

        self._target, self.error, self.note = path, "", "Saving…"
        self.refresh()
        self.saver.start(lambda control: write(), done, must_finish=True)

    def _on_save_failed(self, error: Exception) -> None:
        self.note = ""
        if not isinstance(error, ExistingResultsError):
            self.on_refused(error)
        elif (
            QMessageBox.question(self, "Replace results?", "That folder already holds results. Replace them?")
            == QMessageBox.StandardButton.Yes
        ):
            self.save(self._target, overwrite=True)
        self.refresh()
