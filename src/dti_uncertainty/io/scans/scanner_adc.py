"""The scanner's own map of ADC, on the scan's grid and in mm²/s."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ...core.errors import InputError
from ...core.scan import Scan
from .layout import Layout
from .series import Series


def _unit(values: np.ndarray, scan: Scan, k: int) -> float:
    """In mm²/s. Headers seldom state it, so it is the power of ten that is nearest to the slice's own decay."""
    bvals, frames = scan.schemes[k].bvals, scan.frames(k)
    low, high = frames[bvals.argmin()], frames[bvals.argmax()]
    bright = (low >= np.nanmean(low)) & (low > high) & (high > 0) & (values > 0)
    if not bright.any():
        return np.nan
    own = np.log(low[bright] / high[bright]) / np.ptp(bvals)
    return float(10 ** np.log10(np.median(own / values[bright])).round())


def read_scanner_adc(series: Sequence[Series], layout: Layout, scan: Scan) -> np.ndarray | None:
    """NaN in slices that have no map, and where the scanner wrote 0 for the background."""
    adc = None
    for one, (slices, _) in zip(series, layout.places, strict=True):
        if one.scanner_adc is None:
            continue
        with suppress(InputError):  # a damaged map must not keep the scan from opening
            (values,) = one.scanner_adc.volumes()
            fullest = int((values > 0).sum(axis=(0, 1)).argmax())
            if np.isfinite(unit := _unit(values[:, :, fullest], scan, slices[fullest, 0])):
                adc = np.full(scan.shape, np.nan, np.float32) if adc is None else adc
                adc[:, :, slices[:, 0]] = np.where(values == 0, np.nan, values * np.float32(unit))
    return adc
