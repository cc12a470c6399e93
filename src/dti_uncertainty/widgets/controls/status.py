"""What a panel says: a refusal, what to do next, and the notices of its results."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import fields

from ...core.notices import Notice, Rank
from ...core.settings import Settings
from ...study.analysis import Analysis
from ...study.marks import Marks
from .parts import Message

NO_SCAN = "Open a scan first: drop it on the canvas, or use the Load widget."
NO_MASK = "Paint or load the voxels to analyse."
CANCELLED = "Cancelled."
COMPILING = "Compiling for this machine. This happens once, and takes about half a minute."
OUT_OF_DATE = "Out of date: the marks or settings changed."
# The ways out that are no settings. Each has its button beside the message.
_INSTEAD = {
    "with --bval and --bvec, or --grad": "with the button below",
    "with --mask-by-index": "with the button below",
    " (--align --reject)": "",
    ", or replace it with --overwrite": "",
}


def in_the_forms_words(message: str, settings: Settings | None = None) -> str:
    """Refusals and notices name the command's options. In the window, the way out is that option's control."""
    for options, words in _INSTEAD.items():
        message = message.replace(options, words)
    for item in fields(settings) if settings and "--" in message else ():
        option, label = "--" + item.name.replace("_", "-"), f"“{item.metadata['label']}”"
        if item.type is bool:
            message = re.sub(f"(pass|use) {option}", f"tick {label} under More settings", message)
        message = re.sub(rf"(pass|give|use) {option} (?=\d)", f"set {label} to ", message)
        message = re.sub(rf"{option}(?![\w-])", label, message)
    return message


def reworded(notices: Iterable[Notice], settings: Settings) -> list[Notice]:
    return [Notice(notice.code, notice.rank, in_the_forms_words(notice, settings)) for notice in notices]


def _rank_beside_results(notice: Notice, marks: Marks) -> Rank:
    return Rank.ROUTINE if notice.rank is Rank.NOTE and notice in marks.notices else notice.rank


class Status(Message):
    """`error` and `note` are about the user's last action, and last until the next."""

    def __init__(self) -> None:
        super().__init__()
        self.error = self.note = ""

    def forget(self) -> None:
        self.error = self.note = ""

    def describe(
        self, steps: Sequence[str], analysis: Analysis | None, marks: Marks, settings: Settings
    ) -> None:
        """The scan's own notices are left to the Load widget. Notes on the mask fold away once there are results."""
        notices = list(marks.notices)
        if analysis:
            notices = [
                Notice(notice.code, _rank_beside_results(notice, marks), notice)
                for notice in analysis.notices
                if notice not in analysis.scan.notices
            ]
        error, *steps = (in_the_forms_words(line, settings) for line in (self.error, *steps))
        self.say(self.note, *steps, error=error, notices=reworded(notices, settings))
