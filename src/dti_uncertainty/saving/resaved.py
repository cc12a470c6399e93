"""A table of format 1 that a spreadsheet has saved again. That format keeps no exact copy to read instead."""

from pathlib import Path

import numpy as np
import pandas as pd

from ..core.errors import InputError
from ..io.text.parsing import Cell, parse_numbers, read_sheet, unguard_formula
from ..io.text.sheets import is_yes

_VALUES = ("metric", "estimate", "se", "low", "high")
_SIZE = ("voxels", "voxel_sd", "raw", "noise_bias", "dof")
_COLUMNS = {
    "regions": ("region", *_VALUES, *_SIZE),
    "segments": ("segment", "layer", *_VALUES, *_SIZE),
    "points": ("name", "i", "j", "k", "method", *_VALUES, "lilliefors_p", "pool", "raw", "noise_bias", "dof"),
    "frames": ("slice", "frame", "b", "shift_i", "shift_j", "misfit", "rejected", "decided_by"),
}
_BIAS_COLUMNS = (
    "region",
    *_VALUES,
    "voxels",
    "verdict",
    "reference",
    "candidate",
    "offset",
    "voxel_sd",
    "dof",
)
_TEXT = ("name", "layer", "method", "metric", "verdict", "reference", "candidate", "rejected", "decided_by")
_WHOLE = ("region", "segment", "slice", "frame", "voxels")
_ORDER = (
    "systematic_bias", "bias", *(f"systematic_bias_diagonal_{n}" for n in range(1, 5)), "mean_abs_bias",
    "noise_scatter", "md", "fa", "helix_angle", "abs_e2a", "helix_slope", "endo", "epi", "wall",
)  # fmt: skip
ROUNDING = 0.01  # of a standard error, as with three digits


def read_resaved(path: Path, analysis: str) -> pd.DataFrame:
    """With its rows in their first order, which is that of their replicates."""
    columns = _BIAS_COLUMNS if (analysis, path.stem) == ("bias", "regions") else _COLUMNS[path.stem]
    way_out = "`rerun` with --out makes the results again."
    try:
        table = _parsed(path, columns)
    except InputError as error:
        raise InputError(f"{error} Or leave it as it is: {way_out}") from None
    if "se" not in table:
        return _in_usual_order(table)
    replicates = np.load(path.with_name(f"{path.stem}_replicates.npy"))
    for ordered in (table, _in_usual_order(table)):
        if _fits(ordered, replicates):
            return ordered
    raise InputError(
        f"{path.name} in {path.parent} changed after it was saved: rows were moved or removed, or numbers were "
        f"edited or lost digits. {way_out}"
    )


def _parsed(path: Path, columns: tuple[str, ...]) -> pd.DataFrame:
    rows, numeric = read_sheet(path, columns), [name for name in columns if name not in _TEXT]
    cells = [Cell(row[name].line, row[name].text or "nan") for row in rows for name in numeric]
    table = pd.DataFrame(parse_numbers(path, cells).reshape(-1, len(numeric)), columns=numeric)
    for name in columns:
        if name in _TEXT:
            table[name] = [unguard_formula(row[name].text) for row in rows]
        elif name in _WHOLE:
            table[name] = table[name].astype(int)
    if "rejected" in table:
        table["rejected"] = [is_yes(path, row, "rejected") for row in rows]
    return table[list(columns)]


def _in_usual_order(table: pd.DataFrame) -> pd.DataFrame:
    def rank(column: pd.Series) -> pd.Series:
        return column.map({name: n for n, name in enumerate(_ORDER)}) if column.name in _TEXT else column

    keys = [name for name in ("region", "segment", "slice", "frame", "layer", "metric") if name in table]
    return table.sort_values(keys, key=rank, ignore_index=True)


def _fits(table: pd.DataFrame, replicates: np.ndarray) -> bool:
    """Whether each row's standard error is the SD of the replicates in its place."""
    if len(table) != len(replicates):
        return False
    spread = replicates.std(axis=1, ddof=1, dtype=float)
    return bool(np.allclose(table.se, spread, rtol=ROUNDING, atol=1e-9, equal_nan=True))
