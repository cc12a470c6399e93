"""What a user can set. These classes give the forms, the commands and the saved record their fields."""

import math
from dataclasses import dataclass, field, fields
from typing import Any

from .directions import DIRECTIONS
from .errors import InputError

METHODS = {
    "roi": "noise and local tissue variation",
    "residual": "noise, from one scan",
    "wild": "noise that differs between volumes",
    "repetition": "noise, with no model assumed",
}
FIGURE_FORMATS = ("svg", "pdf", "png")
DEFAULT_FIGURES = ("svg", "png")
_PROTOCOL_HELP = (
    f"directions typed as 'x,y,z' (several: 'x,y,z; x,y,z'), a preset ({', '.join(DIRECTIONS)}), "
    "or a scan or gradient file"
)


def setting(default: Any, label: str, help: str, **rules: Any) -> Any:
    """A field with its label, its help, and `limits` or `choices`."""
    return field(default=default, metadata={"label": label, "help": help, **rules})


def inherited(base: type, name: str, default: Any) -> Any:
    """A base class's field with another default."""
    return field(default=default, metadata=base.__dataclass_fields__[name].metadata)  # type: ignore[attr-defined]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What every analysis takes."""

    seed: int = setting(0, "Seed", "The same seed gives the same numbers.", limits=(0, 2**31 - 1))
    align: bool = setting(False, "Align frames", "Undo in-plane breathing shifts, measured around the mask.")
    reject: bool = setting(False, "Reject corrupted frames", "Leave out frames that lost signal in the mask.")

    def __post_init__(self) -> None:
        for item in fields(self):
            value, rules = getattr(self, item.name), item.metadata
            low, high = rules.get("limits", (-math.inf, math.inf))
            if "choices" in rules and value not in rules["choices"]:
                raise InputError(f"{item.name} is {value!r}. Choose one of {', '.join(rules['choices'])}.")
            if item.type is str and not isinstance(value, str):
                raise InputError(f"{item.name} is {value!r}. Give it as text, such as {item.default!r}.")
            if "limits" in rules and (isinstance(value, str) or not low <= value <= high):
                raise InputError(f"{item.name} is {value!r}. Give a number from {low:,} to {high:,}.")
            if item.type is int and value != int(value):
                raise InputError(f"{item.name} is {value!r}. Give a whole number.")
            object.__setattr__(self, item.name, item.type(value))  # type: ignore[operator]


@dataclass(frozen=True, kw_only=True)
class FitSettings(Settings):
    estimator: str = setting(
        "wls",
        "Estimator",
        "Weighted least squares, or Pieciak's unweighted regression.",
        choices=("wls", "ols"),
    )


@dataclass(frozen=True, kw_only=True)
class BootstrapSettings(FitSettings):
    method: str = setting(
        "residual",
        "Method",
        "What the error bars hold. " + " ".join(f"{name}: {answer}." for name, answer in METHODS.items()),
        choices=tuple(METHODS),
    )
    replicates: int = setting(1000, "Replicates", "The number of bootstrap replicates.", limits=(50, 20_000))


@dataclass(frozen=True, kw_only=True)
class PointSettings(BootstrapSettings):
    method: str = inherited(BootstrapSettings, "method", "roi")


@dataclass(frozen=True, kw_only=True)
class HeartSettings(BootstrapSettings):
    align: bool = inherited(Settings, "align", True)
    reject: bool = inherited(Settings, "reject", True)
    levels: str = setting(
        "",
        "Levels",
        "How many slices are basal, mid and apical, as in '2,3,2'. Empty splits the slices with a cavity into thirds.",
    )


@dataclass(frozen=True, kw_only=True)
class BiasSettings(Settings):
    reference: str = setting("orthogonal", "Reference", f"The protocol to compare with: {_PROTOCOL_HELP}.")
    direction: str = setting("1,1,1", "Candidate", f"The protocol in question: {_PROTOCOL_HELP}.")
    frame: str = setting(
        "ras", "Frame", "The axes of typed and preset directions: scanner RAS or LPS, or the image's i, j, k.",
        choices=("ras", "lps", "image"),
    )  # fmt: skip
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
    b_min: float = setting(
        0.0,
        "Lowest fitted b",
        "Leave out this scan's frames below this b, where perfusion bends the curve.",
        limits=(0, 100_000),
    )
    b_max: float = setting(
        100_000.0, "Highest fitted b", "Leave out this scan's frames above this b.", limits=(0, 100_000)
    )
    draws: int = setting(
        4000,
        "Draws",
        "Posterior draws in each voxel, rounded up to a multiple of 160.",
        limits=(2000, 40_000),
    )


# Each analysis, by the name of its command.
SETTINGS: dict[str, type[Settings]] = {
    "fit": FitSettings,
    "points": PointSettings,
    "bootstrap": BootstrapSettings,
    "heart": HeartSettings,
    "bias": BiasSettings,
}
