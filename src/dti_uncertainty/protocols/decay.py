"""What the pilot says about one label: its mean tensor, what crossing fibres add, the bend in its decay, and its SNR.

A label's ADC is the mean of its voxels', so it is linear in the label's mean log signal of each image. So are the
mean tensor and the bend, which one regression on those means gives, once the noise floor's lift is taken out of them.
The size of its errors is that of the label's bootstrap, and the errors of whole frames are the noise model's.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..bootstrap.methods import BootstrapSettings
from ..bootstrap.regions import mean_of
from ..core.blocks import Control
from ..core.errors import InputError
from ..core.scan import Scan
from ..core.scheme import MAX_CONDITION, UNIT, UNKNOWNS, Scheme
from ..noise.floor import Floor, height_at
from ..noise.model import noise_of
from ..regions.contour import edge_voxels
from ..regions.frame_errors import FrameErrors, frame_errors, sharing_factor
from ..regions.labels import measure_labels
from ..regions.simulation import Tissue
from ..regions.tissue import IS_MD
from ..regions.values import RegionValues, lower_b_max
from ..regions.voxels import Voxels
from . import crossing, lift
from .accounts import Account, accounts_of
from .bend import interpolation
from .memory import by_label
from .protocol import Protocol
from .settings import PARALLEL, ProtocolSettings

REPLICATES = 1000
SAMPLE = 512  # the most voxels that stand for a label, where the noise floor's lift is averaged
MIN_RESPONSE = 0.5  # a shell whose images show less of a change in signal is under the floor
SIGMA_DOUBT = 0.1  # of log σ, since real noise is neither quite even nor quite Rician
SETTLED, MOST_STEPS = 1e-6, 20  # of the log signal
CLEAR = 11.0  # the log SNR of a label that has no noise
TOP_UNDER_FLOOR = "the pilot's signal at its highest b is under the noise floor"
UNDER_FLOOR, NO_VOXELS = "the pilot's signal is under the noise floor", "no voxel has a tensor"
NO_DECAY = "the signal does not fall with b"
LEAST_MD = 0.01  # 10⁻³ mm²/s; fat has five times as much
ANISOTROPY, BEND = slice(6 + crossing.TERMS), slice(6 + crossing.TERMS, None)  # of the parameters
CROSSING = slice(6, BEND.start)


@dataclass(frozen=True, eq=False)
class Decay:
    """One label's parameters are its mean tensor in 10⁻³ mm²/s, the terms of crossing fibres, and its bend at each knot.

    Attributes
    ----------
    knots
        The b-values at which the bend was measured.
    covariance, freedom
        Of the parameters.
    offset
        What the pilot's noise floor had added to the parameters.
    doubts
        (2, parameters): how they move if σ, or the floor's height, is higher by its doubt.
    hidden
        How they move if the floor is as high as it may be.
    unseen
        (terms, parameters): their errors, each of one SD, from the crossing that the pilot cannot show.
    sample
        (voxels, 7): some voxels' tensors and log SNR at b = 0, freed of noise. The SNR is that of the pilot's
        noisiest shell.
    snr_doubt
        By how much those log SNRs may all be off.
    floor_doubt
        Of the floor's height in one image.
    accounts
        The ways in which the pilot's images may have been made.
    """

    voxels: int
    knots: np.ndarray
    parameters: np.ndarray
    covariance: np.ndarray
    freedom: float
    offset: np.ndarray
    doubts: np.ndarray
    hidden: np.ndarray
    unseen: np.ndarray
    sample: np.ndarray
    snr_doubt: float
    floor_doubt: float
    accounts: tuple[Account, ...] = ()

    @property
    def md(self) -> float:
        return float(self.parameters[:3].mean())

    @property
    def bend(self) -> np.ndarray:
        return self.parameters[BEND]


class Errors(NamedTuple):
    """What a table needs of a decay's errors. The last axis is that of its parameters.

    Attributes
    ----------
    answers
        (volumes, parameters): to each of the scan's volumes' log signal.
    contour
        How far they move without the voxels along the contour.
    values
        The label's measures, exactly as the bootstrap has them.
    """

    replicates: np.ndarray
    of_frames: FrameErrors
    answers: np.ndarray
    contour: np.ndarray
    values: RegionValues


class Measured(NamedTuple):
    """A label's decay with its errors, or else why it has none."""

    voxels: int
    decay: Decay | None = None
    errors: Errors | None = None
    problem: str = ""


def require_residuals(scan: Scan) -> None:
    """Refuse a scan from which the noise cannot be estimated."""
    if (volumes := min(map(len, scan.schemes))) <= UNKNOWNS:
        raise InputError(
            f"{scan.name}: {volumes} volumes leave no residual, so the noise cannot be estimated. "
            "The ADC bias needs 8 or more."
        )


def measure_decays(
    scan: Scan, labels: np.ndarray, settings: ProtocolSettings, reference: Protocol, control: Control
) -> dict[int, Measured]:
    """Each label's, from its own voxels alone."""

    def measure(label: int, index: tuple[np.ndarray, ...]) -> Measured:
        mask = np.zeros(scan.shape, np.int32, order="F")
        mask[index] = 1
        return _measure(scan, mask, floor, chance, settings.seed, Control(threads=1, cancel=control.cancel))

    floor = noise_of(scan).floor
    chance = crossing.OFTEN if noise_of(scan).has_crossing else crossing.RARELY
    chance *= settings.fibres != PARALLEL
    accounts = accounts_of(scan, floor, settings, reference)
    return {
        label: one._replace(decay=one.decay and replace(one.decay, accounts=accounts))
        for label, one in by_label(control, "decays", scan, labels, (settings.seed, chance), measure).items()
    }


class _Part(NamedTuple):
    """The fit of those of a label's voxels whose slices share a scheme. The last axis is as in `Decay`.

    `changes` are the offset, the two doubts and the hidden floor; the unseen crossing; each volume's gain; and its noise.
    """

    voxels: int
    knots: np.ndarray
    parameters: np.ndarray
    changes: np.ndarray
    log_snr: float


def _why_too_weak(scan: Scan) -> str:
    return TOP_UNDER_FLOOR if lower_b_max(scan) else UNDER_FLOOR


def _measure(
    scan: Scan, mask: np.ndarray, floor: Floor, chance: float, seed: int, control: Control
) -> Measured:
    """`chance` is as for `crossing.prior_of`, or 0 if fibres do not cross at all."""
    settings = BootstrapSettings(seed=seed, replicates=REPLICATES)
    voxels, regions, found = measure_labels(scan, mask, settings, control)
    (members, tally, _), values, slices = regions[1], found[1], voxels.index[2]
    if not len(members) or tally is None:
        return Measured(0, problem=NO_VOXELS)
    if values.estimate.replicates is None:
        return Measured(len(members), problem=_why_too_weak(scan) if values.note else NO_VOXELS)
    deviations, log_sigma = _deviations_of(voxels, values.tissue)
    parts, noise_share = [], 0.0
    for scheme in dict.fromkeys(scan.schemes[k] for k in np.unique(slices)):
        own = np.flatnonzero(np.isin(slices, [k for k, one in enumerate(scan.schemes) if one is scheme]))
        fit = _Regression(_mean_logs(voxels, own, scheme) - log_sigma, scheme, deviations, floor)
        if not fit.solve():
            return Measured(len(members), problem=_why_too_weak(scan))
        crossed = fit.crossing_fit(np.sqrt(sharing_factor(voxels, own) / len(own)), chance)
        noise_share += crossed.noise_share * len(own) / len(slices)
        parts.append(fit.as_part(len(own), scan.usable[slices[own[0]]], crossed))
    whole, freedom = _mean_of(parts), float(values.estimate.dof[IS_MD])
    (offset, *doubts, hidden), unseen, by_volume = np.split(whole.changes, [4, 4 + crossing.TERMS])
    answers, to_noise = np.split(by_volume, 2)
    if not whole.parameters[:3].mean() > LEAST_MD:
        return Measured(len(members), problem=NO_DECAY)

    # The bootstrap pools the residuals into one size of error, so matching its MD gives every parameter theirs.
    rng = np.random.default_rng([seed, *(int(axis[0]) for axis in voxels.index)])
    replicates = rng.standard_normal((REPLICATES, len(to_noise))) @ to_noise
    stretch = values.estimate.se[IS_MD] / max(values.columns["raw_se"][IS_MD], 1e-30)
    if not noise_of(scan).has_crossing:  # then the bootstrap took this label's crossing for noise
        stretch *= np.sqrt(noise_share)
    replicates *= stretch * mean_of(tally, "values")[1:, IS_MD].std() / replicates[:, :3].mean(axis=1).std()
    if (of_frames := frame_errors(voxels, members, tally, settings)).missed is not None:
        replicates += of_frames.missed @ answers
    inner, contour = voxels.tensors[~edge_voxels(mask)[voxels.index]], np.zeros(len(offset))
    contour[:6] = (
        inner.mean(axis=0, dtype=float) - voxels.tensors.mean(axis=0, dtype=float) if len(inner) else np.nan
    )

    # Neighbours share noise, so about every fourth voxel tells something new of σ.
    snr_doubt = np.hypot(SIGMA_DOUBT, 2 / np.sqrt(2 * freedom * max(1, len(members) / 4)))
    single = scan.single_image_noise
    decay = Decay(
        voxels=len(members),
        knots=whole.knots,
        parameters=whole.parameters,
        covariance=np.cov(replicates.T),
        freedom=freedom,
        offset=offset,
        doubts=np.array(doubts) * [[snr_doubt / SIGMA_DOUBT], [1]],
        hidden=hidden,
        unseen=unseen,
        sample=(deviations + np.append(whole.parameters[:6], whole.log_snr - np.log(single))).round(4),
        snr_doubt=float(snr_doubt),
        floor_doubt=floor.doubt / (single**2 if floor.is_measured else 1),
    )
    return Measured(len(members), decay, Errors(replicates, of_frames, answers, contour, values))


def _deviations_of(voxels: Voxels, tissue: Tissue | None) -> tuple[np.ndarray, float]:
    """(voxels, 7): how far some voxels' true tensors and log S0 lie from their mean; and log σ."""
    if tissue is None:
        return np.zeros((1, UNKNOWNS)), float(np.log(voxels.s0).mean()) - CLEAR
    sample = _evenly(np.column_stack([tissue.tensors, np.log(tissue.s0)]), SAMPLE)
    return sample - sample.mean(axis=0), float(np.log(tissue.sigma[0]))


def _evenly(sample: np.ndarray, most: int) -> np.ndarray:
    """Voxels from the darkest to the brightest at b = 750."""
    size, ranked = min(most, len(sample)), np.argsort(sample[:, 6] - 0.25 * sample[:, :3].sum(axis=1))
    return sample[ranked[((np.arange(size) + 0.5) * len(sample) / size).astype(int)]]


def _mean_logs(voxels: Voxels, own: np.ndarray, scheme: Scheme) -> np.ndarray:
    """For each volume. A missing sample counts as its voxel's fit, with the other voxels' mean residual."""
    i, j, k = (axis[own] for axis in voxels.index)
    signals = voxels.scan.data[i, j, k][voxels.scan.usable[k]].reshape(len(own), -1)
    present = (signals > 0) & (signals < np.inf)
    fitted = np.column_stack([voxels.tensors[own], np.log(voxels.s0[own])]) @ scheme.design.T
    residuals = np.log(np.where(present, signals, 1)) - fitted
    with np.errstate(invalid="ignore"):  # NaN for a volume that no voxel has
        return fitted.mean(axis=0) + (residuals * present).sum(axis=0) / present.sum(axis=0)


class _Regression:
    """Mean log magnitude = tensor's decay + bend + the floor's lift, by Gauss–Newton. Signals are in units of σ."""

    def __init__(self, logs: np.ndarray, scheme: Scheme, deviations: np.ndarray, noise_floor: Floor) -> None:
        self.logs, self.scheme, self.floor = logs, scheme, noise_floor
        self.tensors, self.deviations = deviations[:, :6], deviations @ scheme.design.T
        self.used = np.isfinite(logs)
        self.levels = scheme.noise_levels[self.used]

    def _mean(self, effect: Callable[..., np.ndarray], log_snrs: np.ndarray, height: float) -> np.ndarray:
        """One of the floor's effects in each volume, with that volume's own noise, over the voxels."""
        means = np.empty(len(self.levels))
        for level in np.unique(self.levels):
            own = self.levels == level
            means[own] = effect(
                log_snrs[:, own] - np.log(level), float(height_at(max(height, 0), level))
            ).mean(axis=0)
        return means

    def solve(self) -> bool:
        """Return whether the volumes give a tensor, with their highest shell clear of the floor."""
        scheme = Scheme(self.scheme.bvals[self.used], self.scheme.bvecs[self.used])
        if len(scheme) <= UNKNOWNS or scheme.condition > MAX_CONDITION:
            return False
        self._fit(scheme)
        return bool(self.response[scheme.shells == scheme.shells.max()].mean() >= MIN_RESPONSE)

    def _fit(self, scheme: Scheme) -> None:
        logs, deviations, height = self.logs[self.used], self.deviations[:, self.used], self.floor.height
        shell_b = scheme.shell_b_values[scheme.shells]
        self.knots = _knots_of(scheme, shell_b)
        at_volumes = interpolation(shell_b, self.knots)
        design = np.hstack([scheme.design, at_volumes[:, 1:-1]])
        model = design @ np.linalg.lstsq(design, logs)[0]
        for _ in range(MOST_STEPS):
            self.log_snrs = model + deviations
            self.lifts = self._mean(lift.lift, self.log_snrs, height)
            self.response = self._mean(lift.response, self.log_snrs, height).clip(MIN_RESPONSE / 2)
            self.spread = np.sqrt(self._mean(lift.log_variance, self.log_snrs, height))
            self.weighted = design * (self.response / self.spread)[:, None]
            step = design @ np.linalg.lstsq(self.weighted, (logs - model - self.lifts) / self.spread)[0]
            model = model + step
            if abs(step).max() < SETTLED:
                break
        # The tensor takes over the straight part of the bend, so that its MD is that of a plain weighted fit.
        roots = (self.response / self.spread)[:, None]
        line = np.column_stack([-self.knots * UNIT, np.ones(len(self.knots))])
        straight = np.linalg.lstsq(roots * (at_volumes @ line), roots * at_volumes[:, 1:-1])[0]
        self.to_parameters = np.zeros((UNKNOWNS + len(self.knots), design.shape[1]))
        self.to_parameters[:UNKNOWNS, :UNKNOWNS] = np.eye(UNKNOWNS)
        self.to_parameters[:3, UNKNOWNS:], self.to_parameters[6, UNKNOWNS:] = straight
        self.to_parameters[UNKNOWNS:, UNKNOWNS:] = np.eye(len(self.knots))[:, 1:-1] - line @ straight
        self.coefficients = np.linalg.lstsq(design, model)[0]
        self.residuals = (logs - model - self.lifts) / self.spread
        self.terms = crossing.design(scheme.bvals, scheme.bvecs) * roots
        self.inverse = np.linalg.pinv(self.weighted)

    def crossing_fit(self, thermal: float, chance: float) -> crossing.Fit:
        if not chance:
            return crossing.Fit(0 * self.terms.T, np.zeros((crossing.TERMS, crossing.TERMS)))
        tensor, noise = (
            self.to_parameters[:6] @ self.coefficients,
            thermal * self.to_parameters[3:6] @ self.inverse,
        )
        # Fibres that fan out between voxels make the mean tensor planar too, but they do not cross.
        of_voxels = crossing.planarity(tensor + self.tensors).mean()
        prior = crossing.prior_of(
            np.minimum(crossing.planarity(tensor, (noise**2).sum() / 3), of_voxels).item(), chance
        )
        unexplained = np.eye(len(self.terms)) - self.weighted @ self.inverse
        freedom = round(np.trace(unexplained))
        return crossing.fit(unexplained @ self.terms, unexplained @ self.residuals, freedom, thermal, prior)

    def _hidden_lift(self) -> np.ndarray:
        """How much more the highest floor would have lifted the logs. Their signal is then lower, and lifted further."""
        doubted, more = (
            self._mean(lift.lift, self.log_snrs, self.floor.height + self.floor.doubt),
            0.0 * self.lifts,
        )
        for _ in range(4 if self.floor.hidden else 0):
            more = self._mean(lift.lift, self.log_snrs - more, self.floor.highest) - doubted
        return more * self.response

    def as_part(self, voxels: int, usable: np.ndarray, crossed: crossing.Fit) -> _Part:
        """`usable` marks the scheme's volumes among the scan's."""
        plain = (self.to_parameters @ self.inverse).T
        # What the crossing's terms explain was first taken for the tensor's and the bend's.
        of_terms = np.insert(
            -self.terms.T @ plain, [UNKNOWNS] * crossing.TERMS, np.eye(crossing.TERMS), axis=1
        )
        to_noise = (
            np.insert(plain, [UNKNOWNS] * crossing.TERMS, 0, axis=1) + crossed.of_residuals.T @ of_terms
        )
        fitted = np.insert(self.to_parameters @ self.coefficients, [UNKNOWNS] * crossing.TERMS, 0)
        fitted += crossed.of_residuals @ self.residuals @ of_terms
        if_noisier = self._mean(lift.lift, self.log_snrs - SIGMA_DOUBT, self.floor.height)
        if_higher = self._mean(lift.lift, self.log_snrs, self.floor.height + self.floor.doubt)
        lifts = np.array([self.lifts, self.lifts - if_noisier, self.lifts - if_higher, -self._hidden_lift()])
        by_volume, volumes = np.zeros((2, len(usable), len(fitted))), np.flatnonzero(usable)[self.used]
        by_volume[:, volumes] = to_noise * (self.response / self.spread)[:, None], to_noise
        changes = np.vstack([lifts / self.spread @ to_noise, crossed.unseen.T @ of_terms, *by_volume])
        return _Part(voxels, self.knots, np.delete(fitted, 6), np.delete(changes, 6, axis=1), fitted[6])


def _knots_of(scheme: Scheme, shell_b: np.ndarray) -> np.ndarray:
    """The shells, or as many of them as leave half of the spare volumes, and can be told from anisotropy."""
    shells = np.unique(shell_b)
    if len(shells) == 1:  # b-values that rise in small steps
        return np.array([scheme.bvals.min(), scheme.bvals.max()])
    for count in range(min(len(shells), 2 + (len(scheme) - UNKNOWNS) // 2), 2, -1):
        knots = shells[np.linspace(0, len(shells) - 1, count).round().astype(int)]
        scaled = scheme.design / np.append(np.full(6, scheme.bvals.max() * UNIT), 1)
        if np.linalg.cond(np.hstack([scaled, interpolation(shell_b, knots)[:, 1:-1]])) < 3 * MAX_CONDITION:
            return knots
    return shells[[0, -1]]


def _mean_of(parts: list[_Part]) -> _Part:
    """On those of the largest part's knots that every part has, so that no slice's bend is guessed."""
    knots = max(parts, key=lambda part: part.voxels).knots
    is_shared = np.all(
        [np.isclose(knots[:, None], part.knots, rtol=0.1, atol=5).any(axis=1) for part in parts], axis=0
    )
    knots, total = knots[is_shared] if is_shared.sum() > 1 else knots, sum(part.voxels for part in parts)
    rows = np.zeros((1 + len(parts[0].changes), BEND.start + len(knots)))
    for part in parts:
        own = np.vstack([part.parameters, part.changes]) * (part.voxels / total)
        rows += np.hstack([own[:, ANISOTROPY], own[:, BEND] @ interpolation(knots, part.knots).T])
    log_snr = sum(part.voxels * part.log_snr for part in parts) / total
    return _Part(total, knots, rows[0], rows[1:], log_snr)
