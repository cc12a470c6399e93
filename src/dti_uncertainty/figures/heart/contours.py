"""The wall's contours on each slice, to be checked by eye."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from ...cardiac.contours.handles import curves_of
from ...core.points import Point
from ..drawing.style import NORMAL, SMALL, columns_that_fit, set_height
from ..drawing.upright import upright

MAX_SLICES = 20
COLOURS = {"endo": "#ff6ee0", "epi": "#6eff7a"}  # bright, and unlike the colours of helix angles
INSERTION = "#ffe14d"


def draw_contours(
    figure: Figure,
    image: np.ndarray,
    affine: np.ndarray,
    handles: Sequence[Point],
    insertions: Sequence[Point],
) -> None:
    """A panel for each slice with contours; of very many, for evenly spaced ones."""
    curves = curves_of(handles)
    slices = sorted(
        {*list(curves)[:: -(-len(curves) // MAX_SLICES)], *(point.voxel[2] for point in insertions)}
    )
    columns = min(max(len(slices), 2), columns_that_fit(figure))
    rows = -(-len(slices) // columns)
    set_height(figure, rows * (figure.get_figwidth() / columns + 0.25))
    turn, size = upright(affine), np.linalg.norm(affine[:3, :2], axis=0)
    across, down = (1, 0) if turn.swapped else (0, 1)
    places = np.array([(handle.i, handle.j) for handle in handles])
    middle = (places.min(axis=0) + places.max(axis=0)) / 2
    half = 0.85 * (np.ptp(places, axis=0) * size).max() / size
    low, high = np.maximum(places.min(axis=0), 0).astype(int), places.max(axis=0).astype(int) + 1
    for n, k in enumerate(slices, 1):
        axes = figure.add_subplot(rows, columns, n)
        white = 1.2 * np.percentile(image[low[0] : high[0], low[1] : high[1], k], 98)
        shown = image[:, :, k].transpose(down, across)
        axes.imshow(shown, "gray", vmin=0, vmax=white, aspect=size[down] / size[across], interpolation="none")
        for name, curve in curves.get(k, {}).items():
            axes.plot(*curve.line().T[[across, down]], color=COLOURS[name], linewidth=0.7)
            axes.plot(*curve.handles.T[[across, down]], ".", color=COLOURS[name], markersize=3)
        for name, *place in (point for point in insertions if point.voxel[2] == k):
            spot = place[across], place[down]
            axes.plot(*spot, "x", color=INSERTION, markersize=5)
            axes.annotate(
                name,
                spot,
                (0, 5),
                textcoords="offset points",
                ha="center",
                color=INSERTION,
                size=SMALL,
                path_effects=[withStroke(linewidth=1.5, foreground="black")],
            )
        axes.set_xlim(*(middle[across] + half[across] * np.array([-1, 1] if turn.rightwards else [1, -1])))
        axes.set_ylim(*(middle[down] + half[down] * np.array([1, -1] if turn.downwards else [-1, 1])))
        axes.set(xticks=[], yticks=[], facecolor="black")
        axes.set_title(f"slice {k}", size=NORMAL)
