"""Rows of estimates with their standard errors and 95% intervals."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import InputError
from ..core.metrics import Metric
from ..core.notices import counted

if TYPE_CHECKING:
    import pandas as pd

MAX_PLACE_DRAWS = 5_000_000  # labels or points × replicates


def check_table_size(places: int, noun: str, replicates: int) -> None:
    """Every place keeps its replicates, so the two together have a limit."""
    if places * replicates > MAX_PLACE_DRAWS:
        raise InputError(
            f"{counted(places, noun)} take at most {MAX_PLACE_DRAWS // places:,} replicates. Ask for fewer."
        )


def t_factor(freedom: np.ndarray | float) -> np.ndarray:
    """How many standard errors reach the end of a 95% interval: Student's t."""
    from scipy.special import stdtrit

    return stdtrit(freedom, 0.975)


def interval(metric: Metric, estimate: Any, half_width: Any, bias: Any = 0.0) -> tuple[Any, Any]:
    """Estimate ± half-width, held to the values that the metric can take.

    With a bias, it also spans the same interval about estimate − bias. One voxel's bias is too noisy to
    subtract outright, but with it ignored, intervals of FA 0.2 at SNR 15 cover only 90%.
    """
    least, greatest = metric.range
    ends = (
        np.minimum(estimate, estimate - bias) - half_width,
        np.maximum(estimate, estimate - bias) + half_width,
    )
    low, high = np.minimum(np.maximum(ends, least), greatest)
    return low, high


class Rows:
    """Collects a long table, and the replicates of each row."""

    def __init__(self, replicates: int) -> None:
        self._rows: list[dict[str, Any]] = []
        self._replicates: list[np.ndarray] = []
        self._count = replicates

    def add(
        self,
        place: dict[str, Any],
        metric: Metric,
        draws: np.ndarray,
        freedom: float,
        widen: bool = False,
        floor_bias: float = 0.0,
        **more: Any,
    ) -> None:
        """`draws` is the estimate, then its replicates if it has any.

        `widen` stretches the interval by their bias, to which `floor_bias` is added.
        """
        raw = float(draws[0])
        known = len(draws) > 1 and np.isfinite(freedom + raw)
        replicates = draws[1:].astype(float) if known else np.full(self._count, np.nan)
        bias, se = replicates.mean() - raw, replicates.std(ddof=1)
        low, high = interval(metric, raw, t_factor(freedom) * se, floor_bias + (bias if widen else 0.0))
        numbers = {"estimate": raw, "se": se, "low": low, "high": high}
        row = {
            **place,
            "metric": metric.name,
            **numbers,
            **more,
            "raw": raw,
            "noise_bias": bias,
            "dof": freedom,
        }
        self.append(row, replicates)

    def append(self, row: dict[str, Any], replicates: np.ndarray | None) -> None:
        """A row that is already whole."""
        self._rows.append(row)
        self._replicates.append(np.full(self._count, np.nan) if replicates is None else replicates)

    def finish(self) -> tuple["pd.DataFrame", np.ndarray]:
        import pandas as pd

        return pd.DataFrame(self._rows), np.array(self._replicates, np.float32)
