"""What napari.yaml offers: the reader, the writer and the samples."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import napari
import numpy as np

from ..analyses import KINDS
from ..core.errors import InputError, MaskHeaderError, MissingGradientsError, SeveralSeriesError
from ..core.scan import Scan
from ..io.load import load_scan, looks_like_scan
from ..io.maps import write_map
from ..io.names import NIFTI, NRRD, has_suffix
from ..samples import load_sample, sample_folder
from ..saving.analyses import RECORD, open_analysis, record_path
from ..study.analysis import Analysis
from ..study.marks import gather_marks
from .grid import KEY
from .session import Session
from .styles import labels_layer, points_layer, scan_layers

NO_LAYERS = [(None,)]  # napari's sign that a reader has done its work without giving any


def _session() -> Session | None:
    viewer = napari.current_viewer()
    return None if viewer is None else Session.of(viewer)


def is_saved_analysis(path: str | Path) -> bool:
    return record_path(path).name == RECORD and record_path(path).exists()


def open_beside(path: str | Path, scan: Scan | None) -> Analysis:
    """A saved analysis, on the open scan if that is its own."""
    with suppress(InputError):
        if scan is not None:
            return open_analysis(path, scan)
    return open_analysis(path)


def get_reader(path: str | Sequence[str]) -> Callable[[Any], list] | None:
    """For scans, saved analyses and, once a scan is open, masks."""
    paths, session = _as_paths(path), _session()
    if all(map(looks_like_scan, paths)) and not is_saved_analysis(paths[0]):
        return _read_scan
    if len(paths) == 1 and is_saved_analysis(paths[0]):
        return _read_analysis
    return (
        _read_mask
        if len(paths) == 1 and session and session.scan and has_suffix(paths[0], NIFTI + NRRD)
        else None
    )


def _as_paths(path: str | Sequence[str]) -> tuple[Path, ...]:
    return (Path(path),) if isinstance(path, str | Path) else tuple(map(Path, path))


def _read_scan(path: str | Sequence[str]) -> list:
    session = _session()
    try:
        return _layers_for(load_scan(*_as_paths(path)))
    except (MissingGradientsError, SeveralSeriesError) as error:
        return _ask(session, path, error)


def _layers_for(scan: Scan) -> list:
    """The session sees them arrive, and takes the scan from their tags."""
    if session := _session():
        session.close_scan()
    return list(scan_layers(scan))


def _ask(session: Session | None, path: str | Sequence[str], error: InputError) -> list:
    """Let the Load widget put the question that settles a refusal."""
    if session is None:
        raise error
    session.dock("fit")
    session.load_refused.emit(_as_paths(path), error)
    return NO_LAYERS


def _read_mask(path: str | Sequence[str]) -> list:
    session = _session()
    if session and session.marking:
        try:
            session.marking.restore(gather_marks(session.marking.scan, _as_paths(path)[0]))
        except MaskHeaderError as error:
            return _ask(session, path, error)
    return NO_LAYERS


def _read_analysis(path: str | Sequence[str]) -> list:
    session = _session()
    analysis = open_beside(_as_paths(path)[0], session.scan if session else None)
    if session is None:
        return list(scan_layers(analysis.scan))
    session.open_analysis(analysis)
    return NO_LAYERS


def write_layer(path: str, data: Any, options: dict[str, Any]) -> list[str]:
    """On the scan's own grid and affine, in the files' units."""
    tag, session, data = options.get("metadata", {}).get(KEY), _session(), np.asarray(data)
    scan = tag.scan if tag else session.scan if session else None
    array = np.moveaxis(data, -1, 0).T if options.get("rgb") else data.T
    if scan is None or array.shape[:3] != scan.shape:
        raise InputError(
            f"{options.get('name')} is not on the grid of an open diffusion scan, so its position is unknown."
        )
    write_map(path, array / tag.scale if tag and tag.scale != 1 else array, scan.affine)
    return [path]


def _sample(name: str, kind: str) -> list:
    scan, marks = load_sample(sample_folder(name), KINDS[kind])
    landmarks = [points_layer(scan, "landmarks", marks.landmarks)] if marks.landmarks else []
    return [*_layers_for(scan), labels_layer(scan, marks.labels), *landmarks]


def heart_sample() -> list:
    return _sample("heart", "heart")


def body_sample() -> list:
    return _sample("body", "bias")
