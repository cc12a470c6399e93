"""What a scan is like, in words and as a record."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..core.notices import Notice, Rank, counted
from ..core.scan import Scan
from ..core.scheme import Scheme, quadratic_form
from ..core.signal_models import TENSOR
from ..tensor.foreground import typical_snr
from ..tensor.measures import reported

UNEVEN = 0.05  # by which the directions may weigh an element of the tensor otherwise than its trace does
SAME_B, SAME_LOW_B = 0.05, 5.0  # as a share, and in s/mm²; perfusion makes b = 50 read far from b = 0


def describe_acquisition(scan: Scan, prepared: Scan) -> dict[str, Any]:
    """What an analysis keeps of its scan, so that it can be set beside others without it."""
    scheme = prepared.schemes[scan.shape[2] // 2]
    return {
        "b_values": scheme.shell_b_values.round().tolist(),
        "volumes": len(scheme),
        "volumes_by_shell": np.bincount(scheme.shells).tolist(),
        "snr": typical_snr(scan),
    } | ({} if scan.model is TENSOR else {"adc_of_tensor": _adc_of_tensor(scheme).round(3).tolist()})


def describe_protocol(scheme: Scheme) -> dict[str, Any]:
    """The part of that record which a protocol has too."""
    return {"b_values": scheme.shell_b_values.round().tolist(), "adc_of_tensor": _adc_of_tensor(scheme)}


def directions_differ(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    """Of two such records."""
    return abs(np.subtract(*(one.get("adc_of_tensor", 0) for one in (first, second)))).max() > UNEVEN


def differing_b_values(first: Mapping[str, Any], second: Mapping[str, Any]) -> str:
    """Those of two such records, as in '0, 800 against 50, 800', or nothing if they are the same."""
    both = first["b_values"], second["b_values"]
    if len(both[0]) == len(both[1]) and np.allclose(*both, rtol=SAME_B, atol=SAME_LOW_B):
        return ""
    return " against ".join(", ".join(f"{b:g}" for b in values) for values in both)


def is_one_protocol(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    """Whether the same tissue would read alike in two such scans."""
    return not (differing_b_values(first, second) or directions_differ(first, second))


def _adc_of_tensor(scheme: Scheme) -> np.ndarray:
    """The weights that its ADC gives the six elements of the tissue's tensor."""
    return quadratic_form(scheme.bvecs[scheme.shells == scheme.shells.max()]).mean(axis=0)


def _middle_scheme(scan: Scan) -> Scheme:
    return scan.schemes[scan.shape[2] // 2]


def why_no_tensor(scan: Scan) -> str:
    """For a scan that gives only an ADC."""
    count = _middle_scheme(scan).direction_count
    has = f"has {counted(count, 'distinct direction')}" if count else "is trace-weighted, with no directions"
    return f"This scan {has}, and a tensor needs six, so it gives the ADC alone."


def model_notices(scan: Scan) -> tuple[Notice, ...]:
    """What a scan without a tensor measures instead."""
    if scan.model is TENSOR:
        return ()
    scheme, text, rank = _middle_scheme(scan), why_no_tensor(scan), Rank.ROUTINE
    top = scheme.shells == scheme.shells.max()
    if not scheme.direction_count and top.sum() >= 6:
        rank = Rank.WARNING
        text += f" But it has {top.sum()} images at its highest b. If those had directions, its gradient file is wrong."
    elif abs(_adc_of_tensor(scheme) - quadratic_form(np.zeros((1, 3)))).max() > UNEVEN:
        rank = Rank.NOTE
        text += " It is the ADC along these directions, which in tissue with fibres differs from the mean over all."
    return (Notice("adc-only", rank, text),)


def describe_scan(scan: Scan) -> dict[str, str]:
    """Grid, scheme and SNR."""
    k = scan.shape[2] // 2
    scheme, snr = scan.schemes[k], typical_snr(scan)
    per_slice = f" (slice {k}; the tables differ by slice)" if len(set(scan.schemes)) > 1 else ""
    most_repeats = np.bincount(scheme.repeats).max()
    directions = (
        f"in {counted(count, 'direction')}" if (count := scheme.direction_count) else "trace-weighted"
    )
    facts = {
        "Grid": "{} × {} × {} voxels of {:.3g} × {:.3g} × {:.3g} mm".format(*scan.shape, *scan.voxel_size),
        "Volumes": f"{len(scheme)}, {directions}{per_slice}",
        "Gives": ", ".join(measure.title for measure in reported(scan.model).values()),
        "Shells": scheme.describe(),
        "Repeats": f"up to {most_repeats} of an encoding" if most_repeats > 1 else "none",
        "SNR": f"about {snr:.0f} at the lowest b (the median over tissue; motion counts as noise)"
        if snr
        else "not measurable",
    }
    if scan.scanner.name:
        facts = {"Scanner": scan.scanner.name} | facts
    return facts
