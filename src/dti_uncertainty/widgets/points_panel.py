"""Click for error bars: the points are analysed as they are placed, moved or deleted."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from qtpy.QtWidgets import QCheckBox

from ..bootstrap.points import point_problems
from ..cardiac.segments import PLACES, describe, place_of
from ..core.blocks import Control
from ..core.errors import InputError
from ..core.notices import Notice, Rank, ranked
from ..core.points import Point
from ..core.scan import Scan
from ..core.settings import Settings
from ..figures.densities import draw_point_densities, draw_segment_densities
from ..figures.heart.bullseye import draw_bullseyes
from ..figures.tables import by_segment, main_measures, paper_table
from ..io.text.sheets import read_points
from ..study.analysis import Analysis
from ..study.marks import Marks
from ..tensor.measures import ADC, MEASURES
from ..viewer.grid import go_to
from ..viewer.offers import click_offers
from ..viewer.session import Session
from ..viewer.tags import Role, find_layer
from .controls.density import PointDensities
from .controls.layer_chooser import LayerChooser
from .controls.parts import Message, button, choose_file, column, row
from .controls.plot import Plot
from .controls.status import CANCELLED
from .controls.table import Table
from .panel import Panel

SUMMARY_KEY = "Value ± standard error. A star marks each column's largest errors."
_MEASURE_NAMES = "|".join(measure.name for measure in (*MEASURES, ADC))
CLICK_WAIT = 0.06  # s


def usable_points(scan: Scan, marks: Marks) -> tuple[tuple[Point, ...], list[str]]:
    """The points that can be analysed, and what is wrong with the others."""
    problems = point_problems(scan, marks.points, marks.labels)
    usable = tuple(point for point, problem in zip(marks.points, problems, strict=True) if not problem)
    return usable, list(filter(None, problems))


class PointsPanel(Panel):
    kind, usual = "points", ("method",)

    def __init__(self, session: Session) -> None:
        super().__init__(
            session,
            "Value ± standard error. Click a row to go to its point; double-click a name to change it. "
            "Names such as '7 endo' give bull's-eyes.",
        )
        self.add = button(
            "Add points",
            "Then click on the image. With napari's select tool, drag or delete points.",
            self._begin,
        )
        self.guide = QCheckBox("Lead me through the 33 points")
        self.guide.setToolTip("Name each click for the next AHA segment and layer, as in Pieciak's paper.")
        self.skip = button("Skip", "Leave out the next point.", self._skip)
        self.chosen, self._shown = PointDensities(session), tuple[Point, ...]()
        self.densities = Plot(session, "Every point's densities.")
        self.errors = Plot(session, "Values and standard errors at the points.")
        self.summary, key = Table(SUMMARY_KEY), Message()
        key.say(SUMMARY_KEY)
        self.by_segment = column(key, self.summary, stretch=self.summary)
        self.guide.toggled.connect(self._set_guide)
        self.table.clicked.connect(self._go_to_row)
        self.table.cells.renamed.connect(self._rename)
        self.worker.failed.connect(self.drop_results)
        self.views.currentChanged.connect(self._fill_summary)
        self.run_button.hide()
        load = button("Load…", "A CSV file with the columns name,i,j,k.", self._choose)
        self.chooser = LayerChooser(session, Role.POINTS, "points", self.add, load)
        views = {"Points": column(self.chosen, self.table, stretch=self.table), "Densities": self.densities}
        self.lay_out(
            [self.chooser, row(self.guide, self.skip)],
            views | {"Bull's-eyes": self.errors, "By segment": self.by_segment},
        )

    def _begin(self) -> None:
        if mark_layers := self.session.mark_layers:
            mark_layers.begin(Role.POINTS)
            if self.analysis is None:  # made now, so that the first click need not wait for them
                offers = list(click_offers(mark_layers.scan, None, self.session.settings[self.kind].method))
                list(self.session.result_layers.add_usual(self.kind, offers))

    def _choose(self) -> None:
        if path := choose_file(self, "Load points", "Points (*.csv *.tsv *.txt)", self.session.folder):
            self.load(path)

    def load(self, path: Path) -> None:
        try:
            if self.session.mark_layers:
                self.session.mark_layers.restore(Marks(points=read_points(path)))
        except InputError as error:
            self.on_refused(error)

    def _set_guide(self, guided: bool) -> None:
        if mark_layers := self.session.mark_layers:
            mark_layers.guide.is_on, mark_layers.guide.skipped = guided, set()
            if guided:
                self._begin()
        self.refresh()

    def _next_place(self) -> str | None:
        mark_layers = self.session.mark_layers
        return (
            mark_layers.guide.next_place([point.name for point in mark_layers.marks.points])
            if mark_layers
            else None
        )

    def _skip(self) -> None:
        if self.session.mark_layers and (name := self._next_place()):
            self.session.mark_layers.guide.skipped.add(name)
            self.refresh()

    def next_step(self) -> str | None:
        return None if self.session.marks.points else "Press Add points, then click on the image."

    def status(self) -> list[str]:
        self.skip.setVisible((name := self._next_place()) is not None)
        self.run_button.setVisible(self.message.note == CANCELLED)  # otherwise every change runs by itself
        return [f"Next: click in segment {describe(*PLACES[name])}."] if name else super().status()

    def marks_to_use(self, marks: Marks) -> Marks:
        return replace(marks, landmarks=())

    def analyse(self, scan: Scan, marks: Marks, settings: Settings, control: Control) -> Analysis:
        """A point on background is named and left out, and the others go on."""
        usable, problems = usable_points(scan, marks)
        analysis = super().analyse(scan, replace(marks, points=usable or marks.points), settings, control)
        left_out = [Notice("point-left-out", Rank.WARNING, problem) for problem in problems]
        return replace(analysis, notices=ranked([*left_out, *analysis.notices]))

    def on_scan(self) -> None:
        self.guide.setChecked(bool(self.session.mark_layers and self.session.mark_layers.guide.is_on))
        super().on_scan()
        self.on_marks(Role.POINTS)

    def on_marks(self, role: str) -> None:
        if not self.session.marks.points:
            if self.analysis or self.worker.job or self.message.error:
                self.message.error = ""
                self.drop_results()
        elif role != Role.LANDMARKS and (
            self.analysis is None or self.session.is_out_of_date(self.kind) or self.worker.job
        ):
            self.run(is_following=True)
            if self.is_in_front():
                self.worker.hurry(CLICK_WAIT)
        self.refresh()

    def display(self, analysis: Analysis | None) -> None:
        earlier, self._shown = self._shown, analysis.marks.points if analysis else ()
        changed = [n for n, point in enumerate(self._shown) if point not in earlier]
        self._choose_point(changed[0] if len(changed) == 1 else 0)
        self.densities.draw(partial(_draw_densities, analysis) if analysis else None)
        named = analysis is not None and any(map(place_of, (point.name for point in self._shown)))
        self.errors.draw(partial(_draw_errors, analysis) if analysis and named else None)
        for view in (self.errors, self.by_segment):
            self.views.offer(view, named)
        self._fill_summary()
        if analysis is None:
            self._write_features(None)

    def on_shown(self, analysis: Analysis) -> Iterable:
        self._write_features(analysis)
        if (
            self.session.is_out_of_date(self.kind) and self.message.note != CANCELLED
        ):  # opened beside other marks
            self.run(is_following=True)
        return ()

    def _fill_summary(self) -> None:
        if self.views.currentWidget() is self.by_segment:
            self.summary.fill(paper_table(self.analysis.tables["points"]) if self.analysis else None)

    def _choose_point(self, number: int) -> None:
        if (analysis := self.analysis) is None:
            self.chosen.display(None)
            return
        table = analysis.tables["points"]
        each = len(table) // len(self._shown)
        self.chosen.display(table[number * each : (number + 1) * each], analysis.replicates["points"])
        self.table.scrollTo(
            self.table.cells.index((number + 1) * len(self.table.cells.rows) // len(self._shown) - 1, 0)
        )

    def _point_in_row(self, row: int) -> int:
        return row * len(self._shown) // len(self.table.cells.rows)

    def _go_to_row(self, index: Any) -> None:
        self._choose_point(number := self._point_in_row(index.row()))
        if scan := self.session.scan:
            go_to(self.session.viewer, scan, self._shown[number].voxel[2])
        layer, points = find_layer(self.session.viewer, Role.POINTS), self.session.marks.points
        if layer is not None and self._shown[number] in points:
            layer.selected_data = {points.index(self._shown[number])}

    def _rename(self, row: int, name: str) -> None:
        renamed = self._shown[self._point_in_row(row)]
        if mark_layers := self.session.mark_layers:
            mark_layers.rename(
                Role.POINTS, [name if point == renamed else point.name for point in mark_layers.marks.points]
            )

    def _write_features(self, analysis: Analysis | None) -> None:
        """Each point's values, for napari's status bar and its table of features."""
        if (layer := find_layer(self.session.viewer, Role.POINTS)) is None:
            return
        found: dict[Point, dict[str, float]] = {}
        for result in analysis.tables["points"].itertuples() if analysis else ():
            values = found.setdefault(Point(result.name, result.i, result.j, result.k), {})
            values |= {result.metric: result.estimate, f"{result.metric}_se_{result.method}": result.se}
        points = self.session.marks.points
        own = layer.features.filter(regex=rf"^(?!({_MEASURE_NAMES})(_se_\w+)?$)").reset_index(drop=True)
        if len(own) == len(points):
            layer.features = own.join(pd.DataFrame([found.get(point, {}) for point in points]))
            layer.feature_defaults = {
                name: np.nan for name in layer.features if name not in own
            } | layer.feature_defaults[own.columns].to_dict("list")


def _draw_densities(analysis: Analysis, figure: Any) -> None:
    table = analysis.tables["points"]
    draw = draw_segment_densities if len(by_segment(table)) > 2 else draw_point_densities
    draw(figure, table, analysis.replicates["points"])


def _draw_errors(analysis: Analysis, figure: Any) -> None:
    table = analysis.tables["points"]
    draw_bullseyes(figure, by_segment(table), main_measures(table), split=True)
