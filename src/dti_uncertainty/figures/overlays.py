"""Maps laid over a few slices of the scan, as PNG strips."""

import io
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..core.scan import Scan
from ..tensor.foreground import reference_image
from .colours import Look, coloured, look_of
from .upright import upright

SLICES = 5
STRIP_WIDTH = 1100  # pixels, roughly


class Overlay(NamedTuple):
    png: bytes
    look: Look
    limits: tuple[float, float]
    slices: list[int]


def overlays(scan: Scan, maps: dict[str, np.ndarray]) -> Iterator[Overlay]:
    """Each map over the same slices, cropped to where the first has values."""
    known = np.isfinite(next(iter(maps.values())))
    if not known.any():
        return
    i, j, k = (np.flatnonzero(known.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1)))
    margin = max(6, (i[-1] - i[0] + j[-1] - j[0]) // 16)
    box = np.s_[max(i[0] - margin, 0) : i[-1] + 1 + margin, max(j[0] - margin, 0) : j[-1] + 1 + margin]
    turn = upright(scan.affine)
    rows, columns = turn(known[:, :, 0][box]).shape
    count = int(np.clip(SLICES * rows / columns, 2, SLICES))  # fewer of a wide crop
    slices = np.unique(k[((np.arange(count) + 0.5) / count * len(k)).astype(int)]).tolist()
    anatomy = np.hstack([turn(reference_image(scan, k)[box]) for k in slices])
    grey = coloured(anatomy / max(np.percentile(anatomy, 99.5), 1e-30), ("#000000", "#e0e0e0"))
    width, height = np.multiply(
        grey.shape[1::-1], scan.voxel_size[1::-1] if turn.swapped else scan.voxel_size[:2]
    )
    zoom = min(STRIP_WIDTH / width, STRIP_WIDTH / 4 / height)
    for name, image in maps.items():
        look = look_of(name)
        low, high = limits = look.limits(image)
        values = np.hstack([turn(image[:, :, k][box]) for k in slices]) * look.metric.scale
        pixels = np.where(
            np.isfinite(values)[..., None], coloured((values - low) / (high - low), look.colours), grey
        )
        picture = Image.fromarray(pixels).resize(
            (int(width * zoom) + 1, int(height * zoom) + 1), Image.Resampling.NEAREST
        )
        picture.save(png := io.BytesIO(), "PNG", compress_level=3)
        yield Overlay(png.getvalue(), look, limits, slices)
