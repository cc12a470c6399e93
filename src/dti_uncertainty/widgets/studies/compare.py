"""The Compare tab: two places of one analysis, or the analysis against a saved one."""

from qtpy.QtWidgets import QComboBox, QLabel, QSizePolicy, QWidget

from ...analyses import change, confirm
from ...cardiac.places import suggested_places
from ...core.errors import InputError
from ...figures.tables import describe_difference, label_titles
from ...study.analysis import Analysis
from ...study.comparison import compare
from ...study.kind import Kind
from ...viewer.session import Session
from ..controls.parts import Message, choose_file, column, row
from .change import ChangeView

PLACES, SINCE_SAVED, UNTIL_SAVED, PREDICTED = MODES = (
    "Two places of this scan",
    "This scan minus a saved analysis…",
    "A saved analysis minus this scan…",
    "This scan's bias, beside its prediction…",
)
OTHER = "The other scan's saved analysis"
ASKED: dict[str, tuple[Kind, dict[str, str]]] = {  # for each role of a saved analysis, its dialog's title
    SINCE_SAVED: (change.KIND, {"before": OTHER}),
    UNTIL_SAVED: (change.KIND, {"after": OTHER}),
    PREDICTED: (
        confirm.KIND,
        {
            "predicted": "The pilot's saved bias analysis",
            "reference": "The reference scan's saved analysis or, if there is none, the pilot's again",
        },
    ),
}
TYPING = "Choose one, or type a label's name or number; for a heart, as in mid, septum, 8,9 or 11 endo."


class _PlaceBox(QComboBox):
    """A list of places, in which any other can be typed."""

    def __init__(self, tooltip: str) -> None:
        super().__init__()
        self.setToolTip(f"{tooltip} {TYPING}")
        self.setEditable(True)
        self.setCompleter(None)  # it would turn a typed 1 into the first place that starts so
        self.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.setMinimumWidth(60)
        self.activated.connect(self._show_start)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    @property
    def place(self) -> str:
        text = self.currentText()
        listed = self.currentIndex() if self.itemText(self.currentIndex()) == text else self.findText(text)
        return self.itemData(listed) if listed >= 0 else text.strip()

    def offer(self, places: dict[str, str], default: int) -> None:
        """What was chosen or typed stays, if it can."""
        earlier, was_typed = self.place, self.findText(self.currentText()) < 0
        self.clear()
        for place, title in places.items():
            self.addItem(title, place)
        self.setCurrentIndex(self.findData(earlier) if earlier in places else min(default, len(places) - 1))
        if places and earlier and was_typed:
            self.setEditText(earlier)
        self._show_start()

    def _show_start(self) -> None:
        """A long title would lose its number, which comes first."""
        if typing := self.lineEdit():
            typing.setCursorPosition(0)


def _places_of(analysis: Analysis) -> dict[str, str]:
    if "segments" in analysis.tables:
        return suggested_places(analysis.tables)
    rows = analysis.tables["regions"]
    return dict(zip(map(str, rows.region), label_titles(rows), strict=True))


class CompareView(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._analysis: Analysis | None = None
        self.mode, self.message, self.change = QComboBox(), Message(), ChangeView(session)
        self.mode.addItems(MODES)
        self.mode.setToolTip("Compare two places, or this scan with saved analyses.")
        self.mode.activated.connect(self._choose_mode)
        self.first, self.second = _PlaceBox("The first place."), _PlaceBox("The place that is subtracted.")
        for box in (self.first, self.second):
            box.activated.connect(self.refresh)
            if typing := box.lineEdit():
                typing.editingFinished.connect(self.refresh)
        filler, minus = QWidget(), QLabel("minus")
        minus.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self._places = column(row(self.first, minus, self.second), self.message, filler, stretch=filler)
        column(self.mode, self._places, self.change, inside=self)
        self.change.hide()
        self._mode_in_use = PLACES

    def _choose_mode(self) -> None:
        if (mode := self.mode.currentText()) != PLACES:
            (kind, titles), paths, start = ASKED[mode], {}, self.change.folder
            for role, title in titles.items():
                if (path := choose_file(self, title, "Saved analyses (analysis.json)", start)) is None:
                    self.mode.setCurrentText(self._mode_in_use)
                    return
                paths[role], start = path, path.parent.parent
            self.change.open(kind, paths)
        self._mode_in_use = mode
        self._places.setVisible(mode == PLACES)
        self.change.setVisible(mode != PLACES)
        self.refresh()

    def display(self, analysis: Analysis | None) -> None:
        self._analysis, places = analysis, _places_of(analysis) if analysis else {}
        self.first.offer(places, 0)
        self.second.offer(places, 1)
        self.mode.setEnabled(analysis is not None)
        self.change.display(analysis)
        self.refresh()

    def showEvent(self, event: object) -> None:
        self.refresh()

    def refresh(self) -> None:
        if not self._places.isVisible():
            return
        first, second = self.first.place, self.second.place
        if self._analysis is None or first == second or not (first and second):
            self.message.say("Choose two different places." if self._analysis else "")
            return
        try:
            self.message.say(
                "Difference (95% interval of measurement noise):",
                *describe_difference(compare(self._analysis, first, second)),
            )
        except InputError as error:
            self.message.say(error=str(error))
