"""A value with all that is known of its error. Every regional interval, budget and difference is derived from this."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..bootstrap.table import t_factor

if TYPE_CHECKING:
    from pandas import DataFrame

NOISE, FLOOR, CONTOUR = "noise", "floor", "contour"
NEGLIGIBLE = 0.2  # standard errors; a bias of this size takes an interval's coverage from 95% to 94.5%
# The columns that hold the fields of the allowances that a difference needs. Only a heart has the contour's.
ALLOWANCE_COLUMNS = {
    FLOOR: {"either_way": "floor_allowance", "one_way": "hidden_floor"},
    CONTOUR: {"either_way": "contour_allowance", "one_way": "partial_volume", "sd": "contour_sd"},
}
# The columns from which `Estimate.of_rows` reads. Results of earlier releases lack some.
COLUMNS = ["estimate", "se", "dof", "contour", "hidden_height"]
COLUMNS += [column for own in ALLOWANCE_COLUMNS.values() for column in own.values()]


class Allowance(NamedTuple):
    """An error that a second scan would repeat, so that no bootstrap sees it.

    Attributes
    ----------
    either_way, one_way
        How far the truth may lie on both sides, and how much further on one. Both have the sign of the move that one
        common cause gives, so they cancel in a difference as far as its two sides are alike.
    sd
        The SD of an error that each place has on its own.
    """

    either_way: Any = 0.0
    one_way: Any = 0.0
    sd: Any = 0.0

    @classmethod
    def between(cls, below: Any, above: Any) -> "Allowance":
        """That which `reaches` so far."""
        return cls(np.minimum(below, above), above - below)

    def reaches(self) -> np.ndarray:
        """Down and up, without `sd`. NaN counts as 0."""
        either_way, one_way = np.fmax(abs(self.either_way), 0), self.one_way
        return np.array([either_way - np.fmin(one_way, 0), either_way + np.fmax(one_way, 0)])


@dataclass(frozen=True, eq=False, kw_only=True)
class Estimate:
    """One number, or an array of them with every field to match.

    Attributes
    ----------
    se, dof, replicates
        Its scatter between scans. The replicates lie along the first axis.
    lopsided
        How far down and up that scatter reaches, where this is not t × `se`, as for FA near 0.
    shares
        Of the scatter's variance, for each source but the noise, which has the rest.
    allowances
        By source. They widen the interval.
    hidden_height
        The hidden height of the floor that the floor's `one_way` stands for.
    contour
        How far the value moves without the voxels along the contour. The region is what the user drew, so this is no
        part of its interval, but a difference must exceed it.
    limits
        The values that it can take.
    """

    value: Any
    se: Any = np.nan
    dof: Any = np.nan
    replicates: np.ndarray | None = None
    lopsided: tuple[Any, Any] | None = None
    shares: Mapping[str, Any] = field(default_factory=dict)
    allowances: Mapping[str, Allowance] = field(default_factory=dict)
    hidden_height: Any = np.nan
    contour: Any = np.nan
    limits: tuple[Any, Any] = (-np.inf, np.inf)

    @classmethod
    def of_draws(cls, draws: np.ndarray, dof: Any, **more: Any) -> "Estimate":
        """From the value and then its replicates, which are centred on it. It has no scatter if any is unknown."""
        least, greatest = more.get("limits", cls.limits)
        value = np.minimum(np.maximum(draws[0], least), greatest)
        if len(draws) < 3 or not np.isfinite(draws.sum() + np.sum(dof)):
            return cls(value=value, dof=dof, **more)
        shifts = draws[1:] - draws[1:].mean(axis=0)
        se = np.sqrt((shifts**2).sum(axis=0) / (len(shifts) - 1))
        return cls(value=value, se=se, dof=dof, replicates=value + shifts, **more)

    @classmethod
    def of_rows(cls, table: "DataFrame", replicates: np.ndarray | None = None) -> "Estimate":
        """All that a difference needs, from a table's rows and their replicates (rows, replicates)."""
        numbers = dict(zip(COLUMNS, table.reindex(columns=COLUMNS).to_numpy(float).T, strict=True))
        return cls(
            value=numbers["estimate"],
            se=numbers["se"],
            dof=numbers["dof"],
            replicates=None if replicates is None else replicates.T,
            allowances={
                source: Allowance(**{name: np.nan_to_num(numbers[column]) for name, column in own.items()})
                for source, own in ALLOWANCE_COLUMNS.items()
            },
            hidden_height=numbers["hidden_height"],
            contour=numbers["contour"],
        )

    def mean(self, weights: np.ndarray) -> "Estimate":
        """Of places of one scan, whose replicates pair up. The weights add up to 1."""
        return Estimate.of_draws(
            np.append(self.value @ weights, [] if self.replicates is None else self.replicates @ weights),
            self.dof.min(),
            allowances={
                source: Allowance(*(np.sum(part * weights) for part in one))
                for source, one in self.allowances.items()
            },
            contour=np.nan_to_num(self.contour) @ weights,
        )

    def _scatter_reaches(self, factor: Any = None) -> tuple[Any, Any]:
        if self.lopsided is not None and factor is None:
            return self.lopsided
        reach = np.where(self.se == 0, 0.0, (t_factor(self.dof) if factor is None else factor) * self.se)
        return reach, reach

    def margins(self, factor: Any = None) -> tuple[Any, Any]:
        """How far down and up the truth may lie: t standard errors, or else `factor`, and then the allowances."""
        sd = np.sqrt(sum(np.square(one.sd) for one in self.allowances.values()))
        down, up = (np.hypot(reach, 1.96 * sd) for reach in self._scatter_reaches(factor))
        for one in self.allowances.values():
            below, above = (np.where(reach <= NEGLIGIBLE * self.se, 0, reach) for reach in one.reaches())
            down, up = down + below, up + above
        return down, up

    def interval(self, factor: Any = None) -> tuple[Any, Any]:
        """It holds the truth 95% of the time. NaN if the scatter is unknown."""
        (down, up), (least, greatest) = self.margins(factor), self.limits
        return np.maximum(self.value - down, least), np.minimum(self.value + up, greatest)

    def budget(self) -> dict[str, Any]:
        """For each source, the half-width that it alone would give."""
        reach = sum(self._scatter_reaches()) / 2
        shares = {NOISE: np.maximum(1 - sum(self.shares.values()), 0), **self.shares}
        sizes = {source: np.sqrt(share) * reach for source, share in shares.items()}
        for source, one in self.allowances.items():
            sizes[source] = one.reaches().mean(axis=0) + 1.96 * one.sd
        sizes[CONTOUR] = np.fmax(abs(self.contour), sizes.get(CONTOUR, np.nan))
        return sizes

    def columns(self) -> dict[str, Any]:
        """As tables have them."""
        (low, high), floor = self.interval(), self.allowances.get(FLOOR, Allowance(np.nan, np.nan))
        numbers = {"estimate": self.value, "se": self.se, "low": low, "high": high, "dof": self.dof}
        numbers |= {"floor_allowance": floor.either_way, "hidden_floor": floor.one_way}
        numbers |= {"hidden_height": self.hidden_height, "contour": self.contour}
        if (drawn := self.allowances.get(CONTOUR)) is not None:
            numbers |= {"partial_volume": drawn.one_way, "contour_sd": drawn.sd}
        return numbers
