"""The command that shows one voxel's posterior."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from ..analyses.bias import inspect_voxel
from ..protocols.settings import STOCK, BiasSettings
from .help import Command
from .options import (
    figures_option,
    gradient_options,
    output_options,
    scan_argument,
    settings_options,
    take_scan,
    take_settings,
)


@click.command(cls=Command)
@scan_argument
@click.option(
    "--at", type=int, nargs=3, required=True, metavar="I J K", help="The voxel's zero-based indices."
)
@click.option("--stock", is_flag=True, help="The same as --sampler stock.")
@output_options("voxel-results")
@settings_options(BiasSettings)
@gradient_options
@figures_option()
def voxel(
    at: tuple[int, int, int],
    stock: bool,
    out: Path,
    overwrite: bool,
    figures: tuple[str, ...],
    **options: Any,
) -> None:
    """One voxel's posterior: its draws, and a figure of the bias, the fit and the chains."""
    from ..saving.voxel import save_voxel

    settings = take_settings(BiasSettings, options)
    if stock:
        settings = replace(settings, sampler=STOCK)
    save_voxel(inspect_voxel(take_scan(options), at, settings), settings, out, figures, overwrite)
    click.echo(f"Saved in {out}.")
