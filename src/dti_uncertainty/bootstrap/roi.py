"""The ROI bootstrap (Pieciak, "Bootstrap uncertainty estimation of canine cardiac fibers…", section 2.4).

For each volume, a replicate takes the value of the voxel or of one of its four in-plane neighbours, and
is then fitted from scratch.
"""

import numpy as np

from ..core.blocks import Block
from ..core.scan import Scan
from ..core.scheme import UNKNOWNS
from ..lanes import WIDTH, Lanes, allocate, as_lanes, bundle, inline, kernel, local, log, view, where
from ..tensor.estimators import Estimator
from ..tensor.regression import PACKED, design_table, is_sample, regress, take_logs
from .constraint_queue import ConstraintQueue, queue_for, settle, store_constrained
from .picks import EDGES, NEIGHBOURS, POOL
from .scratch import scratch

MIDDLES = (EDGES[1:] + EDGES[:-1]) / 2


def replicate(
    scan: Scan, block: Block, allowed: np.ndarray, picks: np.ndarray, estimator: Estimator
) -> tuple[np.ndarray, np.ndarray]:
    """Tensors (bundles, 1 + replicates, 6, 16), the voxel's own fit first, and the size of each pool.

    `allowed` marks the voxels of the block's slice that may serve as neighbours.
    """
    i, j = np.array(NEIGHBOURS).T[:, :, None] + np.array([block.i, block.j])[:, None]
    inside = (i >= 0) & (i < scan.shape[0]) & (j >= 0) & (j < scan.shape[1])
    i, j = i * inside, j * inside
    inside &= allowed[i, j]
    signals = np.where(inside, scan.signals(block.k, i, j), np.float32(np.nan))
    size, design = len(signals), design_table(scan.schemes[block.k], estimator)
    pools = bundle(signals.reshape(-1, block.size), fill=1.0).reshape(-1, size, POOL, WIDTH)
    tensors = allocate(len(pools), 1 + len(picks), 6)
    rows, table = scratch((4, size), (size, len(MIDDLES)))
    _replicate(design, pools, picks, rows, table, queue_for(tensors))
    return tensors, ((signals > 0) & (signals < np.inf)).any(axis=0).sum(axis=0)


@kernel
def _replicate(
    design: np.ndarray,
    pools: np.ndarray,
    picks: np.ndarray,
    rows: np.ndarray,
    table_memory: np.ndarray,
    queue: ConstraintQueue,
) -> None:
    work, table = view(rows), view(table_memory)
    logs, present, weights, own = work[0], work[1], work[2], work[3]
    fit, normal = local(UNKNOWNS), local(PACKED)
    for b in range(len(pools)):
        pool = view(pools)[b]
        for n in range(len(design)):
            own[n] = pool[n, 0]
        peak = take_logs(own, logs, present)
        for r in range(1 + len(picks)):
            if r == 1:
                _fill_table(pool, peak, table, present)
            if r > 0:
                for n in range(len(design)):
                    logs[n] = table[n, picks[r - 1, n]]
            regress(design, logs, present, weights, own, fit, normal)
            store_constrained(queue, b * (1 + len(picks)) + r, fit, normal)
    settle(queue)


@inline
def _fill_table(pool: Lanes, peak: Lanes, table: Lanes, present: Lanes) -> None:
    """For each volume and interval, the log of the pool's member that the interval picks."""
    for n in range(len(pool)):
        size = as_lanes(0.0)
        for member in range(POOL):
            size += where(is_sample(pool[n, member]), 1.0, 0.0)
        present[n] = where(size > 0.0, 1.0, 0.0)
        for interval in range(len(MIDDLES)):
            chosen, passed = peak, as_lanes(0.0)
            for member in range(POOL):
                usable = is_sample(pool[n, member])
                chosen = where(usable & (passed < size * MIDDLES[interval]), pool[n, member], chosen)
                passed += where(usable, 1.0, 0.0)
            table[n, interval] = log(chosen / peak)
