"""How differently two protocols would read a label, in three parts, and how far that may be off.

Anisotropy and the bend are linear in a `Decay`'s parameters, so their noise follows from its covariance. What is not
noise, but doubt, is given as allowances, which widen the interval.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import fdtri

from ..bootstrap.table import t_factor
from ..core.presets import hemisphere
from ..core.scheme import UNIT, quadratic_form
from ..regions.estimate import FLOOR, Allowance, Estimate
from . import bend, crossing, lift
from .accounts import Account
from .decay import ANISOTROPY, BEND, Decay
from .protocol import Protocol

B_VALUES, CROSSING = "b-values", "crossing"  # the headings of their allowances in a budget
ANISOTROPIES = 5  # the free numbers of a tensor's anisotropy
PLAIN = 3  # the row of `Reading.floor` that gives the estimate
NODES, DEGREE = 64, 6  # the directions at which a search works out the floor, and the polynomial through them
FLOOR_SHARE = 0.1  # of the floor's part, for what the model of the voxels misses
ACCOUNT_MARGIN = 1.3  # the floor's effect goes as σ², and σ is in doubt by a tenth or more
ANISOTROPY_DRIFT = 0.2  # the share by which anisotropy's part may differ at twice the pilot's highest b


class Reading(NamedTuple):
    """What some protocols of the same b-values would read in a label. ADCs are in 10⁻³ mm²/s."""

    contrast: np.ndarray  # (protocols, parameters): the ADC with no noise is this · the decay's parameters
    # (3 + accounts, protocols): what the floor adds with less SNR, with more, if it is higher, and under each account
    floor: np.ndarray
    voxels_floor: np.ndarray  # (protocols, sampled voxels): under the first account, voxel by voxel
    b_values: np.ndarray  # of each encoding
    weights: np.ndarray  # ADC = weights · log signal


def _gaps(decay: Decay, b_values: np.ndarray) -> np.ndarray:
    turning = bend.turning(decay.knots)
    spread = np.sqrt(((turning @ decay.covariance[BEND, BEND]) * turning).sum(axis=1).clip(0))
    return bend.gaps(b_values, decay.knots, turning @ decay.bend + 2 * spread, decay.md)


def read(decay: Decay, protocol: Protocol) -> Reading:
    return _read(decay, protocol, protocol.scheme.bvecs[None])


def read_along(decay: Decay, protocol: Protocol, directions: np.ndarray) -> Reading:
    """The protocol with each of many directions (N, 3) as its only one.

    The floor's effect varies slowly with direction, so it is worked out for a few, and a polynomial is laid through them.
    """
    nodes = hemisphere(NODES)
    at_nodes = _read(decay, protocol, np.repeat(nodes[:, None], len(protocol.scheme), axis=1))
    spread = _monomials(directions) @ np.linalg.pinv(_monomials(nodes))
    return at_nodes._replace(
        contrast=spread @ at_nodes.contrast,
        floor=at_nodes.floor @ spread.T,
        voxels_floor=spread @ at_nodes.voxels_floor,
    )


def _monomials(directions: np.ndarray) -> np.ndarray:
    """All of degree `DEGREE`. On the sphere, they span every even polynomial up to that degree."""
    x, y, z = directions.T[:, None] ** np.arange(DEGREE + 1)[:, None]
    return np.transpose(
        [x[a] * y[b] * z[DEGREE - a - b] for a in range(DEGREE + 1) for b in range(DEGREE + 1 - a)]
    )


def _read(decay: Decay, protocol: Protocol, directions: np.ndarray) -> Reading:
    """`directions` are (protocols, encodings, 3)."""
    b_values, first = protocol.scheme.bvals, decay.accounts[0]
    at_b, gaps = bend.interpolation(b_values, decay.knots), _gaps(decay, b_values)
    designs = np.concatenate(
        [
            -UNIT * b_values[:, None] * quadratic_form(directions),
            crossing.design(b_values, directions),
            np.broadcast_to(at_b, (len(directions), *at_b.shape)),
        ],
        axis=-1,
    )
    levels, hidden = designs[..., 6:] @ decay.parameters[6:] + np.log(protocol.snr), designs @ decay.hidden
    floors = np.zeros((3 + len(decay.accounts), len(designs), len(decay.sample)))
    for n, (weight, averages) in enumerate(zip(protocol.weights, protocol.averages.tolist(), strict=True)):
        log_snrs = designs[:, n, :6] @ decay.sample[:, :6].T + decay.sample[:, 6] + levels[:, n, None]
        cases = [
            _case(first, averages, min(gaps[n], 0) - decay.snr_doubt),
            _case(first, averages, max(gaps[n], 0) + decay.snr_doubt),
            _case(first._replace(height=first.height + decay.floor_doubt), averages),
            *(_case(account, averages) for account in decay.accounts),
        ]
        lifts = {}
        for case in set(cases):
            shift, share, height, magnitudes = case
            lower = share * hidden[:, n, None]
            lifts[case] = lower + lift.lift(log_snrs + (lower + shift), height, magnitudes)
        for total, case in zip(floors, cases, strict=True):
            total += weight * lifts[case]
    return Reading(protocol.weights @ designs, floors.mean(axis=2), floors[PLAIN], b_values, protocol.weights)


def _case(account: Account, averages: int, shift: float = 0.0) -> tuple[float, float, float, int]:
    """Of a stored image: its log SNR over the pilot's, the share of the hidden floor, the floor, and its magnitudes."""
    complex_ones, magnitudes = (averages, 1) if account.is_complex else (1, averages)
    return shift + np.log(complex_ones / account.averages) / 2, account.hidden, account.height, magnitudes


def variance_shares(decay: Decay, protocol: Protocol) -> np.ndarray:
    """What each encoding adds to the variance of a typical voxel's ADC, if it is not averaged."""
    bent = bend.interpolation(protocol.scheme.bvals, decay.knots) @ decay.bend
    log_snrs = protocol.scheme.design @ decay.sample.mean(axis=0) + bent + np.log(protocol.snr)
    return (protocol.weights * np.exp(-log_snrs)) ** 2


def voxel_variance(decay: Decay, protocol: Protocol) -> float:
    """Of a typical voxel's ADC."""
    return float((variance_shares(decay, protocol) / protocol.averages).sum())


def adc_of(decay: Decay, reading: Reading) -> tuple[float, dict[str, Allowance]]:
    """What one protocol would read, in mm²/s, and the allowances for that."""
    slopes, floors = UNIT * reading.contrast, UNIT * reading.floor
    errors = UNIT * reading.weights * _gaps(decay, reading.b_values)
    doubt = _floor_doubt(decay, slopes, floors, UNIT * reading.voxels_floor)
    return slopes[0] @ decay.parameters + floors[PLAIN, 0], {
        FLOOR: Allowance.between(*(doubt[0] + _reaches(_by_account(floors)[:, 0]))),
        B_VALUES: Allowance.between(-errors.clip(max=0).sum(), errors.clip(min=0).sum()),
        CROSSING: Allowance(sd=np.linalg.norm(decay.unseen @ slopes[0])),
    }


def _by_account(floors: np.ndarray) -> np.ndarray:
    """The doubts are worked out under the first account alone, so the others' effects get a margin for theirs."""
    return ACCOUNT_MARGIN * (floors[PLAIN:] - floors[PLAIN])


def _reaches(shifts: np.ndarray) -> np.ndarray:
    """Below and above."""
    return np.array([-shifts.min(axis=0), shifts.max(axis=0)])


def factor_for(decay: Decay, is_searched: bool) -> float:
    """How many standard errors reach the end of a 95% interval.

    The least of many noisy biases is too low. So a search's interval holds for all directions at once, by Scheffé's
    method: every protocol's bias is one linear function of the anisotropy.
    """
    if is_searched:
        return float(np.sqrt(ANISOTROPIES * fdtri(ANISOTROPIES, decay.freedom, 0.95)))
    return float(t_factor(decay.freedom))


@dataclass(frozen=True, eq=False)
class Bias:
    """100 × (reference's ADC − candidate's) / MD. Each array has a value for each candidate.

    Attributes
    ----------
    anisotropy, floor, b_values
        The parts.
    contrast
        (candidates, parameters): from a change in the decay's parameters to one in the ADCs' difference ÷ MD.
    unseen
        The SD that is left by the crossing that the pilot cannot show.
    floor_doubt
        For the doubt about σ and the noise floor, in the pilot and in the new scans.
    by_account
        (accounts, candidates): how much greater the total is under each than under the first.
    bend_allowance
        (2, candidates), below and above: for the b-values at which the pilot has no shell.
    stretch
        MD ÷ the reference's own ADC of isotropic tissue, if that is over 1, as it is where perfusion raises MD.
    """

    anisotropy: np.ndarray
    floor: np.ndarray
    b_values: np.ndarray
    contrast: np.ndarray
    se: np.ndarray
    unseen: np.ndarray
    floor_doubt: np.ndarray
    by_account: np.ndarray
    bend_allowance: np.ndarray
    stretch: float

    @property
    def total(self) -> np.ndarray:
        return self.anisotropy + self.floor + self.b_values

    @property
    def allowances(self) -> dict[str, Allowance]:
        return {
            FLOOR: Allowance.between(*(self.floor_doubt + _reaches(self.by_account))),
            B_VALUES: Allowance.between(*self.bend_allowance),
            CROSSING: Allowance(sd=self.unseen),
        }

    def interval(self, factor: float) -> tuple[np.ndarray, np.ndarray]:
        """With `factor` standard errors. It holds in per cent of the reference's ADC too."""
        low, high = Estimate(value=self.total, se=self.se, allowances=self.allowances).interval(factor)
        return np.minimum(low, low * self.stretch), np.maximum(high, high * self.stretch)


def bias_of(decay: Decay, reference: Reading, candidates: Reading) -> Bias:
    per_cent = 100 / decay.md
    contrast = per_cent * (reference.contrast - candidates.contrast).round(12)  # equal parts cancel exactly
    anisotropy = contrast[:, ANISOTROPY] @ decay.parameters[ANISOTROPY]
    b_values, floors = contrast[:, BEND] @ decay.bend, per_cent * (reference.floor - candidates.floor)
    slopes = slopes_of(contrast, anisotropy + floors[PLAIN] + b_values, decay.md)
    highest = max(reference.b_values.max(), candidates.b_values.max())
    drift = ANISOTROPY_DRIFT * max(0, highest / decay.knots[-1] - 1) * abs(anisotropy)
    return Bias(
        anisotropy=anisotropy,
        floor=floors[PLAIN],
        b_values=b_values,
        contrast=contrast,
        se=np.sqrt(((slopes @ decay.covariance) * slopes).sum(axis=1).clip(0)),
        unseen=np.linalg.norm(decay.unseen @ slopes.T, axis=0),
        floor_doubt=_floor_doubt(
            decay, slopes, floors, per_cent * (reference.voxels_floor - candidates.voxels_floor)
        ),
        by_account=_by_account(floors),
        bend_allowance=per_cent * _bend_allowance(decay, reference, candidates)[:, None] + drift,
        stretch=max(1.0, decay.md / max(decay.md + reference.contrast[0, BEND] @ decay.bend, decay.md / 2)),
    )


def _floor_doubt(decay: Decay, slopes: np.ndarray, floors: np.ndarray, of_voxels: np.ndarray) -> np.ndarray:
    """σ and the floor's height are the same in the pilot and the new scans, so their effects on the two are added."""
    (darker, brighter, higher, plain), (if_noisier, if_higher) = floors[: PLAIN + 1], decay.doubts @ slopes.T
    doubts = (
        np.maximum(abs(darker - plain + if_noisier), abs(brighter - plain - if_noisier)),
        higher - plain + if_higher,
        FLOOR_SHARE * plain,
        2 * of_voxels.std(axis=1) / np.sqrt(len(decay.sample)),
    )
    return np.linalg.norm(doubts, axis=0)


def slopes_of(contrast: np.ndarray, bias: np.ndarray, md: float) -> np.ndarray:
    """How biases follow the parameters, given that they are in per cent of an MD that follows them too."""
    slopes = contrast.copy()
    slopes[:, :3] -= bias[:, None] / (3 * md)
    return slopes


def _bend_allowance(decay: Decay, reference: Reading, candidates: Reading) -> np.ndarray:
    """Below and above. A b-value to which both protocols give the same weight needs none."""
    b_values, place = np.unique(
        np.append(reference.b_values, candidates.b_values).round(), return_inverse=True
    )
    errors = np.bincount(place, np.append(reference.weights, -candidates.weights)) * _gaps(decay, b_values)
    return np.array([-errors.clip(max=0).sum(), errors.clip(min=0).sum()])
