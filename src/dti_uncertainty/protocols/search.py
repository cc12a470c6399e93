"""The directions, and the protocol of fewest images, that keep every label within the tolerance."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from ..core.blocks import Control, in_threads
from ..core.directions import DIRECTIONS
from ..core.errors import InputError
from ..core.presets import hemisphere
from ..core.scheme import UNIT, quadratic_form
from . import crossing
from .decay import ANISOTROPY, Decay, Measured
from .protocol import DIGITS, MAX_AVERAGES, Protocol, as_typed, typed_b_values, typed_protocol
from .reading import Bias, Reading, bias_of, factor_for, read, read_along, variance_shares, voxel_variance
from .settings import ProtocolSettings
from .verdicts import BEYOND, UNDECIDED, WITHIN, obstacle_to, open_facts, sizes_of, verdicts_of

GRID, COARSE_GRID = 3000, 300  # directions over half the sphere: 2.6° apart, and 8° for pairs
_ORDER = {WITHIN: 0, UNDECIDED: 1, BEYOND: 2}


class Label(NamedTuple):
    """One label of one subject, with the reference as that subject's scan has it."""

    title: str
    measured: Measured
    reference: Protocol


class _Known(NamedTuple):
    """A label of which the pilot can tell."""

    title: str
    decay: Decay
    reference: Protocol
    reading: Reading

    @property
    def factor(self) -> float:
        return factor_for(self.decay, is_searched=True)

    @property
    def squared_reach(self) -> np.ndarray:
        """As a covariance of the parameters."""
        return self.factor**2 * self.decay.covariance + 1.96**2 * self.decay.unseen.T @ self.decay.unseen

    def against(self, candidates: Reading) -> Bias:
        return bias_of(self.decay, self.reading, candidates)


def judged(table: pd.DataFrame, tolerance: float) -> pd.DataFrame:
    """Either table of a search with its verdicts for a tolerance, best first."""
    # Format 2 kept what an unseen floor allows in a column of its own.
    most = np.maximum(table.most_bias, table.get("high_floor_bias", 0 * table.most_bias).fillna(0))
    table = table.assign(verdict=verdicts_of(table.least_bias.to_numpy(), most.to_numpy(), tolerance))
    keys = [table.worst_bias, table.verdict.map(_ORDER)]
    if "images" in table:
        keys = [table.most_bias, table.images, table.noise_ratio > 1, table.verdict.map(_ORDER)]
    return table.iloc[np.lexsort(keys)].reset_index(drop=True)


def search_tables(
    labels: Sequence[Label], settings: ProtocolSettings, control: Control
) -> dict[str, pd.DataFrame]:
    """`directions` and `protocols`."""
    search = _Search(labels, settings, control)
    start = search.grid[search.on_grid.worst_bias.argmin()][None]
    closest, surest = search.refined(start, caution=0), search.refined(search.surest, caution=1)
    refined = np.unique(np.vstack([closest, surest]), axis=0)
    exact = [search.worst_of(search.protocol(way[None], settings.averages)) for way in refined]
    directions = pd.DataFrame(np.vstack([refined, search.grid]), columns=["x", "y", "z"])
    directions = directions.join(pd.concat([*exact, search.on_grid], ignore_index=True))
    sets = {
        "one direction": search.with_averages(surest),
        "two directions": search.with_averages(search.best_pair()),
        "three directions": search.with_averages(np.linalg.svd(surest)[2]),
        "trace": np.array(DIRECTIONS["orthogonal"], float),
        "tetrahedral": np.array(DIRECTIONS["tetrahedral"], float),
    }
    rows = in_threads(lambda name: search.row_of(name, sets[name]), sets, control)
    tables = {"directions": directions, "protocols": pd.concat(rows, ignore_index=True)}
    return {name: judged(table, settings.tolerance) for name, table in tables.items()}


class _Search:
    """The labels' biases on a grid of directions, and the protocols that are built from them."""

    def __init__(self, labels: Sequence[Label], settings: ProtocolSettings, control: Control) -> None:
        self.settings, self.grid = settings, hemisphere(GRID)
        single = self.protocol(self.grid[:1], settings.averages)
        obstacles = [obstacle_to(label.measured, (label.reference, single)) for label in labels]
        self.labels = [
            _Known(title, measured.decay, reference, read(measured.decay, reference))
            for (title, measured, reference), obstacle in zip(labels, obstacles, strict=True)
            if measured.decay and not obstacle
        ]
        self.has_unknown = len(self.labels) < len(labels)
        if not self.labels:
            reason, remedy = next(filter(None, obstacles))
            raise InputError(f"No label can be searched: {reason}. {remedy}")
        differences = []
        for found in in_threads(
            lambda label: label.against(read_along(label.decay, single, self.grid)), self.labels, control
        ):
            differences.append(found)
            control.progress(len(differences), len(self.labels))
        self.on_grid = self._worst(differences)
        self.surest = self.grid[self.on_grid.most_bias.fillna(self.on_grid.worst_bias).argmin()][None]
        self.totals = np.array([one.total for one in differences])
        self.floors = np.array([one.floor for one in differences])
        self.b_value_parts = np.array([one.b_values[0] for one in differences])
        self.allowances = np.array(
            [sum(part.reaches().max(axis=0) for part in one.allowances.values()) for one in differences]
        )
        self.bend_weight = single.weights @ (UNIT * single.scheme.bvals) ** 2  # of Q in the ADC

    def protocol(self, directions: np.ndarray, averages: str) -> Protocol:
        typed = typed_protocol("searched", directions, self.settings.b_values, averages, self.settings.snr)
        return replace(typed, is_searched=True)

    def worst_of(self, protocol: Protocol) -> pd.DataFrame:
        return self._worst([label.against(read(label.decay, protocol)) for label in self.labels])

    def _worst(self, differences: Sequence[Bias]) -> pd.DataFrame:
        """A row for each candidate. `least_bias` and `most_bias` bound the worst label's true |bias|."""
        sizes = abs(np.array([one.total for one in differences]))
        least, most = np.max(
            [
                sizes_of(*one.interval(label.factor))
                for one, label in zip(differences, self.labels, strict=True)
            ],
            axis=0,
        )
        return pd.DataFrame(
            {
                "worst_bias": sizes.max(axis=0),
                "verdict": UNDECIDED,
                "worst_label": np.array([label.title for label in self.labels])[sizes.argmax(axis=0)],
                "least_bias": least,
                "most_bias": np.nan if self.has_unknown else most,
            }
        )

    def best_pair(self) -> np.ndarray:
        """Of the coarse grid. Two directions' bias is the mean of theirs."""
        coarse = self._nearest(hemisphere(COARSE_GRID))
        worst = np.zeros((COARSE_GRID, COARSE_GRID))
        for totals in self.totals[:, coarse]:
            worst = np.maximum(worst, abs(totals[:, None] + totals))
        return self.grid[coarse[list(np.unravel_index(worst.argmin(), worst.shape))]]

    def with_averages(self, start: np.ndarray) -> np.ndarray:
        """Refined for the averages that they need, since a mean of magnitudes has a higher floor than one has."""
        protocol = self.protocol(start, self._averages_for(start)[0])
        floors = [label.against(read(label.decay, protocol)).floor[0] for label in self.labels]
        return self.refined(
            start, caution=1, shift=floors - self.floors[:, self._nearest(start)].mean(axis=1)
        )

    def _nearest(self, directions: np.ndarray) -> np.ndarray:
        return abs(directions @ self.grid.T).argmax(axis=1)

    def refined(self, start: np.ndarray, caution: float, shift: np.ndarray | float = 0.0) -> np.ndarray:
        """Directions near `start` with the least worst |bias + shift|, plus `caution` × the reach of its interval."""
        constant = shift + self.b_value_parts
        per_cent = np.array([100 / label.decay.md for label in self.labels])
        references = np.array([label.reading.contrast[0, ANISOTROPY] for label in self.labels])
        tensors = np.array([label.decay.parameters[ANISOTROPY] for label in self.labels])
        spreads = np.array([label.squared_reach[ANISOTROPY, ANISOTROPY] for label in self.labels])

        def worst(coordinates: np.ndarray) -> float:
            directions = _units(coordinates)
            nearest = self._nearest(directions)
            terms = self.bend_weight * crossing.design(np.array(1 / UNIT), directions)
            own = np.hstack([quadratic_form(directions), terms]).mean(axis=0)
            contrast = per_cent[:, None] * (references - own)
            totals = (contrast * tensors).sum(axis=1) + self.floors[:, nearest].mean(axis=1) + constant
            noise = np.sqrt(abs(np.einsum("lp,lpq,lq->l", contrast, spreads, contrast)))
            return float((abs(totals) + caution * (noise + self.allowances[:, nearest].mean(axis=1))).max())

        simplex = start.ravel() + 0.05 * np.eye(start.size + 1, start.size, k=-1)
        options = {"initial_simplex": simplex, "xatol": 1e-3, "fatol": 1e-2, "maxfev": 120 * start.size}
        directions = _units(minimize(worst, start.ravel(), method="Nelder-Mead", options=options).x)
        return (directions * np.where(directions[:, 2:] < 0, -1, 1)).round(DIGITS) + 0.0

    def _averages_for(self, directions: np.ndarray) -> tuple[str, float]:
        """As few as give every label the reference's precision, and the worst label's SD ÷ the reference's."""
        plain = self.protocol(directions, "1")
        shells = plain.scheme.shells
        shares = np.array(
            [
                np.bincount(shells, variance_shares(label.decay, plain))
                / voxel_variance(label.decay, label.reference)
                for label in self.labels
            ]
        )
        averages = fewest_averages(shares, np.bincount(shells))
        by_b = dict(zip(plain.scheme.bvals, averages[shells], strict=True))
        text = ",".join(str(by_b[b]) for b in typed_b_values(self.settings.b_values))
        return text, np.sqrt((shares / averages).sum(axis=1).max()).round(6)

    def row_of(self, name: str, directions: np.ndarray) -> pd.DataFrame:
        averages, noise_ratio = self._averages_for(directions)
        protocol = self.protocol(directions, averages)
        row = {
            "protocol": name,
            "directions": as_typed(directions),
            "b_values": self.settings.b_values,
            "averages": averages,
            "images": protocol.averages.sum(),
            "reference_images": max(label.reference.averages.sum() for label in self.labels),
            "noise_ratio": noise_ratio,
        }
        biases = [label.against(read(label.decay, protocol)) for label in self.labels]
        settled = self._worst([replace(one, by_account=0 * one.by_account) for one in biases])
        widest = int(np.argmax([np.ptp(one.by_account) for one in biases]))
        fact = " ".join(open_facts(biases[widest], self.labels[widest].decay))
        found = pd.DataFrame([row]).join(self._worst(biases))
        return found.assign(most_bias_if_known=settled.most_bias, open_facts=fact)


def _units(coordinates: np.ndarray) -> np.ndarray:
    vectors = coordinates.reshape(-1, 3)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def fewest_averages(shares: np.ndarray, images: np.ndarray) -> np.ndarray:
    """For each shell, so that every label's sum of shares (labels, shells) ÷ averages is at most 1, if it can be.

    Each average in turn goes where it lowers the worst label's variance the most for the shell's `images`.
    """
    averages = np.ones(len(images), int)
    while (variances := (shares / averages).sum(axis=1)).max() > 1 + 1e-6 and averages.max() < MAX_AVERAGES:
        gains = shares[variances.argmax()] / (averages * (averages + 1) * images)
        averages[gains.argmax()] += 1
    return averages
