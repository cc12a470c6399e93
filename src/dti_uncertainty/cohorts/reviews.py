"""What a user has decided about one scan of a cohort. It is kept in the cohort's folder, apart from the results."""

import hashlib
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import InputError
from ..core.scan import Scan
from ..saving.folder import read_record, write_folder
from ..study.mark_files import read_marks, write_marks
from ..study.marks import Marks

REVIEWS = "review.d"  # no scan's folder has a dot in its name
RECORD = "review.json"


@dataclass(frozen=True)
class Review:
    """The user's word on a scan.

    Attributes
    ----------
    is_checked, is_corrected
        Whether the user has looked at it, and whether marks of their own replace the sheet's.
    exclusion
        Why the scan is left out of the tables. It is empty if the scan is in.
    images, replaced
        Checksums of the images that the user saw, and of the sheet's marks at the correction.
    """

    is_checked: bool = False
    is_corrected: bool = False
    exclusion: str = ""
    images: str = ""
    replaced: str = ""


def images_digest(scan: Scan) -> str:
    """Of the voxels alone, so that a contour outlasts a corrected gradient table."""
    return scan.derived("digest of images", lambda: hashlib.sha256(scan.data.T.data).hexdigest())


def read_review(out: Path, name: str) -> Review:
    """`name` is that of the scan's folder in `out`."""
    record = read_record(out / REVIEWS / name / RECORD)
    return Review(**record["review"]) if record else Review()


def read_correction(out: Path, name: str) -> Marks:
    folder = out / REVIEWS / name
    files = [folder / file for file in (read_record(folder / RECORD) or {"files": ()})["files"]]
    if lost := [file for file in files if not file.exists()]:
        raise InputError(f"{lost[0]} is missing. Restore it, or press Revert in the window.")
    return read_marks(files)


def write_review(out: Path, name: str, review: Review, correction: tuple[Scan, Marks] | None = None) -> None:
    """Whole or not at all. With no new `correction`, the earlier one stays if the review says so."""
    path = out / REVIEWS / name / RECORD

    def write(staging: Path) -> None:
        if correction:
            write_marks(staging, correction[1], correction[0].affine)
        elif review.is_corrected and (earlier := read_record(path)):
            for file in earlier["files"]:
                shutil.copy(path.parent / file, staging)

    write_folder(path, {"review": vars(review)}, write, overwrite=True)


def set_reviews_aside(out: Path) -> None:
    """When another cohort takes the folder. Its subjects may have the same names."""
    if (out / REVIEWS).exists():
        (out / REVIEWS).rename(out / f"review.before-{time.strftime('%Y-%m-%d-%H%M%S')}")
