"""The labels in a mask's file and their names, on the file's own grid."""

import math
import os
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...core.errors import InputError
from ...core.notices import Notice, Rank
from ...core.scan import MAX_LABELS
from ..images.image import Image, check_memory
from ..images.nrrd import Segment, nrrd_segments
from ..images.volumes import FEW_LABELS, NEARLY_WHOLE, is_label_map, is_whole, marked_values
from ..names import NRRD, absolute, beside, has_suffix, inherited
from ..scans.series import open_image
from ..text.sheets import is_label_table, read_label_names

BYTES_PER_VOXEL = 40  # while the values are tested
TABLE_ENDINGS = (".tsv", ".csv", ".txt", ".nii.txt", ".label", ".ctab", "_LUT.txt")
FREESURFER_TABLE = "FreeSurferColorLUT.txt"


class LabelMap(NamedTuple):
    """int32 labels with 0 outside, the affine from their indices to scanner RAS, and the labels' names."""

    labels: np.ndarray
    affine: np.ndarray
    names: dict[int, str]
    notices: tuple[Notice, ...]


def _unscaled(values: np.ndarray, slope: float, intercept: float) -> np.ndarray:
    """Labels that were stored as integers with a scale factor. Other values come back as they are."""
    nearest = values.round()
    # A writer that spreads the labels over its integers' range moves each by up to half a step.
    allowed = NEARLY_WHOLE + (slope / 2 if slope < 0.5 else 0)
    if abs(values - nearest).max() <= allowed and nearest.min() >= 0:
        return nearest
    # An editor that copies the scan's header stores the labels themselves. Probabilities stay below 1.
    stored = ((values - intercept) / slope).round()
    return stored if slope >= 0.01 and values.max() > 1 + NEARLY_WHOLE else values


def _as_labels(image: Image, values: np.ndarray, is_known: bool = True) -> np.ndarray:
    values = np.where(np.isnan(values), 0, values.real)
    if image.scaling:
        values = _unscaled(values, *image.scaling)
    if not (is_whole if is_known else is_label_map)(values):
        raise InputError(
            f"{image.name} has {len(np.unique(values)):,} distinct values from {values.min():g} to "
            f"{values.max():g}, like probabilities, counts or intensities. Threshold it: labels are whole numbers, "
            "with 0 outside. If these are labels, put a table of their names beside the file."
        )
    return values.round().astype(np.int32)


def _painted_volume(image: Image, is_known: bool) -> np.ndarray:
    """A mask that was painted over a 4-D scan lies on one of its volumes, or is the same on several."""
    labels = np.zeros(image.shape[:3], np.int32)
    for values in image.volumes():
        painted = _as_labels(image, values, is_known)
        if not labels.any():
            labels = painted
        elif painted.any() and not np.array_equal(painted, labels):
            raise InputError(
                f"{image.name} holds {image.shape[3]} volumes with different labels, but a mask is one "
                "volume. Export it as one label map."
            )
    return labels


def _merged_segments(image: Image, segments: list[Segment]) -> tuple[np.ndarray, dict[int, str]]:
    """Each layer counts its labels from 1, so a segment whose label is taken gets a new one."""
    labels, names = np.zeros(image.shape[:3], np.int32), dict[int, str]()
    last = max(segment.label for segment in segments)
    for layer, values in enumerate(image.volumes()):
        painted = _as_labels(image, values)
        merged = painted.copy()
        for segment in (one for one in segments if one.layer == layer):
            label = segment.label
            if label in names:
                label = last = last + 1
                merged[painted == segment.label] = label
            names[label] = segment.name
        if (shared := (labels != 0) & (merged != 0)).any():
            first, second = (names.get(int(one[shared][0]), "") for one in (labels, merged))
            raise InputError(
                f"{image.name}: the segments {first!r} and {second!r} overlap, but a voxel can have only one "
                "label. Subtract one from the other in 3D Slicer, or save them in separate files."
            )
        labels += merged
    return labels, names


def _names_beside(path: Path, notices: list[Notice]) -> dict[int, str]:
    """Another sheet may have the mask's name too, so the table is known by its contents."""
    tables = [*(beside(path, ending) for ending in TABLE_ENDINGS), *inherited(path, "tsv")]
    if re.search("aseg|aparc|wmparc", path.name):
        tables += [
            Path(folder, FREESURFER_TABLE)
            for folder in (path.parent, os.environ.get("FREESURFER_HOME"))
            if folder
        ]
    try:
        for table in tables:
            if table and table.is_file() and is_label_table(table):
                return read_label_names(table)
    except InputError:
        text = "The table of names beside the mask could not be read, so the labels go by number."
        notices.append(Notice("label-names", Rank.NOTE, text))
    return {}


def read_label_map(path: str | Path, is_known: bool = False) -> LabelMap:
    """Read a mask or a 3D Slicer segmentation on its own grid.

    Parameters
    ----------
    path
        A NIfTI, NRRD or MGZ file.
    is_known
        Whether its whole numbers are labels, however much they look like intensities. A table of names says so too.

    Examples
    --------
    >>> read_label_map(dti.sample_folder("heart") / "mask.nii.gz").labels.dtype
    dtype('int32')
    """
    path, notices = absolute(path), list[Notice]()
    image = open_image(path)
    check_memory(image.name, BYTES_PER_VOXEL * math.prod(image.shape[:3]))
    if segments := nrrd_segments(path) if has_suffix(path, NRRD) else []:
        labels, names = _merged_segments(image, segments)
        how = "The layers of the segmentation were merged."
    else:
        names = _names_beside(path, notices)
        labels = _painted_volume(image, is_known or len(names) > FEW_LABELS)
        how = f"The mask has {image.shape[3]} volumes; the painted one was used."
    if image.shape[3] > 1:
        notices.append(Notice("mask-volumes", Rank.ROUTINE, how))
    if (count := len(marked_values(labels))) > MAX_LABELS:
        raise InputError(
            f"{image.name} has {count:,} labels, and the limit is {MAX_LABELS:,}. Merge some, or split the "
            "mask into several files."
        )
    return LabelMap(labels, image.affine, names, tuple(notices))
