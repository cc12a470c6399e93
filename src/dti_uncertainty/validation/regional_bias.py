"""How often a region's interval of the systematic bias covers the truth."""

from itertools import product

import numpy as np
import pandas as pd

from ..core.blocks import Control, in_threads
from ..core.presets import paper_scheme
from ..core.result import empty_maps
from ..core.scan import Scan
from ..noise.model import noise_of
from ..phantoms.signal import add_noise, attenuation, cylinder, random_axes, scan_of
from ..protocols.labels import bias_table
from ..protocols.protocol import protocols_for, systematic_bias
from ..protocols.settings import BiasSettings

MD, FA, SNR = 1.5e-3, 0.3, 25
CASES = (5, SNR, 500), (50, SNR, 120), (50, 10, 60)  # each square's side, the SNR, and how many
SMOOTHING = 0.6  # voxels, which correlates neighbours' noise by about 0.45


def table_without_maps(scan: Scan, labels: np.ndarray, settings: BiasSettings) -> pd.DataFrame:
    """The labels' table, which needs no posterior but for its summaries of the maps."""
    scan = noise_of(scan).scan  # as preparation leaves it
    no_maps, protocols = empty_maps(["systematic_bias"], scan.shape), protocols_for(scan, settings, {})
    return bias_table(scan, labels, no_maps, protocols, settings, Control(threads=1)).tables["regions"]


def simulate_regions(side: int, smoothing: float, regions: int, seed: int, snr: float = SNR) -> pd.DataFrame:
    """The table's row for each of many square regions, each a slice with its own tensor, and its `truth`."""
    rng, scheme, settings = np.random.default_rng([seed, side]), paper_scheme(), BiasSettings(seed=seed)
    tensors = cylinder(MD, FA, random_axes(regions, rng))
    clean = np.broadcast_to(
        attenuation(tensors, scheme).astype(np.float32), (side + 4, side + 4, regions, len(scheme))
    )
    scan = scan_of(add_noise(clean, 1 / snr, rng, smoothing)[:side, :side], scheme)
    table = table_without_maps(scan, np.broadcast_to(np.arange(1, regions + 1), scan.shape), settings)
    return table[table.metric == "systematic_bias"].assign(
        truth=systematic_bias(tensors, *protocols_for(scan, settings, {}))
    )


def regional_coverage(control: Control, seed: int = 0) -> pd.DataFrame:
    """Of small and large regions, with independent and with smoothed noise."""

    def measure(case: tuple[tuple[int, int, int], float]) -> dict[str, float]:
        (side, snr, regions), smoothing = case
        rows = simulate_regions(side, smoothing, regions, seed, snr)
        error, half_width = rows.estimate - rows.truth, (rows.high - rows.low) / 2
        return {
            "voxels": side**2,
            "snr": snr,
            "smoothing": smoothing,
            "regions": regions,
            "coverage": (abs(error) <= half_width).mean(),
            "mean_half_width": half_width.mean(),
            "mean_abs_offset": abs(rows.offset).mean(),
        }

    return pd.DataFrame(in_threads(measure, product(CASES, [0, SMOOTHING]), control))
