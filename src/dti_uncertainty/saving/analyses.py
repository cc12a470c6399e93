"""An analysis as a folder: saved, opened and repeated."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ..analyses import KINDS
from ..core.blocks import Control, in_threads
from ..core.errors import InputError
from ..core.notices import Notice, Rank, ranked
from ..core.scan import Scan
from ..core.settings import DEFAULT_FIGURES, FIGURE_FORMATS
from ..io.images.maps import read_map, write_map
from ..report.drawings import drawings_of, write_figures
from ..report.page import report_of
from ..study.analysis import Analysis
from ..study.mark_files import read_marks, write_marks
from ..study.marks import Marks
from ..study.running import run, run_on_saved
from .contents import changed_files
from .folder import check_free, read_record, write_folder
from .grids import OTHER_SLICES, marks_on_grid, on_grid
from .migration import Record
from .provenance import describe_source, find_scan, recipe_digest, versions
from .records import DAMAGE
from .results import (
    COPIES,
    INPUTS,
    describe_notices,
    describe_results,
    read_earlier,
    read_notices,
    read_results,
    write_results,
)

RECORD = "analysis.json"
EDITED = "edited-table"


def save_analysis(
    analysis: Analysis,
    folder: str | Path,
    *,
    overwrite: bool = False,
    figures: Sequence[str] = DEFAULT_FIGURES,
    control: Control | None = None,
    subject: str | None = None,
    title: str | None = None,
    every_figure: bool = True,
) -> Path:
    """Write maps, tables, figures, the marks, report.html and analysis.json.

    Parameters
    ----------
    analysis
        What to save.
    folder
        It is made if need be.
    overwrite
        Whether to replace results that were saved there before. Files of your own are never replaced.
    figures
        The figures' formats: "svg", "pdf" or "png". SVG is always written.
    control
        Threads and cancel.
    subject
        A name for the report's heading.
    title
        The whole heading, in place of that. By default, an opened analysis keeps its own.
    every_figure
        If not, a heart gets no figure of its profile or of its automatic points, as in a batch.

    Returns
    -------
    pathlib.Path
        That of analysis.json.

    Examples
    --------
    >>> fit = dti.fit_tensors(dti.load_scan(dti.sample_folder("body") / "dwi.nii.gz"))
    >>> dti.save_analysis(fit, "my-fit").name
    'analysis.json'
    """
    # That notice is true only of the folder from which the analysis was opened.
    analysis = replace(analysis, notices=tuple(one for one in analysis.notices if one.code != EDITED))
    analysis = replace(analysis, title=analysis.title if title is None else title.strip())
    path, running, scan = Path(folder).expanduser() / RECORD, control or Control(), analysis.loaded_scan
    record = describe_results(analysis) | {
        "subject": subject,
        "title": analysis.title,
        "figures": list(figures),
        "scan": scan and describe_source(scan, path.parent),
        "recipe": scan and recipe_digest(analysis.definition, scan, analysis.marks, analysis.settings),
        "versions": versions(),
        "mask_notices": describe_notices(ranked(analysis.marks.notices)),
        "maps": list(analysis.maps),
    }

    def write_maps(staging: Path) -> None:
        def write(name: str) -> None:
            write_map(staging / f"{name}.nii.gz", analysis.maps[name], analysis.scan.affine)

        list(in_threads(write, analysis.maps, running))

    def write_the_rest(staging: Path) -> None:
        if scan:
            write_marks(staging / INPUTS, analysis.marks, scan.affine)
        write_results(staging, analysis)
        analysis.definition.files(analysis, staging)
        drawings = [drawing for drawing in drawings_of(analysis) if every_figure or not drawing.is_detail]
        pictures = write_figures(staging, drawings, figures, running)
        (staging / "report.html").write_text(report_of(analysis, subject, pictures, versions()), "utf-8")

    def write_all(staging: Path) -> None:
        # Only compressing frees the GIL, so the maps are written beside all else.
        list(in_threads(lambda write: write(staging), (write_the_rest, write_maps), running))
        running.check()

    write_folder(path, record, write_all, overwrite)
    return path


def record_path(path: str | Path) -> Path:
    """Of an analysis that is named by its folder or by its analysis.json."""
    path = Path(path).expanduser()
    return path / RECORD if path.is_dir() else path


@contextmanager
def _reading(path: Path) -> Iterator[Record]:
    """The record of an analysis whose saved inputs are as they were."""
    record = read_record(path)
    if record is None or record.get("analysis") not in list(KINDS) or "scan" not in record:
        raise InputError(f"{path} is not a saved analysis. Choose a folder that holds {RECORD}.")
    if changed := changed_files(path.parent, _inputs_of(record)):
        raise InputError(
            f"{', '.join(changed)} changed after the analysis was saved, or is missing. Restore it, or run a new analysis."
        )
    try:
        _check_listed(record)
        yield record
    except InputError:
        raise
    except DAMAGE as error:
        raise InputError(f"{path} is damaged ({error}). Restore it, or run a new analysis.") from None


def _check_listed(record: Record) -> None:
    """Format 1 has no seal, so its record may have been edited into naming files that are not the results."""
    named = [f"{name}.nii.gz" for name in record["maps"]] + [f"{name}.csv" for name in record["tables"]]
    if not set(named) <= record["files"].keys():
        raise ValueError("its lists of files disagree")
    if not isinstance(record["subject"], str | None) or not set(record["figures"]) <= set(FIGURE_FORMATS):
        raise ValueError("its subject or its figures are not valid")


def _inputs_of(record: Record) -> dict[str, str]:
    return {name: known for name, known in record["files"].items() if name.startswith(f"{INPUTS}/")}


def _marks_of(record: Record, folder: Path, scan: Scan | None) -> Marks:
    if scan is None:
        return Marks()
    marks = read_marks([folder / name for name in _inputs_of(record)])
    marks = replace(marks, notices=read_notices(record["mask_notices"]))
    return marks_on_grid(marks, folder / INPUTS / "mask.nii.gz", scan)


def _results_of(record: Record, folder: Path, suffixes: tuple[str, ...]) -> Analysis:
    """The tables and replicates, once these and the files with further `suffixes` are known to be as saved."""

    def changed(endings: tuple[str, ...]) -> str:
        files = {name: known for name, known in record["files"].items() if name.endswith(endings)}
        return ", ".join(changed_files(folder, files))

    if names := changed((*suffixes, ".npy", COPIES)):
        raise InputError(
            f"{names} in {folder} changed after it was saved, or is missing. `rerun` makes the results again."
        )
    results = replace(read_results(folder, record), title=str(record.get("title", "")))
    if not (names := changed((".csv",))):
        return results
    if record["format"] == 1:
        text = (
            f"{names} changed after it was saved, and release 0.1.0 kept no exact copy. These are the numbers as "
            "they are in it now, so they may be rounded or edited. `rerun` with --out makes the results again."
        )
        notice = Notice("resaved-table", Rank.WARNING, text)
    else:
        text = f"{names} changed after it was saved. These are the numbers as they were first saved."
        notice = Notice(EDITED, Rank.NOTE, text)
    return replace(results, notices=ranked([*results.notices, notice]))


def open_tables(path: str | Path) -> Analysis:
    """Read a saved analysis's tables, replicates and settings. It needs no scan, and gives no maps.

    Parameters
    ----------
    path
        The folder, or its analysis.json.

    Returns
    -------
    Analysis

    Examples
    --------
    >>> fit = dti.fit_tensors(dti.load_scan(dti.sample_folder("body") / "dwi.nii.gz"))
    >>> list(dti.open_tables(dti.save_analysis(fit, "fit-tables")).tables)
    ['regions', 'histograms']
    """
    with _reading(path := record_path(path)) as record:
        return _results_of(record, path.parent, ())


def open_analysis(path: str | Path, scan: Scan | None = None) -> Analysis:
    """Read saved results, with the numbers that they were saved with.

    Parameters
    ----------
    path
        The folder, or its analysis.json.
    scan
        The scan, if it has moved away from the results.

    Returns
    -------
    Analysis

    Examples
    --------
    >>> fit = dti.fit_tensors(dti.load_scan(dti.sample_folder("body") / "dwi.nii.gz"))
    >>> dti.open_analysis(dti.save_analysis(fit, "saved-fit")).kind
    'fit'
    """
    folder = (path := record_path(path)).parent
    with _reading(path) as record:
        scan = record["scan"] and find_scan(record["scan"], folder, scan)
        results, maps = _results_of(record, folder, (".nii.gz",)), {}
        for name in record["maps"]:
            saved = read_map(file := folder / f"{name}.nii.gz")
            maps[name] = on_grid(saved, file, scan)
            if maps[name] is not saved:
                results = replace(results, notices=ranked([OTHER_SLICES, *results.notices]))
        return replace(results, loaded_scan=scan, marks=_marks_of(record, folder, scan), maps=maps)


def rerun(
    path: str | Path,
    folder: str | Path | None = None,
    *,
    scan: Scan | None = None,
    overwrite: bool = False,
    control: Control | None = None,
) -> Analysis:
    """Repeat a saved analysis from its inputs. A notice says if its method has changed since.

    Parameters
    ----------
    path, scan
        As for `open_analysis`.
    folder
        Where to save the new results, if anywhere.
    overwrite, control
        As for `save_analysis`.

    Returns
    -------
    Analysis

    Examples
    --------
    >>> fit = dti.fit_tensors(dti.load_scan(dti.sample_folder("body") / "dwi.nii.gz"))
    >>> dti.rerun(dti.save_analysis(fit, "first-fit"), "second-fit").kind
    'fit'
    """
    with _reading(path := record_path(path)) as record:
        kind, earlier = KINDS[record["analysis"]], read_earlier(path.parent, record)
        settings, revisions = kind.settings(**record["settings"]), kind.revisions[record["revision"] :]
        scan = record["scan"] and find_scan(record["scan"], path.parent, scan)
        marks = _marks_of(record, path.parent, scan)
        figures, subject = record["figures"], record["subject"]
    if folder is not None:
        check_free(Path(folder).expanduser() / RECORD, overwrite)
    analysis = (
        run(kind, scan, marks, settings, control) if scan else run_on_saved(kind, earlier, settings, control)
    )
    analysis = replace(analysis, title=str(record.get("title", "")))
    if revisions:
        text = f"The method has changed since these results were saved, so some numbers differ. {' '.join(revisions)}"
        analysis = replace(analysis, notices=(Notice("revised", Rank.WARNING, text), *analysis.notices))
    if folder is not None:
        save_analysis(
            analysis, folder, overwrite=overwrite, figures=figures, control=control, subject=subject
        )
    return analysis
