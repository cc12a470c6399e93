"""Every bootstrap against Monte Carlo truth, on synthetic scans with Rician noise."""

import zlib
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..bootstrap.methods import METHODS, BootstrapSettings
from ..bootstrap.table import t_factor
from ..core.blocks import Control, in_threads
from ..core.directions import DIRECTIONS
from ..core.errors import InputError
from ..core.presets import scheme_of
from ..core.result import Result
from ..core.scan import Scan
from ..core.scheme import Scheme
from ..phantoms.signal import add_noise, attenuation, cylinder, scan_of, spiral_scheme
from ..regions.labels import bootstrap_labels
from ..tensor.voxels import fit_voxels, measures_of

MD, B = 1e-3, 800.0
_TWELVE_THRICE = spiral_scheme(12, B, repeats=3)
_ONE_REFERENCE = np.append(0, np.flatnonzero(_TWELVE_THRICE.bvals))
SCHEMES = {  # named by reference images + directions
    "1 + 6": scheme_of(DIRECTIONS["six"], (0, B)),
    "1 + 16": spiral_scheme(16, B),
    "3 + 30": spiral_scheme(30, B, references=3),
    "1 + 12 × 3": Scheme(_TWELVE_THRICE.bvals[_ONE_REFERENCE], _TWELVE_THRICE.bvecs[_ONE_REFERENCE]),
    "3 + 12 × 3": _TWELVE_THRICE,
}
SNRS, FAS, REGION_SNRS, REGION_FA = (8, 15, 30), (0.05, 0.1, 0.2, 0.5, 0.8), (15, 30), 0.35
SMOOTHING = {"independent": 0.0, "smoothed": 0.55}  # neighbours' noise then correlates by 0.36
HELIX_STEP, S0_STEP = np.radians(25), 0.1  # from one voxel to the next, in varying tissue
SIDE = 8  # of a square region, in voxels
REPLICATES = 400
TRUTH_SCANS = 20_000  # they give the true spread to 0.5%


class Condition(NamedTuple):
    """`snr` is that of one reference image."""

    scheme: str
    snr: float
    fa: float

    def signal(self, step: int = 0) -> np.ndarray:
        """The noiseless samples, `step` voxels along a helix."""
        turn = 0.4 + step * HELIX_STEP
        axis = np.array([0.8 * np.cos(turn), np.sin(turn), 0.6 * np.cos(turn)])
        return (1 + step * S0_STEP) * attenuation(cylinder(MD, self.fa, axis), SCHEMES[self.scheme])

    def acquire(
        self, shape: tuple[int, int], seed: int, smoothing: float = 0, varying: bool = False, air: int = 0
    ) -> Scan:
        """One slice. Varying tissue changes along the first axis, and is as named in the middle.

        `air` rows without tissue follow, from which the noise floor is measured.
        """
        rng = np.random.default_rng([seed, zlib.crc32(repr((*self, shape)).encode())])
        rows = np.array([self.signal(varying * (i - shape[0] // 2)) for i in range(shape[0])])
        signal = np.broadcast_to(rows[:, None, None], (*shape, 1, rows.shape[1]))
        signal = np.pad(signal, [(0, air), (0, 0), (0, 0), (0, 0)])
        return scan_of(add_noise(signal, 1 / self.snr, rng, smoothing), SCHEMES[self.scheme])

    @property
    def truth(self) -> dict[str, float]:
        return {"md": MD, "fa": self.fa}


def validate_bootstrap(control: Control, seed: int = 0, scans: int = 2000) -> Result:
    """Tables of `voxels` and `regions`. A condition has `scans` voxels, or a quarter as many regions."""
    if scans < 100:
        raise InputError(f"scans is {scans}. Give 100 or more, as fewer say little about coverage.")
    serial = Control(threads=1, cancel=control.cancel)
    jobs = [("voxels", Condition(*levels)) for levels in product(SCHEMES, SNRS, FAS)]
    jobs += [("regions", Condition(name, snr, REGION_FA)) for name, snr in product(SCHEMES, REGION_SNRS)]

    def run(job: tuple[str, Condition]) -> list[dict[str, Any]]:
        table, condition = job
        if table == "voxels":
            return [*voxel_rows(condition, scans, seed, serial)]
        return [*region_rows(condition, scans // 4, seed, serial)]

    rows: dict[str, list[dict[str, Any]]] = {"voxels": [], "regions": []}
    for done, ((table, _), found) in enumerate(zip(jobs, in_threads(run, jobs, control), strict=True), 1):
        rows[table] += found
        control.progress(done, len(jobs))
    return Result(tables={table: pd.DataFrame(found) for table, found in rows.items()})


def voxel_rows(
    condition: Condition, scans: int, seed: int, control: Control, methods: tuple[str, ...] = tuple(METHODS)
) -> Iterator[dict[str, Any]]:
    """For each method that the scheme supports: standard error ÷ true spread, coverage and bias.

    Each voxel is a scan of its own. For `roi`, they lie between two rows of neighbours, and are fewer.
    """
    scheme = SCHEMES[condition.scheme]
    rescans = condition.acquire((1, TRUTH_SCANS), seed).data[0, :, 0].T
    fits = measures_of(fit_voxels(rescans, scheme).tensor)
    with_neighbours = [name for name in methods if METHODS[name].uses_neighbours]
    for method, tissue in [*product(methods, ["uniform"]), *product(with_neighbours, ["varying"])]:
        shape, inner = (
            ((3, scans // 6 + 2), (1, slice(1, -1))) if method in with_neighbours else ((1, scans), (0,))
        )
        scan = condition.acquire(shape, seed + 1, varying=tissue == "varying")
        if METHODS[method].obstacle(scan):
            continue
        settings = BootstrapSettings(method=method, replicates=REPLICATES, seed=seed)
        maps = bootstrap_labels(scan, np.ones(scan.shape, np.int32), settings, control).maps
        for metric, truth in condition.truth.items():
            se, low, high = (maps[f"{metric}_{part}"][inner].astype(float) for part in ("se", "low", "high"))
            yield {
                "method": method,
                "tissue": tissue,
                **condition._asdict(),
                "metric": metric,
                **_scores(se, low, high, truth, fits[metric].astype(float)),
                "estimated_bias": float(maps["fa_bias"][inner].mean()) if metric == "fa" else np.nan,
                "volumes": len(scheme),
                "scans": se.size,
            }


def bootstrap_of_squares(scan: Scan, method: str, seed: int, control: Control) -> Result:
    """Bootstrap a slice that is one region wide, with the regions labelled from 1 along its length. The rest is air."""
    labels = np.zeros(scan.shape, np.int32)
    labels[:SIDE] = 1 + np.arange(scan.shape[1])[:, None] // SIDE
    settings = BootstrapSettings(method=method, replicates=REPLICATES, seed=seed)
    return bootstrap_labels(scan, np.asfortranarray(labels, np.int32), settings, control)


def region_rows(condition: Condition, regions: int, seed: int, control: Control) -> Iterator[dict[str, Any]]:
    """For each kind of noise and each noise method, the same scores of regions' means.

    `naive_coverage` is that of intervals that treat voxels as independent, and `raw_coverage` that of
    intervals about the mean with its bias left in.
    """
    for noise, smoothing in SMOOTHING.items():
        scan = condition.acquire((SIDE, SIDE * regions), seed, smoothing, air=SIDE)
        for method in [
            name for name, one in METHODS.items() if not (one.uses_neighbours or one.obstacle(scan))
        ]:
            result = bootstrap_of_squares(scan, method, seed, control)
            for metric, truth in condition.truth.items():
                rows = result.tables["regions"].query(f"metric == '{metric}'")
                variances = result.maps[f"{metric}_se"][:SIDE].T.reshape(regions, -1).astype(float) ** 2
                naive_se = np.sqrt(variances.sum(axis=1)) / SIDE**2
                yield {
                    "method": method,
                    "noise": noise,
                    **condition._asdict(),
                    "metric": metric,
                    **_scores(rows.se, rows.low, rows.high, truth, rows.estimate),
                    "naive_coverage": np.mean(abs(rows.estimate - truth) <= 1.96 * naive_se),
                    "raw_coverage": np.mean(abs(rows.raw - truth) <= t_factor(rows.dof) * rows.raw_se),
                    "voxels": SIDE**2,
                    "scans": regions,
                }


def _scores(se: Any, low: Any, high: Any, truth: float, estimates: Any) -> dict[str, float]:
    """Over those that have an interval: a voxel under the noise floor has none."""
    spread, given = np.std(estimates, ddof=1), np.isfinite(low)
    se, low, high = se[given], low[given], high[given]
    return {
        "mean_se_ratio": np.mean(se) / spread,
        "rms_se_ratio": np.sqrt(np.mean(se**2)) / spread,
        "coverage": np.mean((low <= truth) & (truth <= high)),
        "spread": spread,
        "bias": np.mean(estimates) - truth,
    }
