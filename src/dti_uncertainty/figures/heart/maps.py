"""The figure of a cardiac paper: MD, FA, the helix angle and |E2A| on each slice, over the anatomy."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from ...cardiac.segments import CAP, LEVELS, PARTS, SEGMENTS
from ..colours import coloured, look_of
from ..drawing.shapes import draw_colour_bar
from ..drawing.style import NORMAL, SMALL
from ..drawing.upright import upright
from .ranges import colour_ranges

SHOWN = {"md": "md", "fa": "fa", "helix_angle": "helix_angle", "abs_e2a": "e2a"}  # each metric's map
MAX_SLICES = 6  # which fill a page
LEFT, TOP, BOTTOM, PANEL, GAP = 0.4, 0.24, 0.46, 1.4, 0.04  # inches
MARGIN = 0.2  # of the wall's width, on each side
SCALE_BARS = np.array([1, 2, 5, 10, 20])  # mm


def slices_shown(segments: np.ndarray) -> list[int]:
    """From the base to the apex; of many, evenly spaced ones."""
    slices = np.flatnonzero((segments > 0).any(axis=(0, 1)))
    if np.nanmean(segments[:, :, slices[0]]) > np.nanmean(segments[:, :, slices[-1]]):
        slices = slices[::-1]
    count = min(len(slices), MAX_SLICES)
    return slices[((np.arange(count) + 0.5) * len(slices) / count).astype(int)].tolist()


def draw_maps(
    figure: Figure, maps: Mapping[str, np.ndarray], affine: np.ndarray, ranges: str = "", frame: str = ""
) -> None:
    """A row for each slice. `maps` are a heart's, with the anatomy as `aligned`. Edge voxels that were left out stay grey."""
    segments, limits, turn = maps["segments"], colour_ranges(ranges), upright(affine)
    slices, size = slices_shown(segments), np.linalg.norm(affine[:3, :2], axis=0)
    width, height = LEFT + len(SHOWN) * (PANEL + GAP), TOP + len(slices) * (PANEL + GAP) + BOTTOM
    figure.set_size_inches(width, height)
    figure.set_layout_engine(None)
    # One set of axes in inches, from the top left, is several times as quick as a set for each panel.
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    places = {k: np.argwhere(segments[:, :, k] > 0) for k in slices}
    span = (1 + 2 * MARGIN) * max(((np.ptp(own, axis=0) + 1) * size).max() for own in places.values())
    counts = np.ceil(span / size).astype(int)
    lefts = LEFT + (PANEL + GAP) * np.arange(len(SHOWN))
    for row, k in enumerate(slices):
        top, start = (
            TOP + row * (PANEL + GAP),
            (places[k].min(axis=0) + places[k].max(axis=0) + 1 - counts) // 2,
        )
        in_wall = _crop(segments[:, :, k], start, counts) > 0
        is_shown = in_wall & (_crop(maps["left_out"][:, :, k], start, counts) != 1)
        anatomy = np.nan_to_num(_crop(maps["aligned"][:, :, k], start, counts))
        grey = coloured(
            anatomy / max(1.3 * np.percentile(anatomy[in_wall], 95), 1e-30), ("#000000", "#c8c8c8")
        )
        for left, (name, source) in zip(lefts, SHOWN.items(), strict=True):
            look, (low, high), values = (
                look_of(name),
                limits[name],
                _crop(maps[source][:, :, k], start, counts),
            )
            shares = ((values if name == source else abs(values)) * look.metric.scale - low) / (high - low)
            picture = np.where(
                (is_shown & np.isfinite(values))[..., None], coloured(shares, look.colours), grey
            )
            axes.imshow(turn(picture), extent=(left, left + PANEL, top + PANEL, top), interpolation="none")
        if row == 0:
            _name_sides(axes, turn(_crop(segments[:, :, k], start, counts)))
        number = int(np.median(segments[:, :, k][segments[:, :, k] > 0]))
        level = "apex" if number == CAP else LEVELS[SEGMENTS[number].level]
        axes.text(
            LEFT / 2,
            top + PANEL / 2,
            f"{level}\nslice {k}",
            size=NORMAL,
            rotation=90,
            ha="center",
            va="center",
        )
    bottom = TOP + len(slices) * (PANEL + GAP)
    for left, name in zip(lefts, SHOWN, strict=True):
        look, middle = look_of(name), left + PANEL / 2
        axes.text(middle, TOP - 0.07, look.metric.label, size=NORMAL, ha="center")
        draw_colour_bar(axes, complex(middle, bottom + 0.07), 1.1 - 0.08j, look.colours, limits[name], SMALL)
    if frame:
        axes.text(lefts[3] - GAP / 2, height - 0.05, frame, size=SMALL, ha="center")
    length = SCALE_BARS[max(np.searchsorted(SCALE_BARS, span / 4) - 1, 0)]
    inches = PANEL * length / (counts * size)[int(turn.swapped)]
    axes.plot(LEFT + 0.06 + np.array([0, inches]), [TOP + PANEL - 0.06] * 2, color="white", linewidth=1.5)
    axes.text(LEFT + 0.06, TOP + PANEL - 0.1, f"{length} mm", color="white", size=SMALL)
    axes.set(xlim=(0, width), ylim=(height, 0))


def _name_sides(axes: Axes, segments: np.ndarray) -> None:
    """Anterior and septal, beside the wall in the second panel, which shows these `segments`."""
    middle = np.argwhere(segments > 0).mean(axis=0)
    for name, numbers in (("A", (1, 7, 13)), ("S", PARTS["septum"])):
        if len(own := np.argwhere(np.isin(segments, numbers))):
            way = own.mean(axis=0) - middle
            y, x = PANEL * ((middle + 0.5) / segments.shape + 0.43 * way / np.linalg.norm(way))
            outline = [withStroke(linewidth=1.5, foreground="black")]
            axes.text(
                LEFT + PANEL + GAP + x,
                TOP + y,
                name,
                color="white",
                size=NORMAL,
                ha="center",
                va="center",
                path_effects=outline,
            )


def _crop(image: np.ndarray, start: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """NaN beyond the image."""
    margin = int(counts.max())
    i, j = start + margin
    return np.pad(image.astype(float), margin, constant_values=np.nan)[i : i + counts[0], j : j + counts[1]]
