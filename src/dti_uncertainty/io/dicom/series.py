"""DICOM series. They go by their numbers, as any other tag may name the patient."""

import re
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from ...core.errors import MissingGradientsError
from ...core.notices import Notice, Rank
from ..images.image import Image
from ..names import GradientFiles, files_under
from ..scans.gradients import Gradients, normalised
from ..scans.layout import SAME_PLACE, uneven_slices
from ..scans.series import Series, open_image, open_series
from ..scans.sidecars import read_sidecar
from .conversion import Conversion
from .headers import LPS_TO_RAS, Stack, contrast_of
from .steam import with_true_b, without_heartbeats

GLANCE = 2000  # files of a folder that are looked at to tell what it holds
ONE_PHASE = 100.0  # ms; trigger times further apart than this catch the heart in different shapes
SIMILAR_RECOVERY = 1.25  # TRs within this ratio change the signal by under a tenth
UNORIENTED = "MD and FA do not depend on that, but eigenvectors, helix angles and ADC bias do."
UNTAGGED = Notice(
    "gradients-missing",
    Rank.WARNING,
    "Some DICOM images have no diffusion tags, and were taken to have b = 0. Check that they are unweighted.",
)
# What dcm2niix prints, and what that means for the user.
KNOWN_WARNINGS = {
    "Unable to determine DTI gradients|Impossible GE slice": Notice(
        "gradients-unoriented",
        Rank.WARNING,
        f"The DICOM headers lack the phase-encoding direction, so the gradient directions may be swapped or mirrored. {UNORIENTED}",
    ),
    "confirm gradient vector transformation|VALIDATE SLICETIMING AND BVECS|slice orientation not reported": Notice(
        "gradients-unchecked",
        Rank.WARNING,
        f"dcm2niix is not sure how gradient directions are stored for this scanner and orientation. {UNORIENTED}",
    ),
    "Check bvecs": Notice(
        "patient-position",
        Rank.NOTE,
        f"The subject did not lie head first and supine, so dcm2niix advises checking the gradient directions. {UNORIENTED}",
    ),
    "Assuming volumes without gradients": UNTAGGED,
    "Bruker DTI support experimental|Underspecified BMatrix|vectors may have been removed|Bizarre b-vectors": Notice(
        "gradients-doubtful",
        Rank.WARNING,
        "dcm2niix doubts the gradient tags of these DICOM files. Compare the b-values and directions with the protocol.",
    ),
}
# Any other line on geometry or gradients is quoted, unless it is harmless or has a notice of our own.
ON_GEOMETRY = r"(?i)slice|spatial|orient|position|spacing|tilt|mosaic|missing|partial"
ON_DIRECTIONS = r"(?i)gradient|vec|b-?val|matrix|DTI|GE slice|phase-encoding"
HARMLESS = (
    r"(?i)^Convert|tim(e|ing)|slice order from|stacked|derived|ADC|isotropic|trace|Swizzling|re-order|single slice|"
    r"without gradients|B0 \(reference|Only one B-value|Validate vectors\.$|instance number|4D Siemens XA|Multiband|"
    "GE protocol data"
)
UNEVEN = "Interslice distance varies|equalize slice distances|equidistant|Distance from first slice"


def is_dicom(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(132)[128:] == b"DICM" or path.suffix.lower() in (".dcm", ".ima")
    except OSError:
        return False


def holds_dicom(folder: Path) -> bool:
    return any(path.is_file() and is_dicom(path) for path in islice(files_under(folder), GLANCE))


def dicom_files(folder: Path) -> list[Path]:
    return [path for path in files_under(folder) if path.is_file() and is_dicom(path)]


def _stack_of(image: Path, conversion: Conversion) -> Stack | None:
    """The frames that went into one of dcm2niix's images."""
    facts = read_sidecar(image)
    orientation = facts.get("ImageOrientationPatientDICOM", np.zeros(6))
    stacks = [
        stack
        for stack in conversion.stacks
        if stack.protocol.series_uid == facts.get("SeriesInstanceUID")
        and stack.protocol.contrast == contrast_of(facts.get("ImageType", ()))
        and abs(stack.protocol.echo_time - 1000 * facts.get("EchoTime", 0)) < 0.1
        and np.allclose(stack.protocol.orientation, orientation, atol=0.01)
    ]
    return max(stacks, key=lambda stack: len(stack.frames), default=None)


def faults(conversion: Conversion) -> dict[str, str]:
    """The series that cannot be used, with the cause. dcm2niix writes them too, scrambled."""
    found = {}
    for name, image in conversion.images.items():
        stack = _stack_of(image, conversion)
        if (
            "MOSAIC" in read_sidecar(image).get("ImageType", ())
            and "slices not specified" in conversion.logs[name]
        ):
            found[name] = (
                f"DICOM series {name} is a mosaic that has lost the header which says how to unpack its slices. "
                "Export it again with Siemens' private tags, or not as a mosaic."
            )
        elif (
            stack
            and stack.drift > stack.thickness > 0
            and len(np.unique(stack.values("b"), equal_nan=True)) > 1
        ):
            found[name] = (
                f"DICOM series {name} has slices that move by {stack.drift:.0f} mm, more than their thickness."
            )
        elif "Slice positions repeated" in conversion.logs[name]:
            found[name] = f"DICOM series {name} is incomplete. Export all of its files again."
    return found


def _timing_notices(stack: Stack) -> list[Notice]:
    notices = []
    times, triggers = stack.values("repetition_time"), stack.values("trigger")
    # The texts hold no figures, so that thirty breath-holds give one notice.
    if times.max() > SIMILAR_RECOVERY * times.min():
        text = "TR varies by over 25% within a series. That changes the signal, and was not corrected."
        notices.append(Notice("repetition-times", Rank.WARNING, text))
    elif np.ptp(times) > 0:
        text = (
            "TR varies a little within a series. Its images were kept together, with their signal as it is."
        )
        notices.append(Notice("repetition-times", Rank.NOTE, text))
    spread = max(np.ptp(triggers[stack.slices == k]) for k in range(len(stack.centres)))
    if stack.gated and spread > ONE_PHASE:
        text = f"A slice's trigger times differ by over {ONE_PHASE:g} ms, so its images may show different cardiac phases."
        notices.append(Notice("trigger-times", Rank.WARNING, text))
    if stack.is_tracked:
        text = "The slices' stated positions vary, as with slice tracking. Each slice was placed at its mean position."
        notices.append(Notice("slice-tracking", Rank.ROUTINE, text))
    return notices


def _evenly_spaced(series: Series, stack: Stack) -> Series:
    """dcm2niix gives all slices the first gap. The mean gap at least puts the last slice in its place."""
    image, heights = series.image, stack.centres @ stack.axes[2]
    if len(heights) != image.shape[2] or len(heights) < 3:
        return series
    even, step = np.linspace(heights[0], heights[-1], len(heights), retstep=True)
    if (error := abs(even - heights).max()) <= SAME_PLACE * step:
        return series
    stretch = np.array([1, 1, step / image.voxel_size[2]])
    image = replace(image, affine=image.affine * (*stretch, 1), voxel_size=image.voxel_size * stretch)
    return replace(series, image=image).noting(uneven_slices(error))


def without_gradients(name: str) -> MissingGradientsError:
    return MissingGradientsError(
        f"DICOM series {name} has no diffusion gradients in its headers, and so no b-values. Anonymising often removes them. Export "
        "it again with its private tags, or give --bval and --bvec, or --grad."
    )


def _own_encoding(image: Image, stack: Stack | None) -> Gradients | None:
    """Each volume's b and direction from the headers, if every slice has the same."""
    counts = np.bincount(stack.slices) if stack else np.zeros(1)
    if not stack or (counts != image.shape[3]).any():
        return None
    frames = np.argsort(stack.slices, kind="stable").reshape(len(counts), -1)
    bvals = stack.values("b")[frames]
    if (bvals != bvals[0]).any():  # as is NaN
        return None
    stated = [stack.frames[n].direction for n in frames[0]]
    directions = np.array([np.multiply(one, LPS_TO_RAS) if len(one) == 3 else np.zeros(3) for one in stated])
    return normalised(image.name, bvals[0], directions)


def open_converted(conversion: Conversion, given: GradientFiles, path: Path, name: str) -> Series:
    """dcm2niix writes b = 0 for a series of one file and for GE's trace images, and no table for some others."""
    image, stack = open_image(path, f"DICOM series {name}"), _stack_of(path, conversion)
    try:
        series = open_series(image, given)
    except MissingGradientsError:
        if not (own := _own_encoding(image, stack)):
            raise without_gradients(name) from None
        series = Series(image, own)
    gradients = series.gradients
    if not gradients.bvals.any() or not (gradients.bvecs.any() or any(given)):
        gradients = _own_encoding(image, stack) or gradients
    if contrast_of(read_sidecar(path).get("ImageType", ())) == "trace":  # it may keep one direction's tag
        gradients = gradients._replace(bvecs=np.zeros_like(gradients.bvecs))
    return replace(series, gradients=gradients)


def _quoted(line: str) -> Notice:
    """Without its values, as one could be a name."""
    words = re.sub(r"^\W*(Warning|Error|Note): *|['\"].*|\(.*?\)|\S*[\d/\\]\S*", "", line).split()
    text = f'dcm2niix warns: "{" ".join(words).strip(" ,.:")}". Check the slices and the gradients against the protocol.'
    return Notice("dicom-warning", Rank.WARNING, text)


def _warnings(log: str, series: Series) -> list[Notice]:
    lines = log.splitlines()
    if not series.gradients.bvecs.any():
        lines = [line for line in lines if not re.search(ON_DIRECTIONS, line)]
    if any(notice.code == "uneven-slices" for notice in series.image.notices):
        lines = [line for line in lines if not re.search(UNEVEN, line)]
    known = [notice for pattern, notice in KNOWN_WARNINGS.items() if re.search(pattern, "\n".join(lines))]
    others = [line for line in lines if not any(re.search(one, line) for one in (HARMLESS, *KNOWN_WARNINGS))]
    return known + [
        _quoted(line) for line in others if re.search(ON_GEOMETRY, line) or re.search(ON_DIRECTIONS, line)
    ]


def completed(series: Series, conversion: Conversion, steam_rr: float | None) -> Series:
    """A converted series, with what dcm2niix warned of and what only the headers tell."""
    path = series.files[0]
    stack, log = _stack_of(path, conversion), conversion.logs[path.stem]
    series = _evenly_spaced(series, stack) if stack else series
    notices = _warnings(log, series)
    may_lack_files = not stack or np.ptp(stack.values("instance")) >= len(stack.frames)
    if may_lack_files and "assuming meaningful instance number" in log:
        text = "The DICOM images are not numbered in slice order. If any file is missing, slices may lie in the wrong volume."
        notices.append(Notice("slice-order", Rank.WARNING, text))
    if stack and 0 < np.isnan(stack.values("b")).mean() < 1:
        notices.append(UNTAGGED)
    series = series.noting(*notices)
    if not stack:
        return without_heartbeats(series, steam_rr)
    return with_true_b(series, stack, steam_rr).noting(*_timing_notices(stack))
