"""Scans that are already in memory."""

from typing import TYPE_CHECKING, Literal

import numpy as np
from nibabel.affines import voxel_sizes

from ...core.errors import InputError
from ...core.scan import Scan
from ..images.image import Image
from .assembly import assemble
from .gradients import from_fsl, normalised
from .series import Series

if TYPE_CHECKING:
    from dipy.core.gradients import GradientTable


def scan_from_arrays(
    data: np.ndarray, affine: np.ndarray, gradients: "GradientTable", frame: Literal["fsl", "ras"] = "fsl"
) -> Scan:
    """Copy (X, Y, Z, N) images into a scan, by the rules that files go through.

    Parameters
    ----------
    data
        The magnitude images.
    affine
        From voxel indices to scanner RAS, in mm.
    gradients
        A dipy gradient table.
    frame
        "fsl" for directions as a .bvec file has them, and "ras" for directions in scanner RAS.

    Returns
    -------
    Scan

    Examples
    --------
    >>> scan = dti.load_scan(dti.sample_folder("body") / "dwi.nii.gz")
    >>> dti.scan_from_arrays(scan.data[:, :, :2], scan.affine, scan.gradient_table(), frame="ras").shape[2]
    2
    """
    data, affine = np.asarray(data), np.array(affine, float)
    if data.ndim != 4 or affine.shape != (4, 4):
        raise InputError(
            f"The data has shape {data.shape} and the affine {affine.shape}. Give (X, Y, Z, N) and (4, 4)."
        )
    if frame not in ("fsl", "ras"):
        raise InputError(f'The frame {frame!r} is unknown. Give "fsl" or "ras".')
    image = Image("The array", data.shape, affine, voxel_sizes(affine), lambda: iter(np.moveaxis(data, 3, 0)))
    table = normalised(
        "The gradient table", np.array(gradients.bvals, float), np.array(gradients.bvecs, float)
    )
    return assemble([Series(image, from_fsl(table, affine) if frame == "fsl" else table)])
