"""Whether the alignment worked: a line through the wall against the frames, before and after."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ...core.scan import Scan
from ..colours import ORANGE, coloured
from ..drawing.style import SMALL, Margins, set_height, subplots_within, tidy

MAX_SLICES = 3
BEYOND = 0.3  # of the wall's width, on each side
HEIGHT, GAP = 200, 8  # pixels of a slice's strip, and how many of them part it from the one above


def draw_alignment(figure: Figure, before: Scan, after: Scan, wall: np.ndarray, table: pd.DataFrame) -> None:
    """A row for each of the slices that moved most. The line crosses the cavity along the axis of most motion."""
    measured = table[table.slice.isin(np.flatnonzero(wall.any(axis=(0, 1))))]
    spreads = measured.groupby("slice")[["shift_i", "shift_j"]].std()
    slices = sorted(spreads.max(axis=1).nlargest(MAX_SLICES).index)
    set_height(figure, 0.64 + 0.85 * len(slices))
    ((acquired, aligned),) = subplots_within(figure, 1, 2, Margins(0.6, 0.05, 0.4, 0.24), wspace=0.03)
    ends, names, edges, strips = (-0.5, before.data.shape[3] - 0.5), [], [], []
    for row, k in enumerate(slices):
        axis = int(spreads.loc[k].argmax())
        line = _line_through(wall[:, :, k], axis)
        names.append(f"slice {k},\nalong {'ij'[axis]}")
        heights = np.linspace(row + GAP / HEIGHT, row + 1, len(in_wall := wall[:, :, k][line]) + 1)
        edges += heights[1:-1][np.diff(in_wall)].tolist()
        strips.append([_strip(scan.data[:, :, k][line] * before.usable[k]) for scan in (before, after)])
    for axes, title, picture in zip(
        (acquired, aligned), ("As acquired", "Aligned"), np.concatenate(strips, axis=1), strict=True
    ):
        axes.imshow(picture, aspect="auto", extent=(*ends, len(slices), 0), interpolation="none")
        tidy(axes, "frame", "", title)
        axes.hlines(edges, *ends, color="#56d6ff", linewidth=0.5)
        axes.set(xlim=ends, ylim=(len(slices), 0), yticks=[])
        axes.locator_params(axis="x", nbins=4, steps=[1, 2, 5, 10], integer=True)
        axes.spines["left"].set_visible(False)
    acquired.set_yticks(np.arange(len(slices)) + 0.5, names)
    acquired.tick_params(left=False)
    rejected = table[table.rejected & table.slice.isin(slices)]
    tops = np.searchsorted(slices, rejected.slice) + 2 * GAP / HEIGHT
    aligned.plot(rejected.frame, tops, "v", color=ORANGE, markersize=SMALL / 2, clip_on=False)


def _strip(line: np.ndarray) -> np.ndarray:
    """Samples (voxels, frames) as RGB, `HEIGHT` pixels high."""
    line = np.nan_to_num(line, posinf=0, neginf=0)
    # Each frame has a scale of its own, or the shells' contrast would hide the edges.
    grey = coloured(line / np.maximum(1.25 * np.percentile(line, 92, axis=0), 1e-30), ("#000000", "#ffffff"))
    stretched = grey[((np.arange(HEIGHT - GAP) + 0.5) * len(line) / (HEIGHT - GAP)).astype(int)]
    return np.pad(stretched, [(GAP, 0), (0, 0), (0, 0)], constant_values=255)


def _line_through(wall: np.ndarray, axis: int) -> tuple:
    """The index of a line along `axis`, through the middle of a slice's wall and somewhat beyond it."""
    places = np.argwhere(wall)
    low, high, through = places[:, axis].min(), places[:, axis].max(), round(places[:, 1 - axis].mean())
    margin = round(BEYOND * (high - low))
    along = slice(max(low - margin, 0), high + margin + 1)
    return (through, along) if axis else (along, through)
