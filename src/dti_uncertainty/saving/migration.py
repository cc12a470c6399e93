"""From the records of earlier formats to today's. The files themselves are never rewritten."""

from typing import Any

from ..core.notices import Rank

Record = dict[str, Any]


def _from_format_1(record: Record) -> Record:
    """Notices were plain text, and no method had been revised."""
    if "scan" not in record:  # a cohort's record, or a study's
        return record
    notices = {
        key: [{"code": "note", "rank": Rank.NOTE.name, "text": text} for text in record[key]]
        for key in ("notices", "mask_notices")
    }
    return (
        record
        | notices
        | {"revision": 0, "acquisition": {}, "earlier": {}, "scan": record["scan"] | {"steam_rr": None}}
    )


_MIGRATIONS = {1: _from_format_1}
FORMAT = len(_MIGRATIONS) + 1


def migrated(record: Record) -> Record:
    """The record as today's format would have it."""
    for version in range(record["format"], FORMAT):
        record = _MIGRATIONS[version](record)
    return record
