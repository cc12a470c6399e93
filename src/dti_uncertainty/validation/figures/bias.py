"""The five figures of Blackledge's simulation study, and a sixth for coverage."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle

from ...figures.colours import BLUE, GREEN, GREY, RED
from ...figures.drawing.style import NORMAL, SMALL, set_height, tidy

Tables = dict[str, pd.DataFrame]
VIOLIN_FAS, VIOLIN_SNRS = (-0.5, 0.0, 0.5, 0.75**0.5), (10, 20, 50)
HATCHING = "Hatched: an eigenvalue is zero, or above that of free water (3 × 10⁻³ mm²/s)"


def draw_violins(figure: Figure, tables: Tables) -> None:
    set_height(figure, 5)
    densities = tables["densities"].merge(tables["simulations"], on=["fa", "snr", "md", "tensor"])
    grid = figure.subplots(len(VIOLIN_SNRS), len(VIOLIN_FAS), sharex=True, sharey="row")
    for (row, column), axes in np.ndenumerate(grid):
        snr, fa = VIOLIN_SNRS[row], VIOLIN_FAS[column]
        for _, curve in densities[(densities.snr == snr) & np.isclose(densities.fa, fa)].groupby("tensor"):
            place, width = curve.tensor.iloc[0] + 1, 0.45 / curve[["true", "estimated"]].max(axis=None)
            for name, side, colour in (("true", -1, GREEN), ("estimated", 1, RED)):
                seen = curve[curve[name] * width > 0.005]
                axes.fill_betweenx(
                    seen.bias, place, place + side * width * seen[name], color=colour, alpha=0.7, linewidth=0
                )
            axes.hlines(curve.theoretical.iloc[0], place - 0.45, place + 0.45, BLUE, "--", linewidth=1)
        tidy(
            axes,
            "simulation" * (row == len(grid) - 1),
            f"SNR {snr}\nbias (%)" * (column == 0),
            f"FA {fa:.2f}" * (row == 0),
        )
        axes.set_xticks(range(1, densities.tensor.max() + 2))
    keys = [
        Patch(color=GREEN, label="true"),
        Patch(color=RED, label="estimated"),
        Line2D([], [], color=BLUE, ls="--", label="theoretical"),
    ]
    figure.legend(handles=keys, loc="outside lower center", ncols=3, fontsize=SMALL, frameon=False)
    figure.suptitle(f"Densities of the bias at MD {densities.md.iloc[0] * 1e3:g} × 10⁻³ mm²/s", size=NORMAL)


def draw_errors(figure: Figure, tables: Tables) -> None:
    set_height(figure, 4)
    simulations = tables["simulations"][tables["simulations"].realistic].dropna()
    grid = figure.subplots(2, 3, sharex="col", sharey="row")
    for (row, column), axes in np.ndenumerate(grid):
        (measure, what), factor = (
            (("median_error", "median"), ("iqr_error", "IQR"))[row],
            ("snr", "fa", "md")[column],
        )
        levels, place = np.unique(simulations[factor] * (1e3 if factor == "md" else 1), return_inverse=True)
        jitter = (simulations.tensor / simulations.tensor.max() - 0.5) * 0.6
        axes.plot(
            place + jitter, simulations[measure], ".", color=GREY, markersize=1.2, alpha=0.5, rasterized=True
        )
        low, median, high = (
            simulations[measure].groupby(place).quantile(np.array([0.25, 0.5, 0.75])).unstack().to_numpy().T
        )
        axes.errorbar(
            range(len(levels)),
            median,
            (median - low, high - median),
            fmt="s",
            color=RED,
            markersize=3,
            zorder=3,
        )
        axes.axhline(0, color="black", linewidth=0.6)
        axes.set_xticks(range(len(levels)), [f"{level:.2g}" for level in levels])
        axes.set_ylim(*np.percentile(simulations[measure], [0.5, 99.5]))
        tidy(
            axes,
            ("SNR", "FA", "MD (10⁻³ mm²/s)")[column] * row,
            f"error of the {what} (points)" * (column == 0),
        )
    figure.suptitle("Estimated − true, in the realistic cells; red: median and quartiles", size=NORMAL)


def draw_cells(figure: Figure, tables: Tables, measure: str, title: str, limits: tuple[float, float]) -> None:
    set_height(figure, 2.7)
    cells = tables["cells"]
    panels = figure.subplots(1, cells.md.nunique(), sharey=True)
    for axes, (md, rows) in zip(panels, cells.groupby("md"), strict=True):
        values, realistic = (
            rows.pivot(index="fa", columns="snr", values=name) for name in (measure, "realistic")
        )
        image = axes.imshow(values, "viridis", vmin=limits[0], vmax=limits[1], origin="lower", aspect="auto")
        for (row, column), value in np.ndenumerate(values):
            if not realistic.iloc[row, column]:
                axes.add_patch(
                    Rectangle(
                        (column - 0.5, row - 0.5),
                        1,
                        1,
                        fill=False,
                        hatch="////",
                        edgecolor="#ffffff90",
                        linewidth=0,
                    )
                )
            ink = "#111111" if value > np.dot(limits, [0.4, 0.6]) else "white"
            axes.text(
                column,
                row,
                f"{value:.2f}",
                size=SMALL - 1.5,
                color=ink,
                ha="center",
                va="center",
                in_layout=False,
            )
        axes.set_xticks(range(values.shape[1]), values.columns)
        axes.set_yticks(range(len(values)), [f"{fa:.2f}" for fa in values.index])
        tidy(axes, "SNR", "FA" * (axes is panels[0]), f"MD {np.multiply(md, 1e3):g} × 10⁻³ mm²/s")
    figure.colorbar(image, ax=panels, pad=0.01).ax.tick_params(labelsize=SMALL)
    figure.suptitle(title, size=NORMAL)
    figure.supxlabel(HATCHING, size=SMALL)


BIAS_FIGURES: dict[str, Callable[..., None]] = {
    "1_violins": draw_violins,
    "2_errors": draw_errors,
    "3_overlap": partial(
        draw_cells,
        measure="overlap",
        title="Mean overlap of the estimated and the true bias",
        limits=(0.3, 1),
    ),
    "4_osi": partial(draw_cells, measure="osi", title="Overlap similarity index", limits=(0.4, 0.9)),
    "5_z_score": partial(
        draw_cells, measure="abs_z", title="Mean |z| of the theoretical bias", limits=(0, 2)
    ),
    "6_coverage": partial(
        draw_cells,
        measure="coverage",
        title="Coverage of the systematic bias's 95% intervals (20 simulations a cell)",
        limits=(0.5, 1),
    ),
}
