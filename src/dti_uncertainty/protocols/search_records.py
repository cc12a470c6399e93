"""A search's labels as a table, so that a cohort can search all its subjects' labels without their scans."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from ..core.scheme import Scheme
from ..noise.floor import FOUR_COILS
from . import crossing
from .accounts import Account
from .decay import Decay, Measured
from .protocol import Protocol
from .search import Label


def labels_table(labels: Sequence[Label]) -> pd.DataFrame:
    """A row for each label. `model` holds its decay and the reference, as JSON."""
    rows = []
    for title, (voxels, decay, _, problem), reference in labels:
        encodings = {"bvals": reference.scheme.bvals, "bvecs": reference.scheme.bvecs}
        model = {"decay": decay and asdict(decay), "reference": asdict(reference) | {"scheme": encodings}}
        text = json.dumps(model, default=np.ndarray.tolist, separators=(",", ":"))
        rows.append({"name": title, "voxels": voxels, "problem": problem, "model": text})
    return pd.DataFrame(rows)


def labels_from(table: pd.DataFrame, subject: str) -> list[Label]:
    """Undo `labels_table`, with the subject's name in each title."""
    labels = []
    for title, voxels, problem, text in table[["name", "voxels", "problem", "model"]].to_numpy():
        model = json.loads(text, object_hook=_with_arrays)
        reference = model["reference"] | {"scheme": Scheme(**model["reference"]["scheme"])}
        measured = Measured(voxels, model["decay"] and _decay_of(model["decay"]), problem=problem)
        labels.append(Label(f"{subject}, {title}", measured, Protocol(**reference)))
    return labels


def _decay_of(record: dict[str, Any]) -> Decay:
    if "accounts" not in record:
        record = _upgraded(record)
    record["accounts"] = tuple(
        Account(n, bool(way), height, hidden, bool(high))
        for n, way, height, hidden, high in record["accounts"]
    )
    return Decay(**record)


def _upgraded(old: dict[str, Any]) -> dict[str, Any]:
    """Format 2 had no terms of crossing fibres, and one account, or two if the floor was not measured."""

    def padded(values: np.ndarray) -> np.ndarray:
        return np.insert(values, [6] * crossing.TERMS, 0, axis=-1)

    first = Account(is_complex=old.pop("averages_complex", False), height=old.pop("floor_height"))
    high = first._replace(height=old.pop("highest_floor", FOUR_COILS), is_high=True)
    accounts = [first] if old.pop("is_floor_measured") else [first, high]
    new = old | {name: padded(old[name]) for name in ("parameters", "offset", "doubts")}
    nothing = 0 * new["parameters"]
    covariance = padded(padded(old["covariance"]).T)
    return new | {"covariance": covariance, "hidden": nothing, "unseen": nothing[None], "accounts": accounts}


def _with_arrays(record: dict[str, Any]) -> dict[str, Any]:
    return {name: np.array(value) if isinstance(value, list) else value for name, value in record.items()}
