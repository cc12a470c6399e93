"""Whether the alignment worked: a line through the wall against the frames, before and after."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ...core.scan import Scan
from ..colours import ORANGE
from ..drawing.style import SMALL, Margins, set_height, subplots_within, tidy

MAX_SLICES = 3
BEYOND = 0.3  # of the wall's width, on each side


def draw_alignment(figure: Figure, before: Scan, after: Scan, wall: np.ndarray, table: pd.DataFrame) -> None:
    """A column for each of the slices that moved most. The line crosses the cavity along the axis of most motion."""
    measured = table[table.slice.isin(np.flatnonzero(wall.any(axis=(0, 1))))]
    spreads = measured.groupby("slice")[["shift_i", "shift_j"]].std()
    slices = sorted(spreads.max(axis=1).nlargest(MAX_SLICES).index)
    set_height(figure, 3.1)
    figure.set_figwidth(min(figure.get_figwidth(), 1.1 + 2.4 * len(slices)))
    grid = subplots_within(figure, 2, len(slices), Margins(0.62, 0.05, 0.4, 0.24), wspace=0.05, hspace=0.1)
    for k, column in zip(slices, grid.T, strict=True):
        axis, rows = int(spreads.loc[k].argmax()), table[table.slice == k]
        places = np.argwhere(wall[:, :, k])
        low, high, through = places[:, axis].min(), places[:, axis].max(), round(places[:, 1 - axis].mean())
        margin = round(BEYOND * (high - low))
        along = np.arange(max(low - margin, 0), min(high + margin + 1, wall.shape[axis]))
        line = (through, along) if axis else (along, through)
        in_wall = wall[:, :, k][line]
        ends = (along[[0, -1]] + [-0.5, 0.5] - (low + high) / 2) * before.voxel_size[axis]
        for axes, scan, stage in zip(column, (before, after), ("as acquired", "aligned"), strict=True):
            image = np.nan_to_num(scan.data[:, :, k][line] * before.usable[k], posinf=0, neginf=0)
            # Each frame has a scale of its own, or the shells' contrast would hide the edges.
            image = image / np.maximum(np.percentile(image, 92, axis=0), 1e-30)
            extent = (-0.5, image.shape[1] - 0.5, ends[1], ends[0])
            axes.imshow(image, "gray", vmin=0, vmax=1.25, aspect="auto", extent=extent, interpolation="none")
            is_first, is_after = k == slices[0], stage == "aligned"
            title = "" if is_after else f"slice {k}, along {'ij'[axis]}"
            tidy(axes, "frame" if is_after else "", f"{stage}\nposition (mm)" if is_first else "", title)
            axes.set(xlim=extent[:2], ylim=extent[2:])
            axes.tick_params(labelleft=is_first, left=is_first, labelbottom=is_after)
            edges = ends[0] + (np.flatnonzero(np.diff(in_wall)) + 1) * before.voxel_size[axis]
            axes.hlines(edges, *extent[:2], color="#56d6ff", linewidth=0.5)
        rejected = rows.frame[rows.rejected]
        column[1].plot(
            rejected, np.full(len(rejected), ends[0]), "v", color=ORANGE, markersize=SMALL / 2, clip_on=False
        )
