"""An analysis's tables, replicates and settings: the part of a saved folder that needs no scan."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import numpy as np

from ..analyses import KINDS
from ..core.notices import Notice, Rank
from ..study.analysis import Analysis
from .contents import is_unchanged
from .migration import Record

if TYPE_CHECKING:
    from pandas import DataFrame

INPUTS = "inputs"
# A spreadsheet rounds and sorts the tables that it saves again. The program reads these copies instead.
COPIES = "tables.zip"


def describe_notices(notices: Iterable[Notice]) -> list[Record]:
    return [{"code": notice.code, "rank": notice.rank.name, "text": notice} for notice in notices]


def read_notices(records: Iterable[Record]) -> tuple[Notice, ...]:
    return tuple(Notice(one["code"], Rank[one["rank"]], one["text"]) for one in records)


def describe_results(analysis: Analysis) -> Record:
    return {
        "analysis": analysis.kind,
        "revision": analysis.revision,
        "settings": asdict(analysis.settings),
        "acquisition": dict(analysis.acquisition),
        "notices": describe_notices(analysis.notices),
        "tables": list(analysis.tables),
        "earlier": {role: describe_results(earlier) for role, earlier in analysis.earlier.items()},
    }


def write_results(folder: Path, analysis: Analysis, for_reading: bool = True) -> None:
    """Those of the analyses that it was made from are copied, so that it can be repeated without them."""
    from ..io.text.tables import as_csv

    folder.mkdir(parents=True, exist_ok=True)
    with ZipFile(folder / COPIES, "w") as copies:
        for name, table in analysis.tables.items():
            content = as_csv(table).encode()
            copies.writestr(ZipInfo(f"{name}.csv"), content, ZIP_DEFLATED, compresslevel=1)
            if for_reading:
                (folder / f"{name}.csv").write_bytes(content)
    for name, replicates in analysis.replicates.items():
        np.save(folder / f"{name}_replicates.npy", replicates)
    for role, earlier in analysis.earlier.items():
        write_results(folder / INPUTS / role, earlier, for_reading=False)


def read_saved_table(folder: Path, record: Record, name: str) -> "DataFrame":
    """As it was saved, whatever has since become of its CSV file. Only format 1 must read that file."""
    from ..io.text.tables import parse_table, read_table

    if record.get("format") == 1:
        from .resaved import read_resaved

        path = folder / f"{name}.csv"
        is_as_saved = is_unchanged(path, record["files"][path.name])
        return (read_table(path) if is_as_saved else read_resaved(path, record["analysis"])).replace(
            {column: record["renamed"] for column in ("reference", "candidate") if record["renamed"]}
        )
    with ZipFile(folder / COPIES) as copies:
        return parse_table(copies.read(f"{name}.csv").decode())


def read_earlier(folder: Path, record: Record) -> dict[str, Analysis]:
    return {role: read_results(folder / INPUTS / role, part) for role, part in record["earlier"].items()}


def read_results(folder: Path, record: Record) -> Analysis:
    """Undo `describe_results` and `write_results`."""
    kind = KINDS[record["analysis"]]
    replicates = {name: folder / f"{name}_replicates.npy" for name in record["tables"]}
    listed = record.get("files")  # an earlier analysis's part of a record lists none
    return Analysis(
        definition=kind,
        revision=record["revision"],
        settings=kind.settings(**record["settings"]),
        acquisition=record["acquisition"],
        earlier=read_earlier(folder, record),
        tables={name: read_saved_table(folder, record, name) for name in record["tables"]},
        replicates={
            name: np.load(file)
            for name, file in replicates.items()
            if (file.name in listed if listed else file.exists())
        },
        notices=read_notices(record["notices"]),
    )
