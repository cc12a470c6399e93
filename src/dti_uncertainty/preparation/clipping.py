"""Samples that reached the top of the scanner's range are missing samples: their true value is unknown."""

from dataclasses import replace

import numpy as np

from ..core.notices import Notice, Rank, counted
from ..core.scan import Scan
from ..tensor.foreground import has_noise, noise_level
from .step import Outcome, Request, Step

MIN_PILE = 5  # samples of one volume at its largest value
PILE_RATIO = 4  # to the mean count of the values just below it
VALUES_BELOW = 8


def _is_clipped(volume: np.ndarray, largest: float, scan: Scan) -> bool:
    """Noise thins out towards its largest value, unless something stops it there."""
    if not (0 < largest < np.inf and np.count_nonzero(volume == largest) >= MIN_PILE):
        return False
    values, counts = np.unique(volume[volume > 0.5 * largest], return_counts=True)
    is_piled_up = counts[-1] > PILE_RATIO * counts[-1 - VALUES_BELOW : -1].sum() / VALUES_BELOW
    if not (is_piled_up and has_noise(scan)):
        return False
    # A phantom with no noise is flat too, but has no samples just below its level.
    just_below = counts[:-1][values[:-1] > largest - 3 * noise_level(scan)].sum()
    return bool(just_below >= MIN_PILE or np.log2(float(largest) + 1) % 1 == 0)


def _find_ceilings(scan: Scan) -> np.ndarray:
    """For each volume, the value at which it was clipped, or NaN."""
    largest = np.array([np.fmax.reduce(volume, axis=None) for volume in scan.data.T])
    ceilings = [
        top for volume, top in zip(scan.data.T, largest, strict=True) if _is_clipped(volume, top, scan)
    ]
    return np.where(np.isin(largest, ceilings), largest, np.nan)


def _ceilings(scan: Scan) -> np.ndarray:
    return scan.derived("ceilings", lambda: _find_ceilings(scan))


def _leave_out(scan: Scan, request: Request) -> Outcome:
    def without_clipped() -> Scan:
        data = scan.data.copy(order="F")
        for volume, ceiling in zip(data.T, _ceilings(scan), strict=True):
            volume[volume == ceiling] = np.inf
        return replace(scan, data=data, ceiling=float(np.nanmax(_ceilings(scan))))

    return Outcome(
        scan if np.isnan(_ceilings(scan)).all() else scan.derived("without clipped samples", without_clipped)
    )


def _count(scan: Scan, request: Request) -> list[Notice]:
    ceilings = _ceilings(scan)
    if np.isnan(ceilings).all():
        return []
    clipped = np.zeros(scan.shape, np.int32, order="F")
    for n in np.flatnonzero(np.isfinite(ceilings)):
        clipped += (scan.data[..., n] == ceilings[n]) & scan.usable[:, n]
    if not len(counts := clipped[request.analysed(scan) & (clipped > 0)]):
        return []
    text = (
        f"{counted(int(counts.sum()), 'sample')} in {counted(len(counts), 'voxel')} reached the top of the scanner's "
        f"range ({np.nanmax(ceilings):g}) and were left out. A lower gain or scale factor would keep them."
    )
    return [Notice("clipped", Rank.WARNING, text)]


CLIPPING = Step("clipping", _leave_out, _count)
