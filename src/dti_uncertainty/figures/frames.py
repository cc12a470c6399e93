"""Each frame's motion and misfit, with the rejected ones marked."""

import pandas as pd
from matplotlib.figure import Figure

from .colours import BLUE, GREY, ORANGE, RED
from .style import SMALL, set_height, tidy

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
    # Margins in inches, since working a layout out would take longer than drawing.
    width, height = figure.get_size_inches()
    figure.set_layout_engine(None)
    margins = {
        "left": 0.55 / width,
        "right": 1 - 0.1 / width,
        "bottom": 0.65 / height,
        "top": 1 - 0.25 / height,
    }
    spacing = {"wspace": 0.08, "hspace": 0.15}
    grid = figure.subplots(
        2, len(slices), sharex=True, sharey="row", squeeze=False, gridspec_kw=margins | spacing
    )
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
