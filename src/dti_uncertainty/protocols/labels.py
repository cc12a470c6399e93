"""The table of labels: how differently the two protocols would read each, and the verdict on that.

Neighbours share noise, so the intervals come from resampling whole images and not from the posteriors.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ..core.blocks import Control
from ..core.metrics import Metric
from ..core.result import Result
from ..core.scan import Scan
from ..core.scheme import UNIT
from ..regions.estimate import FLOOR, Allowance, Estimate
from ..regions.table import EstimateRows
from ..tensor.measures import MD, MEASURES
from .bias_metrics import (
    B_VALUE_BIAS,
    BIAS,
    CANDIDATE_ADC,
    DIAGONAL_BIASES,
    DIAGONAL_METRICS,
    FLOOR_BIAS,
    MEAN_ABS_BIAS,
    NOISE_RATIO,
    NOISE_SCATTER,
    REFERENCE_ADC,
    SYSTEMATIC_BIAS,
    TOTAL_BIAS,
)
from .decay import BEND, REPLICATES, Measured, measure_decays
from .memory import by_label
from .protocol import FRAME_NAMES, Protocol, to_scanner
from .reading import B_VALUES, CROSSING, Bias, adc_of, bias_of, factor_for, read, slopes_of, voxel_variance
from .settings import BiasSettings
from .verdicts import (
    UNDECIDED,
    Doubt,
    doubt_about,
    obstacle_notices,
    obstacle_to,
    sizes_of,
    verdicts_of,
)

_METRICS = (
    SYSTEMATIC_BIAS, TOTAL_BIAS, FLOOR_BIAS, B_VALUE_BIAS, BIAS, *DIAGONAL_BIASES, MEAN_ABS_BIAS, NOISE_SCATTER, MD,
    REFERENCE_ADC, CANDIDATE_ADC, NOISE_RATIO,
)  # fmt: skip


class _LabelRows:
    """One label's estimate and further columns for each metric. They stay blank where the pilot cannot tell."""

    def __init__(self, measured: Measured, protocols: tuple[Protocol, Protocol], tolerance: float) -> None:
        self.measured, self.reference, self.tolerance = measured, protocols[0], tolerance
        blank = {
            "voxels": measured.voxels,
            "verdict": "",
            "reference": protocols[0].name,
            "candidate": protocols[1].name,
        }
        blank |= {"offset": np.nan, "voxel_sd": np.nan, **Doubt()._asdict()}
        self.rows: dict[Metric, dict[str, Any]] = {metric: blank.copy() for metric in _METRICS}
        self.estimates: dict[Metric, Estimate] = dict.fromkeys(_METRICS, Estimate(value=np.nan))
        self.reading = read(measured.decay, self.reference) if measured.decay else None

    def judge(self, metric: Metric, candidate: Protocol) -> Bias | None:
        """Fill in anisotropy's part, and the verdict on all three. Return them if the pilot can tell."""
        decay, protocols = self.measured.decay, (self.reference, candidate)
        row, obstacle = self.rows[metric], obstacle_to(self.measured, protocols)
        row |= {"candidate": candidate.name, "verdict": UNDECIDED, **(obstacle or Doubt())._asdict()}
        if decay is None or self.reading is None:
            return None
        difference = bias_of(decay, self.reading, read(decay, candidate))
        self.fill(metric, difference.anisotropy[0], difference.contrast[0] * ~self._is_bend)
        factor = factor_for(decay, candidate.is_searched)
        row["low"], row["high"] = self.estimates[metric].interval(factor)
        if obstacle:
            return None
        row["verdict"] = str(verdicts_of(*sizes_of(*difference.interval(factor)), self.tolerance)[0])
        if row["verdict"] == UNDECIDED:
            row |= doubt_about(difference, decay, self.tolerance, protocols)._asdict()
        return difference

    @property
    def _is_bend(self) -> np.ndarray:
        assert self.measured.decay is not None
        return np.arange(len(self.measured.decay.parameters)) >= BEND.start

    def fill(self, metric: Metric, value: float, contrast: np.ndarray) -> None:
        decay, errors = self.measured.decay, self.measured.errors
        assert decay is not None and errors is not None
        slopes = slopes_of(contrast[None], np.array([value]), decay.md)[0]
        shifts, (if_noisier, if_higher) = errors.replicates @ slopes, decay.doubts @ slopes
        self.estimates[metric] = Estimate.of_draws(
            np.append(value, shifts),
            decay.freedom,
            shares=errors.of_frames.shares(errors.answers @ slopes, shifts.var()),
            allowances={
                FLOOR: Allowance(
                    np.copysign(np.hypot(if_noisier, if_higher), if_higher), decay.hidden @ slopes
                ),
                CROSSING: Allowance(sd=np.linalg.norm(decay.unseen @ slopes)),
            },
            hidden_height=errors.values.estimate.hidden_height,
            contour=errors.contour @ slopes,
        )
        self.rows[metric]["offset"] = decay.offset @ slopes

    def add_parts(self, bias: Bias, factor: float) -> None:
        """The total, whose interval is the one that was judged, and the two parts besides anisotropy."""
        allowances = {name: Allowance(*map(np.squeeze, one)) for name, one in bias.allowances.items()}
        self.fill(TOTAL_BIAS, bias.total[0], bias.contrast[0])
        total = self.estimates[TOTAL_BIAS]
        self.estimates[TOTAL_BIAS] = replace(total, allowances=allowances, lopsided=(factor * total.se,) * 2)
        (low,), (high,) = bias.interval(factor)
        self.rows[TOTAL_BIAS] |= {"low": low, "high": high}
        self.fill(B_VALUE_BIAS, bias.b_values[0], bias.contrast[0] * self._is_bend)
        of_b = self.estimates[B_VALUE_BIAS]
        self.estimates[B_VALUE_BIAS] = replace(
            of_b, allowances={**of_b.allowances, B_VALUES: allowances[B_VALUES]}
        )
        self.estimates[FLOOR_BIAS] = Estimate(
            value=bias.floor[0], lopsided=(0, 0), allowances={FLOOR: allowances[FLOOR]}
        )

    def add_readings(self, candidate: Protocol) -> None:
        """The ADC that each protocol would read, and how their precisions compare."""
        decay, errors = self.measured.decay, self.measured.errors
        assert decay is not None and errors is not None and self.reading is not None
        for metric, reading in {REFERENCE_ADC: self.reading, CANDIDATE_ADC: read(decay, candidate)}.items():
            (value, allowances), slopes = adc_of(decay, reading), UNIT * reading.contrast[0]
            shifts = errors.replicates @ slopes
            self.estimates[metric] = Estimate.of_draws(
                np.append(value, shifts),
                decay.freedom,
                shares=errors.of_frames.shares(errors.answers @ slopes, shifts.var()),
                allowances=allowances,
                contour=errors.contour @ slopes,
            )
        ratio = voxel_variance(decay, candidate) / voxel_variance(decay, self.reference)
        self.estimates[NOISE_RATIO] = Estimate(value=np.sqrt(ratio))

    def add_voxels(self, values: dict[str, np.ndarray]) -> None:
        """Summaries of the maps' values in the label."""
        known = np.isfinite(values["systematic_bias"])
        if not known.any():
            return
        systematic, plain = values["systematic_bias"][known].astype(float), self.estimates[SYSTEMATIC_BIAS]
        self.rows[SYSTEMATIC_BIAS]["voxel_sd"] = systematic.std(ddof=1) if len(systematic) > 1 else np.nan
        self.estimates[MEAN_ABS_BIAS] = Estimate(value=abs(systematic).mean())
        self.estimates[NOISE_SCATTER] = Estimate(value=float(np.median(values["noise_scatter"][known])))
        if plain.replicates is not None:
            shift = (values["bias"][known] - systematic).mean()
            self.estimates[BIAS] = replace(
                plain, value=plain.value + shift, replicates=plain.replicates + shift
            )

    def add_to(self, rows: EstimateRows, label: int) -> None:
        """MD's row is the bootstrap's own."""
        for metric, columns in self.rows.items():
            if metric is MD and (errors := self.measured.errors):
                only_md = [measure if measure is MD else None for measure in MEASURES]
                offset = errors.values.columns["raw"] - errors.values.estimate.value
                rows.put({"region": label}, only_md, errors.values.estimate, **columns | {"offset": offset})
            else:
                rows.put({"region": label}, metric, self.estimates[metric], **columns)


def bias_table(
    scan: Scan,
    labels: np.ndarray,
    maps: dict[str, np.ndarray],
    protocols: tuple[Protocol, Protocol],
    settings: BiasSettings,
    control: Control,
) -> Result:
    """For each label: the candidate's bias and its parts, the four diagonals', and summaries of the maps."""
    decays, candidate = measure_decays(scan, labels, settings, protocols[0], control), protocols[1]
    diagonals = {
        metric: candidate.along(
            to_scanner([vector], settings.frame, scan.affine)[0],
            "({},{},{}) {}".format(*vector, FRAME_NAMES[settings.frame]),
        )
        for metric, vector in zip(DIAGONAL_BIASES, DIAGONAL_METRICS.values(), strict=True)
    }

    def rows_of(label: int, index: tuple[np.ndarray, ...]) -> _LabelRows:
        own = _LabelRows(decays[label], protocols, settings.tolerance)
        if (difference := own.judge(SYSTEMATIC_BIAS, candidate)) and (decay := decays[label].decay):
            own.add_parts(difference, factor_for(decay, candidate.is_searched))
            own.add_readings(candidate)
        for metric, diagonal in diagonals.items():
            own.judge(metric, diagonal)
        own.add_voxels({name: values[index] for name, values in maps.items()})
        return own

    recipe = settings, scan.affine.tobytes(), *(protocol.digest for protocol in protocols)
    rows, found = EstimateRows(REPLICATES), by_label(control, "labels' rows", scan, labels, recipe, rows_of)
    for label, own in found.items():
        own.add_to(rows, label)
    table, replicates = rows.finish()
    notices = obstacle_notices(decays, protocols)
    return Result(
        tables={"regions": table} | rows.budget(), replicates={"regions": replicates}, notices=notices
    )
