"""A search's labels as a table, so that a cohort can search all its subjects' labels without their scans."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from ..core.scheme import Scheme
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
        measured = Measured(voxels, model["decay"] and Decay(**model["decay"]), problem=problem)
        labels.append(Label(f"{subject}, {title}", measured, Protocol(**reference)))
    return labels


def _with_arrays(record: dict[str, Any]) -> dict[str, Any]:
    return {name: np.array(value) if isinstance(value, list) else value for name, value in record.items()}
