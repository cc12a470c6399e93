"""Parts that the definitions of several analyses share."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ..core.errors import InputError
from .kind import Sheet

if TYPE_CHECKING:
    from pandas import DataFrame

    from .analysis import Analysis

MAX_PRINTED_ROWS = 40
INTERVALS_KEY = "In brackets: 95% intervals."


def as_text(table: "DataFrame", metrics: Sequence[str]) -> str:
    """Some of a table's metrics, for a terminal."""
    from ..figures.tables import readable

    return readable(table[table.metric.isin(metrics)]).to_string(index=False, max_rows=MAX_PRINTED_ROWS)


def label_sheets(analysis: "Analysis") -> Iterator[Sheet]:
    from ..figures.tables import readable

    yield Sheet("Labels: estimate (95% interval)", readable(analysis.tables["regions"]), "regions")


def label_place(analysis: "Analysis", text: str) -> tuple[str, dict[str, Any]]:
    """A label by its number or by its name, in any letter case."""
    if text.strip().isdecimal():
        return "regions", {"region": int(text)}
    table = analysis.tables["regions"]
    names = zip(table.region, table.get("label_name", ()), strict=False)
    named = {label for label, name in names if name and name.casefold() == text.strip().casefold()}
    if len(named) != 1:
        raise InputError(
            f"{text!r} names {'several places' if named else 'no place'}. Give a label's number."
        )
    return "regions", {"region": named.pop()}


def bootstrap_sentences(analysis: "Analysis") -> Iterator[str]:
    """How the error bars of an analysis's voxels, regions and points were made."""
    from ..bootstrap.methods import METHODS

    settings, tables = analysis.settings, analysis.tables
    yield settings.describe_fit()
    if analysis.maps:
        yield f"Each voxel's standard errors came from {settings.bootstrap.cited}."
    if "regions" in tables and (regional := settings.bootstrap.for_noise(analysis.scan)):
        yield (
            f"For regions, {regional.cited} resampled whole images, "
            "which keeps the correlation of neighbours' noise, and its estimate of bias was subtracted from FA."
        )
    used = [METHODS[name] for name in tables["points"].method.unique()] if "points" in tables else []
    if used:
        cited = " and ".join(method.cited for method in used)
        yield f"At points, standard errors came from {cited}, and the replicates' normality was checked by Lilliefors' test."
    yield f"There were {settings.replicates:,} replicates, and 95% intervals are the estimate ± Student's t × the standard error."
    if not all(method.uses_neighbours for method in (settings.bootstrap, *used)):
        yield "In single voxels, they were stretched to allow for the bias from noise."
