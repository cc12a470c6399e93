"""Protocols that a setting gives as a file. They become marks, so that results are whole without the file."""

import zlib
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..io.scans.load import load_scheme
from ..protocols.protocol import names_a_file
from .kind import Chosen
from .marks import Marks


def with_protocol_files(marks: Marks, settings: Chosen) -> tuple[Marks, Chosen]:
    """Read each such file. The settings keep a stand-in for its name, which may identify a patient."""
    protocols, names = {}, dict[str, Any]()
    for role in [item.name for item in fields(settings) if item.metadata.get("is_protocol")]:
        text = getattr(settings, role).strip()
        if role in marks.protocols:
            protocols[role] = marks.protocols[role]
        elif names_a_file(text):
            if not Path(text).expanduser().exists():
                raise InputError(
                    f"{role} is {text!r}, which is no preset, direction or file. Type three numbers, as in 1,1,1."
                )
            protocols[role] = scheme = load_scheme(text)
            names[role] = f"protocol {zlib.crc32(scheme.design.round(4).tobytes()) % 0x10000:04X} from a file"
    return replace(marks, protocols=protocols), replace(settings, **names)
