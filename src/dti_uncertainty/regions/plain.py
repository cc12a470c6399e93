"""Each label's mean of a fit's maps."""

import numpy as np
import pandas as pd

from ..tensor.measures import MEASURES


def plain_means(maps: dict[str, np.ndarray], labels: np.ndarray) -> pd.DataFrame:
    """A row for each label and measure, with no error bars."""
    rows, inside = [], labels > 0
    values = pd.DataFrame({measure.name: maps[measure.name][inside] for measure in MEASURES}, dtype=float)
    for label, voxels in values.groupby(labels[inside]):
        blank = dict.fromkeys(("se", "low", "high"), np.nan)
        for name, column in voxels.items():
            rows.append(
                {
                    "region": label,
                    "metric": name,
                    "estimate": column.mean(),
                    **blank,
                    "voxels": column.count(),
                }
            )
    return pd.DataFrame(rows)
