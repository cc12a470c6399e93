"""Whether the alignment worked: a line through the wall against the frames, before and after."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ...core.scan import Scan
from ..colours import ORANGE, coloured
from ..drawing.style import SMALL, Margins, set_height, subplots_within, tidy

MAX_SLICES = 3
BEYOND = 0.3  # of the wall's width, on each side
GAP = 0.04  # of a slice's height


def draw_alignment(figure: Figure, before: Scan, after: Scan, wall: np.ndarray, table: pd.DataFrame) -> None:
    """A row for each of the slices that moved most. The line crosses the cavity along the axis of most motion."""
    measured = table[table.slice.isin(np.flatnonzero(wall.any(axis=(0, 1))))]
    spreads = measured.groupby("slice")[["shift_i", "shift_j"]].std()
    slices = sorted(spreads.max(axis=1).nlargest(MAX_SLICES).index)
    set_height(figure, 0.64 + 0.85 * len(slices))
    ((acquired, aligned),) = subplots_within(figure, 1, 2, Margins(0.6, 0.05, 0.4, 0.24), wspace=0.03)
    ends, names, edges = (-0.5, before.data.shape[3] - 0.5), [], []
    for row, k in enumerate(slices):
        axis = int(spreads.loc[k].argmax())
        line = _line_through(wall[:, :, k], axis)
        names.append(f"slice {k},\nalong {'ij'[axis]}")
        heights = np.linspace(row + GAP, row + 1, len(in_wall := wall[:, :, k][line]) + 1)
        edges += heights[1:-1][np.diff(in_wall)].tolist()
        for axes, scan in ((acquired, before), (aligned, after)):
            image = np.nan_to_num(scan.data[:, :, k][line] * before.usable[k], posinf=0, neginf=0)
            # Each frame has a scale of its own, or the shells' contrast would hide the edges.
            shares = image / np.maximum(1.25 * np.percentile(image, 92, axis=0), 1e-30)
            grey, extent = coloured(shares, ("#000000", "#ffffff")), (*ends, heights[-1], heights[0])
            axes.imshow(grey, aspect="auto", extent=extent, interpolation="none")
    for axes, title in ((acquired, "As acquired"), (aligned, "Aligned")):
        tidy(axes, "frame", "", title)
        axes.hlines(edges, *ends, color="#56d6ff", linewidth=0.5)
        axes.set(xlim=ends, ylim=(len(slices), 0), yticks=[])
        axes.spines["left"].set_visible(False)
    acquired.set_yticks(np.arange(len(slices)) + 0.5, names)
    acquired.tick_params(left=False)
    rejected = table[table.rejected & table.slice.isin(slices)]
    tops = np.searchsorted(slices, rejected.slice) + 2 * GAP
    aligned.plot(rejected.frame, tops, "v", color=ORANGE, markersize=SMALL / 2, clip_on=False)


def _line_through(wall: np.ndarray, axis: int) -> tuple:
    """The index of a line along `axis`, through the middle of a slice's wall and somewhat beyond it."""
    places = np.argwhere(wall)
    low, high, through = places[:, axis].min(), places[:, axis].max(), round(places[:, 1 - axis].mean())
    margin = round(BEYOND * (high - low))
    along = slice(max(low - margin, 0), high + margin + 1)
    return (through, along) if axis else (along, through)
