"""Filled shapes and colour bars in the data of axes that many panels share."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from ..colours import coloured
from .numbers import Number, Numbers

BAR_STEPS = 32


def fill(axes: Axes, paths: list[Path], centre: complex, fills: np.ndarray, **edges: object) -> None:
    """The paths are moved to `centre`, which is x + iy."""
    moved = Affine2D().translate(centre.real, centre.imag) + axes.transData
    shapes = PathCollection(paths, facecolors=fills, transform=moved, clip_on=False, **edges)  # type: ignore[arg-type]
    axes.add_collection(shapes, autolim=False)


def draw_colour_bar(
    axes: Axes,
    centre: complex,
    size: complex,
    colours: tuple[str, ...],
    limits: tuple[float, float],
    font: float,
) -> None:
    """`size` is its width + i × its height, which is negative if y runs down. Three numbers stand under it."""
    x, y = size.real / 2, size.imag / 2
    # Each step reaches the bar's end, and is covered by the next, which leaves no seams.
    starts = np.linspace(-x, x, BAR_STEPS, endpoint=False)
    steps = [Path([(left, -y), (x, -y), (x, y), (left, y)]) for left in starts]
    fill(axes, steps, centre, coloured(np.linspace(0, 1, BAR_STEPS), colours) / 255, linewidth=0)
    labels = [
        Number(f"{round(value, 9):zg}".replace("-", "−"), centre + complex(place, -3.4 * y), 0)
        for place, value in zip((-x, 0, x), np.linspace(*limits, 3).tolist(), strict=True)
    ]
    axes.add_artist(Numbers(labels, font))
