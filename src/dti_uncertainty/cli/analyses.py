"""The commands that analyse one scan."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..core.settings import SETTINGS, BiasSettings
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
    together,
)

if TYPE_CHECKING:
    from ..study.analysis import Analysis

MAX_PRINTED_ROWS = 40


@click.command()
@scan_argument
@gradient_options
def info(**options: Any) -> None:
    """Print a scan's grid, scheme, SNR and notices, and which methods it supports."""
    from ..study.wording import describe_scan

    scan = take_scan(options)
    for name, fact in [*describe_scan(scan).items(), *(("Notice", notice) for notice in scan.notices)]:
        click.echo(f"{name + ':':10}{fact}")


def print_outcome(analysis: "Analysis", folder: Path) -> None:
    for notice in analysis.notices:
        click.echo(f"Notice: {notice}")
    from ..study.analysis import MAIN_TABLES

    if name := MAIN_TABLES.get(analysis.kind):
        from ..figures.tables import readable

        table = analysis.tables[name]
        table = table[table.metric.isin(["systematic_bias"] if analysis.kind == "bias" else ["md", "fa"])]
        table = readable(table[table.layer == "wall"] if name == "segments" else table)
        click.echo(table.to_string(index=False, max_rows=MAX_PRINTED_ROWS))
        if isinstance(analysis.settings, BiasSettings):
            click.echo(
                f"Verdicts are against ±{analysis.settings.tolerance:g}%. Positive: the candidate reads lower."
            )
        click.echo("In brackets: 95% intervals.\n" * (name != "points"), nl=False)
    click.echo(f"Saved in {folder}; see report.html there.")


def _analysis_command(kind: str, summary: str, *own: Decorator) -> click.Command:
    @click.command(kind, help=summary)
    @scan_argument
    @together(own)
    @output_options(f"{kind}-results")
    @settings_options(SETTINGS[kind])
    @click.option(
        "--frames",
        type=PATH,
        metavar="CSV",
        help="Frames to reject or restore by hand: slice,frame,rejected.",
    )
    @by_index_option
    @gradient_options
    @figures_option()
    def command(
        out: Path, overwrite: bool, threads: int | None, figures: tuple[str, ...], **options: Any
    ) -> None:
        settings = take_settings(SETTINGS[kind], options)
        from ..study.analysis import run
        from ..study.folder import check_free
        from ..study.marks import gather_marks
        from ..study.saved import RECORD, save_analysis

        check_free(out / RECORD, overwrite)
        scan = take_scan(options)
        with progress_bar(threads) as control:
            analysis = run(kind, scan, gather_marks(scan, **options), settings, control)
            save_analysis(analysis, out, overwrite=overwrite, figures=figures, control=control)
        print_outcome(analysis, out)

    return command


def _mask(
    help: str = "A mask or label map. By default, all that is clearly above the noise.",
    required: bool = False,
) -> Decorator:
    return click.option("--mask", type=PATH, metavar="FILE", required=required, help=help)


def _sheet(name: str, help: str, required: bool = True) -> Decorator:
    return click.option(
        name, type=PATH, metavar="CSV", required=required, help=f"{help}, with the columns name,i,j,k."
    )


@click.command()
@scan_argument
@click.option(
    "--at", type=int, nargs=3, required=True, metavar="I J K", help="The voxel's zero-based indices."
)
@click.option("--stock", is_flag=True, help="Sample with emcee's stock moves, as a reference.")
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
    from ..study.api import inspect_voxel
    from ..study.drawings import save_voxel

    settings = take_settings(BiasSettings, options)
    save_voxel(
        inspect_voxel(take_scan(options), at, settings, stock=stock), settings, out, figures, overwrite
    )
    click.echo(f"Saved in {out}.")


COMMANDS = [
    info,
    _analysis_command("fit", "Fit tensors: maps of MD, FA and the tensor.", _mask()),
    _analysis_command(
        "points", "Standard errors of MD and FA at points, by Pieciak's ROI bootstrap.",
        _sheet("--points", "The points"), _mask("Neighbours outside this mask stay out of a point's pool."),
    ),
    _analysis_command("bootstrap", "Maps of standard errors and intervals, and a table by label.", _mask()),
    _analysis_command(
        "heart", "The 17 AHA segments with intervals, fibre angles, and bull's-eyes.",
        _mask("The left ventricle's wall.", required=True), _sheet("--landmarks", "The anterior and inferior RV insertions"),
        _sheet("--points", "Points in place of the 33 automatic ones", required=False),
    ),
    _analysis_command("bias", "Predict the ADC bias of one protocol against another, after Blackledge.", _mask()),
    voxel,
]  # fmt: skip
