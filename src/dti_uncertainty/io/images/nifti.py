"""NIfTI-1 and NIfTI-2 images."""

from collections.abc import Iterator
from pathlib import Path
from typing import cast

import nibabel as nib
import numpy as np
from isal import igzip, igzip_lib
from nibabel.affines import voxel_sizes
from nibabel.arrayproxy import ArrayProxy
from nibabel.filebasedimages import ImageFileError
from nibabel.openers import ImageOpener
from nibabel.spatialimages import HeaderDataError

from ...core.errors import InputError
from ...core.notices import Notice, Rank
from ...core.scan import describe_shape
from .image import Image, refusing_damage

SPACE_UNITS = {1: ("metres", 1e3), 3: ("microns", 1e-3)}  # by the low three bits of xyzt_units


def _four_axes(name: str, shape: tuple[int, ...]) -> tuple[int, ...]:
    beyond_space = [size for size in shape[3:] if size != 1] or [1]
    if len(beyond_space) > 1:
        raise InputError(
            f"{name} has {len(shape)} dimensions, {describe_shape(shape)}. "
            "Save it with three of space and one of volumes."
        )
    return tuple(map(int, (*(*shape, 1, 1)[:3], *beyond_space)))


def _affine(name: str, header: nib.Nifti1Header, notices: list[Notice]) -> np.ndarray:
    if not (header["sform_code"] or header["qform_code"]):
        text = "The header has no orientation, so directions are relative to the image and may be mirrored."
        notices.append(Notice("no-orientation", Rank.WARNING, text))
    elif header["sform_code"] and header["qform_code"]:
        sform, qform = header.get_sform(), header.get_qform()
        if np.linalg.det(sform) * np.linalg.det(qform) < 0:
            raise InputError(
                f"{name}: the qform and the sform disagree on left and right. "
                "Copy the right one over the other, as with fslorient -copysform2qform."
            )
        if not np.allclose(sform, qform, atol=0.02):
            notices.append(Notice("sform", Rank.NOTE, "The qform and the sform differ; the sform was used."))
    return header.get_best_affine()


def _voxel_size(header: nib.Nifti1Header, affine: np.ndarray, notices: list[Notice]) -> np.ndarray:
    sizes, pixdim = voxel_sizes(affine), header["pixdim"][1:4].astype(float)
    if np.allclose(sizes, pixdim, rtol=0.01):
        return sizes
    stand_in = np.allclose(sizes, 1) and np.isfinite(pixdim).all()
    used = "pixdim was used, as a 1 mm sform is a stand-in" if stand_in else "the sform's was used"
    notices.append(
        Notice("voxel-size", Rank.NOTE, f"The voxel size differs between the sform and pixdim; {used}.")
    )
    return pixdim if stand_in else sizes


def _description(header: nib.Nifti1Header) -> str:
    """Programs keep their history in the description, or in an extension."""
    texts = [header["descrip"].item(), *(extension.content for extension in header.extensions)]
    return b"\n".join(texts).decode("latin-1")


def open_nifti(path: Path, name: str) -> Image:
    notices: list[Notice] = []
    with refusing_damage(name, ImageFileError, HeaderDataError):
        image = nib.load(path, mmap=False)
        if not isinstance(image, nib.Nifti1Image) or image.get_data_dtype().kind not in "iufc":
            raise InputError(f"{name} holds colours or surfaces, not intensities. Choose another image.")
        header, stored = image.header, cast(ArrayProxy, image.dataobj)
        affine = _affine(name, header, notices)
    shape = _four_axes(name, image.shape)
    voxel_size = _voxel_size(header, affine, notices)
    if units := SPACE_UNITS.get(int(header["xyzt_units"]) & 7):
        unit, mm = units
        affine, voxel_size = np.diag([mm, mm, mm, 1]) @ affine, voxel_size * mm
        notices.append(
            Notice("length-unit", Rank.ROUTINE, f"The header's lengths were converted from {unit} to mm.")
        )

    def volumes() -> Iterator[np.ndarray]:
        opener = igzip.open if path.suffix.lower() == ".gz" else ImageOpener  # twice as quick as zlib
        with refusing_damage(name, igzip_lib.IsalError), opener(str(path)) as file:  # type: ignore[arg-type]
            layout = (shape, stored.dtype, stored.offset, stored.slope, stored.inter)
            voxels = ArrayProxy(file, layout, mmap=False)
            yield from (voxels[..., n] for n in range(shape[3]))
            file.read(1)  # gzip tests its checksum only on reaching the end

    scaled = stored.dtype.kind in "iu" and (stored.slope, stored.inter) != (1, 0)
    scaling = (float(stored.slope), float(stored.inter)) if scaled else None
    return Image(
        name, shape, affine, voxel_size, volumes, tuple(notices), (path,), _description(header), scaling
    )
