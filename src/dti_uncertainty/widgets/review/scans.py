"""The list of a study's scans, with those that need a look first."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QAbstractItemView

from ...cohorts.quality import titles_of
from ...cohorts.sheet import Subject
from ...cohorts.subjects import title_of
from ...core.notices import counted
from ...figures.catalogue import METRICS
from ..controls.table import Table
from .keeper import Keeper

FACTS = ("subject", "failed", "warnings", "outlier")


def _facts(keeper: Keeper) -> dict[str, dict[str, Any]]:
    """The rows of the table of quality, by scan. One that a spreadsheet has mangled gives none."""
    quality = keeper.quality
    if quality is None or not set(FACTS) <= set(quality) or quality.failed.dtype != bool:
        return {}
    return dict(zip(titles_of(quality), quality.to_dict("records"), strict=True))


def _state(keeper: Keeper, scan: str, facts: dict[str, Any]) -> str:
    review = keeper.study.reviews[scan]  # type: ignore[union-attr]
    if review.exclusion:
        return "excluded"
    words = ["✓"] * review.is_checked + ["corrected"] * review.is_corrected
    if scan in keeper.waiting:
        words.append("updating" if keeper.updater.job or keeper.runner.job else "not run")
    elif facts.get("failed"):
        words.append("failed")
    return ", ".join(words)


def _concerns(facts: dict[str, Any]) -> str:
    count = facts.get("warnings")
    warnings = counted(int(count), "warning") if pd.notna(count) and count else ""
    return ", ".join(filter(None, [facts.get("outlier"), warnings]))


class ScanList(Table):
    """Its order is set when a study is opened or run, so that Next never skips a scan or repeats one."""

    chosen = Signal(str)
    _is_filling = False  # Qt asks before the constructor has run

    def __init__(self) -> None:
        super().__init__(
            "Failures, outliers and warnings come first. Values are medians over a scan's places."
        )
        self.order: list[str] = []
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)

    def currentChanged(self, current: Any, previous: Any) -> None:
        super().currentChanged(current, previous)
        if not self._is_filling and 0 <= current.row() < len(self.order):
            self.chosen.emit(self.order[current.row()])

    def rank(self, keeper: Keeper) -> None:
        scans = keeper.study.subjects if keeper.study else {}
        self.order = list(dict.fromkeys([*(scan for scan in _facts(keeper) if scan in scans), *scans]))

    def display(self, keeper: Keeper, current: str) -> None:
        if (study := keeper.study) is None:
            return
        facts, rows = _facts(keeper), []
        for scan in self.order:
            own = facts.get(scan, {})
            values = {
                METRICS[name].label: "" if scan in keeper.waiting else METRICS[name].show(value)
                for name, value in own.items()
                if name in METRICS and name != "snr" and isinstance(value, float)
            }
            concerns = study.reviews[scan].exclusion or _concerns(own)
            row = {"scan": scan, "group": study.subjects[scan].group, "state": _state(keeper, scan, own)}
            rows.append(row | values | {"look at": concerns})
        self._show(pd.DataFrame(rows).fillna(""), current)

    def propose(self, subjects: Sequence[Subject]) -> None:
        self.order = []
        rows = [(title_of(row), row.group, row.mask.name if row.mask else "") for row in subjects]
        self._show(pd.DataFrame(rows, columns=["scan", "group", "mask"]), "")

    def _show(self, cells: pd.DataFrame, current: str) -> None:
        cells = cells if cells.group.any() else cells.drop(columns="group")
        self._is_filling = True
        if cells.to_numpy().tolist() != self.cells.rows and (bar := self.verticalScrollBar()):
            scrolled = bar.value()
            self.fill(cells)
            bar.setValue(scrolled)
        if current in self.order and self.currentIndex().row() != self.order.index(current):
            self.selectRow(self.order.index(current))
        self._is_filling = False
