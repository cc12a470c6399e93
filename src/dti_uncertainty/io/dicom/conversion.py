"""Run dcm2niix on DICOM files, in a temporary folder."""

import errno
import shutil
import subprocess
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from ...core.errors import InputError
from .headers import Headers, Stack, groups_with, read_headers

ROUNDING = 1e-5  # dcm2niix overlooks this much in a direction cosine
FULL = 2**20  # bytes; a disk with less free space cannot have taken dcm2niix's last file
NO_IMAGES = 2  # dcm2niix's exit status for reports and the like
# "-g i" ignores the user's own defaults, and "-ba n" keeps the series' UID in the sidecar.
OPTIONS = ("-g", "i", "-z", "n", "-b", "y", "-ba", "n", "--ignore_trigger_times")


class Conversion(NamedTuple):
    """Images by series number, and what was printed for each. A log can quote tags, so it is not passed on."""

    images: dict[str, Path]
    stacks: list[Stack]
    logs: dict[str, str]
    status: int


class _Mend(NamedTuple):
    """A new value for a tag of one frame. `group` is where enhanced DICOM keeps the tag."""

    number: int
    group: str
    keyword: str
    value: object


def _mends(stack: Stack) -> Iterator[tuple[Path, _Mend]]:
    """Header values with which dcm2niix keeps a series whole and in order.

    It splits a series whose TR or orientation varies at all, and its option to merge would also merge
    echoes and phase images. It takes each position of a tracked slice for a slice. Except for Philips,
    it expects files to be numbered volume by volume.
    """
    times = stack.values("repetition_time")
    usual_time = round(float(np.median(times)), 3) if np.ptp(times) > 0 else None
    wobbles = np.ptp(stack.values("orientation"), axis=0).max() > ROUNDING
    renumber = stack.is_numbered_slice_by_slice and "PHILIPS" not in stack.manufacturer
    for index, (frame, k) in enumerate(zip(stack.frames, stack.slices, strict=True)):
        if usual_time is not None:
            yield (
                frame.path,
                _Mend(frame.number, "MRTimingAndRelatedParametersSequence", "RepetitionTime", usual_time),
            )
        if stack.is_tracked:
            centre = stack.centres[k].round(4).tolist()
            yield frame.path, _Mend(frame.number, "PlanePositionSequence", "ImagePositionPatient", centre)
        if wobbles:
            orientation = list(stack.protocol.orientation)
            yield (
                frame.path,
                _Mend(frame.number, "PlaneOrientationSequence", "ImageOrientationPatient", orientation),
            )
        if renumber:
            volume = index % (len(stack.frames) // len(stack.centres))
            yield (
                frame.path,
                _Mend(frame.number, "", "InstanceNumber", int(volume * len(stack.centres) + k + 1)),
            )


def _write_mended(path: Path, copy: Path, mends: Sequence[_Mend]) -> None:
    """And inflated, as dcm2niix reads no deflated files."""
    import pydicom

    with warnings.catch_warnings(action="ignore"):
        image = pydicom.dcmread(path, force=True)
        for number, group, keyword, value in mends:
            setattr(groups_with(image, number, group)[0], keyword, value)
        if image.file_meta.get("TransferSyntaxUID") == pydicom.uid.DeflatedExplicitVRLittleEndian:
            image.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian
        image.save_as(copy)


def _stage(headers: Headers, scratch: Path) -> None:
    """Give the files plain names: on Windows dcm2niix cannot open one with a letter such as Ł in its path."""
    mends = defaultdict(list)
    for stack in headers.stacks:
        for path, mend in _mends(stack):
            mends[path].append(mend)
    for batch, files in enumerate(headers.batches.values()):
        (folder := scratch / f"in{batch}").mkdir()
        for number, path in enumerate(files):
            staged = folder / f"{number:07}.dcm"
            if path in mends or path in headers.deflated:
                _write_mended(path, staged, mends[path])
                continue
            with suppress(OSError):  # Windows lets few users make links
                staged.symlink_to(path)
            if not staged.exists():
                shutil.copyfile(path, staged)


def _no_room(place: str) -> InputError:
    return InputError(
        f"The temporary folder{place} is full or cannot be written, and DICOM files are converted there. "
        "Free some space, or set the environment variable TMPDIR to a folder on another disk."
    )


def _run(scratch: Path, folder: str, ending: str) -> subprocess.CompletedProcess[str]:
    import dcm2niix

    # The paths are relative, since the temporary folder may lie under the user's name too.
    command = [dcm2niix.bin, *OPTIONS, "-f", f"%s{ending}", "-o", "out", folder]
    try:
        return subprocess.run(
            command,
            cwd=scratch,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
    except OSError as error:
        raise InputError(f"dcm2niix cannot be run ({error.strerror}). Install it again.") from None


@contextmanager
def converted(files: Sequence[Path]) -> Iterator[Conversion]:
    """Every series as NIfTI. The images can be read until the block ends."""
    try:
        temporary = TemporaryDirectory(ignore_cleanup_errors=True)
    except OSError:
        raise _no_room("") from None
    with temporary as name:
        scratch, headers = Path(name), read_headers(files)
        try:
            (scratch / "out").mkdir()
            _stage(headers, scratch)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT) or shutil.disk_usage(scratch).free < FULL:
                raise _no_room(f" {scratch.parent}") from None
            raise InputError(
                f"A DICOM file cannot be read ({error.strerror}). Copy the folder again."
            ) from None
        images: dict[str, Path] = {}
        logs, status = dict[str, str](), 0
        for number, batch in enumerate(headers.batches):
            run = _run(scratch, f"in{number}", batch.origin.value)
            if "Unable to write" in run.stdout or shutil.disk_usage(scratch).free < FULL:
                raise _no_room(f" {scratch.parent}")
            images = {path.stem: path for path in (scratch / "out").glob("*.nii")}
            logs = dict.fromkeys(images, run.stdout) | logs
            status = run.returncode if status in (0, NO_IMAGES) and run.returncode else status
        yield Conversion(images, headers.stacks, logs, 0 if images and status == NO_IMAGES else status)
