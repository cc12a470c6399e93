"""Regions' means, replicate by replicate. Everything is a sum, so blocks and regions simply add."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..core.blocks import Block
from ..lanes import WIDTH, kernel
from .resampler import Replicates
from .summaries import sum_by_group

Tally = dict[str, np.ndarray]


def tally_block(
    block: Block,
    replicates: Replicates,
    values: np.ndarray,
    more: Callable[[np.ndarray, int], Tally] | None = None,
) -> dict[int, Tally]:
    """For each label, sums over its voxels of values (bundles, draws, measures, 16).

    `more` gives further sums, from each voxel's group (−1 for none) and the number of groups.
    """
    labels, groups, totals = _count_voxels(block.labels.astype(np.int64), values, replicates.freedom)
    sums = {"voxels": totals[:, 0], "freedom": totals[:, 1:3], "squares": totals[:, 3:]}
    sums["values"] = sum_by_group(values, groups, len(labels))
    if more:
        sums |= more(groups, len(labels))
    return {
        label: {name: part[group] for name, part in sums.items()}
        for group, label in enumerate(labels.tolist())
    }


@kernel
def _count_voxels(
    ordered_labels: np.ndarray, values: np.ndarray, freedom: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct labels; each voxel's group, or −1 with no replicates; each group's sums of 1, freedom and estimate²."""
    size, group = len(ordered_labels), -1
    labels, groups = np.empty(size, np.int64), np.empty(size, np.int64)
    totals = np.zeros((size, 3 + values.shape[2]))
    for v in range(size):
        if v == 0 or ordered_labels[v] != labels[group]:
            group += 1
            labels[group] = ordered_labels[v]
        b, lane = divmod(v, WIDTH)
        groups[v] = group if math.isfinite(values[b, 0, 0, lane] + values[b, -1, 0, lane]) else -1
        if groups[v] == group:
            totals[group, 0] += 1
            for m in range(2):
                totals[group, 1 + m] += 0.0 if math.isnan(freedom[m, v]) else freedom[m, v]
            for m in range(values.shape[2]):
                totals[group, 3 + m] += np.float64(values[b, 0, m, lane]) ** 2
    return labels[: group + 1], groups, totals[: group + 1]


def add_tallies(tallies: Iterable[Tally]) -> Tally:
    total: Tally = {}
    for tally in tallies:
        total = {name: total.get(name, 0) + part for name, part in tally.items()}
    return total


def add_blocks(blocks: Iterable[dict[Any, Tally]]) -> dict[Any, Tally]:
    regions: dict[Any, Tally] = {}
    for block in blocks:
        for label, tally in block.items():
            total = regions.setdefault(label, {})
            for name, part in tally.items():
                total[name] = total.get(name, 0) + part
    return dict(sorted(regions.items()))


def mean_of(tally: Tally, name: str) -> np.ndarray:
    """NaN for a region with no voxel."""
    return tally[name] / (tally["voxels"] or np.nan)
