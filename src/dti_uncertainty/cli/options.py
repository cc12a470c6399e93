"""The options that commands share, and those made from the settings."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import Field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..core.settings import DEFAULT_FIGURES, FIGURE_FORMATS, ScanSettings, Settings

if TYPE_CHECKING:
    from ..core.blocks import Control
    from ..core.scan import Scan

Decorator = Callable[[Any], Any]
PATH = click.Path(path_type=Path)


def together(decorators: Iterable[Decorator]) -> Decorator:
    ordered = list(decorators)

    def apply(function: Any) -> Any:
        for decorator in reversed(ordered):
            function = decorator(function)
        return function

    return apply


def option_for(item: Field, with_default: bool = True) -> Decorator:
    flag, rules = "--" + item.name.replace("_", "-"), item.metadata
    kind = click.Choice(list(rules["choices"]), case_sensitive=False) if "choices" in rules else item.type
    names = f"{flag}/--no-{flag[2:]}" if item.type is bool else flag
    return click.option(names, type=kind, default=item.default if with_default else None, help=rules["help"])


def settings_options(settings: type[Settings]) -> Decorator:
    """The analysis's own settings come before those that all share."""
    shared = {item.name for item in fields(ScanSettings)}
    return together(map(option_for, sorted(fields(settings), key=lambda item: item.name in shared)))


def take_settings(settings: type[Settings], options: dict[str, Any]) -> Any:
    return settings(**{item.name: options.pop(item.name) for item in fields(settings)})


gradient_options = together(
    [
        click.option("--bval", type=PATH, help="FSL b-values, if they are not found by the image's name."),
        click.option("--bvec", type=PATH, help="FSL directions, likewise."),
        click.option("--grad", type=PATH, help="An MRtrix gradient table, likewise."),
        click.option(
            "--series",
            multiple=True,
            help="Which of a folder's series to read. Repeat it to join several, or give 'all'.",
        ),
        click.option(
            "--steam-rr",
            type=float,
            metavar="MS",
            help="For STEAM, the RR interval that the protocol's b-values assume. 0 says that the scan is not STEAM.",
        ),
    ]
)
scan_argument = click.argument("scan", nargs=-1, required=True, type=PATH)
by_index_option = click.option(
    "--mask-by-index", is_flag=True, help="Ignore the header of a mask that has the scan's shape."
)
threads_option = click.option(
    "--threads", type=click.IntRange(1, 1024), help="All cores by default. It never changes a result."
)
title_option = click.option("--title", default="", metavar="TEXT", help="The heading of the report.")
overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace results that this program saved there before."
)


def figures_option(default: tuple[str, ...] = DEFAULT_FIGURES) -> Decorator:
    help = "A format for the figures; repeat it for several. SVG is always written."
    return click.option(
        "--figures",
        type=click.Choice(FIGURE_FORMATS, case_sensitive=False),
        multiple=True,
        default=default,
        help=help,
    )


def output_options(default: str | None, shown: str | bool = True) -> Decorator:
    out = click.option(
        "--out",
        type=PATH,
        default=default,
        show_default=shown,
        metavar="DIR",
        help="The folder for the results.",
    )
    return together([out, overwrite_option, threads_option])


def take_scan(options: dict[str, Any]) -> "Scan":
    from ..io.scans.load import load_scan

    return load_scan(
        *options.pop("scan"),
        **{name: options.pop(name) for name in ("bval", "bvec", "grad", "series", "steam_rr")},
    )


@contextmanager
def progress_bar(threads: int | None, unit: str = "voxel") -> Iterator["Control"]:
    """Shown on a terminal, for work that takes over a second."""
    from tqdm import tqdm

    from ..core.blocks import Control

    with tqdm(unit=unit, disable=None, leave=False, delay=1, unit_scale=unit == "voxel") as bar:

        def show(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield Control(threads, show, announce=lambda text: bar.write(text, file=sys.stderr))
