"""One image with its gradient table."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...core.errors import InputError, MissingGradientsError
from ...core.notices import Notice, Rank
from ...core.scan import describe_shape
from ..images.image import Image
from ..images.nifti import open_nifti
from ..images.nrrd import nrrd_gradients, open_nrrd
from ..images.parrec import open_parrec, parrec_gradients
from ..names import MRTRIX, NIFTI, NRRD, PARREC, GradientFiles, beside, find_gradients, has_suffix, stem
from ..text.parsing import index_columns, number_columns, read_sheet, read_text
from .gradients import Gradients, agree, from_fsl, read_fsl, read_mrtrix
from .sidecars import is_phase


@dataclass(frozen=True, eq=False)
class Series:
    """`corrected` is each image's true b, as (Z, N), where the table holds only the nominal one."""

    image: Image
    gradients: Gradients
    corrected: np.ndarray | None = None

    def __post_init__(self) -> None:
        entries, (*grid, volumes) = len(self.gradients.bvals), self.image.shape
        if entries == volumes:
            return
        table = " and ".join(path.name for path in self.gradients.files) or "the gradient table"
        if volumes == 1:
            raise InputError(
                f"{self.image.name} is one 3-D volume of {describe_shape(tuple(grid))}, but there are "
                f"{entries} entries in {table}. Choose the 4-D series; save a single slice as X×Y×1×N."
            )
        raise InputError(
            f"{self.image.name} has {volumes} volumes, but there are {entries} entries in {table}. "
            "Give this series' own gradients with --bval and --bvec, or --grad."
        )

    @property
    def files(self) -> tuple[Path, ...]:
        return *self.image.files, *self.gradients.files

    def noting(self, *notices: Notice) -> "Series":
        return replace(self, image=replace(self.image, notices=(*self.image.notices, *notices)))


def open_image(path: Path, name: str = "") -> Image:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if has_suffix(path, NIFTI):
        return open_nifti(path, name or path.name)
    if has_suffix(path, NRRD):
        return open_nrrd(path, name or path.name)
    if has_suffix(path, PARREC):
        return open_parrec(path, name or path.name)
    if has_suffix(path, MRTRIX):
        raise InputError(
            f'{path.name} is in MRtrix\'s own format. Convert it with: mrconvert "{path.name}" dwi.nii.gz '
            "-export_grad_fsl dwi.bvec dwi.bval -json_export dwi.json (for a mask, leave out both options)."
        )
    raise InputError(
        f"{path.name} is not a NIfTI or NRRD image. Choose a .nii, .nii.gz, .nrrd, .nhdr or .par file, or a "
        "DICOM folder."
    )


def _missing(image: Image, files: GradientFiles) -> MissingGradientsError:
    if image.shape[3] == 1 and not any(files):
        cause = "is one 3-D volume with no gradient files. Choose the 4-D diffusion series, or give them"
    elif files.bval or files.bvec:
        cause = f"has no {'bvec' if files.bval else 'bval'} file beside it. Give the gradients"
    else:
        keys = "no DWMRI_b-value in its header and " if has_suffix(image.files[0], NRRD) else ""
        cause = f"has {keys}no gradient files of its name beside it. Give them"
    return MissingGradientsError(f"{image.name} {cause} with --bval and --bvec, or --grad.")


def _read_gradients(image: Image, given: GradientFiles) -> Gradients:
    path = image.files[0]
    if has_suffix(path, NRRD) and not any(given) and (embedded := nrrd_gradients(image)):
        return embedded
    if has_suffix(path, PARREC) and not any(given) and (embedded := parrec_gradients(image)):
        return embedded
    bval, bvec, grad = files = find_gradients(path, given)
    if bval and bvec:
        gradients = from_fsl(read_fsl(bval, bvec), image.affine)
        if grad and not agree(gradients, read_mrtrix(grad)):
            raise InputError(
                f"{image.name} has two gradient tables that disagree: {grad.name}, and {bval.name} with "
                f"{bvec.name}. Choose with --grad, or --bval and --bvec."
            )
    elif grad:
        gradients = read_mrtrix(grad)
    else:
        raise _missing(image, files)
    if bvec and has_suffix(bvec, (".eddy_rotated_bvecs",)):
        notice = Notice("rotated-vectors", Rank.ROUTINE, "The directions are those that eddy rotated.")
    elif any(
        file not in given and not file.name.lower().startswith(stem(path).lower()) for file in gradients.files
    ):
        text = "The image has no gradient files of its own name, so those that its folder shares were used."
        notice = Notice("shared-gradients", Rank.NOTE, text)
    else:
        return gradients
    return gradients._replace(notices=(*gradients.notices, notice))


def corrections_file(path: Path) -> Path | None:
    """The cardiac exchange format's table of b-values. Another sheet may have the image's name too."""
    sheet = beside(path, ".csv")
    return sheet if sheet and re.search(r"(?i)b.value|dim.idx", read_text(sheet)) else None


def _read_corrections(path: Path, image: Image) -> np.ndarray:
    rows = read_sheet(path, ("b_value", "slice_dim_idx", "frame_dim_idx"))
    places = index_columns(path, rows, ("slice_dim_idx", "frame_dim_idx"))
    bvals = number_columns(path, rows, ("b_value",)).ravel()
    slices, frames = image.shape[2:]
    if sorted(places) != list(np.ndindex(slices, frames)):
        raise InputError(
            f"{path.name} has {len(rows)} rows, which are not one for each of the {slices} slices and "
            f"{frames} frames of {image.name}, counted from 0. Export it again, or remove it to use the "
            "nominal b-values."
        )
    if (bvals < 0).any():
        raise InputError(
            f"{path.name}, line {rows[bvals.argmin()]['b_value'].line}: b is negative. Correct it."
        )
    corrected = np.empty((slices, frames))
    corrected[tuple(np.transpose(places))] = bvals
    return corrected


def open_series(image: Image, given: GradientFiles) -> Series:
    path = image.files[0]
    if is_phase(path):
        raise InputError(f"{image.name} is a phase image. Choose the magnitude image.")
    series = Series(image, _read_gradients(image, given))
    if not (sheet := corrections_file(path)):
        return series
    gradients = series.gradients._replace(files=(*series.gradients.files, sheet))
    notice = Notice("b-per-image", Rank.ROUTINE, "Each image's b-value was taken from the table beside it.")
    return Series(image, gradients, _read_corrections(sheet, image)).noting(notice)
