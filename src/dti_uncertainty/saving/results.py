"""An analysis's tables, replicates and settings: the part of a saved folder that needs no scan."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

import numpy as np

from ..analyses import KINDS
from ..core.notices import Notice, Rank
from ..study.analysis import Analysis
from .migration import Record

INPUTS = "inputs"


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


def write_results(folder: Path, analysis: Analysis) -> None:
    """Those of the analyses that it was made from are copied, so that it can be repeated without them."""
    from ..io.tables import write_table

    folder.mkdir(parents=True, exist_ok=True)
    for name, table in analysis.tables.items():
        write_table(folder / f"{name}.csv", table)
    for name, replicates in analysis.replicates.items():
        np.save(folder / f"{name}_replicates.npy", replicates)
    for role, earlier in analysis.earlier.items():
        write_results(folder / INPUTS / role, earlier)


def read_earlier(folder: Path, record: Record) -> dict[str, Analysis]:
    return {role: read_results(folder / INPUTS / role, part) for role, part in record["earlier"].items()}


def read_results(folder: Path, record: Record) -> Analysis:
    """Undo `describe_results` and `write_results`."""
    from ..io.tables import read_table

    kind, replicates = (
        KINDS[record["analysis"]],
        {name: folder / f"{name}_replicates.npy" for name in record["tables"]},
    )
    return Analysis(
        definition=kind,
        revision=record["revision"],
        settings=kind.settings(**record["settings"]),
        acquisition=record["acquisition"],
        earlier=read_earlier(folder, record),
        tables={name: read_table(folder / f"{name}.csv") for name in record["tables"]},
        replicates={name: np.load(file) for name, file in replicates.items() if file.exists()},
        notices=read_notices(record["notices"]),
    )
