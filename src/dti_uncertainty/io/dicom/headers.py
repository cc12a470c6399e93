"""What dcm2niix does not pass on: the place, time and heartbeat of each image in some DICOM files."""

import re
import warnings
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..scans.layout import DRIFT, group_heights
from ..scans.sidecars import Origin, origin

if TYPE_CHECKING:
    from pydicom import Dataset

LPS_TO_RAS = (-1, -1, 1)
SIEMENS_B, SIEMENS_DIRECTION, FUNCTIONAL_GROUPS = 0x0019100C, 0x0019100E, 0x52009229
GE_B, GE_OFFSET = 0x00431039, 10**9  # GE may add this to b
NOT_SCANS = ("RTSTRUCT", "SEG", "RTDOSE")
FEW_FRAMES = 32  # in one file
GATED_OPTIONS = {"CT", "CG", "PPG"}  # cardiac triggering, cardiac gating, and the finger's pulse
DEEP_BREATH = 0.9  # slices; a larger step than this always starts a new slice
PARALLEL = 0.002  # direction cosines this close are one orientation, rounded in two ways
STILL = 0.01  # mm; positions are rounded by less than this


class Frame(NamedTuple):
    """One image of a file. Times are in ms, and a number that the header lacks is NaN."""

    path: Path
    number: int  # within its file
    instance: float
    position: tuple[float, ...]  # mm, in DICOM's LPS
    clock: float
    rr: float
    trigger: float
    repetition_time: float
    b: float
    direction: tuple[float, ...]  # in LPS
    orientation: tuple[float, ...]


class Protocol(NamedTuple):
    """What the frames of one stack share."""

    series_uid: str
    orientation: tuple[float, ...]
    echo_time: float  # ms, or 0 if unknown
    contrast: str  # as `contrast_of` gives it


@dataclass(frozen=True, eq=False)
class Stack:
    """Parallel frames of one series and echo, in the order of their numbers."""

    protocol: Protocol
    frames: list[Frame]
    thickness: float
    gated: bool
    comment: str
    manufacturer: str

    def values(self, field: str) -> np.ndarray:
        """One of the frames' fields, as an array."""
        return np.array([getattr(frame, field) for frame in self.frames], float)

    @cached_property
    def axes(self) -> np.ndarray:
        """The image's row, column and normal in LPS, as rows."""
        row, column = np.reshape(self.protocol.orientation, (2, 3))
        return np.array([row, column, np.cross(row, column)])

    @cached_property
    def slices(self) -> np.ndarray:
        """Each frame's slice, counted along the normal."""
        heights = self.values("position") @ self.axes[2]
        close, wide = (
            group_heights(heights, max(gap * self.thickness, STILL)) for gap in (DRIFT, DEEP_BREATH)
        )
        return wide if np.ptp(np.bincount(close)) and not np.ptp(np.bincount(wide)) else close

    @cached_property
    def centres(self) -> np.ndarray:
        """Each slice's mean position."""
        positions = self.values("position")
        return np.array([positions[self.slices == k].mean(axis=0) for k in range(self.slices.max() + 1)])

    @cached_property
    def drift(self) -> float:
        """The furthest that a frame lies from its slice's mean position, in mm."""
        return float(np.linalg.norm(self.values("position") - self.centres[self.slices], axis=1).max())

    @property
    def is_numbered_slice_by_slice(self) -> bool:
        """Whether each frame has its own file, and each slice has all its volumes before the next begins."""
        counts = np.bincount(self.slices)
        regular = len(counts) > 1 and counts.min() == counts.max() > 1 and not self.values("number").any()
        return bool(regular and np.count_nonzero(np.diff(self.slices)) == len(counts) - 1)

    @cached_property
    def is_tracked(self) -> bool:
        """Whether the scanner moved each slice a little, to follow the breathing."""
        return STILL < self.drift <= self.thickness and np.bincount(self.slices).min() > 1


class Batch(NamedTuple):
    """Files that dcm2niix converts together. Left to itself, it stacks a scanner's maps onto their series."""

    series: int
    origin: Origin


class Headers(NamedTuple):
    """`batches` holds every file but for copies of others, and for those that are no images."""

    stacks: list[Stack]
    batches: dict[Batch, list[Path]]
    deflated: set[Path]


def contrast_of(image_type: Collection[Any]) -> str:
    """What keeps the images of one series apart, in DICOM's headers as in dcm2niix's sidecars."""
    words = {str(word) for word in image_type}
    if words & {"P", "PHASE", "REAL", "IMAGINARY", "ADC", "FA"}:
        return "other"
    return "trace" if "TRACEW" in words else "magnitude"


def groups_with(image: "Dataset", number: int, group: str) -> list["Dataset"]:
    """Where a frame's tag may be: enhanced DICOM nests it in a group of that frame, or of all frames."""
    if "PerFrameFunctionalGroupsSequence" not in image:
        return [image]
    holders = (
        image.PerFrameFunctionalGroupsSequence[number],
        *image.get("SharedFunctionalGroupsSequence", []),
    )
    return [*(item for holder in holders for item in holder.get(group, [])), image]


def _numbers(value: Any) -> list[float]:
    """A tag's numbers, or NaN. A private tag may come as the bytes of its text."""
    try:
        return np.array(value, float).ravel().tolist()
    except (TypeError, ValueError):
        return [np.nan]


def _manufacturer(image: "Dataset") -> str:
    return str(image.get("Manufacturer")).upper()


def _clock(text: str) -> float:
    """The time of day in ms, from DICOM's HHMMSS.FFFFFF, with or without a date before it."""
    match = re.match(r"(?:\d{8})?(\d\d):?(\d\d):?(\d\d(?:\.\d+)?)", text)
    return (
        float(np.dot([float(part) for part in match.groups()], (3_600_000, 60_000, 1000)))
        if match
        else np.nan
    )


def _encoding(image: "Dataset", number: int) -> tuple[float, tuple[float, ...]]:
    """b and direction from Siemens' tags or the standard ones, and GE's b. The rest is left to dcm2niix."""
    if _manufacturer(image).startswith("GE") and (
        stated := re.search(r"\d+", str(getattr(image.get(GE_B), "value", "")))
    ):
        return int(stated[0]) % GE_OFFSET, ()
    if "SIEMENS" in _manufacturer(image) and SIEMENS_B in image:
        b, direction = image[SIEMENS_B].value, getattr(image.get(SIEMENS_DIRECTION), "value", None)
    else:
        diffusion = groups_with(image, number, "MRDiffusionSequence")[0]
        holder = (diffusion.get("DiffusionGradientDirectionSequence") or [diffusion])[0]
        b, direction = diffusion.get("DiffusionBValue"), holder.get("DiffusionGradientOrientation")
    # Anonymisers remove Siemens' private tags, but its trace images have names such as *ep_b800t.
    if b is None and (named := re.search(r"ep\w*_b(\d+(?=t)|0$)", str(image.get("SequenceName")))):
        b = named[1]
    return _numbers(b)[0], tuple(_numbers(direction))


def _read_frame(path: Path, image: "Dataset", number: int) -> tuple[Protocol, Frame, float]:
    def tag(group: str, *keywords: str) -> Any:
        values = (place.get(keyword) for place in groups_with(image, number, group) for keyword in keywords)
        return next((value for value in values if value is not None), None)

    def scalar(group: str, *keywords: str) -> float:
        return _numbers(tag(group, *keywords))[0]

    kind = set(tag("MRImageFrameTypeSequence", "FrameType", "ImageType") or ())
    kind.add(tag("MRImageFrameTypeSequence", "ComplexImageComponent"))
    protocol = Protocol(
        series_uid=str(image.get("SeriesInstanceUID", "")),
        orientation=tuple(_numbers(tag("PlaneOrientationSequence", "ImageOrientationPatient"))),
        echo_time=round(float(np.nan_to_num(scalar("MREchoSequence", "EffectiveEchoTime", "EchoTime"))), 2),
        contrast=contrast_of(kind),
    )
    b, direction = _encoding(image, number)
    frame = Frame(
        path=path,
        number=number,
        instance=float(np.nan_to_num(_numbers(image.get("InstanceNumber"))[0])),
        position=tuple(_numbers(tag("PlanePositionSequence", "ImagePositionPatient"))),
        clock=_clock(str(tag("FrameContentSequence", "FrameAcquisitionDateTime", "AcquisitionTime"))),
        rr=scalar("CardiacSynchronizationSequence", "RRIntervalTimeNominal", "NominalInterval"),
        trigger=scalar("CardiacSynchronizationSequence", "NominalCardiacTriggerDelayTime", "TriggerTime"),
        repetition_time=scalar("MRTimingAndRelatedParametersSequence", "RepetitionTime"),
        b=b,
        direction=direction,
        orientation=protocol.orientation,
    )
    # Slices that overlap are told apart by their spacing.
    sizes = [
        scalar("PixelMeasuresSequence", keyword) for keyword in ("SliceThickness", "SpacingBetweenSlices")
    ]
    return protocol, frame, min((size for size in sizes if size > 0), default=0.0)


def _is_gated(image: "Dataset", frame: Frame) -> bool:
    options = set(re.findall(r"\w+", str(image.get("ScanOptions"))))
    technique = image.get("CardiacSynchronizationTechnique") or "NONE"
    # GE keeps each slice's time in the tag of the trigger.
    triggered = frame.trigger > 0 and not _manufacturer(image).startswith("GE")
    return frame.rr > 0 or triggered or bool(options & GATED_OPTIONS) or technique != "NONE"


def _batch(image: "Dataset") -> Batch:
    number = int(np.nan_to_num(_numbers(image.get("SeriesNumber"))[0]))
    if "SIEMENS" in _manufacturer(image) and number > 1000:  # XA exports series 3 as 3001, 3002 and so on
        number -= number % 1000
    return Batch(number, origin(str(image.get("ImageType"))))


def read_start(path: Path, before: int = FUNCTIONAL_GROUPS) -> "Dataset":
    """The tags before the frames' own groups and the pixels."""
    from pydicom.filereader import read_partial

    with path.open("rb") as file:
        return read_partial(file, lambda tag, *_: tag >= before, force=True)


def _read_frames(path: Path, image: "Dataset") -> tuple[str, list[Stack]]:
    """What tells the file from others, and each of its frames that has a place, as a stack of its own."""
    from pydicom import dcmread

    # Groups are slow to read, and a scanner neither tracks nor retimes a large stack that is not gated.
    # But dcm2niix loses the b of a trace image that has a series to itself.
    if frames := image.get("NumberOfFrames"):
        is_gated = image.get("CardiacSynchronizationTechnique", "NONE") != "NONE"
        if frames > FEW_FRAMES and not is_gated and contrast_of(image.get("ImageType", ())) != "trace":
            return "", []
        image = dcmread(path, stop_before_pixels=True, force=True)
    singles, comment = [], str(image.get("ImageComments", ""))
    for number in range(len(image.get("PerFrameFunctionalGroupsSequence", [image]))):
        protocol, frame, thickness = _read_frame(path, image, number)
        geometry = (*protocol.orientation, *frame.position)
        if len(geometry) == 9 and np.isfinite(geometry).all():
            singles.append(
                Stack(protocol, [frame], thickness, _is_gated(image, frame), comment, _manufacturer(image))
            )
    # Some anonymisers give every file one UID, so that alone is not enough.
    contents = [(one.protocol, one.frames[0][1:]) for one in singles]
    return repr((image.get("SOPInstanceUID"), contents)), singles


def _alike(protocol: Protocol, known: Collection[Protocol]) -> Protocol:
    """The known protocol that differs from this one only by rounding, or else this one."""
    if protocol in known:
        return protocol
    for other in known:
        same_but_orientation = other._replace(orientation=protocol.orientation) == protocol
        if same_but_orientation and np.allclose(other.orientation, protocol.orientation, atol=PARALLEL):
            return other
    return protocol


def read_headers(files: Sequence[Path]) -> Headers:
    from pydicom.uid import DeflatedExplicitVRLittleEndian

    found: dict[Protocol, list[Stack]] = defaultdict(list)
    batches, deflated, seen = defaultdict(list), set(), set()
    for path in files:
        batch, identity, singles = Batch(0, Origin.MEASURED), "", list[Stack]()
        # pydicom's warnings quote tags, which may name the patient.
        # Damage takes many forms; dcm2niix gets the file too, and reports it.
        with warnings.catch_warnings(action="ignore"), suppress(Exception):
            image = read_start(path)
            if image.get("Modality") in NOT_SCANS:
                continue
            batch = _batch(image)
            if image.file_meta.get("TransferSyntaxUID") == DeflatedExplicitVRLittleEndian:
                deflated.add(path)
            identity, singles = _read_frames(path, image)
        if singles and identity in seen:
            continue
        seen.add(identity)
        batches[batch].append(path)
        for single in singles:
            found[_alike(single.protocol, found)].append(single)
    stacks = []
    for singles in found.values():
        singles.sort(key=lambda one: (one.frames[0].instance, one.frames[0].number))
        frames, gated = [one.frames[0] for one in singles], any(one.gated for one in singles)
        stacks.append(replace(singles[0], frames=frames, gated=gated))
    return Headers(stacks, batches, deflated)
