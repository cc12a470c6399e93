"""The commands that work on saved analyses."""

from pathlib import Path
from typing import Any

import click

from .analyses import print_outcome
from .help import Command
from .options import (
    PATH,
    gradient_options,
    output_options,
    progress_bar,
    take_scan,
    together,
)

moved_scan_options = together(
    [
        click.option("--scan", type=PATH, multiple=True, help="Where the scan is now, if it has moved."),
        gradient_options,
    ]
)


@click.command(cls=Command)
@click.argument("analysis", type=PATH)
@output_options(None, "the analysis's own folder, with --overwrite")
@moved_scan_options
def rerun(analysis: Path, out: Path | None, overwrite: bool, threads: int | None, **options: Any) -> None:
    """Repeat a saved analysis, given its folder or its analysis.json."""
    from ..saving import analyses as saved

    out, scan = out or saved.record_path(analysis).parent, take_scan(options) if options["scan"] else None
    with progress_bar(threads) as control:
        repeated = saved.rerun(analysis, out, scan=scan, overwrite=overwrite, control=control)
    print_outcome(repeated, out)


@click.command(cls=Command)
@click.argument("analysis", type=PATH)
@click.argument("first")
@click.argument("second")
@moved_scan_options
def compare(analysis: Path, first: str, second: str, **options: Any) -> None:
    """FIRST − SECOND with 95% intervals, for two labels or segments ('11', '11 endo') of a saved analysis."""
    from ..figures.tables import describe_difference
    from ..saving.analyses import open_analysis, open_tables
    from ..study import comparison

    opened = open_analysis(analysis, take_scan(options)) if options["scan"] else open_tables(analysis)
    click.echo("\n".join(describe_difference(comparison.compare(opened, first, second))))
