"""Plan a study from the open scan: the repeats, the protocol and the subjects."""

from functools import partial

from ...analyses.plan import readable_plan
from ...figures.plans import draw_plan
from ...study.analysis import Analysis
from ...viewer.session import Session
from ..controls.parts import Message, column
from ..controls.plot import Plot
from ..controls.table import Table
from ..masks import MaskRow
from ..panel import Panel

CHANGE_TOOLTIP = "The least change between two scans that can be detected, by the number of repeats."
PLACEHOLDERS = {"b_values": "the pilot's; or as in 0,0,500", "directions": "the pilot's; or a number"}


class PlanPanel(Panel):
    kind, usual = "plan", ("precision", "b_values", "directions")

    def __init__(self, session: Session) -> None:
        super().__init__(session, CHANGE_TOOLTIP)
        self.mask_row, self.answer, self.plot = MaskRow(session), Message(), Plot(session, CHANGE_TOOLTIP)
        self.subjects = Table("The subjects needed in each of two groups, by the number of repeats.")
        for name, text in PLACEHOLDERS.items():
            self.form.controls[name].native.setPlaceholderText(text)
        self.summary = column(self.answer, self.plot, stretch=self.plot)
        self.lay_out(
            [self.mask_row], {"Answer": self.summary, "Table": self.table, "Subjects": self.subjects}
        )

    def display(self, analysis: Analysis | None) -> None:
        has_subjects = analysis is not None and "subjects" in analysis.tables["plan"]
        self.views.offer(self.subjects, has_subjects)
        if analysis is None:
            self.answer.say()
            self.plot.draw(None)
            return
        self.answer.say(*self.definition.conclusion(analysis))
        self.plot.draw(partial(draw_plan, table=analysis.tables["plan"], wanted=analysis.settings.precision))
        self.table.fill(readable_plan(analysis, "detectable_percent", only_main=True))
        self.subjects.fill(readable_plan(analysis, "subjects", only_main=True) if has_subjects else None)
