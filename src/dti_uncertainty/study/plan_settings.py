"""The settings of a plan."""

from dataclasses import dataclass
from typing import ClassVar

from ..core.settings import setting
from ..tensor.estimators import FitSettings


@dataclass(frozen=True, kw_only=True)
class PlanSettings(FitSettings):
    """The protocol to plan, and what the study must detect. Per cent are of each label's value in the pilot.

    Examples
    --------
    >>> dti.PlanSettings(b_values="0,0,800", directions="30", effect=5, spread=6).power
    80.0
    """

    gives_error_bars: ClassVar[bool] = True

    precision: float = setting(
        5.0,
        "Wanted change (%)",
        "The measured change between two scans that must count as real, in per cent.",
        limits=(0.01, 100),
    )
    b_values: str = setting(
        "",
        "b-values",
        "The new b-values in s/mm², as in '0,0,500'. Each 0 is one image, and each other b has every direction. "
        "Empty keeps the pilot's.",
    )
    directions: str = setting(
        "",
        "Directions",
        "A number of evenly spread directions, or a scan or gradient file whose protocol to plan. "
        "Empty keeps the pilot's.",
        is_protocol=True,
    )
    snr: float = setting(
        1.0, "SNR ×", "The SNR of one new image, relative to the pilot's.", limits=(0.01, 1000)
    )
    effect: float = setting(
        0.0,
        "Effect (%)",
        "A difference between two groups, in per cent, to count the subjects for.",
        limits=(0, 100),
    )
    spread: float = setting(
        0.0,
        "Spread (%)",
        "The SD between people, in per cent, without the error of measurement.",
        limits=(0, 100),
    )
    power: float = setting(
        80.0, "Power (%)", "The chance that the study finds the effect.", limits=(50, 99.9)
    )
    alpha: float = setting(
        0.05, "Significance", "The level of the two-sided test of the groups.", limits=(1e-6, 0.2)
    )
