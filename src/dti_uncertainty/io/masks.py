"""Masks and label maps, matched to a scan by position."""

import math
from itertools import product
from pathlib import Path

import numpy as np

from ..core.errors import InputError, MaskHeaderError
from ..core.scan import Scan, describe_shape
from .image import Image, check_memory
from .layout import SAME_PLACE
from .names import absolute
from .series import open_image

MAX_LABELS = 2000  # more than any atlas has; an image of intensities soon has more
BYTES_PER_VOXEL = 24  # while the values are tested


def _read_labels(image: Image) -> np.ndarray:
    if image.shape[3] > 1:
        raise InputError(
            f"{image.name} holds {image.shape[3]} volumes or overlapping layers, but a mask is one volume. "
            "Export it as one label map."
        )
    check_memory(image.name, BYTES_PER_VOXEL * math.prod(image.shape))
    (values,) = image.volumes()
    values = np.where(np.isnan(values), 0, values.real)
    distinct = np.unique(values)
    in_range = distinct[0] > -0.5 and distinct[-1] < 2**31
    # Stored with a scale factor, a label comes back only nearly whole.
    if not in_range or len(distinct) > MAX_LABELS or not np.allclose(distinct, distinct.round(), atol=1e-3):
        raise InputError(
            f"{image.name} has {len(distinct):,} distinct values from {distinct[0]:g} to {distinct[-1]:g}, "
            "like probabilities or intensities. Threshold it: labels are whole numbers, with 0 outside."
        )
    return values.round().astype(np.int32)


def _by_position(labels: np.ndarray, affine: np.ndarray, scan: Scan) -> np.ndarray | None:
    """The labels on the scan's grid, if the voxels coincide and one box holds the other."""
    corners = np.array([(*corner, 1) for corner in product(*((0, size - 1) for size in labels.shape))]).T
    exact = np.linalg.solve(scan.affine, affine)[:3]
    whole = exact.round().astype(int)
    steps = whole[:, :3] * (np.array(labels.shape) > 1)  # a lone slice's thickness does not matter
    one_to_one = np.array_equal(steps.T @ steps, np.diag(np.array(labels.shape) > 1))
    if not one_to_one or abs((exact - whole) @ corners).max() > SAME_PLACE:
        return None
    low, high, last = (whole @ corners).min(axis=1), (whole @ corners).max(axis=1), np.array(scan.shape) - 1
    if not (((low >= 0) & (high <= last)).all() or ((low <= 0) & (high >= last)).all()):
        return None
    drawn = np.argwhere(labels)
    moved = drawn @ steps.T + whole[:, 3]
    inside = ((moved >= 0) & (moved <= last)).all(axis=1)
    placed = np.zeros(scan.shape, np.int32)
    placed[tuple(moved[inside].T)] = labels[tuple(drawn[inside].T)]
    return placed


def _elsewhere(image: Image, scan: Scan) -> InputError:
    if image.shape[:3] == scan.shape:
        return MaskHeaderError(
            f"{image.name} has the scan's shape, but its affine puts it in another position. If its header "
            "is a stand-in, take it voxel for voxel with --mask-by-index; otherwise resample it."
        )
    return InputError(
        f"{image.name} is on another grid: its shape is {describe_shape(image.shape[:3])}, and the scan's is "
        f"{describe_shape(scan.shape)}. Resample it to the scan's grid, with nearest-neighbour interpolation."
    )


def load_mask(path: str | Path, scan: Scan, by_index: bool = False) -> tuple[np.ndarray, tuple[str, ...]]:
    """int32 labels on the scan's grid, with 0 outside, and notices.

    With `by_index`, the header of a mask that has the scan's shape is ignored.
    """
    image = open_image(absolute(path))
    labels, notices = _read_labels(image), []
    placed = _by_position(labels, image.affine, scan)
    if by_index and labels.shape == scan.shape and (placed is None or (placed != labels).any()):
        placed = labels
        notices.append(f"{image.name} was taken voxel for voxel; the position in its header was ignored.")
    elif placed is None:
        raise _elsewhere(image, scan)
    elif not np.array_equal(placed, labels):
        notices.append(
            f"{image.name} has another axis order or extent, and was matched to the scan by position."
        )
    if not placed.any():
        raise InputError(
            f"{image.name} is empty: it marks no voxel of the scan. Draw a region and save it again."
        )
    if outside := np.count_nonzero(labels) - np.count_nonzero(placed):
        notices.append(
            f"The scan does not reach {outside:,} of the voxels in {image.name}; they were left out."
        )
    return placed, tuple(notices)
