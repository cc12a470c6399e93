"""Blackledge's simulation study, with the coverage of the intervals added."""

from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..bayes.sampler import sample_posterior
from ..core.blocks import Control, in_threads
from ..core.presets import paper_scheme
from ..core.result import Result
from ..core.scheme import UNIT
from ..figures.drawing.kernel_density import grid_for, kernel_density
from ..phantoms.signal import add_noise, attenuation, cylinder, random_axes
from ..protocols.protocol import Protocol, protocols_of, systematic_bias
from ..protocols.settings import PAPER
from ..protocols.voxels.predict import predict_draws

FAS = (-(0.5**0.5), -0.5, 0.0, 0.5, 0.5**0.5, 0.75**0.5, 1.0)
SNRS = (5, 10, 15, 20, 30, 50)
MDS = (0.5e-3, 1.0e-3, 1.5e-3, 2.0e-3)
TENSORS, DRAWS = 20, 4000
FREE_WATER = 3.0e-3  # mm²/s at body temperature
SHOWN_MD, SHOWN_TENSORS = 1.5e-3, 5  # the simulations whose densities are kept for the violins


class Cell(NamedTuple):
    fa: float
    snr: int
    md: float

    @property
    def is_realistic(self) -> bool:
        """No eigenvalue is zero, and none exceeds the diffusivity of free water."""
        eigenvalues = cylinder(self.md, self.fa, np.array([1.0, 0, 0]))[:3]
        return bool(eigenvalues.min() > 1e-9 and eigenvalues.max() <= FREE_WATER * (1 + 1e-9))


CELLS = [Cell(*values) for values in product(FAS, SNRS, MDS)]


def true_draws(
    tensors: np.ndarray, snr: float, protocols: tuple[Protocol, Protocol], rng: np.random.Generator
) -> np.ndarray:
    """(tensors, draws): the bias in pairs of new scans of the true tensors. It shares no code with the prediction."""
    adcs = []
    for protocol in protocols:
        signal = attenuation(tensors, protocol.scheme).astype(np.float32)
        images = add_noise(np.repeat(signal[:, :, None], DRAWS, axis=2), 1 / snr, rng)
        adcs.append(protocol.weights @ np.log(images) * UNIT)
    return 100 * (adcs[0] - adcs[1]) / tensors[:, :3].mean(axis=1, keepdims=True)


def simulate(cell: Cell, seed: int, control: Control) -> dict[str, pd.DataFrame]:
    """The rows that one cell adds to the tables `simulations` and `densities`."""
    number, scheme, protocols = CELLS.index(cell), paper_scheme(), protocols_of(PAPER, np.eye(4), {})
    rng, keys = np.random.default_rng([seed, number]), TENSORS * number + np.arange(TENSORS)
    tensors = cylinder(cell.md, cell.fa, random_axes(TENSORS, rng))
    signals = add_noise(attenuation(tensors, scheme), 1 / cell.snr, rng)
    posterior = sample_posterior(signals.T, scheme, keys, DRAWS, seed, control)
    systematic, estimated = predict_draws(posterior.chains, *protocols, keys, seed)
    true, theoretical = true_draws(tensors, cell.snr, protocols, rng), systematic_bias(tensors, *protocols)
    grid = grid_for(np.vstack([estimated, true])[:, ::4], 512, tail=0.02)
    of_estimated, of_true, step = (
        kernel_density(estimated, grid),
        kernel_density(true, grid),
        grid[1] - grid[0],
    )
    between = np.minimum(of_true[:, None], of_true).sum(axis=-1) * step
    quartiles = np.percentile(estimated, [25, 50, 75], axis=1) - np.percentile(true, [25, 50, 75], axis=1)
    low, high = np.percentile(systematic, [2.5, 97.5], axis=1)
    measures = pd.DataFrame(
        {
            "overlap": np.minimum(of_estimated, of_true).sum(axis=1) * step,
            "overlap_between": (between.sum(axis=1) - between.diagonal()) / (TENSORS - 1),
            "abs_z": abs(theoretical - estimated.mean(axis=1)) / estimated.std(axis=1),
            "median_error": quartiles[1],
            "iqr_error": quartiles[2] - quartiles[0],
            "coverage": ((low <= theoretical) & (theoretical <= high)).astype(float),
        }
    )
    measures[~posterior.converged] = np.nan
    facts = {
        **cell._asdict(),
        "realistic": cell.is_realistic,
        "tensor": range(TENSORS),
        "theoretical": theoretical,
    }
    curves = [
        pd.DataFrame(
            {**cell._asdict(), "tensor": n, "bias": grid, "estimated": of_estimated[n], "true": of_true[n]}
        )[::4]
        for n in range(SHOWN_TENSORS if cell.md == SHOWN_MD else 0)
    ]
    simulations = pd.DataFrame(facts).assign(converged=posterior.converged).join(measures)
    return {"simulations": simulations, "densities": pd.concat(curves) if curves else pd.DataFrame()}


def validate_bias(control: Control, seed: int = 0, cells: list[Cell] = CELLS) -> Result:
    """A row for each simulation, the means of each cell, and some simulations' densities."""
    parts = []
    for part in in_threads(lambda cell: simulate(cell, seed, control), cells, control):
        parts.append(part)
        control.progress(len(parts), len(cells))
    tables = {name: pd.concat([part[name] for part in parts], ignore_index=True) for name in parts[0]}
    means = (
        tables["simulations"]
        .drop(columns=["tensor", "theoretical"])
        .groupby([*Cell._fields, "realistic"])
        .mean()
    )
    tables["cells"] = means.assign(osi=means.overlap / (means.overlap + means.overlap_between)).reset_index()
    return Result(tables=tables)


def summarise(tables: dict[str, pd.DataFrame]) -> dict[str, str]:
    """The figures that the paper's text gives, and the pooled coverage."""
    simulations, cells = tables["simulations"], tables["cells"][tables["cells"].realistic]
    pooled = simulations[(simulations.snr >= 10) & (simulations.fa.abs() < 0.7)].coverage
    real = simulations[simulations.realistic]
    return {
        "Simulations that converged": f"{simulations.converged.sum():,} of {len(simulations):,}",
        "Overlap in realistic cells": f"{cells.overlap.min():.0%} to {cells.overlap.max():.0%}, median {cells.overlap.median():.0%}",
        "Overlap in hatched cells, least": f"{tables['cells'][~tables['cells'].realistic].overlap.min():.0%}",
        "OSI at FA 0": f"{cells[cells.fa == 0].osi.mean():.2f}",
        "OSI elsewhere, by SNR": ", ".join(
            f"{osi:.2f}" for osi in cells[cells.fa != 0].groupby("snr").osi.mean()
        ),
        "Largest mean |z| in realistic cells": f"{cells.abs_z.max():.2f}",
        "Median error of the median (points)": f"{real.median_error.median():+.2f}",
        "Median error of the IQR (points)": f"{real.iqr_error.median():+.2f}",
        "Coverage at SNR ≥ 10 and |FA| < 0.7": f"{pooled.mean():.1%} of {pooled.count():,}",
        "Coverage in realistic cells": f"{real.coverage.mean():.1%}",
        "Coverage in hatched cells": f"{simulations[~simulations.realistic].coverage.mean():.1%}",
    }
