"""The methods paragraph of an analysis, as its settings had them."""

from .. import PRODUCT, __version__
from ..core.citations import numbered
from ..core.settings import ScanSettings
from ..preparation.steps import STEPS
from ..study.analysis import Analysis


def describe_methods(analysis: Analysis) -> tuple[str, list[str]]:
    """A paragraph for a paper, and the works that it cites."""
    settings, sentences, seed = analysis.settings, [], ""
    if isinstance(settings, ScanSettings):
        seed = f", with seed {settings.seed}"
        for step in STEPS:
            sentences += step.describe(settings, analysis.tables.get(step.name))
    sentences += analysis.definition.methods(analysis)
    return numbered(" ".join([*sentences, f"The software was {PRODUCT} {__version__}{seed}."]))
