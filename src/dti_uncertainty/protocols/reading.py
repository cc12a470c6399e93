"""How differently two protocols would read a label, in three parts, and how far that may be off.

Anisotropy and the bend are linear in a `Decay`'s parameters, so their noise follows from its covariance. What is not
noise, but doubt, is given as allowances, which widen the interval.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core.presets import hemisphere
from ..core.scheme import UNIT, quadratic_form
from ..regions.estimate import FLOOR, Allowance, Estimate
from . import bend, lift
from .decay import Decay
from .protocol import Protocol

B_VALUES = "b-values"  # the heading of their allowance in a budget
NODES, DEGREE = 64, 6  # the directions at which a search works out the floor, and the polynomial through them
FLOOR_SHARE = 0.1  # of the floor's part, for what the model of the voxels misses
ANISOTROPY_DRIFT = 0.2  # the share by which anisotropy's part may differ at twice the pilot's highest b


class Reading(NamedTuple):
    """What some protocols of the same b-values would read in a label. ADCs are in 10⁻³ mm²/s."""

    contrast: np.ndarray  # (protocols, parameters): the ADC with no noise is this · the decay's parameters
    # (5, protocols): what the floor adds; then with less SNR, more SNR, a higher floor, and one made by averaging
    floor: np.ndarray
    voxels_floor: np.ndarray  # (protocols, sampled voxels): the first of those, voxel by voxel
    b_values: np.ndarray  # of each encoding
    weights: np.ndarray  # ADC = weights · log signal


def _gaps(decay: Decay, b_values: np.ndarray) -> np.ndarray:
    turning = bend.turning(decay.knots)
    spread = np.sqrt(((turning @ decay.covariance[6:, 6:]) * turning).sum(axis=1).clip(0))
    return bend.gaps(b_values, decay.knots, turning @ decay.bend + 2 * spread, decay.md)


def read(decay: Decay, protocol: Protocol) -> Reading:
    return _read(decay, protocol, protocol.scheme.design[None, :, :6])


def read_along(decay: Decay, protocol: Protocol, directions: np.ndarray) -> Reading:
    """The protocol with each of many directions (N, 3) as its only one.

    The floor's effect varies slowly with direction, so it is worked out for a few, and a polynomial is laid through them.
    """
    nodes = hemisphere(NODES)
    designs = -UNIT * protocol.scheme.bvals[:, None] * quadratic_form(nodes)[:, None]
    at_nodes = _read(decay, protocol, designs)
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


def _read(decay: Decay, protocol: Protocol, designs: np.ndarray) -> Reading:
    """`designs` (protocols, encodings, 6) lead from a tensor to the log attenuation."""
    b_values, height = protocol.scheme.bvals, decay.floor_height
    at_b, gaps = bend.interpolation(b_values, decay.knots), _gaps(decay, b_values)
    levels = at_b @ decay.bend + np.log(protocol.snr)
    floors = np.zeros((5, len(designs), len(decay.sample)))
    for n, (weight, averages) in enumerate(zip(protocol.weights, protocol.averages.tolist(), strict=True)):
        log_snrs = designs[:, n] @ decay.sample[:, :6].T + (decay.sample[:, 6] + levels[n])
        if decay.averages_complex:
            log_snrs, averages = log_snrs + np.log(averages) / 2, 1
        cases = (
            (0.0, height),
            (min(gaps[n], 0) - decay.snr_doubt, height),
            (max(gaps[n], 0) + decay.snr_doubt, height),
            (0.0, height + decay.floor_doubt),
            # If the pilot's images are means, a lower SNR may stand for fewer of them, whose floor is lower.
            (0.0, max(height * min(protocol.snr, 1) ** 2, min(height, 1))),
        )
        lifts = {(shift, own): lift.lift(log_snrs + shift, own, averages) for shift, own in set(cases)}
        for total, case in zip(floors, cases, strict=True):
            total += weight * lifts[case]
    contrast = np.hstack([protocol.weights @ designs, np.tile(protocol.weights @ at_b, (len(designs), 1))])
    return Reading(contrast, floors.mean(axis=2), floors[0], b_values, protocol.weights)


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
    contrast, floor = reading.contrast, reading.floor
    errors = reading.weights * _gaps(decay, reading.b_values)
    below, above = -UNIT * errors.clip(max=0).sum(), UNIT * errors.clip(min=0).sum()
    return UNIT * (contrast[0] @ decay.parameters + floor[0, 0]), {
        FLOOR: Allowance(UNIT * _floor_allowance(decay, contrast, floor, reading.voxels_floor)[0]),
        B_VALUES: Allowance(min(below, above), above - below),
    }


@dataclass(frozen=True, eq=False)
class Bias:
    """100 × (reference's ADC − candidate's) / MD. Each array has a value for each candidate.

    Attributes
    ----------
    anisotropy, floor, b_values
        The parts.
    contrast
        (candidates, parameters): from a change in the decay's parameters to one in the ADCs' difference ÷ MD.
    floor_allowance
        For the doubt about the noise floor, in the pilot and in the new scans.
    means_allowance
        The part of that which is there because the pilot's floor may come from averaging, and not from its coils.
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
    floor_allowance: np.ndarray
    means_allowance: np.ndarray
    bend_allowance: np.ndarray
    stretch: float

    @property
    def total(self) -> np.ndarray:
        return self.anisotropy + self.floor + self.b_values

    @property
    def allowances(self) -> dict[str, Allowance]:
        below, above = self.bend_allowance
        return {
            FLOOR: Allowance(self.floor_allowance),
            B_VALUES: Allowance(np.minimum(below, above), above - below),
        }

    def interval(self, factor: float) -> tuple[np.ndarray, np.ndarray]:
        """With `factor` standard errors. It holds in per cent of the reference's ADC too."""
        low, high = Estimate(value=self.total, se=self.se, allowances=self.allowances).interval(factor)
        return np.minimum(low, low * self.stretch), np.maximum(high, high * self.stretch)


def bias_of(decay: Decay, reference: Reading, candidates: Reading) -> Bias:
    per_cent = 100 / decay.md
    contrast = per_cent * (reference.contrast - candidates.contrast).round(12)  # equal parts cancel exactly
    anisotropy, b_values = contrast[:, :6] @ decay.parameters[:6], contrast[:, 6:] @ decay.bend
    floors = per_cent * (reference.floor - candidates.floor)
    plain, of_means = floors[0], floors[4]
    slopes = slopes_of(contrast, anisotropy + plain + b_values, decay.md)
    of_voxels = per_cent * (reference.voxels_floor - candidates.voxels_floor)
    highest = max(reference.b_values.max(), candidates.b_values.max())
    drift = ANISOTROPY_DRIFT * max(0, highest / decay.knots[-1] - 1) * abs(anisotropy)
    return Bias(
        anisotropy,
        plain,
        b_values,
        contrast,
        np.sqrt(((slopes @ decay.covariance) * slopes).sum(axis=1).clip(0)),
        _floor_allowance(decay, slopes, floors, of_voxels) + abs(of_means - plain),
        abs(of_means - plain),
        per_cent * _bend_allowance(decay, reference, candidates)[:, None] + drift,
        max(1.0, decay.md / max(decay.md + reference.contrast[0, 6:] @ decay.bend, decay.md / 2)),
    )


def _floor_allowance(
    decay: Decay, slopes: np.ndarray, floors: np.ndarray, of_voxels: np.ndarray
) -> np.ndarray:
    """σ and the floor's height are the same in the pilot and the new scans, so their effects on the two are added."""
    (plain, darker, brighter, higher, _), (if_noisier, if_higher) = floors, decay.doubts @ slopes.T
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
