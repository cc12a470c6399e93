"""A region's errors from the noise model's `SOURCES`, and how much of them its bootstrap has found already.

A frame's gain errs in proportion to the signal, so most in the few bright frames on which MD rests. The residual
bootstrap gives every frame the same error in signal units, mostly that of the dim ones. What it misses is added to the
replicates. The other bootstraps keep each frame's own error.

With few spare images, `pooling` gives the bootstrap less weight, and the noise model the rest.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import chdtri

from ..bootstrap.methods import RESIDUAL, BootstrapSettings
from ..bootstrap.regions import Tally, answers_key, mean_of
from ..bootstrap.support import SIZE
from ..core.scan import Scan
from ..core.scheme import Scheme
from ..noise import sources
from ..noise.correlation import variance_factor
from ..noise.model import noise_of
from .pooling import CHANCE, Pooled, Scatter, pool
from .tissue import IS_MD
from .voxels import Voxels

# Standard errors of the noise's variance in which gains may hide. With 1, small patches beside one reference image
# are covered under 90% of the time. With more, the intervals of a real pelvis are far wider than its repeats differ.
HIDDEN_GAINS = 1.25


@dataclass(frozen=True, eq=False)
class FrameErrors:
    """Errors (replicates, volumes) of a region's log signal.

    Attributes
    ----------
    missed
        Those that its bootstrap lacks, if any.
    by_source
        All of them, found or missed.
    noise_share
        The share of the variance of its MD that noise is known to cause.
    kept, freedom
        If its scatter is pooled: the weight of its own variance, and the degrees of freedom of the whole.
    """

    missed: np.ndarray | None = None
    by_source: dict[str, np.ndarray] = field(default_factory=dict)
    noise_share: float = 1.0
    kept: float = 1.0
    freedom: float | None = None

    def added_to(self, tally: Tally) -> Tally:
        """Every metric that has replicates gets them."""
        if self.missed is None:
            return tally
        added = {name: part.copy() for name, part in tally.items() if answers_key(name) in tally}
        for name, part in added.items():
            if self.kept < 1:
                part[1:] = part[0] + self.kept**0.5 * (part[1:] - part[0])
            part[1:] += self.missed @ tally[answers_key(name)].astype(np.float32)
        if self.freedom:
            added["freedom"] = np.full(2, self.freedom * tally["voxels"])
        return tally | added

    def shares(self, answers: np.ndarray, variances: np.ndarray | float) -> dict[str, np.ndarray]:
        """Each source's share of some metrics' whole variances, given their answers (volumes, ...)."""
        parts = {source.heading: np.zeros(answers.shape[1:]) for source in sources.SOURCES}
        if not self.by_source:
            return parts
        parts |= {
            heading: (errors @ answers.astype(errors.dtype)).var(axis=0)
            for heading, errors in self.by_source.items()
        }
        whole = np.maximum(
            variances, sum(parts.values()) + self.noise_share * variances
        )  # few frames measure it
        return {heading: part / np.maximum(whole, 1e-300) for heading, part in parts.items()}


def sharing_factor(voxels: Voxels, members: np.ndarray) -> float:
    """By how much the noise that neighbours share raises a region's variance, as in its fullest slice."""
    i, j, k = (axis[members] for axis in voxels.index)
    fullest = k == np.bincount(k).argmax()
    return variance_factor(noise_of(voxels.scan).correlation, i[fullest], j[fullest])


def _weighting(scan: Scan, k: int) -> np.ndarray:
    """Of all of a slice's volumes, since another slice of the region may use those that this one leaves out."""
    return scan.derived(("weighting", k), lambda: Scheme(scan.bvals[k], scan.bvecs[k]).weighting)


def frame_errors(
    voxels: Voxels, members: np.ndarray, tally: Tally, settings: BootstrapSettings
) -> FrameErrors:
    """Of the region with these members and this tally."""
    if answers_key("values") not in tally or not (len(members) and tally["voxels"]):
        return FrameErrors()
    scan, noise = voxels.scan, noise_of(voxels.scan)
    slices = np.bincount(voxels.index[2][members], minlength=scan.shape[2]) / len(members)
    k, typical = int(slices.argmax()), voxels.tensors[members[:: 1 + len(members) // 256]].mean(axis=0)
    attenuation = np.maximum(_weighting(scan, k) @ typical, -7)
    seen = np.ones(len(attenuation))  # the share of each frame's gain variance that the bootstrap gives it
    if is_residual := settings.bootstrap.for_noise(scan) is RESIDUAL:
        squared_snrs = np.exp(2 * attenuation) / (
            1 if scan.noise_levels is None else scan.noise_levels[k] ** 2
        )
        seen = (
            squared_snrs[scan.usable[k]] @ scan.schemes[k].slack / scan.schemes[k].slack.sum() / squared_snrs
        )
    answers, found = (
        mean_of(tally, answers_key("values"))[:, IS_MD],
        mean_of(tally, "values")[1:, IS_MD].var(),
    )
    independent, per_gain = (
        float(tally["md_variance"][0] / tally["voxels"] ** 2),
        max(answers**2 @ seen, 1e-30),
    )
    name = str([int(axis[members[0]]) for axis in voxels.index])
    of_noise, freedom = independent * sharing_factor(voxels, members), max(mean_of(tally, "freedom")[SIZE], 1)
    in_frames = of_noise / per_gain * seen  # the variance that noise gives its mean log signals
    surely_noise = max(independent, of_noise * (1 - HIDDEN_GAINS * np.sqrt(2 / freedom)))
    pooled = Pooled((found - surely_noise) / per_gain, freedom)
    if is_residual and scan.schemes[k].borrows_noise:
        pooled = pool(voxels, members, slices, Scatter(found, freedom, answers, seen, in_frames))
    gain_variance, kept = pooled.gain_variance, pooled.kept
    region = sources.Exposure(slices, attenuation, gain_variance, name, settings.seed, settings.replicates)

    missed, by_source, explained = [], dict[str, np.ndarray](), 0.0
    if kept < 1:
        missed.append(np.sqrt((1 - kept) * in_frames) * region.draws(f"noise of {name}"))
    for heading, errors_of, is_in_residuals in sources.SOURCES:
        if (errors := errors_of(noise, region)) is None:
            continue
        missed.append(
            errors * np.sqrt((1 - kept * seen).clip(0), dtype=np.float32) if is_in_residuals else errors
        )
        if is_in_residuals:
            explained, errors = (
                explained + (errors @ (answers * np.sqrt(seen))).var(),
                errors * np.sqrt((kept * seen).clip(1), dtype=np.float32),
            )
        by_source[heading] = by_source.get(heading, 0) + errors

    # Scatter that neither noise nor a source explains is that of whole frames too, as motion leaves it.
    if found * freedom > (of_noise + explained) * chdtri(freedom, CHANCE):
        rest = np.sqrt(kept * (found - of_noise - explained) / per_gain * seen) * region.draws("unexplained")
        by_source[sources.FRAMES] = by_source.get(sources.FRAMES, 0) + rest
    added = np.asarray(sum(missed), np.float32) if missed else None
    whole = kept * found + (0 if added is None else (added @ answers).var())
    noise_share = min(of_noise / max(whole, 1e-300), 1.0) if by_source else 1.0
    return FrameErrors(
        added, by_source, noise_share, kept, pooled.freedom if pooled.freedom > freedom else None
    )
