"""The command that runs the simulation studies."""

from pathlib import Path

import click

from ..core.settings import ScanSettings
from .help import Command
from .options import figures_option, option_for, output_options, progress_bar


@click.command(cls=Command)
@click.argument(
    "study", type=click.Choice(["adversity", "bias", "bootstrap", "verdicts"], case_sensitive=False)
)
@output_options(None, "STUDY-validation")
@option_for(ScanSettings.__dataclass_fields__["seed"])
@figures_option()
def validate(
    study: str, out: Path | None, overwrite: bool, threads: int | None, seed: int, figures: tuple[str, ...]
) -> None:
    """Run a simulation study against known truth: tables and figures."""
    from ..validation.studies import run_study

    out = out or Path(f"{study}-validation")
    with progress_bar(threads, "step") as control:
        headlines = run_study(study, out, ScanSettings(seed=seed).seed, figures, overwrite, control)
    for name, figure in headlines.items():
        click.echo(f"{name}: {figure}")
    click.echo(f"Saved in {out}.")
