"""How much of the noise lies in a few wild samples, as spikes and dropouts leave it."""

from collections.abc import Sequence

import numpy as np

from ..tensor.estimators import BY_NOISE
from ..tensor.outliers import distance_scales, find_outliers
from ..tensor.voxels import fit_voxels
from .survey import Tiles

VOXELS = 2000
SETTLED, MOST_ROUNDS = 0.98, 10
WILD = 4.0  # SDs
SPOILT = 0.3  # of a slice's voxels. Vessels and edges spoil up to a quarter in living tissue


def _distances(tiles: Tiles) -> np.ndarray:
    """(volumes that can be judged, voxels): each sample's from its fit, with the SD σ."""
    scales = distance_scales(tiles.scheme)
    return abs(tiles.signals - tiles.fitted)[scales > 0][:, tiles.is_tissue] * scales[scales > 0, None]


def core_level(survey: Sequence[Tiles], level: float) -> float:
    """σ without the outliers, starting from `level`, which is σ with them. Each round leaves out those of the last."""
    samples = [(tiles.scheme, tiles.signals[:, tiles.is_tissue]) for tiles in survey]
    samples = [
        (scheme, signals[:, :: 1 + signals.shape[1] * len(survey) // VOXELS]) for scheme, signals in samples
    ]
    for _ in range(MOST_ROUNDS if samples and level else 0):
        kept = (
            (scheme, np.where(find_outliers(signals, scheme, level), 0, signals))
            for scheme, signals in samples
        )
        noise = np.concatenate(
            [fit_voxels(signals, scheme, BY_NOISE, constrained=False).noise for scheme, signals in kept]
        )
        level, before = float(np.nanmedian(noise)), level
        if level > SETTLED * before:
            break
    return level


def has_outliers(survey: Sequence[Tiles], level: float) -> bool:
    """Whether wild samples give most of the variance in many voxels of some slice."""
    for tiles in survey if level else ():
        squares = (_distances(tiles) / level) ** 2
        if np.mean(2 * (squares * (squares > WILD**2)).sum(axis=0) > squares.sum(axis=0)) > SPOILT:
            return True
    return False
