"""The protocols to compare, and the ADC that a scanner would compute from each."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from ..core.directions import DIRECTIONS
from ..core.errors import InputError
from ..core.presets import scheme_of
from ..core.scan import Scan, unit_axes
from ..core.scheme import UNWEIGHTED_B, Scheme
from .settings import BiasSettings, ProtocolSettings

if TYPE_CHECKING:
    from pandas import DataFrame

ROLES = ("reference", "candidate")
MAX_IMAGES = 5000  # in one protocol, averages included
MAX_AVERAGES = 64
DIGITS = 3  # of a direction that is to be typed into a scanner
FRAME_NAMES = {"ras": "RAS", "lps": "LPS", "image": "image axes"}
Chosen = TypeVar("Chosen", bound=ProtocolSettings)


@dataclass(frozen=True, eq=False)
class Protocol:
    """Distinct encodings in scanner RAS, the images averaged for each, and their relative SNR.

    It `is_searched` if a search of the pilot chose its directions.
    """

    name: str
    scheme: Scheme
    averages: np.ndarray
    snr: Any = 1.0
    is_searched: bool = False

    @cached_property
    def weights(self) -> np.ndarray:
        """w, such that ADC = w · log S in 10⁻³ mm²/s: a straight line through the shells' geometric means."""
        shells = self.scheme.shells
        sizes = np.bincount(shells)
        b = self.scheme.shell_b_values * 1e-3
        return (-(b - b.mean()) / ((b - b.mean()) ** 2).sum() / sizes)[shells]

    @property
    def contrast(self) -> np.ndarray:
        """c, such that ADC = c · D when there is no noise."""
        return self.weights @ self.scheme.design[:, :6]

    @property
    def b_values_text(self) -> str:
        return ", ".join(f"{b:.0f}" for b in self.scheme.shell_b_values)

    @property
    def digest(self) -> bytes:
        """Equal for protocols that give equal results."""
        return np.hstack([self.scheme.bvals, self.scheme.bvecs.ravel(), self.averages, self.snr]).tobytes()

    def along(self, direction: np.ndarray, name: str) -> "Protocol":
        """The same b-values with one direction."""
        scheme = Scheme(self.scheme.bvals, np.tile(direction, (len(self.scheme), 1)))
        return replace(self, name=name, scheme=scheme, is_searched=False)


def _axes_of(frame: str, affine: np.ndarray) -> np.ndarray:
    return {"ras": np.eye(3), "lps": np.diag([-1.0, -1.0, 1.0]), "image": unit_axes(affine)}[frame]


def as_typed(directions: np.ndarray, frame: str = "ras", affine: np.ndarray | None = None) -> str:
    """Directions (N, 3) in scanner RAS, as a setting would give them in a named frame. The decimals mark them as a search's."""
    vectors = np.linalg.solve(_axes_of(frame, np.eye(4) if affine is None else affine), directions.T).T
    return "; ".join(",".join(f"{part:z.{DIGITS}f}" for part in vector) for vector in vectors)


def to_scanner(directions: np.ndarray | list, frame: str, affine: np.ndarray) -> np.ndarray:
    """Unit vectors in scanner RAS, of directions (N, 3) in a named frame."""
    vectors = np.asarray(directions, float) @ _axes_of(frame, affine).T
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def names_a_file(text: str) -> bool:
    """Whether a protocol's text is neither a preset nor typed numbers."""
    return text.strip().lower() not in DIRECTIONS and not re.fullmatch(r"[\d\s.,;()\[\]eE+\-−]*", text)


def _numbers(text: str) -> list[float]:
    try:
        numbers = [float(word) for word in re.findall(r"[^\s,;()\[\]]+", text.replace("−", "-"))]
    except ValueError:
        return []
    return numbers if np.isfinite(numbers).all() else []


def _typed_directions(text: str) -> list[list[float]]:
    rows = [_numbers(part) for part in text.split(";") if part.strip()]
    if rows and all(len(row) == 1 for row in rows):
        rows = [[row[0] for row in rows]]
    if not rows or not all(len(row) == 3 and any(row) for row in rows):
        raise InputError(
            f"{text!r} is not a direction. Type three numbers that are not all zero, as in 1,-0.5,1, "
            f"or choose one of {', '.join(DIRECTIONS)}."
        )
    return rows


def typed_b_values(text: str) -> np.ndarray:
    """In the order typed, each once."""
    b_values = np.array(list(dict.fromkeys(_numbers(text))))
    if not len(b_values) or b_values.min() < 0 or not 15 <= b_values.max() <= 100_000:
        raise InputError(f"{text!r} is not a list of b-values. Give them in s/mm², as in 50,600,900.")
    return b_values


def with_b_values(settings: Chosen, pilot: Scan) -> Chosen:
    """Those that were left empty become the pilot's own."""
    k = pilot.shape[2] // 2
    fitted = (
        pilot.usable.any(axis=0) & (pilot.bvals[k] >= settings.b_min) & (pilot.bvals[k] <= settings.b_max)
    )
    if not fitted.any():  # which the analysis refuses
        return settings
    scheme = Scheme(pilot.bvals[k, fitted], pilot.bvecs[k, fitted])
    shells = scheme.shell_b_values if scheme.shells.any() else (scheme.bvals.min(), scheme.bvals.max())
    own = ",".join(f"{b if b > UNWEIGHTED_B else 0:.0f}" for b in shells)
    return replace(
        settings,
        b_values=settings.b_values.strip() or own,
        reference_b_values=settings.reference_b_values.strip() or own,
    )


def _typed_averages(text: str, b_values: np.ndarray) -> np.ndarray:
    """One for each b-value."""
    averages = np.array(_numbers(text))
    if not len(averages) or (averages % 1).any() or averages.min() < 1 or averages.max() > MAX_AVERAGES:
        raise InputError(
            f"{text!r} is not a number of averages. Give whole numbers from 1 to {MAX_AVERAGES}, as in 3 or 1,2,4."
        )
    if len(averages) not in (1, len(b_values)):
        raise InputError(
            f"There are {len(averages)} averages, {text!r}, for {len(b_values)} b-values "
            f"({', '.join(f'{b:.0f}' for b in b_values)}). Give one number, or one for each."
        )
    return np.resize(averages.astype(int), len(b_values))


def protocol_of(name: str, scheme: Scheme, averages: np.ndarray | int = 1, snr: float = 1.0) -> Protocol:
    """`averages` may be given for each volume. Repeated encodings count as averages, as a scanner takes them."""
    if scheme.shells.max() == 0:
        raise InputError(f"The protocol {name} has one b-value, which gives no ADC. Give at least two.")
    images = np.broadcast_to(averages, len(scheme))
    if images.sum() > MAX_IMAGES:
        raise InputError(f"The protocol {name} has over {MAX_IMAGES:,} images. Use fewer averages.")
    _, first, repeats = np.unique(scheme.repeats, return_index=True, return_counts=True)
    bvals = np.bincount(scheme.repeats, scheme.bvals) / repeats
    return Protocol(
        name, Scheme(bvals, scheme.bvecs[first]), np.bincount(scheme.repeats, images).astype(int), snr
    )


def typed_protocol(
    name: str, directions: np.ndarray | list, b_values: str, averages: str, snr: float
) -> Protocol:
    """Every direction (N, 3), in scanner RAS, at every b-value."""
    typed = typed_b_values(b_values)
    by_b = dict(zip(typed, _typed_averages(averages, typed), strict=True))
    scheme = scheme_of(directions, np.sort(typed))
    return protocol_of(name, scheme, np.array([by_b[b] for b in scheme.bvals]), snr)


def directions_in(text: str) -> list:
    """Of a preset's name, or of typed numbers."""
    return DIRECTIONS.get(text.strip().lower()) or _typed_directions(text)


def _acquired(trace: Scheme) -> Scheme:
    """A scanner stores one trace image for three that it acquired along orthogonal directions."""
    return scheme_of(DIRECTIONS["orthogonal"], trace.bvals * (trace.bvals > UNWEIGHTED_B))


def _from_settings(
    text: str,
    b_values: str,
    averages: str,
    snr: float,
    frame: str,
    affine: np.ndarray,
    from_file: Scheme | None,
) -> Protocol:
    text = text.strip()
    if from_file is not None:
        name, scheme = (
            (text, from_file) if from_file.direction_count else (f"{text} (trace)", _acquired(from_file))
        )
        by_shell = _typed_averages(averages, scheme.shell_b_values)
        return protocol_of(name, scheme, by_shell[scheme.shells], snr)
    directions = directions_in(text)
    typed = " ".join("({:zg},{:zg},{:zg})".format(*row) for row in directions)
    name = text.lower() if text.lower() in DIRECTIONS and len(directions) > 1 else typed
    return typed_protocol(
        f"{name} {FRAME_NAMES[frame]}", to_scanner(directions, frame, affine), b_values, averages, snr
    )


def reference_of(
    settings: ProtocolSettings, affine: np.ndarray, from_files: Mapping[str, Scheme]
) -> Protocol:
    """`from_files` holds the schemes of settings that name a file."""
    chosen = (
        settings.reference,
        settings.reference_b_values,
        settings.reference_averages,
        settings.reference_snr,
    )
    return _from_settings(*chosen, settings.frame, affine, from_files.get("reference"))


def protocols_of(
    settings: BiasSettings, affine: np.ndarray, from_files: Mapping[str, Scheme]
) -> tuple[Protocol, Protocol]:
    """The reference and the candidate, from settings that have their b-values."""
    chosen = settings.direction, settings.b_values, settings.averages, settings.snr
    candidate = _from_settings(*chosen, settings.frame, affine, from_files.get("direction"))
    has_decimals = re.search(rf"\.\d{{{DIGITS}}}", settings.direction) and "direction" not in from_files
    return (
        reference_of(settings, affine, from_files),
        replace(candidate, is_searched=bool(has_decimals) and not settings.prespecified),
    )


def protocols_for(
    pilot: Scan, settings: BiasSettings, from_files: Mapping[str, Scheme]
) -> tuple[Protocol, Protocol]:
    """The same for a pilot, whose b-values are the default."""
    return protocols_of(with_b_values(settings, pilot), pilot.affine, from_files)


def encodings_table(protocols: tuple[Protocol, Protocol]) -> "DataFrame":
    """A row for each encoding of the reference and of the candidate."""
    import pandas as pd

    rows = [
        (role, b, *direction, averages)
        for role, one in zip(ROLES, protocols, strict=True)
        for b, direction, averages in zip(one.scheme.bvals, one.scheme.bvecs, one.averages, strict=True)
    ]
    return pd.DataFrame(rows, columns=["protocol", "b", "x", "y", "z", "averages"])


def systematic_bias(tensors: np.ndarray, reference: Protocol, candidate: Protocol) -> np.ndarray:
    """100 × (reference ADC − candidate ADC) / MD, of tensors (..., 6)."""
    return 100 * tensors @ (reference.contrast - candidate.contrast) / tensors[..., :3].mean(axis=-1)
