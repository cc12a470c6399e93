"""All that is known of a scan's noise. Each part is measured when it is first asked for."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..core.scan import Scan
from ..tensor.foreground import noise_level
from . import correlation, frames, tails
from .crossing import fourth_order, shows_crossing
from .floor import Floor, measure_floor
from .survey import survey_of, tiles_in

LEAST_SIGNAL = 2.4  # a voxel's mean magnitude, in SDs of the residuals; noise alone gives 1.9
SCATTER_MARGIN = 1.4  # by which a few samples may understate their SD
GAIN_TILES = 32  # their noise then takes under a thousandth of the variance with it


class NoiseModel:
    """A sample is M = √((g S + σ z)² + σ² χ²): a signal S, its frame's gain g, noise z and the floor's χ².

    Attributes
    ----------
    scan
        Its schemes know the misfit that the survey showed, and each shell's noise level.
    level
        σ in signal units, at the highest b.
    drift, has_crossing
        The two kinds of misfit. All else is measured in what they leave.
    """

    def __init__(self, scan: Scan) -> None:
        self.level, survey = noise_level(scan), survey_of(scan)
        fullest = int(scan.usable.sum(axis=1).argmax())
        gains = frames.frame_gains(survey, scan.data.shape[3])
        self.drift = frames.drift_in(gains, scan.schemes[fullest], scan.usable[fullest])
        self.has_crossing = shows_crossing(survey)
        patterns = [fourth_order(scan.bvals, scan.bvecs)] if self.has_crossing else []
        if self.drift.best.any():
            patterns.append(
                np.broadcast_to(self.drift.best / np.ptp(self.drift.best), scan.bvals.shape)[..., None]
            )
        if patterns:
            scan = replace(scan, misfit=np.concatenate(patterns, axis=-1))
            scan.derived("noise", lambda: self)
            survey = [tiles._replace(scheme=scan.schemes[tiles.k]) for tiles in survey]
            gains = frames.frame_gains(survey, scan.data.shape[3])
        self.scan, self.survey, self._gains = scan, survey, gains

    @cached_property
    def floor(self) -> Floor:
        return measure_floor(self.scan, self.survey)

    @cached_property
    def correlation(self) -> np.ndarray:
        """Of neighbours' noise, for `correlation.variance_factor`."""
        return correlation.noise_correlation(self.survey)

    @cached_property
    def core_level(self) -> float:
        """σ without the outliers."""
        return tails.core_level(self.survey, self.level)

    @cached_property
    def has_outliers(self) -> bool:
        return tails.has_outliers(self.survey, self.core_level)

    @cached_property
    def flicker(self) -> frames.Flicker:
        """With few spare images it can neither be made sure of nor be ruled out, so it counts as it is found."""
        found, scheme = frames.flicker_in(self._gains), self.scan.schemes[self.scan.shape[2] // 2]
        if not scheme.borrows_noise:
            return found
        return frames.Flicker(0.0 if scheme.hides_a_bend else found.shared, found.own, is_sure=True)

    def gains_in(self, k: int) -> np.ndarray | None:
        """(volumes, 1): the flicker that a slice's residuals show, if the scan surely has any."""
        if not self.flicker.is_sure:
            return None
        found = [one for one in self._gains if one.k == k] or self.scan.derived(
            ("gains", k),
            lambda: frames.frame_gains([tiles_in(self.scan, k, GAIN_TILES)], self.scan.data.shape[3]),
        )
        return 1 + found[0].halves.mean(axis=0)[self.scan.usable[k], None] if found else None

    @cached_property
    def patch_variance(self) -> float:
        """Of a gain that varies within frames."""
        return correlation.patch_variance(self.survey)

    @cached_property
    def is_reference(self) -> np.ndarray:
        """Which volumes are of the lowest shell in the middle slice."""
        k, chosen = self.scan.shape[2] // 2, np.zeros(self.scan.data.shape[3], bool)
        chosen[self.scan.usable[k]] = self.scan.schemes[k].shells == 0
        return chosen

    @cached_property
    def reference_scatter(self) -> float:
        """The SD of those volumes' gains, if they differ far more than the others do."""
        return frames.reference_scatter(self._gains, self.is_reference)

    def under_floor(self, k: int, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        """Which voxels of a slice have so little signal over the upper half of b that their fit is mostly the floor's.

        With one coil, that is a true signal under about 2 σ. A higher floor raises the log signal by (κ − 1) σ² / 2S²,
        which is held under a tenth. Misfit inflates the scan's noise level, so a voxel's own scatter must agree.
        """
        b, least = self.scan.schemes[k].bvals, np.sqrt(LEAST_SIGNAL**2 + 6 * max(self.floor.height - 1, 0))
        signals = self.scan.signals(k, i, j)[b >= b.max() / 2]
        with np.errstate(invalid="ignore"):
            mean = signals.mean(axis=0)
        if (np.isfinite(mean) & (mean > least * self.level)).all():  # as in most tissue
            return np.zeros(len(i), bool)
        present = (signals > 0) & (signals < np.inf)
        signals, count = np.where(present, signals, 0), np.maximum(present.sum(axis=0), 1)
        mean = signals.sum(axis=0, dtype=float) / count
        scatter = np.sqrt(((signals - mean) ** 2 * present).sum(axis=0) / np.maximum(count - 1, 1))
        noise = np.minimum(self.level, np.where(count > 3, SCATTER_MARGIN * scatter, np.inf))
        return present.any(axis=0) & (mean < least * noise)


def noise_of(scan: Scan) -> NoiseModel:
    """The scan keeps it."""
    return scan.derived("noise", lambda: NoiseModel(scan))
