"""The table of labels: how differently the two protocols would read each, and the verdict on that.

Neighbours share noise, so the intervals come from resampling whole images and not from the posteriors.
"""

from functools import partial
from typing import Any

import numpy as np

from ..bootstrap.table import Rows, t_factor
from ..core.blocks import Control
from ..core.metrics import Metric
from ..core.result import Result
from ..core.scan import Scan
from ..core.scheme import UNIT
from ..tensor.measures import MD
from .bias_metrics import (
    B_VALUE_BIAS,
    BIAS,
    DIAGONAL_BIASES,
    DIAGONAL_METRICS,
    FLOOR_BIAS,
    MEAN_ABS_BIAS,
    NOISE_SCATTER,
    SYSTEMATIC_BIAS,
    TOTAL_BIAS,
)
from .decay import REPLICATES, Measured, measure_decays
from .difference import Difference, difference_of, read, slopes_of
from .memory import by_label
from .protocol import FRAME_NAMES, Protocol, to_scanner
from .settings import BiasSettings
from .verdicts import (
    UNDECIDED,
    UNSEEN_FLOOR,
    WITHIN,
    Doubt,
    doubt_about,
    high_floor_bias,
    obstacle_notices,
    obstacle_to,
    sizes_of,
    verdicts_of,
)

COLUMNS = (
    "region", "metric", "estimate", "se", "low", "high", "voxels", "verdict", "reference", "candidate",
    "offset", "voxel_sd", "dof", "floor_allowance", "reason", "remedy",
)  # fmt: skip
_TEXT_COLUMNS = ("verdict", "reason", "remedy")
_METRICS = (
    SYSTEMATIC_BIAS, TOTAL_BIAS, FLOOR_BIAS, B_VALUE_BIAS, BIAS, *DIAGONAL_BIASES, MEAN_ABS_BIAS, NOISE_SCATTER, MD,
)  # fmt: skip


class _LabelRows:
    """One label's row and replicates for each metric. They stay blank where the pilot cannot tell."""

    def __init__(
        self, label: int, measured: Measured, protocols: tuple[Protocol, Protocol], tolerance: float
    ) -> None:
        self.measured, self.reference, self.tolerance = measured, protocols[0], tolerance
        blank: dict[str, Any] = dict.fromkeys(COLUMNS, np.nan) | dict.fromkeys(_TEXT_COLUMNS, "")
        blank |= {"region": label, "voxels": measured.voxels}
        blank |= {"reference": protocols[0].name, "candidate": protocols[1].name}
        self.rows = {metric: blank | {"metric": metric.name} for metric in _METRICS}
        self.replicates: dict[Metric, np.ndarray] = {}
        self.reading = read(measured.decay, self.reference) if measured.decay else None

    def judge(self, metric: Metric, candidate: Protocol) -> Difference | None:
        """Fill in anisotropy's part, and the verdict on all three. Return them if the pilot can tell."""
        decay, protocols = self.measured.decay, (self.reference, candidate)
        row, obstacle = self.rows[metric], obstacle_to(self.measured, protocols)
        row |= {"candidate": candidate.name, "verdict": UNDECIDED, **(obstacle or Doubt())._asdict()}
        if decay is None or self.reading is None:
            return None
        difference = difference_of(decay, self.reading, read(decay, candidate))
        self.fill(metric, difference.anisotropy[0], difference.contrast[0] * self._is_tensor)
        if obstacle:
            return None
        factor = float(t_factor(decay.freedom))
        row["verdict"] = str(verdicts_of(*sizes_of(*difference.interval(factor)), self.tolerance)[0])
        if row["verdict"] == UNDECIDED:
            row |= doubt_about(difference, factor, self.tolerance, decay.knots, protocols)._asdict()
        return difference

    @property
    def _is_tensor(self) -> np.ndarray:
        assert self.measured.decay is not None
        return np.arange(len(self.measured.decay.parameters)) < 6

    def fill(self, metric: Metric, estimate: float, contrast: np.ndarray, per_md: bool = True) -> None:
        decay, errors = self.measured.decay, self.measured.errors
        assert decay is not None and errors is not None
        slopes = slopes_of(contrast[None], np.array([estimate]), decay.md)[0] if per_md else contrast
        self.replicates[metric] = estimate + errors @ slopes
        se, doubts = self.replicates[metric].std(ddof=1), decay.doubts @ slopes
        reach = t_factor(decay.freedom) * se + np.linalg.norm(doubts)
        self.rows[metric] |= {
            "estimate": estimate,
            "se": se,
            "low": estimate - reach,
            "high": estimate + reach,
            "offset": decay.offset @ slopes,
            "dof": float(decay.freedom),
            "floor_allowance": doubts[1],
        }

    def add_parts(self, difference: Difference) -> None:
        """The total, whose interval is the one that was judged, and the two parts besides anisotropy."""
        assert self.measured.decay is not None
        self.fill(TOTAL_BIAS, difference.total[0], difference.contrast[0])
        (low,), (high,) = difference.interval(float(t_factor(self.measured.decay.freedom)))
        self.rows[TOTAL_BIAS] |= {"low": low, "high": high}
        self.fill(B_VALUE_BIAS, difference.b_values[0], difference.contrast[0] * ~self._is_tensor)
        self.rows[B_VALUE_BIAS]["low"] -= difference.bend_allowance[0, 0]
        self.rows[B_VALUE_BIAS]["high"] += difference.bend_allowance[1, 0]
        floor, allowance = difference.floor[0], difference.floor_allowance[0]
        self.rows[FLOOR_BIAS] |= {"estimate": floor, "low": floor - allowance, "high": floor + allowance}

    def add_voxels(self, values: dict[str, np.ndarray]) -> None:
        """Summaries of the maps' values in the label."""
        known = np.isfinite(values["systematic_bias"])
        if not known.any():
            return
        systematic, row = values["systematic_bias"][known].astype(float), self.rows[SYSTEMATIC_BIAS]
        row["voxel_sd"] = systematic.std(ddof=1) if len(systematic) > 1 else np.nan
        self.rows[MEAN_ABS_BIAS]["estimate"] = abs(systematic).mean()
        self.rows[NOISE_SCATTER]["estimate"] = float(np.median(values["noise_scatter"][known]))
        if SYSTEMATIC_BIAS in self.replicates:
            shift = (values["bias"][known] - systematic).mean()
            self.rows[BIAS] |= {name: row[name] + shift for name in ("estimate", "low", "high")}
            self.rows[BIAS] |= {name: row[name] for name in ("se", "dof", "floor_allowance")}
            self.replicates[BIAS] = self.replicates[SYSTEMATIC_BIAS] + shift


def bias_table(
    scan: Scan,
    labels: np.ndarray,
    maps: dict[str, np.ndarray],
    protocols: tuple[Protocol, Protocol],
    settings: BiasSettings,
    control: Control,
) -> Result:
    """For each label: the candidate's bias and its parts, the four diagonals', and summaries of the maps."""
    decays, candidate = measure_decays(scan, labels, settings.seed, control), protocols[1]
    diagonals = {
        metric: candidate.along(
            to_scanner([vector], settings.frame, scan.affine)[0],
            "({},{},{}) {}".format(*vector, FRAME_NAMES[settings.frame]),
        )
        for metric, vector in zip(DIAGONAL_BIASES, DIAGONAL_METRICS.values(), strict=True)
    }

    def rows_of(label: int, index: tuple[np.ndarray, ...]) -> _LabelRows:
        own = _LabelRows(label, decays[label], protocols, settings.tolerance)
        if difference := own.judge(SYSTEMATIC_BIAS, candidate):
            own.add_parts(difference)
        for metric, diagonal in diagonals.items():
            own.judge(metric, diagonal)
        if decay := decays[label].decay:
            own.fill(MD, decay.md * UNIT, UNIT / 3 * (np.arange(len(decay.parameters)) < 3), per_md=False)
            for metric, protocol in {SYSTEMATIC_BIAS: candidate, **diagonals}.items():
                if decay.is_floor_measured or own.rows[metric]["verdict"] != WITHIN:
                    continue
                (if_high,) = high_floor_bias(decay, protocols[0], partial(read, protocol=protocol))
                if if_high > settings.tolerance:
                    own.rows[metric] |= {"verdict": UNDECIDED, **UNSEEN_FLOOR._asdict()}
        own.add_voxels({name: values[index] for name, values in maps.items()})
        return own

    recipe = settings, scan.affine.tobytes(), *(protocol.digest for protocol in protocols)
    rows, found = Rows(REPLICATES), by_label(control, "labels' rows", scan, labels, recipe, rows_of)
    for own in found.values():
        for metric, row in own.rows.items():
            rows.append(row, own.replicates.get(metric))
    table, replicates = rows.finish()
    notices = obstacle_notices(decays, protocols)
    return Result(tables={"regions": table}, replicates={"regions": replicates}, notices=notices)
