"""Philips' PAR/REC pairs, through nibabel."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from nibabel.affines import voxel_sizes

from ...core.errors import InputError
from ..names import beside
from ..scans.gradients import Gradients, normalised
from .image import Image, refusing_damage

if TYPE_CHECKING:
    from nibabel.parrec import PARRECHeader

MAGNITUDE = 0  # of image_type_mr; the others are phase, real, imaginary and the scanner's maps
PSL_TO_RAS = np.array([[0, 0, -1], [-1, 0, 0], [0, 1, 0]])


def _read_header(par: Path) -> "PARRECHeader":
    from nibabel.parrec import PARRECError, PARRECHeader

    # Latin-1 takes any bytes, and only the numbers matter.
    with (
        refusing_damage(par.name, PARRECError),
        warnings.catch_warnings(action="ignore"),
        par.open(encoding="latin-1") as file,
    ):
        return PARRECHeader.from_fileobj(file, strict_sort=True)


def _slice_rows(name: str, header: "PARRECHeader") -> np.ndarray:
    """The header's row for each magnitude image, as (Z, N)."""
    rows = header.get_sorted_slice_indices().reshape(header.get_data_shape()[2], -1, order="F")
    rows = rows[:, header.image_defs["image_type_mr"][rows[0]] == MAGNITUDE]
    if not rows.size:
        raise InputError(f"{name} holds no magnitude images. Export those.")
    for field, things in (("echo number", "echoes"), ("cardiac phase number", "cardiac phases")):
        if np.ptp(header.image_defs[field][rows]):
            raise InputError(f"{name} holds several {things}. Split it with dcm2niix, and choose one image.")
    return rows


def open_parrec(path: Path, name: str) -> Image:
    from nibabel.parrec import PARRECError

    par, rec = beside(path, ".par"), beside(path, ".rec")
    if not (par and rec):
        raise InputError(f"{name} has no {'REC' if par else 'PAR'} file beside it. Copy the two together.")
    header = _read_header(par)
    with refusing_damage(name, PARRECError):
        rows, affine = _slice_rows(name, header), header.get_affine()
    x, y, images = header.get_rec_shape()

    def volumes() -> Iterator[np.ndarray]:
        with refusing_damage(rec.name, PARRECError):
            stored = np.memmap(rec, header.get_data_dtype(), "r", shape=(x, y, images), order="F")
            for slices in rows.T:
                # Philips' "floating point" values, which alone can be compared between images.
                fields = header.image_defs[slices]
                offset = fields["rescale intercept"] / fields["rescale slope"]
                yield (stored[..., slices] + offset) / fields["scale slope"]

    return Image(name, (int(x), int(y), *rows.shape), affine, voxel_sizes(affine), volumes, files=(par, rec))


def parrec_gradients(image: Image) -> Gradients | None:
    """The header's own table, which version 4.0 lacks. Its directions are the patient's, not the image's."""
    header = _read_header(image.files[0])
    fields = header.image_defs[_slice_rows(image.name, header)[0]]
    if "diffusion" not in fields.dtype.names or not header.general_info["diffusion"]:
        return None
    return normalised(
        image.name, fields["diffusion_b_factor"].astype(float), fields["diffusion"] @ PSL_TO_RAS.T
    )
