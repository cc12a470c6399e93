"""How often a verdict is false, over simulated pilots with all that the verdict must allow for.

The truth is what the two protocols would read in the simulated voxels. It shares no code with the prediction.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from operator import call
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..analyses.search import search_protocols
from ..core.blocks import Control, in_threads
from ..core.errors import InputError
from ..core.presets import hemisphere, paper_scheme, scheme_of
from ..core.scan import Scan
from ..core.scheme import Scheme
from ..phantoms.signal import add_noise, attenuation, cylinder, random_axes, scan_of, spiral_scheme
from ..protocols.protocol import directions_in
from ..protocols.search import judged
from ..protocols.settings import PAPER, BiasSettings, SearchSettings
from .regional_bias import SMOOTHING, table_without_maps

TOLERANCE = 5.0
SEARCH_TOLERANCES = (1.0, 2.0, 3.0, 5.0)
PILOTS = (
    paper_scheme(),
    spiral_scheme(30, 800, references=4),
    scheme_of(hemisphere(9), (0, 50, 200, 600, 900)),
)
SIX_DIRECTIONS = scheme_of(np.tile(hemisphere(6), (3, 1)), (0, 900))
MOST_IMAGES = 400  # of a second pilot that follows the advice
AIR = 12  # voxels round the tissue, in half of the pilots
# What is hard about a pilot besides its noise, its floor and its b-values.
PLAIN, CROSSING, COMPLEX, STORED = KINDS = "plain", "crossing fibres", "complex averages", "stored averages"
USUAL_B = (50, 600, 900)
OTHER_B = ((0, 800), (50, 900), (50, 400, 800), (0, 200, 600), (200, 900), (50, 600, 1200))
_LOG_SNRS = np.linspace(-6, 8, 141)


class Tissue(NamedTuple):
    """Voxels (rows, columns) that differ in brightness and in their fibres' direction."""

    tensors: np.ndarray
    snr: np.ndarray
    blood: float
    kurtosis: float
    crossed: np.ndarray | None = None  # the tensors of a second fibre, which gives half of the signal

    def signal(self, scheme: Scheme) -> np.ndarray:
        """In units of the pilot's σ."""
        md = self.tensors[..., :3].mean()
        fibres = [self.tensors] if self.crossed is None else [self.tensors, self.crossed]
        cells = np.mean([attenuation(one, scheme) for one in fibres], axis=0) * np.exp(
            self.kurtosis * (scheme.bvals * md) ** 2 / 6
        )
        return self.snr[..., None] * ((1 - self.blood) * cells + self.blood * np.exp(-0.03 * scheme.bvals))

    def md_in(self, pilot: Scheme) -> float:
        """What a weighted fit of the pilot would give with no noise, in mm²/s."""
        logs = np.log(self.signal(pilot)).mean(axis=(0, 1))
        roots = np.exp(logs)
        return float(np.linalg.lstsq(pilot.design * roots[:, None], logs * roots)[0][:3].mean() * 1e-3)

    def adc(
        self,
        directions: np.ndarray,
        b_values: tuple[int, ...],
        averages: np.ndarray,
        snr: float,
        is_complex: bool = False,
    ) -> float:
        """The mean over the voxels, and over endless new scans."""
        shells = []
        for b, count in zip(b_values, np.resize(averages, len(b_values)), strict=True):
            gain, count = (np.sqrt(count), 1) if is_complex else (1, count)
            log_snr = np.log(gain * snr * self.signal(scheme_of(directions, (b,))))
            shells.append(np.interp(log_snr, _LOG_SNRS, _mean_log_images(int(count))).mean())
        return -float(np.polyfit(b_values, shells, 1)[0])


@lru_cache
def _mean_log_images(averages: int) -> np.ndarray:
    """At each of `_LOG_SNRS`, by simulating Rician magnitudes."""
    noise = np.random.default_rng(0).standard_normal((2, averages, 25_000))
    real, imaginary = np.concatenate([noise, -noise], axis=-1) / noise.std(axis=-1, keepdims=True)
    return np.array(
        [np.log(np.hypot(np.exp(level) + real, imaginary).mean(axis=0)).mean() for level in _LOG_SNRS]
    )


def random_tissue(shape: tuple[int, int], snr: float, most_fa: float, rng: np.random.Generator) -> Tissue:
    axes = random_axes(1, rng) + rng.uniform(0, 0.3) * rng.normal(size=(*shape, 3))
    axes /= np.linalg.norm(axes, axis=-1, keepdims=True)
    tensors = cylinder(rng.uniform(0.8e-3, 2e-3), rng.uniform(0, most_fa), axes)
    brightness = np.exp(rng.uniform(0, 0.25) * rng.normal(size=shape))
    blood, kurtosis = rng.choice([0, rng.uniform(0, 0.2)]), rng.choice([0, 0, rng.uniform(0, 0.8)])
    return Tissue(tensors, snr * brightness, blood, kurtosis)


def crossing_tissue(shape: tuple[int, int], snr: float, rng: np.random.Generator) -> Tissue:
    """Two fibres at 45° to 90°."""
    first, other = random_axes(2, rng)
    across, angle = (
        np.cross(first, other) / np.linalg.norm(np.cross(first, other)),
        rng.uniform(np.pi / 4, np.pi / 2),
    )
    axes = np.array([first, np.cos(angle) * first + np.sin(angle) * across])
    one, two = (
        np.broadcast_to(tensor, (*shape, 6)) for tensor in cylinder(0.8e-3, rng.uniform(0.4, 0.85), axes)
    )
    return Tissue(one, np.full(shape, snr), rng.choice([0, 0.1]), 0, two)


class _Setup(NamedTuple):
    """How a pilot is scanned."""

    air: int
    smoothing: float
    averages: int = 1
    is_complex: bool = False

    @classmethod
    def random(cls, rng: np.random.Generator) -> "_Setup":
        return cls(rng.choice([0, AIR]), rng.choice([0, SMOOTHING]))


def _scanned(
    tissues: list[Tissue], pilot: Scheme, rng: np.random.Generator, setup: _Setup
) -> tuple[Scan, np.ndarray]:
    """A scan with a slice for each tissue, and its labels."""
    clean = np.stack([tissue.signal(pilot) for tissue in tissues], axis=2)
    labels, air = (
        np.broadcast_to(np.arange(1, len(tissues) + 1), clean.shape[:3]),
        [(setup.air, setup.air)] * 2,
    )
    clean, labels = (np.pad(part, air + [(0, 0)] * (part.ndim - 2)) for part in (clean, labels))
    sigma, count = (setup.averages**-0.5, 1) if setup.is_complex else (1.0, setup.averages)
    images = [add_noise(clean, sigma, rng, setup.smoothing) for _ in range(count)]
    return scan_of(np.mean(images, axis=0), pilot), labels


def _as_text(numbers: Any) -> str:
    return ",".join(map(str, numbers))


def decide(number: int, seed: int, kind: str = PLAIN) -> dict[str, Any]:
    """One random pilot and candidate: the verdict, the truth, and the verdict once its remedy is followed."""
    rng, is_averaged = np.random.default_rng([seed, number, KINDS.index(kind), 0]), kind in (COMPLEX, STORED)
    pilots = (*PILOTS, SIX_DIRECTIONS) if kind == CROSSING else PILOTS
    pilot, snr = (
        pilots[rng.integers(len(pilots))],
        np.exp(rng.uniform(*np.log((5, 30) if is_averaged else (8, 50)))),
    )
    shape = [(5, 5), (10, 20), (10, 20), (32, 32)][rng.integers(4)]
    tissue = crossing_tissue(shape, snr, rng) if kind == CROSSING else random_tissue(shape, snr, 0.25, rng)
    directions = np.eye(3) if is_averaged and rng.random() < 0.7 else random_axes(1, rng)
    b_values = USUAL_B if kind != PLAIN or rng.random() < 0.6 else OTHER_B[rng.integers(len(OTHER_B))]
    averages, relative_snr, stored = np.ones(1, int), 1.0, int(rng.choice([2, 4, 6])) if is_averaged else 1
    if kind == PLAIN:
        averages, relative_snr = rng.choice([1, 1, 2, 4], len(b_values)), rng.choice([0.5, 1, 1, 1.4])
    settings = BiasSettings(
        direction=";".join(map(_as_text, directions)),
        b_values=_as_text(b_values),
        averages=_as_text(averages),
        snr=relative_snr,
        reference_b_values=_as_text(USUAL_B),
        reference_averages=str(stored),
        prespecified=True,
    )
    setup = _Setup.random(rng)._replace(averages=stored, is_complex=kind == COMPLEX)
    scan, labels = _scanned([tissue], pilot, rng, setup)
    rows = table_without_maps(scan, labels, settings).set_index("metric")
    reference = tissue.adc(np.eye(3), USUAL_B, np.array([stored]), 1, kind == COMPLEX)
    change = reference - tissue.adc(directions, b_values, averages, relative_snr)
    verdict, remedy = rows.loc["systematic_bias", ["verdict", "remedy"]]
    second = ""
    if repeats := re.search(r"(\d+) times the images", remedy):
        longer = Scheme(np.tile(pilot.bvals, int(repeats[1])), np.tile(pilot.bvecs, (int(repeats[1]), 1)))
        if len(longer) <= MOST_IMAGES:
            again = _scanned([tissue], longer, rng, setup)
            second = table_without_maps(*again, settings).verdict[0]
    facts: dict[str, Any] = {
        "pilot_averages": stored,
        "averaging": "complex" if kind == COMPLEX else "magnitude",
        "coils": 1,
    }
    return {
        "kind": kind,
        "snr": snr,
        "voxels": tissue.snr.size,
        "equal_b": b_values == USUAL_B,
        "truth": 100 * change / tissue.md_in(pilot),
        **rows.loc["total_bias", ["estimate", "low", "high"]],
        "anisotropy_low": rows.low["systematic_bias"],
        "anisotropy_high": rows.high["systematic_bias"],
        "verdict": verdict,
        "reason": rows.reason["systematic_bias"],
        "with_facts": table_without_maps(scan, labels, replace(settings, **facts)).verdict[0]
        if verdict == "undecided"
        else verdict,
        "with_more_images": second,
    }


def search_once(number: int, seed: int) -> list[dict[str, Any]]:
    """One random pilot of three tissues: the best direction for several tolerances, and the best single one as a protocol."""
    rng = np.random.default_rng([seed, number, 1])
    pilot, snr = PILOTS[rng.integers(len(PILOTS))], np.exp(rng.uniform(np.log(8), np.log(50)))
    shape = [(5, 5), (10, 20)][rng.integers(2)]
    tissues = [random_tissue(shape, snr, 0.2, rng) for _ in range(3)]
    try:
        tables = search_protocols(
            *_scanned(tissues, pilot, rng, _Setup.random(rng)),
            SearchSettings(b_values=PAPER.b_values, reference_b_values=PAPER.b_values),
            control=Control(threads=1),
        ).tables
    except InputError:  # all three are under the noise floor
        return []

    def worst(directions: np.ndarray, averages: np.ndarray) -> float:
        changes = [
            (one.adc(np.eye(3), USUAL_B, np.ones(1), 1) - one.adc(directions, USUAL_B, averages, 1))
            / one.md_in(pilot)
            for one in tissues
        ]
        return 100 * max(map(abs, changes))

    rows = []
    searched = tables["protocols"][tables["protocols"].protocol.isin(["one direction", "two directions"])]
    for tolerance in SEARCH_TOLERANCES:
        way, protocol = judged(tables["directions"], tolerance).iloc[0], judged(searched, tolerance).iloc[0]
        directions = np.array(directions_in(protocol.directions))
        for winner, row, truth in (
            ("direction", way, worst(way[["x", "y", "z"]].to_numpy(float)[None], np.ones(1))),
            ("protocol", protocol, worst(directions, np.array(protocol.averages.split(","), int))),
        ):
            found = {"estimate": row.worst_bias, "verdict": row.verdict}
            rows.append({"search": number, "winner": winner, "tolerance": tolerance, "truth": truth, **found})
    return rows


def validate_verdicts(
    control: Control, seed: int = 0, decisions: int = 1000, searches: int = 40
) -> dict[str, pd.DataFrame]:
    """The tables `decisions` and `searches`."""
    tasks: list[Callable[[], Any]] = [
        partial(decide, n, seed, KINDS[n % len(KINDS)]) for n in range(decisions)
    ]
    tasks += [partial(search_once, n, seed) for n in range(searches)]
    found: list[Any] = []
    for outcome in in_threads(call, tasks, control):
        found.append(outcome)
        control.progress(len(found), len(tasks))
    winners = [row for rows in found[decisions:] for row in rows]
    return {"decisions": pd.DataFrame(found[:decisions]), "searches": pd.DataFrame(winners)}


def summarise_verdicts(tables: dict[str, pd.DataFrame]) -> dict[str, str]:
    def share(flags: pd.Series) -> str:
        return f"{flags.mean():.1%} of {len(flags):,}"

    decisions, winners, headlines = tables["decisions"], tables["searches"], dict[str, str]()
    for kind, rows in decisions.groupby("kind", sort=False):
        beyond, told = rows.truth.abs() > TOLERANCE, rows.dropna(subset="low")
        is_clear = (
            (rows.snr >= 20)
            & rows.equal_b
            & (rows.voxels >= 200)
            & ((rows.truth.abs() - TOLERANCE).abs() > 3)
        )
        shares = {
            "beyond, but called within": rows.verdict[beyond] == "within",
            "within, but called beyond": rows.verdict[~beyond] == "beyond",
            "false, with the scanner's facts given": rows.with_facts == np.where(beyond, "within", "beyond"),
            "intervals that hold the total bias": told.truth.between(told.low, told.high),
            "decided": rows.verdict != "undecided",
            "decided, with the scanner's facts given": rows.with_facts != "undecided",
            "clear cases decided": rows.verdict[is_clear] != "undecided",
            "clear cases decided, with the facts given": rows.with_facts[is_clear] != "undecided",
        }
        headlines |= {f"{str(kind).capitalize()}: {title}": share(flags) for title, flags in shares.items()}
    advised = decisions.with_more_images[decisions.with_more_images != ""]
    headlines["Decided by a second pilot of the advised size"] = share(advised != "undecided")
    for winner, own in winners[winners.truth > winners.tolerance].groupby("winner") if len(winners) else ():
        headlines[f"A search's best {winner} is beyond, but called within"] = share(own.verdict == "within")
        headlines[f"The same {winner}, if its estimate alone were judged"] = share(
            own.estimate <= own.tolerance
        )
    return headlines
