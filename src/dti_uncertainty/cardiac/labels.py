"""Which of a mask's labels make up the left ventricle's wall."""

import re
from collections.abc import Mapping
from itertools import combinations

import numpy as np
from scipy import ndimage

from ..core.errors import InputError
from ..core.notices import Notice, Rank, listed_labels
from .ring import cavity_of

MAX_LABELS = 100
SLICES = 12  # looked at for each question, however many there are
_BINS = 24
_WAY_OUT = "Say which labels are the left ventricle's wall with the setting Wall labels (--wall-labels), as in '1' or '1,3'."


def choose_wall(
    labels: np.ndarray, spacing: tuple[float, float], chosen: str = "", names: Mapping[int, str] | None = None
) -> tuple[np.ndarray, tuple[Notice, ...]]:
    """The mask with the wall's labels alone. `chosen` gives them by number or name, or is empty."""
    present = np.unique(labels[labels > 0]).tolist()
    members = _read(chosen, present, names or {}) if chosen.strip() else _find(labels, present, spacing)
    others = [label for label in present if label not in members]
    if not others:
        return labels, ()
    text = f"The left ventricle's wall is {listed_labels(members)}. Left out: {listed_labels(others)}."
    notice = (
        Notice("wall-labels", Rank.ROUTINE, text)
        if chosen.strip()
        else Notice("wall-labels", Rank.NOTE, f"{text} To change that, use --wall-labels.")
    )
    return np.asfortranarray(labels * np.isin(labels, members)), (notice,)


def _read(text: str, present: list[int], names: Mapping[int, str]) -> list[int]:
    by_name = {name.casefold(): label for label, name in names.items()}
    members = set()
    for part in filter(None, map(str.strip, re.split("[,;]", text))):
        words = [part] if part.casefold() in by_name else part.split()
        for word in words:
            label = int(word) if word.isdecimal() else by_name.get(word.casefold())
            if label is None or label not in present:
                raise InputError(f"wall_labels is {text!r}, but the mask has only {listed_labels(present)}.")
            members.add(label)
    if not members:
        raise InputError(f"wall_labels is {text!r}. {_WAY_OUT}")
    return sorted(members)


def _find(labels: np.ndarray, present: list[int], spacing: tuple[float, float]) -> list[int]:
    """The label that is a ring, with those that fill a dent or a gap in it, as a lesion's label does."""
    if len(present) <= 1:
        return present
    if len(present) > MAX_LABELS:
        raise InputError(f"The mask has {len(present):,} labels, too many to tell the wall among. {_WAY_OUT}")
    (box,) = ndimage.find_objects((labels > 0).astype(np.int8))
    labels = labels[box]
    slices = {label: np.flatnonzero((labels == label).any(axis=(0, 1))) for label in present}
    rings = [label for label in present if _is_ring(labels[:, :, _some(slices[label])] == label, spacing)]
    for first, second in combinations(rings, 2):
        if len(np.intersect1d(slices[first], slices[second])):
            raise InputError(f"Labels {first} and {second} are both rings around a cavity. {_WAY_OUT}")
    pools = [
        label
        for label in present
        if label not in rings and _fills_cavity(labels[:, :, _some(slices[label])], label, spacing)
    ]
    members = set(rings or set(present) - set(pools))
    centres = _centres(np.isin(labels, list(members)), spacing)
    if not centres:
        raise InputError(
            f"No label of the mask is a closed ring around a cavity, nor are all together. {_WAY_OUT}"
        )
    counts = {label: _counts_by_bearing(labels, label, centres, spacing) for label in present}
    undecided = [label for label in present if label not in (*rings, *pools)]
    for label in undecided * 2:  # one label's part can show only once another's is settled
        without = sum((counts[member] for member in members - {label}), np.zeros_like(counts[label]))
        if counts[label].any():
            belongs = _unevenness(without + counts[label]) < _unevenness(without)
        else:
            belongs = _is_in_line(labels == label, centres)
        members = members | {label} if belongs else members - {label}
    wall = np.isin(labels, list(members))
    for label in set(undecided) - members:
        if _lines_the_wall(labels[:, :, _some(slices[label])] == label, wall[:, :, _some(slices[label])]):
            raise InputError(
                f"Label {label} lies along the wall, and may or may not be part of it. {_WAY_OUT}"
            )
    return sorted(members)


def _some(slices: np.ndarray) -> np.ndarray:
    return slices[:: -(-len(slices) // SLICES)]


def _is_ring(painted: np.ndarray, spacing: tuple[float, float]) -> bool:
    return 2 * len(_centres(painted, spacing)) >= painted.shape[2]


def _centres(painted: np.ndarray, spacing: tuple[float, float]) -> dict[int, np.ndarray]:
    """i and j of the cavity's middle, for each slice that has one."""
    cavities = {k: cavity_of(painted[:, :, k], spacing)[0] for k in range(painted.shape[2])}
    return {k: np.argwhere(cavity).mean(axis=0) for k, cavity in cavities.items() if cavity.any()}


def _fills_cavity(labels: np.ndarray, label: int, spacing: tuple[float, float]) -> bool:
    """Whether, in most slices, the label covers the middle of a cavity that the other labels enclose."""
    centres = _centres((labels > 0) & (labels != label), spacing)
    covered = sum(labels[(*np.rint(centre).astype(int), k)] == label for k, centre in centres.items())
    return 2 * covered >= labels.shape[2]


def _counts_by_bearing(
    labels: np.ndarray, label: int, centres: dict[int, np.ndarray], spacing: tuple[float, float]
) -> np.ndarray:
    """(slices, bearings): the label's thickness in each direction from the cavity's middle, in proportion."""
    counts = np.zeros((len(centres), _BINS))
    for row, (k, centre) in zip(counts, centres.items(), strict=True):
        x, y = ((np.argwhere(labels[:, :, k] == label) - centre) * spacing).T
        bins = ((np.arctan2(y, x) / (2 * np.pi) + 0.5) * _BINS).astype(int) % _BINS
        row[:] = np.bincount(bins, 1 / np.maximum(np.hypot(x, y), min(spacing)), _BINS)
    return counts


def _unevenness(counts: np.ndarray) -> tuple[int, float]:
    """Gaps come first, so that a thick segment is never left out."""
    return int((counts == 0).sum()), float(abs(counts - np.median(counts, axis=1, keepdims=True)).sum())


def _is_in_line(painted: np.ndarray, centres: dict[int, np.ndarray]) -> bool:
    """Whether a label in slices with no closed ring, such as the apex cap's, lies around the nearest ring's middle."""
    places = np.argwhere(painted)
    centre = centres[min(centres, key=lambda k: abs(k - places[:, 2].mean()))]
    return bool(((places[:, :2].min(axis=0) <= centre) & (centre <= places[:, :2].max(axis=0))).all())


def _lines_the_wall(painted: np.ndarray, wall: np.ndarray) -> bool:
    """Whether a label is a layer on the wall: half of its border touches the wall, and it is clearly the thinner."""
    in_plane = ndimage.generate_binary_structure(2, 1)[..., None]
    border, walls_border = (ndimage.binary_dilation(part, in_plane) & ~part for part in (painted, wall))
    is_thin = painted.sum() * walls_border.sum() < 0.7 * wall.sum() * border.sum()
    return bool(is_thin and wall[border].mean() > 0.45)
