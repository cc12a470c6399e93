"""Regions' means, replicate by replicate. Everything is a sum, so blocks and regions simply add."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ..core.blocks import Block
from ..core.scan import Scan
from ..lanes import WIDTH, kernel, unbundle
from .linear import first_order_sums, slopes_of_measures
from .resampler import Replicates

Tally = dict[str, np.ndarray]


class Terms(NamedTuple):
    """What each voxel of a block adds to a tally, by name.

    Attributes
    ----------
    slopes
        (bundles, metrics, 7, 16), of metrics that have replicates.
    constants
        (columns, voxels), of numbers that have none.
    """

    slopes: dict[str, np.ndarray]
    constants: dict[str, np.ndarray]


def answers_key(name: str) -> str:
    """Where a tally has the answers (volumes, metrics) of some metrics to each of the scan's volumes' log signal."""
    return f"{name}: answers"


def tally_block(
    scan: Scan, block: Block, replicates: Replicates, more: Terms | None = None
) -> dict[int, Tally]:
    """For each label, sums over its voxels.

    They are `voxels`, their `freedom` and `md_variance`, the measures' `values`, any `more`, and the answers of those
    that have replicates.
    """
    replicates = replicates.own or replicates
    tensors, more = replicates.tensors, more or Terms({}, {})
    labels, groups, totals = _count_voxels(block.labels.astype(np.int64), tensors, replicates.freedom)
    slopes, constants = {"values": slopes_of_measures(tensors)} | more.slopes, more.constants
    sums = {"voxels": totals[:, 0], "freedom": totals[:, 1:]} | first_order_sums(
        tensors, slopes, groups, len(labels)
    )
    if linear := replicates.linear:
        constants = constants | {
            "md_variance": np.nan_to_num(unbundle(linear.md_variances, block.size))[None]
        }
        for name, part in first_order_sums(linear.responses, slopes, groups, len(labels)).items():
            sums[answers_key(name)] = answers = np.zeros((len(labels), scan.data.shape[3], part.shape[2]))
            answers[:, scan.usable[block.k]] = part[:, 1:]
    for name, columns in constants.items():
        sums[name] = np.array([np.bincount(groups + 1, column, len(labels) + 1)[1:] for column in columns]).T
    return {
        label: {name: part[group] for name, part in sums.items()}
        for group, label in enumerate(labels.tolist())
    }


@kernel
def _count_voxels(
    ordered_labels: np.ndarray, tensors: np.ndarray, freedom: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct labels; each voxel's group, or −1 with no replicates; each group's sums of 1 and freedom."""
    size, group = len(ordered_labels), -1
    labels, groups = np.empty(size, np.int64), np.empty(size, np.int64)
    totals = np.zeros((size, 3))
    for v in range(size):
        if v == 0 or ordered_labels[v] != labels[group]:
            group += 1
            labels[group] = ordered_labels[v]
        b, lane = divmod(v, WIDTH)
        groups[v] = group if math.isfinite(tensors[b, 0, 0, lane] + tensors[b, -1, 0, lane]) else -1
        if groups[v] == group:
            totals[group, 0] += 1
            for m in range(2):
                totals[group, 1 + m] += 0.0 if math.isnan(freedom[m, v]) else freedom[m, v]
    return labels[: group + 1], groups, totals[: group + 1]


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
