"""A form made from an analysis's settings class."""

from collections.abc import Sequence
from dataclasses import Field, fields, replace
from functools import partial
from typing import Any

from magicgui.widgets import create_widget
from qtpy.QtGui import QStandardItemModel
from qtpy.QtWidgets import QFormLayout, QLabel, QMenu, QPushButton, QWidget
from superqt import QCollapsible

from ...bootstrap.methods import METHODS
from ...core.directions import DIAGONALS, DIRECTIONS
from ...core.settings import ScanSettings
from ...viewer.session import Session
from .parts import choose_file, column, row

LEAST_WIDTH, BESIDE = 44, 86  # px: of any control, and of one in another's row
OPENER = 18  # px, for a menu's arrow


class SettingsForm(QWidget):
    """Shows the `usual` settings and folds the rest away. The session holds their values.

    Names that are joined by a space share a row.
    """

    def __init__(self, session: Session, kind: str, usual: Sequence[str]) -> None:
        super().__init__()
        self.session, self.kind = session, kind
        items = {item.name: item for item in fields(session.settings[kind])}
        self.controls = {name: self._control(item) for name, item in items.items()}
        shared = {item.name for item in fields(ScanSettings)}
        rest = sorted(
            (name for name in items if name not in " ".join(usual).split()), key=lambda name: name in shared
        )
        self.more = QCollapsible("More settings", expandedIcon="▼", collapsedIcon="►")
        self.more.setDuration(0)
        self.more.toggleButton().setToolTip("Show or hide the settings that seldom need changing.")
        self.more.addWidget(self._rows([[items[name]] for name in rest]))
        for layout in filter(None, (self.more.layout(), self.more.content().layout())):
            layout.setContentsMargins(0, 0, 0, 0)
        column(
            self._rows([[items[name] for name in names.split()] for names in usual]), self.more, inside=self
        )
        self.refresh()

    def _control(self, item: Field) -> Any:
        rules = item.metadata
        options = {
            "tooltip": rules["help"],
            **dict(zip(("min", "max"), rules.get("limits", ()), strict=False)),
        }
        if "choices" in rules:
            options["choices"] = [
                (meaning if name in meaning.lower().split() else f"{name}: {meaning}", name)
                for name, meaning in rules["choices"].items()
            ]
        control: Any = create_widget(
            item.default, item.type, options=options | ({"text": rules["label"]} if item.type is bool else {})
        )
        control.native.setMinimumWidth(LEAST_WIDTH)
        if "limits" in rules:
            control.native.setKeyboardTracking(False)
        if item.name == "levels":
            control.native.setPlaceholderText("thirds; or basal, mid and apical slices, as in 2,3,2")
        control.changed.connect(partial(self._on_change, item.name))
        return control

    def _rows(self, rows: list[list[Field]]) -> QWidget:
        layout = QFormLayout(holder := QWidget())
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setVerticalSpacing(3)
        layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        for item, *others in rows:
            control = self.controls[item.name].native
            if item.type is bool:
                layout.addRow(control)
                continue
            name, parts = item.metadata["label"], [control]
            if item.metadata.get("is_protocol"):
                parts.append(self._protocol_menu(item.name))
            for other in others:
                beside = self.controls[other.name].native
                parts += [QLabel(other.metadata["label"].removeprefix(name).strip()), beside]
                beside.setFixedWidth(LEAST_WIDTH if "averages" in other.name else BESIDE)
            (label := QLabel(name)).setToolTip(control.toolTip())
            layout.addRow(label, row(*parts, stretch=control) if len(parts) > 1 else control)
        return holder

    def _protocol_menu(self, name: str) -> QPushButton:
        def from_file() -> None:
            if path := choose_file(
                self,
                "A scan, or its gradients",
                "Scans and gradients (*.nii *.nii.gz *.nrrd *.nhdr *.dcm *.bval *.bvec *.b)",
            ):
                self.change(**{name: str(path)})

        opener = QPushButton()
        opener.setFixedWidth(OPENER)
        opener.setToolTip("Choose a preset, or the protocol of a real scan.")
        opener.setMenu(menu := QMenu(opener))
        for preset in DIRECTIONS:
            menu.addAction(f"{preset} {DIAGONALS.get(preset, '')}", partial(self.change, **{name: preset}))
        menu.addAction("From a scan…", from_file)
        return opener

    def _on_change(self, name: str, value: Any) -> None:
        self.change(**{name: value})

    def change(self, **values: Any) -> None:
        self.session.change_settings(self.kind, replace(self.session.settings[self.kind], **values))

    def refresh(self) -> None:
        """Show the session's values, and disable the methods that its scan cannot support."""
        for name, control in self.controls.items():
            if control.value != (value := getattr(self.session.settings[self.kind], name)):
                with control.changed.blocked():
                    control.value = value
        if "method" in self.controls:
            model: QStandardItemModel = self.controls["method"].native.model()
            for number, method in enumerate(METHODS.values()):
                reason = self.session.scan and method.obstacle(self.session.scan)
                if item := model.item(number):
                    item.setEnabled(not reason)
                    item.setText(f"{method.name}: {'not for this scan' if reason else method.answers}")
                    item.setToolTip(f"Not possible: {reason}." if reason else "")
