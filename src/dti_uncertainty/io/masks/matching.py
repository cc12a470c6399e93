"""Masks and label maps, matched to a scan by position."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from nibabel.affines import apply_affine, voxel_sizes

from ...core.errors import InputError, MaskHeaderError
from ...core.notices import Notice, Rank, listed, ranked
from ...core.scan import Scan, describe_shape
from ..scans.layout import DRIFT
from .labels import LabelMap, read_label_map
from .resampling import corners, resample_labels, shares_outside

MUCH_OUTSIDE = 0.1  # of a label; with more outside the scan, its value may not stand for it


class Mask(NamedTuple):
    """int32 labels on a scan's grid with 0 outside, the names of those that have one, and notices."""

    labels: np.ndarray
    names: dict[int, str]
    notices: tuple[Notice, ...]


def _voxels_coincide(shape: tuple[int, ...], affine: np.ndarray, scan: Scan) -> bool:
    """Whether a grid is the scan's, but for its axis order, direction and extent."""
    exact, extended = np.linalg.solve(scan.affine, affine), np.greater(shape, 1)
    whole = exact.round()
    steps = whole[:3, :3] * extended  # a lone slice's thickness does not matter
    error = apply_affine(exact, corners(shape)) - apply_affine(whole, corners(shape))
    return np.array_equal(steps.T @ steps, np.diag(extended)) and abs(error).max() <= DRIFT


def _fills_the_scan(shape: tuple[int, ...], affine: np.ndarray, scan: Scan) -> bool:
    box = apply_affine(np.linalg.solve(scan.affine, affine), corners(shape)).round()
    return not box.min(axis=0).any() and np.array_equal(box.max(axis=0) + 1, scan.shape)


def _is_stand_in(affine: np.ndarray) -> bool:
    """What a program writes when it has lost the position: no rotation and no offset."""
    return np.allclose(abs(affine), np.diag([*voxel_sizes(affine), 1]))


def _losses(
    labels: np.ndarray, affine: np.ndarray, placed: np.ndarray, scan: Scan, names: Mapping[int, str]
) -> list[Notice]:
    def title(label: int) -> str:
        return names.get(label) or f"label {label}"

    notices = []
    if outside := shares_outside(labels, affine, scan.shape, scan.affine):
        parts = [
            f"{f'{share:.0%}' if share >= 0.01 else 'under 1%'} of {title(label)}"
            for label, share in sorted(outside.items(), key=lambda item: -item[1])
        ]
        rank = Rank.WARNING if max(outside.values()) > MUCH_OUTSIDE else Rank.NOTE
        notices.append(Notice("mask-outside", rank, f"The scan does not reach {listed(parts)}."))
    if lost := np.setdiff1d(labels[labels != 0], placed).tolist():
        text = f"The mask lost {listed(map(title, lost))}: too small for the scan's voxels, or outside them."
        notices.append(Notice("labels-lost", Rank.WARNING, text))
    return notices


def place_labels(
    labels: np.ndarray, affine: np.ndarray, scan: Scan, names: Mapping[int, str] | None = None
) -> tuple[np.ndarray, tuple[Notice, ...]]:
    """Labels from any grid on a scan's grid, by position, with notices of what changed or was lost.

    Parameters
    ----------
    labels
        (X, Y, Z) whole numbers, with 0 outside.
    affine
        From the labels' indices to scanner RAS, in mm.
    scan
        The scan whose grid they go to.
    names
        The labels' names, for the notices.

    Examples
    --------
    >>> scan = dti.load_scan(dti.sample_folder("body") / "dwi.nii.gz")
    >>> labels, notices = place_labels(np.ones((4, 4, 1), int), scan.affine, scan)
    >>> labels.shape == scan.shape, int(labels.sum())
    (True, 16)
    """
    if labels.shape == scan.shape and np.array_equal(affine, scan.affine):
        return labels.astype(np.int32), ()
    placed = resample_labels(labels, affine, scan.shape, scan.affine)
    notices = _losses(labels, affine, placed, scan, names or {})
    if not _voxels_coincide(labels.shape, affine, scan):
        text = (
            "The mask was drawn on another grid, and was resampled by position. Check that it fits: the "
            "subject may have moved, and diffusion images are distorted."
        )
        notices.append(Notice("mask-resampled", Rank.NOTE, text))
    elif not np.array_equal(placed, labels):
        text = "The mask has another axis order or extent, and was matched to the scan by position."
        notices.append(Notice("mask-reordered", Rank.ROUTINE, text))
    return placed, ranked(notices)


def _on_scan(name: str, drawn: LabelMap, scan: Scan, by_index: bool) -> tuple[np.ndarray, tuple[Notice, ...]]:
    labels, affine, shape = drawn.labels, drawn.affine, drawn.labels.shape
    coincide = _voxels_coincide(shape, affine, scan)
    if shape == scan.shape:
        fits = coincide and _fills_the_scan(shape, affine, scan)
        by_position = place_labels(labels, affine, scan, drawn.names) if fits else None
        if by_position and (not by_index or np.array_equal(by_position[0], labels)):
            return by_position
        if not by_index:
            raise MaskHeaderError(
                f"{name} has the scan's shape, but its affine puts it in another position. If its header "
                "is a stand-in, take it voxel for voxel with --mask-by-index; otherwise resample it."
            )
        text = "The mask was taken voxel for voxel; the position in its header was ignored."
        return labels, (Notice("mask-by-index", Rank.NOTE, text),)
    if not coincide and (by_index or (_is_stand_in(affine) and not _is_stand_in(scan.affine))):
        way_out = (
            "Leave out --mask-by-index"
            if by_index
            else "Its header gives no position. Save it with its image's header"
        )
        raise InputError(
            f"{name} is on another grid: its shape is {describe_shape(shape)}, and the scan's is "
            f"{describe_shape(scan.shape)}. {way_out}, so that it can be resampled by position."
        )
    return place_labels(labels, affine, scan, drawn.names)


def read_mask(path: str | Path, scan: Scan, by_index: bool = False) -> Mask:
    """Read a mask onto a scan's grid, with the names of its labels.

    Parameters
    ----------
    path
        A NIfTI or NRRD label map, or a 3D Slicer segmentation. It may be on another grid.
    scan
        The scan that it belongs to.
    by_index
        Ignore the header of a mask that has the scan's shape.

    Examples
    --------
    >>> folder = dti.sample_folder("heart")
    >>> scan = dti.load_scan(folder / "dwi.nii.gz")
    >>> read_mask(folder / "mask.nii.gz", scan).labels.shape == scan.shape
    True
    """
    name, drawn = Path(path).name, read_label_map(path)
    if not drawn.labels.any():
        raise InputError(f"{name} is empty: it marks no voxel. Draw a region and save it again.")
    labels, notices = _on_scan(name, drawn, scan, by_index)
    if not labels.any():
        raise InputError(
            f"{name} marks no voxel of the scan: its position is outside the scan, or its regions fill less "
            "than half of any voxel. Check that it was drawn on an image of the same examination."
        )
    names = {
        label: drawn.names[label] for label in np.unique(labels).tolist() if label and drawn.names.get(label)
    }
    return Mask(labels, names, ranked((*drawn.notices, *notices)))


def load_mask(path: str | Path, scan: Scan, by_index: bool = False) -> tuple[np.ndarray, tuple[Notice, ...]]:
    """Read a mask onto a scan's grid, as int32 labels with 0 outside, and notices.

    Parameters
    ----------
    path
        A NIfTI or NRRD label map, on any grid. To keep its labels' names, give an analysis this path itself.
    scan
        The scan that it marks.
    by_index
        Whether to ignore the header of a mask that has the scan's shape.

    Examples
    --------
    >>> folder = dti.sample_folder("heart")
    >>> labels, notices = dti.load_mask(folder / "mask.nii.gz", dti.load_scan(folder / "dwi.nii.gz"))
    """
    labels, _, notices = read_mask(path, scan, by_index)
    return labels, notices
