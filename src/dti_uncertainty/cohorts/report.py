"""A cohort's tables, figures and report."""

from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

from .. import PRODUCT, __version__
from ..analyses import KINDS
from ..core.blocks import Control
from ..core.notices import Notice
from ..figures.catalogue import METRICS
from ..io.checksums import checksum
from ..io.text.tables import write_table
from ..protocols.bias_metrics import DIAGONAL_METRICS
from ..report.drawings import export_as
from ..report.page import environment
from . import findings, views
from .cohort import TESTS, Cohort
from .quality import titles_of
from .subjects import Task

CONTOURS = "contours.svg"
DEFINITIONS = {
    "Outlier": "A scan whose SNR, rejected frames or values lie over 3.5 robust standard deviations from the median. "
    "Values are medians over its places, and are set against those of its group. It stays in every test.",
}
TEST_DEFINITIONS = {
    "p": "The chance of so large a difference if there is none, for that place alone.",
    "Corrected p": "By Holm's method, over all places and comparisons of that metric in the table. "
    "The files also have p_holm_all, which is corrected over all metrics together.",
}
VISIT_DEFINITIONS = {
    "Repeatability": "The change that 95% of subjects stay under between two visits, if their tissue stays the same. "
    "Give its per cent to the command change, as --repeatability.",
    "Noise": "The share of the variance of the changes that the scans' own error bars explain. "
    "More repeats reduce only that share.",
}


def _definitions(cohort: Cohort) -> dict[str, str]:
    metrics = [
        METRICS[name]
        for name in dict.fromkeys(cohort.summary.get("metric", ()))
        if name not in DIAGONAL_METRICS
    ]
    found = {metric.label: metric.definition for metric in metrics} | DEFINITIONS
    if cohort.tables.keys() & set(TESTS):
        found |= TEST_DEFINITIONS
    has_repeats = "visits" in cohort.tables and cohort.tables["visits"].repeatability.notna().any()
    return found | VISIT_DEFINITIONS if has_repeats else found


def _write_figures(folder: Path, task: Task, cohort: Cohort, control: Control) -> list[tuple[str, bytes]]:
    """Each caption with its SVG. `control.memory` keeps the files, as a scan that is only checked changes none."""
    shown = [checksum(folder / f"{name}.csv") for name in cohort.tables if name != "quality"]
    memory = {} if control.memory is None else control.memory
    if memory.get("shown") != shown:
        memory.clear()
        memory["shown"] = shown
    figures = []
    for name, caption, draw, _ in views.drawings(KINDS[task.kind], cohort, task.settings):
        control.check()
        if name not in memory:
            export_as(draw, folder / name, task.figures)
            memory[name] = {
                file.name: file.read_bytes() for file in folder.glob(f"{name}.*") if file.suffix != ".csv"
            }
        for file, content in memory[name].items():
            (folder / file).write_bytes(content)
        figures.append((caption, memory[name][f"{name}.svg"]))
    return figures


def write_cohort(
    folder: Path, task: Task, cohort: Cohort, folders: Mapping[str, str], control: Control
) -> None:
    """`folder` is staged for the batch's own, where the scans have their `folders`, by title.

    The page names no input, and so gives no reason for a failure.
    """
    kind, quality = KINDS[task.kind], cohort.tables["quality"]
    for name, table in cohort.tables.items():
        write_table(folder / f"{name}.csv", table)
    figures = _write_figures(folder, task, cohort, control)
    template = environment(Path(__file__).parent).get_template("cohort.html")
    page = template.render(
        title=cohort.questions.title or f"{kind.title}: the cohort",
        caveat=kind.caveat,
        conclusion=[findings.overview(cohort)],
        primary=findings.primary_findings(cohort),
        findings=list(findings.other_findings(cohort)),
        ranked=views.ranked_sheet(cohort),
        quality=views.quality_cells(quality),
        excluded=dict(
            zip(titles_of(quality)[quality.excluded], quality.reason[quality.excluded], strict=True)
        ),
        corrected=set(titles_of(quality)[quality.corrected]),
        links={title: f"{quote(name)}/report.html" for title, name in folders.items()},
        notices=[*cohort.warnings]
        + [Notice(one.code, one.rank, f"{scans}: {one}") for scans, one in findings.shared_notices(cohort)],
        figures=figures,
        sheets=list(views.sheets(cohort)),
        contours={
            title: f"{quote(name)}/{CONTOURS}"
            for title, name in folders.items()
            if title in cohort.notices and (task.out / name / CONTOURS).exists()
        },
        definitions=_definitions(cohort),
        methods=" ".join([*findings.methods(cohort), f"The software was {PRODUCT} {__version__}."]),
    )
    (folder / "report.html").write_text(page, "utf-8")
