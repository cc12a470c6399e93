"""What a scan is like, in words and as a record."""

from typing import Any

import numpy as np

from ..bootstrap.methods import METHODS, RESIDUAL
from ..core.scan import Scan
from ..tensor.foreground import typical_snr


def describe_acquisition(scan: Scan, prepared: Scan) -> dict[str, Any]:
    """What an analysis keeps of its scan, so that it can be set beside others without it."""
    scheme = prepared.schemes[scan.shape[2] // 2]
    return {
        "b_values": scheme.shell_b_values.round().tolist(),
        "volumes": len(scheme),
        "volumes_by_shell": np.bincount(scheme.shells).tolist(),
        "snr": typical_snr(scan),
    }


def describe_scan(scan: Scan) -> dict[str, str]:
    """Grid, scheme, SNR and the methods that it supports."""
    k = scan.shape[2] // 2
    scheme, snr = scan.schemes[k], typical_snr(scan)
    per_slice = f" (slice {k}; the tables differ by slice)" if len(set(scan.schemes)) > 1 else ""
    most_repeats = np.bincount(scheme.repeats).max()
    reasons = {name: method.obstacle(scan) for name, method in METHODS.items()}
    reasons["ADC bias"] = RESIDUAL.obstacle(scan)
    facts = {
        "Grid": "{} × {} × {} voxels of {:.3g} × {:.3g} × {:.3g} mm".format(*scan.shape, *scan.voxel_size),
        "Volumes": f"{len(scheme)}, in {scheme.direction_count} directions{per_slice}",
        "Shells": "; ".join(scheme.describe()),
        "Repeats": f"up to {most_repeats} of an encoding" if most_repeats > 1 else "none",
        "SNR": f"about {snr:.0f} at the lowest b (the median over tissue; motion counts as noise)"
        if snr
        else "not measurable",
        "Supports": ", ".join(name for name, reason in reasons.items() if not reason),
    }
    if lacking := [f"{name} ({reason})" for name, reason in reasons.items() if reason]:
        facts["Not"] = "; ".join(lacking)
    return facts
