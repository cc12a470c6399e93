"""report.html: one self-contained page."""

import base64
from dataclasses import asdict
from pathlib import Path

import jinja2

from ..bayes.metrics import DIAGONAL_METRICS
from ..bootstrap.methods import METHODS
from ..figures.metrics import METRICS
from ..figures.overlays import overlays
from ..study.analysis import Analysis
from ..study.description import describe_scan
from .methods import describe_methods

MAX_ROWS = 200


def _definitions(analysis: Analysis) -> dict[str, str]:
    """Of every metric and bootstrap that the report shows."""
    kind, tables = analysis.definition, analysis.tables.values()
    names = [*(name for table in tables for name in table.get("metric", ())), *kind.overlays]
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


def write_report(
    path: Path, analysis: Analysis, figures: dict[str, bytes], subject: str | None, versions: dict[str, str]
) -> None:
    """`figures` are SVG by caption. The page names no file, since a file's name may identify a patient."""
    pages = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.filters["base64"] = lambda content: base64.b64encode(content).decode()
    kind, scan = analysis.definition, analysis.loaded_scan
    maps = {name: analysis.maps[name] for name in kind.overlays if name in analysis.maps}
    methods, references = describe_methods(analysis)
    page = pages.from_string(Path(__file__).with_name("report.html").read_text("utf-8")).render(
        title=f"{kind.title}: {subject}" if subject else kind.title,
        caveat=kind.caveat,
        conclusion=" ".join(kind.conclusion(analysis)),
        notices=analysis.notices,
        figures=figures,
        overlays=list(overlays(analysis.scan, maps)) if maps else [],
        tables=list(kind.sheets(analysis)),
        max_rows=MAX_ROWS,
        definitions=_definitions(analysis),
        methods=methods,
        references=references,
        scan=describe_scan(scan) if scan else {},
        settings=asdict(analysis.settings),
        versions=versions,
    )
    path.write_text(page, "utf-8")
