"""report.html: one self-contained page."""

import base64
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import jinja2

from ..core.metrics import DIAGONAL_METRICS, METRICS
from ..core.settings import METHODS
from ..figures.overlays import overlays
from .analysis import Analysis
from .provenance import versions
from .wording import describe_methods, describe_scan

MAX_ROWS = 200
TITLES = {
    "fit": "Tensor fit",
    "points": "Bootstrap at points",
    "bootstrap": "Bootstrap of a mask",
    "heart": "Cardiac segments",
    "bias": "ADC bias",
}
OVERLAYS = (
    "systematic_bias",
    "systematic_bias_sd",
    "p_exceeds",
    "md",
    "md_se",
    "fa",
    "fa_se",
    "helix_angle",
    "cone",
)
CAPTIONS = {
    "segments": "Segments: estimate (95% interval of measurement noise)",
    "regions": "Labels: estimate (95% interval of measurement noise)",
    "points": "Points: estimate ± standard error",
}
PAPER_CAPTION = "Points by segment: the replicates' mean ± SD. A star marks each column's largest errors"


def _tables(analysis: Analysis) -> Iterator[tuple[str, Any, str]]:
    for name in filter(analysis.tables.__contains__, CAPTIONS):
        from ..figures.tables import paper_table, readable

        if name == "points" and len(paper := paper_table(analysis.tables[name])):
            yield PAPER_CAPTION, paper, name
        yield CAPTIONS[name], readable(analysis.tables[name]), name


def _definitions(analysis: Analysis, shown: list[str]) -> dict[str, str]:
    names = [name for table in analysis.tables.values() for name in table.get("metric", ())] + shown
    found = {
        METRICS[name].label: METRICS[name].definition
        for name in names
        if name in METRICS and name not in DIAGONAL_METRICS
    }
    methods = [*analysis.tables["points"].method] if "points" in analysis.tables else []
    for method in filter(None, [getattr(analysis.settings, "method", None), *methods]):
        found[f"The {method} bootstrap"] = f"Its standard error (SE) holds {METHODS[method]}."
    if analysis.kind == "bias":
        found["Verdict"] = (
            "Within or beyond, if the whole interval is, after widening by the noise's offset; otherwise undecided."
        )
    return found


def write_report(path: Path, analysis: Analysis, figures: dict[str, bytes], subject: str | None) -> None:
    pages = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.filters["base64"] = lambda content: base64.b64encode(content).decode()
    maps = {name: analysis.maps[name] for name in OVERLAYS if name in analysis.maps}
    methods, references = describe_methods(analysis)
    page = pages.from_string(Path(__file__).with_name("report.html").read_text("utf-8")).render(
        title=TITLES[analysis.kind],
        # A DICOM folder is often named for its patient.
        name=subject
        or ("DICOM series" if any(map(Path.is_dir, analysis.scan.files)) else analysis.scan.name),
        is_heart=analysis.kind == "heart",
        notices=analysis.notices,
        figures=figures,
        overlays=list(overlays(analysis.scan, maps)) if maps else [],
        tables=list(_tables(analysis)),
        max_rows=MAX_ROWS,
        definitions=_definitions(analysis, list(maps)),
        methods=methods,
        references=references,
        scan=describe_scan(analysis.scan),
        settings=asdict(analysis.settings),
        versions=versions(),
    )
    path.write_text(page, "utf-8")
