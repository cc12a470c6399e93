"""Each map's title, colours and contrast."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.metrics import Metric
from .catalogue import METRICS

# Evenly spaced samples of matplotlib's colour maps, which spare the viewer and the report its import.
VALUE = ("#440154", "#472d7b", "#3b528b", "#2c728e", "#21918c", "#28ae80", "#5ec962", "#addc30", "#fde725")
ERROR = ("#1d1147", "#451077", "#721f81", "#9e2f7f", "#cd4071", "#f1605d", "#fd9668", "#feca8d", "#fcfdbf")
SIGNED = ("#2166ac", "#4393c3", "#92c5de", "#d1e5f0", "#f7f7f7", "#fddbc7", "#f4a582", "#d6604d", "#b2182b")
BLUE, ORANGE, GREEN, RED, GREY = "#2f8fd0", "#e69f00", "#009e73", "#d9532c", "#8c8c8c"

_PARTS = {"se": "{} SE", "sd": "{} SD", "low": "95% low: {}", "high": "95% high: {}", "bias": "{} noise bias"}
_COLOURS = {"value": VALUE, "error": ERROR, "signed": SIGNED}


class Look(NamedTuple):
    metric: Metric
    colours: tuple[str, ...]
    fixed: tuple[float, float] | None

    def limits(self, values: np.ndarray) -> tuple[float, float]:
        """In the unit shown. Percentiles, since a few bad voxels have errors many times the median."""
        values = np.ravel(values, order="K")
        values = values[np.isfinite(values)]
        if self.fixed or not len(values):
            return self.fixed or ((-1, 1) if self.colours is SIGNED else (0, 1))
        low, high = np.percentile(values[:: 1 + len(values) // 50_000], [2, 98]) * self.metric.scale
        if self.colours is SIGNED:
            high = max(abs(low), abs(high)) or 1
            low = -high
        elif self.colours is ERROR or low == high:
            low, high = min(low, 0), max(high, 0) or 1
        return float(low), float(high)


def look_of(name: str) -> Look:
    """For a map such as `md` or `md_se`."""
    base, _, part = (name, "", "") if name in METRICS else name.rpartition("_")
    metric = METRICS[base]
    if not part:
        return Look(metric, _COLOURS[metric.colours], metric.colour_limits)
    is_bound = part in ("low", "high")
    titled = replace(metric, title=_PARTS[part].format(metric.title))
    return Look(titled, _COLOURS[metric.colours] if is_bound else ERROR, None)


def coloured(shares: np.ndarray, colours: tuple[str, ...]) -> np.ndarray:
    """RGB bytes (..., 3) for values from 0 to 1."""
    stops = np.array([list(bytes.fromhex(colour[1:])) for colour in colours])
    places = np.linspace(0, 1, len(stops))
    return np.stack([np.interp(np.nan_to_num(shares), places, channel) for channel in stops.T], -1).astype(
        np.uint8
    )
