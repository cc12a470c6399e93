"""The settings of the ADC bias."""

from dataclasses import dataclass

from ..core.settings import PROTOCOL_HELP, ScanSettings, setting


@dataclass(frozen=True, kw_only=True)
class BiasSettings(ScanSettings):
    """The two protocols to compare, and how their difference is judged.

    Examples
    --------
    >>> dti.BiasSettings(direction="1,-1,1", tolerance=10).tolerance
    10.0
    """

    reference: str = setting(
        "orthogonal", "Reference", f"The protocol to compare with: {PROTOCOL_HELP}.", is_protocol=True
    )
    direction: str = setting(
        "1,1,1", "Candidate", f"The protocol in question: {PROTOCOL_HELP}.", is_protocol=True
    )
    frame: str = setting(
        "ras",
        "Frame",
        "The axes of typed and preset directions: scanner RAS or LPS, or the image's i, j, k.",
        choices={"ras": "scanner RAS", "lps": "scanner LPS", "image": "image axes"},
    )
    tolerance: float = setting(
        5.0, "Tolerance (%)", "The largest acceptable systematic bias, in per cent of MD.", limits=(0.01, 100)
    )
    reference_b_values: str = setting(
        "50,600,900", "Reference b", "The reference's b-values in s/mm², unless it is a file."
    )
    reference_averages: int = setting(
        1,
        "Reference averages",
        "Magnitude images averaged for each of the reference's encodings.",
        limits=(1, 64),
    )
    reference_snr: float = setting(
        1.0,
        "Reference SNR ×",
        "The SNR of one reference image, relative to this scan's.",
        limits=(0.01, 1000),
    )
    b_values: str = setting(
        "50,600,900", "Candidate b", "The candidate's b-values in s/mm², unless it is a file."
    )
    averages: int = setting(
        1,
        "Candidate averages",
        "Magnitude images averaged for each of the candidate's encodings.",
        limits=(1, 64),
    )
    snr: float = setting(
        1.0,
        "Candidate SNR ×",
        "The SNR of one candidate image, relative to this scan's.",
        limits=(0.01, 1000),
    )
    draws: int = setting(
        4000,
        "Draws",
        "Posterior draws in each voxel, rounded up to a multiple of 160.",
        limits=(2000, 40_000),
    )
