"""A map of the worst label's bias over all directions.

A direction and its opposite encode alike, so the map shows the half of the sphere that points to the head. It is
Lambert's projection, which keeps areas, laid out as an axial image is: the patient's right is on the left.
"""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator
from matplotlib.tri import Triangulation

from ...core.directions import DIAGONALS
from ..drawing.style import NORMAL, SMALL, set_height

_INK, _BEST = "#111111", "#d55e00"  # not "black", which a dark theme would turn white on the pale map
_HALO = [withStroke(linewidth=1.8, foreground="white")]
_RIM = {"R": (-1, 0), "L": (1, 0), "A": (0, 1), "P": (0, -1)}


def to_map(directions: np.ndarray) -> np.ndarray:
    """Points (..., 2) of unit vectors in scanner RAS. Those with z ≥ 0 lie within the unit circle."""
    return directions[..., :2] * [-1, 1] / np.sqrt(1 + directions[..., 2:])


def from_map(across: float, up: float) -> np.ndarray | None:
    """The direction at a point of the map, if it is on the map."""
    height = 1 - across**2 - up**2
    return (
        np.array([-across * (1 + height) ** 0.5, up * (1 + height) ** 0.5, height]) if height >= 0 else None
    )


def draw_directions(
    figure: Figure, table: pd.DataFrame, tolerance: float, candidate: np.ndarray | None = None
) -> None:
    """`table` is best first. `candidate` (N, 3) are directions to mark as the present choice."""
    set_height(figure, 4.0)
    axes = figure.subplots()
    directions = table[["x", "y", "z"]].to_numpy()
    near_rim = np.flatnonzero(directions[:, 2] < 0.12)  # their opposites carry the map past its edge
    rows = np.append(np.arange(len(table)), near_rim)
    mesh = Triangulation(*to_map(np.vstack([directions, -directions[near_rim]])).T)
    worst, most = table.worst_bias.to_numpy()[rows], table.most_bias.fillna(1e6).to_numpy()[rows]
    levels = MaxNLocator(12).tick_values(0, max(worst.max(), tolerance))
    shades = axes.tricontourf(mesh, worst, levels, cmap="Blues")
    drawn = [shades]
    for values, style in ((worst, "dashed"), (most, "solid")):
        if values.min() < tolerance < values.max():
            drawn.append(
                axes.tricontour(mesh, values, [tolerance], colors=_INK, linewidths=0.9, linestyles=style)
            )
    rim = axes.add_patch(Circle((0, 0), 1, fill=False, color="grey", linewidth=0.6))
    for artist in drawn:
        artist.set_clip_path(rim)
    _mark_landmarks(axes)
    keys = [
        Line2D([], [], color="black", linewidth=0.9, linestyle="dashed", label=f"estimate at {tolerance:g}%"),
        Line2D([], [], color="black", linewidth=0.9, label="verdict within"),
        *axes.plot(
            *to_map(directions[0]),
            "*",
            color=_BEST,
            markersize=10,
            markeredgewidth=0.5,
            mec="white",
            label="best",
            zorder=4,  # over the landmarks' names
        ),
    ]
    if candidate is not None:
        upwards = candidate * np.where(candidate[:, 2:] < 0, -1, 1)
        keys += axes.plot(
            *to_map(upwards).T, "o", color=_BEST, fillstyle="none", markersize=9, mew=1.4, label="candidate"
        )
    axes.set(xlim=(-1.17, 1.17), ylim=(-1.17, 1.17), aspect="equal")
    axes.set_axis_off()
    bar = figure.colorbar(shades, cax=axes.inset_axes((1.03, 0.15, 0.035, 0.7)))
    bar.set_label("Worst label's |bias| (%)", size=NORMAL)
    bar.ax.tick_params(labelsize=SMALL, length=2.5, width=0.6)
    figure.legend(
        handles=keys, loc="outside lower center", ncols=4, fontsize=SMALL, frameon=False, handlelength=1.4,
        handletextpad=0.4, columnspacing=0.9,
    )  # fmt: skip


def _mark_landmarks(axes: Axes) -> None:
    """The scanner's axes and the cube's diagonals."""
    for letter, (across, up) in _RIM.items():
        axes.text(1.11 * across, 1.11 * up, letter, size=NORMAL, weight="bold", ha="center", va="center")
    axes.plot(*np.transpose([(0, 0), *_RIM.values()]), "+", color=_INK, markersize=5, path_effects=_HALO)
    names = {"S": np.zeros(2)}
    for vector in DIAGONALS.values():
        upwards = np.multiply(vector, vector[2])
        names["({},{},{})".format(*vector).replace("-", "−")] = place = to_map(upwards / 3**0.5)
        axes.plot(*place, "D", color=_INK, markersize=3, path_effects=_HALO)
    for name, place in names.items():
        axes.text(place[0], place[1] + 0.06, name, color=_INK, size=SMALL, ha="center", path_effects=_HALO)
