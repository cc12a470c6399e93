"""The cardiac exchange format's table, which gives each image of a series its true b."""

import re
from pathlib import Path

import numpy as np

from ...core.errors import InputError
from ...core.notices import Notice, Rank
from ..images.image import Image
from ..names import beside
from ..text.parsing import index_columns, number_columns, read_sheet, read_text

FROM_TABLE = Notice("b-per-image", Rank.ROUTINE, "Each image's b-value was taken from the table beside it.")
IN_ORDER = Notice(
    "b-slice-order",
    Rank.NOTE,
    "The table of b-values does not say which slice each row is for, so the rows were taken in the slices' order. "
    "If the slices were interleaved, some have a neighbouring heartbeat's b.",
)


def corrections_file(path: Path) -> Path | None:
    """Another sheet may have the image's name too."""
    sheet = beside(path, ".csv")
    return sheet if sheet and re.search(r"(?i)b.value|dim.idx", read_text(sheet)) else None


def _in_order(bvals: np.ndarray, nominal: np.ndarray, slices: int) -> np.ndarray:
    """Rows in the order of time run volume by volume or slice by slice, as the nominal b-values show."""
    orders = bvals.reshape(-1, slices).T, bvals.reshape(slices, -1)
    return min(
        orders,
        key=lambda table: float(
            np.square(table - nominal * table.sum() / slices / max(nominal.sum(), 1)).sum()
        ),
    )


def read_corrections(path: Path, image: Image, nominal: np.ndarray) -> tuple[np.ndarray, Notice]:
    """(Z, N) b-values. cdti_data_export writes slice 0 on every row, and counts as frames the files of a series."""
    rows = read_sheet(path, ("b_value", "slice_dim_idx", "frame_dim_idx"))
    places = index_columns(path, rows, ("slice_dim_idx", "frame_dim_idx"))
    bvals = number_columns(path, rows, ("b_value",)).ravel()
    if (bvals < 0).any():
        raise InputError(
            f"{path.name}, line {rows[bvals.argmin()]['b_value'].line}: b is negative. Correct it."
        )
    slices, frames = image.shape[2:]
    bvals = bvals[sorted(range(len(rows)), key=places.__getitem__)]
    if (found := sorted(places)) == list(np.ndindex(slices, frames)):
        return bvals.reshape(slices, frames), FROM_TABLE
    if found == list(np.ndindex(1, frames)):  # a mosaic
        return np.tile(bvals, (slices, 1)), FROM_TABLE
    if found in (sorted([*np.ndindex(1, frames)] * slices), list(np.ndindex(1, slices * frames))):
        table = _in_order(bvals, nominal, slices)
        return table, IN_ORDER if np.ptp(table, axis=0).any() else FROM_TABLE
    raise InputError(
        f"{path.name} has {len(rows)} rows, which are not one for each of the {slices} slices and "
        f"{frames} frames of {image.name}, counted from 0. Export it again, or remove it to use the "
        "nominal b-values."
    )
