"""The bias of whole labels, from their mean tensors, and a verdict against the user's tolerance.

Neighbours share noise, so the intervals come from resampling whole images and not from the posteriors.
"""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from ..bootstrap.methods import RESIDUAL
from ..bootstrap.regions import Tally, add_blocks, mean_of, tally_block
from ..bootstrap.resampler import Resampler
from ..bootstrap.table import Rows
from ..core.blocks import Block, Control, in_threads, split
from ..core.result import Result
from ..core.scan import Scan
from ..core.scheme import UNIT, Scheme
from ..tensor.measures import MD
from ..tensor.voxels import fit_voxels
from .metrics import BIAS, DIAGONAL_BIASES, DIAGONAL_METRICS, MEAN_ABS_BIAS, NOISE_SCATTER, SYSTEMATIC_BIAS
from .protocol import FRAME_NAMES, Protocol, systematic_bias, to_scanner
from .settings import BiasSettings

REPLICATES = 1000
SIMULATED_PAIRS = 2048


def verdict(low: float, high: float, offset: float, tolerance: float) -> str:
    """The interval is first widened by the offset, which a model of uniform tissue gives only roughly."""
    low, high = low - abs(offset), high + abs(offset)
    if low >= -tolerance and high <= tolerance:
        return "within"
    return "beyond" if low > tolerance or high < -tolerance else "undecided"


def mean_tensors(scan: Scan, labels: np.ndarray, seed: int, control: Control) -> dict[int, Tally]:
    """Each label's sums of free tensors, replicate by replicate, with its noise and its slices."""
    resampler = Resampler(scan, RESIDUAL, REPLICATES, seed, constrained=False)

    def noise_sums(block: Block, groups: np.ndarray, count: int) -> Tally:
        fit = fit_voxels(scan.signals(block.k, block.i, block.j), scan.schemes[block.k], constrained=False)
        variances = np.bincount(groups + 1, np.nan_to_num(fit.noise / fit.s0) ** 2, count + 1)[1:]
        return {"variance": variances, "slice": block.k * np.bincount(groups + 1, minlength=count + 1)[1:]}

    def resample_block(block: Block) -> dict[int, Tally]:
        replicates = resampler(block, labels[:, :, block.k] > 0)
        return tally_block(block, replicates, replicates.tensors, partial(noise_sums, block))

    return add_blocks(in_threads(resample_block, split(labels, resampler.block_size), control))


@lru_cache(maxsize=4)
def _opposed_noise(volumes: int, seed: int) -> np.ndarray:
    """Each draw with its negative, so that only the noise's effect on the mean is left."""
    noise = np.random.default_rng([seed, 2]).standard_normal((2, volumes, SIMULATED_PAIRS), np.float32)
    return np.concatenate([noise, -noise], axis=-1)


def expected_fit(tensor: np.ndarray, sigma: float, scheme: Scheme, seed: int) -> np.ndarray:
    """The mean tensor that would be fitted to uniform tissue with S0 = 1, in 10⁻³ mm²/s."""
    real, imaginary = np.float32(sigma) * _opposed_noise(len(scheme), seed)
    signal = np.exp(scheme.design[:, :6] @ tensor).astype(np.float32)[:, None] + real
    images = np.sqrt(signal * signal + imaginary * imaginary)
    return fit_voxels(images, scheme, constrained=False).tensor.mean(axis=1, dtype=float) / UNIT


def _voxel_statistics(maps: dict[str, np.ndarray], labels: np.ndarray) -> dict[int, dict[str, float]]:
    import pandas as pd

    inside = labels > 0
    systematic = maps["systematic_bias"][inside].astype(float)
    voxels = pd.DataFrame(
        {
            "voxel_sd": systematic,
            "mean_abs_bias": abs(systematic),
            "noise_scatter": maps["noise_scatter"][inside],
            "new_noise_shift": maps["bias"][inside] - systematic,
        }
    )
    summaries = {
        "voxel_sd": "std",
        "mean_abs_bias": "mean",
        "noise_scatter": "median",
        "new_noise_shift": "mean",
    }
    return voxels.groupby(labels[inside]).agg(summaries).to_dict("index")


def bias_table(
    scan: Scan,
    labels: np.ndarray,
    maps: dict[str, np.ndarray],
    protocols: tuple[Protocol, Protocol],
    settings: BiasSettings,
    control: Control,
) -> Result:
    """For each label: the candidate's bias, the four diagonals', and summaries of the maps."""
    (reference, candidate), rows = protocols, Rows(REPLICATES)
    candidates = {SYSTEMATIC_BIAS: (candidate.name, candidate)}
    for metric, vector in zip(DIAGONAL_BIASES, DIAGONAL_METRICS.values(), strict=True):
        name = "({},{},{}) {}".format(*vector, FRAME_NAMES[settings.frame])
        candidates[metric] = name, candidate.along(to_scanner([vector], settings.frame, scan.affine)[0])
    statistics = _voxel_statistics(maps, labels)
    for label, tally in mean_tensors(scan, labels, settings.seed, control).items():
        control.check()
        tensors, (md_freedom, freedom) = mean_of(tally, "values"), mean_of(tally, "freedom")
        scheme = scan.schemes[round(np.nan_to_num(mean_of(tally, "slice")))]
        refitted = expected_fit(tensors[0], float(np.sqrt(mean_of(tally, "variance"))), scheme, settings.seed)
        place, of_voxels = {"region": label}, statistics[label]
        facts: dict[str, Any] = {
            "voxels": int(tally["voxels"]),
            "reference": reference.name,
            "candidate": candidate.name,
        }
        for metric, (name, protocol) in candidates.items():
            draws = systematic_bias(tensors, reference, protocol)
            # The noise floor shrinks anisotropy, however many voxels are averaged.
            offset = systematic_bias(refitted, reference, protocol) - draws[0]
            spread = of_voxels["voxel_sd"] if protocol is candidate else np.nan
            more: dict[str, Any] = facts | {"candidate": name, "offset": offset, "voxel_sd": spread}
            rows.add(place, metric, draws - offset, freedom, **more)
            if protocol is candidate:
                rows.add(place, BIAS, draws - offset + of_voxels["new_noise_shift"], freedom, **facts)
        for metric in (MEAN_ABS_BIAS, NOISE_SCATTER):
            rows.add(place, metric, np.array([of_voxels[metric.name]]), np.nan, **facts)
        rows.add(place, MD, tensors[:, :3].mean(axis=1) * UNIT, md_freedom, **facts)
    table, replicates = rows.finish()
    judged = {metric.name for metric in candidates}
    verdicts = [
        verdict(row.low, row.high, row.offset, settings.tolerance) if row.metric in judged else ""
        for row in table.itertuples()
    ]
    table = table.drop(columns=["raw", "noise_bias"])
    table.insert(table.columns.get_loc("voxels") + 1, "verdict", verdicts)
    return Result(tables={"regions": table}, replicates={"regions": replicates})
