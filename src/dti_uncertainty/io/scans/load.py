"""Open a scan, or only its scheme."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from ...core.errors import InputError
from ...core.notices import Notice, Rank
from ...core.scan import Scan, Source
from ...core.scheme import Scheme
from ..checksums import checksum
from ..dicom.series import GLANCE, holds_dicom, is_dicom
from ..dicom.steam import check_steam_rr, without_heartbeats
from ..masks.structures import contour_file
from ..names import (
    MRTRIX,
    NIFTI,
    NRRD,
    PARREC,
    GradientFiles,
    absolute,
    files_under,
    find_gradients,
    has_suffix,
)
from .assembly import assemble, gather_tables, tidy
from .folders import Contents, gradient_files, looks_like_series, open_folder
from .gradients import read_mrtrix
from .layout import lay_out
from .series import Series, open_image, open_series
from .sidecars import read_sidecar
from .stations import by_station


def _scan_path(path: str | Path) -> Path:
    """A DICOM file stands for its folder."""
    path = absolute(path)
    return path.parent if is_dicom(path) else path


def _echo_notices(series: Sequence[Series]) -> list[Notice]:
    times = {str(facts["EchoTime"]) for one in series if "EchoTime" in (facts := read_sidecar(one.files[0]))}
    text = "The joined series differ in echo time, which biases the tensor where they share a slice."
    return [Notice("echo-times", Rank.WARNING, text)] if len(times) > 1 else []


@contextmanager
def _opened(source: Source) -> Iterator[Contents]:
    """Headers and gradients. The voxels of converted DICOM files can be read until the block ends."""
    found = Contents([], [], [], {})
    with ExitStack() as cleanup:
        for path in source.paths:
            if path.is_dir():
                series, notices, files, scans = open_folder(path, source, cleanup)
                found.scans.update(scans)
            else:
                one = without_heartbeats(
                    open_series(open_image(path), gradient_files(source)), source.steam_rr
                )
                series, notices, files = [one], [], list(one.files)
            found.series.extend(series)
            found.notices.extend(notices)
            found.files.extend(files)
        if len({one.files[0] for one in found.series}) < len(found.series):
            raise InputError(
                f"{source.paths[0].name}: an image is given both alone and in its folder. Give it once."
            )
        found.notices.extend(_echo_notices(found.series))
        yield found


def load_scan(
    *paths: str | Path,
    bval: str | Path | None = None,
    bvec: str | Path | None = None,
    grad: str | Path | None = None,
    series: str | Sequence[str] = (),
    steam_rr: float | None = None,
) -> Scan:
    """Read NIfTI, NRRD, PAR/REC or DICOM files or folders as one scan.

    Parameters
    ----------
    paths
        Images or folders. Series on one grid are joined, and series on other slices are stacked.
    bval, bvec, grad
        FSL's pair of files or MRtrix's table, where they are not found by the image's name.
    series
        Which of a folder's series to read: one or some of `SeveralSeriesError.choices`, or "all".
    steam_rr
        For STEAM DICOM, the RR interval in ms that the protocol's nominal b assumes. Each image's b is
        corrected for its own RR interval. It is needed only if the header does not give it. 0 says that
        the scan is not STEAM.

    Examples
    --------
    >>> scan = dti.load_scan(dti.sample_folder("body") / "dwi.nii.gz")
    >>> scan.data.shape[3]
    18
    """
    if not paths:
        raise InputError("No scan was given. Choose an image or a folder.")
    if grad and (bval or bvec):
        raise InputError(f"{Path(grad).name} is a whole gradient table. Give --grad, or --bval and --bvec.")
    check_steam_rr(steam_rr)
    given = GradientFiles(*(absolute(file) if file else None for file in (bval, bvec, grad)))
    places = tuple(dict.fromkeys(map(_scan_path, paths)))
    source = Source(places, *given, _series_names(series, places), steam_rr)
    with _opened(source) as found:
        stamps = _stamps(found.files)
        scan = assemble(found.series, source, found.notices)
    checksums = {file: checksum(file) for file in found.files}
    if _stamps(found.files) != stamps:
        raise InputError(f"{scan.name} changed while it was being read. Open it again once it is complete.")
    return replace(scan, checksums=checksums, folder_scans=found.scans)


def _series_names(series: str | Sequence[str], folders: Sequence[Path]) -> tuple[str, ...]:
    """A scan of several series goes by their names with commas between."""
    names: list[str] = []
    for name in map(str, [series] if isinstance(series, str | int) else series):
        names += [name] if any((folder / name).exists() for folder in folders) else name.split(",")
    return tuple(filter(None, map(str.strip, names)))


def _stamps(files: Sequence[Path]) -> list[tuple[int, int, int]]:
    """What changes when a file is rewritten or replaced."""
    statuses = [file.stat() for file in files if file.exists()]
    return [(status.st_mtime_ns, status.st_size, status.st_ino) for status in statuses]


def looks_like_scan(path: str | Path) -> bool:
    """Whether `load_scan` is worth trying, from names and headers alone."""
    if contour_file(path := absolute(path)):
        return False
    if path.is_dir():
        return holds_dicom(path) or any(map(looks_like_series, islice(files_under(path), GLANCE)))
    return is_dicom(path) or looks_like_series(path)


def _owner(table: Path) -> Path:
    """The image that an FSL file belongs to, whose affine its directions need."""
    images = [path for path in sorted(table.parent.glob("*")) if looks_like_series(path)]
    owners = [image for image in images if table in find_gradients(image, GradientFiles())]
    if len(owners) != 1:
        raise InputError(
            f"{table.name}: FSL directions are relative to their image, and {len(owners) or 'no'} images "
            "beside it go with it. Choose the image itself, or an MRtrix .b table."
        )
    return owners[0]


def load_scheme(path: str | Path) -> Scheme:
    """Another scan's protocol in scanner RAS, from its image, folder or gradient file.

    It need not give a tensor. Scanner-made volumes are left out; of several slices, the first is taken.
    STEAM DICOM gives its nominal b-values.
    """
    path = _scan_path(path)
    if path.is_file() and not has_suffix(path, NIFTI + NRRD + PARREC + MRTRIX):
        if has_suffix(path, (".b",)) or not any(kind in path.name.lower() for kind in ("bval", "bvec")):
            bvals, bvecs, *_ = read_mrtrix(path)
            return tidy(bvals[None], bvecs[None], np.ones((1, len(bvals)), bool)).scheme(0)
        path = _owner(path)
    with _opened(Source((path,), steam_rr=0)) as found:
        lowest = by_station(found.series)[0]
        return gather_tables(lowest, lay_out([one.image for one in lowest])).scheme(0)
