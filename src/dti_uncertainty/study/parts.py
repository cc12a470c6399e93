"""Parts that the definitions of several analyses share."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ..core.errors import InputError
from ..core.signal_models import ISOTROPIC
from .kind import Sheet

if TYPE_CHECKING:
    from pandas import DataFrame

    from .analysis import Analysis

MAX_PRINTED_ROWS = 40
FLOOR_SENTENCE = (
    "The bias that noise gives a region's mean was taken out by simulating the region with magnitude noise, and adjusting "
    "its tissue until the simulated fits gave the observed means."
)
UNEVEN_REVISION = "Error bars and corrections now allow for shells that differ in noise, as with unequal averages, and for a drift."
FLOOR_REVISION = (
    "Regions' values are now freed of the noise floor, and their intervals allow for what that may miss. A bend in the "
    "decay no longer counts as noise, which narrows error bars on scans with three or more b-values. Clipped samples "
    "are left out, and voxels under the noise floor have no error bars."
)
MODEL_REVISION = (
    "One noise model now gives every region its errors of whole frames, also of small patches. The floor that the air "
    "shows is corrected only as far as the tissue confirms it, and real-valued images have none. Crossing fibres and a "
    "step in gain no longer count as noise. Regions of weak signal get a value, and a range of b takes whole shells."
)
INTERVALS_KEY = "In brackets: 95% intervals."


def as_text(table: "DataFrame", metrics: Sequence[str] = ()) -> str:
    """Some of a table's metrics, or else its main measures, for a terminal."""
    from ..figures.tables import main_measures, readable

    rows = table[table.metric.isin(metrics or main_measures(table))]
    return readable(rows).to_string(index=False, max_rows=MAX_PRINTED_ROWS)


def fit_sentences(analysis: "Analysis") -> Iterator[str]:
    """What was fitted and how, and how regions were freed of the noise's bias."""
    if any(ISOTROPIC.measures[0] in set(table.get("metric", ())) for table in analysis.tables.values()):
        yield "The ADC was the slope of an unweighted straight line through the log signal, averaged over any directions."
        if analysis.settings.fit.drops_outliers:
            yield "Outlying samples were left out."
    else:
        yield analysis.settings.describe_fit()
    if "regions" in analysis.tables and not any(
        notice.code == "noise-unknown" for notice in analysis.notices
    ):
        yield FLOOR_SENTENCE


def label_sheets(analysis: "Analysis") -> Iterator[Sheet]:
    from ..figures.tables import readable, voxel_summary

    table = analysis.tables["regions"]
    yield Sheet(
        "Labels: estimate (95% interval)" if table.low.notna().any() else "Labels: estimate",
        readable(table),
        "regions",
    )
    if "histograms" in analysis.tables:
        caption = "The labels' voxels: median (quartiles), and how far the mean moves without the voxels along the contour"
        yield Sheet(caption, voxel_summary(table), "regions")


def label_conclusion(analysis: "Analysis") -> Iterator[str]:
    """One label's main measures, or their ranges over several."""
    from ..figures.catalogue import METRICS
    from ..figures.tables import main_measures, with_interval

    table = analysis.tables["regions"]
    if (known := table.dropna(subset="estimate")).empty:
        yield "No label has a value. The notices say why."
        return
    parts = []
    for name in main_measures(known):
        rows, metric = known[known.metric == name], METRICS[name]
        if len(rows) == 1:
            value = "is " + with_interval(name, *rows[["estimate", "low", "high"]].iloc[0])
        else:
            value = f"runs from {metric.show(rows.estimate.min())} to {metric.show(rows.estimate.max())}"
        parts.append(f"{metric.title} {value}" + (f" × {metric.unit}" if metric.unit else ""))
    where = (
        f"Over the {count:,} labels"
        if (count := known.region.nunique()) > 1
        else f"Over {known.voxels.iloc[0]:,} voxels"
    )
    yield f"{where}, the mean {' and '.join(parts)}."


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
    from ..bootstrap.methods import METHODS, RESIDUAL

    settings, tables = analysis.settings, analysis.tables
    yield from fit_sentences(analysis)
    if not analysis.replicates:
        yield "No image was spare to measure the noise, so no intervals were given."
        return
    if analysis.maps:
        yield f"Each voxel's standard errors came from {settings.bootstrap.cited}."
    if "regions" in tables and (regional := settings.bootstrap.for_noise(analysis.scan)):
        yield (
            f"For regions, {regional.cited} resampled whole images, which keeps the correlation of neighbours' noise."
        )
    if settings.bootstrap.for_noise(analysis.scan) is RESIDUAL and analysis.scan.schemes[0].borrows_noise:
        yield (
            "As few images were spare, the residual bootstrap drew each voxel's errors from the noise in its "
            "neighbours' residuals, and each region's variance was pooled with that which the whole scan predicted."
        )
    used = [METHODS[name] for name in tables["points"].method.unique()] if "points" in tables else []
    if used:
        cited = " and ".join(method.cited for method in used)
        yield f"At points, standard errors came from {cited}, and the replicates' normality was checked by Lilliefors' test."
    yield f"There were {settings.replicates:,} replicates, and 95% intervals rest on the estimate ± Student's t × the standard error."
    if not all(method.uses_neighbours for method in (settings.bootstrap, *used)):
        yield "In single voxels, they were stretched to allow for the bias from noise."
