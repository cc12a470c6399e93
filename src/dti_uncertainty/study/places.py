"""Places in the tables of several analyses, and how they are matched."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache
from typing import TYPE_CHECKING

from ..cardiac.heart_metrics import IN_A_FRAME, frame_of
from .kind import Kind

if TYPE_CHECKING:
    from pandas import DataFrame

PLACE_KEYS = ("name", "method", "region", "segment", "layer", "slice", "place")
WHOLE_ORGAN = "ventricle"  # the table that pools the places of the main one


def place_keys(table: "DataFrame") -> list[str]:
    return [key for key in PLACE_KEYS if key in table]


def matched_tables(kind: Kind, tables: Collection[str]) -> list[str]:
    """The names of those tables whose places mean the same in every scan."""
    return [name for name in (kind.table, WHOLE_ORGAN) if name in tables]


def with_common_labels(tables: Sequence["DataFrame"]) -> list["DataFrame"]:
    """Labels of one name get one number, since some programs number segments in the order they were drawn."""
    if not any("label_name" in table for table in tables):
        return list(tables)
    highest = max(int(table.region.max()) for table in tables if len(table))
    numbers: dict[tuple[str, int], int] = {}
    names: dict[int, str] = {}
    renumbered = []
    for table in tables:
        seen, changes = Counter[str](), {}
        for label, name in dict(zip(table.region, table.get("label_name", ()), strict=False)).items():
            if not name:
                continue
            seen[name.casefold()] += 1  # one mask may use a name twice
            key = name.casefold(), seen[name.casefold()]
            if key not in numbers:
                numbers[key] = max(highest, *names) + 1 if label in names else label
                names[numbers[key]] = name
            changes[label] = numbers[key]
        displaced = [
            label for label in table.region.unique() if label not in changes and label in changes.values()
        ]
        for label in displaced:  # an unnamed label whose number a named one has taken
            highest = changes[label] = max(highest, *names) + 1
        renumbered.append([changes.get(label, label) for label in table.region])
    return [
        table.assign(region=labels, label_name=[names.get(label, "") for label in labels])
        for table, labels in zip(tables, renumbered, strict=True)
    ]


def in_one_frame(tables: Sequence["DataFrame"]) -> list["DataFrame"]:
    """Hearts' tables without the rows whose angles are in another frame than most tables have."""
    frames = Counter(filter(None, map(frame_of, tables)))
    others = [frame for frame, _ in frames.most_common()[1:]]
    return [table[~table.angles.isin(others)] if frame_of(table) in others else table for table in tables]


def with_frame(table: "DataFrame", source: "DataFrame") -> "DataFrame":
    """A table that was made from a heart's gets its column `angles`."""
    if "metric" not in table or not frame_of(source):
        return table
    return table.assign(angles=table.metric.map(dict.fromkeys(IN_A_FRAME, frame_of(source))).fillna(""))


def stacked(tables: Sequence["DataFrame"]) -> "DataFrame":
    """Tables with different kinds of place as one, with the places first. Whole numbers stay whole."""
    import pandas as pd

    table = pd.concat(tables, ignore_index=True)
    keys = place_keys(table)
    for key in keys:
        if table[key].isna().any():
            is_number = pd.api.types.is_numeric_dtype(table[key])
            table[key] = table[key].astype("Int64") if is_number else table[key].fillna("")
    return table[[*keys, *table.columns.drop(keys)]]


def place_titles(table: "DataFrame") -> list[str]:
    """For each row, its place in words."""

    def title(row: tuple) -> str:
        given = {key: value for key, value in zip(columns, row, strict=True) if value != ""}
        if "region" in given:
            return given.get("label_name") or f"label {given['region']:.0f}"
        if "segment" in given:
            return f"segment {given['segment']:.0f} {given['layer']}".removesuffix(" wall")
        if "slice" in given:
            return f"slice {given['slice']:.0f}"
        return ", ".join(given.values())

    columns = [key for key in (*PLACE_KEYS, "label_name") if key in table]
    rows = zip(*(table[key].to_numpy(object, na_value="") for key in columns), strict=True)
    return list(map(cache(title), rows))
