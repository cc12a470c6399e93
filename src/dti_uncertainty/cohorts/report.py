"""A cohort's tables, figures and report."""

import base64
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

import jinja2

from .. import PRODUCT, __version__, report
from ..io.tables import write_table
from ..report.drawings import export_as
from ..study.kind import Kind
from . import views
from .cohort import Cohort

MAX_ROWS = 200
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
        figures.append((caption, base64.b64encode((folder / f"{name}.svg").read_bytes()).decode()))
    pages = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    style = re.findall(
        "<style>(.*)</style>", Path(report.__file__).with_name("report.html").read_text("utf-8"), re.S
    )
    page = pages.from_string(Path(__file__).with_name("cohort.html").read_text("utf-8")).render(
        style=style[0],
        title=f"{kind.title}: the cohort",
        caveat=kind.caveat,
        conclusion=list(views.conclusion(cohort)),
        quality=views.quality_cells(cohort.tables["quality"]),
        links={title: f"{quote(name)}/report.html" for title, name in folders.items()},
        notices=list(views.shared_notices(cohort)),
        figures=figures,
        tables=list(views.sheets(cohort)),
        max_rows=MAX_ROWS,
        definitions=DEFINITIONS,
        methods=[*views.methods(cohort), f"The software was {PRODUCT} {__version__}."],
    )
    (folder / "report.html").write_text(page, "utf-8")
