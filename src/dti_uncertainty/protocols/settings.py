"""The settings of the ADC bias and of the search for a protocol."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.settings import PROTOCOL_HELP, ScanSettings, setting

COMPILED, STOCK = "compiled", "stock"
_AVERAGES_HELP = "one number, or one for each b-value, as in 1,2,4."


@dataclass(frozen=True, kw_only=True)
class ProtocolSettings(ScanSettings):
    """The reference, all of the candidate but its directions, and how their difference is judged."""

    reference: str = setting(
        "orthogonal", "Reference", f"The protocol to compare with: {PROTOCOL_HELP}.", is_protocol=True
    )
    frame: str = setting(
        "ras",
        "Frame",
        "The axes of typed and preset directions: scanner RAS or LPS, or the image's i, j, k.",
        choices={"ras": "scanner RAS", "lps": "scanner LPS", "image": "image axes"},
    )
    tolerance: float = setting(
        5.0, "Tolerance (%)", "The largest acceptable bias, in per cent of MD.", limits=(0.01, 100)
    )
    reference_b_values: str = setting(
        "50,600,900", "Reference b", "The reference's b-values in s/mm², unless it is a file."
    )
    reference_averages: str = setting(
        "1",
        "Reference averages",
        f"Magnitude images averaged for each of the reference's encodings: {_AVERAGES_HELP}",
    )
    reference_snr: float = setting(
        1.0,
        "Reference SNR ×",
        "The SNR of one reference image, relative to this scan's noisiest shell.",
        limits=(0.01, 1000),
    )
    b_values: str = setting(
        "50,600,900", "Candidate b", "The candidate's b-values in s/mm², unless it is a file."
    )
    averages: str = setting(
        "1",
        "Candidate averages",
        f"Magnitude images averaged for each of the candidate's encodings: {_AVERAGES_HELP}",
    )
    snr: float = setting(
        1.0,
        "Candidate SNR ×",
        "The SNR of one candidate image, relative to this scan's noisiest shell.",
        limits=(0.01, 1000),
    )

    def __post_init__(self) -> None:
        for name in ("reference_averages", "averages"):
            object.__setattr__(self, name, _as_text(getattr(self, name)))
        super().__post_init__()


def _as_text(averages: Any) -> Any:
    """Python callers may give a number, or a list of them."""
    numbers = np.ravel(averages)
    return ",".join(f"{number:g}" for number in numbers) if numbers.dtype.kind in "iuf" else averages


@dataclass(frozen=True, kw_only=True)
class BiasSettings(ProtocolSettings):
    """The two protocols to compare, and how their difference is judged.

    Parameters
    ----------
    direction, reference : str
        The candidate's and the reference's directions. Type one as "1,1,1" or several as "1,0,0; 0,1,0", name a
        preset such as "orthogonal" or "tetrahedral", or give a scan or gradient file to take a protocol from.
    frame : {"ras", "lps", "image"}
        The axes of typed and preset directions.
    tolerance : float
        The largest acceptable bias, in per cent of MD.
    b_values, reference_b_values : str
        In s/mm², as in "50,600,900". A protocol from a file has its own.
    averages, reference_averages : int or str
        The magnitude images that are averaged for each encoding, from 1 to 64. Give one number, or one for each
        b-value, as in "1,2,4". They are kept as text.
    snr, reference_snr : float
        The SNR of one image of that protocol, relative to the pilot's.
    draws : int
        Posterior draws in each voxel, rounded up to a multiple of 160.
    sampler : {"compiled", "stock"}
        The move that emcee runs. Its stock moves give the same maps, but take about a second a voxel.
    seed, align, reject, b_min, b_max
        As for every analysis of a scan. `b_min` and `b_max` choose the pilot's frames.

    Examples
    --------
    >>> settings = dti.BiasSettings(direction="1,-1,1", averages="1,2,4", tolerance=10)
    >>> settings.averages, settings.tolerance
    ('1,2,4', 10.0)
    """

    direction: str = setting(
        "1,1,1", "Candidate", f"The protocol in question: {PROTOCOL_HELP}.", is_protocol=True
    )
    draws: int = setting(
        4000,
        "Draws",
        "Posterior draws in each voxel, rounded up to a multiple of 160.",
        limits=(2000, 40_000),
    )
    sampler: str = setting(
        COMPILED,
        "Sampler",
        "The move that emcee runs. Its stock moves give the same maps, but take about a second a voxel.",
        choices={COMPILED: "a block of voxels at once", STOCK: "emcee's own moves; slow"},
    )

    @property
    def is_stock(self) -> bool:
        return self.sampler == STOCK


@dataclass(frozen=True, kw_only=True)
class SearchSettings(ProtocolSettings):
    """The reference, and what the searched protocols have in common.

    Parameters
    ----------
    reference, frame, tolerance, reference_b_values, reference_averages, reference_snr
        As for `BiasSettings`. The frame is only the reference's: results are always in scanner RAS.
    b_values, snr
        Those of every searched protocol.
    averages
        Those of the single directions in the map. Each ranked protocol gets the averages that it needs.

    Examples
    --------
    >>> dti.SearchSettings(b_values="50,800", snr=1.2, tolerance=3).b_values
    '50,800'
    """
