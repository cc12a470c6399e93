"""Each frame's motion and misfit, with the rejected ones marked."""

import pandas as pd
from matplotlib.figure import Figure

from ..colours import BLUE, GREY, ORANGE, RED
from ..drawing.style import SMALL, Margins, set_height, subplots_within, tidy

MAX_SLICES = 6
MOTIONS = {
    "shift_i": ("along i", BLUE),
    "shift_j": ("along j", ORANGE),
    "deformation": ("deformation", "black"),
}


def draw_frames(figure: Figure, table: pd.DataFrame) -> None:
    """A column for each slice; of many slices, those with the most rejections."""
    set_height(figure, 3.2)
    slices = sorted(table.groupby("slice").rejected.sum().nlargest(MAX_SLICES).index)
    margins, sharing = Margins(0.55, 0.1, 0.65, 0.25), {"sharex": True, "sharey": "row"}
    grid = subplots_within(figure, 2, len(slices), margins, sharing, wspace=0.08, hspace=0.15)
    # Results of format 1 have no deformation.
    shown = [
        column
        for column in MOTIONS
        if column.startswith("shift") or (column in table and table[column].any())
    ]
    for k, (motions, misfits) in zip(slices, grid.T, strict=True):
        rows, is_first = table[table.slice == k], k == slices[0]
        for column in shown:
            label, colour = MOTIONS[column]
            motions.plot(rows.frame, rows[column], color=colour, linewidth=0.8, label=label)
        loss = 100 * rows.misfit.fillna(0)
        for chosen, marker, colour, label in (
            (~rows.rejected, ".", GREY, "kept"),
            (rows.rejected, "x", RED, "rejected"),
        ):
            misfits.plot(rows.frame[chosen], loss[chosen], marker, color=colour, markersize=4, label=label)
        tidy(motions, "", "motion (voxels)" if is_first else "", f"slice {k}")
        tidy(misfits, "frame", "signal lost (%)" if is_first else "")
        if is_first:
            figure.legend(
                loc="lower center",
                ncols=5,
                fontsize=SMALL,
                frameon=False,
                columnspacing=1,
                handlelength=1.2,
                borderaxespad=0,
            )
