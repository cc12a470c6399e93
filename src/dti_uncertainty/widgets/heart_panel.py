"""From the wall and two clicks to bull's-eyes."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from qtpy.QtWidgets import QCheckBox, QComboBox

from ..cardiac.segments import astray, describe, place_of
from ..core.blocks import Control
from ..core.errors import InputError
from ..core.points import LANDMARKS, Point
from ..figures.bullseye import draw_bullseyes, place_under
from ..figures.metrics import METRICS
from ..figures.tables import with_interval
from ..io.sheets import read_landmarks
from ..study.analysis import Analysis
from ..study.marks import Marks
from ..study.running import run
from ..tensor.measures import MEASURES
from ..viewer.grid import go_to
from ..viewer.point_names import next_landmark
from ..viewer.session import Session
from ..viewer.tags import Role, find_layer
from .compare import CompareView
from .layer_chooser import LayerChooser
from .mask_panel import MaskPanel
from .masks import MaskRow
from .panel import Panel
from .parts import Message, button, choose_file, column, row
from .plot import Plot
from .points_panel import PointsPanel, usable_points

ASTRAY = 0.25  # of the named points
SHOWN = (*(measure.name for measure in MEASURES), "helix_angle", "helix_slope", "abs_e2a")


class HeartPanel(Panel):
    kind = "heart"

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Each segment's value, with a 95% interval of measurement noise.")
        self.mask_row, self.compare, self.chosen = (
            MaskRow(session, "wall", offer_tissue=False),
            CompareView(),
            Message(),
        )
        self.mark = button(
            "Mark RV insertions",
            "Click where the right ventricle joins the left: anterior, then inferior.",
            self._begin,
        )
        self.swap = button("Swap", "Exchange anterior and inferior.", self._swap)
        self.bullseyes = Plot(session, "Seen from the apex. Click a segment to go to it.")
        self.measure, self.split = QComboBox(), QCheckBox("Endo and epi")
        self.measure.setToolTip("What the bull's-eyes show.")
        self.split.setToolTip(
            "Split each segment at half the wall's depth. The inner half of a ring is the endocardium."
        )
        for name in SHOWN:
            self.measure.addItem(METRICS[name].label, name)
        self.measure.currentIndexChanged.connect(self._draw)
        self.split.toggled.connect(self._draw)
        self.bullseyes.clicked.connect(self._go_to_segment)
        load = button("Load…", "Landmarks from a CSV file with the columns name,i,j,k.", self._choose)
        self.landmarks = LayerChooser(session, Role.LANDMARKS, "insertions", self.mark, self.swap, load)
        eyes = column(row(self.measure, self.split), self.bullseyes, self.chosen, stretch=self.bullseyes)
        self.lay_out(
            [self.mask_row, self.landmarks],
            {"Bull's-eyes": eyes, "Table": self.table, "Compare": self.compare},
        )

    def _begin(self) -> None:
        if self.session.mark_layers:
            self.session.mark_layers.begin(Role.LANDMARKS)
            self.tell("Click the anterior insertion, then the inferior one.")

    def _swap(self) -> None:
        if (mark_layers := self.session.mark_layers) and mark_layers.marks.landmarks:
            mark_layers.rename(
                Role.LANDMARKS, [next_landmark([point.name]) for point in mark_layers.marks.landmarks]
            )
            self.run()

    def _choose(self) -> None:
        if path := choose_file(self, "Load landmarks", "Landmarks (*.csv *.tsv *.txt)", self.session.folder):
            self.load(path)

    def load(self, path: Path) -> None:
        try:
            if self.session.mark_layers:
                self.session.mark_layers.restore(Marks(landmarks=read_landmarks(path)))
                self.run()
        except InputError as error:
            self.on_refused(error)

    def next_step(self) -> str | None:
        names = {point.name for point in self.session.marks.landmarks}
        if self.session.marks.labels is None:
            return "Paint or load the left ventricle's wall, without its cavity."
        if not names:
            return "Press Mark RV insertions, then click where the right ventricle joins the left."
        return next((f"Now click the {name} insertion." for name in LANDMARKS if name not in names), None)

    def marks_to_use(self, marks: Marks) -> Marks:
        return replace(marks, points=())

    def on_marks(self, role: str) -> None:
        super().on_marks(role)
        if role == Role.LANDMARKS and (landmarks := self.session.marks.landmarks) and self.is_in_front():
            if landmarks[-1].name == LANDMARKS[-1]:
                self.run()
            elif not self.next_step():
                self.tell("Now click the inferior insertion.")

    def on_shown(self, analysis: Analysis) -> Iterator:
        """Points and masks go on with the prepared frames, and the 33 points become editable."""
        yield
        if (mark_layers := self.session.mark_layers) is None or self.session.is_out_of_date(self.kind):
            return
        for kind in (PointsPanel.kind, MaskPanel.kind):
            frames: dict[str, Any] = {"align": analysis.settings.align, "reject": analysis.settings.reject}
            self.session.change_settings(kind, replace(self.session.settings[kind], **frames))
        if (layer := find_layer(self.session.viewer, Role.LANDMARKS)) is not None:
            layer.mode = "pan_zoom"
        points = mark_layers.marks.points
        named = [point for point in points if place_of(point.name)]
        # The user's own points stay, unless the segments have moved from under them.
        if not analysis.marks.points and len(astray(named, analysis.maps["segments"])) >= ASTRAY * len(named):
            placed = dict.fromkeys(
                map(Point._make, analysis.tables["points"][list(Point._fields)].to_numpy())
            )
            points = (*(point for point in points if point not in named), *placed)
            if named:
                mark_layers.put(Role.POINTS, Marks(points=points))
            else:
                mark_layers.replace_points(points)

    def to_save(self) -> Callable[[], Analysis]:
        """With the points as they are now. All else comes out as it was."""
        shown, points = self.session.runs[self.kind].analysis, self.session.marks.points

        def with_points() -> Analysis:
            usable, _ = usable_points(shown.scan, marks := replace(shown.marks, points=points))
            if usable == shown.marks.points:
                return shown
            return run(
                shown.definition,
                shown.scan,
                replace(marks, points=usable),
                shown.settings,
                Control(threads=1),
            )

        return with_points

    def display(self, analysis: Analysis | None) -> None:
        self.compare.display(analysis)
        self._draw()

    def _is_split(self) -> bool:
        return self.split.isChecked() and self.measure.currentData() != "helix_slope"

    def _draw(self) -> None:
        self.chosen.say()
        self.split.setEnabled(self.measure.currentData() != "helix_slope")
        options: dict[str, Any] = {"metrics": (self.measure.currentData(),), "split": self._is_split()}
        self.bullseyes.draw(
            partial(draw_bullseyes, table=self.analysis.tables["segments"], **options)
            if self.analysis
            else None
        )

    def _go_to_segment(self, x: float, y: float) -> None:
        if not (analysis := self.analysis) or not (place := place_under(x, y, self._is_split())):
            return
        (number, layer), metric, viewer = place, self.measure.currentData(), self.session.viewer
        found = (
            analysis.tables["segments"].set_index(["segment", "layer", "metric"]).loc[number, layer, metric]
        )
        self.chosen.say(
            f"{describe(number, layer)}: {with_interval(metric, found.estimate, found.low, found.high)}, {found.voxels:.0f} voxels"
        )
        if len(slices := np.flatnonzero((analysis.maps["segments"] == number).any(axis=(0, 1)))):
            go_to(viewer, analysis.scan, slices[len(slices) // 2])
            if (segments := self.maps.layer(Role.SEGMENTS)) is not None:
                segments.selected_label, segments.show_selected_label, segments.opacity = number, True, 0.8
                self.session.result_layers.show(segments)
