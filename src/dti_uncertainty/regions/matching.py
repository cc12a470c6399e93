"""Finds the tissue and the noise whose simulated scans give a region's observed means.

Notes
-----
This is indirect inference. Newton's method moves the mean MD, FA², the mode and log σ until the simulation's mean MD,
FA, AD and residual noise are the scan's. The spreads of MD and FA, and S0, follow by fixed-point steps. A measure's
bias is then its simulated mean less its mean in that tissue.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core.signal_models import TENSOR
from ..noise.floor import Floor
from ..noise.model import noise_of
from ..tensor.measures import AD, MEASURES
from .simulation import Simulator, Tissue, sum_scans
from .tissue import (
    FA_SQUARED,
    FA_VARIANCE_SHARE,
    GREATEST,
    IS_FA,
    IS_MD,
    LEAST,
    LOG_S0_SHIFT,
    LOG_SIGMA,
    MD_VARIANCE_SHARE,
    MEAN_MD,
    MODE,
    Sample,
    measures_of_spectra,
)
from .voxels import Voxels

SOLVED = 4  # the first parameters, which Newton's method moves
IS_AD, IS_NOISE = MEASURES.index(AD), len(MEASURES)
ROUGH_VOXELS = 48  # of a region, that are simulated while searching
FEWEST_VOXELS, MOST_VOXELS = 192, 4096  # and at the end
MIN_RESPONSE = 0.6  # the fitted MD must follow the true one by this share, or the signal is near the floor
WEAK_RESPONSE = 0.85
MIN_SIGNAL = 2.1  # the fitted signal over the upper half of b, in SDs of the residuals; noise alone gives 1.6
LEAST_TRUE_SIGNAL = 1.1  # σ, where the floor's height is certain, so that a weaker signal can be freed of it
# Each signal must pass its limit by two standard errors of this ÷ √samples. A region that passed by chance would be
# one whose MD is too low by chance.
SIGNAL_ERROR = 3.5
LEAST_ALONG_FIBRES = 0.6  # σ of true signal; darker directions no longer follow AD
MATCHED = 0.02  # in FA, and as a share of MD
SETTLED = 0.1  # of the standard error of independent voxels
MOST_STEPS, MOST_ROUNDS = 8, 4  # with the same slopes, and with new ones
FAR = 0.05  # the share by which MD may move before the slopes are found again
FLOOR_STEPS = 4  # towards the tissue that the highest floor would hide
WILD = 4.0  # standard errors of one voxel's σ
CEILING_DOUBT = 0.2  # σ; how near its signal lies to a ceiling is known only roughly for each voxel
# Each measure of a tensor with MD 1 and no anisotropy.
ISOTROPIC = np.array([measure.isotropic for measure in MEASURES])


def excess_of(measures: np.ndarray) -> np.ndarray:
    """What anisotropy adds to each measure (..., measures). MD's own place holds MD."""
    excess = measures - measures[..., IS_MD, None] * ISOTROPIC
    excess[..., IS_MD] = measures[..., IS_MD]
    return excess


def measures_from(excess: np.ndarray) -> np.ndarray:
    """Undo `excess_of`."""
    measures = excess + excess[..., IS_MD, None] * ISOTROPIC
    measures[..., IS_MD] = excess[..., IS_MD]
    return measures


def statistics_of(excess: np.ndarray, log_noise: np.ndarray) -> np.ndarray:
    """(..., measures + 1). Noise adds to anisotropy in squares, so those squares are what is matched."""
    statistics = np.concatenate([excess**2, log_noise[..., None]], axis=-1)
    statistics[..., IS_MD] = excess[..., IS_MD]
    return statistics


class _Simulated(NamedTuple):
    """Each region's means."""

    statistics: np.ndarray
    excess: np.ndarray
    true_excess: np.ndarray
    log_s0_error: np.ndarray
    variances: np.ndarray  # (regions, measures), between all simulated voxels
    md_noise_variance: np.ndarray  # between one voxel's simulated scans


@dataclass(frozen=True, eq=False)
class Match:
    """Arrays have a row for each region.

    Attributes
    ----------
    excess
        The region's true means, as `excess_of` has them.
    simulated
        The simulation's means of the same.
    slopes
        (regions, statistics, `SOLVED`): how the simulation's statistics follow the parameters.
    floor_effect, highest_floor_effect
        What the statistics gain if the noise floor is higher by its doubt, and if it is at its highest.
    """

    parameters: np.ndarray
    excess: np.ndarray
    simulated: np.ndarray
    slopes: np.ndarray
    floor_effect: np.ndarray
    highest_floor_effect: np.ndarray
    md_noise_variance: np.ndarray
    is_measurable: np.ndarray
    floor: Floor
    sample: Sample

    def tissues(self) -> list[Tissue]:
        """Each region's sampled voxels, freed of noise."""
        whole, ends = self.sample.tissue(self.parameters)[0], np.cumsum(self.sample.sizes)[:-1]
        return [Tissue(*parts) for parts in zip(*(np.split(values, ends) for values in whole), strict=True)]


def solve(slopes: np.ndarray, parameters: np.ndarray, change: np.ndarray) -> np.ndarray:
    """The parameters (regions, cases, `SOLVED`) that change the matched statistics by (regions, cases, statistics).

    The mode is found last, as it moves only AD to speak of, and not even that where there is no anisotropy.
    """
    others, their_statistics = [MEAN_MD, FA_SQUARED, LOG_SIGMA], [IS_MD, IS_FA, IS_NOISE]
    step = np.zeros((*change.shape[:2], SOLVED))
    inverse = np.linalg.pinv(slopes[:, their_statistics][:, :, others])
    step[..., others] = change[..., their_statistics] @ inverse.swapaxes(1, 2)
    unexplained = change[..., IS_AD] - (step @ slopes[:, IS_AD, :, None])[..., 0]
    step[..., MODE] = unexplained / np.maximum(slopes[:, IS_AD, MODE, None], 1e-12)
    return (parameters[:, None, :SOLVED] + step).clip(LEAST[:SOLVED], GREATEST[:SOLVED])


class _Search:
    """The parameters of several regions, and the sample of their voxels that is being simulated."""

    def __init__(self, voxels: Voxels, regions: Sequence[np.ndarray], seed: int) -> None:
        self.voxels, self.seed, self.floor = voxels, seed, noise_of(voxels.scan).floor
        self.regions = [members[np.argsort(voxels.measures[members, IS_FA])] for members in regions]
        self.sizes = np.array([len(members) for members in regions])
        means = np.array(
            [voxels.measures.T.take(members, axis=1).mean(axis=1, dtype=float) for members in regions]
        )
        log_noise = np.log([np.nanmean(voxels.noise[members], dtype=float) for members in regions])
        self.observed = excess_of(means)
        self.target = statistics_of(self.observed, log_noise)
        self.parameters = np.zeros((len(regions), len(LEAST)))
        self.parameters[:, [MEAN_MD, FA_SQUARED, LOG_SIGMA]] = self.target[:, [IS_MD, IS_FA, IS_NOISE]]
        self.parameters[:, [MODE, MD_VARIANCE_SHARE, FA_VARIANCE_SHARE]] = 0.5
        self.parameters = self.parameters.clip(LEAST, GREATEST)

    def take_sample(self, sizes: np.ndarray) -> None:
        self.sample = Sample(self.voxels, self.regions, sizes.tolist())
        self.simulator = Simulator.of_voxels(self.voxels, self.sample.members, self.seed)

    def final_sizes(self) -> np.ndarray:
        """An eighth of the voxels where noise makes much of the anisotropy. Elsewhere its opposite draws cancel better."""
        of_noise = 1 - self.parameters[:, FA_SQUARED] / self.target[:, IS_FA].clip(1e-12)
        wanted = (self.sizes / 8 * (4 * of_noise).clip(0.25, 1)).astype(int)
        return np.maximum(
            self.sample.sizes, wanted.clip(np.minimum(self.sizes // 2, FEWEST_VOXELS), MOST_VOXELS)
        )

    def simulate(self, parameters: np.ndarray, doubted_height: float | None = None) -> _Simulated:
        """With `doubted_height`, the floor is that high, and any ceiling is as much lower as it may be."""
        sample, (tissue, spectra) = self.sample, self.sample.tissue(parameters)
        headroom_lost = 0 if doubted_height is None else CEILING_DOUBT
        fits = self.simulator(
            tissue, self.floor.height if doubted_height is None else doubted_height, headroom_lost
        )
        sums = sum_scans(fits)
        scans = np.maximum(sample.mean(sums.scans), 1e-9)
        means, squares = (sample.mean(values) / scans[:, None] for values in (sums.measures, sums.squares))
        noise = sample.mean(sums.noise * tissue.sigma) / np.maximum(sample.mean(sums.scans_with_noise), 1e-9)
        log_s0_error = sample.mean(sums.log_s0 + sums.scans * (np.log(tissue.sigma) - sample.log_s0)) / scans
        return _Simulated(
            statistics_of(excess_of(means), np.log(noise.clip(1e-30))),
            excess_of(means),
            excess_of(sample.mean(measures_of_spectra(spectra))),
            log_s0_error,
            squares - means**2,
            sample.mean(sums.md_scatter) / np.maximum(sample.mean(sums.pairs), 1e-9),
        )

    def find_slopes(self, here: _Simulated) -> np.ndarray:
        """By finite differences, each towards the middle of its parameter's range."""
        steps = np.zeros((len(self.regions), SOLVED))
        steps[:, MEAN_MD] = 0.05 * self.parameters[:, MEAN_MD]
        steps[:, FA_SQUARED] = (
            np.where(self.parameters[:, FA_SQUARED] < 0.5, 0.15, -0.05) * self.target[:, IS_FA] + 1e-8
        )
        steps[:, MODE] = np.where(self.parameters[:, MODE] > 0, -0.4, 0.4)
        steps[:, LOG_SIGMA] = 0.05
        slopes = np.zeros((*here.statistics.shape, SOLVED))
        for n in range(SOLVED) if self.voxels.scan.model is TENSOR else (MEAN_MD, LOG_SIGMA):
            moved = self.parameters.copy()
            moved[:, n] += steps[:, n]
            slopes[..., n] = (self.simulate(moved).statistics - here.statistics) / steps[:, n, None]
        return slopes

    def effect_of_floor(self, height: float, here: _Simulated, slopes: np.ndarray) -> np.ndarray:
        """The change of the statistics that, along `slopes`, gives the tissue which a floor of this height would hide.

        A high floor also flattens the slopes, so its effect on the present tissue is only a first step.
        """
        moved, effect = self.parameters.copy(), np.zeros_like(here.statistics)
        for _ in range(FLOOR_STEPS):
            there = self.simulate(moved, height)
            effect += there.statistics - here.statistics
            moved[:, :SOLVED] = solve(slopes, self.parameters, -effect[:, None])[:, 0]
            moved[:, LOG_S0_SHIFT] -= there.log_s0_error - here.log_s0_error
        return effect

    def advance(self, here: _Simulated, slopes: np.ndarray) -> None:
        now, sample = self.parameters.copy(), self.sample
        solved = solve(slopes, now, (self.target - here.statistics)[:, None])[:, 0]
        # Near the floor the slopes are small, and a whole step would overshoot.
        self.parameters[:, :SOLVED] = solved
        self.parameters[:, MEAN_MD] = solved[:, MEAN_MD].clip(now[:, MEAN_MD] / 1.3, now[:, MEAN_MD] * 1.3)
        self.parameters[:, LOG_SIGMA] = solved[:, LOG_SIGMA].clip(
            now[:, LOG_SIGMA] - 0.3, now[:, LOG_SIGMA] + 0.3
        )
        self.parameters[:, LOG_S0_SHIFT] -= here.log_s0_error
        variances = sample.mean(sample.measures**2) - sample.mean(sample.measures) ** 2
        lacking = 1 - here.variances / variances.clip(1e-12)
        true_share = (now[:, FA_SQUARED] / self.target[:, IS_FA].clip(1e-12)).clip(0.3)
        self.parameters[:, MD_VARIANCE_SHARE] += lacking[:, IS_MD]
        self.parameters[:, FA_VARIANCE_SHARE] += lacking[:, IS_FA] / true_share**2
        self.parameters = self.parameters.clip(LEAST, GREATEST)

    def corrected(self, here: _Simulated) -> np.ndarray:
        """The tissue's true means, plus whatever the simulation has yet to match."""
        signs = np.sign(here.excess)
        return signs * np.maximum(signs * (here.true_excess + self.observed - here.excess), 0)

    def wild_noise(self) -> np.ndarray:
        """By how much each region's log σ rests on voxels that scatter far more than the rest.

        Motion and flow do that, and they make no floor. So this much of the correction is in doubt.
        """
        scan, found = self.voxels.scan, []
        limit = 1 + WILD / np.sqrt(2 * max(scan.schemes[scan.shape[2] // 2].spare, 1))
        for members in self.regions:
            noise = self.voxels.noise[members]
            noise = noise[np.isfinite(noise)]
            found.append(np.log(noise.sum() / np.minimum(noise, limit * np.median(noise)).sum()))
        return np.array(found)

    def is_measurable(self, here: _Simulated, slopes: np.ndarray) -> np.ndarray:
        sample, floor, parameters = self.sample, self.floor, self.parameters
        log_s0, upper_b = sample.mean(sample.log_s0), sample.mean(sample.upper_b)
        samples = sample.mean(sample.upper_count) * self.sizes
        by_chance = 2 * SIGNAL_ERROR / np.sqrt(samples)
        fitted = np.exp(
            log_s0 - sample.mean(sample.upper_b * sample.measures[:, IS_MD]) - self.target[:, IS_NOISE]
        )
        is_clear = fitted - by_chance > MIN_SIGNAL * np.sqrt((1 + max(floor.height, 1)) / 2)
        log_snr = log_s0 + parameters[:, LOG_S0_SHIFT] - parameters[:, LOG_SIGMA]
        md, ad = measures_from(here.true_excess).T[[IS_MD, IS_AD]]
        typical, along_fibres = np.exp(log_snr - upper_b * [md, ad]) - by_chance
        is_sure = (typical > LEAST_TRUE_SIGNAL) & (along_fibres > LEAST_ALONG_FIBRES)
        is_sure &= floor.highest == floor.height
        response = slopes[:, IS_MD, MEAN_MD]
        # Near the floor the search can lose its way. Noise alone may also give more FA than was seen.
        missed = abs(here.excess - self.observed)
        is_matched = (missed[:, IS_FA] < MATCHED) | (parameters[:, FA_SQUARED] == 0)
        is_matched = is_matched & (missed[:, IS_MD] < MATCHED * md) | is_clear & (response > WEAK_RESPONSE)
        return is_matched & (is_clear & (response > MIN_RESPONSE) | is_sure & (response > MIN_RESPONSE / 2))

    def settle(self, here: _Simulated, slopes: np.ndarray, moving: np.ndarray) -> _Simulated:
        """Step the `moving` regions, each until its corrected means stand still."""
        for _ in range(MOST_STEPS):
            parameters, before = self.parameters.copy(), self.corrected(here)
            self.advance(here, slopes)
            self.parameters[~moving] = parameters[~moving]
            here = self.simulate(self.parameters)
            allowed = SETTLED * np.sqrt(here.variances.clip(0) / self.sizes[:, None]) + 1e-5
            if not (moving := moving & (abs(self.corrected(here) - before) > allowed).any(axis=1)).any():
                break
        return here


def match(voxels: Voxels, regions: Sequence[np.ndarray], seed: int) -> Match:
    """Match regions, each of which has members with a noise above zero. No region's result depends on another's."""
    search = _Search(voxels, regions, seed)
    search.take_sample(np.minimum(search.sizes, (search.sizes // 2).clip(8, ROUGH_VOXELS)))
    slopes, far = search.find_slopes(here := search.simulate(search.parameters)), np.ones(len(regions), bool)
    for _ in range(MOST_ROUNDS):
        start, here = search.parameters[:, MEAN_MD].copy(), search.settle(here, slopes, far)
        slopes[far] = search.find_slopes(here)[far]
        if not (far := far & (abs(search.parameters[:, MEAN_MD] / start - 1) > FAR)).any():
            break
    floor = search.floor
    is_in_doubt = floor.doubt or voxels.scan.ceiling < np.inf
    higher = search.simulate(search.parameters, floor.height + floor.doubt) if is_in_doubt else here
    floor_effect = higher.statistics - here.statistics
    highest_effect = search.effect_of_floor(floor.highest, here, slopes) if floor.hidden else floor_effect
    of_wild_voxels = (
        slopes[:, IS_MD, LOG_SIGMA, None] * search.wild_noise()[:, None] * (np.arange(IS_NOISE + 1) == IS_MD)
    )
    floor_effect, highest_effect = floor_effect + of_wild_voxels, highest_effect + of_wild_voxels
    search.take_sample(search.final_sizes())
    here = search.settle(search.simulate(search.parameters), slopes, np.ones(len(regions), bool))
    if (
        is_weak := slopes[:, IS_MD, MEAN_MD] < WEAK_RESPONSE
    ).any():  # there, a few voxels give only rough slopes
        slopes[is_weak] = search.find_slopes(here)[is_weak]
    return Match(
        search.parameters,
        search.corrected(here),
        here.excess,
        slopes,
        floor_effect,
        highest_effect,
        here.md_noise_variance,
        search.is_measurable(here, slopes),
        floor,
        search.sample,
    )
