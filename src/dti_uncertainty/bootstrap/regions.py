"""Regions' means, replicate by replicate. Everything is a sum, so blocks and regions simply add."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..core.blocks import Block
from ..core.scheme import UNIT
from .resampler import Replicates
from .summaries import sum_by_group
from .table import Rows

Tally = dict[str, np.ndarray]
# More sums for a block: (block, its replicate tensors, each voxel's group or −1, how many groups).
Tallier = Callable[[Block, np.ndarray, np.ndarray, int], Tally]


def tally_block(
    block: Block, replicates: Replicates, values: np.ndarray, more: Tallier | None = None
) -> dict[int, Tally]:
    """For each label, sums over its voxels of values (bundles, draws, measures, 16)."""
    labels, groups = np.unique(block.labels, return_inverse=True)
    fitted = np.isfinite(values[:, 0, 0] + values[:, -1, 0]).ravel()[: block.size]
    groups = np.where(fitted, groups, -1)
    estimates = values[:, 0].swapaxes(0, 1).reshape(values.shape[2], -1)[:, : block.size].astype(float)
    facts = np.vstack([fitted, np.nan_to_num(replicates.freedom), np.nan_to_num(estimates) ** 2])
    totals = (groups == np.arange(len(labels))[:, None]) @ facts.T
    sums = {"voxels": totals[:, 0], "freedom": totals[:, 1:3], "squares": totals[:, 3:]}
    sums["values"] = sum_by_group(values, groups, len(labels))
    if more:
        sums |= more(block, replicates.tensors, groups, len(labels))
    return {
        int(label): {name: part[group] for name, part in sums.items()} for group, label in enumerate(labels)
    }


def add_tallies(tallies: Iterable[Tally]) -> Tally:
    total: Tally = {}
    for tally in tallies:
        total = {name: total.get(name, 0) + part for name, part in tally.items()}
    return total


def add_blocks(blocks: Iterable[dict[int, Tally]]) -> dict[int, Tally]:
    regions: dict[int, Tally] = {}
    for block in blocks:
        for label, tally in block.items():
            regions[label] = add_tallies([regions.get(label, {}), tally])
    return dict(sorted(regions.items()))


def mean_of(tally: Tally, name: str) -> np.ndarray:
    """NaN for a region with no voxel."""
    return tally[name] / (tally["voxels"] or np.nan)


def add_md_and_fa(rows: Rows, place: dict[str, Any], tally: Tally) -> None:
    """Averaging shrinks noise but not the bias that it gives FA, so that bias is subtracted."""
    voxels, means, freedom = int(tally["voxels"]), mean_of(tally, "values"), mean_of(tally, "freedom")
    spread = np.sqrt(
        (mean_of(tally, "squares") - means[0] ** 2).clip(0)
        * (voxels / (voxels - 1) if voxels > 1 else np.nan)
    )
    for m, (metric, unit) in enumerate((("md", UNIT), ("fa", 1.0))):
        rows.add(
            place,
            metric,
            means[:, m] * unit,
            freedom[m],
            metric == "fa",
            voxels=voxels,
            voxel_sd=spread[m] * unit,
        )
