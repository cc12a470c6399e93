"""All that one viewer knows: its scan, marks, settings and analyses. Widgets come and go; this stays."""

import weakref
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

import npe2
import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from napari.utils.notifications import show_warning
from psygnal import Signal

from .. import PRODUCT
from ..analyses import KINDS, batch_kinds
from ..core.scan import Scan
from ..core.scheme import Scheme
from ..core.settings import Settings
from ..samples import sample_folder
from ..study.analysis import Analysis
from ..study.marks import Marks
from .canvas import guard_opengl
from .drafts import Draft, Drafts
from .grid import KEY, find_layer, remove_layers, show_upright, tag_of
from .marking import ROLES, Marking
from .results import Results
from .shelf import Kept, Shelf, oldest_first
from .styles import LayerData, scan_layers

_sessions: weakref.WeakKeyDictionary[ViewerModel, "Session"] = weakref.WeakKeyDictionary()


class Session:
    """One scan at a time. Opening another replaces its layers; its marks stay as a draft, its results on the shelf."""

    scan_changed = Signal()
    marks_changed = Signal(str)
    settings_changed = Signal(str)
    analysis_opened = Signal(Analysis)
    load_refused = Signal(tuple, Exception)

    def __init__(self, viewer: ViewerModel) -> None:
        self.viewer: ViewerModel = weakref.proxy(viewer)
        self._viewer = weakref.ref(viewer)
        # First, so that a duplicate has its own tag before the results see it.
        viewer.layers.events.inserted.connect(self._on_inserted, position="last")
        self.results = Results(self.viewer)
        self.settings: dict[str, Any] = {name: kind.settings() for name, kind in KINDS.items()}
        self.kept: dict[str, Kept] = {}
        self.running: set[str] = set()  # the kinds of analysis
        self.shelf = Shelf()
        self.marking: Marking | None = None
        self.drafts: Drafts | None = None
        self.protocols: dict[tuple[str, str], Scheme] = {}  # of opened analyses, by setting and file name
        self.memory: dict[str, Any] = {}
        guard_opengl(viewer)
        viewer.layers.events.removed.connect(self._on_removed, position="last")
        viewer.layers.selection.events.active.connect(self._on_selected)

    @classmethod
    def of(cls, viewer: ViewerModel) -> "Session":
        viewer = getattr(viewer, "__wrapped__", viewer)  # plugins are handed a proxy
        if viewer not in _sessions:
            _sessions[viewer] = cls(viewer)
            if (layer := find_layer(viewer, "dwi") or find_layer(viewer, "mean")) is not None:
                _sessions[viewer]._switch(layer.metadata[KEY].scan)
        return _sessions[viewer]

    @property
    def scan(self) -> Scan | None:
        return self.marking.scan if self.marking else None

    @property
    def marks(self) -> Marks:
        return self.marking.marks if self.marking else Marks()

    @property
    def folder(self) -> Path | None:
        """Where file dialogs start: beside the scan, unless that is inside the installed package."""
        folder = self.scan.source.paths[0].parent if self.scan and self.scan.source else None
        return None if folder and folder.is_relative_to(sample_folder("")) else folder

    def _on_inserted(self, event: Any) -> None:
        tag = tag_of(event.value)
        if tag and sum(tag_of(layer) is tag for layer in self.viewer.layers) > 1:  # a duplicate
            tag = event.value.metadata[KEY] = deepcopy(tag)
        if tag and tag.role == "dwi" and tag.scan is not self.scan:
            self._switch(tag.scan)
            self.dock("fit")
        elif self.marking:
            self.marking.watch(event.value)

    def _on_removed(self, event: Any) -> None:
        if self.marking and not any(
            (tag := tag_of(layer)) and tag.scan is self.scan for layer in self.viewer.layers
        ):
            self._switch(None)
        elif self.marking:
            self.marking.forget(event.value)

    def _on_selected(self, event: Any) -> None:
        # Only a layer that is on show: deleting a neighbour may select a hidden, earlier mask.
        if self.marking and event.value is not None and event.value.visible:
            self.marking.offer_mask(event.value)

    def _switch(self, scan: Scan | None) -> None:
        earlier, saved = self.scan, self.drafts is None or self.drafts.flush()
        if self.marking:
            self.shelf.put(self.marking.scan, self.kept, self.marks)
            self.marking.changed.disconnect()
            self.marking.edited.disconnect()
        self.marking, self.drafts, self.kept, self.memory = None, None, {}, {}
        for name, kind in batch_kinds().items():  # the next scan may be no beating heart
            usual: Any = kind.settings()
            self.settings[name] = replace(self.settings[name], align=usual.align, reject=usual.reject)
        spent = []
        for layer in self.viewer.layers:
            if (tag := tag_of(layer)) and tag.scan is earlier:
                if tag.is_users or (tag.role in ROLES and not saved):
                    tag.role, layer.visible = "retired", False
                else:
                    spent.append(layer)
        remove_layers(self.viewer, spent)
        if scan is not None:
            self.marking, self.drafts = Marking(self.viewer, scan), Drafts(scan, show_warning)
            self.marking.changed.connect(self._on_marks)
            self.marking.edited.connect(self.keep_draft)
            show_upright(self.viewer, scan)
        self.scan_changed.emit()

    def _on_marks(self, role: str) -> None:
        self._mark_layers()
        self.marks_changed.emit(role)

    def keep_draft(self) -> None:
        if self.drafts:
            self.drafts.keep(self.marks)

    def dock(self, kind: str) -> Any:
        """An analysis's widget, opened if need be. None where there is no window."""
        window, plugins = getattr(self.viewer, "window", None), npe2.PluginManager.instance()
        if window is None or PRODUCT not in plugins:
            return None
        # Under the name that the Plugins menu gives it, or that menu would open a second one.
        manifest = plugins.get_manifest(PRODUCT)
        if (name := f"{KINDS[kind].widget} ({manifest.display_name})") not in window.dock_widgets:
            offered = next(
                widget
                for widget in manifest.contributions.widgets or ()
                if widget.display_name == KINDS[kind].widget
            )
            dock = window.add_dock_widget(offered.get_callable()(self._viewer()), name=name, tabify=True)
            dock.setWindowTitle(KINDS[kind].widget)
        return window.dock_widgets[name]

    def close_scan(self) -> None:
        """Before another's layers arrive, so that they can have the same names."""
        if self.scan is not None:
            self._switch(None)

    def open_scan(self, scan: Scan, layers: list[LayerData] | None = None) -> None:
        if scan is not self.scan:
            self.close_scan()
            for content in layers or scan_layers(scan):
                self.viewer.layers.append(Layer.create(*content))

    def open_analysis(self, analysis: Analysis) -> None:
        """With its marks and settings; its widget then shows the results."""
        self.open_scan(analysis.scan)
        if self.marking:
            self.marking.restore(analysis.marks, all_decisions=True)
        self._take_up(Kept(analysis, analysis.marks, analysis.settings))

    def bring_back(self, draft: Draft | None) -> None:
        """The open scan's draft and shelved results. Results that these displace are shelved in turn."""
        if self.marking is None:
            return
        scan, shelved = self.marking.scan, self.shelf.take(self.marking.scan)
        results = shelved.kept if shelved else {}
        self.shelf.put(scan, {kind: kept for kind, kept in self.kept.items() if kind in results}, self.marks)
        for marks in oldest_first(draft, shelved):  # the newest end up on show, and others in hidden layers
            self.marking.restore(marks)
        for kept in results.values():
            self._take_up(kept.with_scan(scan))
        self.keep_draft()

    def _take_up(self, kept: Kept) -> None:
        analysis = kept.analysis
        self.dock(analysis.kind)
        self.change_settings(analysis.kind, kept.settings)
        self.kept[analysis.kind] = kept
        self.protocols |= {
            (role, getattr(analysis.settings, role)): scheme
            for role, scheme in analysis.marks.protocols.items()
        }
        self.analysis_opened.emit(analysis)

    def change_settings(self, kind: str, settings: Settings) -> None:
        if settings != self.settings[kind]:
            self.settings[kind] = settings
            self._mark_layers()
            self.settings_changed.emit(kind)

    def is_out_of_date(self, kind: str) -> bool:
        """Whether the marks or settings that an analysis rests on have changed."""
        if kind not in self.kept or kind == "fit":
            return False
        (_, then, settings), now = self.kept[kind], self.marks
        return not (
            settings == self.settings[kind]
            and then.decisions == now.decisions
            and (not KINDS[kind].needs("points") or then.points == now.points)
            and (not KINDS[kind].needs("landmarks") or then.landmarks == now.landmarks)
            and (then.labels is now.labels or np.array_equal(then.labels, now.labels))  # type: ignore[arg-type]
        )

    def _mark_layers(self) -> None:
        for kind in self.kept:
            self.results.mark_out_of_date(kind, self.is_out_of_date(kind))
