"""The named structures of a DICOM structure set (RTSTRUCT) or segmentation (SEG)."""

import warnings
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from nibabel.affines import apply_affine

from ...core.errors import InputError
from ...core.scan import Scan
from ..dicom.headers import LPS_TO_RAS, groups_with, read_start
from ..dicom.series import dicom_files, is_dicom
from ..images.image import check_memory, refusing_damage
from ..names import files_under
from ..scans.layout import group_heights
from .outlines import enclosed
from .resampling import is_outside, resample_labels, shares_outside

if TYPE_CHECKING:
    from pydicom import Dataset

MODALITIES = ("RTSTRUCT", "SEG")
AFTER_MODALITY, AFTER_POSITION = 0x00090000, 0x00210000  # tags
MAX_BYTES = 500_000_000  # a whole body's hundred organs take a fifth of this
SAME_PLANE = 0.05  # mm; planning systems round their corners to 0.01 mm
Shape = tuple[int, ...]


class Structure(NamedTuple):
    """`place` gives the voxels (rows of i, j, k) of a grid that lie in it, and `outside` the share beyond that grid."""

    number: int
    name: str
    place: Callable[[Shape, np.ndarray], np.ndarray]
    outside: Callable[[Shape, np.ndarray], float]


class Structures(NamedTuple):
    """`spaces` are the frames of reference of the images that they were drawn on."""

    each: list[Structure]
    spaces: set[str]
    is_fractional: bool = False


def contour_file(path: Path) -> Path | None:
    """The file itself if it holds structures, or the only file of a folder, as archives keep them."""
    if path.is_dir():
        files = list(islice(filter(is_dicom, files_under(path)), 2))
        return contour_file(files[0]) if len(files) == 1 else None
    with warnings.catch_warnings(action="ignore"), suppress(Exception):
        if is_dicom(path) and read_start(path, before=AFTER_MODALITY).get("Modality") in MODALITIES:
            return path
    return None


def is_from_elsewhere(found: Structures, scan: Scan) -> bool:
    """Whether the scan is DICOM, and none of its folder's MR images is in a frame of reference of the structures."""
    seen = False
    for path in (path for folder in scan.files if folder.is_dir() for path in dicom_files(folder)):
        with warnings.catch_warnings(action="ignore"), suppress(Exception):
            image = read_start(path, before=AFTER_POSITION)
            if image.Modality == "MR" and image.FrameOfReferenceUID:
                if image.FrameOfReferenceUID in found.spaces:
                    return False
                seen = True
    return seen


def _steps(heights: np.ndarray) -> np.ndarray:
    steps = np.diff(np.sort(heights))
    return steps[steps > SAME_PLANE]


class _Contours(NamedTuple):
    """One structure's closed outlines in scanner RAS, which lie in parallel planes."""

    outlines: list[np.ndarray]
    normal: np.ndarray
    heights: np.ndarray
    areas: np.ndarray


def _contours(name: str, outlines: list[np.ndarray]) -> _Contours:
    areas = np.array(
        [np.cross(one - one[0], np.roll(one, -1, axis=0) - one[0]).sum(axis=0) / 2 for one in outlines]
    )
    centred = np.concatenate([one - one.mean(axis=0) for one in outlines])
    normal = np.linalg.eigh(centred.T @ centred).eigenvectors[:, 0]
    if abs(centred @ normal).max() > 10 * SAME_PLANE:
        raise InputError(
            f"The contours of {name!r} do not lie in parallel planes. Export them on one image's slices."
        )
    return _Contours(
        outlines, normal, np.array([one.mean(axis=0) @ normal for one in outlines]), abs(areas @ normal)
    )


def _spacing(own: _Contours, others: list[_Contours]) -> float | None:
    """Of the slices that a structure was drawn on, which the file does not state.

    It is the structure's least step, or else that of the set. A step that occurs only once may be a gap.
    """
    for drawn in ([own], [one for one in others if abs(one.normal @ own.normal) > 0.9999]):
        steps = np.concatenate([_steps(one.heights) for one in drawn])
        if len(usual := steps[steps < steps.min(initial=np.inf) + SAME_PLANE]) > 1:
            return float(usual.mean())
    return None


def _place_contours(drawn: _Contours, spacing: float | None, shape: Shape, affine: np.ndarray) -> np.ndarray:
    """Each plane stands for a slab that reaches halfway to the next slice."""
    voxel, steps = abs(drawn.normal @ affine[:3, :3]).max(), _steps(drawn.heights)
    # A lone plane must not slip between the scan's slices, and two that lie far apart are two lone ones.
    is_stack = len(steps) and (spacing or steps.min() < 2 * voxel - SAME_PLANE)
    thickness = (spacing or steps.min()) if is_stack else voxel
    planes = group_heights(drawn.heights, SAME_PLANE)
    # A scan's slice often lies midway between two planes, and rounding must not deal its voxels to both.
    heights = np.bincount(planes, drawn.heights) / np.bincount(planes) + SAME_PLANE / 2
    slabs = heights[:, None] + (-thickness / 2, thickness / 2)
    for n in np.flatnonzero(np.diff(heights) < 1.5 * thickness):
        slabs[n, 1] = slabs[n + 1, 0] = heights[n : n + 2].mean()
    outlines = [[drawn.outlines[n] for n in np.flatnonzero(planes == plane)] for plane in range(len(slabs))]
    return np.concatenate(
        [enclosed(own, drawn.normal, slab, shape, affine) for own, slab in zip(outlines, slabs, strict=True)]
    )


def _contours_outside(drawn: _Contours, shape: Shape, affine: np.ndarray) -> float:
    """Roughly: the share of each outline's corners, weighted by its area."""
    shares = [is_outside(apply_affine(np.linalg.inv(affine), one), shape).mean() for one in drawn.outlines]
    return float(np.average(shares, weights=drawn.areas + 1e-9))


def _read_structure_set(file: "Dataset") -> Structures:
    names = {int(roi.ROINumber): str(roi.get("ROIName") or "") for roi in file.StructureSetROISequence}
    drawn = {}
    for roi in file.get("ROIContourSequence", []):
        closed = [
            one for one in roi.get("ContourSequence") or [] if one.ContourGeometricType.startswith("CLOSED")
        ]
        # The raw text, as pydicom makes an object of each number. An outline that is stored twice is no hole.
        texts = dict.fromkeys(bytes(one.get_item("ContourData").value or b"").strip(b"\0 ") for one in closed)
        outlines = [np.array(text.split(b"\\"), float).reshape(-1, 3) * LPS_TO_RAS for text in texts if text]
        if outlines := [one for one in outlines if len(one) > 2]:
            number = int(roi.ReferencedROINumber)
            drawn[number] = _contours(names[number], outlines)
    each = [
        Structure(
            number,
            names[number],
            partial(_place_contours, own, _spacing(own, list(drawn.values()))),
            partial(_contours_outside, own),
        )
        for number, own in drawn.items()
    ]
    return Structures(
        each, {str(roi.get("ReferencedFrameOfReferenceUID")) for roi in file.StructureSetROISequence}
    )


def _segment_grid(file: "Dataset", frames: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """The affine of a segment's frames, and the slice of each. Slices without the segment may be left out."""
    measures = groups_with(file, frames[0], "PixelMeasuresSequence")[0]
    axes = np.reshape(
        groups_with(file, frames[0], "PlaneOrientationSequence")[0].ImageOrientationPatient, (2, 3)
    )
    normal = np.cross(*axes.astype(float))
    places = np.array(
        [groups_with(file, n, "PlanePositionSequence")[0].ImagePositionPatient for n in frames], float
    )
    heights = places @ normal - (places @ normal).min()
    stated = abs(float(measures.get("SpacingBetweenSlices") or measures.get("SliceThickness") or 1))
    least = _steps(heights).min(initial=np.inf)
    spacing = stated if np.allclose(heights / stated, (heights / stated).round(), atol=0.1) else least
    if not np.allclose(heights / spacing, (heights / spacing).round(), atol=0.25):
        raise InputError(
            "The segmentation's slices are unevenly spaced. Export it as a structure set, or as NIfTI."
        )
    affine = np.eye(4)
    between_rows, between_columns = map(float, measures.PixelSpacing)
    affine[:3] = np.transpose(
        [axes[0] * between_columns, axes[1] * between_rows, normal * spacing, places[heights.argmin()]]
    )
    return np.diag([*LPS_TO_RAS, 1]) @ affine, (heights / spacing).round().astype(int)


def _read_segmentation(file: "Dataset", name: str) -> Structures:
    count, kind = len(file.PerFrameFunctionalGroupsSequence), file.SegmentationType
    check_memory(name, 6 * count * file.Rows * file.Columns)
    pixels = file.pixel_array.reshape(count, file.Rows, file.Columns)
    frames = defaultdict(list)
    for n in range(count):
        if kind == "LABELMAP":
            present = np.unique(pixels[n]).tolist()
        else:
            present = [
                groups_with(file, n, "SegmentIdentificationSequence")[0].ReferencedSegmentNumber
            ] * bool(pixels[n].any())
        for number in present:
            frames[number].append(n)

    def structure(number: int, name: str) -> Structure:
        affine, slices = _segment_grid(file, frames[number])

        def volume() -> np.ndarray:
            own, inside = (
                pixels[frames[number]],
                np.zeros((slices.max() + 1, file.Rows, file.Columns), np.uint8),
            )
            inside[slices] = (
                own == number if kind == "LABELMAP" else own > file.get("MaximumFractionalValue", 1) / 2
            )
            return inside.T

        return Structure(
            number,
            name,
            lambda shape, onto: np.argwhere(resample_labels(volume(), affine, shape, onto)),
            lambda shape, onto: shares_outside(volume(), affine, shape, onto).get(1, 0.0),
        )

    background = file.get("PixelPaddingValue", 0)
    each = [
        structure(one.SegmentNumber, str(one.get("SegmentLabel") or ""))
        for one in file.SegmentSequence
        if frames[one.SegmentNumber] and one.SegmentNumber != background
    ]
    return Structures(each, {str(file.get("FrameOfReferenceUID"))}, kind == "FRACTIONAL")


def read_structures(path: Path) -> Structures:
    """Those that enclose something, with distinct names and with numbers above 0."""
    import pydicom

    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{path.name} is too large: the limit is {MAX_BYTES / 1e6:g} MB. Export fewer structures."
        )
    # pydicom's warnings quote tags, which may name the patient.
    with (
        warnings.catch_warnings(action="ignore"),
        refusing_damage(path.name, AttributeError, TypeError, RuntimeError),
    ):
        file = pydicom.dcmread(path, force=True)
        found = (
            _read_structure_set(file) if file.Modality == "RTSTRUCT" else _read_segmentation(file, path.name)
        )
    if not found.each:
        raise InputError(
            f"{path.name} holds no closed contour and no segment. Export it again with its structures."
        )
    each, spare = list[Structure](), max(one.number for one in found.each) + 1
    for one in found.each:
        number, name = one.number if one.number > 0 else spare - one.number, " ".join(one.name.split())
        is_taken = name.casefold() in (other.name.casefold() for other in each)
        each.append(
            one._replace(
                number=number, name=f"{name} ({number})" if is_taken else name or f"structure {number}"
            )
        )
    return found._replace(each=each)
