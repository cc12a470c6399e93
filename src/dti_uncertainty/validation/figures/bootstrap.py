"""The simulation study of the bootstraps, as one figure."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator
from pandas import DataFrame

from ...figures.drawing.style import NORMAL, SMALL, set_height, tidy

SERIES = {  # (method, tissue): label, Okabe–Ito colour, marker
    ("residual", "uniform"): ("residual", "#0072B2", "o"),
    ("wild", "uniform"): ("wild", "#E69F00", "s"),
    ("repetition", "uniform"): ("repetition", "#009E73", "D"),
    ("roi", "uniform"): ("ROI, uniform tissue", "#CC79A7", "v"),
    ("roi", "varying"): ("ROI, varying tissue", "#D55E00", "^"),
}
MARK: dict[str, Any] = {"markersize": 3.5, "markeredgewidth": 0.7, "linestyle": ""}
RATIOS = (0.6, 0.7, 0.8, 0.9, 1, 1.2, 1.4, 1.6, 2, 3)
VOXEL_SNR = 15  # the lowest at which the error bars are meant to hold


def draw_bootstrap_study(figure: Figure, tables: dict[str, DataFrame]) -> None:
    """A row for MD and one for FA: voxels' standard errors, their coverage, and regions' coverage.

    A mark is the mean over schemes (and, for regions, SNRs), and its whisker their range. Voxels are
    shown at one SNR.
    """
    set_height(figure, 4.8)
    voxels, regions = tables["voxels"][tables["voxels"].snr == VOXEL_SNR], tables["regions"]
    grid = figure.subplots(2, 3)
    for (errors, of_voxels, of_regions), metric in zip(grid, ("md", "fa"), strict=True):
        rows, name, title = voxels[voxels.metric == metric], metric.upper(), f"Voxels at SNR {VOXEL_SNR}"
        errors.set_yscale("log")
        errors.set_yticks(RATIOS, [f"{ratio:g}" for ratio in RATIOS])
        errors.yaxis.set_minor_locator(NullLocator())
        _draw_voxels(errors, rows, "rms_se_ratio", 1)
        errors.set_ylim(0.97 * rows.rms_se_ratio.min(), 1.03 * rows.rms_se_ratio.max())
        tidy(errors, "true FA", f"{name}: rms SE ÷ true SD", title)
        _draw_voxels(of_voxels, rows, "coverage", 100)
        tidy(of_voxels, "true FA", f"{name}: coverage (%)", title)
        _draw_regions(of_regions, regions[regions.metric == metric])
        tidy(of_regions, "noise", f"{name}: coverage (%)", f"Regions of {regions.voxels.iloc[0]} voxels")
        for axes, target in ((errors, 1), (of_voxels, 95), (of_regions, 95)):
            axes.axhline(target, color="0.55", linewidth=0.7, linestyle="--", zorder=0)
        for axes in (of_voxels, of_regions):
            axes.set_ylim(top=100.5)
    for axes, letter in zip(grid.flat, "abcdef", strict=True):
        axes.set_title(letter, loc="left", size=NORMAL + 1, weight="bold")
    keys = [
        Line2D([], [], color=colour, marker=marker, label=label, **MARK)
        for label, colour, marker in SERIES.values()
    ]
    keys.append(
        Line2D([], [], color="0.3", marker="o", fillstyle="none", label="voxels taken as independent", **MARK)
    )
    figure.legend(
        handles=keys,
        loc="outside lower center",
        ncols=len(keys),
        frameon=False,
        fontsize=SMALL,
        handletextpad=0.1,
        columnspacing=1,
        title="Marks are means over the schemes, and whiskers their range",
        title_fontsize=SMALL,
    )


def _draw_voxels(axes: Axes, rows: DataFrame, score: str, scale: float) -> None:
    levels = sorted(rows.fa.unique())
    for number, ((method, tissue), (_, colour, marker)) in enumerate(SERIES.items()):
        scores = rows[(rows.method == method) & (rows.tissue == tissue)].groupby("fa")[score]
        places = [levels.index(fa) + 0.14 * (number - 2) for fa, _ in scores]
        _draw_ranges(axes, places, scale * scores.agg(["mean", "min", "max"]), color=colour, marker=marker)
    axes.set_xticks(range(len(levels)), [f"{fa:g}" for fa in levels])


def _draw_regions(axes: Axes, rows: DataFrame) -> None:
    kinds = list(rows.noise.unique())
    for number, (method, of_method) in enumerate(rows.groupby("method", sort=False)):
        _, colour, marker = SERIES[method, "uniform"]
        for score, shift in (("coverage", -0.3), ("naive_coverage", 0.08)):
            ranges = 100 * of_method.groupby("noise")[score].agg(["mean", "min", "max"]).loc[kinds]
            places = [place + shift + 0.11 * number for place in range(len(kinds))]
            _draw_ranges(axes, places, ranges, color=colour, marker=marker, hollow=score != "coverage")
    axes.set_xticks(range(len(kinds)), kinds)
    axes.set_xlim(-0.5, len(kinds) - 0.5)


def _draw_ranges(
    axes: Axes, places: list[float], ranges: DataFrame, color: str, marker: str, hollow: bool = False
) -> None:
    axes.vlines(places, ranges["min"], ranges["max"], color=color, linewidth=0.8)
    axes.plot(
        places, ranges["mean"], color=color, marker=marker, fillstyle="none" if hollow else "full", **MARK
    )
