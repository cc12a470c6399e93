"""An analysis as a folder: saved, opened and repeated."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from ..core.blocks import Control, in_threads
from ..core.errors import InputError
from ..core.scan import Scan
from ..core.settings import DEFAULT_FIGURES, SETTINGS, Settings
from ..io.maps import read_map, write_map
from .analysis import Analysis, run
from .drawings import write_figures
from .folder import Record, changed_files, check_free, read_record, write_folder
from .marks import Marks, read_marks, write_marks
from .provenance import describe_source, find_scan, recipe_digest, versions
from .report import write_report

RECORD = "analysis.json"
INPUTS = "inputs"


def save_analysis(
    analysis: Analysis,
    folder: str | Path,
    *,
    overwrite: bool = False,
    figures: Sequence[str] = DEFAULT_FIGURES,
    control: Control | None = None,
    subject: str | None = None,
) -> Path:
    """Write maps, tables, figures, the marks, report.html and analysis.json. Return the last.

    `figures` names their formats, and `subject` the row of a cohort.
    """
    path, running, scan = Path(folder).expanduser() / RECORD, control or Control(), analysis.scan
    record = {
        "analysis": analysis.kind,
        "subject": subject,
        "settings": asdict(analysis.settings),
        "figures": list(figures),
        "scan": describe_source(scan, path.parent),
        "recipe": recipe_digest(analysis.kind, scan, analysis.marks, analysis.settings),
        "versions": versions(),
        "notices": list(analysis.notices),
        "mask_notices": list(analysis.marks.notices),
        "maps": list(analysis.maps),
        "tables": list(analysis.tables),
    }

    def write(staging: Path) -> None:
        def write_one(name: str) -> None:
            write_map(staging / f"{name}.nii.gz", analysis.maps[name], scan.affine)

        list(in_threads(write_one, analysis.maps, running))
        write_marks(staging / INPUTS, analysis.marks, scan.affine)
        for name, table in analysis.tables.items():
            from ..io.tables import write_table

            write_table(staging / f"{name}.csv", table)
        for name, replicates in analysis.replicates.items():
            np.save(staging / f"{name}_replicates.npy", replicates)
        write_report(
            staging / "report.html", analysis, write_figures(staging, analysis, figures, running), subject
        )
        running.check()

    write_folder(path, record, write, overwrite)
    return path


def record_path(path: str | Path) -> Path:
    """Of an analysis that is named by its folder or by its analysis.json."""
    path = Path(path).expanduser()
    return path / RECORD if path.is_dir() else path


def read_recipe(path: Path, scan: Scan | None) -> tuple[Record, Scan, Marks, Settings]:
    """The record, and the inputs that it describes."""
    record = read_record(path)
    if record is None or record.get("analysis") not in SETTINGS or "scan" not in record:
        raise InputError(f"{path} is not a saved analysis. Choose a folder that holds {RECORD}.")
    inputs = {name: known for name, known in record["files"].items() if name.startswith(f"{INPUTS}/")}
    if changed := changed_files(path.parent, inputs):
        raise InputError(
            f"{', '.join(changed)} changed after the analysis was saved, or is missing. Restore it, or run a new analysis."
        )
    try:
        settings = SETTINGS[record["analysis"]](**record["settings"])
        marks = replace(
            read_marks([path.parent / name for name in inputs]), notices=tuple(record["mask_notices"])
        )
        return record, find_scan(record["scan"], path.parent, scan), marks, settings
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error}). Restore it, or run a new analysis.") from None


def open_analysis(path: str | Path, scan: Scan | None = None) -> Analysis:
    """Read saved results. `scan` is needed only if it has moved away from them."""
    from ..io.tables import read_table

    path = record_path(path)
    record, scan, marks, settings = read_recipe(path, scan)
    folder = path.parent
    numbers = {
        name: known for name, known in record["files"].items() if name.endswith((".nii.gz", ".csv", ".npy"))
    }
    if changed := changed_files(folder, numbers):
        raise InputError(
            f"{', '.join(changed)} in {folder} changed after it was saved, or is missing. `rerun` makes the results again."
        )
    return Analysis(
        kind=record["analysis"],
        scan=scan,
        marks=marks,
        settings=settings,
        maps={name: read_map(folder / f"{name}.nii.gz") for name in record["maps"]},
        tables={name: read_table(folder / f"{name}.csv") for name in record["tables"]},
        replicates={
            name: np.load(folder / file)
            for name in record["tables"]
            if (file := f"{name}_replicates.npy") in numbers
        },
        notices=tuple(record["notices"]),
    )


def rerun(
    path: str | Path,
    folder: str | Path | None = None,
    *,
    scan: Scan | None = None,
    overwrite: bool = False,
    control: Control | None = None,
) -> Analysis:
    """Repeat a saved analysis from its inputs, and save it in `folder` if one is given."""
    record, scan, marks, settings = read_recipe(record_path(path), scan)
    if folder is not None:
        check_free(Path(folder).expanduser() / RECORD, overwrite)
    analysis = run(record["analysis"], scan, marks, settings, control or Control())
    if folder is not None:
        save_analysis(
            analysis,
            folder,
            overwrite=overwrite,
            figures=record["figures"],
            control=control,
            subject=record["subject"],
        )
    return analysis
