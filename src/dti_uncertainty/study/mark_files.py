"""Marks as files, in the formats that the commands read."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..core.scheme import Scheme
from ..io.images.maps import read_map, write_map, write_scheme
from ..io.text.sheets import (
    read_frame_decisions,
    read_label_names,
    read_points,
    write_label_names,
    write_points,
)
from .marks import Marks


def write_marks(folder: Path, marks: Marks, affine: np.ndarray) -> None:
    folder.mkdir(exist_ok=True)
    if marks.labels is not None:
        write_map(folder / "mask.nii.gz", marks.labels, affine)
    if marks.label_names:
        write_label_names(folder / "label_names.csv", marks.label_names)
    click = (marks.at,) if marks.at else ()
    groups = {"points": marks.points, "landmarks": marks.landmarks, "contours": marks.contours, "at": click}
    for name, points in groups.items():
        if points:
            write_points(folder / f"{name}.csv", points)
    if marks.decisions:
        rows = [f"{k},{frame},{rejected}\n" for (k, frame), rejected in sorted(marks.decisions.items())]
        (folder / "frames.csv").write_text("".join(["slice,frame,rejected\n", *rows]), newline="")
    for role, scheme in marks.protocols.items():
        write_scheme(folder / f"{role}.b", scheme)


def read_marks(files: Sequence[Path]) -> Marks:
    """Undo `write_marks`."""
    marks, protocols = Marks(), {}
    for file in files:
        match file.name:
            case "mask.nii.gz":
                marks = replace(marks, labels=np.asfortranarray(read_map(file), np.int32))
            case "label_names.csv":
                marks = replace(marks, label_names=read_label_names(file))
            case "points.csv":
                marks = replace(marks, points=read_points(file))
            case "landmarks.csv":
                marks = replace(marks, landmarks=read_points(file))
            case "contours.csv":
                marks = replace(marks, contours=read_points(file))
            case "at.csv":
                marks = replace(marks, at=read_points(file)[0])
            case "frames.csv":
                marks = replace(marks, decisions=read_frame_decisions(file))
            case _ if file.suffix == ".b":
                table = np.loadtxt(file, ndmin=2)
                protocols[file.stem] = Scheme(table[:, 3], table[:, :3])
    return replace(marks, protocols=protocols)
