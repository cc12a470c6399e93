"""The commands that describe a scan, and that run an analysis."""

from pathlib import Path
from typing import Any

import click

from ..core.blocks import Control
from ..core.notices import Rank
from ..core.settings import Settings
from ..study.analysis import Analysis
from ..study.kind import Input, Kind
from ..study.marks import gather_marks
from .help import Command
from .options import (
    PATH,
    Decorator,
    by_index_option,
    figures_option,
    gradient_options,
    output_options,
    progress_bar,
    scan_argument,
    settings_options,
    take_scan,
    take_settings,
    title_option,
    together,
)


@click.command(cls=Command)
@scan_argument
@gradient_options
def info(**options: Any) -> None:
    """Print what a scan holds, and what you can do with it."""
    from ..analyses.tasks import obstacles_in_words, tasks_of
    from ..study.description import describe_scan

    scan = take_scan(options)
    for name, fact in [*describe_scan(scan).items(), *(("Notice", notice) for notice in scan.notices)]:
        click.echo(f"{name + ':':10}{fact}")
    click.echo("\nWith this scan you can:")
    for task in (tasks := tasks_of(scan)):
        if not task.obstacle:
            click.echo(f"  {task.title:24}dti-uncertainty {task.kind.name}")
    for sentence in obstacles_in_words(tasks):
        click.echo(sentence)


def print_outcome(analysis: Analysis, folder: Path) -> None:
    for notice in analysis.notices:
        if notice.rank is not Rank.ROUTINE:
            click.echo(f"{'Warning' if notice.rank is Rank.WARNING else 'Notice'}: {notice}")
    if routine := [notice for notice in analysis.notices if notice.rank is Rank.ROUTINE]:
        click.echo(f"Routine: {' '.join(routine)}")
    for line in analysis.definition.printed(analysis):
        click.echo(line)
    click.echo(f"Saved in {folder}; see report.html there.")


def _mark_option(given: Input) -> Decorator:
    form: dict[str, Any] = {"type": PATH, "metavar": "FILE"}
    if given.numbers:
        form = {"type": float, "nargs": len(given.numbers), "metavar": " ".join(given.numbers)}
    is_required = given.required and not given.is_found
    return click.option(f"--{given.name}", required=is_required, help=given.help, **form)


def _scan_options(kind: Kind) -> tuple[Decorator, Decorator]:
    """Those that come first in the help, and those that come last."""
    marks = [_mark_option(given) for given in kind.inputs]
    frames = click.option(
        "--frames",
        type=PATH,
        metavar="CSV",
        help="Frames to reject or restore by hand: slice,frame,rejected.",
    )
    if any(given.name == "mask" for given in kind.inputs):
        help = "Which of the mask's structures to use, by name. Repeat it for several, or give 'all'."
        marks.append(click.option("--structure", "structures", multiple=True, metavar="NAME", help=help))
    return together([scan_argument, *marks]), together([frames, by_index_option, gradient_options])


def _analyse(kind: Kind, settings: Settings, options: dict[str, Any], control: Control) -> Analysis:
    from ..saving.analyses import open_tables
    from ..study.running import run, run_on_saved

    if kind.saved_inputs:
        return run_on_saved(
            kind, {role: open_tables(options[role]) for role in kind.saved_inputs}, settings, control
        )
    scan = take_scan(options)
    return run(kind, scan, gather_marks(scan, **options), settings, control)


def command_of(kind: Kind) -> click.Command:
    """The command that runs an analysis and saves it."""
    if kind.saved_inputs:
        first, last = together(click.argument(role, type=PATH) for role in kind.saved_inputs), together([])
    else:
        first, last = _scan_options(kind)

    @click.command(kind.name, cls=Command, help=kind.summary)
    @first
    @output_options(f"{kind.name}-results")
    @title_option
    @settings_options(kind.settings)
    @last
    @figures_option()
    def command(
        out: Path, overwrite: bool, threads: int | None, figures: tuple[str, ...], title: str, **options: Any
    ) -> None:
        settings = take_settings(kind.settings, options)
        with progress_bar(threads) as control:
            from ..saving.analyses import RECORD, save_analysis
            from ..saving.folder import check_free

            check_free(out / RECORD, overwrite)
            analysis = _analyse(kind, settings, options, control)
            save_analysis(analysis, out, overwrite=overwrite, figures=figures, control=control, title=title)
        print_outcome(analysis, out)

    return command
