"""Which slices are basal, mid and apical."""

import re
from collections.abc import Sequence

import numpy as np

from ..core.errors import InputError
from ..core.notices import Notice, Rank
from .ring import Ring
from .segments import LEVELS

CAP_LEVEL = len(LEVELS)
TWO_SLICES = Notice(
    "two-slices",
    Rank.WARNING,
    "Two slices cannot show their levels, and were taken as basal and apical. If one is the mid slice, its segments "
    "have the wrong numbers: give --levels 1,1,0 or 0,1,1.",
)


def choose_levels(
    rings: dict[int, Ring], base_first: list[int], slices: int, text: str
) -> tuple[dict[int, int], list[Notice]]:
    """Each ring's level, as `text` gives them or else in thirds. `slices` is how many the scan has."""
    hollow, notices = [k for k in base_first if not rings[k].is_cap], []
    if text.strip():
        levels = _as_typed(text, len(hollow))
    elif len(rings) == len(hollow) == 2 and slices == len(LEVELS):
        # Such a scan has one slice for each level, whichever of them lacks a wall.
        levels = hollow if hollow[0] < hollow[1] else [slices - 1 - k for k in hollow]
    else:
        levels = [int(len(LEVELS) * (n + 0.5) / len(hollow)) for n in range(len(hollow))]
        notices += [TWO_SLICES] if len(hollow) == 2 else []
    level_of = dict.fromkeys(rings, CAP_LEVEL) | dict(zip(hollow, levels, strict=True))
    return level_of, [*notices, _describe(level_of)]


def _as_typed(text: str, count: int) -> list[int]:
    sizes = re.split(r"[\s,;]+", text.strip())
    if len(sizes) != len(LEVELS) or not all(map(str.isdecimal, sizes)) or sum(map(int, sizes)) != count:
        raise InputError(
            f"levels is {text!r}. Give how many slices are basal, mid and apical: three whole numbers "
            f"that add up to the {count} with a cavity."
        )
    return np.repeat(range(len(LEVELS)), list(map(int, sizes))).tolist()


def _describe(level_of: dict[int, int]) -> Notice:
    parts = [
        f"{listed_slices(slices)} {'are' if len(slices) > 1 else 'is'} {name}"
        for level, name in enumerate((*LEVELS, "the apex cap"))
        if (slices := sorted(k for k in level_of if level_of[k] == level))
    ]
    return Notice("levels", Rank.ROUTINE, f"{', '.join(parts).capitalize()}.")


def listed_slices(slices: Sequence[int]) -> str:
    """As in 'slice 2' and 'slices 0–3, 5'. They are in rising order."""
    runs = np.split(np.array(slices), np.flatnonzero(np.diff(slices) > 1) + 1)
    spans = ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"slices {spans}" if len(slices) > 1 else f"slice {spans}"
