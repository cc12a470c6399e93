"""A folder's record as a JSON file, with a seal that shows damage and edits."""

import hashlib
import json
from pathlib import Path

from .. import PRODUCT
from ..core.errors import InputError
from .migration import FORMAT, Record, migrated

DAMAGE = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


def _seal(record: Record) -> str:
    """It is of the values, so it outlasts other line ends and indents."""
    return hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()


def as_json(record: Record) -> bytes:
    content = json.loads(json.dumps({"product": PRODUCT, **record, "format": FORMAT}))
    sealed = json.dumps(content | {"seal": _seal(content)}, indent=2, ensure_ascii=False)
    return f"{sealed}\n".encode()


def parse_record(path: Path) -> Record:
    """In today's format, whichever it was saved in."""
    damaged = InputError(f"{path} was not written by {PRODUCT}, or is damaged. Choose another folder.")
    try:
        record = json.loads(path.read_bytes())
        ours, newer = record["product"] == PRODUCT, record["format"] > FORMAT
        safe = newer or all(map(_stays_inside, record["files"].keys()))
    except DAMAGE:
        raise damaged from None
    if not (ours and safe):
        raise damaged
    if newer:
        raise InputError(f"{path} has format {record['format']}, from a later release. Upgrade {PRODUCT}.")
    seal = record.pop("seal", None)
    if (seal or record["format"] != 1) and seal != _seal(record):
        raise InputError(
            f"{path} was edited or damaged, so it may not describe its results. Restore it, or run a new "
            "analysis into another folder."
        )
    try:
        return migrated(record)
    except DAMAGE:
        raise damaged from None


def _stays_inside(name: str) -> bool:
    return not Path(name).anchor and ".." not in Path(name).parts
