"""Maps laid over a few slices of the scan as PNG strips, and the outlines, names and sides that go on them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..core.scan import Scan
from ..tensor.foreground import reference_image
from .colours import Look, coloured, look_of
from .drawing.png import as_png
from .drawing.sides import Sides, sides_of
from .drawing.upright import upright

SLICES = 5
STRIP_WIDTH = 1100  # pixels, roughly
LETTER_WIDTH, LINE_HEIGHT = 9, 16  # of a name, in pixels
LONGEST_NAME = 18  # letters; a longer name is given in the key
MOST_NAMED = 60


class Overlay(NamedTuple):
    png: bytes
    look: Look
    limits: tuple[float, float]


class Text(NamedTuple):
    """Words whose middle is at a pixel."""

    x: int
    y: int
    words: str


class Strip(NamedTuple):
    """Some slices side by side, with a picture for each map.

    Attributes
    ----------
    outline
        The labels' edges as an SVG path, in voxels. `voxel` is a voxel's width and height in pixels.
    names
        Each label's name or, where that has no room, its number. `key` names those numbers.
    """

    width: int
    height: int
    slices: list[int]
    overlays: list[Overlay]
    sides: Sides
    outline: str
    voxel: tuple[float, float]
    names: list[Text]
    key: dict[int, str]


def strip_of(
    scan: Scan, maps: Mapping[str, np.ndarray], labels: np.ndarray | None, label_names: Mapping[int, str]
) -> Strip | None:
    """Each map over the same slices, cropped to where the first has values. None if it has none."""
    known = np.isfinite(next(iter(maps.values())))
    if not known.any():
        return None
    labels = np.zeros(scan.shape, int) if labels is None else labels
    i, j = (np.flatnonzero(known.any(axis=others)) for others in ((1, 2), (0, 2)))
    margin = max(6, (i[-1] - i[0] + j[-1] - j[0]) // 16)
    box = np.s_[max(i[0] - margin, 0) : i[-1] + 1 + margin, max(j[0] - margin, 0) : j[-1] + 1 + margin]
    turn = upright(scan.affine)
    rows, columns = turn(known[:, :, 0][box]).shape
    count = int(np.clip(SLICES * rows / columns * 0.8, 2, SLICES))  # fewer of a wide crop
    slices = _slices_to_show(known, labels, count)

    def side_by_side(image: np.ndarray) -> np.ndarray:
        return np.hstack([turn(image[:, :, k][box]) for k in slices])

    anatomy = np.hstack([turn(reference_image(scan, k)[box]) for k in slices])
    grey = coloured(anatomy / max(np.percentile(anatomy, 99.5), 1e-30), ("#000000", "#e0e0e0"))
    across, down = (1, 0) if turn.swapped else (0, 1)
    extent = np.multiply(anatomy.shape[::-1], (scan.voxel_size[across], scan.voxel_size[down]))
    width, height = (
        np.ceil(extent * min(STRIP_WIDTH / extent[0], STRIP_WIDTH / 3 / extent[1])).astype(int).tolist()
    )
    overlays = [
        _overlay(name, image, side_by_side(image), grey, (width, height)) for name, image in maps.items()
    ]
    sides = sides_of(
        scan.affine[:3, across] * (1 if turn.rightwards else -1),
        scan.affine[:3, down] * (1 if turn.downwards else -1),
    )
    shown, voxel = side_by_side(labels), (width / anatomy.shape[1], height / anatomy.shape[0])
    names, key = _place_names(shown, voxel, label_names) if labels.max() > 1 or label_names else ([], {})
    return Strip(width, height, slices, overlays, sides, _outline(shown), voxel, names, key)


def _slices_to_show(known: np.ndarray, labels: np.ndarray, count: int) -> list[int]:
    """Evenly spread ones, unless others are needed to show every label."""
    filled = np.flatnonzero(known.any(axis=(0, 1)))
    even = filled[((np.arange(count) + 0.5) / count * len(filled)).astype(int)].tolist()
    labels_in = {k: set(np.unique(labels[:, :, k]).tolist()) - {0} for k in filled.tolist()}
    unseen: set[int] = set().union(*labels_in.values())
    chosen: list[int] = []
    if unseen == set().union(*(labels_in[k] for k in even)):
        return sorted(set(even))
    while unseen and len(chosen) < count:
        chosen.append(max(labels_in, key=lambda k: (len(labels_in[k] & unseen), known[:, :, k].sum())))
        unseen -= labels_in[chosen[-1]]
    return sorted(list(dict.fromkeys(chosen + even))[:count])


def _overlay(
    name: str, whole: np.ndarray, shown: np.ndarray, grey: np.ndarray, size: tuple[int, int]
) -> Overlay:
    look = look_of(name)
    low, high = limits = look.limits(whole)
    colours = coloured((shown * look.metric.scale - low) / (high - low), look.colours)
    picture = np.where(np.isfinite(shown)[..., None], colours, grey)
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int)
        for new, old in zip(size[::-1], shown.shape, strict=True)
    )
    return Overlay(as_png(picture.take(columns, axis=1)[rows]), look, limits)


def _outline(labels: np.ndarray) -> str:
    """A stroke along each side of a voxel that parts two labels."""
    padded = np.pad(labels, 1)
    upright_sides = np.argwhere(np.diff(padded[1:-1], axis=1))
    level_sides = np.argwhere(np.diff(padded[:, 1:-1], axis=0))
    return "".join([*(f"M{x} {y}v1" for y, x in upright_sides), *(f"M{x} {y}h1" for y, x in level_sides)])


def _place_names(
    labels: np.ndarray, voxel: tuple[float, float], label_names: Mapping[int, str]
) -> tuple[list[Text], dict[int, str]]:
    """Each label once, just above its deepest voxel if it is small and otherwise on it, and never over another."""
    present = np.unique(labels[labels > 0])[:MOST_NAMED].tolist()
    places = {label: _place_of(labels == label, voxel) for label in present}
    texts = {label: Text(*places[label], str(label)) for label in present}
    for label in present:
        named = texts[label]._replace(words=label_names.get(label) or str(label))
        half = LETTER_WIDTH * len(named.words) // 2
        named = named._replace(x=int(np.clip(named.x, half, labels.shape[1] * voxel[0] - half)))
        others = (text for other, text in texts.items() if other != label)
        if len(named.words) <= LONGEST_NAME and not any(_overlap(named, text) for text in others):
            texts[label] = named
    key = {
        label: name
        for label, text in texts.items()
        if (name := label_names.get(label)) and text.words != name
    }
    return list(texts.values()), key


def _place_of(mask: np.ndarray, voxel: tuple[float, float]) -> tuple[int, int]:
    depths = ndimage.distance_transform_edt(np.pad(mask, 1), sampling=voxel[::-1])[1:-1, 1:-1]
    row, column = np.unravel_index(depths.argmax(), mask.shape)
    lift = depths.max() + LINE_HEIGHT / 2 if depths.max() < 0.6 * LINE_HEIGHT else 0
    return round((column + 0.5) * voxel[0]), max(round((row + 0.5) * voxel[1] - lift), LINE_HEIGHT // 2)


def _overlap(first: Text, second: Text) -> bool:
    reach = LETTER_WIDTH * (len(first.words) + len(second.words)) / 2
    return abs(first.x - second.x) < reach and abs(first.y - second.y) < LINE_HEIGHT
