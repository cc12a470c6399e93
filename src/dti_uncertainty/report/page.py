"""report.html: one self-contained page."""

import base64
from dataclasses import asdict
from datetime import date
from functools import cache
from pathlib import Path

import jinja2

from ..bootstrap.methods import METHODS
from ..core.notices import Rank
from ..figures.catalogue import METRICS
from ..figures.overlays import strip_of
from ..protocols.bias_metrics import DIAGONAL_METRICS
from ..study.analysis import Analysis
from ..study.budget import budget_of
from ..study.description import describe_scan
from .methods import describe_methods
from .sheets import MAX_ROWS, UNBROKEN, fitted


def _definitions(analysis: Analysis) -> dict[str, str]:
    """Of every metric and bootstrap that the report shows."""
    kind, tables = analysis.definition, analysis.tables.values()
    names = [
        *(name for table in tables for name in table.get("metric", ())),
        *(name for name in kind.overlays if name in analysis.maps),
    ]
    metrics = [
        METRICS[name] for name in dict.fromkeys(names) if name in METRICS and name not in DIAGONAL_METRICS
    ]
    found = {metric.label: metric.definition for metric in metrics}
    used = {
        getattr(analysis.settings, "method", None),
        *(name for table in tables for name in table.get("method", ())),
    }
    for method in METHODS.values():
        if method.name in used:
            found[f"The {method.title} bootstrap"] = f"Its standard error (SE) holds {method.answers}."
    return found | dict(kind.definitions)


@cache
def environment(folder: Path | None = None) -> jinja2.Environment:
    """Templates that escape all text. Those in `folder` may extend base.html, and import parts.html."""
    loader = jinja2.FileSystemLoader([*([folder] if folder else []), Path(__file__).parent])
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.filters |= {"base64": lambda content: base64.b64encode(content).decode(), "fitted": fitted}
    pages.globals |= {"Rank": Rank, "MAX_ROWS": MAX_ROWS, "UNBROKEN": UNBROKEN, "today": date.today}
    return pages


def report_of(
    analysis: Analysis, subject: str | None, figures: dict[str, bytes], versions: dict[str, str]
) -> str:
    """`figures` are SVG by caption. The page names no file, which might identify a patient."""
    kind, scan, marks = analysis.definition, analysis.loaded_scan, analysis.marks
    maps = {name: analysis.maps[name] for name in kind.overlays if name in analysis.maps}
    methods, references = describe_methods(analysis)
    diagnostics = list(kind.diagnostics(analysis))
    template = environment().get_template("report.html")
    return template.render(
        figures=figures,
        title=analysis.title or (f"{kind.title}: {subject}" if subject else kind.title),
        byline=[analysis.title and kind.title, scan and scan.scanner.name],
        front=kind.front and kind.front(analysis),
        diagnostics=diagnostics,
        caveat=kind.caveat,
        conclusion=list(kind.conclusion(analysis)),
        notices=[notice for notice in analysis.notices if notice not in diagnostics],
        strip=strip_of(analysis.scan, maps, marks.labels, marks.label_names) if maps else None,
        sheets=list(kind.sheets(analysis)),
        budget=budget_of(analysis),
        definitions=_definitions(analysis),
        methods=methods,
        references=references,
        scan=describe_scan(scan) if scan else {},
        settings=asdict(analysis.settings),
        versions=versions,
    )
