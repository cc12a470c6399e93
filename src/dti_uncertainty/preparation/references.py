"""The few images at the lowest b, on which MD rests, may differ in brightness far more than the others."""

import numpy as np

from ..core.notices import Notice, Rank
from ..core.scan import Scan
from .frame_gains import frame_gains
from .step import Request, Step

LEAST_SCATTER, WARNED = 0.004, 0.03  # SDs of the gain
CHANCE = 0.003


def references_of(scan: Scan) -> np.ndarray:
    """Which volumes are of the lowest shell in the middle slice."""
    k, references = scan.shape[2] // 2, np.zeros(scan.data.shape[3], bool)
    references[scan.usable[k]] = scan.schemes[k].shells == 0
    return references


def reference_scatter(scan: Scan) -> float:
    """The SD of their gains if neither noise nor the other frames' flicker explains it, and otherwise 0."""
    from scipy.special import fdtri

    references, gains = references_of(scan), frame_gains(scan)
    own_spare = references.sum() - 1
    other_spare = min((one.spare for one in gains), default=0) - own_spare
    if own_spare < 1 or other_spare < 1:
        return 0.0
    variance = np.mean([one.halves.mean(axis=0)[references] ** 2 for one in gains], axis=0).sum() / own_spare
    noise = np.mean([one.noise[references] for one in gains])
    flicker = np.mean([one.halves.prod(axis=0)[~references] for one in gains], axis=0).sum() / other_spare
    # Each slice has noise of its own, but all may share one flicker.
    by_chance = noise * fdtri(own_spare * len(gains), other_spare * len(gains), 1 - CHANCE)
    by_chance += max(flicker, 0) * fdtri(own_spare, other_spare, 1 - CHANCE)
    return float(np.sqrt(variance)) if variance > max(by_chance, LEAST_SCATTER**2) else 0.0


def _check(scan: Scan, request: Request) -> list[Notice]:
    if not (request.settings.gives_error_bars and (scatter := reference_scatter(scan))):
        return []
    text = (
        f"The images at the lowest b differ in brightness, with an SD of {scatter:.1%}. So regions' intervals are "
        "wider. If you know which image is wrong, reject it in the tab Frames, or with --frames."
    )
    return [Notice("references-differ", Rank.WARNING if scatter > WARNED else Rank.NOTE, text)]


REFERENCES = Step("references", check=_check)
