"""One image with its gradient table."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...core.errors import InputError, MissingGradientsError
from ...core.notices import Notice, Rank
from ...core.scan import describe_shape, unit_axes
from ..images.image import Image
from ..images.mgh import open_mgh
from ..images.nifti import open_nifti
from ..images.nrrd import nrrd_gradients, open_nrrd
from ..images.parrec import open_parrec, parrec_gradients
from ..names import (
    MGH,
    MRTRIX,
    NIFTI,
    NRRD,
    PARREC,
    GradientFiles,
    find_gradients,
    gradient_deviations,
    has_suffix,
    stem,
)
from .exchange import corrections_file, read_corrections
from .gradients import Gradients, agree, from_fsl, read_fsl, read_mrtrix, read_traces
from .sidecars import Origin, is_phase, origin_of


@dataclass(frozen=True, eq=False)
class Series:
    """`corrected` is each image's true b, as (Z, N), where the table holds only the nominal one."""

    image: Image
    gradients: Gradients
    corrected: np.ndarray | None = None
    scanner_adc: Image | None = None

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
    if has_suffix(path, MGH):
        return open_mgh(path, name or path.name)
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
        f"{path.name} is not a NIfTI or NRRD image. Choose a .nii, .nii.gz, .nrrd, .nhdr, .mgz or .par file, or a "
        "DICOM folder."
    )


def _missing(image: Image, files: GradientFiles) -> MissingGradientsError:
    if image.shape[3] == 1 and not any(files):
        cause = (
            "is one 3-D volume with no b-values, like a map. Choose the 4-D diffusion series, or give them"
        )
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
        in_image = read_fsl(bval, bvec)
        gradients = from_fsl(in_image, image.affine)
        if grad and not agree(gradients, table := read_mrtrix(grad)):
            # qsiprep's .bvec follows the image's axes without FSL's flip, and its .b is right.
            if agree(in_image._replace(bvecs=in_image.bvecs @ unit_axes(image.affine).T), table):
                text = "The bvec file lacks FSL's flip of the first axis, as qsiprep writes it, so the .b table was used."
                return table._replace(notices=(*table.notices, Notice("unflipped-bvec", Rank.ROUTINE, text)))
            raise InputError(
                f"{image.name} has two gradient tables that disagree: {grad.name}, and {bval.name} with "
                f"{bvec.name}. Choose with --grad, or --bval and --bvec."
            )
    elif grad:
        gradients = read_mrtrix(grad)
    elif bval and (traces := read_traces(bval)):
        gradients = traces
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


def _non_linear(image: Image) -> list[Notice]:
    """From the Human Connectome Project's grad_dev, the 3×3 matrix L with which each voxel's true gradient is (I + L) g."""
    if not (path := gradient_deviations(image.files[0])):
        return []
    try:
        deviations = open_image(path)
        if deviations.shape != (*image.shape[:3], 9):
            return []
        # Each b is multiplied by |(I + L) g|², whose mean over the directions is this.
        factors = sum((volume + (n % 4 == 0)) ** 2 for n, volume in enumerate(deviations.volumes())) / 3
        low, high = np.nanpercentile(factors, (2.5, 97.5)) - 1
        size = f"by {low:+.1%} to {high:+.1%}"
    except InputError:
        size = "by up to several per cent"
    text = (
        f"The grad_dev file shows that the gradients are non-linear. That was not corrected, so MD is off {size}, "
        "depending on the place. The intervals do not include this."
    )
    return [Notice("non-linear-gradients", Rank.WARNING, text)]


def not_measured(subject: str) -> InputError:
    return InputError(
        f"{subject} a map or an image that the scanner calculated, which shows neither its b-values' signals nor "
        "their noise. Choose the diffusion-weighted images that it was made from."
    )


def open_series(image: Image, given: GradientFiles) -> Series:
    path = image.files[0]
    if is_phase(path):
        raise InputError(f"{image.name} is a phase image. Choose the magnitude image.")
    if origin_of(path) is not Origin.MEASURED:
        raise not_measured(f"{image.name} is")
    series = Series(image, _read_gradients(image, given)).noting(*_non_linear(image))
    if not (sheet := corrections_file(path)):
        return series
    gradients = series.gradients._replace(files=(*series.gradients.files, sheet))
    corrected, notice = read_corrections(sheet, image, gradients.bvals)
    return replace(series, gradients=gradients, corrected=corrected).noting(notice)
