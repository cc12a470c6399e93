"""A study run and saved as a folder of tables and figures."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from ..core.blocks import Control
from ..figures.bias_study import BIAS_FIGURES
from ..figures.bootstrap_study import draw_bootstrap_study
from ..io.tables import write_table
from ..report.drawings import export_as
from ..saving.folder import check_free, write_folder
from ..saving.provenance import versions
from .bias import summarise, validate_bias
from .bootstrap import validate_bootstrap
from .regional_bias import regional_coverage


def run_study(
    name: str, out: Path, seed: int, formats: Sequence[str], overwrite: bool, control: Control
) -> dict[str, str]:
    """`name` is bias or bootstrap. Return the study's headline figures."""
    path = out / "validation.json"
    check_free(path, overwrite)
    figures: dict[str, Callable[..., None]]
    if name == "bias":
        tables = validate_bias(control, seed).tables | {"regions": regional_coverage(control, seed)}
        figures, headlines = BIAS_FIGURES, summarise(tables)
    else:
        tables, figures, headlines = (
            validate_bootstrap(control, seed).tables,
            {"bootstrap": draw_bootstrap_study},
            {},
        )

    def write(staging: Path) -> None:
        for stem, table in tables.items():
            write_table(staging / f"{stem}.csv", table)
        for stem, draw in figures.items():
            export_as(partial(draw, tables=tables), staging / stem, formats)

    write_folder(
        path, {"study": name, "seed": seed, "headlines": headlines, "versions": versions()}, write, overwrite
    )
    return headlines
