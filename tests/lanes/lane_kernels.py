"""Kernels that open the lanes' functions to Python."""

import numpy as np

from dti_uncertainty.lanes import (
    allocate,
    any_lane,
    atan2,
    bundle,
    exp,
    kernel,
    lane_sum,
    local,
    log,
    maximum,
    minimum,
    sqrt,
    unbundle,
    view,
    where,
    window,
)  # fmt: skip
from dti_uncertainty.lanes.cholesky import factorise, solve
from dti_uncertainty.lanes.random import NORMAL, UNIFORM, pick

NAMES = ("exp", "log", "atan2", "sqrt", "maximum", "minimum", "arithmetic", "logic")


def evaluate(name, x, y=1.0):
    pairs = bundle(np.array(np.broadcast_arrays(x, y)))
    out = allocate(len(pairs), len(NAMES))
    _evaluate(pairs, out)
    return unbundle(out, len(x))[NAMES.index(name)]


@kernel
def _evaluate(pairs, out):
    for b in range(len(pairs)):
        x, y, result = view(pairs)[b, 0], view(pairs)[b, 1], view(out)[b]
        result[0], result[1], result[2], result[3] = exp(x), log(x), atan2(x, y), sqrt(x)
        result[4], result[5] = maximum(x, y), minimum(x, y)
        result[6] = (2 - x) * abs(y) / 3.0 + -x
        result[7] = where(((x < y) & ~(x > 0.0)) | (x == 1.0), 1.0, 0.0)


@kernel
def window_at(row, start):
    """The sum of the 16 numbers from `start`, and whether any is negative."""
    numbers = window(view(row), start)
    return lane_sum(numbers), any_lane(numbers < 0.0)


@kernel
def solve_in_place(matrices, vectors):
    factor = local(28)
    factorise(view(matrices), factor, 7)
    solve(factor, view(vectors), 7)


def draw(states, count):
    """Uniform numbers and pairs of normal ones, as (3, keys, count, 16)."""
    out = allocate(3, len(states), count)
    _draw(states, out)
    return out.astype(float)


@kernel
def _draw(states, out):
    for key in range(len(states)):
        for n in range(out.shape[2]):
            view(out)[0, key, n] = pick(UNIFORM, states[key])
            view(out)[1, key, n], view(out)[2, key, n] = pick(NORMAL, states[key]), pick(NORMAL, states[key])
