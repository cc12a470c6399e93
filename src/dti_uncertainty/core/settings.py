"""What a user can set. These classes give the forms, the commands and the saved record their fields."""

from dataclasses import Field, dataclass, field, fields
from numbers import Real
from typing import Any, ClassVar

from .directions import DIRECTIONS
from .errors import InputError

FIGURE_FORMATS = ("svg", "pdf", "png")
DEFAULT_FIGURES = ("svg", "png")
PROTOCOL_HELP = (
    f"directions typed as 'x,y,z' (several: 'x,y,z; x,y,z'), a preset ({', '.join(DIRECTIONS)}), "
    "or a scan or gradient file"
)


def setting(default: Any, label: str, help: str, **rules: Any) -> Any:
    """A field with its label and its help.

    The rules are `limits` (least, greatest), `choices` (each with a few words on it), and `is_protocol` for
    text that may name a file.
    """
    return field(default=default, metadata={"label": label, "help": help, **rules})


def inherited(base: type, name: str, default: Any) -> Any:
    """A base class's field with another default."""
    return field(default=default, metadata=base.__dataclass_fields__[name].metadata)  # type: ignore[attr-defined]


def _problem(item: Field, value: Any) -> str | None:
    """What to give instead, if the value will not do."""
    rules = item.metadata
    if item.type is bool:
        return None if value in (True, False) else "Give True or False."
    if "choices" in rules:
        return None if value in list(rules["choices"]) else f"Choose one of {', '.join(rules['choices'])}."
    if item.type is str:
        return None if isinstance(value, str) else f"Give it as text, such as {item.default!r}."
    low, high = rules["limits"]
    if not isinstance(value, Real) or not low <= float(value) <= high:
        return f"Give a number from {low:,} to {high:,}."
    return "Give a whole number." if item.type is int and float(value) % 1 else None


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Fields made by `setting`, which are checked when the settings are made."""

    def __post_init__(self) -> None:
        for item in fields(self):
            value = getattr(self, item.name)
            if problem := _problem(item, value):
                raise InputError(f"{item.name} is {value!r}. {problem}")
            object.__setattr__(self, item.name, item.type(value))  # type: ignore[operator]


@dataclass(frozen=True, kw_only=True)
class ScanSettings(Settings):
    """What every analysis of a scan takes."""

    gives_error_bars: ClassVar[bool] = True

    seed: int = setting(0, "Seed", "The same seed gives the same numbers.", limits=(0, 2**31 - 1))
    align: bool = setting(
        False, "Align frames", "Undo the frames' in-plane motion, measured around the mask."
    )
    reject: bool = setting(False, "Reject corrupted frames", "Leave out frames that lost signal in the mask.")
    b_min: float = setting(
        0.0,
        "Lowest fitted b",
        "Leave out this scan's frames below this b, where perfusion bends the decay.",
        limits=(0, 100_000),
    )
    b_max: float = setting(
        100_000.0, "Highest fitted b", "Leave out this scan's frames above this b.", limits=(0, 100_000)
    )
    gradient_axes: str = setting(
        "",
        "Gradient axes",
        "Corrects swapped or flipped directions. Give their new components: along the image's axes, as in "
        "'j,i,k' or 'i,j,-k', or along the scanner's, with x, y and z.",
    )
    allow_denoised: bool = setting(
        False,
        "Allow a denoised scan",
        "Give error bars although the scan looks denoised. The results then say so.",
    )
