"""The least-squares tensor among those with no negative eigenvalue."""

from ..lanes import Lanes, any_lane, exp, inline, local, log, where
from ..lanes.cholesky import at, factorise, solve
from .algebra import inner, is_positive_definite, load, positive_part, store

TOLERANCE = 3e-5  # of the tensor's norm
MAX_ITERATIONS = 300
RELAXATION = 1.6


@inline
def is_outside(tensor: Lanes) -> Lanes:
    """Whether the constraint may move a tensor. It leaves NaN and the zero tensor alone."""
    return ~is_positive_definite(tensor) & (inner(tensor, tensor) > 0.0)


@inline
def constrain(tensor: Lanes, normal: Lanes) -> None:
    """Move each free fit that is not positive semi-definite to the cheapest tensor that is."""
    outside = is_outside(load(tensor))
    if any_lane(outside):
        _minimise_over_cone(tensor, normal, outside)


@inline
def _minimise_over_cone(tensor: Lanes, normal: Lanes, outside: Lanes) -> None:
    """Douglas–Rachford splitting between the fit's quadratic cost and the cone.

    Notes
    -----
    With S0 at its best, the cost exceeds the free fit's by (d − d̂)ᵀ M (d − d̂), where M is the Schur
    complement of S0 in the normal matrix. Each round takes z = the positive part of s,
    x = argmin cost + ρ‖x − (2z − s)‖², and moves s along x − z. At the answer, x = z.
    """
    pull = local(36)
    _proximal_map(normal, pull)
    state, reflected, step = local(6), local(6), local(6)
    store(state, load(tensor))
    limit = TOLERANCE**2 * (inner(load(tensor), load(tensor)) + 1e-8)
    moving = outside
    for _ in range(MAX_ITERATIONS):
        store(step, positive_part(load(state)))
        for row in range(6):
            reflected[row] = 2.0 * step[row] - state[row] - tensor[row]
        for row in range(6):
            step[row] = tensor[row] - step[row]
            for column in range(6):
                step[row] += pull[6 * column + row] * reflected[column]
            state[row] = where(moving, state[row] + RELAXATION * step[row], state[row])
        moving &= inner(load(step), load(step)) > limit
        if not any_lane(moving):
            break
    store(step, positive_part(load(state)))
    for row in range(6):
        tensor[row] = where(outside, step[row], tensor[row])


@inline
def _proximal_map(normal: Lanes, pull: Lanes) -> None:
    """The columns of (M + ρG)⁻¹ ρG, where G counts each off-diagonal element twice."""
    cost, factor = local(21), local(21)
    for row in range(6):
        for column in range(row + 1):
            through_s0 = normal[at(6, row)] * normal[at(6, column)] / normal[at(6, 6)]
            cost[at(row, column)] = normal[at(row, column)] - through_s0
    factorise(cost, factor, 6)
    log_root = log(factor[0])
    for row in range(1, 6):
        log_root += log(factor[at(row, row)])
    rho = exp(log_root * (-1 / 3)) * 0.5**0.5  # the geometric mean of the eigenvalues of G⁻¹M
    for row in range(6):
        cost[at(row, row)] += rho * (1 + row // 3)
    factorise(cost, factor, 6)
    for column in range(6):
        pull[7 * column] = rho * (1 + column // 3)
        solve(factor, pull[6 * column :], 6)
