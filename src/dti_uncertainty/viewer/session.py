"""All that one viewer knows: its scan, marks, settings and analyses. Widgets come and go; this stays."""

import weakref
from collections import defaultdict
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Layer
from napari.utils.notifications import show_warning
from psygnal import Signal

from ..analyses import KINDS
from ..core.errors import InputError
from ..core.scan import Scan
from ..core.scheme import Scheme
from ..core.settings import ScanSettings, Settings
from ..samples import sample_folder
from ..study.analysis import Analysis
from ..study.marks import Marks
from .closed_scans import ClosedScans, FinishedRun, oldest_first
from .docks import LOAD, dock
from .drafts import Draft, Drafts
from .grid import show_upright
from .images import WAITING, ImageFile, image_layer, marks_of, waiting_layer
from .mark_layers import LAYER_TYPES, MarkLayers
from .offers import offers_of
from .opengl import guard_opengl
from .overlays import Legend, SideLetters
from .refills import contents_of, look_at_mask, refill, set_changed
from .result_layers import ResultLayers, is_map
from .styles import LayerData, scan_layers
from .tags import KEY, Role, find_layer, remove_layers, role_of, tag_of
from .wall_edits import FAINT_MASK, WallEdits

_sessions: weakref.WeakKeyDictionary[ViewerModel, "Session"] = weakref.WeakKeyDictionary()


class Session:
    """One scan at a time. Opening another replaces its layers, and keeps its marks and results to bring back.

    Settings, runs and memory are by the name of their kind of analysis.
    """

    scan_closing = Signal()
    scan_changed = Signal()
    wall_changed = Signal()
    marks_changed = Signal(str)  # the role
    marks_edited = Signal(str)  # the same, after a change by the user's own hand
    marking_begun = Signal(str)
    mark_layers_changed = Signal()
    settings_changed = Signal(str)
    analysis_opened = Signal(Analysis)
    study_dropped = Signal(Path)
    load_refused = Signal(tuple, Exception)
    contours_dropped = Signal(Path)
    image_opened = Signal(ImageFile, object)  # with its layer
    draft_set_aside = Signal(Draft)

    def __init__(self, viewer: ViewerModel) -> None:
        self.viewer: ViewerModel = weakref.proxy(viewer)
        self._viewer = weakref.ref(viewer)
        # First, so that a duplicate has its own tag before the legend sees it.
        viewer.layers.events.inserted.connect(self._on_inserted, position="last")
        self.result_layers = ResultLayers(self.viewer)
        self.legend, self.side_letters = Legend(self.viewer), SideLetters(self.viewer)
        self.settings: dict[str, Any] = {name: kind.settings() for name, kind in KINDS.items()}
        self.runs: dict[str, FinishedRun] = {}
        self.running: set[str] = set()
        self.following: set[str] = set()  # those that are catching up with an edit by themselves
        self.memory: dict[str, dict[str, Any]] = defaultdict(dict)
        self.closed_scans = ClosedScans()
        self.mark_layers: MarkLayers | None = None
        self.wall: WallEdits | None = None
        self.drafts: Drafts | None = None
        self._is_painted = False  # napari then has strokes to undo, which must not reach another scan
        self.protocols: dict[tuple[str, str], Scheme] = {}  # of opened analyses, by setting and file name
        guard_opengl(viewer)
        viewer.layers.events.removed.connect(self._on_removed, position="last")
        viewer.layers.selection.events.active.connect(self._on_selected)

    @classmethod
    def of(cls, viewer: ViewerModel) -> "Session":
        viewer = getattr(viewer, "__wrapped__", viewer)  # plugins are handed a proxy
        if viewer not in _sessions:
            _sessions[viewer] = cls(viewer)
            if (layer := find_layer(viewer, Role.DWI) or find_layer(viewer, Role.MEAN)) is not None:
                _sessions[viewer]._switch(layer.metadata[KEY].scan)
        return _sessions[viewer]

    @property
    def scan(self) -> Scan | None:
        return self.mark_layers.scan if self.mark_layers else None

    @property
    def marks(self) -> Marks:
        return self.mark_layers.marks if self.mark_layers else Marks()

    @property
    def folder(self) -> Path | None:
        """Where file dialogs start: beside the scan, unless that is inside the installed package."""
        folder = self.scan.source.paths[0].parent if self.scan and self.scan.source else None
        return None if folder and folder.is_relative_to(sample_folder("")) else folder

    def dock(self, title: str) -> Any:
        """One of our widgets, opened if need be. None where there is no window."""
        return dock(self._viewer(), title)  # type: ignore[arg-type]

    # Following the layers.

    def _on_inserted(self, event: Any) -> None:
        tag = tag_of(event.value)
        if tag and sum(tag_of(layer) is tag for layer in self.viewer.layers) > 1:  # a duplicate
            tag = event.value.metadata[KEY] = deepcopy(tag)
        if tag and tag.role == Role.DWI and tag.scan is not self.scan:
            self._switch(tag.scan)
            self.dock(LOAD)
        elif self.mark_layers:
            self.mark_layers.watch(event.value)
            if role_of(event.value) == Role.MEAN:
                self._place_waiting_files()

    def _on_removed(self, event: Any) -> None:
        if self.mark_layers is None:
            return
        if any((tag := tag_of(layer)) and tag.scan is self.scan for layer in self.viewer.layers):
            self.mark_layers.forget(event.value)
        else:
            self._switch(None)

    def _on_selected(self, event: Any) -> None:
        if self.mark_layers and event.value is not None and WAITING not in event.value.metadata:
            self.mark_layers.on_selected(event.value)

    def _switch(self, scan: Scan | None, contents: dict[str, LayerData] | None = None) -> None:
        """`contents` are the new scan's, by role. They go into the earlier scan's layers, where it has those."""
        self.scan_closing.emit()
        earlier, saved = self.scan, self.drafts is None or self.drafts.flush()
        if self.mark_layers:
            self.closed_scans.put(self.mark_layers.scan, self.runs, self.marks)
            self.mark_layers.close()
        self.mark_layers, self.drafts, self.runs, self.memory = None, None, {}, defaultdict(dict)
        if contents and self._is_painted:
            contents = {role: content for role, content in contents.items() if role != Role.MASK}
        self.wall, self._is_painted = None, False
        for name, settings in self.settings.items():
            if isinstance(settings, ScanSettings):  # the next scan may be no beating heart
                usual = type(settings)()
                self.settings[name] = replace(settings, align=usual.align, reject=usual.reject)
        spent = []
        for layer in self.viewer.layers:
            if (tag := tag_of(layer)) and tag.scan is earlier:
                if tag.is_users or (tag.role in LAYER_TYPES and not saved):
                    tag.role, tag.is_users, layer.visible = Role.NONE, True, False
                elif not (scan and contents and refill(layer, scan, contents)):
                    spent.append(layer)
        remove_layers(self.viewer, spent)
        if scan is not None:
            self.mark_layers, self.drafts = MarkLayers(self.viewer, scan), Drafts(scan, show_warning)
            self.mark_layers.changed.connect(self._on_marks)
            self.mark_layers.edited.connect(self._on_edit)
            self.mark_layers.begun.connect(self.marking_begun)
            self.mark_layers.layers_changed.connect(self.mark_layers_changed)
            self.wall = WallEdits(self.mark_layers, self.keep_draft)
            self.wall.changed.connect(self.wall_changed)
            if not contents:
                show_upright(self.viewer, scan)
        self.side_letters.show(scan)
        self.scan_changed.emit()

    def _on_marks(self, role: str) -> None:
        self.marks_changed.emit(role)
        self.mark_stale_layers()

    def _on_edit(self, role: str) -> None:
        self._is_painted |= role == Role.MASK
        self.keep_draft()
        self.marks_edited.emit(role)

    def keep_draft(self) -> None:
        if self.drafts and (earlier := self.drafts.keep(self.marks)):
            self.draft_set_aside.emit(earlier)

    # Opening.

    def close_scan(self) -> None:
        """Before another's layers arrive, so that they can have the same names."""
        if self.scan is not None:
            self._switch(None)

    def open_scan(self, scan: Scan) -> None:
        if scan is not self.scan:
            self.close_scan()
            for content in scan_layers(scan):
                self.viewer.layers.append(Layer.create(*content))

    def turn_to(self, scan: Scan, marks: Marks, sharp_image: np.ndarray | None = None) -> None:
        """Open a study's next scan with its marks, quickly, and look at its mask."""
        contents = contents_of(scan, marks, sharp_image)
        if self.scan is None or any(find_layer(self.viewer, role) is None for role in (Role.DWI, Role.MEAN)):
            self.close_scan()
            for role in (Role.DWI, Role.MEAN):
                self.viewer.layers.append(Layer.create(*contents[role]))
        else:
            self._switch(scan, contents)
        if self.mark_layers and self.wall:
            self.mark_layers.restore(marks, all_decisions=True)
            if not marks.contours:
                self.wall.draw()
            if marks.labels is not None and (mask := self.mark_layers.layer(Role.MASK)) is not None:
                set_changed(
                    mask, opacity=FAINT_MASK if marks.contours else contents[Role.MASK].options["opacity"]
                )
        look_at_mask(self.viewer, scan, marks.labels)

    def open_image_file(self, file: ImageFile, edited: np.ndarray | None = None) -> None:
        """An image goes under the marks and maps. Without a scan, the file waits on its own grid."""
        if self.mark_layers is None:
            self.viewer.layers.append(Layer.create(*waiting_layer(file)))
        elif file.names is not None:
            layer = self.mark_layers.propose_mask(marks_of(file, self.mark_layers.scan, edited), file.name)
            self.dock(LOAD)
            self.image_opened.emit(file, layer)
        else:
            layer, layers = Layer.create(*image_layer(file, self.mark_layers.scan)), self.viewer.layers
            greys = [
                n + 1 for n, other in enumerate(layers) if isinstance(other, Image) and not is_map(other)
            ]
            layers.insert(len(layers) if is_map(layer) else max(greys, default=0), layer)
            self.image_opened.emit(file, layer)

    def _place_waiting_files(self) -> None:
        for layer in [layer for layer in self.viewer.layers if WAITING in layer.metadata]:
            file, layer.visible = layer.metadata[WAITING], False
            layer.name = f"{file.name}, not placed"
            try:
                self.open_image_file(file, np.asarray(layer.data))
            except InputError as error:
                self.load_refused.emit((file.path,), error)
                if file.names is not None and not np.array_equal(np.asarray(layer.data).T, file.values):
                    continue  # it holds the user's paint
            self.viewer.layers.remove(layer)
            if self.scan:
                show_upright(self.viewer, self.scan)

    def open_analysis(self, analysis: Analysis, is_saved: bool = True) -> None:
        """With its marks and settings; its widget then shows the results."""
        self.open_scan(analysis.scan)
        if self.mark_layers:
            self.mark_layers.restore(analysis.marks, all_decisions=True)
        self._take_up(FinishedRun(analysis, analysis.marks, analysis.settings, is_saved))

    def bring_back(self, draft: Draft | None) -> None:
        """The open scan's draft and earlier results. Results that these displace are kept in turn."""
        if self.mark_layers is None:
            return
        scan = self.mark_layers.scan
        closed = self.closed_scans.take(scan)
        runs = closed.runs if closed else {}
        self.closed_scans.put(
            scan, {kind: run for kind, run in self.runs.items() if kind in runs}, self.marks
        )
        for marks in oldest_first(draft, closed):  # the newest end up on show, and others in hidden layers
            self.mark_layers.restore(marks)
        for run in runs.values():
            self._take_up(run.with_scan(scan))
        self.keep_draft()

    def _take_up(self, run: FinishedRun) -> None:
        analysis = run.analysis
        widget = self.dock(analysis.definition.widget)
        self.change_settings(analysis.kind, run.settings)
        self.runs[analysis.kind] = run
        for role, scheme in analysis.marks.protocols.items():
            self.protocols[role, getattr(analysis.settings, role)] = scheme
        self.analysis_opened.emit(analysis)
        if widget is None:
            self.add_layers(analysis)

    def add_layers(self, analysis: Analysis) -> None:
        """An analysis's usual layers, all at once. A panel adds them in steps."""
        offers = offers_of(analysis)
        self.result_layers.update(analysis.kind, offers)
        list(self.result_layers.add_usual(analysis.kind, offers))
        self.result_layers.show_first(analysis.kind, offers)

    # Results.

    def change_settings(self, kind: str, settings: Settings) -> None:
        if settings != self.settings[kind]:
            self.settings[kind] = settings
            self.settings_changed.emit(kind)
            self.mark_stale_layers()

    def is_out_of_date(self, kind: str) -> bool:
        """Whether the marks or settings that an analysis rests on have changed."""
        if (run := self.runs.get(kind)) is None:
            return False
        then, now = run.marks, self.marks
        return not (
            run.settings == self.settings[kind]
            and then.decisions == now.decisions
            and then.label_names == now.label_names
            and (not KINDS[kind].needs("points") or then.points == now.points)
            and (not KINDS[kind].needs("landmarks") or then.landmarks == now.landmarks)
            and (then.labels is now.labels or np.array_equal(then.labels, now.labels))  # type: ignore[arg-type]
        )

    def is_stale(self, kind: str) -> bool:
        """Out of date, with no update on its way. Results that are about to follow an edit must not flicker."""
        return kind not in self.following and self.is_out_of_date(kind)

    def mark_stale_layers(self) -> None:
        for kind in self.runs:
            self.result_layers.mark_out_of_date(kind, self.is_stale(kind))

    def note_saved(self, run: FinishedRun) -> None:
        if self.runs.get(run.analysis.kind) is run:
            self.runs[run.analysis.kind] = run._replace(is_saved=True)

    def unsaved(self) -> list[Analysis]:
        """Of this scan and of closed ones. Quick analyses come back by themselves, from the draft."""
        runs = [*self.runs.values(), *self.closed_scans.runs()]
        return [run.analysis for run in runs if not (run.is_saved or run.analysis.definition.is_quick)]
