"""The one path from a scan, marks and settings to results, for the API, the commands and the viewer."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..core.blocks import Control
from ..core.errors import InputError
from ..core.result import Result
from ..core.scan import Scan
from ..core.settings import SETTINGS, BiasSettings, BootstrapSettings, FitSettings, HeartSettings, Settings
from ..tensor.foreground import as_labels
from .marks import Marks
from .preparation import prepare

MAIN_TABLES = {"points": "points", "bootstrap": "regions", "heart": "segments", "bias": "regions"}


@dataclass(frozen=True, eq=False, kw_only=True)
class Analysis(Result):
    """Results, with all that is needed to repeat them. `kind` is the command's name."""

    kind: str
    scan: Scan
    marks: Marks
    settings: Settings


def run(kind: str, scan: Scan, marks: Marks, settings: Settings, control: Control) -> Analysis:
    """Check the inputs, prepare the frames, and analyse."""
    settings, given = _as(SETTINGS[kind], settings), marks.labels
    if kind == "heart" and given is None:
        raise InputError("The heart study needs a mask. Paint or load the left ventricle's wall.")
    labels = None if kind == "points" and given is None else as_labels(scan, given)
    marks = replace(
        marks, labels=None if given is None else np.array(labels), points=tuple(dict.fromkeys(marks.points))
    )
    if isinstance(settings, BiasSettings):
        marks, settings = with_protocol_files(marks, settings)
    prepared, frames = prepare(scan, labels, marks, settings, control)
    result = _STEPS[kind](prepared, labels, marks, settings, control)
    return Analysis(
        kind=kind,
        scan=scan,
        marks=marks,
        settings=settings,
        maps=result.maps,
        tables=result.tables | frames.tables,
        replicates=result.replicates,
        notices=tuple(dict.fromkeys(prepared.notices + marks.notices + frames.notices + result.notices)),
    )


def _as(expected: type[Settings], settings: Settings) -> Settings:
    if type(settings) is not expected:
        raise InputError(f"This analysis takes {expected.__name__}, not {type(settings).__name__}.")
    return settings


def with_protocol_files(marks: Marks, settings: BiasSettings) -> tuple[Marks, BiasSettings]:
    """Read the protocols that are files into the marks, and keep only their names in the settings."""
    from ..bayes.protocol import names_a_file
    from ..io.load import load_scheme

    protocols, names = {}, dict[str, Any]()
    for role in ("reference", "direction"):
        text = getattr(settings, role).strip()
        if role in marks.protocols:
            protocols[role] = marks.protocols[role]
        elif names_a_file(text):
            if not Path(text).expanduser().exists():
                raise InputError(
                    f"{role} is {text!r}, which is no preset, direction or file. Type three numbers, as in 1,1,1."
                )
            protocols[role], names[role] = load_scheme(text), Path(text).name
    return replace(marks, protocols=protocols), replace(settings, **names)


# Each step imports its own method, so that a command loads only what it runs.


def _fit(scan: Scan, labels: np.ndarray, marks: Marks, settings: FitSettings, control: Control) -> Result:
    from ..tensor.maps import fit_maps

    return fit_maps(scan, labels, settings, control)


def _points(
    scan: Scan, labels: np.ndarray | None, marks: Marks, settings: BootstrapSettings, control: Control
) -> Result:
    from ..bootstrap.points import bootstrap_at_points

    return bootstrap_at_points(scan, marks.points, labels, settings, control)


def _bootstrap(
    scan: Scan, labels: np.ndarray, marks: Marks, settings: BootstrapSettings, control: Control
) -> Result:
    from ..bootstrap.mask import bootstrap_maps

    return bootstrap_maps(scan, labels, settings, control)


def _heart(scan: Scan, labels: np.ndarray, marks: Marks, settings: HeartSettings, control: Control) -> Result:
    from ..cardiac.heart import study_heart
    from ..cardiac.wall import divide_wall

    wall = divide_wall(scan, labels > 0, marks.landmarks, settings.levels)
    return study_heart(scan, labels, wall, marks.points, settings, control)


def _bias(scan: Scan, labels: np.ndarray, marks: Marks, settings: BiasSettings, control: Control) -> Result:
    from ..bayes.maps import bias_maps, fitted_frames
    from ..bayes.protocol import protocols_of
    from ..bayes.regions import bias_table

    protocols, scan = protocols_of(settings, scan.affine, marks.protocols), fitted_frames(scan, settings)
    voxels = bias_maps(scan, labels, protocols, settings, control)
    regions = bias_table(scan, labels, voxels.maps, protocols, settings, control)
    return replace(regions, maps=voxels.maps, notices=scan.notices + voxels.notices)


_STEPS: dict[str, Callable[..., Result]] = {
    "fit": _fit,
    "points": _points,
    "bootstrap": _bootstrap,
    "heart": _heart,
    "bias": _bias,
}
