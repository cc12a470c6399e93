"""The commands that work on saved analyses, cohorts and simulations."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from ..core.errors import InputError
from ..core.settings import SETTINGS
from .analyses import print_outcome
from .options import (
    PATH,
    by_index_option,
    figures_option,
    gradient_options,
    option_for,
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
_ANY_SETTING = {item.name: item for settings in SETTINGS.values() for item in fields(settings)}


@click.command()
@click.argument("analysis", type=PATH)
@output_options(None, "the analysis's own folder, with --overwrite")
@moved_scan_options
def rerun(analysis: Path, out: Path | None, overwrite: bool, threads: int | None, **options: Any) -> None:
    """Repeat a saved analysis, given its folder or its analysis.json."""
    from ..study import saved

    out, scan = out or saved.record_path(analysis).parent, take_scan(options) if options["scan"] else None
    with progress_bar(threads) as control:
        repeated = saved.rerun(analysis, out, scan=scan, overwrite=overwrite, control=control)
    print_outcome(repeated, out)


@click.command()
@click.argument("analysis", type=PATH)
@click.argument("first")
@click.argument("second")
@moved_scan_options
def compare(analysis: Path, first: str, second: str, **options: Any) -> None:
    """FIRST − SECOND with 95% intervals, for two labels or segments ('11', '11 endo') of a saved analysis."""
    from ..figures.tables import describe_difference
    from ..study import api, saved

    opened = saved.open_analysis(analysis, take_scan(options) if options["scan"] else None)
    click.echo("\n".join(describe_difference(api.compare(opened, first, second))))


@click.command()
@click.argument("sheet", type=PATH)
@click.option(
    "--analysis",
    type=click.Choice(list(SETTINGS), case_sensitive=False),
    required=True,
    help="The command to run.",
)
@output_options("batch-results")
@click.option("--scheduler", metavar="ADDRESS", help="A Dask scheduler, whose workers see the same files.")
@by_index_option
@figures_option(("svg",))
@together(option_for(item, with_default=False) for item in _ANY_SETTING.values())
def batch(sheet: Path, analysis: str, out: Path, threads: int | None, **options: Any) -> None:
    """Run a cohort sheet, redoing only subjects whose inputs or settings changed.

    The sheet has the columns subject,scan and, as needed, mask,landmarks,points,frames,group. The settings and
    their defaults are those of the chosen analysis's command.
    """
    from ..study.cohort import run_batch

    given = {name: value for name in _ANY_SETTING if (value := options.pop(name)) is not None}
    if foreign := given.keys() - {item.name for item in fields(SETTINGS[analysis])}:
        raise InputError(f"{analysis} has no setting --{min(foreign).replace('_', '-')}. Leave it out.")
    with progress_bar(threads, "subject") as control:
        cohort = run_batch(sheet, analysis, out, SETTINGS[analysis](**given), control=control, **options)
    for subject, notices in cohort.notices.items():
        for notice in notices:
            click.echo(f"Notice, subject {subject}: {notice}")
    if done := cohort.table.subject.nunique():
        click.echo(
            f"Subjects: {done - len(cohort.kept)} analysed, {len(cohort.kept)} up to date. See {out / 'cohort.csv'}."
        )
    if cohort.failures:
        raise InputError(
            "\n".join(f"Subject {subject} failed: {reason}" for subject, reason in cohort.failures.items())
        )


@click.command()
@click.argument("study", type=click.Choice(["bias", "bootstrap"], case_sensitive=False))
@output_options(None, "STUDY-validation")
@option_for(_ANY_SETTING["seed"])
@figures_option()
def validate(
    study: str, out: Path | None, overwrite: bool, threads: int | None, seed: int, figures: tuple[str, ...]
) -> None:
    """Run a simulation study against known truth: tables and figures."""
    from ..validation.studies import run_study

    out = out or Path(f"{study}-validation")
    with progress_bar(threads, "step") as control:
        headlines = run_study(study, out, SETTINGS["fit"](seed=seed).seed, figures, overwrite, control)
    for name, figure in headlines.items():
        click.echo(f"{name}: {figure}")
    click.echo(f"Saved in {out}.")


COMMANDS = [compare, rerun, batch, validate]
