"""The definition of a kind of analysis. Commands, saving, the report, cohorts and the viewer know only this."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import numpy as np

from ..core.blocks import Control
from ..core.notices import Notice
from ..core.result import Result
from ..core.scan import Scan
from ..core.settings import Settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

    from .analysis import Analysis
    from .marks import Marks

Chosen = TypeVar("Chosen", bound=Settings)


class Input(NamedTuple):
    """A mark that an analysis uses, named as in `gather_marks`. It is an option and a cohort's column.

    It is a file, unless it has `numbers`, which are the names of those that are typed instead. A required one may be
    left out if it `is_found`, by the kind's `complete_marks`.
    """

    name: str
    help: str
    required: bool = False
    numbers: tuple[str, ...] = ()
    is_found: bool = False


OPTIONAL_MASK = Input("mask", "A mask or label map. By default, all that is clearly above the noise.")


@dataclass(frozen=True, eq=False)
class Job(Generic[Chosen]):
    """What an analysis of a scan is given. The scan is prepared, and `labels` is the mask or else the foreground."""

    scan: Scan
    labels: np.ndarray
    marks: "Marks"
    settings: Chosen
    control: Control


@dataclass(frozen=True, eq=False)
class SavedJob(Generic[Chosen]):
    """What an analysis of other analyses is given. They have their tables and replicates, but maybe no scan."""

    earlier: Mapping[str, "Analysis"]
    settings: Chosen
    control: Control


class Drawing(NamedTuple):
    """A figure. `name` is that of its files. A batch leaves out the details, for each of its scans."""

    name: str
    caption: str
    draw: Callable[["Figure"], None]
    is_detail: bool = False


class Sheet(NamedTuple):
    """A table laid out for people. `source` names the table that has all of its rows, unrounded."""

    caption: str
    cells: "DataFrame"
    source: str


class Front(NamedTuple):
    """The rest of a report's first page, for readers who decide on that alone. `limits` is what it does not cover."""

    question: str
    sheets: Sequence[Sheet]
    limits: str


def _nothing(*sources: object) -> tuple[()]:
    return ()


@dataclass(frozen=True, kw_only=True)
class Kind:
    """One kind of analysis. Its functions import what they need, so that `--help` stays quick.

    Attributes
    ----------
    name, title, summary
        The command, the report's heading, and one line of help.
    run
        From a `Job` to results or, if the kind has `saved_inputs`, from a `SavedJob`.
    inputs
        The marks that it uses.
    saved_inputs
        The names of the saved analyses that it takes in place of a scan.
    needs_tensor
        If not, it also takes scans that give only an ADC.
    uses_foreground
        Whether, with no mask, it analyses all that is above the noise. If not, `Job.labels` is then empty.
    complete_marks
        Finds the marks that were left out from those that were given, before the scan is prepared.
    outline
        If it takes no mask: finds the labels round which the frames are aligned and judged.
    table
        The name of its main table, which a cohort gathers.
    printed
        The lines that its command prints.
    conclusion
        Sentences that open the report.
    front, diagnostics
        What joins them on the first page, and the notices that are left for the last.
    drawings, sheets, overlays, definitions, caveat
        The rest of the report: figures, tables, the names of maps, terms beyond the metrics, and a limit.
    files
        Writes further files into the folder in which an analysis is saved.
    methods
        Sentences for a paper, which may hold citations.
    place
        For comparisons: from what a user typed to a table's name and the values that select the place's rows.
    cohort_drawings
        Figures of a cohort's summary, given the settings.
    pooled
        From all subjects' analyses by name, which have no scan, to one analysis of the whole cohort.
    layers
        What the viewer adds at once, of which the first is shown: maps by name, or pictures that
        `viewer.layers` builds. Those that a scan cannot give are left out. Every other map comes on request.
    widget, is_quick
        The dock widget that shows it, and whether it runs there by itself.
    sample
        The synthetic sample that the demo runs it on, if it does.
    revisions
        Each change to the method that moved its numbers, oldest first, for `rerun` to tell.
    """

    name: str
    title: str
    summary: str
    settings: type[Settings]
    run: Callable[[Any], Result]
    inputs: tuple[Input, ...] = (OPTIONAL_MASK,)
    saved_inputs: tuple[str, ...] = ()
    needs_tensor: bool = True
    uses_foreground: bool = True
    complete_marks: Callable[[Scan, "Marks", Any, Control], "Marks"] | None = None
    outline: Callable[[Scan, "Marks", Control], np.ndarray] | None = None
    table: str
    printed: Callable[["Analysis"], Iterable[str]] = _nothing
    conclusion: Callable[["Analysis"], Iterable[str]] = _nothing
    front: Callable[["Analysis"], Front] | None = None
    diagnostics: Callable[["Analysis"], Iterable[Notice]] = _nothing
    drawings: Callable[["Analysis"], Iterable[Drawing]] = _nothing
    sheets: Callable[["Analysis"], Iterable[Sheet]] = _nothing
    overlays: Sequence[str] = ()
    definitions: Mapping[str, str] = field(default_factory=dict)
    caveat: str = ""
    files: Callable[["Analysis", Path], object] = _nothing
    methods: Callable[["Analysis"], Iterable[str]] = _nothing
    place: Callable[["Analysis", str], tuple[str, dict[str, Any]]] | None = None
    cohort_drawings: Callable[["DataFrame", Any], Iterable[Drawing]] = _nothing
    pooled: Callable[[Mapping[str, "Analysis"], Control], "Analysis"] | None = None
    layers: Sequence[str] = ()
    widget: str = ""
    is_quick: bool = False
    sample: str = ""
    revisions: Sequence[str] = ()

    def needs(self, mark: str) -> bool:
        return any(given.name == mark and given.required for given in self.inputs)
