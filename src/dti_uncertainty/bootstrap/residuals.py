"""The residual, wild and repetition bootstraps (Chung, Lu and Henry, NeuroImage 33:531, 2006).

A replicate keeps the fit's weights, so it is the fit plus Σ gain × resampled noise. The methods differ
only in the rows of a table from which each sample's noise is picked:

    0 … N−1     the pool: leverage-corrected, centred residuals
    N … 2N−1    each sample's own noise
    2N … 3N−1   the same with the other sign

A sample with no noise estimate of its own borrows from the pool. For `residual`, every sample does.
"""

from typing import NamedTuple

import numpy as np

from ..core.blocks import Block
from ..core.scan import Scan
from ..core.scheme import UNKNOWNS
from ..lanes import (
    Lanes,
    allocate,
    any_lane,
    as_lanes,
    bundle,
    inline,
    kernel,
    local,
    maximum,
    sqrt,
    view,
    where,
)
from ..lanes.cholesky import factorise, solve
from ..tensor.algebra import load, store, trace
from ..tensor.constraint import constrain
from ..tensor.estimators import BY_NOISE, Estimator
from ..tensor.misfit import remove_misfit
from ..tensor.regression import PACKED, count, design_table, predict, regress, take_logs, weigh_residuals
from .constraint_queue import ConstraintQueue, queue_for, settle, store_constrained
from .picks import NoisePlan
from .scratch import scratch

MIN_SLACK = 0.01  # 1 − leverage; missing samples can leave a voxel's sample alone where the scheme does not


class Linear(NamedTuple):
    """How a block's fits answer errors, to first order.

    Attributes
    ----------
    responses
        (bundles, 1 + volumes, 6, 16): the fit, and then the fit if one volume's log signal were higher by 1.
    md_variances
        (bundles, 16): of each voxel's MD, from its own residuals.
    """

    responses: np.ndarray
    md_variances: np.ndarray


def replicate(
    scan: Scan, block: Block, plan: NoisePlan, estimator: Estimator, constrained: bool
) -> tuple[np.ndarray, np.ndarray, Linear]:
    """Tensors (bundles, 1 + replicates, 6, 16) with the fit first, each voxel's number of samples, and its `Linear`."""
    signals, scheme = bundle(scan.signals(block.k, block.i, block.j), fill=1.0), scan.schemes[block.k]
    size = len(scheme)
    tensors, samples = allocate(len(signals), 1 + len(plan.picks), 6), allocate(len(signals))
    linear = Linear(allocate(len(signals), 1 + size, 6), allocate(len(signals)))
    rows, table, gains, terms = scratch((7 + len(scheme.misfit), size), (3 * size,), (size, 6), (2 * size, 6))
    designs = design_table(scheme, estimator), design_table(scheme, BY_NOISE)
    stages, work = (
        1 if estimator.measures_noise(scheme) else 2,
        (rows, table, gains, terms, np.empty(2 * size, np.uint16)),
    )
    _replicate(
        *designs,
        stages,
        scheme.misfit,
        signals,
        constrained,
        *plan,
        *work,
        queue_for(tensors),
        samples,
        linear,
    )
    return tensors, samples.ravel()[: block.size].astype(int), linear


@kernel
def _replicate(
    design: np.ndarray, by_noise: np.ndarray, stages: int,
    misfit: np.ndarray, signals: np.ndarray, constrained: bool,
    picks: np.ndarray, pooled: np.ndarray, borrows: np.ndarray, repeats: np.ndarray,
    rows: np.ndarray, table_memory: np.ndarray, gain_memory: np.ndarray, term_memory: np.ndarray, columns: np.ndarray,
    queue: ConstraintQueue, samples: np.ndarray, linear: Linear,
) -> None:  # fmt: skip
    work, table, gains, terms = view(rows), view(table_memory), view(gain_memory), view(term_memory)
    logs, present, weights, noise_weights = work[0], work[1], work[2], work[3]
    residuals, slack, has_own, misfit_axes = work[4], work[5], work[6], work[7:]
    fit, normal, tensor, variance = local(UNKNOWNS), local(PACKED), local(6), as_lanes(0.0)
    for b in range(len(signals)):
        take_logs(view(signals)[b], logs, present)
        view(samples)[b] = count(present)
        # The noise comes from a fit that is weighted by it. If the estimator differs, it then replaces fit and gains.
        for stage in range(stages):
            regress(by_noise if stage == 0 else design, logs, present, weights, residuals, fit, normal)
            if stage == 0:
                for n in range(len(design)):
                    noise_weights[n] = weights[n]
            _find_gains(design, normal, weights, noise_weights, gains, slack)
            if stage == 0:
                weigh_residuals(design, logs, weights, fit, residuals)
                variance = remove_misfit(design, misfit, weights, normal, present, residuals, misfit_axes)
                for e in range(len(misfit)):
                    for n in range(len(design)):
                        slack[n] -= misfit_axes[e, n] * misfit_axes[e, n]
                _fill_pool(residuals, slack, pooled, variance, table)
                _fill_own(residuals, slack, borrows, repeats, table, has_own)
        used = _collect_terms(gains, has_own, terms, columns)
        if constrained:
            constrain(fit, normal)
        view(linear.md_variances)[b] = variance * _store_responses(
            fit, gains, noise_weights, view(linear.responses)[b]
        )
        first = b * (1 + len(picks))
        store(view(queue.out)[first], load(fit))
        for r in range(len(picks)):
            store(tensor, _perturbed(fit, terms, columns, used, table, picks[r]))
            if constrained:
                store_constrained(queue, first + 1 + r, tensor, normal)
            else:
                store(view(queue.out)[first + 1 + r], load(tensor))
    settle(queue)


@inline
def _store_responses(fit: Lanes, gains: Lanes, noise_weights: Lanes, responses: Lanes) -> Lanes:
    """Return the variance of MD for a unit of noise."""
    squares = as_lanes(0.0)
    store(responses[0], load(fit))
    for n in range(len(gains)):
        squares += trace(gains[n]) * trace(gains[n])
        for p in range(6):
            responses[1 + n, p] = fit[p] + gains[n, p] * sqrt(noise_weights[n])
    return squares * (1 / 9)


@inline
def _perturbed(
    fit: Lanes, terms: Lanes, columns: np.ndarray, used: int, table: Lanes, picks: np.ndarray
) -> Lanes:
    tensor = local(6)
    store(tensor, load(fit))
    for term in range(used):
        noise = table[picks[columns[term]]]
        for p in range(6):
            tensor[p] += terms[term, p] * noise
    return load(tensor)


@inline
def _find_gains(
    design: np.ndarray, normal: Lanes, weights: Lanes, noise_weights: Lanes, gains: Lanes, slack: Lanes
) -> None:
    """How the tensor answers a unit of each sample's noise, and 1 − leverage (0 for a missing sample)."""
    factor, response = local(PACKED), local(UNKNOWNS)
    factorise(normal, factor, UNKNOWNS)
    for n in range(len(design)):
        for p in range(UNKNOWNS):
            response[p] = weights[n] * design[n, p]
        solve(factor, response, UNKNOWNS)
        slack[n] = where(weights[n] > 0.0, 1.0 - predict(design, n, response), 0.0)
        for p in range(6):
            gains[n, p] = response[p] / sqrt(maximum(noise_weights[n], 1e-30))


@inline
def _fill_pool(residuals: Lanes, slack: Lanes, pooled: np.ndarray, variance: Lanes, table: Lanes) -> None:
    """Centred in each group, with exactly the fit's variance. A sample that a voxel lacks repeats the one before it."""
    latest, uncentred, members, groups = as_lanes(np.nan), as_lanes(0.0), 0, 0
    for lap in range(2):
        for n in range(len(residuals)):
            if pooled[n] >= 0:
                latest = where(slack[n] > MIN_SLACK, residuals[n] / sqrt(slack[n]), latest)
                table[n] = latest
                if lap:
                    uncentred, members, groups = (
                        uncentred + latest * latest,
                        members + 1,
                        max(groups, pooled[n] + 1),
                    )
    squares = as_lanes(0.0)
    for group in range(groups):
        squares += _centre(table, pooled, group)
    # With one spare sample, the residuals can all be the same. Evenly spaced numbers then stand in.
    alike, rank = squares < 1e-3 * uncentred, 0
    for n in range(len(residuals)):
        spaced = (rank - (members - 1) / 2) * (12 / (members**2 - 1)) ** 0.5
        standard = table[n] / sqrt(maximum(squares / members, 1e-30))
        table[n], rank = where(alike, spaced, standard) * sqrt(variance), rank + (pooled[n] >= 0)


@inline
def _centre(table: Lanes, pooled: np.ndarray, group: int) -> Lanes:
    """Take their mean from a group's rows, and return the sum of their squares."""
    total, squares, members = as_lanes(0.0), as_lanes(0.0), 0
    for n in range(len(pooled)):
        if pooled[n] == group:
            total, members = total + table[n], members + 1
    for n in range(len(pooled)):
        if pooled[n] == group:
            table[n] -= total / members
            squares += table[n] * table[n]
    return squares


@inline
def _fill_own(
    residuals: Lanes, slack: Lanes, borrows: np.ndarray, repeats: np.ndarray, table: Lanes, has_own: Lanes
) -> None:
    """The leverage-corrected residual or, with repeats, the distance from the encoding's mean."""
    size = len(residuals)
    for n in range(size):
        own, known = residuals[n] / sqrt(slack[n]), slack[n] > MIN_SLACK
        if len(repeats):
            total, members = as_lanes(0.0), 0
            for other in range(size):
                if repeats[other] == repeats[n]:
                    total, members = total + residuals[other], members + 1
                    known &= slack[other] > MIN_SLACK
            own = residuals[n] - total / members
        has_own[n] = where(known, 0.0 if borrows[n] else 1.0, 0.0)
        table[size + n], table[2 * size + n] = where(known, own, 0.0), where(known, -own, 0.0)


@inline
def _collect_terms(gains: Lanes, has_own: Lanes, terms: Lanes, columns: np.ndarray) -> int:
    """List the columns of picks that any of the 16 voxels uses, with their gains. Return how many."""
    used, size = 0, len(has_own)
    for column in range(2 * size):
        share = 1.0 - has_own[column] if column < size else has_own[column - size]
        if any_lane(share > 0.0):
            for p in range(6):
                terms[used, p] = share * gains[column % size, p]
            columns[used] = column
            used += 1
    return used
