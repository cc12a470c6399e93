"""The difference between two regions or segments, with its interval."""

from qtpy.QtWidgets import QComboBox, QLabel, QSizePolicy, QWidget

from ..cardiac.segments import SEGMENTS
from ..core.errors import InputError
from ..figures.tables import describe_difference, label_titles
from ..study.analysis import Analysis
from ..study.comparison import compare
from .parts import Message, column, row


class CompareView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.second, self.message = QComboBox(), QComboBox(), Message()
        self._analysis: Analysis | None = None
        for box, tooltip in (
            (self.first, "The first place."),
            (self.second, "The place whose values are subtracted."),
        ):
            box.setToolTip(tooltip)
            box.setMinimumWidth(60)
            box.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
            box.activated.connect(self.refresh)
        column(
            row(self.first, QLabel("minus"), self.second),
            self.message,
            filler := QWidget(),
            inside=self,
            stretch=filler,
        )

    def display(self, analysis: Analysis | None) -> None:
        self._analysis, places = analysis, {}
        if analysis and "segments" in analysis.tables:
            rows = analysis.tables["segments"].query("metric == 'md' and voxels > 0")
            places = {
                f"{n} {layer}": f"{n} {layer}, {SEGMENTS[n].name}"
                for n, layer in zip(rows.segment, rows.layer, strict=True)
            }
            places = dict(sorted(places.items(), key=lambda place: not place[0].endswith("wall")))
        elif analysis:
            rows = analysis.tables["regions"]
            places = dict(zip(map(str, rows.region), label_titles(rows), strict=True))
        for number, box in enumerate((self.first, self.second)):
            earlier = box.currentData()
            box.clear()
            for place, name in places.items():
                box.addItem(name, place)
            box.setCurrentIndex(box.findData(earlier) if earlier in places else min(number, len(places) - 1))
        self.refresh()

    def showEvent(self, event: object) -> None:
        self.refresh()

    def refresh(self) -> None:
        if not self.isVisible():
            return
        first, second = self.first.currentData(), self.second.currentData()
        if self._analysis is None or first == second:
            self.message.say("Choose two different places." if self._analysis else "")
            return
        try:
            self.message.say(
                "Difference (95% interval of measurement noise):",
                *describe_difference(compare(self._analysis, first, second)),
            )
        except InputError as error:
            self.message.say(error=str(error))
