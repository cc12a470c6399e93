"""Plain 3-D images, such as an anatomical image or a label map."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...core.errors import InputError
from ..names import absolute
from ..scans.series import open_image
from .image import check_memory

FEW_LABELS = 20  # up to this many values are labels however they lie, as a brain's 17 networks are
MOST_PIECES = 2.5  # of a label; one may have a left and a right part
NESTED = 0.8  # of the values; among labels, hardly one lies within the one before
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


def _are_levels(ranks: np.ndarray) -> bool:
    """Whether values, numbered from 1, are the levels of an intensity: scattered in pieces, or nested like shells."""
    from scipy.ndimage import find_objects
    from skimage.measure import label

    pieces = label(ranks, connectivity=1)[ranks > 0]
    sizes, owners = np.bincount(pieces).astype(float), np.zeros(pieces.max() + 1, int)
    owners[pieces] = ranks[ranks > 0]
    voxels, squares = (np.bincount(owners, weights)[1:] for weights in (sizes, sizes**2))
    # voxels² ÷ squares counts a value's pieces, and overlooks stray specks beside a large one.
    is_scattered = (voxels**2 > MOST_PIECES * squares) | ((voxels > 1) & (voxels == squares))
    boxes = np.array([[(-side.start, side.stop) for side in box] for box in find_objects(ranks)])
    is_nested = (np.diff(boxes, axis=0) <= 0).all(axis=(1, 2))
    return bool(is_scattered[voxels > 1].sum() > (voxels > 1).sum() / 2 or is_nested.mean() > NESTED)


def marked_values(values: np.ndarray) -> np.ndarray:
    """The distinct ones besides 0 and NaN, from the least."""
    flat = values.ravel(order="K")  # a search across the order in memory is several times slower
    distinct = np.unique(flat[flat != 0])
    return distinct[~np.isnan(distinct)]


def is_whole(values: np.ndarray) -> bool:
    """Whether the values could be labels: whole numbers, with 0 or NaN outside."""
    distinct = marked_values(values).astype(float)
    in_range = (distinct > -NEARLY_WHOLE) & (distinct < 2**31)
    return bool(in_range.all() and (abs(distinct - distinct.round()) <= NEARLY_WHOLE).all())


def is_label_map(values: np.ndarray) -> bool:
    """Whether an image holds labels rather than intensities.

    Labels are whole numbers, with 0 or NaN outside. Intensities, counts and per cent can be whole too. But
    there are many of them, and each is scattered in pieces or lies round the next like a shell.

    Parameters
    ----------
    values
        The image's voxels.

    Examples
    --------
    >>> is_label_map(np.array([[0, 2], [2, 7]])), is_label_map(np.array([[0, 0.2], [0.2, 0.7]]))
    (True, False)
    """
    if not is_whole(values):
        return False
    distinct = marked_values(marked_values(values).round())
    if len(distinct) <= FEW_LABELS:
        return True
    return not _are_levels(np.searchsorted(distinct, np.nan_to_num(values).round(), side="right"))
