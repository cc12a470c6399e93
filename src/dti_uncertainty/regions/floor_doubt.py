"""How far a value, or a difference of two, may be off because the height of the noise floor is not known.

The error is systematic: all scans from one scanner and coil share their floor. It cancels in a difference only
as far as the two sides have the same SNR and tissue.
"""

from typing import Any

import numpy as np

COLUMNS = ["floor_allowance", "hidden_floor", "hidden_height"]


def floor_reaches(allowance: Any, hidden: Any) -> tuple[Any, Any]:
    """How far down and how far up. The allowance goes either way, but a hidden floor only one. NaN counts as 0."""
    allowance, hidden = abs(np.nan_to_num(allowance)), np.nan_to_num(hidden)
    return allowance - np.minimum(hidden, 0), allowance + np.maximum(hidden, 0)


def at_one_height(hidden: Any, heights: Any) -> np.ndarray:
    """Several scans' `hidden_floor` as if the same floor were hidden in all of them.

    Each scan allows for the height that its own tissue permits, and those bounds scatter far more than floors do.
    """
    heights = np.asarray(heights, float)
    hides = heights > 0
    scales = np.ones(heights.shape)
    if hides.any():
        scales[hides] = np.median(heights[hides]) / heights[hides]
    return np.asarray(hidden, float) * scales
