"""Puts an analysis's layers in the viewer: the usual ones by itself, and any other when it is chosen."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

from qtpy.QtWidgets import QMenu, QPushButton

from ...analyses import KINDS
from ...viewer.offers import Offer, blank_maps, map_offers, sorted_into_menus
from ...viewer.session import Session
from ..running.jobs import Job

REDRAW = 0.25  # seconds between views of the maps as they fill in
FILLING = "filling in"


class MapChooser(QPushButton):
    def __init__(self, session: Session, kind: str) -> None:
        super().__init__("Show a map…")
        self.session, self.kind, self.layers = session, kind, session.result_layers
        self.offers: list[Offer] = []
        self._redrawn = 0.0
        self._filling: Iterator[None] = iter(())
        self.setToolTip(
            "Show one map and hide the others. Those that are seldom needed become layers only here."
        )
        self.setMinimumWidth(80)
        self.choices = QMenu(self)
        self.choices.setMinimumWidth(180)  # napari's style leaves no room for a submenu's arrow
        self.choices.aboutToShow.connect(self._list_offers)
        self.setMenu(self.choices)
        self.hide()

    def offer(self, offers: list[Offer]) -> None:
        self.offers = offers
        self.stop_filling()
        self.setVisible(not all(offer.is_usual for offer in offers))

    def update_layers(self) -> None:
        """Those of an earlier run get the new values, or go."""
        self.layers.remove(self.kind, but=self.offers)
        self.layers.update(self.kind, self.offers)

    def add_layers(self, put_on_show: bool) -> Iterator[None]:
        """The usual ones that are missing, in steps. One that is there already is put on show at once."""
        if put_on_show:
            self.layers.show_first(self.kind, self.offers)
        return self._add_usual(self.offers, put_on_show)

    def _add_usual(self, offers: list[Offer], put_on_show: bool, is_partial: bool = False) -> Iterator[None]:
        """The first layer is added, shown and given its colour bar in separate steps, as each holds up the window."""
        for number, _ in enumerate(self.layers.add_usual(self.kind, offers, is_partial)):
            yield
            if put_on_show and not number:
                with self.session.legend.without_bars():
                    self.layers.show_first(self.kind, offers)
                    yield
                    self.session.legend.build_bars()
                    yield
                yield

    def add_blank_layers(self) -> None:
        """Before the first stroke, so that its results need not wait for them."""
        if scan := self.session.scan:
            kind = KINDS[self.kind]
            offers = list(map_offers(kind, scan, blank_maps(kind.layers, scan)))
            list(self.layers.add_usual(self.kind, offers))
            self.layers.show_first(self.kind, offers)

    def show_partial(self, job: Job) -> None:
        """The maps of a run in progress."""
        for _ in self._filling:  # one step in each tick
            return
        scan, is_due = self.session.scan, time.perf_counter() - self._redrawn > REDRAW
        if scan and is_due and job.preview is not None:
            offers = list(map_offers(KINDS[self.kind], scan, job.preview, FILLING))
            if job.progress[0]:  # until then, only new layers are made ready
                self.layers.update(self.kind, offers, is_partial=True)
                self.layers.show_first(self.kind, offers)
            self._filling = self._add_usual(offers, put_on_show=True, is_partial=True)
            next(self._filling, None)
            self._redrawn = time.perf_counter() if job.progress[0] else 0.0

    def stop_filling(self) -> None:
        self._filling = iter(())

    def layer(self, role: str) -> Any:
        """The layer of that role, which is added if need be. None if the analysis has no such thing."""
        offer = next((offer for offer in self.offers if offer.role == role), None)
        if offer is None:
            return None
        layer = self.layers.request(self.kind, offer)
        self.session.mark_stale_layers()
        return layer

    def _list_offers(self) -> None:
        for folded in self.choices.findChildren(QMenu):
            folded.deleteLater()
        self.choices.clear()
        for heading, offers in sorted_into_menus(self.offers).items():
            menu = QMenu(heading, self.choices) if heading else self.choices
            if heading:
                self.choices.addMenu(menu)
            for offer in offers:
                menu.addAction(offer.title, partial(self._show, offer.role))

    def _show(self, role: str) -> None:
        if (layer := self.layer(role)) is not None:  # a run may have ended while the menu was open
            self.layers.show(layer)
            self.session.viewer.layers.selection.active = layer  # for its controls, and its values on hover
