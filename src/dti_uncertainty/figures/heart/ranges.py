"""The colour ranges of bull's-eyes. They are fixed, so that two hearts can be compared by eye."""

import re

from ...core.errors import InputError

# In the units shown. They span excised hearts, STEAM and spin echo, in health and in disease.
VALUES = {
    "md": (0.5, 2.5),
    "fa": (0.1, 0.7),
    "ad": (0.5, 3.0),
    "rd": (0.0, 2.0),
    "helix_angle": (-75.0, 75.0),
    "helix_slope": (-2.0, 0.0),
    "abs_e2a": (0.0, 90.0),
    "transverse_angle": (-30.0, 30.0),
    "mode": (-1.0, 1.0),
    "wall_thickness": (0.0, 20.0),
    "snr": (0.0, 50.0),
}
# The greatest standard error of a segment. That of a point is some times as large.
ERRORS = {
    "md": 0.05,
    "fa": 0.025,
    "ad": 0.05,
    "rd": 0.05,
    "helix_angle": 5.0,
    "helix_slope": 0.1,
    "abs_e2a": 10.0,
    "transverse_angle": 5.0,
    "mode": 0.2,
}
POINT_FACTOR = 8
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_RANGE = re.compile(rf"[\s,;]*(\w+) *= *({_NUMBER}) *(?::|to|–) *({_NUMBER})[\s,;]*")


def colour_ranges(text: str = "", at_points: bool = False) -> dict[str, tuple[float, float]]:
    """For each metric and its `_se`: the default, or the range that the text gives, as in 'md=1:2, fa_se=0:0.1'."""
    factor = POINT_FACTOR if at_points else 1
    ranges = VALUES | {f"{name}_se": (0.0, factor * greatest) for name, greatest in ERRORS.items()}
    typed = text.lower().replace("−", "-")
    if _RANGE.sub("", typed).strip():
        raise InputError(
            f"colour_ranges is {text!r}. Give each as name=low:high, as in 'md=1:2, fa=0.2:0.6'."
        )
    for name, low, high in _RANGE.findall(typed):
        if name not in ranges:
            raise InputError(
                f"colour_ranges names {name!r}. Choose from {', '.join(VALUES)}, or add _se for a standard error."
            )
        if not -1e6 < float(low) < float(high) < 1e6:
            raise InputError(f"colour_ranges gives {name} from {low} to {high}. Give the lower end first.")
        ranges[name] = float(low), float(high)
    return ranges
