"""Write maps, scans and schemes."""

from pathlib import Path

import nibabel as nib
import numpy as np
from isal import igzip

from ...core.errors import InputError
from ...core.scan import Scan
from ...core.scheme import Scheme
from ..scans.exchange import corrections_file
from ..scans.gradients import fsl_frame, unit_vectors
from ..scans.series import open_image

FULL_PRECISION = "%.17g"


def _stored_type(array: np.ndarray) -> type:
    if array.dtype.kind == "f":
        return np.float32
    least, greatest = int(array.min()), int(array.max())
    fitting = (
        t for t in (np.uint8, np.int16, np.int32) if np.iinfo(t).min <= least <= greatest <= np.iinfo(t).max
    )
    return next(fitting, np.int64)


def _save(path: Path, array: np.ndarray, affine: np.ndarray) -> None:
    image = nib.Nifti1Image(array, affine, dtype=array.dtype)
    image.set_qform(affine, "scanner")
    image.set_sform(affine, "scanner")
    image.header.set_xyzt_units("mm")
    if path.suffix.lower() != ".gz":
        image.to_filename(path)
        return
    image.header.set_slope_inter(1, 0)
    # The gzip header gets no name and no time. Even so, ISA-L now and then packs equal maps into other bytes.
    with path.open("wb") as file, igzip.IGzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as zipped:
        image.header.write_to(zipped)
        # In one piece. nibabel writes slice by slice, and would wait after each for the thread that draws figures.
        zipped.write(array.astype(image.get_data_dtype(), copy=False).ravel(order="F"))


def write_map(path: str | Path, array: np.ndarray, affine: np.ndarray) -> None:
    """3-D or 4-D NIfTI with a fresh header: float32 with its NaN, or the smallest integer type."""
    _save(Path(path), array.astype(_stored_type(array), copy=False), affine)


def read_map(path: str | Path) -> np.ndarray:
    """The array that `write_map` was given, in its stored type."""
    volumes = list(open_image(Path(path)).volumes())
    return np.stack(volumes, axis=-1) if len(volumes) > 1 else volumes[0].copy()


def write_scan(folder: str | Path, scan: Scan, stem: str = "dwi", int16: bool = False) -> Path:
    """Write NIfTI with FSL's files, and return the image's path.

    The table is slice 0's. Where b differs by slice, the cardiac exchange format's CSV holds the rest.
    With `int16`, the samples are rounded to whole numbers, as a scanner stores them.
    """
    folder = Path(folder)
    if not np.allclose(scan.bvecs, scan.bvecs[0]):
        raise InputError(f"{scan.name}: the directions differ by slice, which FSL's files cannot hold.")
    if int16 and not abs(scan.data).max() <= np.iinfo(np.int16).max:
        raise InputError(f"{scan.name} has samples that int16 cannot hold. Write it as floats.")
    folder.mkdir(parents=True, exist_ok=True)
    path, sheet = folder / f"{stem}.nii.gz", folder / f"{stem}.csv"
    data = scan.data.round().astype(np.int16) if int16 else scan.data
    _save(path, data, scan.affine)
    directions = unit_vectors(np.linalg.solve(fsl_frame(scan.affine), scan.bvecs[0].T).T)
    np.savetxt(folder / f"{stem}.bval", scan.bvals[:1], FULL_PRECISION)
    np.savetxt(folder / f"{stem}.bvec", directions.T + 0.0, FULL_PRECISION)  # adding 0 turns -0 into 0
    if (scan.bvals != scan.bvals[0]).any() or corrections_file(path):  # an older one must not survive
        rows = [(b, k, frame) for (k, frame), b in np.ndenumerate(scan.bvals)]
        np.savetxt(
            sheet, rows, FULL_PRECISION, ",", header="b_value,slice_dim_idx,frame_dim_idx", comments=""
        )
    return path


def write_scheme(path: str | Path, scheme: Scheme) -> None:
    """MRtrix's table: a row of x y z b for each volume, in scanner RAS."""
    np.savetxt(path, np.column_stack([scheme.bvecs, scheme.bvals]), FULL_PRECISION)
