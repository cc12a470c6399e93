"""Estimates as a long table, with their replicates and their budget."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..bootstrap.table import Rows
from ..core.metrics import Metric
from .estimate import Estimate

FIRST = ("estimate", "se", "low", "high", "voxels")


class EstimateRows(Rows):
    """Rows that also collect the table `budget`."""

    def __init__(self, replicates: int) -> None:
        super().__init__(replicates)
        self._budget: list[dict[str, Any]] = []

    def put(
        self,
        place: dict[str, Any],
        metrics: Metric | Sequence[Metric | None],
        estimate: Estimate,
        **more: Any,
    ) -> None:
        """A row for one metric, or for each that is not None. `more` are further columns, of one value or an array."""
        metrics = [metrics] if isinstance(metrics, Metric) else metrics
        columns, sizes = (
            {name: _for_each(values, len(metrics)) for name, values in part.items()}
            for part in (
                dict.fromkeys([*FIRST, *more], np.nan) | estimate.columns() | more,
                estimate.budget(),
            )
        )
        replicates = None if estimate.replicates is None else estimate.replicates.reshape(-1, len(metrics))
        for m, metric in enumerate(metrics):
            if metric is None:
                continue
            row = {**place, "metric": metric.name}
            self.append(
                row | {name: values[m] for name, values in columns.items()},
                None if replicates is None else replicates[:, m],
            )
            if np.isfinite(columns["low"][m]):
                self._budget += [
                    row | {"source": source, "size": size[m]}
                    for source, size in sizes.items()
                    if np.isfinite(size[m])
                ]

    def budget(self) -> dict[str, pd.DataFrame]:
        """The table by its name, unless no row has an interval."""
        return {"budget": pd.DataFrame(self._budget)} if self._budget else {}


def _for_each(values: Any, count: int) -> list:
    """Python's own numbers or text, from an array or from one value."""
    plain = values.tolist() if isinstance(values, np.ndarray | np.generic) else values
    return plain if isinstance(plain, list) else [plain] * count
