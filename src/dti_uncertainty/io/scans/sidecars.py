"""What a header's text and the JSON file beside an image say of how it was acquired and processed."""

import json
import re
from collections.abc import Iterator, Sequence
from enum import Enum
from pathlib import Path
from typing import Any

from ...core.scan import Scanner
from ..names import beside, stem
from ..text.parsing import read_text

# Methods that pool noise across volumes. Only these names are passed on, as a history may name a person.
DENOISERS = {
    "MP-PCA": r"(?i)dwidenoise|mp[-_ ]?pca|marchenko",
    "local PCA": r"(?i)local[-_ ]?pca|(?<![a-z])lpca",
    "Patch2Self": r"(?i)patch2self",
    "NORDIC": r"NORDIC(?![A-Za-z])|(?i:nordic.{0,10}denois|denois.{0,20}nordic)",
}
MOST_LETTERS = 60  # of a scanner's name
NOT_PROCESSING = ("Institution", "Patient", "Station")  # keys whose text may hold any word


class Origin(Enum):
    """How an image came about. A trace image counts as measured."""

    MEASURED = ""
    ADC = "_map"
    CALCULATED = "_calculated"


def read_sidecar(image: Path) -> dict[str, Any]:
    """The JSON file beside an image. A scan can be read without it, so a broken one counts as empty."""
    sidecar = beside(image, ".json")
    try:
        facts = json.loads(read_text(sidecar)) if sidecar else {}
    except ValueError:
        return {}
    return facts if isinstance(facts, dict) else {}


def is_phase(image: Path) -> bool:
    """By the names and image types that BIDS and dcm2niix give."""
    named = re.search(r"_part-phase(_|$)|_ph$", stem(image))
    return bool(named) or "PHASE" in str(read_sidecar(image).get("ImageType"))


def origin(words: str) -> Origin:
    """From the words of DICOM's ImageType."""
    words = words.upper()
    if re.search(r"CALC[A-Z]*[\W_]*B.?VAL|SYNTHETIC|COMPUTED", words):
        return Origin.CALCULATED
    if "TRACE" in words:
        return Origin.MEASURED
    if re.search(r"(?<![A-Z])(E.?ADC|EXP|EXPONENTIAL|(COL)?FA|TENSOR)(?![A-Z])", words):
        return Origin.CALCULATED
    return Origin.ADC if re.search(r"(?<![A-Z])D?ADC(?![A-Z])|APPARENT DIFF", words) else Origin.MEASURED


def origin_of(image: Path) -> Origin:
    """By the type in its sidecar. The name or description of an image with at most one b-value may say more."""
    facts, bval = read_sidecar(image), beside(image, ".bval")
    kind = f"{facts.get('ImageType')} {facts.get('ImageTypeText')}"
    if bval and len(set(re.findall(rb"[\d.]+", bval.read_bytes()))) > 1:
        return origin(kind)
    if "ImageType" not in facts:  # BIDS ends the name of a scanner's map in _ADC
        return Origin.ADC if re.search(r"_ADC$|(?i:scanner.?adc)", stem(image)) else Origin.MEASURED
    return origin(f"{kind} {facts.get('SeriesDescription')}" if "DERIVED" in kind else kind)


def _statements(facts: Any) -> Iterator[str]:
    """The texts in a sidecar, and the keys that are switched on."""
    if isinstance(facts, dict):
        for key, value in facts.items():
            if value is True:
                yield key
            elif not key.startswith(NOT_PROCESSING):
                yield from _statements(value)
    elif isinstance(facts, list):
        for value in facts:
            yield from _statements(value)
    elif isinstance(facts, str):
        yield facts


def denoisers(description: str, facts: dict[str, Any]) -> list[str]:
    """The methods of denoising across volumes that a header's text or a sidecar names."""
    text = "\n".join([description, *_statements(facts)])
    return [method for method, pattern in DENOISERS.items() if re.search(pattern, text)]


def scanner_of(sidecars: Sequence[dict[str, Any]]) -> Scanner:
    """What all of a scan's series agree on. Only the keys that name a product are read, and none that names a place."""

    def shared(key: str, kind: Any) -> Any:
        first, *others = (facts.get(key) for facts in sidecars)
        return first if isinstance(first, kind) and all(other == first for other in others) else None

    make, model = (shared(key, str) or "" for key in ("Manufacturer", "ManufacturersModelName"))
    tesla, averages = (shared(key, int | float) or 0 for key in ("MagneticFieldStrength", "NumberOfAverages"))
    parts = (
        f"{make} {model.replace('_', ' ')}".strip()[:MOST_LETTERS],
        f"{tesla:.3g} T" if 0 < tesla < 30 else "",
    )
    return Scanner(", ".join(filter(None, parts)), round(averages) if 1 <= averages <= 1000 else 0)
