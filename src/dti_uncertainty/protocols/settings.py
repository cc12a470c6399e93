"""The settings of the ADC bias and of the search for a protocol."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..core.settings import PROTOCOL_HELP, setting
from ..tensor.estimators import ESTIMATORS, FitSettings

COMPILED, STOCK = "compiled", "stock"
UNKNOWN, MAGNITUDE, COMPLEX, PARALLEL = "unknown", "magnitude", "complex", "parallel"
_B_HELP = "b-values in s/mm², as in 50,600,900, unless it is a file. By default, they are this scan's own."
_AVERAGES_HELP = "one number, or one for each b-value, as in 1,2,4."


@dataclass(frozen=True, kw_only=True)
class ProtocolSettings(FitSettings):
    """The reference, all of the candidate but its directions, and how their difference is judged."""

    gives_error_bars: ClassVar[bool] = True

    estimator: str = setting(
        "wls",
        "Estimator",
        "Robust leaves out the pilot's outlying samples, as spikes and dropouts make them.",
        choices={name: ESTIMATORS[name].title for name in ("wls", "robust")},
    )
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
    reference_b_values: str = setting("", "Reference b", f"The reference's {_B_HELP}")
    reference_averages: str = setting(
        "1",
        "Reference averages",
        f"Images averaged for each of the reference's encodings: {_AVERAGES_HELP}",
    )
    reference_snr: float = setting(
        1.0,
        "Reference SNR ×",
        "The SNR of one reference image, relative to one of this scan, both before averaging.",
        limits=(0.01, 1000),
    )
    b_values: str = setting("", "Candidate b", f"The candidate's {_B_HELP}")
    averages: str = setting(
        "1",
        "Candidate averages",
        f"Images averaged for each of the candidate's encodings: {_AVERAGES_HELP}",
    )
    snr: float = setting(
        1.0,
        "Candidate SNR ×",
        "The SNR of one candidate image, relative to one of this scan, both before averaging.",
        limits=(0.01, 1000),
    )
    pilot_averages: int = setting(
        0,
        "Pilot's averages",
        "How many images the scanner averaged into each stored image of this scan; if its b-values differ in that, "
        "the fewest. With 0, the header's number is used if there is one.",
        limits=(0, 64),
    )
    averaging: str = setting(
        UNKNOWN,
        "Averaging",
        "What the scanner averages, in this scan and in both protocols.",
        choices={UNKNOWN: "allow for both", MAGNITUDE: "magnitude images", COMPLEX: "complex images"},
    )
    coils: int = setting(
        0,
        "Coils in squares",
        "How many coils the scanner adds in squares: 1 for SENSE or an adaptive combination, and 0 if you do not "
        "know. It is used only if this scan's air does not show the noise floor.",
        limits=(0, 128),
    )
    fibres: str = setting(
        UNKNOWN,
        "Fibres",
        "Whether fibres may cross within a voxel, which a scan of few directions cannot always show.",
        choices={UNKNOWN: "they may cross", PARALLEL: "one tensor fits each voxel"},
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
        In s/mm², as in "50,600,900". By default, they are the pilot's own. A protocol from a file has its own.
    averages, reference_averages : int or str
        The images that are averaged for each encoding, from 1 to 64. Give one number, or one for each
        b-value, as in "1,2,4". They are kept as text.
    snr, reference_snr : float
        The SNR of one image of that protocol, relative to one of the pilot, both before averaging.
    pilot_averages, averaging, coils, fibres
        Facts that a pilot cannot always show. A verdict that depends on one is undecided until you give it.
    prespecified : bool
        Directions with three or more decimals are taken to come from a search of this pilot, and get the search's
        wider interval. Set this if you chose them without one.
    draws : int
        Posterior draws in each voxel, rounded up to a multiple of 160.
    sampler : {"compiled", "stock"}
        The move that emcee runs. Its stock moves give the same maps, but take about a second a voxel.
    estimator, seed, align, reject, b_min, b_max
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
    prespecified: bool = setting(
        False,
        "Candidate chosen beforehand",
        "Directions with three or more decimals are taken to come from a search of this scan, and get its wider "
        "interval. Set this if you chose them without one.",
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
    pilot_averages, averaging, coils, fibres
        As for `BiasSettings`.
    b_values, snr
        Those of every searched protocol.
    averages
        Those of the single directions in the map. Each ranked protocol gets the averages that it needs.

    Examples
    --------
    >>> dti.SearchSettings(b_values="50,800", snr=1.2, tolerance=3).b_values
    '50,800'
    """


PAPER = BiasSettings(b_values="50,600,900", reference_b_values="50,600,900")  # Blackledge's protocols
