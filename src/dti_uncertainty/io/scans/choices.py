"""Which of a folder's series make the scan."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...core.errors import InputError, SeveralSeriesError
from ...core.notices import Notice, Rank, counted, listed
from ...core.scan import describe_shape
from ...core.scheme import UNWEIGHTED_B, Scheme
from ..images.image import Image
from ..names import beside, is_bids, stem
from .exchange import corrections_file
from .layout import is_parallel, share_grid
from .series import Series
from .sidecars import read_sidecar
from .stations import are_stations, gap_between

EVERY_SERIES = "all"
READOUT = ("EchoTime", "PhaseEncodingDirection")
LISTED = 12  # choices that a message spells out


class Candidate(NamedTuple):
    """A series, or why it cannot be opened: that is told only if it is chosen."""

    name: str
    path: Path
    opened: Series | InputError

    def series(self) -> Series:
        if isinstance(self.opened, InputError):
            raise self.opened
        return self.opened

    @property
    def image(self) -> Image:
        return self.series().image

    @property
    def scheme(self) -> Scheme:
        return Scheme(*self.series().gradients[:2])

    @property
    def is_directed(self) -> bool:
        return isinstance(self.opened, InputError) or bool(self.opened.gradients.bvecs.any())

    @property
    def is_trace(self) -> bool:
        return not self.is_directed and self.scheme.bvals.max() > UNWEIGHTED_B


Group = list[Candidate]  # the series of one scan


class Choice(NamedTuple):
    """The series to read, and every scan of the folder by name, with its description."""

    series: list[Series]
    notices: list[Notice]
    scans: dict[str, str]


def _read_alike(one: Candidate, other: Candidate) -> bool:
    """Whether two series lie in one stack, with one echo time and one distortion."""
    if isinstance(one.opened, InputError) or isinstance(other.opened, InputError):
        return False
    first, second = read_sidecar(one.path), read_sidecar(other.path)
    return (
        one.path.parent == other.path.parent
        and all(first.get(key) == second.get(key) for key in READOUT)
        and is_parallel(one.image, other.image)
    )


def _is_part(one: Candidate) -> bool:
    """One b-value with too few directions for a tensor: some scanners save a series for each."""
    return not one.scheme.shells.any() and one.scheme.direction_count < 6


def _encodings(one: Candidate) -> set[tuple[float, ...]]:
    return set(map(tuple, np.column_stack([one.scheme.bvals, one.scheme.bvecs]).round(1).tolist()))


def _continues(group: Group, one: Candidate) -> bool:
    """Whether a series is a scan's next b-value, or its next station."""
    if not _read_alike(group[0], one):
        return False
    if here := [other for other in group if share_grid(other.image, one.image)]:
        return _is_part(one) and all(
            _is_part(other) and not _encodings(other) & _encodings(one) for other in here
        )
    return (
        (_is_part(one) or np.array_equal(one.scheme.bvals, group[0].scheme.bvals))
        and all(are_stations(other.image, one.image) for other in group)
        and min(gap_between(other.image, one.image) for other in group) < 1
    )


def _grouped(offered: Sequence[Candidate]) -> list[Group]:
    groups: list[Group] = []
    for one in offered:
        if group := next((group for group in reversed(groups) if _continues(group, one)), None):
            group.append(one)
        else:
            groups.append([one])
    return groups


def _describe(group: Group) -> str:
    """As in 'b = 50, 400 and 800, trace, 160×130×20'."""
    if isinstance(group[0].opened, InputError):
        return "cannot be opened as it is"
    bvals, bvecs = (np.concatenate([one.series().gradients[n] for one in group]) for n in (0, 1))
    scheme = Scheme(bvals, bvecs)
    parts = [f"b = {listed(f'{b:.0f}' for b in scheme.shell_b_values)}"]
    if scheme.bvals.max() > UNWEIGHTED_B:
        parts.append(counted(scheme.direction_count, "direction") if scheme.direction_count else "trace")
    stations = len({one.image.affine.round(1).tobytes() for one in group})
    size = describe_shape(group[0].image.shape[:3])
    return ", ".join([*parts, f"{stations} stations of {size}" if stations > 1 else size])


def _described(groups: Sequence[Group]) -> dict[str, str]:
    return {",".join(one.name for one in group): _describe(group) for group in groups}


def _ask(cause: str, groups: Sequence[Group]) -> SeveralSeriesError:
    scans = _described(groups)
    shown = [f"{name} ({description})" for name, description in scans.items()]
    return SeveralSeriesError(
        f"{cause}: {'; '.join(shown[:LISTED])}{'; …' * (len(shown) > LISTED)}. Choose with --series; to join "
        f"several, repeat it or give --series {EVERY_SERIES}.",
        list(scans),
        list(scans.values()),
    )


def _is_exchange_format(offered: Sequence[Candidate]) -> bool:
    """Separate acquisitions side by side, with tables of corrected b or else with one protocol."""
    paths = [one.path for one in offered]
    if len({path.parent for path in paths}) > 1 or any(map(is_bids, paths)):
        return False
    facts = [read_sidecar(path) for path in paths]
    numbers = [str(fact["SeriesNumber"]) for fact in facts if "SeriesNumber" in fact]
    if len(set(numbers)) < len(numbers):
        return False  # a series and its processed copy
    protocols = {str([fact.get(key) for key in ("ProtocolName", *READOUT)]) for fact in facts}
    return all(map(corrections_file, paths)) or (
        len(protocols) == 1 and all(beside(p, ".json") for p in paths)
    )


def _named(folder: Path, name: str, candidates: Sequence[Candidate], groups: Sequence[Group]) -> Candidate:
    matches = [one for one in candidates if name == one.name] or [
        one for one in candidates if name in (one.path.name, stem(one.path))
    ]
    if len(matches) != 1:
        raise _ask(f"{folder.name} has no single series named {name}. It holds", groups)
    return matches[0]


def _with_references(folder: Path, chosen: Candidate, groups: Sequence[Group]) -> Group:
    """A series without b = 0 gets the folder's unweighted series, if they were acquired as it was.

    One with the opposite phase encoding is distorted the other way, and is only for correcting that.
    """
    offered = [one for group in groups for one in group]
    references = [one for one in offered if one is not chosen and not (one.is_directed or one.is_trace)]
    if chosen.scheme.bvals.min() <= UNWEIGHTED_B or not references:
        return [chosen]
    alike = [
        one for one in references if _read_alike(one, chosen) and one.image.shape[2] == chosen.image.shape[2]
    ]
    if not alike and not chosen.scheme.shells.any():
        raise _ask(
            f"{folder.name} holds no reference image with the grid, echo time and phase encoding of {chosen.name}",
            groups,
        )
    return [one for one in offered if one is chosen or one in alike]


def _is_trace_of(one: Candidate, other: Candidate) -> bool:
    """Whether the scanner made one series from the other's directions."""
    return (
        one.is_trace and other.is_directed and _read_alike(one, other) and share_grid(one.image, other.image)
    )


def _owner(adc: Image, groups: Sequence[Group]) -> Candidate | None:
    """The series of which the scanner made a map: the only one on its grid, or else the last one before it."""

    def number(path: Path) -> float:
        return found if isinstance(found := read_sidecar(path).get("SeriesNumber"), int) else np.nan

    def could_own(one: Candidate) -> bool:
        is_beside = isinstance(one.opened, Series) and one.path.parent == adc.files[0].parent
        return is_beside and (one.is_directed or one.is_trace) and share_grid(one.image, adc)

    owners = [one for group in groups for one in list(filter(could_own, group))[:1]]
    if len(owners) > 1:
        owners = [one for one in owners if number(one.path) <= number(adc.files[0])]
    return max(owners, key=lambda one: number(one.path), default=None)


def choose(
    folder: Path,
    candidates: Sequence[Candidate],
    offered: Sequence[Candidate],
    maps: Sequence[Image],
    names: Sequence[str],
    may_join: bool,
) -> Choice:
    """The series that are named, or else the folder's one scan. One with directions comes before a trace scan.

    `offered` are the candidates that are diffusion series, and `maps` are the scanner's maps of ADC.
    """
    groups = _grouped([one for one in offered if not any(_is_trace_of(one, other) for other in offered)])
    usual = (
        [one for one in offered if not one.is_trace] if any(one.is_directed for one in offered) else offered
    )
    traces = [group for group in groups if any(one.is_trace for one in group)]
    if names:
        chosen = [
            one
            for name in names
            for one in (usual if name == EVERY_SERIES else [_named(folder, name, candidates, groups)])
        ]
    elif may_join and _is_exchange_format(usual):
        chosen = list(usual)
    else:
        scans = [group for group in groups if any(one.is_directed for one in group)] or traces or groups
        if len(scans) > 1:
            raise _ask(f"{folder.name} holds {len(groups)} diffusion scans", groups)
        chosen = scans[0] if len(scans[0]) > 1 else _with_references(folder, scans[0][0], groups)
    owned = {owner.name: adc for adc in reversed(maps) if (owner := _owner(adc, groups))}
    series = {one.name: replace(one.series(), scanner_adc=owned.get(one.name)) for one in chosen}
    notices = []
    if passed_over := [] if names else [group for group in traces if group[0].name not in series]:
        text = f"The folder also holds another scan ({_describe(passed_over[0])}), which --series can choose."
        notices.append(Notice("series-left-out", Rank.NOTE, text))
    elif len(series) < len(offered):
        text = f"Of the {len(offered)} diffusion series in the folder, {len(series)} went into the scan."
        notices.append(Notice("series-left-out", Rank.ROUTINE, text))
    return Choice(list(series.values()), notices, _described(groups))
