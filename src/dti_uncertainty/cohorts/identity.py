"""Whether a sheet goes on with the cohort that a folder holds, or is another study's."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ..core.errors import ExistingResultsError, InputError
from ..io.checksums import checksum
from ..io.dicom.series import is_dicom
from ..io.names import files_under
from ..saving.analyses import RECORD
from ..saving.folder import read_record
from ..saving.migration import Record
from ..saving.routes import route_to
from .sheet import Subject
from .subjects import folder_name, title_of


def _has_same_scan(subject: Subject, folder: Path, record: Record) -> bool:
    """Whether the subject's scan is where the analysed one was, or has its content."""
    with suppress(OSError, InputError):
        path = subject.scan.parent if is_dicom(subject.scan) else subject.scan
        if route_to(path, folder) in record["scan"]["paths"]:
            return True
        known = {file["checksum"] for file in record["scan"]["files"]}
        images = (file for file in files_under(path) if ".nii" in file.name.lower() or file.suffix == ".nrrd")
        return checksum(path) in known or any(checksum(image) in known for image in images)
    return False


def refuse_another_cohort(
    sheet: Path, subjects: Sequence[Subject], out: Path, earlier: Record | None
) -> None:
    """The same sheet may be edited freely, while any scan stays. Another sheet must keep every subject.

    With no record of the cohort, as after a batch that was killed, the subjects' own folders tell.
    """
    rows = {title_of(subject): subject for subject in subjects}
    folders = earlier["folders"] if earlier else {title: folder_name(row) for title, row in rows.items()}
    is_same_sheet = not earlier or earlier["sheet"] == route_to(sheet, out)
    groups = {} if is_same_sheet or not earlier else earlier["groups"]
    records = {}
    for title, name in folders.items():
        with suppress(InputError):  # a damaged record fails its own subject
            if (record := read_record(out / name / RECORD)) and record.get("subject") == title:
                records[title] = record

    def is_kept(title: str) -> bool:
        # A visit column that is added later changes every row's title.
        alike = [rows[title]] if title in rows else [row for row in subjects if row.subject == title]
        return any(
            groups.get(title, row.group) == row.group
            and _has_same_scan(row, out / folders[title], records[title])
            for row in alike
        )

    if records and not (any if is_same_sheet else all)(map(is_kept, records)):
        raise ExistingResultsError(
            f"{out} holds the cohort of another sheet, with other subjects, scans or groups. Choose another "
            "folder, or replace it with --overwrite."
        )
