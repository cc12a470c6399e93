"""Which dropped paths are studies."""

import re
from contextlib import suppress
from pathlib import Path

from ..core.errors import InputError
from ..io.names import has_suffix
from ..io.scans.load import looks_like_scan
from ..io.text.workbooks import WORKBOOKS

TEXTS = (".csv", ".tsv")
HEADER, GLANCE = (
    re.compile(rb"(?im)^(?=.*\bsubject\b).*\bscan\b"),
    4096,
)  # and the bytes in which it is looked for
COHORT_RECORD = "cohort.json"


def is_study(path: Path) -> bool:
    """A cohort's sheet, the folder of a batch, or a folder of several subjects' scans."""
    with suppress(InputError, OSError):
        if path.is_dir():
            from ..cohorts.proposal import holds_several_scans

            return (path / COHORT_RECORD).exists() or (looks_like_scan(path) and holds_several_scans(path))
        if has_suffix(path, TEXTS):  # napari itself reads tables of points
            with path.open("rb") as file:
                return bool(HEADER.search(file.read(GLANCE).replace(b"\0", b"")))
    return has_suffix(path, WORKBOOKS) or path.name == COHORT_RECORD
