"""Each region's rows: its measures freed of the noise's bias, their intervals, and what its voxels are like."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ..bootstrap.methods import BootstrapSettings
from ..bootstrap.regions import Tally, answers_key, mean_of
from ..bootstrap.support import SHAPE, SIZE
from ..bootstrap.table import t_factor
from ..core.blocks import Control, in_threads, usable_cores
from ..core.notices import Notice, Rank, listed
from ..core.scan import Scan
from ..core.signal_models import ISOTROPIC, TENSOR, SignalModel
from ..noise.model import noise_of
from ..preparation.b_range import narrowed
from ..tensor.estimators import FitSettings
from ..tensor.measures import MEASURES, reported
from .estimate import FLOOR, Allowance, Estimate
from .frame_errors import FrameErrors, frame_errors
from .intervals import errors_of, floor_shifts, true_means
from .matching import match, measures_from
from .simulation import Tissue
from .table import EstimateRows
from .tissue import IS_MD
from .voxels import Voxels

UNDER_FLOOR = "under the noise floor"
UNMEASURED_FLOORS = {  # the cause, and what would narrow the intervals
    "none": (
        "The images show no air, so the noise floor could not be measured.",
        "To narrow them, use a scan whose background was neither masked nor cropped away.",
    ),
    "unconfirmed": (
        "The air shows a high noise floor, but its noise is unlike the tissue's, as after parallel imaging or denoising.",
        "To narrow them, let the scanner combine its coils adaptively, and not in squares.",
    ),
}
NO_SPARE = {
    TENSOR: "No volume is spare to measure the noise, so regions' values keep its bias: FA reads too high.",
    ISOTROPIC: (
        "No image is spare to measure the noise, so regions have no interval, and the noise floor is not taken out. "
        "A third b-value or a repeat would give both. For single voxels, the method roi still works."
    ),
}
# By which share of itself an unseen floor may have lowered MD: more than a large region's noise, and as much as disease.
NOTED, WARNED = 0.01, 0.1
LEAST_TOP_B = 100  # s/mm²; a fit that ends below this measures perfusion
LEAST_NOISE = 1e-4  # of the signal; less leaves no bias, and is too little for float32 to match
_BATCH_DRAWS = 2**16  # regions × replicates
_BATCH_VOXELS = 2**19  # small batches reuse their memory, and share the threads evenly
UNITS = np.array([measure.to_file_unit for measure in MEASURES])
LIMITS = tuple(np.transpose([measure.range for measure in MEASURES]))
FREEDOM = [SHAPE if measure.of_shape else SIZE for measure in MEASURES]


class Region(NamedTuple):
    """`members` are places in `Voxels`. Without the bootstrap's `tally` of the same voxels, there are no intervals.

    A caller that needs the frames' `errors` itself may pass them on.
    """

    members: np.ndarray
    tally: Tally | None = None
    errors: FrameErrors | None = None

    @property
    def has_replicates(self) -> bool:
        return self.tally is not None and len(self.tally["values"]) > 1 and bool(self.tally["freedom"].all())


@dataclass(eq=False)
class RegionValues:
    """One region's results.

    Attributes
    ----------
    estimate
        Of each of `MEASURES`, in the files' unit.
    columns
        The table's further columns, which describe the voxels as they were fitted.
    tissue
        A sample of its voxels freed of noise, with that noise's SD, for further simulations. None if the noise
        is unknown or nil, or if the signal is under the floor.
    note
        Why it has no values, if the signal is to blame.
    """

    voxels: int
    volume: float
    estimate: Estimate
    columns: dict[str, np.ndarray]
    tissue: Tissue | None = None
    note: str = ""

    def add_to(self, rows: EstimateRows, place: dict[str, Any], model: SignalModel, **more: Any) -> None:
        """A row for each of the model's measures. `more` are further columns."""
        bias = self.columns["raw"] - self.estimate.value if self.tissue else np.nan
        columns = {
            "voxels": self.voxels,
            **self.columns,
            "noise_bias": bias,
            "volume_ml": self.volume,
            "note": self.note,
        }
        rows.put(place, list(map(reported(model).get, range(len(MEASURES)))), self.estimate, **columns | more)


def measure_regions(
    voxels: Voxels, regions: Sequence[Region], is_edge: np.ndarray, settings: FitSettings, control: Control
) -> list[RegionValues]:
    """The values of regions, which may overlap or be empty. `is_edge` marks the voxels along the contour."""
    replicates = max((len(region.tally["values"]) for region in regions if region.tally), default=1)
    members = sum(len(region.members) for region in regions)
    batches = max(control.threads or usable_cores(), members // _BATCH_VOXELS)
    size = max(1, min(_BATCH_DRAWS // replicates, -(-len(regions) // batches)))

    def measure_batch(start: int) -> list[RegionValues]:
        batch = regions[start : start + size]
        found = [_plain_values(voxels, region, is_edge, settings) for region in batch]
        for has_replicates in (True, False):
            chosen = [
                n
                for n, region in enumerate(batch)
                if (found[n].estimate.replicates is not None) == has_replicates
                and _has_noise(voxels, region.members)
            ]
            if chosen:
                _correct(voxels, [batch[n] for n in chosen], [found[n] for n in chosen], settings.seed)
        return found

    return list(chain.from_iterable(in_threads(measure_batch, range(0, len(regions), size), control)))


def _has_noise(voxels: Voxels, members: np.ndarray) -> bool:
    return bool((voxels.noise[members] > LEAST_NOISE * voxels.s0[members]).sum() > len(members) / 2)


def _describe(values: np.ndarray, is_inner: np.ndarray) -> np.ndarray:
    """The mean, the contour's effect on it, the SD and the three quartiles."""
    if not len(values):
        return np.full(6, np.nan)
    mean = values.mean(dtype=float)
    contour = values[is_inner].mean(dtype=float) - mean if is_inner.any() else np.nan
    sd = values.std(ddof=1, dtype=float) if len(values) > 1 else np.nan
    return np.array([mean, contour, sd, *np.percentile(np.sort(values), [25, 50, 75])])  # quicker when sorted


def _plain_values(voxels: Voxels, region: Region, is_edge: np.ndarray, settings: FitSettings) -> RegionValues:
    """With the fitted means as the estimates."""
    count, is_inner, described = len(region.members), ~is_edge[region.members], np.zeros((6, len(MEASURES)))
    for m in reported(voxels.scan.model):  # one at a time, since a whole body's take much memory
        described[:, m] = _describe(voxels.measures[:, m].take(region.members), is_inner) * UNITS[m]
    mean, contour, sd, lower, median, upper = described
    estimate = Estimate(value=mean, contour=contour, limits=LIMITS)
    if region.tally and region.has_replicates and isinstance(settings, BootstrapSettings):
        errors = region.errors or frame_errors(voxels, region.members, region.tally, settings)
        draws = mean_of(tally := errors.added_to(region.tally), "values")[1:] * UNITS
        shares = errors.shares(mean_of(region.tally, answers_key("values")) * UNITS, draws.var(axis=0))
        freedom = mean_of(tally, "freedom")[FREEDOM]
        estimate = Estimate.of_draws(
            np.vstack([mean, draws]), freedom, shares=shares, contour=contour, limits=LIMITS
        )
    columns = {
        "voxel_sd": sd,
        "raw": mean,
        "raw_se": estimate.se,
        "median": median,
        "lower_quartile": lower,
        "upper_quartile": upper,
    }
    return RegionValues(count, count * float(np.prod(voxels.scan.voxel_size)) / 1000, estimate, columns)


def _correct(voxels: Voxels, regions: Sequence[Region], found: Sequence[RegionValues], seed: int) -> None:
    """Take the noise's bias out of the plain values. All of the regions have replicates, or none has."""
    matched = match(voxels, [region.members for region in regions], seed)
    floor, of_floor = matched.floor, floor_shifts(matched)
    lower, higher, highest = true_means(matched, of_floor).swapaxes(0, 1) * UNITS
    means, errors = measures_from(matched.excess) * UNITS, None
    if found[0].estimate.replicates is not None:
        shifts = np.array(
            [
                _shifts_of(voxels, region.members, values.estimate, variance, seed)
                for region, values, variance in zip(regions, found, matched.md_noise_variance, strict=True)
            ]
        )
        if floor.scatter:  # a second scan would measure another height, and so get another correction
            heights = _standard_normals([seed, 5], shifts.shape[1]) * floor.scatter / max(floor.doubt, 1e-9)
            shifts += heights[:, None] * of_floor[:, 1:2]
        errors = errors_of(matched, shifts, t_factor(np.array([values.estimate.dof for values in found])))
    for n, (values, tissue) in enumerate(zip(found, matched.tissues(), strict=True)):
        plain = values.estimate
        if not matched.is_measurable[n]:
            values.estimate, values.note = (
                Estimate(value=np.nan, dof=plain.dof, contour=plain.contour),
                UNDER_FLOOR,
            )
            continue
        allowances = {FLOOR: Allowance((higher[n] - lower[n]) / 2, highest[n] - higher[n])}
        values.estimate = replace(plain, value=means[n], allowances=allowances, hidden_height=floor.hidden)
        values.tissue = tissue
        if errors:
            replicates, down, up = (part[n] * UNITS for part in errors)
            se = replicates.std(axis=0, ddof=1)
            values.estimate = replace(values.estimate, se=se, replicates=replicates, lopsided=(down, up))


def _standard_normals(seed: list[int], count: int) -> np.ndarray:
    draws = np.random.default_rng(seed).standard_normal(count)
    return (draws - draws.mean()) / draws.std()


def _shifts_of(
    voxels: Voxels, members: np.ndarray, plain: Estimate, md_noise_variance: float, seed: int
) -> np.ndarray:
    """(replicates, measures + 1): the bootstrap's scatter of the fitted means, and that of the log of the noise."""
    shifts = (plain.replicates - plain.value) / UNITS
    independent_voxels = np.clip(md_noise_variance / max(shifts[:, IS_MD].var(), 1e-30), 1, len(members))
    noise = _standard_normals([seed, *(int(axis[members[0]]) for axis in voxels.index)], len(shifts))
    return np.column_stack([shifts, noise / np.sqrt(2 * plain.dof.max() * independent_voxels)])


def lower_b_max(scan: Scan) -> float | None:
    """The `b_max` that leaves out the highest shell, if the other shells still give the scan's measures."""
    b_values = scan.schemes[scan.shape[2] // 2].shell_b_values
    if len(b_values) < 3 or b_values[-2] < LEAST_TOP_B:
        return None
    limit = float(np.ceil(b_values[-2]))
    return limit if narrowed(scan, 0, limit) else None


def way_above_the_floor(scan: Scan) -> str:
    """What can be done about a signal that is too weak, on this scan."""
    if limit := lower_b_max(scan):
        return f"To leave out the highest b-value, pass --b-max {limit:.0f}."
    return "Check that the mask lies on tissue. If it does, scan with larger voxels or a lower b-value."


def floor_notices(voxels: Voxels, found: dict[str, RegionValues]) -> list[Notice]:
    """Of regions that the floor hides, or whose correction rests on a guess. `found` is by name, as in 'label 3'."""
    notices = []
    if hidden := [name for name, values in found.items() if values.note]:
        text = (
            f"The weighted signal is under the noise floor in {listed(hidden)}, so no value can be given there. "
            + way_above_the_floor(voxels.scan)
        )
        notices.append(Notice("noise-floor", Rank.WARNING, text))
    if len(voxels.noise) and np.isnan(voxels.noise).all():
        notices.append(Notice("noise-unknown", Rank.WARNING, NO_SPARE[voxels.scan.model]))
    air = noise_of(voxels.scan).floor.air
    shares = [
        one.estimate.allowances[FLOOR].reaches()[1, IS_MD] / one.columns["raw"][IS_MD]
        for one in found.values()
        if one.tissue
    ]
    if air != "confirmed" and (loss := max(shares, default=0)) > NOTED:
        cause, way_out = UNMEASURED_FLOORS[air]
        text = f"{cause} Diffusivity may read up to {loss:.0%} too low, and regions' intervals allow for that. {way_out}"
        notices.append(Notice("floor-assumed", Rank.WARNING if loss > WARNED else Rank.NOTE, text))
    return notices
