"""The commands that open napari."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from ..core.errors import InputError
from .help import Command
from .options import PATH, gradient_options, output_options, progress_bar, take_scan


def _why_no_window() -> str | None:
    """Why no window can open, if none can."""
    if not any(map(find_spec, ("PyQt6", "PySide6", "PyQt5"))):
        return "napari has no Qt binding; install this package with the extra `all`"
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        return "there is no display"
    return None


@click.command(cls=Command)
@click.argument("scan", nargs=-1, type=PATH)
@gradient_options
def view(**options: Any) -> None:
    """Open napari with the widgets docked, on a scan, a saved analysis or a study."""
    if reason := _why_no_window():
        raise InputError(f"The viewer cannot open: {reason}. The other commands need no window.")
    from ..viewer.hooks import is_saved_analysis
    from ..viewer.studies import is_study
    from ..widgets.window import show_window

    if len(options["scan"]) == 1 and not options["series"] and is_study(options["scan"][0]):
        show_window(study=options["scan"][0])
    elif all(map(is_saved_analysis, options["scan"])):
        show_window(analyses=options["scan"])
    else:
        show_window(take_scan(options))


@click.command(cls=Command)
@click.option("--no-viewer", is_flag=True, help="Only write the results.")
@output_options("demo-results")
def demo(no_viewer: bool, out: Path, overwrite: bool, threads: int | None) -> None:
    """Analyse the synthetic samples, then show the heart in napari."""
    from ..samples import run_demo

    click.echo("Analysing the synthetic samples. The first run also compiles, which takes half a minute.")
    if not (no_viewer or _why_no_window()):
        from ..viewer import warm_up

        warm_up.start()
    with progress_bar(threads) as control:
        for folder in run_demo(out, overwrite, control):
            click.echo(f"Saved {folder / 'report.html'}")
    if no_viewer:
        return
    if reason := _why_no_window():
        click.echo(f"The viewer stays closed: {reason}.")
        return
    from ..widgets.window import show_window

    shown = f"The window shows the heart. For the ADC bias, drop {out / 'bias'} on it."
    show_window(analyses=[out / "points", out / "heart"], on_shown=lambda: click.echo(shown))
