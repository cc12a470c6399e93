"""A cohort's tables, figures and report."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from .. import PRODUCT, __version__
from ..core.notices import Notice
from ..io.tables import write_table
from ..report.drawings import export_as
from ..report.page import environment
from ..study.kind import Kind
from . import views
from .cohort import Cohort

DEFINITIONS = {
    "Outlier": "A scan whose SNR, rejected frames or values lie over 3.5 robust standard deviations from the median. "
    "Values are medians over its places, and are set against those of its group. It stays in every test.",
    "p": "The chance of so large a difference if there is none, for that place alone.",
    "Corrected p": "By Holm's method, over all places and comparisons of that metric in the table. "
    "The files also have p_holm_all, which is corrected over all metrics together.",
    "Repeatability": "The change that 95% of subjects stay under between two visits, if their tissue stays the same. "
    "Give its per cent to the `change` command.",
    "Noise": "The share of the variance of the changes that the scans' own error bars explain. "
    "More repeats reduce only that share.",
}


def write_cohort(
    folder: Path, kind: Kind, cohort: Cohort, folders: Mapping[str, str], formats: Sequence[str]
) -> None:
    """`folders` are the scans' own, by title. The page names no input, and so gives no reason for a failure."""
    for name, table in cohort.tables.items():
        write_table(folder / f"{name}.csv", table)
    figures = []
    for name, caption, draw in views.drawings(kind, cohort):
        export_as(draw, folder / name, formats)
        figures.append((caption, (folder / f"{name}.svg").read_bytes()))
    overview, *findings = views.conclusion(cohort)
    template = environment(Path(__file__).parent).get_template("cohort.html")
    page = template.render(
        title=f"{kind.title}: the cohort",
        caveat=kind.caveat,
        conclusion=[overview],
        findings=findings,
        quality=views.quality_cells(cohort.tables["quality"]),
        links={title: f"{quote(name)}/report.html" for title, name in folders.items()},
        notices=[
            Notice(one.code, one.rank, f"{scans}: {one}") for scans, one in views.shared_notices(cohort)
        ],
        figures=figures,
        sheets=list(views.sheets(cohort)),
        definitions=DEFINITIONS,
        methods=" ".join([*views.methods(cohort), f"The software was {PRODUCT} {__version__}."]),
    )
    (folder / "report.html").write_text(page, "utf-8")
