"""Which dropped paths are studies."""

from contextlib import suppress
from pathlib import Path

from ..core.errors import InputError
from ..io.names import has_suffix
from ..io.text.parsing import read_sheet
from ..io.text.workbooks import WORKBOOKS

SHEETS = (".csv", ".tsv", *WORKBOOKS)
COHORT_RECORD = "cohort.json"


def is_study(path: Path) -> bool:
    """A cohort's sheet, the folder of a batch, or a folder of several subjects' scans."""
    with suppress(InputError, OSError):
        if path.is_dir():
            from ..cohorts.proposal import holds_several_scans

            return (path / COHORT_RECORD).exists() or holds_several_scans(path)
        # napari itself reads tables of points, but no workbooks, so a workbook's faults are ours to name.
        is_sheet = has_suffix(path, WORKBOOKS) or (
            has_suffix(path, SHEETS) and read_sheet(path, ("subject", "scan"))
        )
        return bool(is_sheet) or path.name == COHORT_RECORD
    return False
