"""Masks and label maps, matched to a scan by position."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from nibabel.affines import apply_affine, voxel_sizes

from ...core.errors import InputError, MaskHeaderError, SeveralStructuresError
from ...core.notices import Notice, Rank, listed, ranked
from ...core.scan import Scan, describe_shape
from ..dicom.series import is_dicom
from ..images.volumes import marked_values
from ..names import absolute
from ..scans.layout import DRIFT
from .labels import LabelMap, read_label_map
from .resampling import corners, resample_labels, shares_outside, true_grids
from .structures import Structures, contour_file, is_from_elsewhere, read_structures

MUCH_OUTSIDE = 0.1  # of a label; with more outside the scan, its value may not stand for it
EVERY_STRUCTURE = "all"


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


def _losses(outside: Mapping[int, float], lost: Sequence[int], names: Mapping[int, str]) -> list[Notice]:
    def title(label: int) -> str:
        return names.get(label) or f"label {label}"

    notices = []
    if outside:
        parts = [
            f"{f'{share:.0%}' if share >= 0.01 else 'under 1%'} of {title(label)}"
            for label, share in sorted(outside.items(), key=lambda item: -item[1])
        ]
        rank = Rank.WARNING if max(outside.values()) > MUCH_OUTSIDE else Rank.NOTE
        notices.append(Notice("mask-outside", rank, f"The scan does not reach {listed(parts)}."))
    if lost:
        text = f"The mask lost {listed(map(title, lost))}: too small for the scan's voxels, or outside them."
        notices.append(Notice("labels-lost", Rank.WARNING, text))
    return notices


def place_labels(
    labels: np.ndarray,
    affine: np.ndarray,
    scan: Scan,
    names: Mapping[int, str] | None = None,
    as_shown: bool = False,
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
    as_shown
        Whether they were drawn over the scan's even grid, and not on an image with true positions.

    Examples
    --------
    >>> scan = dti.load_scan(dti.sample_folder("body") / "dwi.nii.gz")
    >>> labels, notices = place_labels(np.ones((4, 4, 1), int), scan.affine, scan)
    >>> labels.shape == scan.shape, int(labels.sum())
    (True, 16)
    """
    if labels.shape == scan.shape and np.array_equal(affine, scan.affine):
        return labels.astype(np.int32), ()
    coincide, placed = _voxels_coincide(labels.shape, affine, scan), np.zeros(scan.shape, np.int32)
    for slices, grid in true_grids(scan, as_shown or _fills_the_scan(labels.shape, affine, scan)):
        placed[:, :, slices] = resample_labels(labels, affine, scan.shape, grid)[:, :, slices]
    lost = np.setdiff1d(labels[labels != 0], placed).tolist()
    notices = _losses(shares_outside(labels, affine, scan.shape, scan.affine), lost, names or {})
    if not coincide:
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


def mask_of(name: str, drawn: LabelMap, scan: Scan, by_index: bool = False) -> Mask:
    if not drawn.labels.any():
        raise InputError(f"{name} is empty: it marks no voxel. Draw a region and save it again.")
    labels, notices = _on_scan(name, drawn, scan, by_index)
    return _checked(name, labels, drawn.names, (*drawn.notices, *notices))


def _checked(name: str, labels: np.ndarray, names: Mapping[int, str], notices: Sequence[Notice]) -> Mask:
    if not labels.any():
        raise InputError(
            f"{name} marks no voxel of the scan: its position is outside the scan, or its regions fill less "
            "than half of any voxel. Check that it was drawn on an image of the same examination."
        )
    used = {label: names[label] for label in marked_values(labels).tolist() if names.get(label)}
    return Mask(labels, used, ranked(notices))


def _chosen(name: str, names: Mapping[int, str], wanted: Sequence[str]) -> list[int]:
    """By name in any letter case. Names may have semicolons between them, as in a cohort sheet."""
    known = {title.casefold(): number for number, title in names.items()}
    words = [
        " ".join(part.split())
        for text in wanted
        for part in ([text] if text.casefold() in known else text.split(";"))
    ]
    if unknown := [word for word in words if word and word.casefold() not in (*known, EVERY_STRUCTURE)]:
        raise _ask(f"{name} has no structure named {unknown[0]!r}", names)
    chosen = {word.casefold() for word in words}
    is_every = not any(chosen) or EVERY_STRUCTURE in chosen - set(known)
    return [number for key, number in known.items() if is_every or key in chosen]


def _ask(cause: str, names: Mapping[int, str]) -> SeveralStructuresError:
    return SeveralStructuresError(
        f"{cause}. It holds: {'; '.join(names.values())}. Choose with --structure, which may be repeated, or in a cohort "
        "sheet's column structures.",
        list(names.values()),
    )


def mask_of_structures(name: str, found: Structures, scan: Scan, wanted: Sequence[str] = ()) -> Mask:
    """Where chosen structures overlap, the smaller is cut out of the larger. Without a choice, overlap is refused."""
    numbers = _chosen(name, {one.number: one.name for one in found.each}, wanted)
    chosen, grids = [one for one in found.each if one.number in numbers], true_grids(scan)
    names, places = {one.number: one.name for one in chosen}, {}
    for one in chosen:
        placed = [(slices, one.place(scan.shape, grid)) for slices, grid in grids]
        parts = [voxels[slices[voxels[:, 2]]] for slices, voxels in placed]
        places[one.number] = np.ravel_multi_index(tuple(np.concatenate(parts).T), scan.shape)
    labels, cuts = np.zeros(scan.shape, np.int32), []
    for number in sorted(places, key=lambda number: len(places[number])):
        taken = labels.flat[places[number]]
        if smaller := [names[other] for other in np.unique(taken).tolist() if other]:
            if not wanted:
                raise _ask(
                    f"{name} has structures that overlap, such as {smaller[0]} and {names[number]}", names
                )
            cuts.append(f"{names[number]} is measured without {listed(smaller)}")
        labels.flat[places[number][taken == 0]] = number
    outside = {one.number: share for one in chosen if (share := one.outside(scan.shape, scan.affine))}
    notices = _losses(outside, np.setdiff1d(list(names), labels).tolist(), names)
    if is_from_elsewhere(found, scan):
        text = (
            "The contours were drawn in another DICOM frame of reference, such as a planning CT's or another visit's, "
            "and no registration was applied. Check that they lie on the right anatomy."
        )
        notices.append(Notice("other-frame", Rank.WARNING, text))
    if cuts:
        notices.append(
            Notice("structures-overlap", Rank.NOTE, f"A voxel has only one label, so {listed(cuts, '; ')}.")
        )
    if found.is_fractional:
        text = "The segmentation is fractional; the voxels that are over half full were taken."
        notices.append(Notice("fractional", Rank.NOTE, text))
    text = "The contours were placed by position. Check that they fit, since diffusion images are distorted."
    return _checked(name, labels, names, [*notices, Notice("contours", Rank.ROUTINE, text)])


def read_mask(
    path: str | Path, scan: Scan, by_index: bool = False, structures: str | Sequence[str] = ()
) -> Mask:
    """Read a mask onto a scan's grid, with the names of its labels.

    Parameters
    ----------
    path
        A NIfTI, NRRD or MGZ label map, a 3D Slicer segmentation, or a DICOM structure set (RTSTRUCT) or
        segmentation (SEG). It may be on another grid.
    scan
        The scan that it belongs to.
    by_index
        Ignore the header of a mask that has the scan's shape.
    structures
        The names of the structures or labels to use. By default all are, unless they overlap.

    Returns
    -------
    Mask
        Its `labels`, `names` and `notices`. Any analysis takes it as its mask.

    Examples
    --------
    >>> folder = dti.sample_folder("heart")
    >>> scan = dti.load_scan(folder / "dwi.nii.gz")
    >>> dti.read_mask(folder / "mask.nii.gz", scan).labels.shape == scan.shape
    True
    """
    path, wanted = absolute(path), [structures] if isinstance(structures, str) else list(structures)
    if file := contour_file(path):
        return mask_of_structures(path.name, read_structures(file), scan, wanted)
    if is_dicom(path):
        raise InputError(
            f"{path.name} is DICOM, but no structure set (RTSTRUCT) or segmentation (SEG). Choose one of those."
        )
    drawn = read_label_map(path)
    if wanted:
        present = marked_values(drawn.labels).tolist()
        chosen = _chosen(
            path.name, {label: drawn.names.get(label) or str(label) for label in present}, wanted
        )
        drawn = drawn._replace(labels=drawn.labels * np.isin(drawn.labels, chosen))
    return mask_of(path.name, drawn, scan, by_index)


def load_mask(path: str | Path, scan: Scan, by_index: bool = False) -> tuple[np.ndarray, tuple[Notice, ...]]:
    """Read a mask onto a scan's grid, as int32 labels with 0 outside, and notices.

    Parameters
    ----------
    path
        Any file that `read_mask` reads. To keep its labels' names, give an analysis this path itself.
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
