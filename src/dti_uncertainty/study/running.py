"""The one path from inputs and settings to results, for the API, the commands and the viewer."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.blocks import Control
from ..core.errors import InputError
from ..core.notices import Notice, Rank, ranked
from ..core.scan import Scan
from ..core.settings import ScanSettings, Settings
from ..core.signal_models import TENSOR
from ..preparation.step import Request
from ..preparation.steps import prepare
from ..tensor.foreground import as_labels
from .analysis import Analysis
from .description import describe_acquisition, model_notices, why_no_tensor
from .kind import Job, Kind, SavedJob
from .marks import Marks
from .protocol_files import with_protocol_files

if TYPE_CHECKING:
    from pandas import DataFrame


def run(
    kind: Kind, scan: Scan, marks: Marks, settings: Settings | None = None, control: Control | None = None
) -> Analysis:
    """Check the inputs, prepare the scan, and analyse it."""
    chosen, control = _checked(kind, settings), control or Control()
    if kind.needs_tensor and scan.model is not TENSOR:
        raise InputError(
            f"{scan.name}: the {kind.name} analysis needs a tensor. {why_no_tensor(scan)} "
            "You can measure that with fit, points and bootstrap, and follow it up with change."
        )
    if kind.complete_marks:
        marks = kind.complete_marks(scan, marks, chosen, control)
    if marks.labels is None and kind.needs("mask"):
        mask = next(given for given in kind.inputs if given.name == "mask")
        raise InputError(f"The {kind.name} analysis needs a mask. {mask.help}")
    labels = _labels_of(kind, scan, marks, control)
    own_labels = None if marks.labels is None else np.array(labels)  # the caller may go on painting
    marks = replace(marks, labels=own_labels, points=tuple(dict.fromkeys(marks.points)))
    marks, chosen = with_protocol_files(marks, chosen)
    prepared = prepare(scan, Request(labels, marks.points, marks.decisions, chosen, control))
    analysed = np.zeros(scan.shape, np.int32, order="F") if labels is None else labels
    result = kind.run(Job(prepared.scan, analysed, marks, chosen, control))
    is_unmasked = marks.labels is None and kind.uses_foreground
    found = tuple(map(_ranked_without_mask, ranked(result.notices))) if is_unmasked else result.notices
    return Analysis(
        definition=kind,
        revision=len(kind.revisions),
        loaded_scan=scan,
        marks=marks,
        settings=chosen,
        acquisition=describe_acquisition(scan, prepared.scan),
        maps=result.maps and result.maps | prepared.maps,
        tables={name: _with_names(table, marks) for name, table in result.tables.items()} | prepared.tables,
        replicates=result.replicates,
        notices=ranked(model_notices(scan) + prepared.notices + marks.notices + found),
    )


def run_on_saved(
    kind: Kind,
    earlier: Mapping[str, Analysis],
    settings: Settings | None = None,
    control: Control | None = None,
) -> Analysis:
    """Analyse other analyses, which are named as in `kind.saved_inputs`."""
    if not all(isinstance(one, Analysis) for one in earlier.values()):
        raise InputError(f"The {kind.name} analysis takes other analyses. Read saved ones with open_tables.")
    chosen = _checked(kind, settings)
    result = kind.run(SavedJob(earlier, chosen, control or Control()))
    return Analysis(
        definition=kind,
        revision=len(kind.revisions),
        earlier=earlier,
        settings=chosen,
        maps=result.maps,
        tables=result.tables,
        replicates=result.replicates,
        notices=ranked(result.notices),
    )


def prepared_scan(kind: Kind, scan: Scan, marks: Marks, settings: ScanSettings, control: Control) -> Scan:
    """The frames that an analysis uses. The scan remembers their alignment, so this is quick after a run."""
    labels = (
        _labels_of(kind, scan, marks, control)
        if settings.align or settings.reject or marks.decisions
        else None
    )
    return prepare(
        scan, Request(labels, marks.points, marks.decisions, settings, control), checked=False
    ).scan


def _ranked_without_mask(notice: Notice) -> Notice:
    """A whole image takes in fluid and skin, whose weighted signal is weak in any scan."""
    is_expected = notice.code in ("voxels-under-floor", "floor-assumed")
    return Notice(notice.code, Rank.NOTE, notice) if is_expected else notice


def _with_names(table: "DataFrame", marks: Marks) -> "DataFrame":
    if "region" not in table or not marks.label_names:
        return table
    return table.assign(label_name=[marks.label_names.get(label, "") for label in table.region])


def _labels_of(kind: Kind, scan: Scan, marks: Marks, control: Control) -> np.ndarray | None:
    if kind.outline:
        return kind.outline(scan, marks, control)
    return as_labels(scan, marks.labels) if marks.labels is not None or kind.uses_foreground else None


def _checked(kind: Kind, settings: Settings | None) -> Any:
    if settings is not None and type(settings) is not kind.settings:
        raise InputError(f"This analysis takes {kind.settings.__name__}, not {type(settings).__name__}.")
    return settings or kind.settings()
