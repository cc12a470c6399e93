"""Working memory that a thread keeps from block to block, since allocating holds the GIL."""

import threading
from functools import lru_cache

import numpy as np

from ..lanes import allocate

_this_thread = threading.local()


def scratch(*shapes: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    """Arrays (*shape, 16) for one call of a kernel. The next call with these shapes gets the same ones."""
    if not hasattr(_this_thread, "arrays"):
        _this_thread.arrays = lru_cache(maxsize=12)(
            lambda shapes: tuple(allocate(*shape) for shape in shapes)
        )
    return _this_thread.arrays(shapes)
