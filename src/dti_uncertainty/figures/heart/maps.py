"""The figure of a cardiac paper: MD, FA, the helix angle and |E2A| on each slice, over the anatomy."""

from collections.abc import Iterator, Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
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
LEFT, TOP, BOTTOM, PANEL = 0.4, 0.24, 0.48, 1.44  # inches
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
    lefts = LEFT + PANEL * np.arange(len(SHOWN) + 1)
    tops = TOP + PANEL * np.arange(len(slices) + 1)
    figure.set_size_inches(width := lefts[-1], height := tops[-1] + BOTTOM)
    figure.set_layout_engine(None)
    # One set of axes in inches, from the top left, is several times as quick as a set for each panel.
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    places = {k: np.argwhere(segments[:, :, k] > 0) for k in slices}
    span = (1 + 2 * MARGIN) * max(((np.ptp(own, axis=0) + 1) * size).max() for own in places.values())
    counts = np.ceil(span / size).astype(int)
    for k, top in zip(slices, tops, strict=False):
        start = (places[k].min(axis=0) + places[k].max(axis=0) + 1 - counts) // 2
        crops = {
            name: turn(_crop(maps[name][:, :, k], start, counts))
            for name in ("segments", "left_out", "aligned", *SHOWN.values())
        }
        # matplotlib enlarges a picture in floats, and in doubles if it has no alpha. A whole page would take 400 MB.
        row = np.insert(np.hstack([*_pictures(crops, limits)]), 3, 255, axis=2)
        axes.imshow(row, extent=(LEFT, width, top + PANEL, top), interpolation="none")
        if k == slices[0]:
            _name_sides(axes, crops["segments"])
        number = int(np.nanmedian(crops["segments"]))
        title = f"{'apex' if number == CAP else LEVELS[SEGMENTS[number].level]}\nslice {k}"
        axes.text(LEFT / 2, top + PANEL / 2, title, size=NORMAL, rotation=90, ha="center", va="center")
    borders = [[(x, TOP), (x, tops[-1])] for x in lefts] + [[(LEFT, y), (width, y)] for y in tops]
    axes.add_collection(LineCollection(borders, colors="white", linewidths=3, zorder=1), autolim=False)
    for middle, name in zip(lefts + PANEL / 2, SHOWN, strict=False):
        look = look_of(name)
        axes.text(middle, TOP - 0.07, look.metric.label, size=NORMAL, ha="center")
        draw_colour_bar(
            axes, complex(middle, tops[-1] + 0.09), 1.1 - 0.08j, look.colours, limits[name], SMALL
        )
    if frame:
        axes.text(lefts[3], height - 0.05, frame, size=SMALL, ha="center")
    length = SCALE_BARS[max(np.searchsorted(SCALE_BARS, span / 4) - 1, 0)]
    inches = PANEL * length / (counts * size)[int(turn.swapped)]
    axes.plot(LEFT + 0.06 + np.array([0, inches]), [tops[1] - 0.1] * 2, color="white", linewidth=1.5)
    axes.text(LEFT + 0.06, tops[1] - 0.14, f"{length} mm", color="white", size=SMALL)
    axes.set(xlim=(0, width), ylim=(height, 0))


def _pictures(
    crops: Mapping[str, np.ndarray], limits: Mapping[str, tuple[float, float]]
) -> Iterator[np.ndarray]:
    """One slice's panels, as RGB."""
    in_wall, anatomy = crops["segments"] > 0, np.nan_to_num(crops["aligned"])
    grey = coloured(anatomy / max(1.3 * np.percentile(anatomy[in_wall], 95), 1e-30), ("#000000", "#c8c8c8"))
    for name, source in SHOWN.items():
        look, (low, high), values = look_of(name), limits[name], crops[source]
        shares = ((values if name == source else abs(values)) * look.metric.scale - low) / (high - low)
        is_shown = in_wall & (crops["left_out"] != 1) & np.isfinite(values)
        yield np.where(is_shown[..., None], coloured(shares, look.colours), grey)


def _name_sides(axes: Axes, segments: np.ndarray) -> None:
    """Anterior and septal, beside the wall in the second panel, which shows these `segments`."""
    middle = np.argwhere(segments > 0).mean(axis=0)
    for name, numbers in (("A", (1, 7, 13)), ("S", PARTS["septum"])):
        if len(own := np.argwhere(np.isin(segments, numbers))):
            way = own.mean(axis=0) - middle
            y, x = PANEL * ((middle + 0.5) / segments.shape + 0.43 * way / np.linalg.norm(way))
            outline = [withStroke(linewidth=1.5, foreground="black")]
            axes.text(
                LEFT + PANEL + x,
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
