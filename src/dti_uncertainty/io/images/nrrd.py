"""NRRD images, and the diffusion keys that 3D Slicer and dcm2niix put in their headers."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from nibabel.affines import from_matvec, voxel_sizes

from ...core.errors import InputError
from ...core.notices import Notice, Rank
from ...core.scan import describe_shape, unit_axes
from ..names import NIFTI, has_suffix
from ..scans.gradients import Gradients, unit_vectors
from .image import Image, check_memory, refusing_damage
from .nifti import open_nifti

Header = dict[str, Any]
SIGNS_TO_RAS = {"ras": (1, 1, 1), "las": (-1, 1, 1), "lps": (-1, -1, 1)}
READ_COPIES = 2  # pynrrd holds this many copies of compressed voxels while it reads


class Segment(NamedTuple):
    """One region of a 3D Slicer segmentation: its value in one layer of the image."""

    layer: int
    label: int
    name: str


def _read_header(path: Path) -> Header:
    import nrrd

    with refusing_damage(path.name, nrrd.NRRDError, StopIteration), path.open("rb") as file:
        # Given bytes, pynrrd drops every letter that is not ASCII from a segment's name.
        return nrrd.read_header(line.decode(errors="replace") for line in file)


def _to_ras(name: str, header: Header) -> np.ndarray:
    space = header.get("space", "").lower().removesuffix("-time")
    initials = "".join(word[:1] for word in space.split("-")) if "-" in space else space[:3]
    if initials not in SIGNS_TO_RAS or "space directions" not in header:
        raise InputError(
            f"{name} does not say how it lies in the patient. "
            "Export it with space directions, in an RAS, LAS or LPS space."
        )
    return np.diag(SIGNS_TO_RAS[initials])


def _geometry(name: str, header: Header) -> tuple[np.ndarray, list[int]]:
    """The affine, and the order of axes that puts space first."""
    to_ras, directions = _to_ras(name, header), np.asarray(header["space directions"], float)
    spatial = np.isfinite(directions).all(axis=1)
    if spatial.sum() != 3 or len(spatial) > 4:
        raise InputError(
            f"{name} has {len(spatial)} dimensions. Save it with three of space and one of volumes."
        )
    affine = from_matvec(to_ras @ directions[spatial].T, to_ras @ header.get("space origin", np.zeros(3)))
    return affine, np.argsort(~spatial, kind="stable").tolist()


def _read_voxels(path: Path, header: Header, data_file: Path) -> np.ndarray:
    import nrrd

    sizes = tuple(map(int, header["sizes"]))
    check_memory(path.name, READ_COPIES * 4 * math.prod(sizes))
    if not has_suffix(data_file, NIFTI):
        with refusing_damage(path.name, nrrd.NRRDError):
            return nrrd.read(str(path))[0]
    # pynrrd skips bytes before it unzips as well as after, and knows nothing of NIfTI's scaling.
    inner = open_nifti(data_file, data_file.name)
    if inner.shape != (*sizes, 1)[:4]:
        raise InputError(
            f"{path.name} describes {describe_shape(sizes)} voxels, but {data_file.name} holds "
            f"{describe_shape(inner.shape)}. Write the header again."
        )
    return np.stack(list(inner.volumes()), axis=-1).reshape(sizes)


def open_nrrd(path: Path, name: str) -> Image:
    header = _read_header(path)
    with refusing_damage(path.name):
        affine, order = _geometry(path.name, header)
        shape = (*(int(header["sizes"][axis]) for axis in order), 1)[:4]
    data_file = path.parent / (header.get("data file") or header.get("datafile") or path.name)

    def volumes() -> Iterator[np.ndarray]:
        if not data_file.is_file():
            raise InputError(
                f"{path.name}: its data file {data_file.name} is missing. Copy the two together."
            )
        with refusing_damage(path.name):
            voxels = _read_voxels(path, header, data_file).transpose(order).reshape(shape)
        yield from np.moveaxis(voxels, 3, 0)

    description = "\n".join(value for value in header.values() if isinstance(value, str))
    return Image(name, shape, affine, voxel_sizes(affine), volumes, (), (path, data_file), description)


def nrrd_segments(path: Path) -> list[Segment]:
    """The segments that 3D Slicer lists in the header. Before version 4.11 each had a layer of its own."""
    header = _read_header(path)
    numbers = [int(match[1]) for key in header if (match := re.fullmatch(r"Segment(\d+)_Name", key))]
    with refusing_damage(path.name):
        return [
            Segment(
                int(header.get(f"Segment{number}_Layer", number)),
                int(header.get(f"Segment{number}_LabelValue", 1)),
                header[f"Segment{number}_Name"],
            )
            for number in sorted(numbers)
        ]


def _vector(kind: str, text: str) -> np.ndarray:
    if text == "isotropic":
        return np.full(3, np.nan)
    numbers = np.array(text.split(), float)
    if not np.isfinite(numbers).all():
        raise ValueError(f"DWMRI_{kind} is {text}")
    if kind == "gradient":
        return numbers.reshape(3)
    matrix = numbers.reshape(6)[[[0, 1, 2], [1, 3, 4], [2, 4, 5]]]
    return np.linalg.eigh(matrix)[1][:, -1] * np.sqrt(abs(matrix.trace()))


def _vectors(name: str, header: Header, count: int) -> np.ndarray:
    """One for each volume, NaN for a trace image."""
    vectors: dict[int, np.ndarray] = {}
    for key, text in header.items():
        if match := re.fullmatch(r"DWMRI_(gradient|B-matrix)_(\d+)", key):
            first, repeats = int(match[2]), min(int(header.get(f"DWMRI_NEX_{match[2]}", 1)), count)
            vectors |= dict.fromkeys(range(first, first + repeats), _vector(match[1], text))
    if odd := vectors.keys() ^ set(range(count)):
        cause = "has no volume" if min(odd) in vectors else "is missing"
        raise InputError(
            f"{name} has {len(vectors)} gradients for {count} volumes: DWMRI_gradient_{min(odd):04} {cause}. "
            "Export it again."
        )
    return np.array([vectors[n] for n in range(count)])


def _frame_to_ras(image: Image, header: Header, notices: list[Notice]) -> np.ndarray:
    to_ras = _to_ras(image.name, header)
    if "measurement frame" not in header:
        text = "The header has no measurement frame; the identity was assumed."
        notices.append(Notice("no-measurement-frame", Rank.NOTE, text))
        return to_ras
    frame = to_ras @ np.transpose(header["measurement frame"])  # pynrrd gives its vectors as rows
    if np.allclose(frame.T @ frame, np.eye(3), atol=0.01):
        return frame
    if np.allclose(frame, image.affine[:3, :3] / image.voxel_size[:, None], atol=1e-3):
        text = "The measurement frame, skewed by dcm2niix, was replaced by the unit space directions."
        notices.append(Notice("skewed-frame", Rank.ROUTINE, text))
        return unit_axes(image.affine)
    raise InputError(
        f"{image.name}: the measurement frame is not orthonormal. Convert the scan to NIfTI instead."
    )


def nrrd_gradients(image: Image) -> Gradients | None:
    """The header's own table, in which the longest vector stands for the nominal b."""
    header = _read_header(image.files[0])
    if "DWMRI_b-value" not in header:
        return None
    notices: list[Notice] = []
    with refusing_damage(image.name):
        nominal, vectors = float(header["DWMRI_b-value"]), _vectors(image.name, header, image.shape[3])
        if not 0 <= nominal < np.inf:
            raise ValueError(f"DWMRI_b-value is {nominal}")
        frame = _frame_to_ras(image, header, notices)
    traces, vectors = np.isnan(vectors[:, 0]), np.nan_to_num(vectors)
    lengths = np.linalg.norm(vectors, axis=1)
    longest = lengths.max() or 1.0
    if abs(longest - 1) > 0.01:
        text = f"The longest gradient vector, {longest:.3g}, was taken to stand for b = {nominal:g}."
        notices.append(Notice("longest-vector", Rank.NOTE, text))
    bvals = nominal * np.where(traces, 1, lengths / longest) ** 2
    return Gradients(bvals, unit_vectors(vectors @ frame.T), tuple(notices))
