"""Plain 3-D images, such as an anatomical image or a label map."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...core.errors import InputError
from ..names import absolute
from ..scans.series import open_image
from .image import check_memory

FEW_LABELS = 100  # up to this many values are labels, however they are scattered
LEAST_COHESION = 0.8  # regions give nearly 1, and a noisy 8-bit image under 0.5
NEARLY_WHOLE = 1e-3


class Volume(NamedTuple):
    """(X, Y, Z) values in the file's axis order, and the affine from their indices to scanner RAS, in mm."""

    values: np.ndarray
    affine: np.ndarray


def read_volume(path: str | Path) -> Volume:
    """Read a 3-D NIfTI or NRRD image on its own grid.

    Parameters
    ----------
    path
        The image. Complex values give their magnitude.

    Examples
    --------
    >>> values, affine = read_volume(dti.sample_folder("heart") / "mask.nii.gz")
    >>> values.ndim, is_label_map(values)
    (3, True)
    """
    image = open_image(absolute(path))
    if image.shape[3] > 1:
        raise InputError(f"{image.name} holds {image.shape[3]} volumes. Choose a 3-D image.")
    check_memory(image.name, 8 * math.prod(image.shape))
    (values,) = image.volumes()
    return Volume(abs(values) if np.iscomplexobj(values) else values, image.affine)


def _cohesion(labels: np.ndarray, repeated: np.ndarray) -> float:
    """Of the voxels with one of the repeated values, the share that touch a voxel of the same value."""
    touches = np.zeros(labels.shape, bool)
    for axis in range(labels.ndim):
        along, touches_along = np.moveaxis(labels, axis, 0), np.moveaxis(touches, axis, 0)
        same = along[1:] == along[:-1]
        touches_along[1:] |= same
        touches_along[:-1] |= same
    return float(touches[np.isin(labels, repeated)].mean()) if len(repeated) else 1.0


def is_label_map(values: np.ndarray) -> bool:
    """Whether an image holds labels rather than intensities.

    Labels are whole numbers, with 0 or NaN outside. Intensities can be whole too, but there are many of
    them, and each is scattered over the image.

    Parameters
    ----------
    values
        The image's voxels.

    Examples
    --------
    >>> is_label_map(np.array([[0, 2], [2, 7]])), is_label_map(np.array([[0, 0.2], [0.2, 0.7]]))
    (True, False)
    """
    distinct, counts = np.unique(values[(values != 0) & ~np.isnan(values)], return_counts=True)
    distinct = distinct.astype(float)
    in_range = (distinct > -NEARLY_WHOLE) & (distinct < 2**31)
    if not in_range.all() or (abs(distinct - distinct.round()) > NEARLY_WHOLE).any():
        return False
    return len(distinct) <= FEW_LABELS or _cohesion(values, distinct[counts > 1]) >= LEAST_COHESION
