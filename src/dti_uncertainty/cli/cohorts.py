"""The command that runs a cohort."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from ..analyses import batch_kinds
from ..core.errors import InputError
from ..core.notices import Rank
from .help import Command
from .options import (
    PATH,
    by_index_option,
    figures_option,
    option_for,
    output_options,
    progress_bar,
    title_option,
    together,
)

MOST_PRINTED = 3  # of the ranked findings


def batch_command() -> click.Command:
    """It takes the settings of every analysis, and refuses those that the chosen one lacks."""
    kinds = batch_kinds()
    any_setting = {item.name: item for kind in kinds.values() for item in fields(kind.settings)}

    @click.command(cls=Command)
    @click.argument("sheet", type=PATH)
    @click.option(
        "--analysis",
        type=click.Choice(list(kinds), case_sensitive=False),
        required=True,
        help="The command to run.",
    )
    @click.option(
        "--primary",
        metavar="METRIC[:PLACE]",
        default="",
        help="The endpoint chosen beforehand, as in abs_e2a:septum. It comes first, and is not corrected for the others.",
    )
    @click.option(
        "--adjust",
        metavar="COLUMNS",
        default="",
        help="Compare groups at equal values of these columns, as in age,sex.",
    )
    @output_options("batch-results")
    @title_option
    @click.option(
        "--scheduler", metavar="ADDRESS", help="A Dask scheduler, whose workers see the same files."
    )
    @by_index_option
    @figures_option(("svg",))
    @together(option_for(item, with_default=False) for item in any_setting.values())
    def batch(sheet: Path, analysis: str, out: Path, threads: int | None, **options: Any) -> None:
        """Run a cohort sheet, and test its groups and visits. Only changed subjects are redone.

        The sheet, a CSV file or an Excel workbook, has the columns subject,scan and, as needed,
        group,visit,mask,landmarks,points,frames. Corrections made in the window are kept. The settings and their
        defaults are those of the chosen analysis's command.
        """
        from ..cohorts.batch import run_batch
        from ..cohorts.findings import other_findings, overview, primary_findings, shared_notices

        given = {name: value for name in any_setting if (value := options.pop(name)) is not None}
        if foreign := given.keys() - {item.name for item in fields(kinds[analysis].settings)}:
            raise InputError(f"{analysis} has no setting --{min(foreign).replace('_', '-')}. Leave it out.")
        with progress_bar(threads, "subject") as control:
            cohort = run_batch(
                sheet, analysis, out, kinds[analysis].settings(**given), control=control, **options
            )
        for subject, notices in cohort.notices.items():
            for notice in notices:
                if notice.rank is Rank.WARNING:
                    click.echo(f"Warning, subject {subject}: {notice}")
        for subjects, notice in shared_notices(cohort):
            if notice.rank is Rank.NOTE:
                click.echo(f"Notice, subject {subjects}: {notice}")
        if cohort.pooled:
            click.echo("\n".join(kinds[analysis].printed(cohort.pooled)))
        if done := len(cohort.notices):
            warnings = [f"Warning: {notice}" for notice in cohort.warnings]
            primary = [f"Primary endpoint. {finding}" for finding in primary_findings(cohort)]
            click.echo(
                "\n".join([overview(cohort), *warnings, *primary, *other_findings(cohort, MOST_PRINTED)])
            )
            click.echo(
                f"Scans: {done - len(cohort.kept)} analysed, {len(cohort.kept)} up to date. See {out / 'report.html'}."
            )
        if cohort.failures:
            raise InputError(
                "\n".join(
                    f"Subject {subject} failed: {reason}" for subject, reason in cohort.failures.items()
                )
            )

    return batch
