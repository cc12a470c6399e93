"""Each region's rows: its measures freed of the noise's bias, their intervals, and what its voxels are like."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ..bootstrap.regions import Tally, mean_of
from ..bootstrap.support import SHAPE, SIZE
from ..bootstrap.table import Rows, t_factor
from ..core.blocks import Control, in_threads, usable_cores
from ..core.notices import Notice, Rank, listed
from ..tensor.air import floor_of
from ..tensor.hidden_floor import hidden_height
from ..tensor.measures import MEASURES
from .intervals import errors_of, means_under_doubt
from .matching import match, measures_from
from .model import IS_MD
from .simulation import Tissue
from .voxels import Voxels

UNDER_FLOOR = "under the noise floor"
NOTED, WARNED = 0.01, 0.1  # by which share of itself an unseen floor may have lowered MD
LEAST_NOISE = 1e-4  # of the signal; less leaves no bias, and is too little for float32 to match
_BATCH_DRAWS = 2**16  # regions × replicates
_BATCH_VOXELS = 2**19  # small batches reuse their memory, and share the threads evenly
_UNITS = np.array([measure.to_file_unit for measure in MEASURES])
_FREEDOM = [SHAPE if measure.of_shape else SIZE for measure in MEASURES]


class Region(NamedTuple):
    """`members` are places in `Voxels`. Without the bootstrap's `tally` of the same voxels, there are no intervals."""

    members: np.ndarray
    tally: Tally | None = None

    @property
    def has_replicates(self) -> bool:
        return self.tally is not None and len(self.tally["values"]) > 1 and bool(self.tally["freedom"].all())


@dataclass(eq=False)
class RegionValues:
    """One region's results.

    Attributes
    ----------
    columns
        For each column of the table, a number for each of `MEASURES`, in the files' unit.
    replicates
        (replicates, measures), if the region has intervals.
    tissue
        A sample of its voxels freed of noise, with that noise's SD, for further simulations. None if the noise
        is unknown or nil, or if the signal is under the floor.
    note
        Why it has no values, if the signal is to blame.
    """

    voxels: int
    volume: float
    columns: dict[str, np.ndarray]
    replicates: np.ndarray | None = None
    tissue: Tissue | None = None
    note: str = ""

    def add_to(self, rows: Rows, place: dict[str, Any], **more: Any) -> None:
        """A row for each measure. `more` are further columns."""
        for m, measure in enumerate(MEASURES):
            numbers = {name: float(values[m]) for name, values in self.columns.items()}
            first = {name: numbers.pop(name) for name in ("estimate", "se", "low", "high")}
            row = {**place, "metric": measure.name, **first, "voxels": self.voxels, **numbers}
            replicates = None if self.replicates is None else self.replicates[:, m]
            rows.append(row | {"volume_ml": self.volume, "note": self.note, **more}, replicates)


def measure_regions(
    voxels: Voxels, regions: Sequence[Region], is_edge: np.ndarray, seed: int, control: Control
) -> list[RegionValues]:
    """The values of regions, which may overlap or be empty. `is_edge` marks the voxels along the contour."""
    replicates = max((len(region.tally["values"]) for region in regions if region.tally), default=1)
    members = sum(len(region.members) for region in regions)
    batches = max(control.threads or usable_cores(), members // _BATCH_VOXELS)
    size = max(1, min(_BATCH_DRAWS // replicates, -(-len(regions) // batches)))

    def measure_batch(start: int) -> list[RegionValues]:
        batch = regions[start : start + size]
        found = [_plain_values(voxels, region, is_edge) for region in batch]
        for has_replicates in (True, False):
            chosen = [
                n
                for n, region in enumerate(batch)
                if region.has_replicates == has_replicates and _has_noise(voxels, region.members)
            ]
            if chosen:
                _correct(voxels, [batch[n] for n in chosen], [found[n] for n in chosen], seed)
        return found

    return list(chain.from_iterable(in_threads(measure_batch, range(0, len(regions), size), control)))


def _has_noise(voxels: Voxels, members: np.ndarray) -> bool:
    return bool((voxels.noise[members] > LEAST_NOISE * voxels.s0[members]).sum() > len(members) / 2)


def _plain_values(voxels: Voxels, region: Region, is_edge: np.ndarray) -> RegionValues:
    """With the fitted means as the estimates."""
    count, unknown = len(region.members), np.full(len(MEASURES), np.nan)
    values = voxels.measures.T.take(region.members, axis=1) if count else unknown[:, None]
    inner = values.compress(~is_edge[region.members], axis=1) if count else values
    mean = values.mean(axis=1, dtype=float) * _UNITS
    lower, median, upper = (
        np.percentile(np.sort(values), [25, 50, 75], axis=1) * _UNITS
    )  # sorting first is quicker
    columns = {"estimate": mean, "se": unknown, "low": unknown, "high": unknown}
    columns["voxel_sd"] = values.std(axis=1, ddof=1, dtype=float) * _UNITS if count > 1 else unknown
    columns |= {
        "raw": mean,
        "raw_se": unknown,
        "noise_bias": unknown,
        "dof": unknown,
        "floor_allowance": unknown,
        "hidden_floor": unknown,
        "hidden_height": unknown,
    }
    columns["contour"] = inner.mean(axis=1, dtype=float) * _UNITS - mean if inner.size else unknown
    columns |= {"median": median, "lower_quartile": lower, "upper_quartile": upper}
    found = RegionValues(count, count * float(np.prod(voxels.scan.voxel_size)) / 1000, columns)
    if region.tally and region.has_replicates:
        draws, freedom = (
            mean_of(region.tally, "values")[1:] * _UNITS,
            mean_of(region.tally, "freedom")[_FREEDOM],
        )
        found.replicates, se = draws - draws.mean(axis=0) + mean, draws.std(axis=0, ddof=1)
        reach = t_factor(freedom) * se
        columns |= {"se": se, "raw_se": se, "low": mean - reach, "high": mean + reach, "dof": freedom}
    return found


def _correct(voxels: Voxels, regions: Sequence[Region], found: Sequence[RegionValues], seed: int) -> None:
    """Take the noise's bias out of the plain values. All of the regions have replicates, or none has."""
    matched = match(voxels, [region.members for region in regions], seed)
    lower_floor, higher_floor, highest_floor = means_under_doubt(matched)
    corrected = {
        "estimate": measures_from(matched.excess),
        "floor_allowance": (higher_floor - lower_floor) / 2,
        "hidden_floor": highest_floor - higher_floor,
    }
    if regions[0].has_replicates:
        shifts = [
            _shifts_of(voxels, region.members, values, variance, seed)
            for region, values, variance in zip(regions, found, matched.md_noise_variance, strict=True)
        ]
        errors = errors_of(
            matched, np.array(shifts), t_factor(np.array([values.columns["dof"] for values in found]))
        )
        least, greatest = np.transpose([measure.range for measure in MEASURES]) / _UNITS
        corrected |= {"low": errors.low.clip(least), "high": errors.high.clip(max=greatest)}
        corrected |= {"se": errors.replicates.std(axis=1, ddof=1)}
    for n, (values, tissue) in enumerate(zip(found, matched.tissues(), strict=True)):
        if matched.is_measurable[n]:
            values.columns |= {name: column[n] * _UNITS for name, column in corrected.items()}
            values.columns["noise_bias"] = values.columns["raw"] - values.columns["estimate"]
            values.columns["hidden_height"] = np.full(len(MEASURES), hidden_height(voxels.scan))
            values.tissue = tissue
            values.replicates = errors.replicates[n] * _UNITS if regions[0].has_replicates else None
        else:
            values.columns |= dict.fromkeys(corrected, np.full(len(MEASURES), np.nan))
            values.replicates, values.note = None, UNDER_FLOOR


def _shifts_of(
    voxels: Voxels, members: np.ndarray, values: RegionValues, md_noise_variance: float, seed: int
) -> np.ndarray:
    """(replicates, measures + 1): the bootstrap's scatter of the fitted means, and that of the log of the noise."""
    assert values.replicates is not None
    shifts = (values.replicates - values.columns["estimate"]) / _UNITS
    independent_voxels = np.clip(md_noise_variance / max(shifts[:, IS_MD].var(), 1e-30), 1, len(members))
    first_voxel = [int(axis[members[0]]) for axis in voxels.index]
    noise = np.random.default_rng([seed, *first_voxel]).standard_normal(len(shifts))
    spread = 1 / np.sqrt(2 * values.columns["dof"].max() * independent_voxels)
    return np.column_stack([shifts, (noise - noise.mean()) / noise.std() * spread])


def floor_notices(voxels: Voxels, found: dict[str, RegionValues]) -> list[Notice]:
    """Of regions that the floor hides, or whose correction rests on a guess. `found` is by name, as in 'label 3'."""
    notices = []
    if hidden := [name for name, values in found.items() if values.note]:
        text = (
            f"The weighted signal is under the noise floor in {listed(hidden)}, so no value can be given there. "
            "If the scan has lower b-values, fit only those (--b-max)."
        )
        notices.append(Notice("noise-floor", Rank.WARNING, text))
    if len(voxels.noise) and np.isnan(voxels.noise).all():
        text = "No volume is spare to measure the noise, so regions' values keep its bias: FA reads too high."
        notices.append(Notice("noise-unknown", Rank.WARNING, text))
    shares = [
        (one.columns["floor_allowance"] + one.columns["hidden_floor"])[IS_MD] / one.columns["raw"][IS_MD]
        for one in found.values()
        if one.tissue
    ]
    if not floor_of(voxels.scan).is_measured and (loss := max(shares, default=0)) > NOTED:
        text = (
            "The images show no air, so the noise floor could not be measured. If the scanner added its coils in "
            f"squares or averaged magnitudes, MD may read up to {loss:.0%} too low. Regions' intervals are wider to "
            "allow for that. To narrow them, use a scan whose background was neither masked nor cropped away."
        )
        notices.append(Notice("floor-assumed", Rank.WARNING if loss > WARNED else Rank.NOTE, text))
    return notices
