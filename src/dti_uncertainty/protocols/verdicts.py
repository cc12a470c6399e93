"""Within, beyond or undecided; and for the last, why, and what would decide it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from ..core.notices import Notice, Rank, listed_labels
from .bend import snapped
from .decay import NO_DECAY, NO_VOXELS, TOP_UNDER_FLOOR, UNDER_FLOOR, Decay, Measured
from .protocol import Protocol
from .reading import Bias, factor_for

WITHIN, UNDECIDED, BEYOND = "within", "undecided", "beyond"
FARTHEST_B = 2.0  # × the pilot's highest; past this, neither anisotropy nor the floor can be foreseen
MOST_REPEATS = 50
POWER = 0.8
_REMEDIES = {
    UNDER_FLOOR: "Check that the label lies on tissue. If it does, scan a pilot with more SNR.",
    TOP_UNDER_FLOOR: "Fit only its lower b-values (--b-max), or scan a pilot with more SNR.",
    NO_VOXELS: "Paint the label on tissue.",
    NO_DECAY: "Check the b-values, and paint the label on tissue.",
}


class Doubt(NamedTuple):
    """Why a verdict is undecided, and what would decide it."""

    reason: str = ""
    remedy: str = ""


FACTS = {  # by the setting that gives each: the fact, and how to give it
    "pilot_averages": (
        "how many averages its stored images hold",
        "--pilot-averages (1 if every image was stored)",
    ),
    "averaging": (
        "whether the scanner averages magnitudes or complex images",
        "--averaging (magnitude or complex)",
    ),
    "coils": (
        "how high its noise floor lies",
        "--coils (how many are added in squares; 1 for SENSE or adaptive)",
    ),
}
_CROSSING = Doubt(
    "fibres may cross, and the pilot has too few directions to show what that adds",
    "Scan a pilot with 30 directions, or with those of both protocols. If the fibres cannot cross, say so "
    "(--fibres parallel).",
)
_FLOOR = Doubt(
    "the signal is so near the noise floor that its effect is uncertain",
    "Raise the SNR of the pilot and of the protocols, or lower their highest b.",
)
_SEARCHED = Doubt(
    "directions with three decimals get the wider interval of a search",
    "If you chose them without a search of this pilot, pass --prespecified. Otherwise scan a pilot with more images.",
)
_NOISE = "the pilot's noise leaves the bias on either side of the tolerance"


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
    """One for each reason why the pilot cannot tell, with the labels that it concerns."""
    labels_of: dict[Doubt, list[int]] = {}
    for label, measured in decays.items():
        if obstacle := obstacle_to(measured, protocols):
            labels_of.setdefault(obstacle, []).append(label)
    notices = []
    for (reason, remedy), labels in labels_of.items():
        text = f"There is no verdict for {listed_labels(labels)}: {reason}. {remedy}"
        notices.append(Notice("pilot-cannot-tell", Rank.WARNING, text))
    return tuple(notices)


def doubt_about(bias: Bias, decay: Decay, tolerance: float, protocols: tuple[Protocol, Protocol]) -> Doubt:
    """For one undecided candidate: what costs least, of all that would decide it. Else, what blurs it most."""
    factor = factor_for(decay, protocols[1].is_searched)

    def room(changed: Bias, factor: float = factor) -> float:
        """How far the interval is from the tolerance. It is negative while the verdict is undecided."""
        (low,), (high,) = changed.interval(factor)
        return float(max(tolerance - max(-low, high), max(low, -high) - tolerance))

    if room(bias, factor_for(decay, is_searched=False)) > 0:
        return _SEARCHED
    fact = doubt_of_facts(open_facts(bias, decay))
    without = {
        fact: replace(bias, by_account=0 * bias.by_account),
        _CROSSING: replace(bias, unseen=0 * bias.unseen),
        _lacking_shells(decay.knots, protocols): replace(bias, bend_allowance=0 * bias.bend_allowance),
        _FLOOR: replace(bias, floor_doubt=0 * bias.floor_doubt),
    }
    gains = {doubt: room(changed) - room(bias) for doubt, changed in without.items()}
    widest, notable = max(gains, key=gains.__getitem__), 0.05 * tolerance
    if gains[fact] > max(-room(bias), notable):
        return fact
    if repeats := _repeats_for(bias, factor, tolerance):
        remedy = f"A pilot with {repeats} times the images has a chance of {POWER:.0%} to decide it."
        return Doubt(_NOISE, remedy)
    if gains[widest] > max(-room(bias), notable):
        return widest
    if gains[widest] > notable:
        return Doubt(widest.reason, f"{widest.remedy} The pilot needs more images too.")
    return Doubt(
        _NOISE, "No practical pilot would decide it. Paint a larger label, or try another candidate."
    )


def _repeats_for(bias: Bias, factor: float, tolerance: float) -> int:
    """How many times the images decide it either way with the chance `POWER`; 0 if no number does.

    A new pilot's estimate differs from this one's by the noise of both.
    """
    repeats = np.arange(2, MOST_REPEATS + 1)
    low, high = replace(bias, se=bias.se / np.sqrt(repeats)).interval(factor)
    spread = np.maximum(bias.se * np.sqrt(1 + 1 / repeats), 1e-9)
    within = (ndtr((tolerance - high) / spread) - ndtr((-tolerance - low) / spread)).clip(0)
    is_enough = within + ndtr((low - tolerance) / spread) + ndtr((-tolerance - high) / spread) >= POWER
    return int(repeats[is_enough.argmax()]) if is_enough.any() else 0


def open_facts(bias: Bias, decay: Decay) -> tuple[str, ...]:
    """The fewest of `FACTS` that bring the accounts three times closer together, whichever way they turn out."""

    def spread_left(facts: tuple[str, ...]) -> float:
        groups: dict[tuple, list[float]] = {}
        for account, shift in zip(decay.accounts, bias.by_account[:, 0], strict=True):
            groups.setdefault(tuple(account.facts[fact] for fact in facts), []).append(shift)
        return max(np.ptp(shifts) for shifts in groups.values())

    best = (min(combinations(FACTS, count), key=spread_left) for count in range(1, len(FACTS) + 1))
    return next(facts for facts in best if spread_left(facts) <= spread_left(()) / 3)


def doubt_of_facts(facts: Sequence[str]) -> Doubt:
    what, how = zip(*(FACTS[fact] for fact in facts), strict=True)
    return Doubt(f"the pilot does not show {', or '.join(what)}", f"Give {' and '.join(how)}.")


def _lacking_shells(knots: np.ndarray, protocols: tuple[Protocol, Protocol]) -> Doubt:
    b_values = np.unique(np.concatenate([protocol.scheme.bvals for protocol in protocols]).round())
    named = ", ".join(f"{b:.0f}" for b in b_values[~np.isin(snapped(b_values, knots), knots)])
    return Doubt(
        f"the pilot has no shell at b = {named}, where perfusion or kurtosis may bend the decay",
        f"Scan a pilot that includes b = {named}.",
    )
