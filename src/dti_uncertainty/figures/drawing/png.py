"""Pixels as a PNG file. Pillow tries five filters on every row, which takes eight times as long and saves nothing here."""

import struct

import numpy as np
from isal import isal_zlib

SIGNATURE = b"\x89PNG\r\n\x1a\n"
RGBA = 6  # the colour type


def as_png(pixels: np.ndarray, dpi: float) -> bytes:
    """From bytes (rows, columns, 4)."""
    height, width, _ = pixels.shape
    rows = np.pad(pixels.reshape(height, -1), ((0, 0), (1, 0)))  # a row's first byte names its filter
    per_metre = round(dpi / 0.0254)
    chunks = (
        b"IHDR" + struct.pack(">IIBBxxx", width, height, 8, RGBA),
        b"pHYs" + struct.pack(">IIB", per_metre, per_metre, 1),
        b"IDAT" + isal_zlib.compress(rows.data, 2),
        b"IEND",
    )
    return SIGNATURE + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", isal_zlib.crc32(chunk))
        for chunk in chunks
    )
