"""Within, beyond or undecided; and for the last, why, and what would decide it."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.notices import Notice, Rank, listed_labels
from .bend import snapped
from .decay import NO_VOXELS, UNDER_FLOOR, Decay, Measured
from .protocol import Protocol
from .reading import Bias, Reading, bias_of, read

WITHIN, UNDECIDED, BEYOND = "within", "undecided", "beyond"
FARTHEST_B = 2.0  # × the pilot's highest; past this, neither anisotropy nor the floor can be foreseen
MOST_REPEATS = 50
HIGH_FLOOR = 1.8  # two averages, or two coils
AVERAGED_PILOT = Notice(
    "averaged-pilot",
    Rank.WARNING,
    "The pilot's air shows several coils or averages. Each image of the two protocols was taken to be like a pilot "
    "image. If a pilot image is already the mean of n, give both protocols an SNR of 1/√n (0.5 for four).",
)
_REMEDIES = {
    UNDER_FLOOR: "Fit only its lower b-values (--b-max), or scan a pilot with more SNR.",
    NO_VOXELS: "Paint the label on tissue.",
}


class Doubt(NamedTuple):
    """Why a verdict is undecided, and what would decide it."""

    reason: str = ""
    remedy: str = ""


UNSEEN_FLOOR = Doubt(
    "the pilot shows no air to measure the noise floor in, and a floor of four coils would put the bias beyond the tolerance",
    "Use a pilot whose background was neither masked nor cropped away.",
)


def sizes_of(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least and the most |bias| that intervals allow."""
    return np.maximum(np.maximum(low, -high), 0), np.maximum(-low, high)


def verdicts_of(least: np.ndarray, most: np.ndarray, tolerance: float) -> np.ndarray:
    """From `sizes_of`. NaN is undecided."""
    return np.select([most <= tolerance, least > tolerance], [WITHIN, BEYOND], UNDECIDED)


def obstacle_to(measured: Measured, protocols: tuple[Protocol, Protocol]) -> Doubt | None:
    """Why the pilot cannot tell at all, if it cannot."""
    if measured.decay is None:
        return Doubt(measured.problem, _REMEDIES[measured.problem])
    highest, top = max(protocol.scheme.bvals.max() for protocol in protocols), measured.decay.knots[-1]
    if highest > FARTHEST_B * top:
        return Doubt(
            f"b = {highest:.0f} lies far beyond the pilot's signal, which is measured up to b = {top:.0f}",
            f"Scan a pilot that is clear of the noise at b = {highest:.0f}.",
        )
    return None


def obstacle_notices(decays: dict[int, Measured], protocols: tuple[Protocol, Protocol]) -> tuple[Notice, ...]:
    """One for each reason why the pilot cannot tell, with the labels that it concerns, and `AVERAGED_PILOT`."""
    labels_of: dict[Doubt, list[int]] = {}
    for label, measured in decays.items():
        if obstacle := obstacle_to(measured, protocols):
            labels_of.setdefault(obstacle, []).append(label)
    notices = []
    for (reason, remedy), labels in labels_of.items():
        text = f"There is no verdict for {listed_labels(labels)}: {reason}. {remedy}"
        notices.append(Notice("pilot-cannot-tell", Rank.WARNING, text))
    is_high = any(measured.decay and measured.decay.floor_height > HIGH_FLOOR for measured in decays.values())
    if is_high and any(protocol.averages.max() > 1 and protocol.snr == 1 for protocol in protocols):
        notices.append(AVERAGED_PILOT)
    return tuple(notices)


def high_floor_bias(
    decay: Decay, reference: Protocol, read_candidates: Callable[[Decay], Reading]
) -> np.ndarray:
    """Each candidate's |bias| under the highest floor that a pilot with no measured one allows."""
    higher = replace(decay, floor_height=decay.highest_floor)
    return abs(bias_of(higher, read(higher, reference), read_candidates(higher)).total)


def doubt_about(
    difference: Bias,
    factor: float,
    tolerance: float,
    knots: np.ndarray,
    protocols: tuple[Protocol, Protocol],
) -> Doubt:
    """For one undecided candidate: the widest part of its interval, on the side that crosses the tolerance."""
    total = float(difference.total[0])
    (low,), (high,) = difference.interval(factor)
    is_inside = abs(total) <= tolerance
    upwards = high > -low if is_inside else total < 0
    noise, floor = factor * difference.se[0], difference.floor_allowance[0]
    bend = difference.bend_allowance[int(upwards), 0]
    without_noise = sizes_of(*difference.interval(0))
    room = float(tolerance - without_noise[1][0] if is_inside else without_noise[0][0] - tolerance)
    of_noise = "the pilot's noise leaves the bias on either side of the tolerance"
    if room > 0 and (repeats := np.ceil((noise / room) ** 2)) <= MOST_REPEATS:
        remedy = (
            f"If the estimate holds, a pilot with {max(repeats, 2):.0f} times the images would decide it."
        )
        return Doubt(of_noise, remedy)
    if noise > max(floor, bend) or max(floor, bend) < 0.1 * tolerance:
        return Doubt(
            of_noise, "The estimate is too near the tolerance for a practical pilot. Try another candidate."
        )
    b_values = np.unique(np.concatenate([protocol.scheme.bvals for protocol in protocols]).round())
    lacking = b_values[~np.isin(snapped(b_values, knots), knots)]
    if bend > floor and len(lacking):
        named = ", ".join(f"{b:.0f}" for b in lacking)
        return Doubt(
            f"the pilot has no shell at b = {named}, where perfusion or kurtosis may bend the decay",
            f"Scan a pilot that includes b = {named}.",
        )
    if difference.means_allowance[0] > floor / 2:
        return Doubt(
            "the pilot's high noise floor may come from its coils or from averaging, which matters at a lower SNR",
            "If the scanner adds its coils in squares, the estimate holds. Otherwise store each image of the pilot.",
        )
    return Doubt(
        "the signal is so near the noise floor that its effect is uncertain",
        "Raise the SNR of the pilot and of the protocols, or lower their highest b.",
    )
