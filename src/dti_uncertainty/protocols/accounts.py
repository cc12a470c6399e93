"""How the pilot's images may have been made, as far as they and the user do not say.

Three facts decide what a protocol with other averages would read: how many images went into each stored one, whether
they were averaged as magnitudes or as complex numbers, and how high the floor of one image lies. A mean of n magnitudes
has n times the floor of one (see `noise.floor`), and a mean of complex images looks just like a single, better image.
Each set of these facts that the images allow is an `Account`. A verdict must hold under every one.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.scan import Scan
from ..noise.floor import Floor
from .protocol import Protocol
from .settings import COMPLEX, UNKNOWN, ProtocolSettings

ONE_COIL = 1.5  # a floor under this height is one coil's
USUAL_AVERAGES = 4  # a pilot that is set beside an averaged reference may well have had as many itself


class Account(NamedTuple):
    """One way in which the images may have been made.

    Attributes
    ----------
    averages
        In the pilot's noisiest shell.
    height
        Of the floor of one image.
    hidden
        The share of the floor's hidden height that the pilot then has.
    is_high
        Whether its floor is taken to be as high as it may be, because the pilot does not show it.
    """

    averages: float = 1.0
    is_complex: bool = False
    height: float = 1.0
    hidden: float = 0.0
    is_high: bool = False

    @property
    def facts(self) -> dict[str, float]:
        """What it assumes, by the setting that would give it."""
        return {"pilot_averages": self.averages, "averaging": self.is_complex, "coils": self.is_high}


def stored_averages(scan: Scan, settings: ProtocolSettings) -> int:
    """In the pilot's noisiest shell, as the user or else the header gives them. 0 if neither does.

    The header's number is not used if the averages may be stored as repeats, or if it cannot hold for every shell.
    """
    scheme = scan.schemes[scan.shape[2] // 2]
    repeats = np.bincount(scheme.repeats[scheme.shells == scheme.shells.max()]).max()
    is_plain = scan.noise_levels is None and (repeats == 1 or scan.scanner.averages == 1)
    return settings.pilot_averages or (scan.scanner.averages if is_plain else 0)


def in_sigma(protocol: Protocol, pilot: Scan, settings: ProtocolSettings) -> Protocol:
    """For the maps: with magnitude averages, and the SNR relative to the pilot's highest shell, whose noise is σ."""
    snr = protocol.snr / pilot.single_image_noise / np.sqrt(stored_averages(pilot, settings) or 1)
    if settings.averaging == COMPLEX:
        return replace(
            protocol, snr=snr * np.sqrt(protocol.averages), averages=np.ones_like(protocol.averages)
        )
    return replace(protocol, snr=snr)


def accounts_of(
    scan: Scan, floor: Floor, settings: ProtocolSettings, reference: Protocol
) -> tuple[Account, ...]:
    """The plainest comes first, and gives the estimate.

    If the reference has no averages, an image of either protocol is by definition one of the pilot's.
    """
    ratio = scan.single_image_noise**2  # the highest shell's averages ÷ the noisiest's
    most = max(USUAL_AVERAGES, reference.averages.max()) / ratio if reference.averages.max() > 1 else 1
    if floor.is_measured and floor.height >= ONE_COIL:  # no more magnitudes than the air shows
        most = min(most, floor.highest / ratio)
    known = stored_averages(scan, settings)
    accounts = [
        Account(float(averages), is_complex, height, _hidden(floor, height * merged), is_high)
        for averages in ([known] if known else [1, most] if most > 1.5 else [1])
        for is_complex in (
            [False, True] if settings.averaging == UNKNOWN else [settings.averaging == COMPLEX]
        )
        for merged in [1 if is_complex else averages * ratio]
        for height, is_high in _heights(floor, merged, settings.coils)
    ]

    def is_allowed(account: Account) -> bool:
        """Complex averaging needs the coils to be combined first, and averaging magnitudes raises the floor."""
        if account.is_complex:
            return account.height < ONE_COIL or settings.averaging == COMPLEX
        return floor.highest >= (1 + account.averages * ratio) / 2 or account.averages * ratio == 1

    # If the user's facts fit no account, they still hold.
    return tuple(dict.fromkeys(list(filter(is_allowed, accounts)) or accounts))


def _heights(floor: Floor, merged: float, coils: int) -> list[tuple[float, bool]]:
    """Of one image's floor, if a stored image is the mean of `merged` magnitudes."""

    def of_one(stored: float) -> float:
        return float(max(stored / merged, min(stored, 1)))

    if floor.is_measured:
        return [(of_one(floor.height), False)]
    return (
        [(2.0 * coils - 1, False)]
        if coils
        else [(of_one(floor.height), False), (of_one(floor.highest), True)]
    )


def _hidden(floor: Floor, stored: float) -> float:
    return float(np.clip((stored - floor.height - floor.doubt) / floor.hidden, 0, 1)) if floor.hidden else 0.0
