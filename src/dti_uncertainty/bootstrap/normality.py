"""Lilliefors' test of whether replicates are normal. statsmodels has one too, but takes longer to import than a click may."""

import numpy as np
from scipy.special import ndtr

# The p-values of the scaled statistic, from 200,000 simulated samples. They hold to 0.005 from 50 values on.
_P = 0.99, 0.95, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05, 0.025, 0.01, 0.001
_SCALED = (
    0.378, 0.431, 0.465, 0.511, 0.548, 0.583, 0.618, 0.656, 0.7, 0.754, 0.836, 0.909, 0.977, 1.062, 1.244,
)  # fmt: skip


def lilliefors_p(values: np.ndarray) -> float:
    """From 0.001 to 0.99, or NaN if the values are all alike (Lilliefors, J Am Stat Assoc 62:399, 1967)."""
    if not np.ptp(values) > 0:
        return np.nan
    count = len(values)
    normal = ndtr((np.sort(values) - values.mean()) / values.std(ddof=1))
    distance = abs(normal - (np.arange(count) + 0.5) / count).max() + 0.5 / count
    return float(np.exp(np.interp(distance * count**0.5 + 0.17 / count**0.5, _SCALED, np.log(_P))))
