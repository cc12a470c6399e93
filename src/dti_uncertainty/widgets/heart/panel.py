"""From a heart's scan to bull's-eyes."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from qtpy.QtWidgets import QCheckBox, QComboBox, QStackedWidget

from ...analyses import wall
from ...cardiac.heart_metrics import frame_note
from ...cardiac.segments import astray, describe, place_of
from ...core.blocks import Control
from ...core.errors import InputError
from ...core.points import LANDMARKS, Point
from ...figures.catalogue import METRICS
from ...figures.heart.bullseye import draw_bullseyes
from ...figures.heart.discs import place_under
from ...figures.heart.profile import draw_profile
from ...figures.tables import readable, with_interval
from ...io.text.sheets import read_landmarks
from ...study.analysis import Analysis
from ...study.marks import Marks
from ...study.running import run
from ...tensor.measures import MEASURES
from ...viewer.grid import go_to
from ...viewer.point_names import next_landmark
from ...viewer.session import Session
from ...viewer.tags import Role, find_layer
from ..controls.layer_chooser import LayerChooser
from ..controls.parts import Message, button, choose_file, column, row
from ..controls.plot import Plot
from ..controls.table import Table
from ..mask_panel import MaskPanel
from ..masks import MaskRow
from ..panel import Panel
from ..points_panel import PointsPanel, usable_points
from ..studies.compare import CompareView
from .wall import WallRow

ASTRAY = 0.25  # of the named points
WHOLE_WALL_ONLY = ("helix_slope", "wall_thickness", "snr")
SHOWN = (
    *(measure.name for measure in MEASURES),
    "helix_angle",
    "abs_e2a",
    "transverse_angle",
    "mode",
    *WHOLE_WALL_ONLY,
)
MARK_INSERTIONS = "Press Mark RV insertions, then click where the right ventricle joins the left."
CHECK_CONTOURS = "Check each slice. Drag a handle or a contour to move it. Then press Run."


class HeartPanel(Panel):
    kind = "heart"

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Each segment's value, with its 95% interval.")
        self.mask_row, self.compare, self.chosen = (
            MaskRow(session, "wall", offer_tissue=False),
            CompareView(session),
            Message(),
        )
        self.wall_row = WallRow(session)
        self.wall_row.changed.connect(self.refresh)
        self.profile = Plot(session, "The helix angle across the wall, with its 95% band.")
        self.ventricle = Table("The whole ventricle and its parts, with 95% intervals.")
        self.correct = button(
            "Correct the gradient axes", "Use the axes that fit the wall, and run again.", self._correct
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
        self.places, tables = QComboBox(), QStackedWidget()
        self.places.setToolTip("Which places the table lists.")
        self.places.currentIndexChanged.connect(tables.setCurrentIndex)
        for title, table in {"Segments": self.table, "The ventricle and its parts": self.ventricle}.items():
            tables.addWidget(table)
            self.places.addItem(title)
        self.lay_out(
            [self.wall_row, self.mask_row, self.landmarks, self.correct],
            {
                "Bull's-eyes": eyes,
                "Profile": self.profile,
                "Table": column(self.places, tables, stretch=tables),
                "Compare": self.compare,
            },
        )

    def shut_down(self) -> None:
        self.wall_row.shut_down()
        super().shut_down()

    def _correct(self) -> None:
        if self.analysis:
            self.form.change(gradient_axes=self.analysis.tables["gradient_axes"].correction.iloc[0])
            self.run()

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
        if step := self.wall_row.next_step():
            return step
        if not names:  # a found wall brings its insertions if the scan shows them, and Run looks for a mask's
            return MARK_INSERTIONS if self.session.marks.contours else None
        return next((f"Now click the {name} insertion." for name in LANDMARKS if name not in names), None)

    def run(self, is_following: bool = False) -> None:
        scan, marks, complete = self.session.scan, self.session.marks, self.definition.complete_marks
        if scan is None or complete is None or marks.landmarks or self.next_step():
            super().run(is_following)
            return
        self.message.forget()
        self.worker.start(
            partial(complete, scan, marks, self.session.settings[self.kind]), self._take_insertions
        )

    def _take_insertions(self, found: Marks) -> None:
        if (mark_layers := self.session.mark_layers) and not mark_layers.marks.landmarks:
            mark_layers.put(Role.LANDMARKS, Marks(landmarks=found.landmarks))
        self.run()

    def status(self) -> list[str]:
        is_new = self.session.marks.contours and self.analysis is None and not self.worker.job
        return [CHECK_CONTOURS] if is_new and not self.next_step() else super().status()

    def _on_opened(self, analysis: Analysis) -> None:
        super()._on_opened(analysis)
        if analysis.kind == wall.KIND.name:
            self.wants_attention.emit()

    def marks_to_use(self, marks: Marks) -> Marks:
        return replace(marks, points=())

    def on_marks(self, role: str) -> None:
        super().on_marks(role)
        is_users = self.is_in_front() and not self.wall_row.is_proposing
        if role == Role.LANDMARKS and (landmarks := self.session.marks.landmarks) and is_users:
            if landmarks[-1].name == LANDMARKS[-1]:
                self.run()
            elif not self.next_step():
                self.tell("Now click the inferior insertion.")

    def on_shown(self, analysis: Analysis) -> Iterator:
        """Points and masks go on with the prepared frames, and the 33 points become editable."""
        yield
        if (mark_layers := self.session.mark_layers) is None or self.session.is_out_of_date(self.kind):
            return
        if analysis.marks.contours:
            self.wall_row.sharpen(analysis)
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
        tables = analysis.tables if analysis else {}  # results of format 1 lack some
        self.correct.setVisible("gradient_axes" in tables)
        self.ventricle.fill(readable(tables["ventricle"]) if "ventricle" in tables else None)
        self.profile.draw(partial(draw_profile, table=tables["profile"]) if "profile" in tables else None)
        self.compare.display(analysis)
        self._draw()

    def _is_split(self) -> bool:
        return self.split.isChecked() and self.measure.currentData() not in WHOLE_WALL_ONLY

    def _draw(self) -> None:
        self.chosen.say()
        self.split.setEnabled(self.measure.currentData() not in WHOLE_WALL_ONLY)
        options: dict[str, Any] = {"metrics": (self.measure.currentData(),), "split": self._is_split()}
        if self.analysis:
            table = self.analysis.tables["segments"]
            options["note"] = frame_note(table[table.metric == self.measure.currentData()])
        self.bullseyes.draw(
            partial(
                draw_bullseyes,
                table=self.analysis.tables["segments"],
                ranges=self.analysis.settings.colour_ranges,
                **options,
            )
            if self.analysis
            else None
        )

    def _go_to_segment(self, x: float, y: float) -> None:
        if not (analysis := self.analysis) or not (place := place_under(x, y, self._is_split())):
            return
        (number, layer), metric, viewer = place, self.measure.currentData(), self.session.viewer
        rows = analysis.tables["segments"].set_index(["segment", "layer", "metric"])
        if (number, layer, metric) not in rows.index:
            self.chosen.say(f"{describe(number, layer)}: no value")
            return
        found = rows.loc[number, layer, metric]
        self.chosen.say(
            f"{describe(number, layer)}: {with_interval(metric, found.estimate, found.low, found.high)}, {found.voxels:.0f} voxels"
        )
        if len(slices := np.flatnonzero((analysis.maps["segments"] == number).any(axis=(0, 1)))):
            go_to(viewer, analysis.scan, slices[len(slices) // 2])
            if (segments := self.maps.layer(Role.SEGMENTS)) is not None:
                segments.selected_label, segments.show_selected_label, segments.opacity = number, True, 0.8
                self.session.result_layers.show(segments)
