"""How often regions' intervals hold the truth, over tissues, schemes and what goes wrong in real scans."""

import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..analyses.bootstrap import bootstrap_mask
from ..bootstrap.methods import BootstrapSettings
from ..bootstrap.table import t_factor
from ..core.blocks import Control, in_threads
from ..core.errors import DenoisedScanError
from ..core.presets import paper_scheme
from ..core.scan import Scan
from ..phantoms import adversities
from ..phantoms.parallel_imaging import accelerated
from ..phantoms.signal import add_noise, attenuation, cylinder, random_axes, scan_of, spiral_scheme
from ..tensor.measures import MEASURES
from ..tensor.voxels import fit_voxels, measures_of

SCHEMES = {
    "2 + 30 at 800": spiral_scheme(30, 800, references=2),
    "6 × (50, 600, 900)": paper_scheme(),
    "4 + 30 at 1500": spiral_scheme(30, 1500, references=4),
    "2 × (2 + 20 at 1000)": spiral_scheme(20, 1000, references=2, repeats=2),
}
MDS, FAS, SNRS = (0.7, 1.5, 2.2, 3.0), (0.0, 0.15, 0.4, 0.7), (8, 15, 30, 50)
REGIONS = {25: 150, 100: 120, 256: 80, 400: 80, 4900: 40}  # of each number of voxels
AIR = 12  # rows beside each region
REPLICATES = 300
PERFUSED, PSEUDO_DIFFUSION = 0.12, 0.03  # a share of the signal, and its diffusivity in mm²/s
IMAGING: dict[str, adversities.Imaging] = {
    "none": add_noise,
    "no air": add_noise,
    "mixed tissue": add_noise,
    "perfusion": add_noise,
    "smoothed noise": adversities.smoothed,
    "flicker": adversities.flickering,
    "clipping": adversities.clipped,
    "4 coils": adversities.coils_in_squares,
    "4 averages": adversities.averaged,
    "4 coils, no air": adversities.coils_in_squares,
    "4 averages, no air": adversities.averaged,
    "denoised": adversities.denoised,
}
# These need room: several of the survey's tiles in each slice, or an image that can fold.
IN_LARGE_REGIONS: dict[str, adversities.Imaging] = {
    "GRAPPA": accelerated,
    "GRAPPA, coils in squares": partial(accelerated, in_squares=True),
    "each image denoised": adversities.each_image_denoised,
    "real-valued": adversities.real_valued,
    "floor removed": adversities.floor_removed,
    "interpolated": adversities.interpolated,
    "flicker in patches": adversities.flickering_in_patches,
    "step in gain": adversities.stepped,
    "spike, robust fit": adversities.spiked,
    "crossing fibres": add_noise,
}
IMAGING |= IN_LARGE_REGIONS


class Cell(NamedTuple):
    """`md` is in 10⁻³ mm²/s, and `snr` is that of one reference image."""

    adversity: str
    scheme: str
    md: float
    fa: float
    snr: float
    voxels: int

    @property
    def weighted_signal(self) -> float:
        """At the highest b, in σ."""
        return self.snr * float(np.exp(-SCHEMES[self.scheme].bvals.max() * self.md * 1e-3))

    def clean_signal(self, rng: np.random.Generator) -> np.ndarray:
        """(voxels, volumes), with fibres in all directions."""
        md, fa = np.full(self.voxels, self.md * 1e-3), np.full(self.voxels, self.fa)
        if self.adversity == "mixed tissue":
            md, fa = md * rng.uniform(0.7, 1.3, self.voxels), fa * rng.uniform(0.3, 1.3, self.voxels)
        tensors = np.array(
            [cylinder(*voxel) for voxel in zip(md, fa, random_axes(self.voxels, rng), strict=True)]
        )
        scheme = SCHEMES[self.scheme]
        if self.adversity == "crossing fibres":  # two of them at right angles, which turn across the region
            turn = np.linspace(0, np.pi, self.voxels)[:, None] + np.array([0, np.pi / 2])
            axes = np.stack([np.cos(turn), 0.8 * np.sin(turn), 0.6 * np.sin(turn)], axis=-1)
            return attenuation(cylinder(self.md * 1e-3, 0.8, axes), scheme).mean(axis=1)
        share = PERFUSED if self.adversity == "perfusion" else 0
        return (1 - share) * attenuation(tensors, scheme) + share * np.exp(-scheme.bvals * PSEUDO_DIFFUSION)

    def acquire(self, regions: int, seed: int) -> tuple[Scan, np.ndarray, dict[str, float]]:
        """A scan in which each slice repeats the same region, its labels, and the means of a scan with no noise."""
        rng, side = np.random.default_rng([seed, zlib.crc32(repr(self).encode())]), int(self.voxels**0.5)
        clean, scheme = self.clean_signal(rng), SCHEMES[self.scheme]
        truth = {
            name: float(values.mean())
            for name, values in measures_of(fit_voxels(clean.T, scheme).tensor).items()
        }
        air = 0 if self.adversity.endswith("no air") else AIR
        signal = np.zeros((side + air, max(side, air), regions, len(scheme)), np.float32)
        labels = np.zeros(signal.shape[:3], np.int32)
        signal[:side, :side], labels[:side, :side] = (
            clean.reshape(side, side, 1, -1),
            np.arange(1, regions + 1),
        )
        return scan_of(IMAGING[self.adversity](signal, 1 / self.snr, rng), scheme), labels, truth


def grid() -> list[Cell]:
    """Every MD, FA and SNR in the smallest regions, with the schemes in turn, and fewer cells where they cost more."""
    names = list(SCHEMES)
    levels = list(product(range(4), repeat=3))

    def cell(adversity: str, voxels: int, m: int, f: int, s: int) -> Cell:
        return Cell(adversity, names[(m + f + s) % 3], MDS[m], FAS[f], SNRS[s], voxels)

    cells = [cell("none", 25, *level) for level in levels]
    cells += [cell("none", 400, m, f, s) for m, f, s in levels if (m + f) % 4 == s]
    cells += [
        cell("none", 4900, *level)
        for level in ((0, 0, 1), (0, 1, 1), (1, 2, 2), (0, 3, 3), (2, 1, 1), (1, 0, 3))
    ]
    for adversity in [name for name in IMAGING if name not in ("none", "denoised", *IN_LARGE_REGIONS)]:
        usual = ((0, 1, 1), (0, 3, 0), (1, 2, 1), (1, 0, 3), (1, 1, 2), (2, 2, 3))
        cells += [cell(adversity, 100, *level) for level in usual]
    for adversity in IN_LARGE_REGIONS:
        schemes = ("2 × (2 + 20 at 1000)",) if adversity == "step in gain" else (names[0], names[2])
        cells += [
            Cell(adversity, name, md, 0.4, snr, 256)
            for name, md, snr in zip(schemes, (1.5, 0.7), (15, 30), strict=False)
        ]
    cells.append(Cell("denoised", names[0], 1.5, 0.4, 15, 400))
    return cells


def measure_cell(
    cell: Cell, seed: int, control: Control, regions: int | None = None
) -> Iterator[dict[str, Any]]:
    """A row for each measure.

    `given` is the share of regions with an interval, and `coverage` the share of those that hold the truth. `width` is
    their median half-width over the 95th percentile of the true error, and `error` is that error's root mean square.
    `plain_` marks the same for the fitted mean ± t × the bootstrap's standard error, with no correction.
    """
    scan, labels, truths = cell.acquire(
        regions or (12 if cell.adversity == "denoised" else REGIONS[cell.voxels]), seed
    )
    estimator = "robust" if cell.adversity.endswith("robust fit") else "wls"
    settings, note = BootstrapSettings(replicates=REPLICATES, seed=seed, estimator=estimator), ""
    try:
        table = bootstrap_mask(scan, labels, settings, control=control).tables["regions"]
    except DenoisedScanError:
        overruled = BootstrapSettings(replicates=REPLICATES, seed=seed, allow_denoised=True)
        table = bootstrap_mask(scan, labels, overruled, control=control).tables["regions"]
        table, note = table.assign(low=np.nan), "refused as denoised"
    for measure in MEASURES:
        rows, truth = table[table.metric == measure.name], truths[measure.name]
        slack = 1e-4 * measure.to_file_unit  # float32 leaves isotropic tissue a trace of FA
        given, reach = rows.dropna(subset="low"), t_factor(rows.dof) * rows.raw_se
        needed = 2 * (given.estimate - truth).abs().quantile(0.95)
        yield {
            **cell._asdict(),
            "weighted_signal": cell.weighted_signal,
            "metric": measure.name,
            "regions": len(rows),
            "given": len(given) / len(rows),
            "coverage": np.mean((given.low - slack <= truth) & (truth <= given.high + slack)),
            "width": (given.high - given.low).median() / needed,
            "plain_coverage": np.mean(abs(rows.raw - truth) <= reach),
            "plain_width": reach.median() / (1.96 * rows.raw.std()),
            "error": np.sqrt(np.mean((given.estimate - truth) ** 2)),
            "plain_error": np.sqrt(np.mean((given.raw - truth) ** 2)),
            "note": note or rows.note.max(),
        }


def validate_adversity(
    control: Control, seed: int = 0, cells: Sequence[Cell] = ()
) -> dict[str, pd.DataFrame]:
    """The table `cells`, by default of the whole grid, and `corrections`, which has each adversity's typical errors."""
    serial, cells, rows = Control(threads=1, cancel=control.cancel), cells or grid(), []
    for done, found in enumerate(
        in_threads(lambda cell: [*measure_cell(cell, seed, serial)], cells, control), 1
    ):
        rows += found
        control.progress(done, len(cells))
    table = pd.DataFrame(rows)
    given = table[table.given >= 0.5].assign(ratio=lambda rows: rows.error / rows.plain_error)
    corrections = given.groupby(["adversity", "metric"], sort=False).agg(
        error=("error", "median"),
        plain_error=("plain_error", "median"),
        worst_ratio=("ratio", "max"),
        least_coverage=("coverage", "min"),
        greatest_width=("width", "max"),
    )
    return {"cells": table, "corrections": corrections.reset_index()}


def summarise(tables: dict[str, pd.DataFrame]) -> dict[str, str]:
    """A line for each adversity."""
    headlines = {}
    for adversity, rows in tables["cells"].groupby("adversity", sort=False):
        given = rows[rows.given >= 0.5]
        ours = f"coverage {given.coverage.min():.0%} to {given.coverage.max():.0%}, width up to {given.width.max():.2f}"
        plain = (
            f"the plain bootstrap covers {rows.plain_coverage.min():.0%} to {rows.plain_coverage.max():.0%}"
        )
        headlines[f"Adversity: {adversity}"] = f"{ours if len(given) else rows.note.max()} ({plain})"
    return headlines
