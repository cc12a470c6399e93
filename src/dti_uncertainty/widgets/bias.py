"""The ADC bias dock widget: paint, pick two protocols, and watch the maps fill in."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from napari.components import ViewerModel
from qtpy.QtWidgets import QWidget

from ..analyses.bias import cost_of, inspect_voxel
from ..analyses.search import KIND as SEARCH
from ..core.points import Point
from ..figures.protocols.forest import draw_bias_forest
from ..figures.protocols.tables import all_cells, doubt_lines
from ..protocols.protocol import with_b_values
from ..study.analysis import Analysis
from ..study.marks import Marks
from ..viewer.grid import to_indices
from ..viewer.session import Session
from ..viewer.styles import voxel_layer
from .controls.plot import Plot
from .dock import Dock
from .masks import MaskRow
from .panel import Panel
from .protocols.directions import DirectionsView, shared_settings
from .running.jobs import Worker
from .studies.compare import CompareView

FOREST_TOOLTIP = (
    "Positive: the candidate reads a lower ADC than the reference. Intervals are 95%, and allow for what this "
    "scan cannot show."
)


class BiasPanel(Panel):
    kind = "bias"
    usual = (
        "reference reference_b_values reference_averages",
        "direction b_values averages",
        "frame tolerance",
    )
    most_followed = 5000

    def __init__(self, session: Session) -> None:
        super().__init__(session, FOREST_TOOLTIP)
        self.mask_row, self.compare, self.inspector = MaskRow(session), CompareView(session), Worker(self)
        self.forest = Plot(session, FOREST_TOOLTIP)
        self.voxel = Plot(
            session, "The posterior of the voxel last clicked.", "After a run, click a voxel on the image."
        )
        self.directions = DirectionsView(session, self.marks_to_use)
        for control in self._save_buttons(self.directions):
            self.actions_row.layout().addWidget(control)  # type: ignore[union-attr]
        self.directions.saving.title = self.saving.title
        self.directions.chosen.connect(self._try_candidate)
        self.directions.saving.said.connect(self.tell)
        self.directions.saving.failed.connect(self.on_refused)
        self.inspector.failed.connect(self.on_refused)
        self.views.currentChanged.connect(self._put_down_brush)
        session.viewer.mouse_drag_callbacks.append(self._on_mouse)
        views = {
            "Verdicts": self.forest,
            "Table": self.table,
            "Directions": self.directions,
            "Voxel": self.voxel,
            "Compare": self.compare,
        }
        self.lay_out([self.mask_row], views)

    def on_scan(self) -> None:
        super().on_scan()
        self._show_own_b_values()

    def _show_own_b_values(self) -> None:
        scan, settings = self.session.scan, replace(self.session.settings[self.kind], b_values="")
        own = with_b_values(settings, scan).b_values if scan else "the scan's own"
        for name in ("reference_b_values", "b_values"):
            self.form.controls[name].native.setPlaceholderText(own)

    def shut_down(self) -> None:
        super().shut_down()
        self.directions.worker.cancel()
        self.session.viewer.mouse_drag_callbacks.remove(self._on_mouse)

    def marks_to_use(self, marks: Marks) -> Marks:
        """An opened analysis's protocols stay in use for as long as the form shows their names."""
        settings, known = self.session.settings[self.kind], self.session.protocols
        protocols = {
            role: scheme for (role, name), scheme in known.items() if getattr(settings, role) == name
        }
        return replace(super().marks_to_use(marks), protocols=protocols)

    def caption(self, analysis: Analysis) -> str:
        first = analysis.tables["regions"].iloc[0]
        return f"{first.candidate} against {first.reference}"

    def display(self, analysis: Analysis | None) -> None:
        tolerance = getattr(analysis and analysis.settings, "tolerance", 0)
        self.forest.draw(
            partial(draw_bias_forest, table=analysis.tables["regions"], tolerance=tolerance)
            if analysis
            else None
        )
        self.table.fill(analysis and all_cells(analysis.tables["regions"]))
        self.compare.display(analysis)
        self.inspector.cancel()
        self.voxel.draw(None)

    def status(self) -> list[str]:
        """With the reason for the commonest kind of undecided verdict, or else with what the candidate costs."""
        if (
            (lines := super().status())
            or self.analysis is None
            or self.views.currentWidget() is self.directions
        ):
            return lines
        return doubt_lines(self.analysis.tables["regions"])[:1] or cost_of(self.analysis)

    def refresh(self) -> None:
        """The search does not rest on the candidate, so its tab stays live, and has Save and Export to itself."""
        super().refresh()
        self.directions.setEnabled(True)
        self.directions.follow()
        is_searching = self.views.currentWidget() is self.directions
        for owner, is_shown in ((self, not is_searching), (self.directions, is_searching)):
            for control in self._save_buttons(owner):
                control.setVisible(is_shown)

    @staticmethod
    def _save_buttons(owner: Any) -> tuple[QWidget, QWidget]:
        return owner.saving.save_button, owner.saving.export_button

    def on_settings(self, kind: str) -> None:
        """A new tolerance samples nothing, so the results follow it."""
        done, settings = self.worker.remembered, self.session.settings[self.kind]
        if (
            kind == self.kind
            and done is not None
            and done.analysis is self.analysis
            and done.marks is self.session.marks
            and replace(settings, tolerance=done.analysis.settings.tolerance) == done.settings
        ):
            self.run(is_following=True)
        super().on_settings(kind)
        self._show_own_b_values()

    def _try_candidate(self, settings: dict[str, str]) -> None:
        self.form.change(**settings)
        if np.count_nonzero(np.asarray(self.session.marks.labels)) <= self.most_followed:
            self.run()

    def _on_opened(self, analysis: Analysis) -> None:
        if analysis.definition is SEARCH:
            self.form.change(**shared_settings(self.session.settings[SEARCH.name]))
            self.views.setCurrentWidget(self.directions)
            self.wants_attention.emit()
            self.refresh()
        super()._on_opened(analysis)

    def _put_down_brush(self) -> None:
        """So that a click picks a voxel, and paints none."""
        if self.views.currentWidget() is self.voxel and (
            layer := self.session.viewer.layers.selection.active
        ):
            layer.mode = "pan_zoom"

    def _on_mouse(self, viewer: ViewerModel, event: Any) -> Iterator[None]:
        start, position, active = np.array(event.pos), event.position, viewer.layers.selection.active
        yield
        while event.type == "mouse_move":
            yield
        is_click = (
            np.hypot(*(event.pos - start)) < 4
            and viewer.dims.ndisplay == 2
            and (active is None or active.mode == "pan_zoom")
        )
        if is_click and self.is_in_front() and (analysis := self.analysis) and len(position) >= 3:
            point = Point("", *to_indices(analysis.scan, position))
            if point.lies_in(analysis.scan.shape):
                self.inspect(point.voxel)

    def inspect(self, voxel: tuple[int, int, int]) -> None:
        if (analysis := self.analysis) is None:
            return

        def work(control: object) -> partial:
            from ..figures.protocols.voxel import draw_voxel

            return partial(
                draw_voxel,
                posterior=inspect_voxel(analysis, voxel),
                tolerance=getattr(analysis.settings, "tolerance", 0),
            )

        def show(drawing: partial) -> None:
            self.voxel.draw(drawing)
            self.session.result_layers.place(self.kind, voxel_layer(analysis.scan, voxel))

        self.views.setCurrentWidget(self.voxel)
        self.tell("")
        self.inspector.start(work, show)


class BiasWidget(Dock):
    """Would a faster protocol read the same ADC?"""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.panel = BiasPanel(self.session)
        self.panel.wants_attention.connect(self.bring_forward)
        self.closed.connect(self.panel.shut_down)
        self.setWidget(self.panel)
