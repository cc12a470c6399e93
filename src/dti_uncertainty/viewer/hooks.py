"""What napari.yaml offers: the reader, the writer and the samples."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import napari
import numpy as np
from napari.layers import Image

from ..analyses import bias, bootstrap, heart
from ..core.errors import InputError, MaskHeaderError, MissingGradientsError, SeveralSeriesError, SteamRRError
from ..core.scan import Scan
from ..figures.colours import look_of
from ..io.images.maps import write_map
from ..io.masks.layers import to_scan_voxels
from ..io.masks.structures import contour_file
from ..io.names import MGH, NIFTI, NRRD, has_suffix
from ..io.scans.load import load_scan, looks_like_scan
from ..samples import load_sample, sample_folder
from ..saving.analyses import RECORD, open_analysis, record_path
from ..study.analysis import Analysis
from .docks import LOAD
from .images import WAITING, ImageFile, read_dicom_image, read_image_file, waiting_layer
from .session import Session
from .studies import is_study
from .styles import labels_layer, points_layer, scan_layers
from .tags import KEY, Role

# Each comes with the marks for that analysis.
SAMPLES = {"heart": heart.KIND, "body": bias.KIND, "trace": bootstrap.KIND}
_PLACING = ("scale", "translate", "rotate", "shear", "affine", "units")
NO_LAYERS = [(None,)]  # napari's sign that a reader has done its work without giving any


def _session() -> Session | None:
    viewer = napari.current_viewer()
    return None if viewer is None else Session.of(viewer)


def is_saved_analysis(path: str | Path) -> bool:
    return record_path(path).name == RECORD and record_path(path).exists()


def open_beside(path: str | Path, scan: Scan | None) -> Analysis:
    """A saved analysis, on the open scan if that is its own."""
    analysis = None
    if scan is not None:
        with suppress(InputError):
            analysis = open_analysis(path, scan)
    analysis = analysis or open_analysis(path)
    if analysis.loaded_scan is None:
        raise InputError(
            f"This {analysis.kind} has no images to show. Open its report.html in a web browser."
        )
    return analysis


def is_image_file(path: Path) -> bool:
    return path.is_file() and has_suffix(path, NIFTI + NRRD + MGH) and not looks_like_scan(path)


def get_reader(path: str | Sequence[str]) -> Callable[[Any], list] | None:
    """For scans, saved analyses, studies, 3-D images, masks and contours. All else is left to other readers."""
    paths = _as_paths(path)
    if len(paths) == 1 and is_saved_analysis(paths[0]):
        return _read_analysis
    if len(paths) == 1 and is_study(paths[0]):
        return _read_study
    if len(paths) == 1 and contour_file(paths[0]):
        return _read_contours
    if all(map(looks_like_scan, paths)):
        return _read_scan
    return _read_images if all(map(is_image_file, paths)) else None


def _as_paths(path: str | Sequence[str]) -> tuple[Path, ...]:
    return (Path(path),) if isinstance(path, str | Path) else tuple(map(Path, path))


def load_scan_or_image(*paths: Path, **options: Any) -> Scan | ImageFile:
    """Only reading a DICOM folder shows whether it is a diffusion scan or an anatomical image."""
    try:
        return load_scan(*paths, **options)
    except InputError:
        if len(paths) == 1 and not options and (file := read_dicom_image(paths[0])):
            return file
        raise


def _read_scan(path: str | Sequence[str]) -> list:
    try:
        found = load_scan_or_image(*_as_paths(path))
    except (MissingGradientsError, SeveralSeriesError, SteamRRError) as error:
        return _ask(_session(), path, error)
    return _layers_for(found) if isinstance(found, Scan) else _open_images([found])


def _layers_for(scan: Scan) -> list:
    """The session sees them arrive, and takes the scan from their tags."""
    if session := _session():
        session.close_scan()
    return list(scan_layers(scan))


def _ask(session: Session | None, path: str | Sequence[str], error: InputError) -> list:
    """Let the Load widget put the question that settles a refusal."""
    if session is None:
        raise error
    session.dock(LOAD)
    session.load_refused.emit(_as_paths(path), error)
    return NO_LAYERS


def _read_images(path: str | Sequence[str]) -> list:
    try:
        return _open_images([read_image_file(one) for one in _as_paths(path)])
    except MissingGradientsError as error:
        return _ask(_session(), path, error)


def _read_contours(path: str | Sequence[str]) -> list:
    """The Load widget reads them, as the user may have to choose among them."""
    if (session := _session()) is None:
        raise InputError(
            "Contours need a scan in a viewer. In a script, give their file to an analysis as its mask."
        )
    session.dock(LOAD)
    session.contours_dropped.emit(_as_paths(path)[0])
    return NO_LAYERS


def _open_images(files: list[ImageFile]) -> list:
    if (session := _session()) is None:
        return [waiting_layer(file) for file in files]
    for file in files:
        try:
            session.open_image_file(file)
        except MaskHeaderError as error:
            _ask(session, str(file.path), error)
    return NO_LAYERS


def _read_analysis(path: str | Sequence[str]) -> list:
    session = _session()
    analysis = open_beside(_as_paths(path)[0], session.scan if session else None)
    if session is None:
        return list(scan_layers(analysis.scan))
    session.open_analysis(analysis)
    return NO_LAYERS


def _read_study(path: str | Sequence[str]) -> list:
    if (session := _session()) is None or session.dock(LOAD) is None:
        raise InputError("A study opens in napari's window. Without one, use run_batch or open_study.")
    session.study_dropped.emit(_as_paths(path)[0])
    return NO_LAYERS


def write_layer(path: str, data: Any, options: dict[str, Any]) -> list[str]:
    """With its position in the scanner, and in the files' units."""
    metadata, session, data = options.get("metadata", {}), _session(), np.asarray(data)
    array = np.moveaxis(data, -1, 0).T if options.get("rgb") else data.T
    tag, waiting = metadata.get(KEY), metadata.get(WAITING)
    scan = tag.scan if tag else session.scan if session else None
    if waiting is not None:
        affine = waiting.affine
    elif scan is not None and array.ndim >= 3:
        placing = {name: options[name] for name in _PLACING if name in options}
        stand_in = Image(np.zeros((1,) * len(options["scale"])), rgb=False, **placing)
        affine = scan.affine @ to_scan_voxels(stand_in, scan)
    else:
        raise InputError(
            f"{options.get('name')} is not in the space of a diffusion scan, so its position is unknown."
        )
    scale = look_of(tag.metric).metric.scale if tag and tag.metric else 1
    write_map(path, array if scale == 1 else array / scale, affine)
    return [path]


def sample_layers(name: str) -> list:
    scan, marks = load_sample(sample_folder(name), SAMPLES[name])
    landmarks = [points_layer(scan, Role.LANDMARKS, marks.landmarks)] if marks.landmarks else []
    return [*_layers_for(scan), labels_layer(scan, marks.labels, names=marks.label_names), *landmarks]


def heart_sample() -> list:
    return sample_layers("heart")


def body_sample() -> list:
    return sample_layers("body")


def trace_sample() -> list:
    return sample_layers("trace")
