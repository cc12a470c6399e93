"""What a user may want to do with a scan, and whether the scan allows it. `info` and the window both say so."""

from typing import NamedTuple

from ..bootstrap.methods import RESIDUAL
from ..core.scan import Scan
from ..core.signal_models import TENSOR
from ..study.kind import Kind
from . import KINDS

NO_TENSOR = "That needs a tensor, from six directions or more."
NO_SPARE = "That needs a spare image to measure the noise, such as a repeat."
TITLES = {
    "bootstrap": "Measure a region",
    "points": "Measure at points",
    "heart": "Analyse a heart",
    "bias": "Test a faster protocol",
    "plan": "Plan a study",
}


class Task(NamedTuple):
    """`obstacle` is why the scan cannot do it, and is empty if it can."""

    title: str
    kind: Kind
    obstacle: str


def tasks_of(scan: Scan) -> list[Task]:
    """Every task, in the user's words."""

    def obstacle(kind: Kind) -> str:
        if kind.needs_tensor and scan.model is not TENSOR:
            return NO_TENSOR
        # Points draw on their neighbours, and a region's ADC is given even without an interval.
        is_spared = kind.name == "points" or (kind.name == "bootstrap" and scan.model.is_scanners_line)
        return NO_SPARE if RESIDUAL.obstacle(scan) and not is_spared else ""

    return [Task(title, KINDS[name], obstacle(KINDS[name])) for name, title in TITLES.items()]


def obstacles_in_words(tasks: list[Task]) -> list[str]:
    """What the scan cannot do, with each reason once."""
    barred: dict[str, list[str]] = {}
    for task in tasks:
        if task.obstacle:
            barred.setdefault(task.obstacle, []).append(task.title.lower())
    return [f"You cannot {' or '.join(titles)}. {reason}" for reason, titles in barred.items()]
