"""A cohort's tables, figures and report."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ..io.tables import write_table
from ..report.drawings import export_as
from ..study.kind import Kind
from .cohort import Cohort


def write_cohort(
    folder: Path, kind: Kind, cohort: Cohort, folders: Mapping[str, str], formats: Sequence[str]
) -> None:
    for name, table in cohort.tables.items():
        write_table(folder / f"{name}.csv", table)
    for drawing in kind.cohort_drawings(cohort.summary):
        export_as(drawing.draw, folder / drawing.name, formats)
