"""A bootstrap's results, kept so that the run after a brush stroke redoes only what the stroke touched."""

from dataclasses import dataclass, field

import numpy as np

from ..bootstrap.mask import resample_mask, voxel_notices
from ..bootstrap.methods import BootstrapSettings
from ..bootstrap.regions import Tally, add_blocks
from ..core.blocks import Control
from ..core.result import Result
from ..core.scan import Scan
from .values import RegionValues

MAX_KEPT_BYTES = 300 * 2**20  # of tallies


@dataclass(frozen=True, eq=False)
class Resampled:
    """A mask's voxel results, its tallies by label and slice, and the values of the labels that are known so far."""

    data: np.ndarray
    recipe: tuple
    labels: np.ndarray
    voxels: Result
    tallies: dict[tuple[int, int], Tally]
    values: dict[int, RegionValues] = field(default_factory=dict)

    def by_label(self) -> dict[int, Tally]:
        return add_blocks({label: tally} for (label, _), tally in sorted(self.tallies.items()))


def resample_changes(
    scan: Scan, labels: np.ndarray, settings: BootstrapSettings, control: Control
) -> Resampled:
    """Resample a mask, reusing what `control.memory` holds of the last one."""
    recipe, memory = (settings, scan.usable.tobytes(), scan.bvecs.tobytes()), control.memory
    parts = sum(len(np.unique(plane[plane > 0])) for plane in labels.T) if memory is not None else 0
    if memory is None or parts * settings.replicates * 32 > MAX_KEPT_BYTES:
        voxels, tallies = resample_mask(scan, labels, settings, control)
        return Resampled(
            scan.data, recipe, labels, voxels, {(label, 0): tally for label, tally in tallies.items()}
        )
    labels = labels.copy(order="F")  # the caller may go on painting
    earlier: Resampled | None = memory.get("bootstrap")
    if earlier is None or earlier.data is not scan.data or earlier.recipe != recipe:
        found = Resampled(
            scan.data, recipe, labels, *resample_mask(scan, labels, settings, control, by_slice=True)
        )
    else:
        found = _updated(earlier, scan, labels, settings, control)
    memory["bootstrap"] = found
    return found


def _updated(
    earlier: Resampled, scan: Scan, labels: np.ndarray, settings: BootstrapSettings, control: Control
) -> Resampled:
    """A label is redone in each slice in which it changed. Where neighbours count, so is the whole slice."""
    changed, stale, redone = (
        labels != earlier.labels,
        set[tuple[int, int]](),
        np.zeros(scan.shape, bool, order="F"),
    )
    for k in np.flatnonzero(changed.any(axis=(0, 1))).tolist():
        touched = np.s_[:] if settings.bootstrap.uses_neighbours else changed[:, :, k]
        names = np.setdiff1d([labels[:, :, k][touched], earlier.labels[:, :, k][touched]], [0])
        redone[:, :, k] = np.isin(labels[:, :, k], names) | changed[:, :, k]
        stale |= {(name, k) for name in names.tolist()}
    fresh, tallies = resample_mask(scan, labels * redone, settings, control, by_slice=True)
    slices = redone.any(axis=(0, 1))
    for name, values in fresh.maps.items():
        values[:, :, ~slices] = earlier.voxels.maps[name][:, :, ~slices]
        values[:, :, slices] = np.where(
            redone[:, :, slices], values[:, :, slices], earlier.voxels.maps[name][:, :, slices]
        )
    voxels = Result(maps=fresh.maps, notices=voxel_notices(scan, labels, fresh.maps, settings.bootstrap))
    tallies |= {key: tally for key, tally in earlier.tallies.items() if key not in stale}
    stale_labels = {label for label, _ in stale}
    known = {label: values for label, values in earlier.values.items() if label not in stale_labels}
    return Resampled(scan.data, earlier.recipe, labels, voxels, tallies, known)
