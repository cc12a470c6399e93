"""A study run and saved as a folder of tables and figures."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pandas import DataFrame

from ..core.blocks import Control
from ..io.text.tables import write_table
from ..report.drawings import export_as
from ..saving.folder import check_free, write_folder
from ..saving.provenance import versions
from . import adversity
from .bias import summarise, validate_bias
from .bootstrap import validate_bootstrap
from .figures.adversity import draw_adversity_study
from .figures.bias import BIAS_FIGURES
from .figures.bootstrap import draw_bootstrap_study
from .regional_bias import regional_coverage
from .verdicts import summarise_verdicts, validate_verdicts

Tables = dict[str, DataFrame]


class Study(NamedTuple):
    """From a control and a seed to tables, and from those to figures by name and to headline figures."""

    run: Callable[[Control, int], Tables]
    figures: Mapping[str, Callable[..., None]]
    summarise: Callable[[Tables], dict[str, str]] = lambda tables: {}


STUDIES = {
    "adversity": Study(
        adversity.validate_adversity, {"adversity": draw_adversity_study}, adversity.summarise
    ),
    "bias": Study(
        lambda control, seed: (
            validate_bias(control, seed).tables | {"regions": regional_coverage(control, seed)}
        ),
        BIAS_FIGURES,
        summarise,
    ),
    "bootstrap": Study(
        lambda control, seed: validate_bootstrap(control, seed).tables, {"bootstrap": draw_bootstrap_study}
    ),
    "verdicts": Study(validate_verdicts, {}, summarise_verdicts),
}


def run_study(
    name: str, out: Path, seed: int, formats: Sequence[str], overwrite: bool, control: Control
) -> dict[str, str]:
    """Return the study's headline figures."""
    path, study = out / "validation.json", STUDIES[name]
    check_free(path, overwrite)
    tables = study.run(control, seed)
    headlines = study.summarise(tables)

    def write(staging: Path) -> None:
        for stem, table in tables.items():
            write_table(staging / f"{stem}.csv", table)
        for stem, draw in study.figures.items():
            export_as(partial(draw, tables=tables), staging / stem, formats)

    write_folder(
        path, {"study": name, "seed": seed, "headlines": headlines, "versions": versions()}, write, overwrite
    )
    return headlines
