"""Each frame's shift and misfit, with the rejected ones marked."""

import pandas as pd
from matplotlib.figure import Figure

from .colours import BLUE, GREY, ORANGE, RED
from .style import SMALL, set_height, tidy

MAX_SLICES = 6


def draw_frames(figure: Figure, table: pd.DataFrame) -> None:
    """A column for each slice; of many slices, those with the most rejections."""
    set_height(figure, 3.2)
    slices = sorted(table.groupby("slice").rejected.sum().nlargest(MAX_SLICES).index)
    grid = figure.subplots(2, len(slices), sharex=True, sharey="row", squeeze=False)
    for k, (shifts, misfits) in zip(slices, grid.T, strict=True):
        rows, first = table[table.slice == k], k == slices[0]
        loss = 100 * rows.misfit.fillna(0)
        shifts.plot(rows.frame, rows.shift_i, color=BLUE, linewidth=0.8, label="along i")
        shifts.plot(rows.frame, rows.shift_j, color=ORANGE, linewidth=0.8, label="along j")
        misfits.plot(
            rows.frame[~rows.rejected], loss[~rows.rejected], ".", color=GREY, markersize=4, label="kept"
        )
        misfits.plot(
            rows.frame[rows.rejected], loss[rows.rejected], "x", color=RED, markersize=4, label="rejected"
        )
        tidy(shifts, "", "shift (voxels)" * first, f"slice {k}")
        tidy(misfits, "frame", "signal lost (%)" * first)
        if first:
            figure.legend(
                loc="outside lower center",
                ncols=4,
                fontsize=SMALL,
                frameon=False,
                columnspacing=1,
                handlelength=1.2,
            )
